"""hive inspect and hive repair, on tables that were copied by hand."""

import signal

import pytest

from hive.tools import ACID, INSERT_ONLY, dfs, ids, names_in, new_table, verify, write_by_hand
from support.run import drover


def hive(command, name, client, *more, **options):
    return drover("hive", command, name, "--metastore", client.metastore, *more, **options)


def copy_by_hand(judge, source, name, target, copy, definition):
    target.sql(f"CREATE DATABASE {copy.split('.')[0]}", f"CREATE TABLE {copy} {definition}")
    dfs(judge, target, "-cp", source.location(name) + "/*", target.location(copy))


def verdicts(name, client):
    return {line["verdict"] for line in hive("inspect", name, client, "--json").lines if line.get("name") == "piece"}


@pytest.mark.parametrize("way", [pytest.param("34", marks=pytest.mark.long), "43"])
def test_a_partitioned_hand_copy_is_explained_and_repaired(judge, hives, shop, db, way):
    source, target, copy = hives[way[0]], hives[way[1]], f"{db}.orders"
    definition = f"(id int COMMENT 'key', total decimal(9,2)) PARTITIONED BY (dt string) {ACID}"
    copy_by_hand(judge, source, "shop.orders", target, copy, definition)
    assert target.rows(copy) == []
    told = hive("inspect", copy, target).out
    assert "SELECT finds 0 rows" in told and "not read delete delta dt=a/delete_delta_0000002" in told

    before = judge("names", target.location(copy))
    plan = hive("repair", copy, target)
    assert "register the write ids up to" in plan.out and "Risk: without --from" in plan.out and "--yes" in plan.err
    assert judge("names", target.location(copy)) == before and target.rows(copy) == []

    if not target.is_four:
        hive("repair", copy, target, "--yes", at="hive-moved=kill@2", code=-signal.SIGKILL)
    hive("repair", copy, target, "--yes")
    assert target.rows(copy) == source.rows("shop.orders")
    assert verdicts(copy, target) == {"committed"}
    assert "nothing to repair" in hive("repair", copy, target, "--yes").err
    target.sql(f"INSERT INTO {copy} PARTITION (dt = 'a') VALUES (7, 7)")
    assert ids(target, copy) == [1, 2, 3, 6, 7]
    assert target.drovers_transactions() == []


@pytest.mark.parametrize("target_version", ["4", pytest.param("3", marks=pytest.mark.long)])
def test_a_compacted_hand_copy_loses_its_suffix_and_its_false_count(judge, hives, four, db, target_version):
    name, target, copy = new_table(four, 1, 2), hives[target_version], f"{db}.t"
    four.compact(name)
    (base,) = (each for each in names_in(judge, four.location(name)) if each.startswith("base"))
    target.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {copy} (id int) {ACID}")
    dfs(judge, target, "-cp", f"{four.location(name)}/{base}", f"{target.location(copy)}/base_0000002_v9000000")
    assert verdicts(copy, target) == {"unknown-compaction"}
    hive("repair", copy, target, "--yes")
    assert ids(target, copy) == [1, 2]
    assert target.sql(f"SELECT count(*) FROM {copy}") == [(2,)]
    verify(name, four, target, "--as", copy)


def test_the_source_says_which_writes_were_aborted(judge, shop, three, four, db):
    name = f"{db}.t"
    three.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {name} (id int) {INSERT_ONLY}")
    three.call("abort_txn", {1: write_by_hand(judge, three, name)})
    three.sql(f"INSERT INTO {name} VALUES (1)")
    assert verdicts(name, three) == {"aborted", "committed"}
    assert "nothing to repair" in hive("repair", name, three, "--yes").err
    copy_by_hand(judge, three, name, four, name, f"(id int) {INSERT_ONLY}")
    assert "/aside/" in hive("repair", name, four, "--from", three.metastore, "--yes").out
    assert ids(four, name) == [1]


def test_a_hand_copy_with_a_failed_write_is_refused(judge, shop, three, four, db):
    copy_by_hand(judge, three, "shop.buckets", four, f"{db}.t", f"(id int, name string) {ACID}")
    four.call("abort_txn", {1: four.begin_write(f"{db}.t")[0]})
    assert "may be lost" in hive("repair", f"{db}.t", four, "--yes", code=1).err


def test_a_table_without_write_ids_is_named_as_such(shop, three, tmp_path):
    (tmp_path / "hive-site.xml").write_bytes((three.hive.home / "conf/hive-site.xml").read_bytes())
    assert "no write ids" in drover("hive", "inspect", "SHOP.`outside`", env={"HIVE_CONF_DIR": tmp_path}, code=1).err
