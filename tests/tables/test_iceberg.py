"""Iceberg tables, written and judged by pyiceberg."""

import gzip
import json
import os
import shutil
import stat

import pytest
from pyiceberg.table.statistics import StatisticsFile

from support import manual
from support.marks import long_except
from support.run import copy, drover
from tables.iceberg import (
    check_files,
    create,
    delete_by_equality,
    delete_by_position,
    edit_metadata,
    history,
    ids,
    load,
    local,
    newest,
    read_avro,
    rows,
)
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


@pytest.fixture
def source(tmp_path):
    return tmp_path / "old/orders"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "a longer path/new/orders"


@pytest.fixture
def table(source):
    """Rows 1, 3, 4 and 6, after two appends and a position delete."""
    made = create(source)
    made.append(rows(1, 2, 3))
    made.append(rows(4, 5, 6))
    delete_by_position(made, {2, 5})
    return made


def expect_copy(table, source, result):
    expected, location = history(table), outcome(result)["metadata_location"]
    with hidden(source):
        check_files(location, source)
        assert history(load(location)) == expected
    return load(location)


def expire_all_but_the_last(table):
    """pyiceberg leaves the files, so this removes them as Spark does."""

    def needed():
        manifests = [each for snapshot in table.snapshots() for each in snapshot.manifests(table.io)]
        files = {entry.data_file.file_path for each in manifests for entry in each.fetch_manifest_entry(table.io)}
        return files | {each.manifest_path for each in manifests} | {each.manifest_list for each in table.snapshots()}

    before = needed()
    table.maintenance.expire_snapshots().by_ids([each.snapshot_id for each in table.snapshots()[:-1]]).commit()
    for url in before - needed():
        local(url).unlink()


@pytest.mark.parametrize("version", ["1", "2"])
def test_snapshots_branches_tags_and_statistics_survive(source, target, version):
    table = create(source, {"format-version": version, "write.data.path": f"file://{source}/files"}, partitioned=True)
    table.append(rows(1, 2, 3))
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "monday").create_branch(first, "audit").commit()
    table.append(rows(9), branch="audit")
    table.delete("id = 2")
    (source / "metadata/a.stats").write_bytes(b"PFA1")
    sizes = {"file_size_in_bytes": 4, "file_footer_size_in_bytes": 0, "blob_metadata": []}
    statistics = StatisticsFile(snapshot_id=first, statistics_path=f"file://{source}/metadata/a.stats", **sizes)
    table.update_statistics().set_statistics(statistics).commit()
    (source / "files/orphan.parquet").write_bytes(b"of a failed job")

    copied = expect_copy(table, source, table_copy(source, target))
    assert ids(copied) == [1, 3] and ids(copied, copied.refs()["audit"].snapshot_id) == [1, 2, 3, 9]
    assert copied.properties["write.data.path"] == f"file://{target}/files"
    assert copied.metadata.table_uuid == table.metadata.table_uuid and len(copied.metadata.statistics) == 1
    assert "files/orphan.parquet" not in files_of(target) and litter(target) == []
    assert table_verify(source, target).summary["files_equal"] == len(files_of(target))


@pytest.mark.parametrize(("kind", "bound_length"), [("parquet", None), ("parquet", 16), ("orc", None)])
def test_deleted_rows_stay_deleted(source, target, kind, bound_length):
    table = create(source)
    table.append(rows(*range(10_000)))
    table.append(rows(10_000, 10_001))
    delete_by_position(table, set(range(1, 10_001)), kind, bound_length)
    assert ids(expect_copy(table, source, table_copy(source, target))) == [0, 10_001]
    table_verify(source, target)


def test_position_deletes_in_avro_need_no_helper(source, target, tmp_path):
    """pyiceberg cannot apply these, and Spark's test does."""
    table = create(source)
    table.append(rows(1, 2))
    delete_by_position(table, {2}, "avro")
    check_files(outcome(table_copy(source, target, **without_helpers(tmp_path)))["metadata_location"], source)
    (deletes,), (data,) = target.glob("data/*.avro"), target.glob("data/*.parquet")
    assert read_avro(deletes)[0] == [{"file_path": f"file://{data}", "pos": 1}]


def test_equality_deletes_travel_as_they_are(table, source, target):
    deletes = delete_by_equality(table, 3)
    check_files(outcome(table_copy(source, target))["metadata_location"], source)
    assert (target / "data" / deletes.name).read_bytes() == deletes.read_bytes()


def test_without_the_helper_other_position_deletes_are_refused(table, source, target, tmp_path):
    assert "position deletes in Parquet, and drover-parquet" in refusal(source, target, **without_helpers(tmp_path))
    assert not target.parent.exists()


