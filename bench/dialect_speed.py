"""The commands that replace Hadoop's own, against those: dfs -ls, distcp -update and distcp -diff."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from lab.hdfs import FIRST, SECOND
from lab.judge import Judge, Stock
from lab.places import HdfsPlace
from lab.software import Word, java
from measure import Cost, Scoreboard, measure, summarize
from tools import DROVER

CLASSES = {"dfs": "org.apache.hadoop.fs.FsShell", "distcp": "org.apache.hadoop.tools.DistCp"}
PER_DIRECTORY = 100


def stock(tool: str, *arguments: Word) -> Cost:
    return measure(java(CLASSES[tool], *arguments, conf=[FIRST.conf], heap="2g"))


def ours(tool: str, *arguments: Word) -> Cost:
    return measure([DROVER, tool, *arguments])


def mirrored(judge: Judge, files: int) -> tuple[HdfsPlace, HdfsPlace]:
    source, target = HdfsPlace(judge, FIRST, "/bench"), HdfsPlace(judge, SECOND, "/bench")
    source.write({f"d{i // PER_DIRECTORY}/f{i % PER_DIRECTORY}": bytes(4096) for i in range(files)})
    ours("copy", source.url, target.url)
    return source, target


def compare(board: Scoreboard, title: str, limit: float, rounds: int, *arguments: str) -> None:
    board.begin(title)
    turns = [(ours(*arguments), stock(*arguments)) for _ in range(rounds + 1)][1:]
    first, second = (summarize(costs) for costs in zip(*turns, strict=True))
    board.row("drover", first)
    board.row("Hadoop", second)
    board.target("wall time / Hadoop's", first.wall / second.wall, limit)


def unchanged(board: Scoreboard, judge: Judge, rounds: int) -> None:
    source, target = mirrored(judge, 2000)
    compare(board, f"dfs -ls of {2000 // PER_DIRECTORY} entries", 1 / 50, rounds, "dfs", "-ls", source.url)
    stamps = target.stamps()
    for _ in range(4):
        ours("distcp", "-update", source.url, target.url)
    compare(board, "distcp -update, 2,000 equal files", 1 / 10, rounds, "distcp", "-update", source.url, target.url)
    if target.inodes() != {name[len("data/") :]: row for name, row in stamps.items() if name != "data/"}:
        raise RuntimeError("an equal file was written")
    source.remove()
    target.remove()


def hundred_changes(client: Stock, source: HdfsPlace, turn: int) -> None:
    """Creates, appends, deletes and renames, in ten directories."""
    source.write({f"d{i % 10}/new-{turn}-{i}": bytes(4096) for i in range(40)})
    for i in range(20):
        path = f"{source.url}/d{i % 10}/f"
        number = 6 * turn + 3 * (i // 10)
        client("append", f"{path}{number}", text="more")
        client("rm", f"{path}{number + 1}")
        client("mv", f"{path}{number + 2}", to=f"{path}{number + 2}-moved")


def diff_costs(judge: Judge, client: Stock, files: int, runs: Sequence[Callable[..., Cost]]) -> list[Cost]:
    source, target = mirrored(judge, files)
    costs = []
    client("snap", source.url, text="s0")
    for turn, run in enumerate(runs):
        client("snap", target.url, text=f"s{turn}")
        hundred_changes(client, source, turn)
        client("snap", source.url, text=f"s{turn + 1}")
        costs.append(run("distcp", "-update", "-diff", f"s{turn}", f"s{turn + 1}", source.url, target.url))
    if target.read() != source.read():
        raise RuntimeError("the diffs left a wrong target")
    for place in (source, target):
        client("wipe", place.cluster.url + place.parent)
    return costs


def diffs(board: Scoreboard, judge: Judge, rounds: int) -> None:
    board.begin("distcp -diff, 100 changes")
    with contextlib.closing(Stock()) as client:
        large = diff_costs(judge, client, 20_000, [ours, *[ours, stock] * rounds])
        small = summarize(diff_costs(judge, client, 2_000, [ours] * (rounds + 1))[1:])
    first, second = summarize(large[1::2]), summarize(large[2::2])
    board.row("drover, 2,000 files", small)
    board.row("drover, 20,000 files", first)
    board.row("DistCp, 20,000 files", second)
    board.target("wall time / DistCp's", first.wall / second.wall, 1 / 5)
    board.target("wall time for ten times the tree", first.wall / small.wall, 2)


def big_diff(board: Scoreboard) -> None:
    board.begin("Planning a diff of 1,000,000 entries")
    cost = measure([DROVER.parent / "tests/programs-big_diff", "1000000"])
    board.row("drover", cost)
    board.target("MiB", cost.memory, 150)


def cases(board: Scoreboard, judge: Judge, rounds: int) -> Sequence[tuple[str, Callable[[], None]]]:
    return [
        ("dialect-unchanged", partial(unchanged, board, judge, rounds)),
        ("dialect-diff", partial(diffs, board, judge, rounds)),
        ("scale-diff", partial(big_diff, board)),
    ]
