"""A directory on each kind of store, written and read by independent clients.

A tree maps relative paths to contents. A directory's path ends in a slash and maps to None."""

import hashlib
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from lab import s3
from lab.hdfs import Cluster
from lab.judge import Judge

Tree = Mapping[str, bytes | None]
Digests = dict[str, str | None]


def with_parents(digests: Digests) -> Digests:
    parents = (path[: i + 1] for path in digests for i, character in enumerate(path) if character == "/")
    return {**dict.fromkeys(parents), **digests}


def digests_of(tree: Tree) -> Digests:
    return with_parents(
        {path: None if data is None else hashlib.sha256(data).hexdigest() for path, data in tree.items()}
    )


def write_local(root: Path, tree: Tree) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for path, data in tree.items():
        (root / path if data is None else (root / path).parent).mkdir(parents=True, exist_ok=True)
        if data is not None:
            (root / path).write_bytes(data)


class Place(ABC):
    """The directory `data`, alone in a parent of its own. Neither exists at first."""

    url: str

    @abstractmethod
    def write(self, tree: Tree) -> None: ...

    @abstractmethod
    def read(self) -> Digests:
        """All that the directory holds, hidden or not."""

    @abstractmethod
    def stamps(self) -> dict[str, object]:
        """For everything under the parent, a value that changes whenever it is written."""

    @abstractmethod
    def remove(self, path: str = "") -> None: ...

    def litter(self) -> list[str]:
        """drover's own files, in and beside the directory."""
        return sorted(path for path in self.stamps() if ".drover" in path)


class LocalPlace(Place):
    def __init__(self, base: Path) -> None:
        self.parent = base / uuid.uuid4().hex[:12]
        self.path = self.parent / "data"
        self.url = str(self.path)

    def write(self, tree: Tree) -> None:
        write_local(self.path, tree)

    @staticmethod
    def walk(root: Path) -> dict[str, Path]:
        return {str(path.relative_to(root)) + "/" * path.is_dir(): path for path in root.rglob("*")}

    def read(self) -> Digests:
        def digest(path: Path) -> str:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        return {name: None if path.is_dir() else digest(path) for name, path in self.walk(self.path).items()}

    def stamps(self) -> dict[str, object]:
        found = {"": self.parent, **self.walk(self.parent)} if self.parent.exists() else {}
        return {name: (path.lstat().st_ino, path.lstat().st_ctime_ns) for name, path in found.items()}

    def remove(self, path: str = "") -> None:
        target = self.path / path if path else self.parent
        if target.is_dir():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)


class HdfsPlace(Place):
    def __init__(self, judge: Judge, cluster: Cluster, under: str = "/tests") -> None:
        self.judge, self.cluster = judge, cluster
        self.parent = f"{under}/{uuid.uuid4().hex[:12]}"
        self.path = f"{self.parent}/data"
        self.url = cluster.url + self.path

    def write(self, tree: Tree, **options: object) -> None:
        """The options are block, replication, sum and chunk."""
        with tempfile.TemporaryDirectory() as folder:
            write_local(Path(folder), tree)
            self.judge("put", self.url, local=folder, **options)

    def read(self) -> Digests:
        return {name: row.get("digest") for name, row in self.judge("tree", self.url).items()}

    def inodes(self) -> Any:
        return self.judge("names", self.url)

    def stamps(self) -> dict[str, object]:
        return dict(self.judge("names", self.cluster.url + self.parent))

    def remove(self, path: str = "") -> None:
        self.judge("remove", f"{self.url}/{path}" if path else self.cluster.url + self.parent)

    def tool(self, tool: str, *args: object) -> str:
        return self.judge.tool(self.cluster.url, tool, *args)


def s3_client(endpoint: str = s3.ENDPOINT, service: str = "s3") -> Any:
    """It sends and demands no checksums unless a call asks for them, as most tools did until 2025."""
    os.environ.update({key: s3.CLIENT_VARIABLES[key] for key in ("AWS_EC2_METADATA_DISABLED", "AWS_CONFIG_FILE")})
    return boto3.client(
        service,
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=s3.KEY,
        aws_secret_access_key=s3.SECRET,
        verify=str(s3.AUTHORITY) if endpoint.startswith("https") else None,
        config=Config(
            request_checksum_calculation="when_required", response_checksum_validation="when_required", proxies={}
        ),
    )


class S3Place(Place):
    RECORD = ".drover/_copies.jsonl"  # a larger copy keeps it for good, so it is neither data nor litter

    def __init__(self, client: Any) -> None:
        self.client = client
        self.parent = f"{uuid.uuid4().hex[:12]}/"
        self.prefix = f"{self.parent}data/"
        self.url = f"s3://{s3.BUCKET}/{self.parent}data"

    def at(self, path: str) -> dict[str, str]:
        """The arguments that name an object."""
        return {"Bucket": s3.BUCKET, "Key": self.prefix + path}

    def write(self, tree: Tree, **options: object) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(lambda path: self.client.put_object(**self.at(path), Body=tree[path] or b"", **options), tree)
            )

    def objects(self, prefix: str) -> dict[str, Any]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=s3.BUCKET, Prefix=prefix)
        return {row["Key"].removeprefix(prefix): row for page in pages for row in page.get("Contents", [])}

    def read(self, **options: object) -> Digests:
        def digest(path: str) -> str | None:
            if path.endswith("/"):
                return None
            return hashlib.file_digest(self.client.get_object(**self.at(path), **options)["Body"], "sha256").hexdigest()

        paths = [path for path in self.objects(self.prefix) if path not in ("", self.RECORD)]
        with ThreadPoolExecutor(8) as pool:
            return with_parents(dict(zip(paths, pool.map(digest, paths), strict=True)))

    def uploads(self) -> list[Any]:
        """Pending multipart uploads. MinIO finds them only by their whole key, or by none."""
        pending = self.client.list_multipart_uploads(Bucket=s3.BUCKET).get("Uploads", [])
        return [upload for upload in pending if upload["Key"].startswith(self.parent)]

    def stamps(self) -> dict[str, object]:
        return {path: (row["ETag"], row["LastModified"]) for path, row in self.objects(self.parent).items()}

    def litter(self) -> list[str]:
        files = [path for path in super().litter() if path != f"data/{self.RECORD}"]
        return files + [f"upload of {upload['Key']}" for upload in self.uploads()]

    def remove(self, path: str = "") -> None:
        prefix = self.prefix + path if path else self.parent
        keys = [prefix + rest for rest in self.objects(prefix) if not rest or prefix.endswith("/")]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda key: self.client.delete_object(Bucket=s3.BUCKET, Key=key), keys))
