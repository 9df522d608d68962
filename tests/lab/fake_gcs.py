"""fake-gcs-server, an emulator of Google Cloud Storage, with Google's own client to write and read it."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab.bucket_place import BucketPlace
from lab.process import start
from lab.software import HOME, RUN, conda, lock

MODULE = "github.com/fsouza/fake-gcs-server@v1.56.1"
PORT, BUCKET = 18921, "lab"
ENDPOINT = f"http://127.0.0.1:{PORT}"


def download() -> Path:
    """Builds the program on first use, which takes minutes."""
    program = HOME / "fake-gcs/fake-gcs-server"
    with lock("download-fake-gcs"):
        if not program.exists():
            go = shutil.which("go") or conda("go") / "go"
            variables = {**os.environ, "GOBIN": str(program.parent), "CGO_ENABLED": "0"}
            subprocess.run(
                [go, "install", "-ldflags=-s -w", "-gcflags=all=-dwarf=false", MODULE], check=True, env=variables
            )
    return program


def up() -> None:
    seed = RUN / "fake-gcs"
    (seed / BUCKET).mkdir(parents=True, exist_ok=True)  # a folder here is a bucket
    options = ["-scheme", "http", "-host", "127.0.0.1", "-port", str(PORT), "-backend", "memory", "-data", str(seed)]
    options += ["-public-host", "127.0.0.1", "-external-url", ENDPOINT, "-log-level", "error"]
    start("fake-gcs.server", [download(), *options], PORT)


def gcs_bucket(endpoint: str = ENDPOINT, token: str | None = None) -> Any:
    """The client is given its credentials, so it looks for none."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud.storage import Client

    client = Client("lab", AnonymousCredentials(), client_options={"api_endpoint": endpoint})  # type: ignore[no-untyped-call]
    client._http.trust_env = False
    client._http.headers.update({"authorization": f"Bearer {token}"} if token else {})
    return client.bucket(BUCKET)


class GcsPlace(BucketPlace):
    def __init__(self, bucket: Any) -> None:
        super().__init__(f"gs://{BUCKET}")
        self.bucket = bucket

    def put(self, key: str, data: bytes, **options: Any) -> None:
        """The options are the properties of a Blob."""
        blob = self.bucket.blob(key)
        for name, value in options.items():
            setattr(blob, name, value)
        blob.upload_from_string(data, options.get("content_type", "application/octet-stream"))

    def get(self, key: str) -> bytes:
        return bytes(self.bucket.blob(key).download_as_bytes(raw_download=True))

    def delete(self, key: str) -> None:
        self.bucket.blob(key).delete()

    def versions(self, prefix: str) -> dict[str, object]:
        return {blob.name: blob.generation for blob in self.bucket.list_blobs(prefix=prefix)}

    def properties(self, path: str) -> Any:
        return self.bucket.get_blob(self.prefix + path)
