"""Tables that are not transactional: where their data is, and where it goes."""

import hashlib
import json

import pytest

from hive.tools import define, dfs, differences, files_in, ids, killed, migrate, outcomes, partitioned, stopped, verify
from lab import s3
from support.marks import long_except
from support.run import drover

SPARK = {"spark.sql.sources.provider": "json"}


@pytest.fixture
def data(three, new_db):
    """A directory on the source's file system, outside its warehouse."""
    return f"{three.hive.root}/data/{new_db}"


def path_of(client, name):
    return client.table(name)[7][7][3]["path"]


def partition_location(client, name, partition):
    return client.call("get_partition_by_name", *name.split("."), partition)[6][2]


def test_the_data_of_a_spark_table_follows_its_path(judge, put, three, four, new_db, data):
    name = f"{new_db}.t"
    put(data, {"day=1/part-0.json": "{}\n", "_SUCCESS": ""})
    define(three, name, f"{data}-unused/t-__PLACEHOLDER__", parameters=SPARK, serde={"path": data})
    migrate(name, three, four)
    assert path_of(four, name).startswith(four.hive.root) and four.location(name).endswith("-__PLACEHOLDER__")
    assert files_in(judge, path_of(four, name)) == ["_SUCCESS", "day=1/part-0.json"]
    put(data, {"day=1/part-1.json": "{}\n", "day=2/part-0.json": "{}\n"})
    assert migrate(name, three, four).summary["files_copied"] == 2
    assert verify(name, three, four).summary["files_equal"] == 4
    assert migrate(name, three, four).summary["tables_unchanged"] == 1

    dfs(judge, four, "-rm", "-r", path_of(four, name) + "/day=2")
    assert differences(name, three, four).keys() == {"missing"}
    four.sql(f"ALTER TABLE {name} SET SERDEPROPERTIES ('path'='{data}')")
    assert "the source's own files" in differences(name, three, four)["location"]


def test_all_under_the_location_goes_in_the_same_layout(judge, put, three, four, new_db, data):
    name, beside = f"{new_db}.t", {".hoodie/hoodie.properties": "a=b", "_delta_log/0.json": "{}", "p=9/f": "9\n"}
    put(data, {"2024/01/f": "1\n", "p=2/stale": "0\n", "_temporary/0/f": "7\n", **beside})
    put(f"{data}-outside", {"f": "2\n"})
    define(three, name, data, keys=["p"])
    three.sql(
        f"ALTER TABLE {name} ADD PARTITION (p=1) LOCATION '{data}/2024/01' PARTITION (p=2) LOCATION '{data}-outside'"
    )
    assert "only as a whole" in migrate(name, three, four, "--partition", "p=1", code=1).err
    migrate(name, three, four)
    copy = four.location(name)
    assert files_in(judge, copy) == sorted(["2024/01/f", "p=2/stale", "drover-elsewhere/p=2/f", *beside])
    assert partition_location(four, name, "p=1") == f"{copy}/2024/01"
    assert four.rows(name) == [(1, 1), (2, 2)]

    three.sql(f"ALTER TABLE {name} ADD PARTITION (p=9)", f"ALTER TABLE {name} DROP PARTITION (p=2)")
    dfs(judge, three, "-rm", "-r", f"{data}/_delta_log/0.json", f"{data}/p=2")
    put(data, {"_delta_log/0.json/now-a-directory": "", "p=2": "now a file"})
    assert migrate(name, three, four, "--delete").summary["files_copied"] == 2
    assert files_in(judge, copy) == [each for each in files_in(judge, data) if "_temporary" not in each]
    assert four.rows(name) == [(1, 1), (9, 9)]
    verify(name, three, four)

    dfs(judge, four, "-rm", "-r", f"{copy}/.hoodie")
    four.sql(f"ALTER TABLE {name} PARTITION (p=1) SET LOCATION '{copy}/p=1'")
    assert differences(name, three, four).keys() == {"missing", "location"}


