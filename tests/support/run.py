"""Runs the drover under test."""

import json
import os
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from lab import s3
from lab.process import NO_CLOUDS, clean_environment, wait_for

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DROVER_BUILD", ROOT / "build")).absolute()
SAMPLES = ROOT / "tests/samples"
LOCAL_FS = {"HADOOP_CONF_DIR": ROOT / "tests/support/local-conf"}  # bare paths of Hadoop's commands are local
SANITIZER_EXIT = 97
ON_YARN = {}  # the variables of the YARN that pytest --on-yarn has chosen


def environment(more=None):
    """A value of None unsets. The metadata service is off, or where a test turns it on, at a mock."""
    sanitizers = {f"{name}_OPTIONS": f"exitcode={SANITIZER_EXIT}" for name in ("ASAN", "UBSAN", "TSAN", "LSAN")}
    glib = {"G_SLICE": "always-malloc", "G_DEBUG": "fatal-criticals,fatal-warnings"}
    variables = {**clean_environment(), **s3.CLIENT_VARIABLES, **sanitizers, **glib, **(more or {})}
    variables = {key: str(value) for key, value in variables.items() if value is not None}
    assert "AWS_EC2_METADATA_DISABLED" in variables or "127.0.0.1" in variables["AWS_EC2_METADATA_SERVICE_ENDPOINT"]
    assert "127.0.0.1" in variables["AWS_ENDPOINT_URL"]
    assert all("127.0.0.1" in variables[name] for name, value in NO_CLOUDS.items() if "127.0.0.1" in value)
    return variables


def clock(time):
    """The variables for a time in UTC such as "2026-01-15 02:00", or for an offset such as "+2h"."""
    return {
        "LD_PRELOAD": next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")),
        "FAKETIME": time if time[0] in "+-" else f"@{time}:00",
        "DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
        "TZ": "UTC",
        # To time its releases, ASan's allocator would ask libfaketime, which allocates.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1:exitcode={SANITIZER_EXIT}",
    }


@dataclass
class Result:
    code: int
    out: str
    err: str
    seconds: float

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def summary(self):
        return self.lines[-1]

    def events(self, kind):
        return [(line.get("name"), line.get("path")) for line in self.lines if line["type"] == kind]


def moved_to_yarn(args, env):
    """Under --on-yarn, the same command with --yarn, if it takes that."""
    words = 2 if args[:2] == ("jindo", "distcp") else int(args[:1] in [("copy",), ("verify",), ("sync",), ("distcp",)])
    if not ON_YARN or not words or "--yarn" in args:
        return args, env
    return (*args[:words], "--yarn", *args[words:]), {**ON_YARN, **(env or {})}


class Process:
    def __init__(self, *args, env=None, at=None, program="drover", **popen):
        """`at` holds failure points, as in DROVER_FAILPOINTS."""
        if not at:  # a failure point is in one process, which a test then watches
            args, env = moved_to_yarn(args, env)
        self.files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self.started = time.monotonic()
        self.child = subprocess.Popen(
            [BUILD / program, *(arg if isinstance(arg, bytes) else str(getattr(arg, "url", arg)) for arg in args)],
            env=environment({**(env or {}), "DROVER_FAILPOINTS": at}),
            **{"stdin": subprocess.DEVNULL, "stdout": self.files[0], "stderr": self.files[1], **popen},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()

    def output(self, index):
        return os.pread(self.files[index].fileno(), 1 << 26, 0).decode(errors="backslashreplace")

    def await_stop(self):
        """Waits for a failure point's `stop`."""

        def is_stopped():
            assert self.child.poll() is None, self.output(1)
            return Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"

        wait_for(is_stopped, "drover did not reach the failure point", 120)

    def go_on(self):
        self.child.send_signal(signal.SIGCONT)

    def peer_ports(self):
        """The ports to which it has connections."""
        sockets = {os.readlink(link) for link in Path(f"/proc/{self.child.pid}/fd").iterdir()}
        rows = [row.split() for row in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return {int(row[2].split(":")[1], 16) for row in rows if f"socket:[{row[9]}]" in sockets}

    def finish(self, code=0):
        """Lets it go on, and expects that exit code; None is any that is drover's own."""
        self.go_on()
        self.child.wait(240)
        result = Result(self.child.returncode, self.output(0), self.output(1), time.monotonic() - self.started)
        assert result.code == code or (code is None and 0 <= result.code <= 4), (
            f"exit {result.code}: {result.err[-4000:]}"
        )
        return result


def drover(*args, code=0, **options):
    with Process(*args, **options) as process:
        return process.finish(code)


def copy(*args, **options):
    return drover("copy", "--json", *args, **options)


def verify(*args, **options):
    return drover("verify", "--json", *args, **options)


def submit(command, settings, program="tests/example-submit", **options):
    """Runs a job through the C example, and returns its summary. A list sets its name once for each value."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in settings.items()}
    words = [f"{name}={getattr(value, 'url', value)}" for name, values in lists.items() for value in values]
    summary = json.loads(drover("wait", command, *words, program=program, **options).out.splitlines()[-1])
    assert summary["command"] == command
    return summary


def stopped_drover(*args, at, **options):
    """A run that has stopped itself at a failure point, such as "wrote@3"."""
    name, _, passing = at.partition("@")
    process = Process(*args, at=f"{name}=stop@{passing or 1}", **options)
    try:
        process.await_stop()
    except BaseException:
        process.__exit__()
        raise
    return process


def stopped_copy(*args, **options):
    return stopped_drover("copy", "--json", *args, **options)


def killed_copy(*args, at, **options):
    name, _, passing = at.partition("@")
    return copy(*args, at=f"{name}=kill@{passing or 1}", code=-signal.SIGKILL, **options)
