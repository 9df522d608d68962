"""moto, as AWS Glue. It has a Python of its own, since it needs other versions of packages than the tests do."""

import subprocess
import sys
from pathlib import Path

from lab.process import start
from lab.software import HOME, RUN, lock

PACKAGES = ["moto[glue]==5.2.7", "flask==3.1.2", "flask-cors==6.0.1"]
PORT = 19180


def download() -> Path:
    folder = HOME / "moto"
    with lock("download-moto"):
        installed = folder / "packages.txt"
        if not installed.exists() or installed.read_text() != " ".join(PACKAGES):
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "-q", "--disable-pip-version-check", *PACKAGES], check=True)
            installed.write_text(" ".join(PACKAGES))
    return folder / "bin/moto_server"


def up() -> None:
    RUN.mkdir(parents=True, exist_ok=True)
    start("glue.moto", [download(), "-H", "127.0.0.1", "-p", str(PORT)], PORT)
