"""`distcp`, as far as the recorded cases in parity/ cannot show it."""

import re
import signal

import pytest

from lab.places import digests_of
from support.run import Process, drover
from support.saved import as_saved
from support.trees import KIB, MIB, noise, simple


def distcp(*args, **options):
    return drover("distcp", *args, **options)


def test_block_sizes_may_differ(filled, place):
    source, destination = filled("hdfs", {"f": noise(3 * MIB)}, block=MIB), place("hdfs2")
    distcp("-Ddfs.blocksize=2097152", "-update", source, destination)
    assert destination.inodes()["f"]["block"] == 2 * MIB
    assert destination.read() == source.read()
    assert distcp("-update", "--json", source, destination).summary["files_skipped"] == 1


def test_bare_paths_are_on_the_default_file_system(filled, place):
    source, local = filled("hdfs", {"d/f": b"1"}), place("local")
    env = {"HADOOP_CONF_DIR": source.cluster.conf}
    distcp("-update", f"{source.path}/d", f"{source.path}/e", env=env)
    distcp(
        "-D",
        f"dfs.user.home.dir.prefix={source.parent}",
        "-update",
        "e/f",
        f"file://{local.path}/g",
        env={**env, "HADOOP_USER_NAME": "data"},
    )
    assert source.read() == digests_of({"d/f": b"1", "e/f": b"1"})
    assert local.read() == digests_of({"g": b"1"})


def counters(text):
    group = re.search(r"\tDistCp Counters\n((?:\t\t.*\n)+)", text)[1]
    return [line for line in group.split("\n") if not line.startswith("\t\tBandwidth in Bytes=")]


def test_counters_and_log_are_those_of_the_stock_tool(stock, filled, place):
    source, results = filled("hdfs", {"same": b"equal", "d/new": b"12", "edited": b"new"}), []
    for run in (lambda *args: stock.tool("distcp", *args)["err"], lambda *args: distcp(*args).err):
        target, log = filled("hdfs2", {"same": b"equal", "edited": b"older"}), place("local")
        said = run("-update", "-log", f"file://{log.path}", "-v", source.url, target.url)
        lines = (log.path / "part-m-00000").read_text().replace(target.url, "T").splitlines()
        results.append((counters(said), sorted(lines), (log.path / "_SUCCESS").exists()))
    assert results[1] == results[0]
    assert "\t\tFiles Skipped=1" in results[1][0]


def test_a_failed_file_is_logged_and_counted(filled, place):
    source, target, log = filled("hdfs", {"a": b"1", "secret": b"22"}), place("local"), place("local")
    source.tool("dfs", "-chmod", "600", f"{source.path}/secret")
    arguments = ["-i", "-log", f"file://{log.path}", source, f"file://{target.path}"]
    result = distcp(*arguments, env={"HADOOP_USER_NAME": "bob"}, code=25)
    assert {"\t\tFiles Failed=1", "\t\tBytes Failed=2"} <= set(counters(result.err))
    assert (log.path / "part-m-00000").read_text().startswith(f"FAIL: {source.url}/secret - ")
    assert (set(log.read()), set(target.read())) == ({"part-m-00000"}, {"a"})


def test_xtrack_writes_listings_that_hadoop_reads(stock, filled, place):
    source, target = filled("hdfs", {"d/a": b"1", "d-b": b"22"}), filled("hdfs2", {"extra": b"333"})
    distcp("-update", "-xtrack", track := place("hdfs"), source, target)
    sources, targets = (stock("listing", f"{track.url}/{side}_sorted.seq") for side in ("source", "target"))
    assert (list(sources), list(targets)) == (["/d", "/d-b", "/d/a"], ["/d", "/d-b", "/d/a", "/extra"])
    assert (sources["/d-b"][:3], targets["/d"][:3]) == ([f"{source.url}/d-b", False, 2], [f"{target.url}/d", True, 0])


