"""hive migrate --method files, judged by SELECT on the target's own server."""

import json
import time

import pytest

from hive.tools import (
    ACID,
    INSERT_ONLY,
    ODD_VALUES,
    TABLES,
    dfs,
    ids,
    killed,
    migrate,
    names_in,
    new_table,
    stopped,
    verify,
    write_by_hand,
)
from lab.hive_client import Long
from lab.process import wait_for
from support.marks import long_except
from support.run import SAMPLES

long = pytest.mark.long
ONE_WAY = pytest.mark.parametrize("way", ["34", pytest.param("43", marks=long)])
OTHER_WAY = pytest.mark.parametrize("way", [pytest.param("34", marks=long), "43"])


@pytest.fixture
def source(hives, way):
    return hives[way[0]]


@pytest.fixture
def target(hives, way):
    return hives[way[1]]


def check_whole_shop(source, target, db):
    done = migrate("shop", source, target, "--as", db).summary
    assert (done["tables_migrated"], done["views_migrated"]) == (len(TABLES), 1)
    assert f"INVALIDATE METADATA `{db}`.`orders`" in done["impala"]
    assert target.tables(db) == sorted([*TABLES, "large_orders"])
    for table in target.tables(db):
        assert target.rows(f"{db}.{table}") == source.rows(f"shop.{table}"), table
        assert target.table(f"{db}.{table}")[7][1] == source.table(f"shop.{table}")[7][1]
    assert [value for _, value in target.rows(f"{db}.odd")] == ODD_VALUES
    assert target.sql(f"SELECT count(*) FROM {db}.orders") == [(4,)]
    assert f"`{db}`.`orders`" in target.table(f"{db}.large_orders")[11]
    assert target.call("get_partition_by_name", db, "outside", "p=1")[6][2].startswith(target.hive.root + "/")
    assert [key[1] for key in target.call("get_foreign_keys", {3: db, 4: "empty"})[1]] == [db]

    again = migrate("shop", source, target, "--as", db).summary
    assert (again["tables_unchanged"], again["files_copied"]) == (len(TABLES) + 1, 0)
    assert verify("shop", source, target, "--as", db).summary["tables_equal"] == len(TABLES) + 1
    target.sql(f"UPDATE {db}.buckets SET name = 'new' WHERE id = 3", f"INSERT INTO {db}.converted VALUES (3)")
    assert target.rows(f"{db}.buckets") == [(1, "one"), (3, "new")]
    assert ids(target, f"{db}.converted") == [2, 3]


@pytest.mark.parametrize("way", long_except(["34", "43", "44"], "34"))
def test_a_whole_database_arrives_and_takes_new_writes(shop, source, target, db):
    check_whole_shop(source, target, db)


@long
def test_a_whole_database_arrives_on_another_hive_4(shop, four, other_four, db):
    check_whole_shop(four, other_four, db)


@OTHER_WAY
def test_later_runs_bring_only_what_changed(source, target):
    name = new_table(source, 1, 2, 3, partitioned=True)
    migrate(name, source, target)
    source.sql(f"INSERT INTO {name} PARTITION (p = 1) VALUES (11)")
    assert "moved on" in verify(name, source, target, code=3).out
    assert 1 <= migrate(name, source, target).summary["files_copied"] <= 2
    assert target.rows(name) == source.rows(name)

    source.compact(name, "p=1")
    source.sql(f"ALTER TABLE {name} DROP PARTITION (p = 2)", f"TRUNCATE TABLE {name} PARTITION (p = 3)")
    assert migrate(name, source, target, "--delete").summary["partitions_dropped"] == 1
    assert target.rows(name) == [(1, 1), (11, 1)]
    assert target.sql(f"SELECT count(*) FROM {name}") == [(2,)]
    verify(name, source, target)


@ONE_WAY
def test_open_and_aborted_writes_stay_behind(judge, shop, source, target, db):
    name = f"{db}.t"
    source.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {name} (id int) {INSERT_ONLY}")
    aborted, still_open = write_by_hand(judge, source, name), write_by_hand(judge, source, name)
    source.call("abort_txn", {1: aborted})
    source.sql(f"INSERT INTO {name} VALUES (1)")
    try:
        assert "1 open write" in migrate(name, source, target).err
        assert ids(target, name) == [1]
    finally:
        source.call("commit_txn", {1: still_open})
    verify(name, source, target, code=3)
    migrate(name, source, target)
    assert ids(target, name) == [1, 5]


@OTHER_WAY
def test_the_cleaner_waits_for_a_run(judge, source, target):
    name = new_table(source, 1, 2)
    witness = new_table(source, 1, 2) if not source.is_four else None

    def has_deltas(table):
        return any(each.startswith("delta") for each in names_in(judge, source.location(table)))

    with stopped(name, source, target, at="hive-planned") as run:
        source.compact(name)
        if witness:
            source.compact(witness)
            wait_for(lambda: not has_deltas(witness), "the cleaner does not run")
        else:
            time.sleep(3)  # three of the cleaner's rounds
        assert has_deltas(name)
        run.finish()
    assert ids(target, name) == [1, 2]
    wait_for(lambda: not has_deltas(name), "the cleaner still waits after the run")


