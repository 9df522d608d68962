"""The methods that run Hive's own SQL, and verify with servers."""

import json
from types import SimpleNamespace

import pytest

from hive.tools import ODD_VALUES, as_planned, dfs, ids, killed, migrate, names_in, new_table, relay, stopped, verify
from support.run import SAMPLES

long = pytest.mark.long


def sql_migrate(name, source, target, method, *more, **options):
    return migrate(name, source, target, "--method", method, *more, servers=True, **options)


def assert_no_staging(judge, db, source, target):
    for client in (source, target):
        assert names_in(judge, f"{client.hive.cluster.url}/tmp/{db}") == []
    assert not [table for table in source.tables("shop") + target.tables(db) if "drover" in table]


@pytest.mark.parametrize(
    ("method", "way"),
    [
        ("export", "43"),
        ("stage", "34"),
        pytest.param("export", "34", marks=long),
        pytest.param("stage", "43", marks=long),
    ],
)
def test_rows_arrive_after_a_kill_and_the_staging_goes(judge, hives, shop, db, method, way):
    source, target = hives[way[0]], hives[way[1]]
    run = ("shop.orders", source, target, "--method", method, "--as", db, "--staging", f"/tmp/{db}")
    killed(*run, at="hive-staged", servers=True)
    assert "orders" not in target.tables(db)
    assert as_planned(*run, servers=True).summary["rows_equal"] == 4
    assert target.rows(f"{db}.orders") == source.rows("shop.orders")
    assert target.sql(f"SHOW PARTITIONS {db}.orders") == source.sql("SHOW PARTITIONS shop.orders")
    assert target.location(f"{db}.orders").endswith(f"/{db}.db/orders")
    assert_no_staging(judge, db, source, target)
    assert verify(*run, servers=True).summary["tables_equal"] == 1


@long
@pytest.mark.parametrize(("method", "way"), [("export", "34"), ("export", "43"), ("stage", "34"), ("stage", "43")])
def test_a_whole_database_goes_by_sql(hives, shop, db, method, way):
    source, target = hives[way[0]], hives[way[1]]
    done = sql_migrate("shop", source, target, method, "--as", db, code=int(method == "export"))
    assert [path for _, path in done.events("error")] == ["shop.events"] * (method == "export")
    for table in target.tables(db):
        assert target.rows(f"{db}.{table}") == source.rows(f"shop.{table}"), table
    assert [value for _, value in target.rows(f"{db}.odd")] == ODD_VALUES


@long
@pytest.mark.parametrize("method", ["stage", "export"])
def test_partitions_are_added_one_by_one_and_other_rows_are_refused(shop, three, four, db, method):
    run = ("shop.orders", three, four, method, "--as", db)
    sql_migrate(*run, "--partition", "dt=b")
    assert "left as it is" in sql_migrate(*run, code=1).err
    as_planned(*run[:3], "--method", *run[3:], "--partition", "dt=a", servers=True)
    assert ids(four, f"{db}.orders") == [1, 2, 3]
    assert sql_migrate(*run, "--partition", "dt=a").summary["tables_unchanged"] == 1


def test_rows_that_hive_loses_silently_fail_the_run(judge, shop, four, three, db):
    run = ("shop.buckets", four, three, "--method", "stage", "--as", db, "--staging", f"/tmp/{db}")
    with stopped(*run, at="hive-planned", servers=True) as process:
        dfs(judge, four, "-rm", f"/tmp/{db}/*-out/files/0*")
        assert "2 rows on the source, 0 on the target" in process.finish(1).err
    assert three.tables(db) == []
    assert_no_staging(judge, db, four, three)


@pytest.mark.parametrize(
    ("name", "method", "advice"), [("shop.events", "export", "files or stage"), ("shop", "repl", "--method files")]
)
def test_a_method_that_cannot_be_exact_names_one_that_can(shop, three, four, db, name, method, advice):
    assert advice in sql_migrate(name, three, four, method, "--as", db, code=1).err
    assert db not in four.call("get_all_databases")


@pytest.mark.parametrize(
    ("method", "words"), [("export", "IMPORT TABLE"), ("stage", "INSERT INTO"), ("repl", "REPL LOAD")]
)
def test_a_dry_run_prints_the_sql(shop, four, db, method, words):
    name = "shop" if method == "repl" else "shop.orders"
    plan = sql_migrate(name, four, four, method, "--as", db, "--dry-run").events("action")
    assert any(kind == "sql" and what.startswith(f"target: {words}") for kind, what in plan)
    assert db not in four.call("get_all_databases")


