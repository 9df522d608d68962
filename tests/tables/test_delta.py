"""Delta tables, written and judged by deltalake."""

import json
import shutil
import uuid

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tables.tools import (
    files_of,
    hidden,
    killed,
    litter,
    outcome,
    refusal,
    stopped,
    table_copy,
    table_verify,
    without_helpers,
    writing,
)


def append(folder, *ids, mode="append"):
    rows = pa.table({"id": pa.array(ids, pa.int64()), "kind": [f"k {n % 2}%" for n in ids]})
    write_deltalake(
        folder, rows, mode=mode, partition_by=["kind"], configuration={"delta.enableChangeDataFeed": "true"}
    )


def ids(folder, version=None):
    return sorted(DeltaTable(folder, version).to_pyarrow_table(engine="datafusion")["id"].to_pylist())


def commit(folder, *actions):
    """By hand, for what deltalake does not write."""
    version = max(int(path.stem) for path in folder.glob("_delta_log/*.json")) + 1
    (folder / f"_delta_log/{version:020}.json").write_text("".join(json.dumps(each) + "\n" for each in actions))


def clean_log(folder):
    """Leaves a checkpoint of the last version, and no commit before it."""
    table = DeltaTable(folder)
    table.create_checkpoint()
    for version in range(table.version()):
        (folder / f"_delta_log/{version:020}.json").unlink(missing_ok=True)


def vacuum(folder):
    DeltaTable(folder).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)


def added(path, **more):
    return {"add": {"path": path, "size": 1, "partitionValues": {}, "modificationTime": 0, "dataChange": True, **more}}


@pytest.fixture
def source(tmp_path):
    """Version 2, with the rows 1, 3 and 4."""
    append(folder := tmp_path / "old/events", 1, 2)
    append(folder, 3, 4)
    DeltaTable(folder).delete("id = 2")
    return folder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "new/events"


def test_versions_and_change_data_travel(source, target):
    DeltaTable(source).update({"id": "5"}, predicate="id = 4")
    DeltaTable(source).create_checkpoint()
    expected = files_of(source)
    (source / "uncommitted.parquet").write_bytes(b"half")
    assert outcome(table_copy(source, target))["version"] == "3"
    assert set(files_of(target)) == set(expected) and litter(target) == []
    with hidden(source):
        assert [ids(target, version) for version in range(4)] == [[1, 2], [1, 2, 3, 4], [1, 3, 4], [1, 3, 5]]
        changes = pa.table(DeltaTable(target).load_cdf(starting_version=3).read_all())
        assert sorted(changes["id"].to_pylist()) == [4, 5]
    assert table_copy(source, target).summary["files_copied"] == 0
    table_verify(source, target)
    append(source, 6)
    assert len(table_verify(source, target, code=3).events("difference")) == 2
    assert table_copy(source, target).summary["files_copied"] == 2


def test_a_cleaned_log_and_vacuumed_files_are_no_obstacle(source, target, tmp_path):
    vacuum(source)
    clean_log(source)
    append(source, 5)
    assert "checkpoint in Parquet, and drover-parquet" in refusal(source, target, **without_helpers(tmp_path))
    table_copy(source, target)
    with hidden(source):
        assert ids(target) == [1, 3, 4, 5]
    next(source.glob("kind*0*/*.parquet")).unlink()
    assert "belongs to the table, and is missing" in refusal(source, target)


