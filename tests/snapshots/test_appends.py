"""`sync` sends only the new end of a file that was appended to."""

import os

import pytest

from lab.places import digests_of
from snapshots.tools import KILLED, contents, diff, kill_at, rename, sync
from support.marks import long_except
from support.trees import KIB, MIB, noise

OLD, END = noise(300 * KIB + 1), noise(4 * MIB, 1)


@pytest.fixture
def grown(filled, place, tmp_path):
    """A source whose file has grown since it was synced, the target, and the name of that sync's snapshot."""

    def make(store, *options):
        source, target = filled("hdfs", {"log": OLD}, block=MIB), place(store)
        snapshot = sync(*options, source, target).summary["snapshot"]
        (tmp_path / "end").write_bytes(END)
        source.tool("dfs", "-appendToFile", tmp_path / "end", f"{source.path}/log")
        return source, target, snapshot

    return make


def in_snapshot(target, name):
    return target.judge("tree", f"{target.url}/.snapshot/{name}")["log"]["digest"]


@pytest.mark.parametrize(("store", "options"), [("hdfs2", ["--preserve"]), ("local", []), ("s3", [])])
@pytest.mark.one_process
def test_only_the_new_end_is_sent_where_the_target_can_append(grown, store, options):
    source, target, _ = grown(store, *options)
    assert sync(source, target).summary["bytes_resumed"] == (0 if store == "s3" else len(OLD))
    assert contents(target) == digests_of({"log": OLD + END})
    assert sync(source, target).summary["files_copied"] == 0


@pytest.mark.parametrize("point", long_except(["opened", "wrote@2", "copied", "recording"], "wrote@2"))
def test_a_killed_append_is_finished_and_the_targets_snapshots_stay_right(grown, point):
    source, target, first = grown("hdfs2", "--keep", "9")
    inode = target.inodes()["log"]["id"]
    sync(source, target, at=kill_at(point), code=KILLED)
    last = sync(source, target).summary["snapshot"]
    assert (contents(target), target.inodes()["log"]["id"]) == (source.read(), inode)
    assert in_snapshot(target, first) == digests_of({"log": OLD})["log"]
    assert in_snapshot(target, last) == source.read()["log"]
    sync("--finish", source, target)


def test_a_killed_append_to_a_disk_is_finished(grown):
    source, target, _ = grown("local")
    sync(source, target, at=kill_at("wrote@2"), code=KILLED)
    assert sync(source, target).summary["bytes_resumed"] > len(OLD)
    assert contents(target) == source.read()


def test_a_longer_file_with_another_start_is_replaced(grown):
    source, target, _ = grown("hdfs2")
    source.remove("log")
    source.write({"log": noise(len(OLD) + 5, 2)})
    assert sync(source, target).summary["bytes_resumed"] == 0
    assert contents(target) == source.read()


def test_a_hard_link_keeps_the_old_file(grown, tmp_path):
    source, target, _ = grown("local")
    os.link(target.path / "log", tmp_path / "yesterday")
    sync(source, target)
    assert (contents(target), (tmp_path / "yesterday").read_bytes()) == (source.read(), OLD)


def test_no_new_end_goes_into_a_copy_that_is_more_open_than_its_source(grown):
    source, target, _ = grown("local")
    source.tool("dfs", "-chmod", "600", f"{source.path}/log")
    sync(source, target, at=kill_at("wrote@2"), code=KILLED)
    status = (target.path / "log").stat()
    assert status.st_size == len(OLD) or status.st_mode & 0o077 == 0
    sync(source, target)
    assert (contents(target), (target.path / "log").stat().st_mode & 0o777) == (source.read(), 0o600)


def rewrite(stock, place, name, text):
    stock("truncate", f"{place.url}/{name}", size=0)
    stock("append", f"{place.url}/{name}", text=text)


@pytest.mark.parametrize("store", long_except(["hdfs2", "local", "s3"], "hdfs2"))
def test_a_file_that_is_rewritten_to_its_old_size_is_copied(filled, place, stock, store):
    source, target = filled("hdfs", {"a": b"11", "b": b"22", "d/c": b"33", "same": b"44"}), place(store)
    sync(source, target)
    for name in ("a", "b", "d/c"):
        rewrite(stock, source, name, "xx")
    rename(stock, source, ("b", "e"), ("d", "f"))
    assert sync(source, target).summary["files_copied"] == 3
    assert contents(target) == digests_of({"a": b"xx", "e": b"xx", "f/c": b"xx", "same": b"44"})
    assert sync(source, target).summary["files_copied"] == 0
    rewrite(stock, source, "a", "yy")
    assert sync("-Ddrover.snapshot.trust.diff=true", source, target).summary["files_copied"] == 0


def test_distcp_copies_such_a_file_and_takes_it_back(filled, stock):
    source, target = filled("hdfs", {"a": b"11"}), filled("hdfs2", {"a": b"11"})

    def snapshot(name, *places):
        for place in places:
            place.tool("dfsadmin", "-allowSnapshot", place.path)
            place.tool("dfs", "-createSnapshot", place.path, name)

    snapshot("s1", source, target)
    rewrite(stock, source, "a", "xx")
    snapshot("s2", source)
    diff("-diff", "s1", "s2", source, target)
    assert contents(target) == digests_of({"a": b"xx"})
    snapshot("s2", target)
    rewrite(stock, target, "a", "yy")
    snapshot("s3", target)
    diff("-rdiff", "s3", "s2", source, target)
    assert contents(target) == digests_of({"a": b"xx"})
