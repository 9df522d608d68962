"""A directory on a store that lists keys, whatever its client is."""

import hashlib
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from lab.places import Digests, Place, S3Place, Tree, with_parents


def in_parallel(work: Callable[[str], Any], keys: Iterable[str]) -> list[Any]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, keys))


class BucketPlace(Place):
    """A key that ends in a slash stands for a directory's marker, in whatever form the store has it."""

    def __init__(self, root: str) -> None:
        self.parent = f"{uuid.uuid4().hex[:12]}/"
        self.prefix = f"{self.parent}data/"
        self.url = f"{root}/{self.parent}data"

    @abstractmethod
    def put(self, key: str, data: bytes, **options: Any) -> None: ...

    @abstractmethod
    def get(self, key: str) -> bytes: ...

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def versions(self, prefix: str) -> dict[str, object]:
        """By key."""

    def write(self, tree: Tree, **options: Any) -> None:
        in_parallel(lambda path: self.put(self.prefix + path, tree[path] or b"", **options), tree)

    def read(self) -> Digests:
        def digest(path: str) -> str | None:
            return None if path.endswith("/") else hashlib.sha256(self.get(self.prefix + path)).hexdigest()

        found = (key.removeprefix(self.prefix) for key in self.versions(self.prefix))
        paths = [path for path in found if path not in ("", ".drover/", S3Place.RECORD)]
        return with_parents(dict(zip(paths, in_parallel(digest, paths), strict=True)))

    def stamps(self) -> dict[str, object]:
        return {key.removeprefix(self.parent): version for key, version in self.versions(self.parent).items()}

    def litter(self) -> list[str]:
        return [path for path in super().litter() if path != f"data/{S3Place.RECORD}"]

    def remove(self, path: str = "") -> None:
        prefix = self.prefix + path if path else self.parent
        keys = [key for key in self.versions(prefix) if key == prefix or prefix.endswith("/")]
        in_parallel(self.delete, [key for key in keys if not key.endswith("/")])
        for marker in sorted((key for key in keys if key.endswith("/")), reverse=True):
            self.delete(marker)
