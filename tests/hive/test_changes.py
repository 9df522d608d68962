"""Nightly runs: what the source renames, drops and makes anew; outages; and the cut-over."""

import random

import pytest
from impala.error import HiveServer2Error

from hive.tools import (
    ACID,
    all_rows,
    arguments,
    dfs,
    files_in,
    ids,
    killed,
    migrate,
    new_table,
    outcomes,
    stopped,
    verify,
)
from support.marks import long_except
from support.run import Process

OUTAGES = [("source", "get_partitions_by_names"), ("target", "add_partitions")]
NO_RETRIES = ("-D", "drover.hive.retries=0")


def test_drops_need_delete_and_keep_to_its_guards(judge, src, three, four):
    src.add("gone", 1, kind="MANAGED_TABLE")
    src.add("kept_files", 2)
    src.add_partitioned("parts", 3, 4, kind="MANAGED_TABLE")
    src.sql("CREATE VIEW {db}.v AS SELECT id FROM {db}.parts")
    run = (src.name, three, four)
    migrate(*run)
    four.sql(f"CREATE EXTERNAL TABLE {src.name}.own (id int)")
    before, places = (
        all_rows(four, src.name),
        {name: four.location(f"{src.name}.{name}") for name in ("gone", "kept_files")},
    )
    for table in ("gone", "kept_files", "v"):
        src.drop(table)
    src.drop_partition("parts", 3)

    kept = migrate(*run)
    assert outcomes(kept) == {"gone": "kept", "kept_files": "kept", "parts": "unchanged", "v": "kept"}
    assert kept.summary["partitions_kept"] == 1
    assert "4 tables and partitions would go" in migrate(*run, "--delete", "--max-delete", "3", code=1).err
    assert migrate(*run, "--delete", "--dry-run").summary["tables_dropped"] == 3
    assert all_rows(four, src.name) == before
    assert outcomes(migrate(*run, f"{src.name}.typo", "--delete", code=1))["gone"] == "kept"

    migrate(*run, "--delete", "--exclude", "*.v")
    assert all_rows(four, src.name) == {"own": [], "parts": [(4, 4)], "v": [(4,)]}
    assert files_in(judge, places["kept_files"]) == ["f2"]
    assert "gone/" not in judge("names", places["gone"].removesuffix("/gone"))

    src.drop_partition("parts", 4)
    assert "no partition at all" in migrate(*run, "--delete", code=1).err
    src.drop("parts")
    assert "none of the selected tables" in migrate(*run, "--delete", code=1).err
    assert four.rows(f"{src.name}.parts") == [(4, 4)]
    migrate(*run, "--delete", "--max-delete", "2")
    assert four.tables(src.name) == ["own"]


def test_neither_own_writes_nor_another_metastores_copies_are_dropped(judge, sources, src, three, four):
    for table in ("written", "stays"):
        src.add(table, 1, kind="MANAGED_TABLE")
    migrate(src.name, three, four)
    dfs(judge, four, "-cp", f"{src.root}/stays/f1", four.location(f"{src.name}.written") + "/own")
    src.drop("written")
    assert outcomes(migrate(src.name, three, four, "--delete", code=1))["written"] == "refused"
    assert ids(four, f"{src.name}.written") == [1, 1]
    assert "swap --from and --to" in migrate(src.name, four, three, "--delete", code=1).err
    assert all_rows(three, src.name) == {"stays": [(1,)]}
    empty = sources(four)
    migrate(empty.name, four, four, "--as", src.name, "--delete", "--max-delete", "9")
    assert four.tables(src.name) == ["stays", "written"]


@pytest.mark.parametrize("way", long_except(["34", "43"], "34"))
def test_a_renamed_table_keeps_its_files_and_its_old_name_is_free(hives, db, way):
    source, target = hives[way[0]], hives[way[1]]
    new_table(source, 1, database=db, partitioned=True)
    migrate(db, source, target)
    source.sql(f"ALTER TABLE {db}.t RENAME TO {db}.t_old")
    new_table(source, 2, database=db)
    killed(db, source, target, at="hive-defined")
    done = migrate(db, source, target).summary
    assert all_rows(target, db) == {"t": [(2,)], "t_old": [(1, 1)]}
    assert done["files_copied"] <= 2
    source.sql(f"ALTER TABLE {db}.t_old RENAME TO {db}.t_older", f"ALTER TABLE {db}.t RENAME TO {db}.t_old")
    done = migrate(db, source, target).summary
    assert (done["tables_renamed"], done["files_copied"]) == (2, 0)
    assert all_rows(target, db) == {"t_old": [(2,)], "t_older": [(1, 1)]}
    verify(db, source, target)


