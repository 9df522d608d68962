"""Azurite, Microsoft's emulator of Azure Blob Storage, with Microsoft's own client to write and read it."""

import base64
import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from lab.bucket_place import BucketPlace
from lab.process import start
from lab.software import HOME, RUN, conda, lock

PACKAGE = "azurite@3.37.0"
PORT, CONTAINER = 18920, "box"
ACCOUNT, KEY = "lab", base64.b64encode(b"the key of the lab's Azure account").decode()
HADOOP_ACCOUNT = "null"  # hadoop-azure puts this word into an emulator's paths
ENDPOINT = f"http://127.0.0.1:{PORT}"
HOST = f"{ACCOUNT}.dfs.azure.test"  # a name that can never resolve


def node_folder() -> Path:
    npm = shutil.which("npm")
    return Path(npm).parent if npm else conda("node")


def download() -> Path:
    folder = HOME / "azurite"
    with lock("download-azurite"):
        if not folder.exists():
            aside, path = folder.with_suffix(".part"), f"{node_folder()}{os.pathsep}{os.environ['PATH']}"
            options = ["--prefix", str(aside), "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run(
                [node_folder() / "npm", "install", *options, PACKAGE], check=True, env={**os.environ, "PATH": path}
            )
            aside.rename(folder)
    return folder / "node_modules/azurite/dist/src/blob/main.js"


def azure_container(endpoint: str = ENDPOINT, account: str = ACCOUNT) -> Any:
    from azure.storage.blob import ContainerClient

    key = {"account_name": account, "account_key": KEY}
    return ContainerClient(f"{endpoint}/{account}", CONTAINER, key, use_env_settings=False, retry_total=0)


def up() -> None:
    from azure.core.exceptions import ResourceExistsError

    RUN.mkdir(parents=True, exist_ok=True)
    options = ["--blobHost", "127.0.0.1", "--blobPort", str(PORT), "--disableTelemetry", "--inMemoryPersistence"]
    options += ["--silent", "--skipApiVersionCheck", "--loose", "--disableProductStyleUrl"]
    accounts = (ACCOUNT, HADOOP_ACCOUNT)
    variables = {"AZURITE_ACCOUNTS": ";".join(f"{account}:{KEY}" for account in accounts)}
    start("azurite.blob", [node_folder() / "node", download(), *options], PORT, variables, "successfully listens")
    for account in accounts:
        with contextlib.suppress(ResourceExistsError):
            azure_container(account=account).create_container()


class AzurePlace(BucketPlace):
    def __init__(self, container: Any) -> None:
        super().__init__(f"abfs://{CONTAINER}@{container.account_name}.dfs.azure.test")
        self.container = container

    def put(self, key: str, data: bytes, **options: Any) -> None:
        marker = {"metadata": {"hdi_isfolder": "true"}} if key.endswith("/") else {}
        self.container.upload_blob(key.removesuffix("/"), data, overwrite=True, **options | marker)

    def get(self, key: str) -> bytes:
        return bytes(self.container.download_blob(key).readall())

    def delete(self, key: str) -> None:
        self.container.delete_blob(key.removesuffix("/"))

    def versions(self, prefix: str) -> dict[str, object]:
        blobs = self.container.list_blobs(prefix, include=["metadata"])
        return {blob.name + "/" * ("hdi_isfolder" in (blob.metadata or {})): blob.etag for blob in blobs}

    def properties(self, path: str) -> Any:
        return self.container.get_blob_client(self.prefix + path).get_blob_properties()
