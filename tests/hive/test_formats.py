"""Iceberg tables that pyiceberg commits in a metastore, and Delta and Hudi tables as Spark defines them."""

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hive_metastore import ThriftHiveMetastore
from hive_metastore.ttypes import GetTableRequest
from pyiceberg.catalog.hive import HiveCatalog
from pyiceberg.table import Table

from hive.test_backup import backup, restore
from hive.tools import as_planned, define, dfs, differences, killed, migrate, outcomes, stopped, verify
from lab.hive_client import Map
from support.glue_proxy import GlueProxy
from support.marks import long_except
from support.run import drover, stopped_drover
from tables import iceberg
from tables import test_delta as delta
from tables import test_hudi as hudi
from tables.test_iceberg import expire_all_but_the_last
from tables.tools import files_of, hidden


@pytest.fixture(autouse=True)
def _get_table(monkeypatch):
    """Hive 4.0.1 has dropped the call by which pyiceberg gets a table."""

    def get_table(self, dbname, tbl_name):
        return self.get_table_req(GetTableRequest(dbname, tbl_name)).table

    monkeypatch.setattr(ThriftHiveMetastore.Client, "get_table", get_table)


def definition(client, name):
    """Of a table without partitions, as alter_table takes it."""
    record = client.table(name)
    storage = {key: value for key, value in record[7].items() if key in (1, 2, 3, 4, 6)}
    serde = {2: record[7][7][2], 3: Map(record[7][7].get(3) or {})}
    return {key: record[key] for key in (1, 2, 3, 4, 12)} | {7: storage | {7: serde}, 8: [], 9: Map(record[9])}


@dataclass
class Orders:
    """On local disk, since pyiceberg has no client for HDFS."""

    table: Table
    source: Path
    target: HiveCatalog
    run: tuple  # the arguments of a migration

    def copy(self):
        return self.target.load_table(self.run[0])


@pytest.fixture
def orders(request, hives, db, tmp_path):
    """The rows 1 and 3, after a position delete. Hive 4 is the source by default, as it commits slowly on Derby."""
    old, new = (hives[version] for version in getattr(request, "param", "43"))
    name, source = f"{db}.orders", tmp_path / "old/orders"
    old.call("create_database", {1: db})
    catalog = HiveCatalog("old", uri=old.metastore)
    settings = {"write.data.path": f"file://{source}/data"}
    table = catalog.create_table(name, iceberg.rows().schema, f"file://{source}", properties=settings)
    table.append(iceberg.rows(1, 2, 3))
    iceberg.delete_by_position(table, {2})
    (tmp_path / "new").mkdir()
    run = (name, old, new, "--map", f"file://{tmp_path}/old=file://{tmp_path}/new")
    yield Orders(table, source, HiveCatalog("new", uri=new.metastore), run)
    for client in (old, new):
        for each in client.tables(db):
            client.call("drop_table", db, each, False)


@pytest.mark.parametrize("orders", long_except(["43", "34"], "43"), indirect=True)
def test_an_iceberg_table_follows_its_source_until_the_target_commits(orders, db):
    name, old, new, *_ = run = orders.run
    assessed = drover("hive", "assess", "--json", name, "--from", old.metastore, *run[3:]).lines[-2]
    killed(*run, at="hive-committing")
    assert new.tables(db) == []
    migrate(*run)
    assert (assessed["method"], assessed["files"]) == ("table-copy", len(files_of(orders.source.parents[1] / "new")))
    assert migrate(*run).summary["tables_unchanged"] == 1
    orders.table.update_schema().add_column("note", iceberg.TEXT).commit()
    orders.table.append(iceberg.rows(4))
    assert "definition" in differences(*run)
    as_planned(*run)
    verify(*run)

    expected = iceberg.history(orders.table)
    with hidden(orders.source):
        iceberg.check_files(orders.copy().metadata_location, orders.source)
        assert iceberg.history(orders.copy()) == expected and iceberg.ids(orders.copy()) == [1, 3, 4]
        assert str(orders.source) not in str(new.table(name))
        orders.copy().append(iceberg.rows(5))
    assert "commits of its own" in migrate(*run, code=1).summary["error"]
    assert "version" in differences(*run)


def test_a_commit_on_the_target_in_mid_run_is_not_undone(orders):
    migrate(*orders.run)
    orders.table.append(iceberg.rows(4))
    with stopped(*orders.run, at="hive-committing") as process:
        orders.copy().append(iceberg.rows(5))
        assert "commits of its own" in process.finish(1).summary["error"]
    assert iceberg.ids(orders.copy()) == [1, 3, 5]