def test_selected_partitions_go_alone_and_a_killed_run_is_finished(judge, put, three, four, new_db, data):
    name = f"{new_db}.t"
    put(data, {f"a=1/b={b}/{file}": f"{b}\n" for b in (1, 2, 3) for file in "fg"})
    define(three, name, data, keys=["a", "b"])
    three.sql(f"ALTER TABLE {name} ADD " + " ".join(f"PARTITION (a=1, b={b})" for b in (1, 2, 3)))
    migrate(name, three, four, "--partition", "b=1")
    assert files_in(judge, four.location(name)) == ["a=1/b=1/f", "a=1/b=1/g"]
    verify(name, three, four, "--partition", "b=1")
    killed(name, three, four, at="hive-moved@3")
    assert ids(four, name) == [1, 1]
    migrate(name, three, four)
    assert ids(four, name) == [1, 1, 2, 2, 3, 3]
    three.sql(f"ALTER TABLE {name} DROP PARTITION (b=2), PARTITION (b=3)")
    dfs(judge, three, "-rm", "-r", f"{data}/a=1/b=2", f"{data}/a=1/b=3")
    migrate(name, three, four, "--partition", "b=2", "--delete")
    assert ids(four, name) == [1, 1, 3, 3]


def test_files_that_change_while_they_are_listed_fail_the_table(put, three, four, new_db, data):
    put(data, {"f": "1\n"})
    define(three, f"{new_db}.t", data)
    with stopped(f"{new_db}.t", three, four, at="hive-listed") as run:
        put(data, {"g": "2\n"})
        assert "changed while they were listed" in run.finish(1).err
    assert four.tables(new_db) == []


@pytest.mark.parametrize("kind", long_except(["external", "transactional"], "external"))
def test_a_missing_directory_is_no_empty_one(judge, three, four, new_db, kind):
    name = f"{new_db}.t"
    three.sql(
        partitioned(name, kind),
        f"INSERT INTO {name} PARTITION (p=1) VALUES (1)",
        f"ALTER TABLE {name} ADD PARTITION (p=2)",
    )
    directory = three.location(name)
    dfs(judge, three, "-rmdir", f"{directory}/p=2")
    migrate(name, three, four)
    assert migrate(name, three, four).summary["tables_unchanged"] == 1
    verify(name, three, four)
    before = judge("names", four.location(name))
    for missing in (f"{directory}/p=1", directory):
        dfs(judge, three, "-mv", missing, f"{directory}-away")
        for command, more in ((migrate, []), (verify, []), (migrate, ["--as", f"{new_db}.first"])):
            assert f"{missing} is missing" in command(name, three, four, *more, code=1).err
        if kind == "transactional":
            assert "is missing" in migrate(name, three, four, "--method", "stage", servers=True, code=1).err
        dfs(judge, three, "-mv", f"{directory}-away", missing)
    assert judge("names", four.location(name)) == before and four.tables(new_db) == ["t"]
    assert four.rows(name) == [(1, 1)]
    dfs(judge, four, "-rm", "-r", four.location(name) + "/p=1")
    assert differences(name, three, four).keys() == {"missing"}


def test_a_partition_without_statistics_is_not_erased_either(judge, put, three, four, new_db, data):
    name = f"{new_db}.t"
    define(three, name, data, keys=["p"])
    three.sql(f"ALTER TABLE {name} ADD PARTITION (p=1)")
    put(data, {"p=1/deeper/f": "1\n"})
    migrate(name, three, four)
    dfs(judge, three, "-rm", "-r", f"{data}/p=1")
    assert "is missing" in migrate(name, three, four, code=1).err
    assert files_in(judge, four.location(name)) == ["p=1/deeper/f"]


@pytest.mark.parametrize("holder", ["SERDEPROPERTIES", pytest.param("TBLPROPERTIES", marks=pytest.mark.long)])
def test_an_avro_schema_outlives_the_source(judge, put, three, four, new_db, data, holder):
    name, url = f"{new_db}.t", f"{data}/t.avsc"
    put(data, {"t.avsc": json.dumps({"type": "record", "name": "t", "fields": [{"name": "id", "type": "int"}]})})
    three.sql(
        f"CREATE EXTERNAL TABLE {name} (id int) PARTITIONED BY (p int) STORED AS AVRO",
        f"ALTER TABLE {name} SET {holder} ('avro.schema.url'='{url}')",
        f"INSERT INTO {name} PARTITION (p=1) VALUES (5)",
    )
    migrate(name, three, four)
    verify(name, three, four)
    dfs(judge, three, "-mv", url, f"{url}.away")
    assert four.rows(name) == [(5, 1)]
    assert three.hive.cluster.url not in str([four.table(name), four.call("get_partition_by_name", new_db, "t", "p=1")])
    assert url in migrate(name, three, four, code=1).err
    dfs(judge, three, "-mv", f"{url}.away", url)
    four.sql(f"ALTER TABLE {name} SET {holder} ('avro.schema.url'='{url}')")
    assert url in differences(name, three, four)["location"]


