"""Which files of a Hudi table travel, on directories in its shape. test_spark.py has real tables."""

import os
import shutil

import pytest

from lab.places import write_local
from lab.process import wait_for
from support.run import SAMPLES, Process
from tables.tools import files_of, killed, litter, outcome, refusal, stopped, table_copy, table_verify

PROPERTIES = ".hoodie/hoodie.properties"


def base_file(time):
    return f"p=1/f-0_0-1-2_{time}.parquet"


def log_file(time):
    return f"p=1/.f-0_{time}.log.1_0-1-2"


def instant(time, action="deltacommit", is_completed=True, plan=b"", folder=".hoodie/timeline"):
    files = {f"{folder}/{time}.{action}.requested": plan, f"{folder}/{time}.{action}.inflight": b""}
    return files | ({f"{folder}/{time}_{time + 1}.{action}": b"done"} if is_completed else {})


def commit(time, **options):
    inner = instant(time, folder=".hoodie/metadata/.hoodie/timeline", **options)
    return {base_file(time): b"rows", log_file(time): b"updates"} | instant(time, **options) | inner


def remove(folder, tree):
    for path in tree:
        (folder / path).unlink()


@pytest.fixture
def source(tmp_path):
    tree = {PROPERTIES: b"hoodie.table.version=8\n", "p=1/.hoodie_partition_metadata": b"", ".hoodie/.aux/": None}
    write_local(folder := tmp_path / "old/trips", tree | commit(100) | commit(200))
    return folder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "new/trips"


def test_only_the_files_of_completed_instants_travel(source, target):
    write_local(source, instant(300, is_completed=False))
    expected = set(files_of(source))
    unfinished = [base_file(300), log_file(300), base_file(400), ".hoodie/.temp/300/marker", ".hoodie/.heartbeat/300"]
    write_local(source, dict.fromkeys(unfinished, b"half"))
    assert outcome(table_copy(source, target))["version"] == "200"
    assert set(files_of(target)) == expected and (target / ".hoodie/.aux").is_dir() and litter(target) == []
    assert table_copy(source, target).summary["files_copied"] == 0
    table_verify(source, target)
    table_copy(target, source)
    assert set(files_of(source)) == expected | set(unfinished), "swapped operands took a writer's files"


def test_before_version_8_the_log_of_a_pending_compaction_travels(source, target):
    write_local(source, {PROPERTIES: b"hoodie.table.version=6\n"} | instant(300, "compaction", False))
    write_local(source, {log_file(300): b"committed later", base_file(300): b"half"})
    table_copy(source, target)
    assert set(files_of(source)) - set(files_of(target)) == {base_file(300)}


def test_a_later_run_deletes_what_was_cleaned_and_archived(source, target):
    table_copy(source, target)
    (target / "notes.txt").write_text("not Hudi's")
    remove(source, commit(100) | commit(200))
    write_local(source, commit(300))
    assert ("extra", base_file(100)) in table_verify(source, target, code=3).events("difference")
    before = files_of(target)
    assert table_copy(source, target, "--dry-run").summary["files_deleted"] == 16 and files_of(target) == before
    killed(source, target, at="deleting@3")
    table_copy(source, target)
    assert set(files_of(target)) == {*files_of(source), "notes.txt"}


def test_the_stored_marker_still_opens(source, target):
    shutil.copytree(source, target)
    remove(source, commit(100) | commit(200))
    write_local(source, commit(300))
    assert "an instant of its own" in refusal(source, target)
    marker = (SAMPLES / "hudi-copy-1.json").read_text().replace("SOURCE", str(source))
    write_local(target.parent, {".trips.drover/hudi-copy.json": marker.encode()})
    table_copy(source, target)
    assert set(files_of(target)) == set(files_of(source))


def test_nothing_is_deleted_from_what_is_no_copy(source, target, tmp_path):
    table_copy(source, target)
    write_local(target, commit(250))
    write_local(source, commit(300))
    write_local(tmp_path / "other", {base_file(50): b"rows"})
    shutil.copytree(source, tmp_path / "warehouse/trips")
    before = files_of(tmp_path)
    assert "an instant of its own" in refusal(source, target)
    assert "an instant of its own" in refusal(target, source)
    assert "is no copy of this table" in refusal(source, tmp_path / "other")
    assert "another Hudi table" in refusal(source, tmp_path / "warehouse")
    assert files_of(tmp_path) == before


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        (instant(300, "clean", False, b"hdfs://old/trips/p=1/f"), "pending plan .hoodie/timeline/300.clean.requested"),
        ({PROPERTIES: b"hoodie.bootstrap.base.path=/elsewhere\n"}, "bootstrapped"),
        ({PROPERTIES: b"hoodie.table.version=10\n"}, "table version 10"),
    ],
)
def test_what_cannot_be_copied_is_refused_by_name(source, target, tree, words):
    write_local(source, tree)
    for path in tree:
        os.utime(source / path, (1e9, 1e9))
    assert words in refusal(source, target)
    assert not target.parent.exists()


def test_a_recent_plan_is_waited_for(source, target):
    write_local(source, instant(300, "clean", False, b"hdfs://old/trips/p=1/f"))
    with Process("table", "copy", "--json", source, target) as run:
        wait_for(lambda: "waiting for Hudi" in run.output(1), "drover does not wait", 60)
        write_local(source, {".hoodie/timeline/300_301.clean": b"done"})
        assert outcome(run.finish())["version"] == "300"


def test_the_timeline_comes_last_and_in_order(source, target):
    copied = [path for name, path in table_copy(source, target, "--verbose").events("action") if name == "copy"]
    assert copied[-7:] == [
        *(f".hoodie/timeline/{time}.deltacommit.{state}" for state in ("requested", "inflight") for time in (100, 200)),
        ".hoodie/timeline/100_101.deltacommit",
        ".hoodie/timeline/200_201.deltacommit",
        PROPERTIES,
    ]
    assert all(path.startswith(".hoodie/metadata/") for path in copied[-13:-7])


def test_a_clean_in_mid_run_starts_the_table_again(source, target):
    with stopped(source, target, at="table-fixed") as run:
        write_local(source, commit(300) | instant(400, "clean"))
        remove(source, [base_file(100), base_file(200)])
        assert outcome(run.finish())["version"] == "400"
    assert set(files_of(target)) == set(files_of(source))