@pytest.mark.long
def test_an_expiry_in_mid_run_starts_from_the_metastore_again(orders):
    with stopped(*orders.run, at="table-fixed") as process:
        orders.table.overwrite(iceberg.rows(9))
        expire_all_but_the_last(orders.table)
        process.finish()
    assert iceberg.ids(orders.copy()) == [9]


def test_a_directory_with_other_files_is_not_taken(orders, tmp_path):
    (tmp_path / "new/orders").mkdir()
    (tmp_path / "new/orders/000000_0").write_text("another table's")
    assert "holds files that drover has not put there" in migrate(*orders.run, code=1).summary["error"]
    assert "must be rewritten" in migrate(*orders.run, "--metadata-only", code=1).summary["error"]


@pytest.mark.long
def test_a_dropped_table_goes_with_delete_and_a_finished_one_stays(orders, three, db, tmp_path):
    run = (db, *orders.run[1:])
    catalog = orders.table.catalog
    catalog.create_table(f"{db}.empty", iceberg.rows().schema, f"file://{tmp_path}/old/empty")
    assert outcomes(migrate(*run)) == {"empty": "moved", "orders": "moved"}
    catalog.drop_table(f"{db}.empty")
    assert outcomes(migrate(*run, "--delete")) == {"empty": "dropped", "orders": "unchanged"}
    migrate(*orders.run, "--finish")
    assert three.tables(db) == ["orders"] and iceberg.ids(orders.copy()) == [1, 3]


def test_a_backup_of_an_iceberg_table_is_restored_elsewhere_and_in_its_place(orders, db, tmp_path):
    name, old, new, *places = orders.run
    expected, backups = iceberg.history(orders.table), tmp_path / "backups"
    with stopped_drover("hive", "backup", name, "--from", old.metastore, "--to", backups, at="hive-listed") as running:
        orders.table.append(iceberg.rows(9))  # too late for this backup
        running.finish()
    orders.table.catalog.drop_table(name)
    shutil.rmtree(orders.source)
    restore(name, backups, new, *places)
    iceberg.check_files(orders.copy().metadata_location, orders.source)
    assert iceberg.history(orders.copy()) == expected
    restore(name, backups, old)
    restored = orders.table.catalog.load_table(name)
    assert iceberg.history(restored) == expected and iceberg.local(restored.location()) == orders.source
    restored.append(iceberg.rows(4))
    restore(name, backups, old, code=1)
    assert iceberg.ids(restored.refresh()) == [1, 3, 4]


def test_an_iceberg_table_is_committed_in_glue(orders, four, db, lake, tmp_path):
    with contextlib.closing(GlueProxy()) as glue:
        places = ["--map", f"file://{tmp_path}/old={lake.s3a}", "--map", f"{four.hive.root}={lake.s3a}/databases"]
        run = (orders.run[0], four, glue, *places)
        migrate(*run, env=glue.env)
        orders.table.append(iceberg.rows(4))
        migrate(*run, env=glue.env)
        verify(*run, env=glue.env)
        location = glue.client.get_table(DatabaseName=db, Name="orders")["Table"]["Parameters"]["metadata_location"]
    with hidden(orders.source):
        assert location.startswith(f"{lake.url}/orders/") and iceberg.ids(iceberg.load(location)) == [1, 3, 4]


@pytest.mark.long
def test_a_renamed_iceberg_table_keeps_its_copy(orders, three, four, db):
    run = (db, *orders.run[1:])
    migrate(*run)
    four.call("alter_table", db, "orders", definition(four, f"{db}.orders") | {1: "sales"})
    orders.table.catalog.load_table(f"{db}.sales").append(iceberg.rows(4))
    assert migrate(*run).summary["files_copied"] == 4 and three.tables(db) == ["sales"]
    assert iceberg.ids(orders.target.load_table(f"{db}.sales")) == [1, 3, 4]


def test_a_delta_table_is_read_from_its_new_path(three, four, new_db, judge, tmp_path):
    data = f"{three.hive.root}/{new_db}/events"
    delta.append(tmp_path / "old", 1, 2)
    judge("put", data, local=tmp_path / "old")
    marks = {"spark.sql.sources.provider": "delta"}
    define(three, name := f"{new_db}.t", f"{data}-__PLACEHOLDER__", parameters=marks, serde={"path": data})
    as_planned(name, three, four)
    delta.append(tmp_path / "old", 3)
    judge("put", data, local=tmp_path / "old")
    assert "missing" in differences(name, three, four)
    migrate(name, three, four)
    verify(name, three, four)
    path = four.table(name)[7][7][3]["path"]
    assert path.startswith(four.hive.root)
    dfs(judge, four, "-get", path, tmp_path / "new")
    assert delta.ids(tmp_path / "new") == [1, 2, 3]