def test_a_deletion_vector_travels(source, target):
    """Spark's test reads real ones."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    name = uuid.uuid4()
    words = [int.from_bytes(name.bytes[at : at + 4]) for at in range(0, 16, 4)]
    encoded = "".join(digits[word // 85**power % 85] for word in words for power in range(4, -1, -1))
    (source / "a").write_bytes(b"1")
    commit(source, added("a", deletionVector={"storageType": "u", "pathOrInlineDv": "xy" + encoded}))
    assert f"xy/deletion_vector_{name}.bin belongs to the table" in refusal(source, target)
    (source / "xy").mkdir()
    (source / f"xy/deletion_vector_{name}.bin").write_bytes(b"vector")
    table_copy(source, target)
    assert (target / f"xy/deletion_vector_{name}.bin").read_bytes() == b"vector"


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (added("file:/elsewhere/a"), "shallow clone"),
        (added("a", deletionVector={"storageType": "p", "pathOrInlineDv": "file:/elsewhere/a"}), "shallow clone"),
        (added("%2E%2E/a"), "not a path inside the table"),
        ({"protocol": {"minReaderVersion": 3, "readerFeatures": ["teleport"]}}, "unknown reader feature teleport"),
        ({"protocol": {"minReaderVersion": 3, "writerFeatures": ["catalogManaged"]}}, "catalogManaged"),
        ({"protocol": {"minReaderVersion": 4}}, "reader version 4"),
        ([], "no JSON object"),
    ],
)
def test_what_cannot_be_copied_is_refused_by_name(source, target, action, words):
    commit(source, action)
    assert words in refusal(source, target)
    assert not target.parent.exists()


def test_an_absolute_path_that_only_a_checkpoint_has_is_refused(source, target):
    commit(source, added("file:///elsewhere/a", partitionValues={"kind": "a"}))
    append(source, 5)
    clean_log(source)
    assert "shallow clone" in refusal(source, target)


def test_a_gap_in_the_log_is_refused(source, target):
    (source / f"_delta_log/{1:020}.json").unlink()
    assert "neither the commit nor a checkpoint of version 1" in refusal(source, target)


def test_a_destination_with_its_own_history_is_left_alone(source, target, tmp_path):
    table_copy(source, target)
    shutil.copytree(target, tmp_path / "behind")
    append(source, 5)
    assert "at version 3, and the source at 2" in refusal(target, source)
    append(target, 6)
    before = files_of(target)
    assert "a commit of its own" in refusal(source, target)
    assert files_of(target) == before
    clean_log(source)
    assert "no longer has" in refusal(source, tmp_path / "behind")
    shutil.rmtree(tmp_path / "behind/_delta_log")
    table_copy(source, tmp_path / "behind")
    assert ids(tmp_path / "behind") == [1, 3, 4, 5]


def test_a_reader_sees_a_version_of_the_source_after_a_kill_at_each_step(source, tmp_path):
    DeltaTable(source).create_checkpoint()
    expected = [ids(source, version) for version in range(3)]
    files = len(files_of(source)) - 1  # but for _last_checkpoint
    versions = set()
    for step in ["table-data", *(f"published@{count}" for count in range(files - 4, files + 1)), "table-rewritten"]:
        target = tmp_path / step / "events"
        killed(source, target, at=step)
        with hidden(source):
            if list(target.glob("_delta_log/*.json")):
                versions.add(version := DeltaTable(target).version())
                assert ids(target) == expected[version], step
        table_copy(source, target)
        assert set(files_of(target)) == set(files_of(source)) and litter(target) == [], step
    assert versions == {0, 1, 2}


@pytest.mark.parametrize("step", ["table-fixed", "opened"])
def test_a_vacuum_in_mid_run_starts_the_table_again(source, target, step):
    with stopped(source, target, "--workers", "1", at=step) as run:
        append(source, 10, mode="overwrite")
        vacuum(source)
        assert run.finish().summary["errors"] == 0
    with hidden(source):
        assert ids(target) == [10]


@pytest.mark.engine
def test_each_copy_is_a_version_that_a_busy_writer_has_committed(source, target):
    def write(step):
        append(source, 10 + step)
        if step % 4 == 3:
            DeltaTable(source).create_checkpoint()

    runs = 0
    with writing(write) as done:
        while (runs := runs + 1) <= 3 or len(done) < 8:
            before = len(done)
            version = int(outcome(table_copy(source, target))["version"])
            assert version >= 2 + before and ids(target) == [1, 3, 4, *range(10, 8 + version)]