def test_a_later_run_brings_only_the_new_snapshot(table, source, target):
    planned = table_copy(source, target, "--dry-run")
    assert not target.parent.exists()
    assert sorted(planned.events("action")) == sorted(table_copy(source, target, "--verbose").events("action"))
    before = files_of(target)
    assert table_copy(source, target).summary["files_copied"] == 0
    table.append(rows(7))
    assert len(table_verify(source, target, code=3).events("difference")) == 4
    result = table_copy(source, target)
    assert result.summary["files_copied"] == 4 and before.items() <= files_of(target).items()
    assert ids(expect_copy(table, source, result)) == [1, 3, 4, 6, 7]


def test_a_plain_copy_warns_and_is_then_put_right(table, source, target):
    assert copy(source, target).err.count("will go on naming the source's files") == 1
    assert {name for name, _ in table_verify(source, target, code=3).events("difference")} == {"contents"}
    expect_copy(table, source, table_copy(source, target))


def test_files_that_were_moved_unchanged_are_read_where_they_lie(table, source, target, tmp_path):
    shutil.copytree(source, tmp_path / "backup")
    with hidden(source):
        result = table_copy(tmp_path / "backup", target)
    expect_copy(table, source, result)


def test_a_table_without_snapshots_is_copied(source, target):
    table = create(source)
    assert ids(expect_copy(table, source, table_copy(source, target))) == []


def test_a_hadoop_catalog_gets_its_hint_and_compressed_metadata(table, source, target):
    text = local(table.metadata_location).read_bytes()
    (source / "metadata/v12.gz.metadata.json").write_bytes(gzip.compress(text))
    assert expect_copy(table, source, table_copy(source, target)).metadata_location.endswith("/v12.gz.metadata.json")
    assert (target / "metadata/version-hint.text").read_text() == "12"


def test_the_catalog_decides_between_two_newest_files(table, source, target):
    current = local(table.metadata_location)
    shutil.copy(current, current.with_name(current.name[:6] + "00000000-0000-0000-0000-000000000000.metadata.json"))
    assert "only its catalog knows" in refusal(source, target)
    expect_copy(table, source, table_copy(source, target, "--metadata", table.metadata_location))


@pytest.mark.parametrize(
    "pattern", ["data/*-deletes.parquet", "data/0*.parquet", "metadata/*-m0.avro", "metadata/snap*"]
)
def test_verify_finds_a_damaged_file_and_copy_mends_it(table, source, target, pattern):
    table_copy(source, target)
    damaged = next(target.glob(pattern))
    damaged.write_bytes(damaged.read_bytes()[:-30] + bytes(30))
    assert [path for _, path in table_verify(source, target, code=3).events("difference")] == [
        str(damaged.relative_to(target))
    ]
    expect_copy(table, source, table_copy(source, target))


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"format-version": 3}, "format version 3"),
        ({"properties": {"encryption.key-id": "a"}}, "encryption"),
        ({"properties": {"write.data.path": "file:///elsewhere"}}, "write.data.path is file:///elsewhere"),
        ({"snapshots": [{"manifest-list": "file:///elsewhere/a.avro"}]}, "outside its location"),
        ({"snapshots": [{"manifest-list": "{location}/../a.avro"}]}, "outside its location"),
        ({"snapshots": [{"manifest-list": "{location}/metadata/gone.avro"}]}, "gone.avro belongs to the table"),
        ({"properties": {"write.data.path": "s3n://key:se/cret@bucket/a"}}, "is s3n://bucket/a, outside"),
        ({"snapshots": 7}, "not a list"),
    ],
)
def test_what_cannot_be_copied_is_refused_by_name(source, target, members, words):
    table = create(source)
    edit_metadata(table, **json.loads(json.dumps(members).replace("{location}", table.location())))
    assert words in refusal(source, target)
    assert not target.parent.exists()


def test_a_data_file_that_is_missing_or_cut_short_fails_the_copy(table, source, target):
    data = next(source.glob("data/0*.parquet"))
    data.write_bytes(data.read_bytes()[:-1])
    assert "but the table records" in refusal(source, target)
    data.unlink()
    assert f"{data.name} belongs to the table, and is missing" in refusal(source, target)
    assert not target.parent.exists()


def test_slips_change_nothing(table, source, target, tmp_path):
    location = outcome(table_copy(source, target))["metadata_location"]
    other = create(tmp_path / "other/orders")
    (tmp_path / "empty").mkdir()
    before = files_of(tmp_path)
    assert "a commit of its own" in refusal(target, source)
    assert "another Iceberg table" in refusal(tmp_path / "other/orders", target)
    assert "a later state" in refusal(source, target, "--metadata", table.metadata.metadata_log[-1].metadata_file)
    assert "not the directory of" in refusal(tmp_path / "empty", target)
    assert "No such file" in refusal(tmp_path / "mistyped", target)
    table_copy(source, source, code=2)
    table_copy(source, source / "inside", code=2)
    assert files_of(tmp_path) == before

    other.catalog.register_table("db.moved", location).append(rows(8))
    table.append(rows(7))
    before = files_of(target)
    assert "a commit of its own" in refusal(source, target)
    assert table_verify(source, target, code=3).events("difference") == [("version", "./")]
    assert files_of(target) == before