@pytest.mark.long
def test_a_table_made_anew_needs_delete(src, three, four):
    src.add("t", 1, 2)
    migrate(src.name, three, four)
    src.drop("t")
    src.sql(f"CREATE TABLE {{db}}.t (id int) PARTITIONED BY (p int) {ACID}")
    assert "--delete drops the copy" in migrate(src.name, three, four, code=1).err
    assert ids(four, f"{src.name}.t") == [1, 2]
    assert migrate(src.name, three, four, "--delete").summary["tables_replaced"] == 1
    assert ids(four, f"{src.name}.t") == []
    verify(src.name, three, four)


@pytest.mark.long
def test_analyze_and_a_grant_on_the_target_are_no_foreign_write(three, four):
    name = new_table(three, 1)
    migrate(name, three, four)
    four.sql(f"ANALYZE TABLE {name} COMPUTE STATISTICS", f"ANALYZE TABLE {name} COMPUTE STATISTICS")
    database = name.partition(".")[0]
    grant = {1: {1: 3, 2: database, 3: "t"}, 2: "ann", 3: 1, 4: {1: "SELECT", 3: "test", 4: 1, 5: False}}
    four.call("grant_privileges", {1: [grant]})
    verify(name, three, four)
    assert migrate(name, three, four).summary["tables_unchanged"] == 1
    three.sql(f"INSERT INTO {name} VALUES (2)")  # with a write id that the target has spent
    migrate(name, three, four)
    assert (ids(four, name), four.sql(f"SELECT count(*) FROM {name}")) == ([1, 2], [(2,)])
    assert "ann" in [each[2] for each in four.call("list_privileges", None, None, grant[1])]
    four.sql(f"INSERT INTO {name} VALUES (9)")
    assert "writes of its own" in migrate(name, three, four, code=1).err


def test_finish_verifies_and_ends_the_arrangement(judge, src, three, four):
    src.add("a", 1)
    src.add("b", 2)
    run = (src.name, three, four)
    with stopped(*run, "--finish", at="hive-finishing") as late:
        src.write("a", {"f3": 3})
        assert "not finished" in late.finish(3).err
    assert migrate(f"{src.name}.b", three, four, "--finish").summary["tables_finished"] == 1
    assert outcomes(migrate(*run, code=1)) == {"a": "moved", "b": "refused"}
    assert outcomes(migrate(*run, "--finish")) == {"a": "unchanged", "b": "finished"}
    src.add("later", 4)
    src.drop("a")
    assert set(outcomes(migrate(*run, "--finish", "--delete")).values()) == {"finished"}
    assert "--finish has ended" in migrate(*run, "--delete", code=1).err
    assert all_rows(four, src.name) == {"a": [(1,), (3,)], "b": [(2,)]}
    four.sql(f"ALTER DATABASE {src.name} SET DBPROPERTIES ('drover.finished'='')")
    migrate(f"{src.name}.later", three, four)


def test_a_table_that_vanishes_fails_by_name_and_its_copy_stays(src, three, four):
    src.add_partitioned("a", 1)
    src.add("b", 2)
    src.add("c", 3)
    migrate(src.name, three, four)
    src.add_partitions("a", 5)
    src.write("c", {"f4": 4})
    with stopped(src.name, three, four, "--delete", "--workers", "1", at="hive-staged") as run:
        src.drop("a")
        src.drop("b")
        done = run.finish(1)
    assert outcomes(done) == {"a": "failed", "b": "failed", "c": "moved"}
    assert all(f"has no table {src.name}.{table}" in done.err for table in "ab")
    assert all_rows(four, src.name) == {"a": [(1, 1)], "b": [(2,)], "c": [(3,), (4,)]}


@pytest.mark.parametrize(("side", "call"), long_except(OUTAGES, OUTAGES[1]))
def test_a_metastore_that_goes_away_fails_its_tables_by_name(src, three, four, proxied, side, call):
    src.add_partitioned("a", 1)
    src.add("b", 2)
    migrate(src.name, three, four)
    src.add_partitions("a", 3)
    proxies = {"source": proxied(three), "target": proxied(four)}
    proxies[side].go_away(call)
    done = migrate(src.name, *proxies.values(), "--workers", "1", *NO_RETRIES, code=1)
    assert outcomes(done) == {"a": "failed", "b": "failed"}
    assert f"cannot migrate {src.name}.a" in done.err and proxies[side].metastore in done.err
    assert all_rows(four, src.name) == {"a": [(1, 1)], "b": [(2,)]}
    proxies[side].refusals = 0
    proxies[side].go_away(call, 2)  # a restart
    assert "is started again" in migrate(src.name, *proxies.values(), "--workers", "1").err
    assert four.rows(f"{src.name}.a") == [(1, 1), (3, 3)]


