"""Open files, `_SUCCESS`, power cuts, and mtimes that say nothing."""

import os
import re

import pytest

from defaults.tools import BOB, dfs
from lab.places import digests_of
from snapshots.tools import contents, diff, rename, sync
from support.run import BUILD, SANITIZER_EXIT, copy, drover, killed_copy, verify
from support.trees import KIB, MIB, noise


@pytest.fixture(autouse=True)
def close_writers(stock):
    yield
    stock("close")


@pytest.mark.parametrize(("store", "env"), [("hdfs2", None), ("s3", None), ("local", BOB)])
def test_sync_copies_and_names_what_is_open_and_finish_refuses(stock, filled, place, store, env):
    source, target = filled("hdfs", {"done": b"1", "d/": None}), place(store)
    stock("open", f"{source.url}/d/log", size=10 * MIB, text="a")
    stock("open", f"{source.url}/d/left-out.tmp", text="b")
    dfs(source, ["-chown", "-R", "bob", ""])
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    arguments = ["--exclude", "*.tmp", source, target]
    first = sync(*arguments, env=env)
    assert (first.summary["files_open"], first.summary["files_copied"]) == (1, 2)
    assert f"{source.url}/d/log is open for writing" in first.err
    assert contents(target)["d/log"] == source.read()["d/log"]
    assert sync(*arguments, env=env).summary["files_open"] == 1
    refused = sync("--finish", *arguments, env=env, code=1)
    assert [path for _, path in refused.events("error") if path] == ["d/log"]
    stock("close")
    rename(stock, source, ("d/log", "d/closed"))
    sync("--finish", *arguments, env=env)
    assert contents(target) == {name: digest for name, digest in source.read().items() if ".tmp" not in name}


@pytest.mark.parametrize("words", ["copy", "copy --checksum", "copy --codec none", "distcp -update", "sync"])
def test_a_file_that_is_reopened_is_not_taken_for_unchanged(stock, filled, place, words):
    source, target = filled("hdfs", {"d/log": b"first"}), place("hdfs2")
    drover(*words.split(), source, target)
    stock("reopen", f"{source.url}/d/log", text=", and more")
    assert verify(source, target, code=3).summary["files_open"] == 1
    assert drover(*words.split(), "--json", source, target).summary["files_open"] == 1
    assert target.read() == digests_of({"d/log": b"first, and more"})
    assert "d/log is open for writing" in verify(source, target).err


def test_nor_is_one_that_is_named_by_itself_or_lies_in_a_snapshot(stock, filled, place, tmp_path):
    source, one, listed = filled("hdfs", {"log": b"first"}), place("local"), place("local")
    (tmp_path / "list").write_text("log\n")
    for _ in range(2):
        copy(f"{source.url}/log", f"{one.url}/")
        copy("--files-from", tmp_path / "list", source, listed)
        stock("close")
        stock("reopen", f"{source.url}/log", text="!")
    assert one.read() == listed.read() == digests_of({"log": b"first!"})
    stock("snap", source.url, text="s")
    assert copy(f"{source.url}/.snapshot/s", place("local")).summary["files_open"] == 1


def test_a_diff_brings_the_end_of_a_file_that_was_open_at_its_first_snapshot(stock, filled, place):
    source, target = filled("hdfs", {"other/x": b"1", "d/": None}), place("hdfs2")
    for name in ("log", "renamed", "deleted"):
        stock("open", f"{source.url}/d/{name}", size=100 * KIB, text=name)
    stock("snap", source.url, text="old")
    diff(f"{source.url}/.snapshot/old", target)
    stock("snap", target.url, text="old")
    stock("close")
    rename(stock, source, ("d/renamed", "moved"))
    source.remove("d/deleted")
    stock("snap", source.url, text="new")
    diff("-diff", "old", "new", source, target)
    assert target.read() == source.read()


PARTITIONS = {
    **{f"{folder}_SUCCESS": b"" for folder in ("", "p=1/", "p=2/")},
    **{f"p={p}/{below}part-{i}": noise(KIB, i) for p in (1, 2) for below in ("", "h=0/") for i in range(3)},
}
COMMANDS = ["copy", "copy --atomic", "copy --move", "distcp -update", "dfs -cp", "sync"]


@pytest.mark.engine
@pytest.mark.parametrize("words", COMMANDS)
def test_success_files_come_after_all_beneath_them(filled, place, words):
    source, target = filled("hdfs", PARTITIONS), place("local")
    target.parent.mkdir()
    data = len(PARTITIONS) - 3
    drover(*words.split(), source, f"file://{target.url}", at=f"published=kill@{data + 1}", code=-9)
    found = [name for name in target.read() if name in PARTITIONS]
    assert sum("part-" in name for name in found) == data
    assert "_SUCCESS" not in found
    assert any("_SUCCESS" in name for name in found)


@pytest.mark.parametrize("words", ["copy", "copy --codec keep --move", "copy --yarn", "distcp -update -i", "sync"])
def test_and_not_at_all_if_any_of_that_failed(filled, place, words, stand_in, tmp_path):
    source, target = filled("hdfs", PARTITIONS), place("s3")
    dfs(source, ["-chown", "-R", "bob", ""], ["-chmod", "000", "p=2/h=0/part-1"])
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    env = {**(stand_in.env if "yarn" in words else {}), **BOB}
    drover(*words.split(), source, target, env=env, code=25 if "distcp" in words else 1)
    assert [name for name in contents(target) if "_SUCCESS" in name] == ["p=1/_SUCCESS"]