@long
@pytest.mark.parametrize("method", ["export", "stage"])
def test_a_first_run_takes_the_steps_of_its_dry_run(shop, three, four, db, method):
    """The table has constraints."""
    done = as_planned("shop.buckets", three, four, "--method", method, "--as", db, servers=True)
    assert any(what.startswith("add_primary_key") for _, what in done.events("action"))
    assert ids(four, f"{db}.buckets") == [1, 3]


@long
def test_a_whole_database_takes_the_steps_of_its_dry_run(shop, three, four, db):
    done = as_planned("shop", three, four, "--as", db)
    assert {"add_foreign_key", "grant_privileges"} <= {what.split()[0] for _, what in done.events("action")}


@long
def test_a_first_repl_takes_the_steps_of_its_dry_run(four, db):
    as_planned(new_table(four, 1).split(".")[0], four, four, "--method", "repl", "--as", db, servers=True)
    assert ids(four, f"{db}.t") == [1]


@long
def test_a_second_repl_is_incremental(judge, four, db):
    name = new_table(four, 1, 2)
    run = (name.split(".")[0], four, four, "--method", "repl", "--as", db, "--staging", f"/tmp/{db}")
    killed(*run, at="hive-loaded", servers=True)
    assert ids(four, f"{db}.t") == [1, 2]
    four.sql(f"INSERT INTO {name} VALUES (3)")
    before = judge("names", four.location(f"{db}.t"))
    assert as_planned(*run, servers=True).summary["rows_equal"] == 3
    assert ids(four, f"{db}.t") == [1, 2, 3]
    after = judge("names", four.location(f"{db}.t"))
    assert all(after[path] == stamp for path, stamp in before.items() if "bucket" in path)
    assert_no_staging(judge, db, four, four)
    assert "replica" in migrate("shop.buckets", four, four, "--as", db, code=1).err

    marker = f"{four.hive.root}/managed/.{db}.db.drover/hive-repl.json"
    sample = SAMPLES / "hive-repl-1.json"
    assert json.loads(dfs(judge, four, "-cat", marker)).keys() == json.loads(sample.read_text()).keys()
    dfs(judge, four, "-put", "-f", sample, marker)
    assert "replica of another database" in migrate(*run, servers=True, code=1).err


@long
def test_repl_reaches_another_cluster(four, other_four):
    name = new_table(four, 1, partitioned=True)
    sql_migrate(name.split(".")[0], four, other_four, "repl")
    four.sql(f"UPDATE {name} SET id = 2")
    sql_migrate(name.split(".")[0], four, other_four, "repl")
    assert other_four.rows(name) == [(2, 1)]


@long
def test_a_second_repl_fails_without_the_listener(four, other_four):
    name = new_table(other_four, 1)
    assert "no later run" in sql_migrate(name.split(".")[0], other_four, four, "repl").err
    other_four.sql(f"INSERT INTO {name} VALUES (2)")
    assert "DbNotificationListener" in sql_migrate(name.split(".")[0], other_four, four, "repl", code=1).err
    assert ids(four, name) == [1]


def test_repl_sees_that_the_listener_is_off(four, db):
    name = new_table(four)
    with relay(four, lambda reply: reply.replace(b"DbNotification", b"SomeOtherKind_")) as port:
        deaf = SimpleNamespace(metastore=f"thrift://127.0.0.1:{port}", server=four.server)
        run = (name.split(".")[0], deaf, four, "repl", "--as", db)
        assert "no later run" in sql_migrate(*run).err
        assert "a second dump would be empty" in sql_migrate(*run, code=1).err


def test_verify_finds_one_changed_value_by_checksum_and_by_rows(judge, shop, three, four, db, tmp_path):
    run = ("shop.outside", three, four, "--as", db)
    migrate(*run)
    (tmp_path / "row").write_text("6\n")
    dfs(judge, four, "-put", "-f", tmp_path / "row", f"{four.location(f'{db}.outside')}/p=1/000000_0")
    found = verify(*run, servers=True, code=3).events("difference")
    assert found == [("contents", f"{db}.outside/p=1/000000_0"), ("rows", f"{db}.outside")]
    four.sql(f"ALTER TABLE {db}.outside ADD COLUMNS (added int)")
    assert verify(*run, code=3).events("difference") == [("definition", f"{db}.outside")]


@long
def test_verify_compares_nested_rows_and_odd_names(shop, three, four, db):
    for table, count in [("events", 1), ("odd", len(ODD_VALUES))]:
        migrate(f"shop.{table}", three, four, "--as", db)
        assert verify(f"shop.{table}", three, four, "--as", db, servers=True).summary["rows_equal"] == count