@ONE_WAY
def test_a_target_with_own_writes_is_refused_and_a_dropped_one_is_migrated_afresh(judge, shop, source, target, db):
    run = ("shop.buckets", source, target, "--as", f"{db}.t")
    migrate(*run)
    target.sql(f"INSERT INTO {db}.t VALUES (9, 'own')")
    before = judge("names", target.location(f"{db}.t"))
    assert "writes of its own" in migrate(*run, code=1).err
    assert judge("names", target.location(f"{db}.t")) == before
    assert ids(target, f"{db}.t") == [1, 3, 9]
    assert "writes of its own" in verify(*run, code=3).out
    target.sql(f"DROP TABLE {db}.t")
    migrate(*run)
    target.compact(f"{db}.t")
    assert ids(target, f"{db}.t") == [1, 3]


FIRST_RUN = ["hive-staged", "hive-defined", "hive-allocated", "hive-moved@2", "hive-partitions", "hive-defined@2"]


@ONE_WAY
@pytest.mark.parametrize("point", long_except(FIRST_RUN, "hive-staged", "hive-moved@2", "hive-defined@2"))
def test_a_killed_first_run_shows_all_or_nothing_and_is_finished(shop, source, target, db, point):
    run = ("shop.orders", source, target, "--as", db)
    killed(*run, at=point)
    assert "orders" not in target.tables(db) or target.rows(f"{db}.orders") == source.rows("shop.orders")
    migrate(*run)
    assert target.tables(db) == ["orders"]
    assert target.rows(f"{db}.orders") == source.rows("shop.orders")
    assert source.drovers_transactions() == target.drovers_transactions() == []


@OTHER_WAY
def test_a_killed_later_run_shows_a_state_that_the_source_had(source, target):
    name = new_table(source, 1)
    migrate(name, source, target)
    source.sql(f"UPDATE {name} SET id = 2")
    for point in ["hive-allocated", "hive-moved", "hive-committing"]:
        killed(name, source, target, at=point)
        for lock in (each for each in target.drovers_transactions() if each[4].startswith("drover-lock")):
            target.call("abort_txn", {1: lock[1]})  # as its timeout would, so that a reader gets in
        assert ids(target, name) == [1], point
    migrate(name, source, target)
    assert ids(target, name) == [2]
    assert source.drovers_transactions() == target.drovers_transactions() == []


@ONE_WAY
def test_a_dead_runs_lock_is_released_and_its_timed_out_writes_are_replaced(source, target):
    name = new_table(source, 1)
    migrate(name, source, target)
    source.sql(f"INSERT INTO {name} VALUES (2)")
    killed(name, source, target, at="hive-committing")
    (write,) = (each for each in target.drovers_transactions() if each[4].startswith("drover-write"))
    target.call("abort_txn", {1: write[1]})
    assert "copied anew" in migrate(name, source, target, "--lock-wait", "20s").err
    assert ids(target, name) == [1, 2]
    assert target.drovers_transactions() == []


def test_a_second_run_at_once_is_locked_out_and_a_lost_lock_fails_the_first(shop, three, four, db):
    run = ("shop.buckets", three, four, "--as", db)
    with stopped(*run, at="hive-planned") as first:
        migrate(*run, code=4)
        for each in three.drovers_transactions():
            three.call("abort_txn", {1: Long(each[1])})
        assert "lock on the table was lost" in first.finish(1).err
    assert four.tables(db) == []


def test_partitions_are_selected_by_values_that_stay_data(shop, four, three, db):
    run = ("shop.odd", four, three, "--as", db)
    chosen = ["--partition", "p='a/b'", "--partition", "P = 'it''s'", "--partition", "p=서울", "--partition", "p=50%"]
    migrate(*run, *chosen)
    assert ids(three, f"{db}.odd") == [0, 1, 2, 4]
    assert verify(*run, *chosen, servers=True).summary["rows_equal"] == 4
    assert "no partition matches" in migrate(*run, "--partition", "p=x' OR ''='", code=1).err
    verify(*run, code=3)
    migrate(*run)
    assert ids(three, f"{db}.odd") == [0, 1, 2, 3, 4]


@long
def test_partitions_go_in_batches(three, four):
    name = new_table(three, 1, partitioned=True)
    model = three.call("get_partition_by_name", *name.split("."), "p=1")
    storage = {key: value for key, value in model[6].items() if key in (1, 3, 4, 6, 7)}
    three.call("add_partitions", [{1: [str(p)], 2: model[2], 3: model[3], 6: storage} for p in range(2, 311)])
    assert migrate(name, three, four).summary["partitions_added"] == 310
    assert len(four.sql(f"SHOW PARTITIONS {name}")) == 310
    assert four.sql(f"SELECT * FROM {name} WHERE p = 1") == [(1, 1)]


