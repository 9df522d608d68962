"""Downloads, and Java command lines that use them."""

import asyncio
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("DROVER_LAB_HOME", Path.home() / ".cache/drover-lab")).absolute()
RUN = HOME / os.environ.get("DROVER_LAB_SERVERS", "servers")
CONF = RUN / "conf"

Word = str | Path

# A version, and artifacts; those of another group than Hadoop's are GROUP:ARTIFACT. A server's module may add its own.
JARS = {
    "hadoop": (
        "3.4.2",
        """hadoop-common hadoop-hdfs hadoop-hdfs-client hadoop-distcp hadoop-yarn-server-resourcemanager
        hadoop-yarn-server-nodemanager hadoop-yarn-server-timelineservice hadoop-mapreduce-client-jobclient
        hadoop-mapreduce-client-app hadoop-mapreduce-client-shuffle""",
    ),
    "hadoop2": ("2.10.2", "hadoop-common hadoop-hdfs hadoop-hdfs-client"),
    "hadoop26": ("2.6.5", "hadoop-common hadoop-hdfs"),
    "aws": ("3.4.2", "hadoop-aws"),
    "lz4": ("1.8.0", "org.lz4:lz4-java"),
}
UNUSED_GROUPS = ["org.pac4j", "org.glassfish", "org.pentaho", "jdk.tools"]  # parts of them cannot be resolved
CONDA = {
    "seaweed": ["seaweedfs=4.18"],
    "minio": ["minio-server=2025.01.20.14.49.07"],
    "jdk8": ["openjdk=8"],
    "go": ["go-nocgo"],
    "node": ["nodejs=22"],
    "peers": ["rclone", "s5cmd"],
}
OPENED = "java.lang java.lang.reflect java.net java.nio java.io java.util java.util.concurrent sun.nio.ch"
OPENS = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED.split()]
QUICK = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]  # a faster start, where throughput is not measured


class LabError(Exception):
    """A server or a download failed."""


def need(program: str) -> str:
    """The path of a program that scripts/install-packages brings."""
    path = shutil.which(program, path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    if not path:
        raise LabError(f"{program} is missing; run scripts/install-packages test")
    return path


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Keeps out other threads and processes."""
    (HOME / "locks").mkdir(parents=True, exist_ok=True)
    with (HOME / "locks" / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def pom(name: str) -> str:
    version, artifacts = JARS[name]
    skip = "".join(f"<exclusion><groupId>{g}</groupId><artifactId>*</artifactId></exclusion>" for g in UNUSED_GROUPS)
    rows = "".join(
        f"<dependency><groupId>{group or 'org.apache.hadoop'}</groupId><artifactId>{artifact}</artifactId>"
        f"<version>{version}</version><exclusions>{skip}</exclusions></dependency>"
        for group, _, artifact in (word.rpartition(":") for word in artifacts.split())
    )
    return (
        f"<project><modelVersion>4.0.0</modelVersion><groupId>lab</groupId><artifactId>{name}</artifactId>"
        f"<version>1</version><dependencies>{rows}</dependencies></project>"
    )


def maven(folder: Path, project: str, *goals: str) -> None:
    """Copies the jars that the project needs. One runs at a time, as all share Maven's local repository."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pom.xml").write_text(project)
    command = [need("mvn"), "-q", "-B", "dependency:copy-dependencies", "-DincludeScope=runtime", *goals]
    with lock("maven"):
        subprocess.run(command, cwd=folder, check=True, env={"MAVEN_OPTS": " ".join(QUICK), **os.environ})


def jars(name: str) -> Path:
    """The folder of one set of jars, resolved by Maven on first use."""
    folder = HOME / name
    with lock(f"download-{name}"):
        if not (folder / "lib").exists():
            maven(folder, pom(name), "-DoutputDirectory=lib.part")
            (folder / "lib.part").rename(folder / "lib")
    return folder / "lib"


async def install_with_rattler(packages: list[str], prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


def conda(name: str) -> Path:
    """The bin folder of a set of conda-forge packages, installed on first use."""
    prefix = HOME / name
    with lock(f"download-{name}"):
        if not (prefix / "bin").exists():
            with lock("conda"):
                if shutil.which("micromamba"):
                    create = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge"]
                    subprocess.run([*create, *CONDA[name]], check=True)
                else:
                    asyncio.run(install_with_rattler(CONDA[name], prefix))
            (prefix / "bin").mkdir(exist_ok=True)  # not every set has programs
    return prefix / "bin"


def java(*args: Word, jar_sets: Iterable[str] = ("hadoop",), conf: Iterable[Path] = (), heap: str = "1g") -> list[Word]:
    runtime: list[Word] = [conda("jdk8") / "java"] if {"hadoop2", "hadoop26"} & {*jar_sets} else [need("java"), *OPENS]
    old_asm = jars("hadoop2").glob("asm-3*.jar") if "hadoop2" in jar_sets else []  # its WebHDFS fails with the newer
    path = [*conf, CONF, *old_asm, *(jars(name) / "*" for name in jar_sets)]
    return [*runtime, f"-Xmx{heap}", "-cp", os.pathsep.join(map(str, path)), *args]
