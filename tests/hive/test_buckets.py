"""A target whose files are on an object store, judged by its Hive through S3A."""

import pytest

from hive.tools import all_rows, define, dfs, differences, ids, killed, migrate, new_table, outcomes, verify
from support.run import SAMPLES

long = pytest.mark.long


def data_in(lake):
    """Without drover's state, and directories."""
    return sorted(path for path, digest in lake.read().items() if digest and ".drover/" not in path)


def test_a_changed_partition_is_switched_and_its_old_files_outlast_one_run(src, three, four, lake):
    name = f"{src.name}.t"
    src.add_partitioned("t", 1, 2)
    run = (name, three, four, "--map", f"{src.root}={lake.s3a}")
    migrate(*run)
    assert (data_in(lake), four.rows(name)) == (["t/p=1/f", "t/p=2/f"], [(1, 1), (2, 2)])

    src.write("t", {"p=1/g": 3, "p=1/h": 4, "p=2/f": 5})
    killed(*run, at="hive-staged")
    assert four.rows(name) == [(1, 1), (2, 2)]
    planned = migrate(*run, "--dry-run").events("action")
    assert not any("drover_new" in what for _, what in planned)
    assert migrate(*run).summary["files_copied"] == 0
    assert four.rows(name) == [(1, 1), (3, 1), (4, 1), (5, 2)]
    switched = [f"t/.drover-alternate/{path}" for path in ("p=1/f", "p=1/g", "p=1/h", "p=2/f")]
    assert data_in(lake) == [*switched, "t/p=1/f", "t/p=2/f"]
    assert migrate(*run).summary["tables_unchanged"] == 1
    assert data_in(lake) == switched
    verify(*run)

    lake.write({"t/.drover-alternate/p=2/own": b"9\n"})
    assert differences(*run).keys() == {"extra"}
    src.write("t", {"p=2/f": 6})
    assert "writes of its own" in migrate(*run, code=1).err
    lake.remove("t/.drover-alternate/p=2/own")
    src.drop_partition("t", 1)
    migrate(*run, "--delete", "--finish")
    assert (data_in(lake), four.rows(name)) == (["t/p=2/f"], [(6, 2)])


@long
def test_tables_without_partitions_are_adopted_switched_and_dropped(src, three, four, lake):
    src.add("t", 1, 2, kind="MANAGED_TABLE")
    define(three, f"{src.name}.twin", f"{src.root}/t")
    lake.write({"t/f1": b"1\n"})
    run = (src.name, three, four, "--map", f"{src.root}={lake.s3a}")
    assert migrate(*run).summary["files_adopted"] == 1
    src.write("t", {"f3": 3})
    migrate(*run)
    assert all_rows(four, src.name) == dict.fromkeys(["t", "twin"], [(1,), (2,), (3,)])
    assert four.location(f"{src.name}.t") == f"{lake.s3a}/t/.drover-alternate/data"
    verify(*run)
    src.add("other")
    src.drop("twin")
    src.drop("t")
    assert outcomes(migrate(*run, "--delete")) == {"other": "moved", "t": "dropped", "twin": "dropped"}
    assert [path for path in data_in(lake) if not path.startswith("t__twin/")] == []


@long
def test_metadata_only_follows_what_sync_brings(src, three, four, lake):
    name = f"{src.name}.t"
    src.add_partitioned("t", 1, 2)
    lake.write({"t/p=1/f": b"1\n", "t/p=2/f": b"7\n"})
    run = (name, three, four, "--map", f"{src.root}={lake.s3a}", "--metadata-only")
    assert "t/p=2/f differs" in migrate(*run, code=1).err
    lake.write({"t/p=2/f": b"2\n"})
    migrate(*run)
    src.write("t", {"p=1/g": 3})
    assert "t/p=1/g is missing" in migrate(*run, code=1).err
    lake.write({"t/p=1/g": b"3\n"})
    migrate(*run)
    assert (data_in(lake), four.rows(name)) == (["t/p=1/f", "t/p=1/g", "t/p=2/f"], [(1, 1), (2, 2), (3, 1)])

    lake.write({".t.drover/hive-slots.txt": (SAMPLES / "hive-slots-1.txt").read_bytes()})
    lake.write({"t/p=7/f": b"7\n", "t/.drover-alternate/p=8/f": b"8\n", "t/p=9/f": b"9\n"})
    migrate(*run[:-1])
    assert data_in(lake) == ["t/p=1/f", "t/p=1/g", "t/p=2/f", "t/p=9/f"]


@long
@pytest.mark.parametrize("way", ["34", "43"])
def test_a_transactional_table_goes_as_it_is(hives, lake, way):
    source, target = hives[way[0]], hives[way[1]]
    name = new_table(source, 1, partitioned=True)
    run = (name, source, target, "--map", f"{source.hive.root}={lake.s3a}")
    migrate(*run)
    assert target.location(name).startswith(lake.s3a)
    source.sql(f"INSERT INTO {name} PARTITION (p = 1) VALUES (2)")
    killed(*run, at="hive-moved")
    assert migrate(*run).summary["files_copied"] == 0
    assert ids(target, name) == [1, 2]
    assert migrate(*run).summary["tables_unchanged"] == 1
    verify(*run)


@long
@pytest.mark.parametrize(("way", "store"), [("34", "s3"), ("43", "s3"), ("34", "hdfs")])
def test_flatten_gives_an_external_table_with_the_same_rows(judge, hives, lake, way, store):
    source, target = hives[way[0]], hives[way[1]]
    name = new_table(source, partitioned=True)
    database = name.partition(".")[0]
    source.sql(f"INSERT INTO {name} PARTITION (p) VALUES (1, 1), (2, 1), (3, 2)")
    dfs(judge, source, "-chmod", "700", source.location(name))
    run = [name, source, target, "--flatten", "--from-server", source.server]
    run += ["--map", f"{source.hive.root}={lake.s3a}"] * (store == "s3")
    assert migrate(*run).summary["rows_equal"] == 3
    assert (target.table(name)[12], "transactional" in target.table(name)[9]) == ("EXTERNAL_TABLE", False)
    source.sql(f"DELETE FROM {name} WHERE p = 1 AND id = 1")
    assert "since it was flattened" in differences(*run)["contents"]
    assert migrate(*run).summary["rows_equal"] == 1  # only the partition that has changed
    assert target.rows(name) == [(2, 1), (3, 2)]
    assert migrate(*run).summary["tables_unchanged"] == 1
    verify(*run)
    assert source.tables(database) == ["t"]
    assert "migrated with --flatten" in migrate(name, source, target, "--delete", code=1).err
    if store == "hdfs":
        assert dfs(judge, target, "-stat", "%a", target.location(name)).strip() == "700"


@long
@pytest.mark.parametrize("way", ["34", "43"])
def test_every_kind_of_table_is_flattened(shop, hives, lake, db, way):
    source, target = hives[way[0]], hives[way[1]]
    run = ("shop", source, target, "--as", db, "--flatten", "--map", f"{source.hive.root}={lake.s3a}")
    killed(*run, at="hive-flattened", servers=True)
    migrate(*run, servers=True)
    assert all_rows(target, db) == all_rows(source, "shop")
    verify(*run, servers=True)
