"""Backups of Hive tables, judged by SELECT on the server that they are restored to."""

import base64
import contextlib
import json
import random
import shutil
import signal

import pytest

from backup.tools import results, rows_of
from hive.tools import (
    INSERT_ONLY,
    TABLES,
    define,
    dfs,
    ids,
    new_name,
    new_table,
    outcomes,
    write_by_hand,
)
from support.glue_proxy import GlueProxy
from support.marks import long_except
from support.run import SAMPLES, drover, stopped_drover, submit

long = pytest.mark.long


def backup(name, client, backups, *more, **options):
    return drover("hive", "backup", "--json", name, "--from", client.metastore, "--to", backups, *more, **options)


def restore(name, backups, client, *more, **options):
    return drover("hive", "restore", "--json", name, "--from", backups, "--to", client.metastore, *more, **options)


def hive(*args, **options):
    return drover("hive", args[0], "--json", *args[1:], **options)


@pytest.fixture
def text_table(three, new_db, put):
    """An external table with a file for each of those rows."""

    def make(name, *values):
        location = f"{three.hive.root}/own/{new_db}/{name}"
        put(location, {f"f{value}": f"{value}\n" for value in values})
        define(three, f"{new_db}.{name}", location)
        return location

    return make


@pytest.mark.parametrize(("way", "store"), [("34", "s3"), pytest.param("43", "hdfs2", marks=long)])
def test_a_database_comes_back_whole_in_another_hive(shop, hives, place, db, way, store):
    source, target, backups = hives[way[0]], hives[way[1]], place(store)
    assert backup("shop.*", source, backups).summary["tables"] == len(TABLES) + 1
    assert backup("shop.*", source, backups).summary["files_copied"] == 0
    assert [point["files_stored"] for point in results(hive("list", backups), "backup")][1] == 0
    restore("shop", backups, target, "--as", db)
    assert target.tables(db) == sorted([*TABLES, "large_orders"])
    for table in target.tables(db):
        assert target.rows(f"{db}.{table}") == source.rows(f"shop.{table}"), table
        assert target.table(f"{db}.{table}")[7][1] == source.table(f"shop.{table}")[7][1]
    assert [key[1] for key in target.call("get_foreign_keys", {3: db, 4: "empty"})[1]] == [db]
    assert restore("shop", backups, target, "--as", db).summary["files_copied"] == 0
    hive("verify", "shop", "--from", backups, "--to", target.metastore, "--as", db)
    restore("shop.orders", backups, target, "--as", f"{db}.part", "--partition", "dt=a")
    assert ids(target, f"{db}.part") == [1, 2]


def test_a_dropped_table_comes_back_and_one_that_exists_stays(three, place):
    name, backups = new_table(three, 1, partitioned=True), place("local")
    database = name.partition(".")[0]
    first = backup(database, three, backups).summary["backup"]
    three.sql(f"INSERT INTO {name} PARTITION (p = 2) VALUES (2)")
    assert backup(database, three, backups).summary["files_copied"] == 2  # the bucket, and its version
    assert "--as" in restore(name, backups, three, "--backup", first, code=1).err
    assert ids(three, name) == [1, 2]
    three.sql(f"DROP TABLE {name}")
    backup(database, three, backups, code=1)  # a shrink
    assert "newest backup that has" in restore(name, backups, three).err
    assert three.rows(name) == [(1, 1), (2, 2)]
    restore(name, backups, three, "--backup", first, "--as", f"{name}_old")
    assert three.rows(f"{name}_old") == [(1, 1)]
    backup(database, three, backups, "--accept-shrink")
    three.sql(f"DROP TABLE {name}")
    restore(name, backups, three)  # from a backup of what was itself restored
    assert ids(three, name) == [1, 2]
    assert [row["table"] for row in results(hive("list", backups, "--backup", first), "table")] == [name]


def test_only_committed_writes_are_backed_up(shop, three, four, judge, new_db, place):
    name, backups = f"{new_db}.t", place("local")
    three.sql(f"CREATE TABLE {name} (id int) {INSERT_ONLY}")
    aborted, unfinished, committed = (write_by_hand(judge, three, name) for _ in range(3))
    three.call("abort_txn", {1: aborted})
    three.call("commit_txn", {1: committed})
    arguments = ["hive", "backup", "--json", name, "--from", three.metastore, "--to", backups]
    with stopped_drover(*arguments, at="hive-listed") as running:
        three.call("commit_txn", {1: unfinished})
        running.finish()
    restore(name, backups, four)
    assert ids(four, name) == [5]
    backup(name, three, backups)
    restore(name, backups, four, "--as", f"{name}2")
    assert ids(four, f"{name}2") == [5, 5]


