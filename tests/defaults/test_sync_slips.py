"""A slip with `sync` or `--delete` never costs the better copy."""

import json
import os
import uuid

import pytest

from defaults.tools import BOB, attributes, dfs
from lab.places import digests_of
from snapshots.tools import KILLED, contents, kill_at, rename, snapshots, sync
from support.run import SAMPLES, copy, submit, verify

TREE = {"a": b"old", "d/b": b"2"}
every_target = pytest.mark.parametrize("store", ["hdfs2", "local", "s3"])


@pytest.fixture
def synced(filled, place):
    def make(store, *options):
        source, target = filled("hdfs", TREE), place(store)
        sync(*options, source, target)
        return source, target

    return make


@every_target
def test_a_forgotten_sync_after_the_cut_over_is_refused(stock, synced, store):
    source, target = synced(store, "--finish")
    target.write({"a": b"written after the cut-over"})
    wanted = contents(target)
    refused = sync(source, target, code=1)
    assert "was finished at" in refused.err
    assert "--reconcile" in refused.err
    again = sync("--finish", source, target).summary
    assert (bool(again["finished_before"]), again["files_copied"], again["snapshot"]) == (True, 0, None)
    assert (contents(target), snapshots(stock, source)) == (wanted, None)
    sync("--reconcile", source, target)
    sync(source, target)
    assert contents(target) == source.read()


def test_a_finish_takes_back_only_the_permission_that_sync_gave(stock, filled, place):
    source, target = filled("hdfs", {"a": b"1"}), place("hdfs2")
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    sync(source, target)
    assert len(snapshots(stock, target)) == 1
    sync("--finish", source, target)
    assert (snapshots(stock, source), snapshots(stock, target)) == ([], None)


def test_a_finish_that_is_killed_is_finished_by_the_next(stock, synced):
    source, target = synced("hdfs2")
    sync("--finish", source, target, at=kill_at("pruning@2"), code=KILLED)
    sync(source, target, code=1)
    sync("--finish", source, target)
    assert (snapshots(stock, source), snapshots(stock, target)) == (None, None)


@pytest.mark.parametrize("options", [[], ["--finish"]])
def test_swapped_operands_are_refused_until_a_fail_back_is_asked_for(stock, synced, options):
    one, other = synced("hdfs2", *options)
    one.write({"a": b"newer"})
    stamps = one.inodes()
    assert f"direction on record is from {one.url} to {other.url}" in sync(other, one, code=1).err
    assert (one.inodes(), one.litter()) == (stamps, [])
    sync("--reconcile", other, one)
    other.write({"c": b"3"})
    sync(other, one)
    assert one.read() == digests_of({**TREE, "c": b"3"})
    sync(one, other, code=1)
    sync("--reconcile", one, other)
    assert "direction on record" in sync(other, one, code=1).err


@every_target
def test_a_first_sync_replaces_no_newer_file(stock, filled, store):
    source = filled("hdfs", {**TREE, "same": b"s", "new": b"n"})
    target = filled(store, {"a": b"new", "d/b": b"longer", "same": b"s"})
    before = target.read()
    found = sync(source, target, code=1).events("difference")
    assert found == [("checksum", "a"), ("size", "d/b")]
    assert (target.read(), snapshots(stock, source), target.litter()) == (before, None, [])
    source.write(TREE)
    sync(source, target)
    assert contents(target) == source.read()


@every_target
@pytest.mark.parametrize("command", ["copy", "sync"])
def test_a_source_without_files_deletes_nothing(synced, store, command):
    source, target = synced(store)
    source.remove("a")
    source.remove("d/b")
    run, options = (copy, ["--delete"]) if command == "copy" else (sync, [])
    for more in [[], ["--reconcile"]] if command == "sync" else [[]]:
        refused = run(*options, *more, source, target, code=1)
        assert (refused.summary["stopped_by"], "--max-delete N" in refused.err) == ("empty-source", True)
    run(*options, "--max-delete", "1", source, target, code=1)
    assert contents(target) == digests_of(TREE)
    assert run(*options, "--max-delete", "2", source, target).summary["files_deleted"] == 2


def test_a_list_of_paths_does_not_get_round_that(filled, tmp_path):
    source, target = filled("local", {}), filled("local", TREE)
    (tmp_path / "list").write_text("a\nd\n")
    copy("--delete", "--files-from", tmp_path / "list", source, target, code=1)
    assert target.read() == digests_of(TREE)
    assert copy("--delete", source, filled("local", {})).summary["files_deleted"] == 0


def test_deletes_at_the_root_of_a_bucket_need_a_limit(filled, minio):
    source, bucket = filled("hdfs", TREE), f"root-{uuid.uuid4().hex[:12]}"
    minio.create_bucket(Bucket=bucket)
    minio.put_object(Bucket=bucket, Key="theirs", Body=b"1")
    assert "--max-delete" in copy("--delete", source, f"s3://{bucket}", code=2).err
    assert "--max-delete" in sync("--reconcile", source, f"s3://{bucket}/", code=2).err
    assert [row["Key"] for row in minio.list_objects_v2(Bucket=bucket)["Contents"]] == ["theirs"]
    assert copy("--delete", "--max-delete", "1", source, f"s3://{bucket}").summary["files_deleted"] == 1
    for key in TREE:
        minio.delete_object(Bucket=bucket, Key=key)
    minio.delete_bucket(Bucket=bucket)