def test_a_success_file_waits_for_the_end_of_a_file_that_no_diff_shows(stock, filled, place):
    source, target = filled("hdfs", {"a": b"1"}), place("local")
    stock("open", f"{source.url}/part", size=100 * KIB, text="a")
    sync(source, target)
    stock("close")
    stock("append", f"{source.url}/part", text="")
    source.write({"_SUCCESS": b""})
    copied = [path for name, path in sync("--verbose", source, target).events("action") if name == "copy"]
    assert (copied[-1], target.read()) == ("_SUCCESS", source.read())


def traced(tmp_path, *arguments):
    """The calls that publish and flush, in order, with their paths."""
    options = ["-f", "-y", "-qq", "-o", tmp_path / "trace", "-e", "trace=rename,renameat,renameat2,fsync,syncfs"]
    env = {"ASAN_OPTIONS": f"detect_leaks=0:exitcode={SANITIZER_EXIT}"}  # it cannot look for leaks while it is traced
    drover(*options, BUILD / "drover", *arguments, program="/usr/bin/strace", env=env)
    trace = re.sub(r"AT_FDCWD(<[^>]*>)?, |(?<=rename)at2?", "", (tmp_path / "trace").read_text())
    return re.findall(r'(rename|fsync|syncfs)\((?:\d+<|"[^"]*", ")([^>"]*)', trace)


@pytest.mark.one_process
@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("command", ["copy", "sync"])
def test_a_disk_is_flushed_in_batches_before_a_marker_and_before_the_end(filled, place, tmp_path, command, count):
    source, target = filled("hdfs", {f"d/f{i}": b"1" for i in range(count)}), place("local")
    calls = traced(tmp_path, command, source, target)
    published = [i for i, (call, path) in enumerate(calls) if call == "rename" and "/data/d/f" in path]
    markers = [i for i, (call, path) in enumerate(calls) if call == "rename" and path.endswith("drover-sync.json")]
    afterwards = calls[published[-1] : markers[-1] if markers else None]
    flushed = {path for call, path in afterwards if call == "fsync"}
    wanted = {f"{target.url}/d", *(f"{target.url}/d/f{i}" for i in range(count))}
    assert len(published) == count
    assert flushed >= wanted if count == 3 else any(call == "syncfs" for call, _ in afterwards)
    assert sum(call != "rename" for call, _ in calls) < 100


@pytest.mark.parametrize("words", ["copy", "copy --codec gz", "distcp -update -skipcrccheck"])
def test_after_a_power_cut_size_and_mtime_are_not_trusted(filled, place, words):
    source, target = filled("hdfs", {f"f{i}": noise(KIB, i) for i in range(4)}), place("local")
    arguments = [*words.split(), source, f"file://{target.url}"]
    drover(*arguments, at="published=kill@4", code=-9)
    wanted, lost = {k: v for k, v in target.read().items() if ".drover" not in k}, next(target.path.glob("f*"))
    status = lost.stat()
    lost.write_bytes(bytes(status.st_size))
    os.utime(lost, ns=(status.st_atime_ns, status.st_mtime_ns))
    drover(*arguments)
    assert (target.read(), target.litter()) == (wanted, [])


def test_what_was_flushed_before_the_dead_run_is_not_read_again(filled, place):
    source, target = filled("local", {"old": b"1"}), place("local")
    copy(source, target)
    os.utime(target.path / "old", ns=(10**9, (source.path / "old").stat().st_mtime_ns))
    source.write({"new": b"2"})
    killed_copy(source, target, at="published")
    (flushed,) = target.parent.glob(".data.drover/run-*/flushed")
    os.utime(flushed, ns=(0, (target.path / "old").stat().st_ctime_ns + 1))
    assert copy(source, target).summary["files_skipped"] == 2
    assert (target.path / "old").stat().st_atime_ns == 10**9


@pytest.mark.parametrize("times", [(-5 * 10**9, -9 * 10**9), (-(10**9), 0), (10**18 + 1000, 10**18 + 2000)])
@pytest.mark.parametrize("store", ["hdfs", "s3"])
def test_an_mtime_that_the_destination_cannot_hold_hides_no_edit(filled, place, store, times):
    source, target = filled("local", {}), place(store)
    for text, mtime in zip((b"one", b"two"), times, strict=True):
        source.write({"f": text})
        os.utime(source.path / "f", ns=(mtime, mtime))
        assert copy(source, target).summary["files_copied"] == 1
        assert target.read() == source.read()
    assert copy(source, target).summary["files_copied"] == 0


def test_a_list_of_failures_that_cannot_be_written_names_the_cause(filled):
    source, target = filled("local", {"f": b"1"}), filled("local", {"f/": None})
    assert "/dev/full: No space left on device" in copy("--failed-list", "/dev/full", source, target, code=1).err


@pytest.mark.parametrize("words", ["dfs -getmerge", "dfs -get", "distcp -atomic"])
def test_hadoops_commands_flush_a_disk_too(filled, place, tmp_path, words):
    source, target = filled("hdfs", {"f": b"1"}), place("local")
    target.parent.mkdir()
    calls = traced(tmp_path, *words.split(), source, f"file://{target.url}")
    last = max(i for i, (call, _) in enumerate(calls) if call == "rename")
    assert {("fsync", target.url), ("fsync", str(target.parent))} <= set(calls[last:])


@pytest.mark.parametrize("options", [[], ["--atomic"]])
def test_a_success_file_waits_for_the_deletes_beneath_it(filled, options):
    source, target = filled("local", {"p/new": b"1", "p/_SUCCESS": b""}), filled("local", {"p/stale": b"2"})
    killed_copy("--delete", *options, source, target, at="deleting")
    assert target.read() == digests_of({"p/new": b"1", "p/stale": b"2"})
    copy("--delete", *options, source, target)
    assert target.read() == source.read()