def test_a_table_that_changes_meanwhile_is_read_again(three, four, judge, new_db, text_table, put, place):
    location, backups = text_table("t", 1, 2), place("local")
    arguments = ["hive", "backup", "--json", new_db, "--from", three.metastore, "--to", backups]
    with stopped_drover(*arguments, at="hive-listed") as running:
        dfs(judge, three, "-rm", f"{location}/f1")
        put(location, {"f3": "3\n"})
        running.finish()
    restore(new_db, backups, four)
    assert ids(four, f"{new_db}.t") == [2, 3]


def test_a_table_that_fails_keeps_its_last_backup(three, four, judge, new_db, text_table, put, place):
    lost, other, backups = text_table("lost", 1), text_table("other", 2), place("local")
    first = backup(new_db, three, backups).summary["backup"]
    dfs(judge, three, "-rm", "-r", lost)
    put(other, {"f3": "3\n"})
    define(three, f"{new_db}.never", other, parameters={"storage_handler": "a.Handler"})
    for _ in range(2):
        night = backup(new_db, three, backups, code=1)
        assert outcomes(night) == {"lost": "failed", "never": "refused", "other": "stored"}
    assert backup(new_db, three, backups, "--full", code=1).summary["backup"] is None
    assert hive("prune", backups, "--keep-last", "1").summary["backups"] == 2
    hive("verify", "--from", backups)
    back = restore(new_db, backups, four, code=1)
    assert f"as backup {first} had it" in back.err and f"lacks {new_db}.never" in back.err
    assert (ids(four, f"{new_db}.lost"), ids(four, f"{new_db}.other")) == ([1], [2, 3])


def test_damage_is_found_and_restores_nothing(three, four, new_db, text_table, place):
    text_table("t", 1)
    backup(new_db, three, backups := place("local"))
    next(backups.path.glob("data/**/f1")).write_text("7\n")
    hive("verify", "--from", backups, code=3)
    restore(new_db, backups, four, code=1)
    assert new_db not in four.call("get_all_databases") or four.tables(new_db) == []


def test_slips_change_nothing(three, new_db, text_table, filled, place):
    text_table("t", 1)
    files, backups = filled("local", {"a": b"1"}), place("local")
    assert "matches" in backup(new_name(), three, backups, code=1).err
    assert "other things" in backup(new_db, three, files, code=1).err
    hive("backup", new_db, "--from", backups, "--to", three.metastore, code=2)
    hive("restore", new_db, "--from", three.metastore, "--to", backups, code=2)
    backup(new_db, three, backups, "--dry-run")
    assert not backups.path.exists()
    drover("backup", files, "--to", backups)
    assert "backups of" in backup(new_db, three, backups, code=1).err
    assert "not of tables" in restore(new_db, backups, three, code=1).err


@pytest.mark.parametrize("point", long_except(["hive-listed", "published", "stored", "recording"], "stored"))
def test_a_killed_backup_is_finished(three, four, new_db, text_table, place, point):
    text_table("t", 1, 2)
    backup(new_db, three, backups := place("local"), at=f"{point}=kill@1", code=-signal.SIGKILL)
    assert backup(new_db, three, backups).summary["files_copied"] <= (0 if point in ("stored", "recording") else 2)
    restore(new_db, backups, four)
    assert ids(four, f"{new_db}.t") == [1, 2]


def test_a_private_table_comes_back_private(three, four, judge, new_db, text_table, place):
    dfs(judge, three, "-chmod", "700", text_table("t", 1))
    assert "denied" in backup(new_db, three, place("local"), env={"HADOOP_USER_NAME": "guest"}, code=1).err.lower()
    backup(new_db, three, backups := place("s3"))
    restore(new_db, backups, four)
    assert dfs(judge, four, "-stat", "%a", four.location(f"{new_db}.t")).strip() == "700"


@long
def test_a_new_partition_changes_one_document(three, four, new_db, place):
    name, backups = f"{new_db}.t", place("local")
    define(three, name, None, keys=["p"])
    three.sql(f"ALTER TABLE {name} ADD " + " ".join(f"PARTITION (p = {i})" for i in range(900)))
    backup(name, three, backups)
    three.sql(f"ALTER TABLE {name} ADD PARTITION (p = 900)")
    backup(name, three, backups)
    first, second = results(hive("list", backups), "backup")
    assert second["files_stored"] <= 3 < first["files_stored"]
    restore(name, backups, four)
    assert len(four.call("get_partition_names", new_db, "t", -1)) == 901


