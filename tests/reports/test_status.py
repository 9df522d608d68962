"""`drover status DST`."""

import os
import shutil

import pytest

from snapshots.tools import KILLED, kill_at, snapshots, sync
from support.run import SAMPLES, copy, drover, stopped_drover


def status(*args, **options):
    result = drover("status", "--json", *args, **options)
    result.named = lambda name: [line for line in result.lines if line.get("name") == name]
    return result


@pytest.mark.parametrize("store", ["hdfs", pytest.param("s3", marks=pytest.mark.long)])
def test_a_target_of_sync_from_its_first_run_to_the_cut_over(stock, filled, place, store):
    source, target = filled("hdfs", {"a": b"1"}), place(store)
    assert "no record" in status(target, code=1).err
    sync(source, target, at=kill_at("copied"), code=KILLED)
    assert "did not finish" in status(target, code=1).err
    sync(source, target)
    source.write({"b": b"22"})
    with stopped_drover("sync", source, target, at="copied") as running:
        assert f"process {running.child.pid}" in status(target).named("running")[0]["message"]
        running.finish()
    before = target.stamps()
    result = status(target)
    (told,) = result.named("target")
    assert (told["source"], [told["snapshot"]], told["cut_over"]) == (source.url, snapshots(stock, source), None)
    assert [(run["outcome"], run["bytes_copied"]) for run in result.named("run")] == [("done", 2), ("done", 0)]
    assert target.stamps() == before
    if store == "hdfs":
        target.write({"stray": b""})
        assert status(target, code=3).events("difference") == [("extra", "stray")]
    sync("--finish", "--reconcile", source, target)
    assert status(target).named("target")[0]["cut_over"] >= told["since"]


def test_a_copy_with_a_report_is_on_record(filled, place, tmp_path):
    source, target = filled("local", {"a": b"1"}), place("local")
    copy(source, target)
    assert "--report" in status(target, code=1).err
    copy("--report", tmp_path / "r.csv", source, target)
    assert f"copy of {source.url} as of" in drover("status", target).out
    source.write({"b": b"2"})
    os.mkfifo(source.path / "pipe")
    copy("--report", tmp_path / "r.csv", source, target, code=1)
    result = status(target, code=1)
    assert [(run["outcome"], run["errors"]) for run in result.named("run")] == [("failed", 1), ("done", 0)]
    assert result.named("target")[0]["since"] == result.named("run")[1]["finished"]
    shutil.rmtree(target.path)
    assert "is gone" in status(f"file://{target.path}", code=1).err


def test_the_sample_record_is_read_and_keeps_twenty_runs(filled, tmp_path):
    target = filled("local", {".drover/runs.json": (SAMPLES / "runs-1.json").read_bytes()})
    assert status(target).named("target")[0]["source"] == "hdfs://old/warehouse"
    for _ in range(20):
        copy("--report", tmp_path / "r.csv", filled("local", {}), target)
    assert len(status(target).named("run")) == 20