def test_a_database_ends_with_a_line_for_each_table_and_refusals_stop_no_other(judge, put, three, four, new_db, data):
    symlinked = (
        f"CREATE EXTERNAL TABLE {new_db}.links (id int) STORED AS INPUTFORMAT"
        " 'org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat' OUTPUTFORMAT"
        " 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'"
    )
    put(data, {"old/f": "1\n", "stream/_spark_metadata/0": "v1", "twice/f": "1\n"})
    put(data, {"clone/_delta_log/0.json": json.dumps({"add": {"path": f"{data}/old/f"}})})
    define(three, f"{new_db}.old", f"{data}/old")
    migrate(new_db, three, four)
    three.sql(symlinked)
    for table in ("new", "gone", "stream", "clone"):
        define(three, f"{new_db}.{table}", f"{data}/{table}")
    define(three, f"{new_db}.iceberg", f"{data}/iceberg", parameters={"table_type": "ICEBERG"})
    define(three, f"{new_db}.hbase", f"{data}/hbase", parameters={"storage_handler": "HBaseStorageHandler"})
    define(three, f"{new_db}.jdbc", f"{data}/jdbc-__PLACEHOLDER__", parameters={"spark.sql.sources.provider": "jdbc"})
    define(three, f"{new_db}.lookup", f"{data}/lookup", serde={"dictionary": f"{data}/old/f"})
    define(three, f"{new_db}.twice", f"{data}/twice", parameters=SPARK, serde={"path": f"{data}/other"})
    dfs(judge, three, "-rmdir", f"{data}/gone")
    refused = ["clone", "hbase", "iceberg", "jdbc", "links", "lookup", "stream", "twice"]

    done = migrate(new_db, three, four, code=1)
    assert outcomes(done) == {"old": "unchanged", "new": "moved", "gone": "failed", **dict.fromkeys(refused, "refused")}
    assert (done.summary["tables_refused"], done.summary["tables_failed"]) == (len(refused), 1)
    assert four.tables(new_db) == ["new", "old"]
    lines = drover(
        "hive", "migrate", new_db, "--from", three.metastore, "--to", four.metastore, code=1
    ).out.splitlines()
    assert [line.split()[1].rstrip(":") for line in lines] == [f"{new_db}.{table}" for table in three.tables(new_db)]
    assert "Iceberg" in lines[3] and lines[-3].split() == ["unchanged", f"{new_db}.old"]

    four.sql(symlinked)
    put(four.location(f"{new_db}.links"), {"manifest": f"{data}/old/f\n"})
    assert f"{data}/old/f" in differences(f"{new_db}.links", three, four)["location"]


@pytest.mark.long
def test_data_on_an_object_store_stays_there(judge, put, filled, three, four, new_db, data):
    name, copy = f"{new_db}.t", f"{new_db}.copy"
    bucket = filled("s3", {"p=1/f": b"1\n"})
    url = f"s3a://{s3.BUCKET}/{bucket.url.split('/', 3)[3]}"
    put(data, {"f": "2\n"})
    define(three, name, url, keys=["p"], parameters={"external.table.purge": "true"})
    three.sql(f"ALTER TABLE {name} ADD PARTITION (p=1) PARTITION (p=2) LOCATION '{data}'")
    done = migrate(name, three, four)
    assert done.summary["files_copied"] == 1 and [
        each["location"] for each in done.lines if each.get("name") == "stays"
    ] == [url]
    assert (four.location(name), partition_location(four, name, "p=1")) == (url, f"{url}/p=1")
    assert partition_location(four, name, "p=2").startswith(four.hive.root)
    assert four.rows(name) == [(1, 1), (2, 2)]
    assert migrate(name, three, four).summary["tables_unchanged"] == 1
    verify(name, three, four)
    four.sql(f"DROP TABLE {name}")
    assert "p=1/f" in bucket.read()

    pulled = (name, three, four, "--as", copy)
    migrate(*pulled, "--source-fs", f"s3a://{s3.BUCKET}")
    assert files_in(judge, four.location(copy)) == ["p=1/f", "p=2/f"]
    verify(*pulled, "--source-fs", f"s3a://{s3.BUCKET}")
    assert f"should be at {url}" in differences(*pulled)["location"]
    assert "--source-fs" in migrate(*pulled, code=1).err


