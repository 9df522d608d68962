"""Configuration files and server processes. A process is named SERVICE.ROLE, and so are its log and its pid file."""

import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.sax.saxutils import escape

from lab.software import CONF, HERE, HOME, RUN, LabError, Word, lock, need

Settings = Mapping[str, object]

LOG4J = """log4j.rootLogger=INFO,e
log4j.appender.e=org.apache.log4j.ConsoleAppender
log4j.appender.e.Target=System.err
log4j.appender.e.layout=org.apache.log4j.PatternLayout
log4j.appender.e.layout.ConversionPattern=%d %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""

# Where the clouds' services are for every program that a test starts, unless the test names a mock of its own. Nothing
# listens at this port of the lab's, so no chain of credentials can reach a real service.
NOWHERE = "127.0.0.1:18929"
NO_CLOUDS = {
    "AZURE_AUTHORITY_HOST": f"http://{NOWHERE}",
    "AZURE_POD_IDENTITY_AUTHORITY_HOST": f"http://{NOWHERE}",
    "AZURE_STORAGE_SERVICE_ENDPOINT": f"http://{NOWHERE}",
    "CLOUDSDK_CONFIG": os.devnull,
    "DROVER_ECS_METADATA_ENDPOINT": f"http://{NOWHERE}",
    "GCE_METADATA_HOST": NOWHERE,
    "STORAGE_EMULATOR_HOST": f"http://{NOWHERE}",
}


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replaces a file in one step, since a client may be reading it."""
    if path.exists() and path.read_text() == text:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{path.name}.{threading.get_native_id()}")
    aside.write_text(text)
    aside.chmod(mode)
    aside.replace(path)


def site(path: Path, settings: Settings) -> None:
    rows = (f"<property><name>{k}</name><value>{escape(str(v))}</value></property>\n" for k, v in settings.items())
    write(path, f"<configuration>\n{''.join(rows)}</configuration>\n")


def configure() -> None:
    for app in ("hdfs", "datanode", "static"):  # the HDFS jar lacks its web folders, and will not start without them
        (CONF / "webapps" / app).mkdir(parents=True, exist_ok=True)
    write(CONF / "log4j.properties", LOG4J)


def clean_environment() -> dict[str, str]:
    """This process's variables, less any that could point a server or a client somewhere else."""
    foreign = (
        "HADOOP_",
        "HBASE_",
        "HIVE_",
        "AWS_",
        "OSS_",
        "ALIBABA_",
        "AZURE_",
        "GOOGLE_",
        "cms",
        "KRB5",
        "DROVER_FAILPOINTS",
        "RCLONE_",
        "MINIO_",
    )
    own = {k: v for k, v in os.environ.items() if not k.startswith(foreign) and not k.lower().endswith("_proxy")}
    return own | NO_CLOUDS


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], object], complaint: str, seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(complaint)
        time.sleep(0.05)


def together(*steps: Callable[[], object]) -> None:
    with ThreadPoolExecutor(len(steps)) as pool:
        list(pool.map(lambda step: step(), steps))


def loopback_library() -> Path:
    library = HOME / "loopback.so"
    with lock("loopback"):
        if not library.exists():
            subprocess.run(
                [need("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, HERE / "loopback.c"], check=True
            )
    return library


def start(name: str, command: Sequence[Word], port: int, env: Mapping[str, str] | None = None, ready: str = "") -> None:
    """Starts a server unless it runs. Returns when it listens and has logged `ready`."""
    log = RUN / f"{name}.log"
    with lock(name):
        if running([name]):
            return
        if not is_free(port):
            raise LabError(f"port {port}, which {name} needs, is taken by a process that is not the lab's")
        with log.open("ab") as out:
            offset = out.tell()
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                cwd=RUN,
                start_new_session=True,
                env={**clean_environment(), **(env or {}), "LD_PRELOAD": str(loopback_library())},
            )
        write(RUN / f"{name}.pid", str(child.pid))
        threading.Thread(target=child.wait, daemon=True).start()

        def has_settled() -> bool:
            return child.returncode is not None or (ready.encode() in log.read_bytes()[offset:] and is_listening(port))

        wait_for(has_settled, f"{name} did not start; see {log}")
        if child.returncode is not None:
            raise LabError(f"{name} did not start; see {log}")


def once(name: str, command: Sequence[Word], env: Mapping[str, str] | None = None) -> None:
    with (RUN / f"{name}.log").open("ab") as out:
        variables = {**clean_environment(), **(env or {})}
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, cwd=RUN, env=variables).returncode:
            raise LabError(f"{name} failed; see {out.name}")


def running(names: Iterable[str] = ()) -> dict[str, int]:
    """The pids of the named services or processes; of all by default."""
    files = [f for f in sorted(RUN.glob("*.pid")) if not names or f.stem in names or f.stem.split(".")[0] in names]
    pids = {file.stem: int(file.read_text()) for file in files}
    # With another working folder, the id now belongs to a stranger.
    return {name: pid for name, pid in pids.items() if os.path.realpath(f"/proc/{pid}/cwd") == os.path.realpath(RUN)}


def is_gone(pid: int) -> bool:
    try:
        return len(os.listdir(f"/proc/{pid}/task")) <= 1 and not Path(f"/proc/{pid}/cwd").exists()
    except OSError:
        return True


def down(*names: str) -> None:
    """Kills without warning, and returns when the ports and storage locks are free."""
    doomed = running(names)
    for name, pid in doomed.items():
        os.killpg(pid, signal.SIGKILL)
        (RUN / f"{name}.pid").unlink()
    wait_for(lambda: all(map(is_gone, doomed.values())), "a server does not die")
