"""`distcp -diff`, as far as the recorded cases cannot show it."""

import json

import pytest

from snapshots.tools import KILLED, diff, kill_at, rename, swap
from support.run import SAMPLES, Process, drover
from support.trees import MIB, noise

pytestmark = pytest.mark.engine

TREE = {"a/one": b"1", "a/sub/x": b"x", "b/two": b"2", "gone/y": b"y", "grown": noise(MIB)}


@pytest.fixture
def mirror(stock, filled):
    def make(tree=TREE, store="hdfs"):
        pair = filled(store, tree), filled("hdfs2", tree)
        for side in pair:
            stock("snap", side.url, text="s1")
        return pair

    return make


def change(stock, source):
    swap(stock, source, "a", "b")
    stock("rm", f"{source.url}/gone")
    source.write({"gone": b"now a file", "b/sub/new": b"3"})
    stock("append", f"{source.url}/grown", text="tail")
    stock("snap", source.url, text="s2")


@pytest.mark.parametrize(
    "point", ["planned", "parked@2", "parked@3", "placed", "placed@2", "prepared", "copied", "purged", "recorded"]
)
def test_the_same_command_finishes_after_a_kill(stock, mirror, point):
    source, target = mirror()
    inode = target.inodes()["a/sub/x"]["id"]
    change(stock, source)
    diff("-diff", "s1", "s2", source, target, at=kill_at(point), code=KILLED)
    diff("-diff", "s1", "s2", source, target)
    assert (target.read(), target.inodes()["b/sub/x"]["id"]) == (source.read(), inode)
    assert target.litter() == [".data.drover/", ".data.drover/drover-diff.json"]


def test_nothing_parked_is_lost_when_a_copy_fails(stock, mirror):
    source, target = mirror()
    before = {digest for name, digest in target.read().items() if name != "grown"}
    change(stock, source)
    diff("-diff", "s1", "s2", source, target, at="opened=error", code=25)
    assert before <= set(target.read().values())


def test_a_grown_file_sends_only_its_tail(stock, mirror):
    source, target = mirror()
    change(stock, source)
    summary = diff("-append", "-diff", "s1", "s2", source, target).summary
    assert (summary["bytes_copied"] - summary["bytes_resumed"], summary["renamed"]) == (15, 2)
    assert target.read() == source.read()


def test_a_repeated_diff_does_not_swap_back(stock, mirror):
    source, target = mirror()
    change(stock, source)
    diff("-diff", "s1", "s2", source, target)
    assert "applied already" in diff("-diff", "s1", "s2", source, target, code=25).err
    for _ in range(2):
        stock("snap", target.url, text="s1")
        assert diff("-diff", "s1", "s2", source, target).summary["files_copied"] == 0
        assert target.read() == source.read()


def test_overlapping_runs_are_locked_out(stock, mirror):
    source, target = mirror()
    change(stock, source)
    with Process("distcp", "-update", "-diff", "s1", "s2", source, target, at="placed=stop") as first:
        first.await_stop()
        assert f"process {first.child.pid}" in diff("-diff", "s1", "s2", source, target, code=25).err
        first.finish()
    assert target.read() == source.read()


def test_the_stock_tool_and_drover_take_turns(stock, mirror):
    source, target = mirror()
    for n in range(1, 4):
        swap(stock, source, "a", "b")
        source.write({f"a/new{n}": b"1"})
        stock("snap", source.url, text=f"s{n + 1}")
        arguments = ["distcp", "-update", "-diff", f"s{n}", f"s{n + 1}", source.url, target.url]
        assert (drover(*arguments).code if n % 2 else stock.tool(*arguments)["code"]) == 0
        assert target.read() == source.read()
        stock("snap", target.url, text=f"s{n + 1}")


def test_a_report_of_several_pages(stock, judge, mirror):
    source, target = mirror()
    judge("touch", f"{source.url}/b", count=1100)
    rename(stock, source, ("a", "z"), ("gone/y", "b/y"))
    stock("snap", source.url, text="s2")
    assert diff("-diff", "s1", "s2", source, target).summary["renamed"] == 2
    assert target.inodes().keys() == source.inodes().keys()


def test_the_first_marker_format_opens(stock, mirror):
    source, target = mirror()
    change(stock, source)
    marker = json.loads((SAMPLES / "diff-1.json").read_text())
    marker["ids"] = " ".join(str(side.stamps()["data/"]["id"]) for side in (source, target))
    stock("put", f"{target.cluster.url}{target.parent}/.data.drover/drover-diff.json", text=json.dumps(marker))
    assert "the later snapshot s9" in diff("-diff", "s1", "s2", source, target, code=25).err


def test_a_hadoop_2_source(stock, mirror):
    source, target = mirror(store="old")
    change(stock, source)
    diff("-diff", "s1", "s2", source, target)
    assert target.read() == source.read()