def test_shared_directories_stay_shared(judge, put, three, four, new_db, data):
    put(data, {"p=1/f": "1\n"})
    define(three, f"{new_db}.a_inner", f"{data}/p=1")
    define(three, f"{new_db}.b_parts", f"{data}-parts", keys=["p"])
    for table in ("ro", "rt"):
        define(three, f"{new_db}.{table}", data, keys=["p"])
    for table in ("b_parts", "ro", "rt"):
        three.sql(f"ALTER TABLE {new_db}.{table} ADD PARTITION (p=1) LOCATION '{data}/p=1'")
    assert migrate(new_db, three, four).summary["files_copied"] == 1
    shared = four.location(f"{new_db}.ro")
    assert four.location(f"{new_db}.rt") == shared
    assert four.location(f"{new_db}.a_inner") == partition_location(four, f"{new_db}.b_parts", "p=1") == f"{shared}/p=1"
    put(data, {"p=1/g": "2\n"})
    migrate(f"{new_db}.rt", three, four)
    assert all(ids(four, f"{new_db}.{table}") == [1, 2] for table in three.tables(new_db))
    assert set(outcomes(migrate(new_db, three, four)).values()) == {"unchanged"}
    assert verify(new_db, three, four).summary["tables_equal"] == 4

    dfs(judge, four, "-cp", shared, f"{shared}-second")
    four.sql(f"ALTER TABLE {new_db}.rt SET LOCATION '{shared}-second'")
    assert f"should be at {shared}" in differences(f"{new_db}.rt", three, four)["location"]


@pytest.mark.long
def test_a_directory_is_shared_between_databases_and_never_copied_in_parts(put, three, four, new_db, data):
    other = f"{new_db}_other"
    put(data, {"inner/f": "1\n"})
    three.call("create_database", {1: other})
    define(three, f"{other}.t", f"{data}/inner")
    define(three, f"{new_db}.same", f"{data}/inner")
    define(three, f"{new_db}.outer", data)
    migrate(f"{other}.t", three, four)
    migrate(f"{new_db}.same", three, four)
    assert four.location(f"{new_db}.same") == four.location(f"{other}.t")
    assert "drift apart" in migrate(f"{new_db}.outer", three, four, code=1).err
    put(data, {"inner/g": "2\n"})
    assert f"{other}.t, whose copy is not up to date" in migrate(f"{new_db}.same", three, four, code=1).err


def test_a_table_that_was_renamed_on_the_target_keeps_its_files(put, three, four, new_db, data):
    name = f"{new_db}.t"
    put(data, {"f": "1\n"})
    define(three, name, data)
    migrate(name, three, four)
    four.sql(f"ALTER TABLE {name} RENAME TO {new_db}.kept")
    put(data, {"f": "22\n"})
    assert "belongs to the table kept" in migrate(name, three, four, code=1).err
    assert ids(four, f"{new_db}.kept") == [1]


def test_swapped_sides_change_nothing(put, three, four, new_db, data):
    name = f"{new_db}.t"
    put(data, {"f": "1\n"})
    define(three, name, data)
    migrate(name, three, four)
    before = three.table(name)
    migrate(name, four, three, code=1)
    assert "itself" in migrate(name, three, three, code=1).err
    assert three.table(name) == before and ids(three, name) == [1]


def test_a_copy_with_a_marker_of_version_1_is_continued(judge, put, three, four, new_db, data):
    def hash_of(text):
        return int(hashlib.sha256(text.encode()).hexdigest()[:16], 16)

    name = f"{new_db}.t"
    put(data, {"p=1/f": "1\n"})
    define(three, name, data, keys=["p"])
    three.sql(f"ALTER TABLE {name} ADD PARTITION (p=1)")
    migrate(name, three, four)
    copy = four.location(name)
    folder = copy.removesuffix("t") + ".t.drover"
    marker = json.loads(dfs(judge, four, "-cat", f"{folder}/hive-migration.json"))
    piece = hash_of(f"1 2 {dfs(judge, four, '-stat', '%Y', f'{copy}/p=1/f').strip()} f")
    files = f"{hash_of(f'{piece} p=1'):016x}"
    old = {key: marker[key] for key in ("format", "cut", "has_gaps", "is_settled", "id", "source", "shape", "serial")}
    put(folder, {"hive-migration.json": json.dumps({**old, "version": 1, "files": files, "next_files": files})})
    put(data, {"p=1/g": "2\n", "_SUCCESS": ""})
    assert migrate(name, three, four).summary["files_copied"] == 2
    assert ids(four, name) == [1, 2]
