"""CPU at ten times the size: scheduled jobs, HBase's regions, files and chains, and Hive's tables and partitions."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import hbase_speed
import hive_speed
from lab.hive_client import Client, Map
from measure import Cost, Scoreboard, measure
from tools import DROVER

LIMIT = 15  # work that is linear gives 10, and work that is quadratic 100
LEAST_CPU = 0.02  # GNU time counts in hundredths


def grow(board: Scoreboard, what: str, usual: int, run: Callable[[int], Cost]) -> None:
    board.begin(f"Ten times the size: {what}")
    small, large = run(usual), run(10 * usual)
    board.row(f"{usual:,}", small)
    board.row(f"{10 * usual:,}", large)
    board.target("CPU, of that at the usual size", large.cpu / max(small.cpu, LEAST_CPU), LIMIT)


def jobs(board: Scoreboard, folder: Path) -> None:
    def run(options: Sequence[str], count: int) -> Cost:
        """The chain is written from its end, so that no job is ready when it is first seen."""
        home = folder / f"jobs{count}{''.join(options)}"
        home.mkdir(parents=True)
        (home / "jobs.ini").write_text(
            "[settings]\nmetrics=m.prom\n"
            + "".join(f"[j{n}]\ncommand=dfs -ls file:/dev/null\nafter=j{n - 1}\n" for n in range(count - 1, 0, -1))
            + "[j0]\ncommand=dfs -ls file:/dev/null\nevery=1d\n"
        )
        return measure([DROVER, "run", *options, home / "jobs.ini"])

    grow(board, "a dry run of chained jobs", 1800, partial(run, ["--dry-run"]))
    grow(board, "a run of chained jobs, with metrics", 100, partial(run, []))


def hbase(board: Scoreboard, folder: Path) -> None:
    """Each is the CPU of the last backup, and of its restore to files."""
    serial = itertools.count()

    def run(lab: hbase_speed.Lab, rows: int, regions: int = 1, backups: int = 1, file_size: str = "128M") -> Cost:
        table = f"t{next(serial)}"
        place, lab.rows, lab.regions = lab.folder / table, rows, regions
        lab.create(table)
        lab.judge("fill", table, rows=rows, size=20)
        for seed in range(backups):
            lab.judge("fill", table, rows=rows, size=20, step=rows // 10, seed=seed + 1)
            backup = hbase_speed.drover("backup", table, "--to", place, "--file-size", file_size)
        restore = hbase_speed.drover("restore", table, "--from", place, "--to-export", f"{place}-export")
        return Cost(backup.wall + restore.wall, backup.cpu + restore.cpu, max(backup.memory, restore.memory))

    with hbase_speed.filled(board, folder, 100) as lab:
        grow(board, "HBase regions", 30, lambda count: run(lab, 1000 * count, regions=count))
        grow(board, "files in an HBase backup", 300, lambda count: run(lab, 20 * count, file_size="1K"))
        grow(board, "HBase backups in a chain, and rows", 10, lambda count: run(lab, 2000 * count, backups=count))


def define(client: Client, database: str, table: str, partitions: int) -> None:
    storage = {
        1: [{1: "id", 2: "int"}],
        3: "org.apache.hadoop.mapred.TextInputFormat",
        4: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
        6: -1,
        7: {2: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", 3: Map({})},
    }
    keys, marks = [{1: "p", 2: "int"}], Map({"EXTERNAL": "TRUE"})
    client.call("create_table", {1: table, 2: database, 3: "x", 7: storage, 8: keys, 9: marks, 12: "EXTERNAL_TABLE"})
    for first in range(0, partitions, 500):
        values = range(first, min(first + 500, partitions))
        client.call("add_partitions", [{1: [str(p)], 2: database, 3: table, 6: storage} for p in values])


def hive(board: Scoreboard) -> None:
    def run(tables: int, partitions: int) -> Cost:
        source, target, database = hive_speed.start()
        for number in range(tables):
            define(source, database, f"t{number}", partitions)
        return measure(hive_speed.migrate(source, target, database, database))

    grow(board, "Hive tables", 10, lambda count: run(count, 1))
    grow(board, "Hive partitions", 200, lambda count: run(1, count))


def cases(board: Scoreboard, folder: Path) -> Sequence[tuple[str, Callable[[], None]]]:
    return [
        ("growth-jobs", partial(jobs, board, folder)),
        ("growth-hbase", partial(hbase, board, folder)),
        ("growth-hive", partial(hive, board)),
    ]