@long
@pytest.mark.parametrize("seed", range(2))
def test_each_point_of_a_random_history_comes_back(four, three, place, seed):
    generator, name, backups, points = random.Random(seed), new_table(four, 0, partitioned=True), place("s3"), {}
    for night in range(1, 5):
        part = generator.randrange(3)
        change = generator.choice([f"DELETE FROM {name} WHERE p = {part}", f"UPDATE {name} SET id = id + 10"])
        four.sql(change, f"INSERT INTO {name} PARTITION (p = {part}) VALUES ({night})")
        points[backup(name, four, backups).summary["backup"]] = four.rows(name)
    hive("prune", backups, "--keep-last", "3")
    for night, (point, rows) in list(enumerate(points.items()))[1:]:
        restore(name, backups, three, "--backup", point, "--as", f"{name}{night}")
        assert three.rows(f"{name}{night}") == rows


def test_the_sample_of_version_1_restores_and_is_as_documented(four, db, tmp_path):
    folder = shutil.copytree(SAMPLES / "hive-backups-1", tmp_path / "backups")
    restore("sample", folder, four, "--as", db)
    assert (four.rows(f"{db}.t"), ids(four, f"{db}.v")) == ([(1, 1), (2, 2)], [2])
    row = rows_of(folder, next(folder.glob("points/*.json")).stem)["sample/t/table.json"]
    table = json.loads((folder / "data" / row["data"]).read_text())
    assert base64.b64decode(table["table"]).startswith(b"\x0b\0\1\0\0\0\1t")  # field 1, the string "t"
    assert (table["version"], table["write_ids"]["high"], table["summary"]["partition keys"]) == (1, 2, "p int")


def test_each_command_runs_as_a_job(three, four, new_db, text_table, tmp_path):
    text_table("t", 1)
    submit("hive backup", {"name": [new_db], "from": three.metastore, "to": tmp_path / "b"})
    submit("hive list", {"url": tmp_path / "b"})
    submit("hive prune", {"url": tmp_path / "b", "keep-last": 1})
    submit("hive restore", {"name": [new_db], "from": tmp_path / "b", "to": four.metastore})
    assert ids(four, f"{new_db}.t") == [1]


def test_files_that_a_dropped_table_has_left_are_not_lost(three, judge, new_db, put, place):
    name, backups = f"{new_db}.t", place("local")
    define(three, name, None)
    put(location := three.location(name), {"f1": "1\n", "f2": "2\n"})
    backup(name, three, backups)
    put(location, {"f2": "7\n", "f3": "3\n"})
    three.call("drop_table", new_db, "t", False)
    assert "--as" in restore(name, backups, three, code=1).err
    assert (three.tables(new_db), dfs(judge, three, "-cat", f"{location}/*")) == ([], "1\n7\n3\n")
    dfs(judge, three, "-rm", f"{location}/f2", f"{location}/f3")
    assert restore(name, backups, three).summary["files_copied"] == 1
    assert (ids(three, name), three.location(name)) == ([1, 2], location)


def test_functions_come_back_but_no_grant_that_was_revoked(three, four, new_db, put, place, tmp_path):
    jars, copy, backups = f"{three.hive.root}/jars/{new_db}", f"{new_db}_copy", place("hdfs2")
    put(jars, {"udf.jar": b"PK\5\6" + bytes(18)})
    upper = "org.apache.hadoop.hive.ql.udf.generic.GenericUDFUpper"
    three.sql(
        f"CREATE FUNCTION {new_db}.shout AS '{upper}' USING JAR '{jars}/udf.jar'",
        f"CREATE VIEW {new_db}.v AS SELECT {new_db}.shout('a') AS loud",
    )
    subject = {1: 2, 2: new_db}
    grant = {1: [{1: subject, 2: "bob", 3: 1, 4: {1: "SELECT", 2: 0, 3: "root", 4: 1, 5: False}}]}
    three.call("grant_privileges", grant)
    backup(new_db, three, backups)
    three.call("revoke_privileges", grant)
    three.sql(f"DROP VIEW {new_db}.v")
    restore(new_db, backups, three)
    assert three.call("list_privileges", "bob", 1, subject) == []
    restore(new_db, backups, four, "--as", copy)
    assert len(four.call("list_privileges", "bob", 1, {1: 2, 2: copy})) == 1
    four.sql("RELOAD FUNCTION")
    assert four.rows(f"{copy}.v") == [("A",)]


@long
def test_tasks_on_yarn_store_the_files_and_glue_takes_the_table(three, new_db, text_table, place, stand_in, lake):
    text_table("t", 1, 2)
    backups = place("s3")
    backup(new_db, three, backups, "--yarn", env=stand_in.env)
    assert len(stand_in.jobs) == 1
    with contextlib.closing(GlueProxy()) as glue:
        restore(new_db, backups, glue, "--map", f"{three.hive.root}={lake.url}", env=glue.env)
        assert glue.client.get_table(DatabaseName=new_db, Name="t")["Table"]["StorageDescriptor"]["Location"]
    assert sorted(name.rpartition("/")[2] for name in lake.read() if "/f" in name) == ["f1", "f2"]
