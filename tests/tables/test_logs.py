"""The order in which plain copies publish tables' logs, and the log of Spark's streaming output."""

import json
import os
from urllib.parse import quote

import pytest

from lab.places import write_local
from support.run import copy, drover, killed_copy
from tables.tools import files_of, outcome, refusal, table_copy, table_verify

DELTA = [f"t/_delta_log/{name}" for name in (f"{9:020}.json", f"{10:020}.json", f"{10:020}.checkpoint.parquet")]
DELTA += [f"t/_delta_log/{11:020}.json", "t/_delta_log/_last_checkpoint"]
HUDI = [f"h/.hoodie/{name}" for name in ("metadata/.hoodie/2.deltacommit", "2.commit.requested", "2.inflight")]
HUDI += ["h/.hoodie/1.commit", "h/.hoodie/2.commit", "h/.hoodie/hoodie.properties"]
STREAM = ["s/_spark_metadata/9.compact", "s/_spark_metadata/10"]
DATA = ["t/z/a.parquet", "t/_delta_log/_sidecars/a.parquet", "h/z/a.parquet", "h/.hoodie/metadata/files/a", "s/z"]
TREE = dict.fromkeys([*DELTA, *HUDI, *STREAM, *DATA, "_SUCCESS"], b"bytes")


def expect_order(result):
    order = [path for name, path in result.events("action") if name == "copy"]
    assert set(order[: len(DATA)]) == set(DATA) and order[-1] == "_SUCCESS"
    for log in (DELTA, HUDI, STREAM):
        assert [path for path in order if path in log] == log


@pytest.mark.engine
def test_copy_publishes_each_log_after_its_data_and_in_order(filled, place):
    source, target = filled("local", TREE), place("local")
    result = copy(source, target, "--verbose")
    expect_order(result)
    assert target.read() == source.read() and result.err.count("is Spark's streaming output") == 1


def test_sync_does_so_too_and_warns_of_iceberg(filled, place):
    source, target = filled("hdfs", TREE), place("local")
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    expect_order(drover("sync", "--json", "--verbose", source, target))
    later = [f"t/_delta_log/{version:020}.json" for version in (12, 13)]
    source.write(dict.fromkeys([*later, "t/z/b.parquet", "i/metadata/v1.metadata.json"], b"more"))
    result = drover("sync", "--json", "--verbose", source, target)
    assert [path for name, path in result.events("action") if name == "copy"][-2:] == later
    assert "/i is an Iceberg table" in result.err
    drover("sync", "--finish", source, target)


def test_a_transaction_publishes_them_in_that_order(filled, place):
    source = filled("local", dict.fromkeys([*DELTA, *DATA[:2]], b"bytes"))
    for count in (1, 3):
        killed_copy(source, target := place("local"), "--atomic", at=f"published@{2 + count}")
        assert {f"{path}" for path in files_of(target.path) if ".drover" not in path} == {*DATA[:2], *DELTA[:count]}
        copy(source, target, "--atomic")
        assert target.read() == source.read()


def test_a_failure_holds_back_the_log_of_its_own_table_only(filled):
    source, target = filled("local", TREE), filled("local", {"t/z/a.parquet/in the way": b""})
    assert copy(source, target, code=1).out.count("held back, since not all in its table") == len(DELTA)
    assert set(files_of(target.path)) & set(TREE) == set(TREE) - {*DELTA, "t/z/a.parquet", "_SUCCESS"}


def test_files_that_are_too_new_hold_back_no_older_commit(filled, place):
    source, target = filled("local", dict.fromkeys([*DELTA[:2], "t/old", "t/new"], b"bytes")), place("local")
    for path in (DELTA[0], "t/old"):
        os.utime(source.path / path, (1e9, 1e9))
    copy(source, target, "--min-age", "1h")
    assert set(files_of(target.path)) == {DELTA[0], "t/old"}


def batch(folder, name, *files):
    lines = [{"path": f"file://{quote(str(folder / each), '/=')}", "size": 4, "action": "add"} for each in files]
    text = "\n".join(["v1", *map(json.dumps, lines)])
    write_local(folder, {f"_spark_metadata/{name}": text.encode(), **dict.fromkeys(files, b"rows")})


def listed(folder, name):
    first, *lines = (folder / "_spark_metadata" / name).read_text().splitlines()
    assert first == "v1"
    return [json.loads(line)["path"] for line in lines]


def test_a_streams_log_gets_the_new_paths(tmp_path):
    source, target = tmp_path / "old one/out", tmp_path / "new one/out"
    batch(source, "8", "a")
    batch(source, "9.compact", "a", "p=1%/b")
    batch(source, "10", "c")
    (source / "uncommitted").write_bytes(b"half")
    assert outcome(table_copy(source, target))["version"] == "10"
    assert set(files_of(target)) == set(files_of(source)) - {"uncommitted", "_spark_metadata/8"}
    assert listed(target, "9.compact") == [f"file://{tmp_path}/new%20one/out/{name}" for name in ("a", "p=1%25/b")]
    table_verify(source, target)
    batch(source, "11", "d")
    assert "at batch 11, and the source at 10" in refusal(target, source)
    assert table_copy(source, target).summary["files_copied"] == 2
    batch(target, "12", "its own")
    batch(source, "12", "e")
    assert "a file of its own" in refusal(source, target)
    assert "outside its location" in refusal(source.rename(tmp_path / "moved"), tmp_path / "third")