def test_a_target_remembers_keep_and_preserve_until_they_are_named(stock, synced):
    source, target = synced("hdfs2", "--keep", "3", "--preserve")
    for _ in range(3):
        sync(source, target)
    assert (len(snapshots(stock, source)), len(snapshots(stock, target))) == (3, 3)
    sync("--keep", "2", source, target)
    source.write({"last": b"1"})
    dfs(source, ["-chown", "alice:fin", "last"])
    sync(source, target)
    assert (len(snapshots(stock, target)), attributes(stock, target)["data/last"]["owner"]) == (2, "alice")
    sync("--preserve=none", source, target)
    source.write({"later": b"1"})
    dfs(source, ["-chown", "alice:fin", "later"])
    sync("--finish", source, target)
    assert attributes(stock, target)["data/later"]["owner"] != "alice"


@pytest.mark.parametrize("sample", ["sync-1-preserve.json", "sync-2.json"])
def test_a_target_of_each_release_keeps_its_restore_points_and_its_owners(stock, synced, place, sample):
    source, target = synced("local", "--preserve")
    path = target.parent / ".data.drover/drover-sync.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"keep": 3}))  # as 0.1.0 allowed for a disk
    sync(source, target)
    now, stored = json.loads(path.read_text()), json.loads((SAMPLES / sample).read_text())
    path.write_text(json.dumps(stored | {key: now[key] for key in ("tag", "source", "to", "stamp", "length")}))
    source.write({"last": b"1"})
    dfs(source, ["-chown", "alice:fin", "last"])
    sync(source, target)
    assert len(snapshots(stock, source)) == 3
    copy("--preserve", target, back := place("hdfs"))
    assert attributes(stock, back)["data/last"]["owner"] == "alice"


@pytest.mark.parametrize("store", ["local", "s3"])
def test_what_others_did_to_a_target_without_snapshots_is_noticed(stock, synced, store):
    source, target = synced(store)
    target.write({"a": b"own", "c": b"theirs"})
    source.write({"a": b"changed", "c": b"ours"})
    wanted = contents(target)
    assert set(sync(source, target, code=1).events("difference")) == {("changed", "a"), ("extra", "c")}
    assert contents(target) == wanted
    sync("--reconcile", source, target)
    target.remove("d/b")
    target.write({"a": b"CHANGED", "harmless": b"1"})
    assert set(sync(source, target, code=1).events("difference")) == {("changed", "a"), ("missing", "d/b")}
    sync("--reconcile", source, target)
    target.write({"a": b"changed", "harmless": b"1"})
    rename(stock, source, ("d", "e"))
    sync(source, target)
    assert contents(target) == {**source.read(), **digests_of({"harmless": b"1"})}


def test_a_deleted_directory_does_not_take_others_files_with_it(synced):
    source, target = synced("local")
    target.write({"d/theirs": b"1"})
    source.remove("d")
    assert sync(source, target, code=1).events("difference") == [("extra", "d/theirs")]
    assert "d/theirs" in target.read()


def test_filters_that_take_nothing_are_a_failure(stock, synced, place, tmp_path):
    source, target = synced("hdfs2")
    (tmp_path / "empty").touch()
    for result in (
        verify("--include", "*.parqet", source, target, code=1),
        verify("--files-from", tmp_path / "empty", source, target, code=1),
        sync("--finish", "--include", "*.parqet", source, target, code=1),
        copy("--exclude", "*", source, place("local"), code=1),
        copy("--codec", "gz", "--include", "*.parqet", source, place("local"), code=1),
    ):
        assert result.summary["stopped_by"] == "nothing-selected"
    assert len(snapshots(stock, source)) == 1
    copy("--files-from", tmp_path / "empty", source, target)


def test_a_glob_that_starts_with_the_source_is_refused(filled, place):
    source, target = filled("local", {"logs/secret": b"1", "a": b"2"}), place("local")
    assert "write --exclude /logs" in copy("--exclude", f"{source.url}/logs", source, target, code=2).err
    assert "write --exclude /logs" in copy("--exclude", "data/logs", "data/", target, cwd=source.parent, code=2).err
    assert target.read() == {}
    assert "matches nothing" in copy("--exclude", "/lgos/*", "--exclude", "/logs", source, target).err
    assert target.read() == digests_of({"a": b"2"})


def test_the_library_has_the_same_guards(filled):
    source, target = filled("local", {}), filled("local", TREE)
    settings = {"source": source, "destination": target, "delete": "true", "preserve": "true"}
    assert submit("copy", settings, code=1)["stopped_by"] == "empty-source"
    assert target.read() == digests_of(TREE)


@pytest.mark.long
def test_excluded_files_are_spared_in_a_huge_directory_that_is_deleted(stock, synced):
    source, target = synced("local", "--exclude", "*.tmp")
    for i in range(100_001):  # links, which are quick to make and count as no change
        os.symlink("b", target.path / f"d/{i}")
    target.write({"d/theirs.tmp": b"1"})
    source.remove("d")
    sync("--exclude", "*.tmp", source, target)
    assert target.read() == digests_of({"a": b"old", "d/theirs.tmp": b"1"})


def test_a_directory_that_cannot_be_read_is_no_file_and_no_failure(filled):
    source, target = filled("hdfs", {".Trash/x": b"1", "a": b"2"}), filled("local", {"a": b"2"})
    dfs(source, ["-chmod", "700", ".Trash"])
    arguments = ["--delete", "--files-from", target.parent / "list", source, target]
    (target.parent / "list").write_text("gone\n")
    target.write({"gone": b"3"})
    assert copy(*arguments, env=BOB).summary["files_deleted"] == 1
    source.remove("a")
    target.write({"gone": b"3"})
    assert copy(*arguments, env=BOB, code=1).summary["stopped_by"] == "empty-source"
