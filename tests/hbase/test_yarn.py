"""Export, import and backup as tasks: on the stand-in, and once on YARN itself."""

import signal

import pytest

from hbase.tables import ALL_VERSIONS, RAW, TAGS, back_up, delete, flip_bit, hbase, put, restore, results
from support.marks import long_except

COUNTS = ("tables", "backups", "rows", "cells", "rows_deleted", "files", "bytes")
YARN = ("--yarn", "--tasks", "2")
SNAPPY = [
    "-Dmapreduce.output.fileoutputformat.compress=true",
    "-Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.SnappyCodec",
]


def counts(run):
    return {name: run.summary[name] for name in COUNTS}


def scratch(place):
    return [name for name in [*place.stamps(), *place.litter()] if ".tmp." in name or "upload" in name]


def test_an_export_and_an_import_do_what_they_do_here(client, varied, new_table, stand_in, tmp_path):
    here = hbase("export", RAW, TAGS, *SNAPPY, varied, tmp_path / "here", ALL_VERSIONS)
    there = hbase("export", *YARN, RAW, TAGS, *SNAPPY, varied, tmp_path / "there", ALL_VERSIONS, env=stand_in.env)
    assert counts(there) == counts(here) and stand_in.counters()["rows"] == here.summary["rows"]
    sizes = [{file.name: file.stat().st_size for file in (tmp_path / side).iterdir()} for side in ("here", "there")]
    assert sizes[0] == sizes[1]
    client.tool("Import", TAGS, by_stock := new_table(), tmp_path / "there")
    assert by_stock.cells(raw=True) == varied.cells(raw=True)

    imported = hbase("import", *YARN, by_us := new_table(), tmp_path / "there", env=stand_in.env)
    assert counts(imported) == counts(hbase("import", new_table(), tmp_path / "there"))
    assert by_us.cells(raw=True) == varied.cells(raw=True)


@pytest.mark.parametrize(
    "words", long_except([["2", "15", "31"], ["1", "0", "99", "^[a-e]"], ["1", "0", "99", "zzz"]], ["2", "15", "31"])
)
def test_the_arguments_of_an_export_reach_its_tasks(varied, stand_in, tmp_path, words):
    family = "-Dhbase.mapreduce.scan.column.family=f"
    there = hbase(
        "export", "-Dmapreduce.framework.name=yarn", family, varied, tmp_path / "there", *words, env=stand_in.env
    )
    assert counts(there) == counts(hbase("export", family, varied, tmp_path / "here", *words)) and stand_in.jobs


def test_no_task_writes_a_row_while_any_file_is_damaged(varied, new_table, stand_in, tmp_path):
    hbase("export", varied, tmp_path / "out")
    flip_bit(tmp_path / "out/part-m-00002")
    run = hbase("import", *YARN, table := new_table(), tmp_path / "out", env=stand_in.env, code=1)
    assert "part-m-00002" in run.err and table.cells() == []


@pytest.mark.parametrize("store", long_except(["hdfs", "s3"], "hdfs"))
def test_a_chain_is_exact_despite_a_killed_task_and_a_twin(new_table, place, stand_in, store):
    table, root = new_table(splits=["row00000100", "row00000200"]), place(store)
    table("fill", rows=300, size=100)
    stand_in.inject(at={"0.0.0": "hbase-file=kill@2", "1.1.[04]": "hbase-file=stop"}, twice=["1.1.0"])
    backup = ("backup", *YARN, "--file-size", "12K", table, "--to", root)
    assert hbase(*backup, env=stand_in.env).summary["rows"] == 300
    table.write(delete("row00000007", "DeleteFamily"), put("row00000150", "new"), put("zz"))
    second = hbase(*backup, env=stand_in.env)
    assert (second.summary["rows"], second.summary["rows_deleted"]) == (2, 1)
    assert stand_in.exits(0)["0.0"] == -signal.SIGKILL and "1.4" in stand_in.exits(1)
    assert restore(table, root).cells() == table.cells() and scratch(root) == []
    assert back_up(table, root)["rows_stored"] == 0


def test_a_backup_with_a_missing_result_is_not_committed(varied, stand_in, tmp_path):
    stand_in.inject(lose=["0.1.0"])
    assert "no result" in hbase("backup", *YARN, varied, "--to", tmp_path, env=stand_in.env, code=1).err
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_after_a_killed_driver_the_same_export_finishes(varied, place, stand_in):
    out = place("s3")
    words = ("export", *YARN, varied, out)
    hbase(*words, env=stand_in.env, at="yarn-finished=kill", code=-signal.SIGKILL)
    assert out.uploads() and not any(name.startswith("part") for name in out.read())
    assert hbase(*words, env=stand_in.env).summary["files"] == 3
    assert scratch(out) == [] and "_SUCCESS" in out.read()


@pytest.mark.long
def test_a_backup_on_yarn_itself(varied, place, real_yarn):
    root = place("hdfs")
    application, made = results(hbase("backup", *YARN, varied, "--to", root, env=real_yarn.env))
    assert restore(varied, root).cells() == varied.cells() and made["rows_stored"] > 0
    assert real_yarn.outcome(application["id"])["finalStatus"] == "SUCCEEDED"


@pytest.mark.parametrize("how", long_except([["--bulk"], []], ["--bulk"]))
def test_a_restore_runs_as_tasks(varied, stand_in, tmp_path, how):
    back_up(varied, tmp_path)
    assert restore(varied, tmp_path, *YARN, *how, env=stand_in.env).cells() == varied.cells()
    assert len(stand_in.jobs) == 3


@pytest.mark.long
def test_tasks_write_the_hfiles_of_an_import(varied, new_table, stand_in, tmp_path):
    hbase("export", RAW, varied, tmp_path / "export", ALL_VERSIONS)
    hbase("import", *YARN, "--bulk", copy := new_table(splits=["e"]), tmp_path / "export", env=stand_in.env)
    assert copy.cells(raw=True) == varied.cells(raw=True)


@pytest.mark.long
def test_tasks_put_rows_back(new_table, stand_in, tmp_path):
    table = new_table().write(put("a", "old", 10), put("b", "old", 10))
    back_up(table, tmp_path)
    table.write(delete("a", at=20))
    hbase("restore", *YARN, table, "--from", tmp_path, "--row=a", "--family=f", "--overwrite", env=stand_in.env)
    assert [cell[3] for cell in table.cells()] == [21, 10]


@pytest.mark.long
def test_a_killed_export_on_yarn_keeps_the_applications_that_finished(new_table, stand_in, tmp_path):
    table = new_table({"f": {}}, splits=list("bcdefghi")).write(*map(put, "abcdefghi"))
    words = ("export", "--yarn", "--tasks=1", table, tmp_path / "out")
    hbase(*words, env=stand_in.env, at="yarn-finished=kill@2", code=-signal.SIGKILL)
    summary = hbase(*words, env=stand_in.env).summary
    assert (summary["resumed"], summary["rows"], summary["files"]) == (8, 9, 9)
    table.judge.tool("Import", copy := new_table(), tmp_path / "out")
    assert copy.cells() == table.cells()


@pytest.mark.long
def test_snapshots_and_a_bulk_restore_on_yarn_itself(varied, place, real_yarn):
    rows, files = place("hdfs"), place("hdfs")
    back_up(varied, rows)
    staging = ("--bulk", "--staging", place("hdfs"))
    assert restore(varied, rows, *YARN, *staging, env=real_yarn.env).cells() == varied.cells()
    hbase("backup", *YARN, "--snapshot", varied, "--to", files, env=real_yarn.env)
    assert restore(varied, files).cells() == varied.cells()
