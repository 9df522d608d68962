"""What a copy from HDFS to HDFS costs beyond the least that it could: a bare relay, and the same client unchecked."""

import statistics
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lab.places import Place
from lab.software import Word, need
from speed import SETS, TITLES, Bench, Work
from tools import DROVER, TOOLS

GIB = 1 << 30
CPU_PER_GIB, RELAY_FACTOR, UNCHECKED_FACTOR = 0.5, 1.25, 1.1


def built(target: str) -> Path:
    subprocess.run([need("cmake"), "--build", DROVER.parent, "--target", target], check=True, stdout=subprocess.DEVNULL)
    return DROVER.parent / "bench" / target


def unchecked(program: Path, source: Place, destination: Place) -> list[Word]:
    return [program, source.url, destination.url]


def relay_seconds(bench: Bench, data: str) -> float:
    """The relay counts its own CPU, since its children stand for the servers."""
    command = [built("bench-relay"), *sorted(Path(bench.source(data, "local").url).iterdir())]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)  # the files are now in the page cache
    return statistics.median(float(subprocess.check_output(command)) for _ in range(bench.rounds))


def compare(bench: Bench, data: str) -> None:
    work = Work(data, "HDFS", "HDFS", {}, {})
    TOOLS["unchecked"] = partial(unchecked, built("bench-unchecked-copy"))
    bench.warm(work)
    bench.board.begin(f"{TITLES[data]}, HDFS to HDFS, with and without checks")
    costs = bench.in_turn({tool: partial(bench.run, work, tool) for tool in ("drover", "unchecked")}, bench.rounds)
    bench.board.target("wall time / unchecked", costs["drover"].wall / costs["unchecked"].wall, UNCHECKED_FACTOR)
    if data == "large":
        count, size = SETS[data]
        gib = count * size / GIB
        relay = relay_seconds(bench, data) / gib
        print(f"  a bare relay takes {relay:.3f} CPU seconds for each GiB")
        limit = max(CPU_PER_GIB, RELAY_FACTOR * relay)
        bench.board.target("CPU seconds for each GiB", costs["drover"].cpu / gib, limit)


def cases(bench: Bench) -> Sequence[tuple[str, Callable[[], None]]]:
    return [(f"cost-{data}", partial(compare, bench, data)) for data in ("small", "large")]