def test_lists_and_filters_work_as_editors_save_them(filled, place, tmp_path):
    source, target = filled("hdfs", {"one/a": b"1", "one/a.tmp": b"2", "two/b": b"3", "three/c": b"4"}), place("hdfs2")
    (tmp_path / "list").write_bytes(as_saved(f"{source.url}/one", f"{source.url}/t?o"))
    (tmp_path / "filters").write_bytes(as_saved(r".*\.tmp", ".*/nothing"))
    distcp("-filters", tmp_path / "filters", "-f", f"file://{tmp_path}/list", target)
    assert target.read() == digests_of({"one/a": b"1", "two/b": b"3"})


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["-pugz"], "-pugz"),
        (["-m", "many"], "many"),
        (["-bandwidth", "fast"], "-bandwidth fast"),
        (["-filters", "bad"], "line 2"),
        (["-filters", "absent"], "absent"),
        (["-update", "-diff", "a/b", "c"], "two snapshots"),
        (["-tokenCacheFile", "x"], "-tokenCacheFile is not supported"),
        (["-Ddistcp.filters.class=com.example.Mine"], "com.example.Mine"),
        (["-Ddistcp.copy.listing.class=com.example.Mine"], "distcp.copy.listing.class"),
        (["file:///{a,b"], "{a,b"),
    ],
)
def test_a_bad_argument_is_named_before_anything_is_written(filled, place, tmp_path, options, named):
    source, target = filled("local", {"a": b"1"}), place("local")
    (tmp_path / "bad").write_text("fine\n(unclosed\n")
    assert named in distcp(*options, f"file://{source.path}", f"file://{target.path}", cwd=tmp_path, code=255).err
    assert not target.parent.exists()


def test_bandwidth_holds_for_small_files(filled, place):
    source, target = filled("local", {f"f{i}": noise(8 * KIB, i) for i in range(128)}), place("local")
    assert distcp("-m", "2", "-bandwidth", "0.25", f"file://{source.path}", f"file://{target.path}").seconds > 1.5
    assert target.read() == source.read()


@pytest.mark.engine
def test_a_killed_append_leaves_a_prefix_that_the_rerun_extends(filled):
    whole = noise(6 * MIB)
    source, target = filled("hdfs", {"f": whole}), filled("hdfs2", {"f": whole[:1000]}, block=MIB)
    inode = target.inodes()["f"]["id"]
    distcp("-update", "-append", source, target, at="wrote=kill@3", code=-signal.SIGKILL)
    summary = distcp("-update", "-append", "--json", source, target).summary
    assert 1000 <= summary["bytes_resumed"] < len(whole)
    assert (target.read(), target.inodes()["f"]["id"], target.litter()) == (source.read(), inode, [])


@pytest.mark.parametrize(("store", "point"), [("hdfs2", "published@2"), ("hdfs2", "staged"), ("s3", "prepared@2")])
def test_a_killed_atomic_copy_shows_nothing_and_is_finished(filled, place, store, point):
    source, target = filled("hdfs", simple()), place(store)
    distcp("-atomic", source, target, at=point.replace("@", "=kill@") if "@" in point else f"{point}=kill", code=-9)
    assert [name for name in target.read() if not name.endswith("/") and ".drover" not in name] == []
    distcp("-atomic", source, target)
    assert target.read() == source.read()
    assert [name for name in target.stamps() if not name.startswith("data/") or ".drover" in name] == []
    distcp("-atomic", source, target, code=255)


def test_a_failed_atomic_copy_leaves_nothing_and_two_do_not_mix(filled, place):
    source, target = filled("hdfs", simple()), place("hdfs2")
    with Process("distcp", "-atomic", source, target, at="staged=stop") as first:
        first.await_stop()
        assert f"locked by process {first.child.pid}" in distcp("-atomic", source, target, code=25).err
    distcp("-atomic", source, target, at="staged=error", code=25)
    assert target.stamps() == {}
