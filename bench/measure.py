"""Runs one command, and takes its wall time, CPU time and peak memory."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lab import s3
from lab.hdfs import FIRST
from lab.process import clean_environment
from lab.software import RUN, Word, need


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float  # MiB
    is_stopped: bool = False  # before it had finished


def environment() -> dict[str, str]:
    return {**clean_environment(), **s3.CLIENT_VARIABLES, "HADOOP_CONF_DIR": str(FIRST.conf)}


def measure(
    command: Sequence[Word],
    env: Mapping[str, str] | None = None,
    code: int = 0,
    link: Sequence[str] = (),
    limit: float | None = None,
) -> Cost:
    """Runs it behind `link`, which is from far(), and stops it after `limit` seconds.

    GNU time is the parent, because a child of Python would start with Python's own peak memory."""
    variables = {**environment(), **(env or {})}
    stopper = ["timeout", "--kill-after=2", f"{limit:.1f}"] if limit else []
    subprocess.run(["sync"], check=True)  # so that no run pays for the one before
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        timed = [*link, need("time"), "-o", usage.name, "-f", "%e %U %S %M", *stopper, *command]
        done = subprocess.run(timed, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        wall = time.perf_counter() - started
        is_stopped = limit is not None and done.returncode in (124, 137)
        if done.returncode != code and not is_stopped:
            raise RuntimeError(f"{command[0]} exited {done.returncode}:\n{done.stderr[-2000:]}")
        elapsed, user, system, peak = map(float, usage.read().split()[-4:])
    if link:  # setting that up is not the command's time
        wall = min(elapsed, limit or elapsed)
    return Cost(wall, user + system, peak / 1024, is_stopped)


def summarize(costs: Sequence[Cost]) -> Cost:
    """Median times, and the highest memory."""
    return Cost(
        statistics.median(c.wall for c in costs),
        statistics.median(c.cpu for c in costs),
        max(c.memory for c in costs),
        any(c.is_stopped for c in costs),
    )


class Scoreboard:
    """Prints figures as they come, and remembers the targets that were missed."""

    def __init__(self) -> None:
        self.missed: list[str] = []
        self.title = ""
        self.costs: dict[str, dict[str, Cost]] = {}

    def begin(self, title: str) -> None:
        self.title = title
        print(f"\n{title}\n  {'':<22}{'wall s':>9}{'CPU s':>9}{'MiB':>7}", flush=True)

    def row(self, name: str, cost: Cost) -> None:
        self.costs.setdefault(self.title, {})[name] = cost
        print(
            f"  {name:<22}{cost.wall:9.3f}{cost.cpu:9.2f}{cost.memory:7.0f}" + "  stopped" * cost.is_stopped, flush=True
        )

    def target(self, what: str, value: float, limit: float) -> None:
        print(f"  {what}: {value:.3f} (at most {limit:.3f}) {'ok' if value <= limit else 'MISSED'}", flush=True)
        if value > limit:
            self.missed.append(f"{self.title}: {what}")


@cache
def _far_program() -> str:
    program = RUN / "far"
    subprocess.run([need("cc"), "-O2", "-o", program, Path(__file__).with_name("far.c")], check=True)
    return str(program)


def far(milliseconds: int, low_port: int, high_port: int) -> list[str]:
    """The words before a command that put those ports of 127.0.0.1 a round trip away from it. It needs root."""
    return [_far_program(), str(milliseconds), f"{low_port}-{high_port}"]
