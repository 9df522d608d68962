"""hive migrate against EXPORT, DistCp and IMPORT by hand, and its memory with many partitions."""

import os
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from lab import hive
from lab.hdfs import FIRST
from lab.hive_client import Client
from lab.judge import Judge
from lab.software import Word, java
from measure import Cost, Scoreboard, measure, summarize
from tools import DROVER

SCALE = float(os.environ.get("DROVER_BENCH_SCALE", 1))
ROWS, PARTITIONS = int(5_000_000 * SCALE), int(10_000 * SCALE)
ACID = "STORED AS ORC TBLPROPERTIES ('transactional'='true')"


def start() -> tuple[Client, Client, str]:
    """Two Hive 4s on the usual JVMs, and a new database on the first."""
    source, target = (replace(each, quick=False) for each in (hive.HIVE4B, hive.HIVE4))
    hive.up(source, target)
    client, database = Client(source), "bench" + uuid.uuid4().hex[:8]
    client.sql(f"CREATE DATABASE {database}")
    return client, Client(target), database


def migrate(source: Client, target: Client, name: str, copy: str) -> list[Word]:
    return [DROVER, "hive", "migrate", name, "--from", source.metastore, "--to", target.metastore, "--as", copy]


def timed(client: Client, *statements: str) -> float:
    started = time.perf_counter()
    client.sql(*statements)
    return time.perf_counter() - started


def by_hand(source: Client, target: Client, name: str, copy: str) -> float:
    """DistCp runs locally, which spares it YARN's start."""
    out, into = (f"{client.hive.root}/export/{copy}" for client in (source, target))
    steps = [
        timed(source, "SET hive.merge.mapfiles=false", f"EXPORT TABLE {name} TO '{out}'"),
        measure(
            java(
                "org.apache.hadoop.tools.DistCp",
                "-Dmapreduce.framework.name=local",
                "-bandwidth",
                "100000",
                out,
                into,
                conf=[FIRST.conf],
            )
        ).wall,
        timed(target, f"IMPORT TABLE {copy} FROM '{into}'"),
    ]
    print("  by hand: EXPORT {:.1f} s, DistCp {:.1f} s, IMPORT {:.1f} s".format(*steps), flush=True)
    return sum(steps)


def expect_equal(source: Client, target: Client, name: str, copy: str) -> None:
    sums = "SELECT count(*), sum(id), sum(total) FROM "
    if target.sql(sums + copy) != source.sql(sums + name):
        raise RuntimeError(f"{copy} differs from {name}")


def rows(board: Scoreboard) -> None:
    source, target, database = start()
    name = f"{database}.t"
    numbers = "(SELECT a.pos * 1000 + b.pos AS id FROM (SELECT 1) one"
    numbers += " LATERAL VIEW posexplode(split(space({}), ' ')) a AS pos, x"
    numbers += " LATERAL VIEW posexplode(split(space(999), ' ')) b AS pos, x) n"
    source.sql(
        f"CREATE TABLE {name} (id bigint, customer string, total double) {ACID}",
        f"INSERT INTO {name} SELECT id, md5(cast(id AS string)), id % 9973 FROM {numbers.format(ROWS // 1000 - 1)}",
        f"UPDATE {name} SET total = 0 WHERE id % 100 = 0",
    )
    board.begin(f"Hive: an ACID table of {ROWS} rows, 1% of them updated")
    cost = summarize([measure(migrate(source, target, name, f"{database}.t{n}")) for n in range(5)])
    peer = min(by_hand(source, target, name, f"{database}.hand{n}") for n in range(2))
    expect_equal(source, target, name, f"{database}.t0")
    board.row("drover", cost)
    board.row("by hand", Cost(peer, float("nan"), float("nan")))
    board.target("wall time, of that by hand", cost.wall / peer, 0.1)


def partitions(board: Scoreboard, judge: Judge) -> None:
    """Each partition has a copy of the first one's delta."""
    source, target, database = start()
    name = f"{database}.t"
    source.sql(
        f"CREATE TABLE {name} (id int) PARTITIONED BY (p int) {ACID}",
        f"INSERT INTO {name} PARTITION (p = 0) VALUES (1)",
    )
    model = source.call("get_partition_by_name", database, "t", "p=0")
    storage = {key: value for key, value in model[6].items() if key in (1, 3, 4, 6, 7)}
    with tempfile.TemporaryDirectory() as folder:
        judge.tool(source.hive.cluster.url, "dfs", "-get", model[6][2], f"{folder}/p=0")
        for p in range(1, PARTITIONS):
            os.symlink("p=0", f"{folder}/p={p}")
        measure([DROVER, "copy", "--exclude", ".*", folder, source.location(name)])
    for first in range(1, PARTITIONS, 500):
        values = range(first, min(first + 500, PARTITIONS))
        source.call("add_partitions", [{1: [str(p)], 2: database, 3: "t", 6: storage} for p in values])
    board.begin(f"Hive: an ACID table of {PARTITIONS} partitions")
    first_run, rerun = (measure(migrate(source, target, name, name)) for _ in range(2))
    if target.sql(f"SELECT * FROM {name} WHERE p = {PARTITIONS - 1}") != [(1, PARTITIONS - 1)]:
        raise RuntimeError("the last partition has not arrived")
    board.row("drover", first_run)
    board.row("drover, unchanged", rerun)
    board.target("MiB", max(first_run.memory, rerun.memory), 200)


def cases(board: Scoreboard, judge: Judge) -> list[tuple[str, Callable[[], None]]]:
    return [("hive rows", partial(rows, board)), ("hive partitions", partial(partitions, board, judge))]