class History:
    """Random DDL and writes on the source. Each table's rows have values that no other has."""

    def __init__(self, source, seed):
        self.source, self.random, self.last = source, random.Random(seed), 0

    def next(self):
        self.last += 1
        return self.last

    def create(self, table):
        keys = self.random.choice(["", "PARTITIONED BY (p int)"])
        kind = self.random.choice(["external", "managed", "transactional"])
        start = "CREATE EXTERNAL" if kind == "external" else "CREATE"
        end = {"external": f"LOCATION '{self.source.root}/x{self.next()}'", "managed": "", "transactional": ACID}[kind]
        self.source.sql(f"{start} TABLE {{db}}.{table} (id int) {keys} {end}")
        self.write(table)

    def write(self, table):
        record, value = self.source.client.table(f"{self.source.name}.{table}"), self.next()
        p = self.random.randrange(3) if record[8] else None
        if "transactional" in record[9]:
            where = f"PARTITION (p = {p})" * bool(record[8])
            self.source.sql(f"INSERT INTO {{db}}.{table} {where} (id) VALUES ({value})")
            return
        if record[8]:
            self.source.sql(f"ALTER TABLE {{db}}.{table} ADD IF NOT EXISTS PARTITION (p = {p})")
        self.source.write(table, {f"p={p}/" * bool(record[8]) + self.random.choice("fg"): value})

    def step(self):
        tables = self.source.client.tables(self.source.name)
        free = self.random.choice([name for name in "abcdefgh" if name not in tables] or ["z"])
        table = self.random.choice(tables) if len(tables) > 1 else None
        action = self.random.choice(
            ["create", "write", "write", "write", "rename", "drop", "anew", "partition", "column"]
        )
        if not table or action == "create":
            self.create(free)
        elif action == "rename":
            self.source.sql(f"ALTER TABLE {{db}}.{table} RENAME TO {{db}}.{free}")
        elif action in ("drop", "anew"):
            self.source.sql(f"DROP TABLE {{db}}.{table}")
            self.create(table if action == "anew" else free)
        elif action == "column":
            self.source.sql(f"ALTER TABLE {{db}}.{table} ADD COLUMNS (c{self.next()} int)")
        elif action == "partition" and self.source.client.table(f"{self.source.name}.{table}")[8]:
            self.source.sql(f"ALTER TABLE {{db}}.{table} DROP IF EXISTS PARTITION (p = {self.random.randrange(3)})")
        else:
            self.write(table)


def rows_unless_gone(client, database, table):
    """The metastore may still be carrying out a killed run's last call, which hides or drops a table."""
    try:
        return client.rows(f"{database}.{table}")
    except HiveServer2Error:
        if table in client.tables(database):
            raise
        return None


KILLS = ["hive-planned", "hive-staged", "hive-defined", "hive-allocated", "hive-moved", "hive-partitions"]
KILLS += ["hive-removed", "hive-dropping", "hive-dropped", "hive-committing"]
HISTORIES = [(1, "34", "hdfs"), (2, "43", "s3")]


@pytest.mark.long
@pytest.mark.parametrize(("seed", "way", "store"), HISTORIES)
def test_the_target_follows_a_random_history_through_kills(request, sources, hives, seed, way, store):
    source, target = sources(hives[way[0]]), hives[way[1]]
    history = History(source, seed)
    run = [source.name, source.client, target, "--delete", "--max-delete", "99"]
    if store == "s3":
        run += ["--map", f"{source.client.hive.root}={request.getfixturevalue('lake').s3a}"]
    states = []
    for _ in range(3):
        for _ in range(5):
            history.step()
        states = [*states[-1:], all_rows(source.client, source.name)]
        point = f"{history.random.choice(KILLS)}=kill@{history.random.randint(1, 2)}"
        with Process("hive", "migrate", *arguments(*run), at=point) as process:
            process.child.wait(240)
        for lock in target.drovers_transactions():
            if lock[4].startswith("drover-lock") and target.holds_lock(lock[1], source.name):
                target.call("abort_txn", {1: lock[1]})  # as its timeout would, so that a reader gets in
        if source.name in target.call("get_all_databases"):
            for table in (name for name in target.tables(source.name) if "__drover_" not in name):
                rows = rows_unless_gone(target, source.name, table)
                assert rows in [None, *(state.get(table) for state in states)], (point, table)
        migrate(*run)
        assert all_rows(target, source.name) == states[-1], point
    verify(*run[:3], *run[6:])
