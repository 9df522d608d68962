"""Backups of files against sync, restores against copy, and the memory of a long history."""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from dialect_speed import PER_DIRECTORY, hundred_changes
from lab.hdfs import FIRST, SECOND
from lab.judge import Judge, Stock
from lab.places import HdfsPlace
from lab.software import Word
from measure import Cost, Scoreboard, measure, summarize
from speed import MEMORY_LIMIT
from tools import DROVER


def ours(*arguments: Word) -> Cost:
    return measure([DROVER, *arguments])


def filled(judge: Judge, files: int) -> HdfsPlace:
    source = HdfsPlace(judge, FIRST, "/bench")
    source.write({f"d{i // PER_DIRECTORY}/f{i % PER_DIRECTORY}": bytes(4096) for i in range(files)})
    return source


def compare(board: Scoreboard, names: Sequence[str], turns: Sequence[tuple[Cost, Cost]], limit: float) -> None:
    """The first turn only warms the servers."""
    first, second = (summarize(costs) for costs in zip(*turns[1:], strict=True))
    board.row(names[0], first)
    board.row(names[1], second)
    board.target(f"wall time / {names[1]}'s", first.wall / second.wall, limit)


def nights(board: Scoreboard, judge: Judge, rounds: int) -> None:
    """Both keep all attributes."""
    source, backups, target = (
        filled(judge, 20_000),
        HdfsPlace(judge, SECOND, "/bench"),
        HdfsPlace(judge, SECOND, "/bench"),
    )
    commands = [("backup", source.url, "--to", backups.url), ("sync", "--preserve", source.url, target.url)]
    turns = []
    with contextlib.closing(Stock()) as client:
        for command in commands:
            ours(*command)
        for turn in range(rounds + 1):
            hundred_changes(client, source, turn)
            turns.append((ours(*commands[0]), ours(*commands[1])))
        board.begin("A backup of 100 changes among 20,000 files")
        compare(board, ["backup", "sync"], turns, 1.5)
        ours("verify", backups.url)
        for place in (source, backups, target):
            client("wipe", place.cluster.url + place.parent)


def restores(board: Scoreboard, judge: Judge, rounds: int) -> None:
    source, backups, turns = filled(judge, 2_000), HdfsPlace(judge, FIRST, "/bench"), []
    ours("backup", "--no-snapshot", source.url, "--to", backups.url)
    for _ in range(rounds + 1):
        restored, copied = HdfsPlace(judge, SECOND, "/bench"), HdfsPlace(judge, SECOND, "/bench")
        turns.append((ours("restore", backups.url, restored.url), ours("copy", "--preserve", source.url, copied.url)))
        if restored.read() != source.read():
            raise RuntimeError("a wrong restore")
        restored.remove()
        copied.remove()
    board.begin("A restore of 2,000 files")
    compare(board, ["restore", "copy"], turns, 1.1)
    source.remove()
    backups.remove()


def history(board: Scoreboard, files: int, points: int) -> None:
    """The files are empty, and on tmpfs."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        source, backups = Path(folder, "source"), Path(folder, "backups")
        for i in range(files):
            if i % 1000 == 0:
                (source / f"d{i // 1000}").mkdir(parents=True)
            (source / f"d{i // 1000}/f{i}").touch()
        costs = {"first backup": ours("backup", source, "--to", backups)}
        later = []
        for night in range(1, points):
            for i in range(100):
                (source / f"d{i % (files // 1000)}/night-{night}-{i}").write_text("new")
            later.append(ours("backup", source, "--to", backups))
        costs["later backups"] = summarize(later)
        costs["list PATH"] = ours("list", backups, "d0/f0")
        costs["verify"] = ours("verify", backups)
        costs["prune"] = ours("prune", "--keep-last", str(points // 2), backups)
        costs["restore"] = ours("restore", "--include", "/d0", backups, Path(folder, "restored"))
    board.begin(f"{files:,} files and {points} restore points")
    for name, cost in costs.items():
        board.row(name, cost)
    board.target("MiB", max(cost.memory for cost in costs.values()), MEMORY_LIMIT)


def cases(board: Scoreboard, judge: Judge, rounds: int) -> Sequence[tuple[str, Callable[[], None]]]:
    return [
        ("backup-night", partial(nights, board, judge, rounds)),
        ("backup-restore", partial(restores, board, judge, rounds)),
        ("backup-many-files", partial(history, board, 1_000_000, 3)),
        ("backup-many-points", partial(history, board, 10_000, 100)),
        ("scale-backups", partial(history, board, 1_000_000, 100)),
    ]