@pytest.mark.long
def test_a_delta_table_that_was_copied_as_plain_files_goes_on(three, four, new_db, judge, tmp_path, stand_in):
    """As 0.1.0 copied it."""
    data, name = f"{three.hive.root}/{new_db}/events", f"{new_db}.t"
    delta.append(tmp_path / "old", 1)
    judge("put", data, local=tmp_path / "old")
    define(three, name, data, serde={"path": data})
    migrate(name, three, four)
    for client in (three, four):
        record = definition(client, name)
        client.call("alter_table", new_db, "t", record | {9: Map({**record[9], "spark.sql.sources.provider": "delta"})})
    delta.append(tmp_path / "old", 2)
    judge("put", data, local=tmp_path / "old")
    migrate(name, three, four, "--yarn", env=stand_in.env)
    dfs(judge, four, "-get", four.location(name), tmp_path / "new")
    assert delta.ids(tmp_path / "new") == [1, 2]


def test_the_two_tables_of_hudi_share_one_copy(three, four, new_db, put):
    data = f"{three.hive.root}/{new_db}/trips"
    put(data, {hudi.PROPERTIES: "hoodie.table.version=8\n", hudi.base_file(100): "1\n"} | hudi.instant(100))
    put(data, {hudi.base_file(200): "2\n"})
    for name in ("trips_ro", "trips_rt"):
        define(three, f"{new_db}.{name}", data, keys=["p"], parameters={"spark.sql.sources.provider": "hudi"})
        three.call("append_partition_by_name", new_db, name, "p=1")
    assert outcomes(migrate(new_db, three, four)) == {"trips_ro": "moved", "trips_rt": "moved"}
    assert outcomes(migrate(new_db, three, four)) == {"trips_ro": "unchanged", "trips_rt": "unchanged"}
    verify(new_db, three, four)
    assert four.location(f"{new_db}.trips_ro") == four.location(f"{new_db}.trips_rt") != data
    assert four.rows(f"{new_db}.trips_ro") == four.rows(f"{new_db}.trips_rt") == [(1, 1)]
    assert "--partition cannot" in migrate(f"{new_db}.trips_ro", three, four, "--partition", "p=1", code=1).out


@pytest.mark.long
def test_they_share_it_in_a_bucket_too(three, new_db, put, lake):
    data = f"{three.hive.root}/{new_db}/trips"
    put(data, {hudi.PROPERTIES: "hoodie.table.version=8\n", hudi.base_file(100): "1\n"} | hudi.instant(100))
    for name in ("trips_ro", "trips_rt"):
        define(three, f"{new_db}.{name}", data, parameters={"spark.sql.sources.provider": "hudi"})
    with contextlib.closing(GlueProxy()) as glue:
        run = (new_db, three, glue, "--map", f"{three.hive.root}={lake.s3a}")
        assert migrate(*run, env=glue.env).summary["files_copied"] == 5
        assert set(outcomes(migrate(*run, env=glue.env)).values()) == {"unchanged"}
        verify(*run, env=glue.env)
        tables = glue.client.get_tables(DatabaseName=new_db)["TableList"]
    assert {table["StorageDescriptor"]["Location"] for table in tables} == {f"{lake.url}/{new_db}/trips"}


def test_delta_and_hudi_tables_are_restored(three, four, new_db, judge, put, place, tmp_path):
    events, trips, backups = f"{three.hive.root}/{new_db}/events", f"{three.hive.root}/{new_db}/trips", place("local")
    delta.append(tmp_path / "old", 1, 2)
    judge("put", events, local=tmp_path / "old")
    define(three, f"{new_db}.t", events, parameters={"spark.sql.sources.provider": "delta"}, serde={"path": events})
    put(trips, {hudi.PROPERTIES: "hoodie.table.version=8\n", hudi.base_file(100): "1\n"} | hudi.instant(100))
    put(trips, {hudi.base_file(200): "2\n"})  # never committed
    for name in ("trips_ro", "trips_rt"):
        define(three, f"{new_db}.{name}", trips, keys=["p"], parameters={"spark.sql.sources.provider": "hudi"})
        three.call("append_partition_by_name", new_db, name, "p=1")
    backup(new_db, three, backups)
    dfs(judge, three, "-rm", "-r", events, trips)
    restore(new_db, backups, four)
    dfs(judge, four, "-get", four.location(f"{new_db}.t"), tmp_path / "new")
    assert delta.ids(tmp_path / "new") == [1, 2]
    assert four.rows(f"{new_db}.trips_ro") == four.rows(f"{new_db}.trips_rt") == [(1, 1)]
