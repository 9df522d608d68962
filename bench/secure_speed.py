"""A GiB up and down with privacy and AES on the wire, against the stock client."""

import contextlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lab.judge import Judge
from lab.places import HdfsPlace, LocalPlace
from lab.process import down
from lab.secure import JAVA_FLAGS, SECURE
from lab.software import QUICK, Word, java
from measure import Cost, Scoreboard, measure, summarize
from tools import DROVER


def up_and_down(judge: Judge, source: LocalPlace, shell: Sequence[Word]) -> Cost:
    env = {**SECURE.env, "HADOOP_CONF_DIR": str(SECURE.conf)}
    remote, back = HdfsPlace(judge, SECURE, "/bench"), LocalPlace(source.parent)
    remote.write({})
    back.write({})
    up = measure([*shell, "-put", source.path / "f", remote.url], env)
    again = measure([*shell, "-get", f"{remote.url}/f", back.path], env)
    if back.read()["f"] != source.read()["f"]:
        raise RuntimeError("the file came back changed")
    remote.remove()
    back.remove()
    return Cost(up.wall + again.wall, up.cpu + again.cpu, max(up.memory, again.memory))


def compare(board: Scoreboard, folder: Path, rounds: int) -> None:
    SECURE.flags = [flag for flag in JAVA_FLAGS if flag not in QUICK]  # the usual compiler, with its AES instructions
    down("secure")
    SECURE.protect("privacy")
    (source := LocalPlace(folder)).write({"f": os.urandom(1 << 20) * 1024})
    stock = java(*SECURE.flags, "org.apache.hadoop.fs.FsShell", conf=[SECURE.conf])
    shells: list[list[Word]] = [[DROVER, "dfs"], stock]
    board.begin("1 GiB up and down, with privacy and AES")
    with contextlib.closing(Judge(SECURE)) as judge:
        turns = [[up_and_down(judge, source, shell) for shell in shells] for _ in range(rounds)]
    ours, theirs = (summarize(costs) for costs in zip(*turns, strict=True))
    board.row("drover", ours)
    board.row("hdfs dfs", theirs)
    board.target("CPU / the stock client's", ours.cpu / theirs.cpu, 1 / 3)
    source.remove()
    down("secure")


def cases(board: Scoreboard, folder: Path, rounds: int) -> Sequence[tuple[str, Callable[[], None]]]:
    return [("secure-aes", partial(compare, board, folder, rounds))]
