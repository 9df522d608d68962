"""Copies from WebHDFS to HDFS, against DistCp with four maps on YARN and with one in local mode."""

from collections.abc import Callable, Sequence
from functools import partial

from lab import yarn
from lab.places import HdfsPlace
from lab.process import down
from measure import Cost, measure, summarize
from speed import MEMORY_LIMIT, TITLES, Bench, Work
from support.web_gateway import web
from tools import TOOLS


def run(bench: Bench, work: Work, tool: str, limit: float | None = None) -> Cost:
    source, destination = bench.source(work.data, "HDFS"), bench.place("HDFS")
    assert isinstance(source, HdfsPlace)
    command = [web(source) if word == source.url else word for word in TOOLS[tool](source, destination)]
    cost = measure(command, limit=limit)
    if limit is None and destination.read() != bench.digests[work.data]:
        raise RuntimeError(f"{tool} made a wrong copy from WebHDFS")
    destination.remove()
    bench.await_deletions(work)
    return cost


def compare(bench: Bench, data: str) -> None:
    work, board = Work(data, "HDFS", "HDFS", {}, {}), bench.board
    board.begin(f"{TITLES[data]}, WebHDFS to HDFS")
    ours = summarize([run(bench, work, "drover") for _ in range(bench.rounds + 1)][1:])
    board.row("drover", ours)
    yarn.PLAIN.up()
    board.row("DistCp, YARN", on_yarn := run(bench, work, "DistCp, YARN"))
    down("yarn")
    board.row("DistCp, local", local := run(bench, work, "DistCp, local", limit=on_yarn.wall))
    board.target("wall time / DistCp's", ours.wall / min(on_yarn.wall, local.wall), 1 / 3)
    board.target("MiB", ours.memory, MEMORY_LIMIT)


def cases(bench: Bench) -> Sequence[tuple[str, Callable[[], None]]]:
    return [(f"webhdfs-{data}", partial(compare, bench, data)) for data in ("small", "large")]