def test_a_copy_is_no_more_open_than_its_source(table, source, target):
    os.chmod(table_metadata := local(table.metadata_location), 0o640)
    os.chmod(source / "data", 0o700)
    (target / "data").mkdir(parents=True)
    table_copy(source, target)
    assert stat.S_IMODE((target / "metadata" / table_metadata.name).stat().st_mode) == 0o640
    assert {path.stat().st_mode & 0o077 for path in target.glob("data/*")} == {0}


STEPS = ["table-fixed", "written", "table-data", "table-rewritten", "table-deletes", "table-rewritten@3"]
STEPS += ["table-manifests", "table-lists", "table-log"]


def test_a_reader_sees_a_whole_state_after_a_kill_at_each_step(table, source, tmp_path):
    earlier, old_location = ids(table), table.metadata_location
    table.append(rows(7, 8))
    delete_by_position(table, {1, 8})
    for step in STEPS:
        target = tmp_path / step / "orders"
        table_copy(source, target, "--metadata", old_location)
        killed(source, target, at=step)
        with hidden(source):
            assert ids(newest(target)) == ([3, 4, 6, 7] if step == "table-log" else earlier), step
        result = table_copy(source, target)
        check_files(outcome(result)["metadata_location"], source)
        with hidden(source):
            assert ids(newest(target)) == [3, 4, 6, 7] and litter(target) == [], step


def test_a_time_limit_leaves_the_rest_to_the_next_run(table, source, target):
    table_copy(source, target, "--stop-after", "1s", at="table-manifests=sleep:600000", code=5)
    assert newest(target) is None
    expect_copy(table, source, table_copy(source, target))


@pytest.mark.parametrize("step", ["table-fixed", "opened", "table-deletes", "table-manifests"])
def test_an_expiry_in_mid_run_starts_the_table_again(table, source, target, step):
    with stopped(source, target, "--workers", "1", at=step) as run:
        table.overwrite(rows(10))
        expire_all_but_the_last(table)
        result = run.finish()
    assert ids(expect_copy(table, source, result)) == [10]
    assert result.summary["errors"] == result.summary["files_failed"] == 0


@pytest.mark.engine
def test_each_copy_is_a_state_that_a_busy_writer_has_committed(source, target):
    table = create(source)
    seen = []
    with writing(lambda step: table.append(rows(step))) as done:
        while len(seen) < 3 or len(done) < 8:
            before = len(done)
            seen.append((before, outcome(table_copy(source, target))["metadata_location"]))
    with hidden(source):
        for before, location in seen:
            found = ids(load(location))
            assert found == list(range(len(found))) and len(found) >= before


@pytest.mark.parametrize("stores", long_except([["hdfs", "s3"], ["s3", "hdfs2", "s3"]], ["hdfs", "s3"]))
def test_a_table_goes_from_store_to_store(table, source, place, stores, tmp_path):
    last = source
    for each in map(place, stores):
        location = outcome(table_copy(last, each, "--report", tmp_path / "report.jsonl"))["metadata_location"]
        table_verify(last, each)
        assert table_copy(last, each).summary["files_copied"] == 0 and location.startswith(each.url)
        if last != source:
            last.remove()
        last = each
    expected = history(table)
    with hidden(source):
        assert history(load(location)) == expected
    assert (tmp_path / "report.jsonl").read_text().count("rewritten with") == 8


def test_a_user_needs_only_a_directory_of_their_own(table, source, filled):
    home, user = filled("hdfs", {}), {"env": {"HADOOP_USER_NAME": "analyst"}}
    assert "analyst" in refusal(source, home, **user)
    home.tool("dfs", "-chown", "analyst", home.path)
    table_copy(source, home, **user)
    table_verify(source, home, **user)


def test_readers_may_know_the_destination_by_another_url(table, source, target, tmp_path):
    (tmp_path / "mount").symlink_to(target.parent)
    result = table_copy(source, target, "--location", f"file://{tmp_path}/mount/orders/")
    assert expect_copy(table, source, result).location() == f"file://{tmp_path}/mount/orders"
    assert "must be a URL" in drover("table", "copy", source, target, "--location", "orders", code=2).err


def test_the_manual_can_be_followed(table, source, place, tmp_path):
    old, lake = place("hdfs"), place("s3")
    table_copy(source, f"{old.url}/warehouse/orders")
    stand_ins = {"hdfs://old": old.url, "s3a://lake": lake.url.replace("s3:", "s3a:")}
    assert set(manual.pages("tables")) == {"README.md", "docs/table-formats.md"}
    for page in manual.pages("tables"):
        manual.follow(page, "tables", tmp_path, stand_ins)
    assert any(name.endswith(".metadata.json") for name in lake.read())