def test_a_dry_run_prints_files_and_calls_and_changes_nothing(shop, three, four, db):
    plan = migrate("shop", three, four, "--as", db, "--dry-run").events("action")
    assert any(kind == "copy" and "/delete_delta_" in what for kind, what in plan)
    assert any(kind == "call" and what.startswith("repl_tbl_writeid_state") for kind, what in plan)
    assert db not in four.call("get_all_databases")


@pytest.mark.parametrize("user", long_except(["superuser", "etl"], "etl"))
def test_files_take_after_the_databases_directory(judge, shop, four, three, db, user):
    three.sql(f"CREATE DATABASE {db}")
    directory = three.call("get_database", db)[3]
    dfs(judge, three, "-chown", "hive:hadoop", directory)
    acl = "user::rwx,group::r-x,other::---,user:etl:rwx"
    dfs(judge, three, "-setfacl", "--set", f"{acl},default:{acl.replace(',', ',default:')}", directory)
    migrate("shop.buckets", four, three, "--as", db, env={"HADOOP_USER_NAME": "etl"} if user == "etl" else {})
    entries = dfs(judge, three, "-getfacl", "-R", f"{directory}/buckets").strip().split("\n\n")
    assert len(entries) > 4
    for entry in entries:
        assert ("\nuser:hive:rw" if user == "etl" else "# owner: hive") in entry
        assert "other::---" in entry and "#effective:r-" not in entry.partition("user:hive")[2].partition("\n")[0]
    assert ids(three, f"{db}.buckets") == [1, 3]


def test_the_marker_of_each_version_is_read(judge, shop, three, four, db):
    run = ("shop.buckets", three, four, "--as", db)
    migrate(*run)
    marker = four.location(f"{db}.buckets").removesuffix("buckets") + ".buckets.drover/hive-migration.json"
    samples = [SAMPLES / f"hive-migration-{version}.json" for version in (1, 2, 3)]
    assert json.loads(dfs(judge, four, "-cat", marker)).keys() == json.loads(samples[-1].read_text()).keys()
    for sample in samples:
        dfs(judge, four, "-put", "-f", sample, marker)
        assert "writes of its own" in migrate(*run, code=1).err  # the sample is that of another table


def test_a_table_that_was_only_defined_is_filled_but_strange_files_are_refused(judge, shop, three, four, db):
    four.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {db}.events (id int, tags array<string>) {INSERT_ONLY}")
    strange = four.location(f"{db}.events") + "/delta_0000009_0000009_0000"
    dfs(judge, four, "-mkdir", strange)
    assert "hive repair" in migrate("shop.events", three, four, "--as", db, code=1).err
    dfs(judge, four, "-rmdir", strange)
    migrate("shop.events", three, four, "--as", db)
    assert four.rows(f"{db}.events") == three.rows("shop.events")


def test_an_unclosed_stream_and_a_table_made_anew_are_refused(judge, three, four):
    name = new_table(three, 1)
    migrate(name, three, four)
    side_file = three.location(name) + "/delta_0000001_0000001_0000/bucket_00000_flush_length"
    dfs(judge, three, "-touchz", side_file)
    assert "--method export or stage" in migrate(name, three, four, code=1).err
    three.sql(f"DROP TABLE {name}")
    new_table(three, database=name.split(".")[0])
    assert "dropped and made anew" in migrate(name, three, four, code=1).err
    assert ids(four, name) == [1]


@pytest.mark.parametrize("method", ["files", pytest.param("stage", marks=long)])
def test_odd_names_stay_names(four, db, method):
    name, copy = f"{db}.`a/b%'c`", f"{db}.`d/e%'f`"
    four.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {name} (`이름` int) {ACID}", f"INSERT INTO {name} VALUES (1)")
    migrate(name, four, four, "--as", copy, "--method", method, servers=True)
    assert ids(four, copy) == [1]
    assert "files or stage" in migrate(name, four, four, "--as", copy, "--method", "export", servers=True, code=1).err


def test_an_external_table_follows_its_files(judge, three, four, db, tmp_path):
    name = f"{db}.t"
    three.sql(f"CREATE DATABASE {db}", f"CREATE EXTERNAL TABLE {name} (id int)")
    for file, value in [("a", 1), ("b", 2), ("a", 30)]:
        (tmp_path / file).write_text(f"{value}\n")
        dfs(judge, three, "-put", "-f", tmp_path / file, three.location(name))
        assert migrate(name, three, four).summary["files_copied"] == 1
    assert ids(four, name) == [2, 30]
    dfs(judge, four, "-put", tmp_path / "a", four.location(name) + "/own")
    assert "writes of its own" in migrate(name, three, four, code=1).err
