"""What production clusters have and a plain lab does not: old spellings, slow calls, Routers, Hadoop 2.6."""

import itertools

import pytest

from lab.hdfs import FIRST, OLDEST, SECOND
from lab.places import HdfsPlace, digests_of
from lab.process import down
from lab.router import ROUTER, SINGLE, SPREAD
from snapshots.tools import sync
from support.run import copy, drover, verify
from support.trees import KIB, MIB, noise

TREE = {"d/f": b"1", "top": b"2"}


def test_a_name_service_may_be_spelt_with_the_default_port(filled, place):
    source, target = filled("hdfs", TREE), place("local")
    service = ["-Ddfs.ha.namenodes.service1=a", f"-Ddfs.namenode.rpc-address.service1.a=127.0.0.1:{FIRST.port}"]
    copy(*service, f"hdfs://service1:8020{source.path}", target)
    assert target.read() == digests_of(TREE)
    drover("dfs", *service, "-mv", f"hdfs://service1:8020{source.path}/top", f"hdfs://service1{source.path}/moved")
    assert "moved" in source.read()


def test_a_timeout_of_zero_is_no_limit(filled, place):
    copy("-Dipc.client.rpc-timeout.ms=0", filled("hdfs", TREE), target := place("hdfs2"))
    assert target.read() == digests_of(TREE)


def test_a_slow_call_is_waited_for_while_the_namenode_answers_others(filled, hdfs_proxy):
    source, hdfs_proxy.held = filled("hdfs", TREE), "getContentSummary"
    done = drover("dfs", "-Dipc.client.rpc-timeout.ms=1000", "-count", hdfs_proxy.at(source))
    assert (done.out.split()[:3], hdfs_proxy.count("getContentSummary")) == (["2", "2", "2"], 1)


def test_sync_asks_for_no_content_summary_and_still_sees_a_file_grow(stock, filled, place, hdfs_proxy):
    source, target = filled("hdfs", TREE), place("local")
    stock("open", f"{source.url}/log", size=100 * KIB, text="log")
    sync(hdfs_proxy.at(source), target)
    stock("close", size=7)
    for _ in range(2):
        sync(hdfs_proxy.at(source), target)
        assert target.read() == source.read()
    assert hdfs_proxy.count("getContentSummary") == 0


@pytest.fixture(scope="module")
def router(judge):
    ROUTER.up()
    yield lambda mount: HdfsPlace(judge, ROUTER, mount)
    down("router")


def copies(judge, place):
    """The files that the subclusters themselves have."""
    found = (judge("tree", cluster.url + place.path) for cluster in (FIRST, SECOND))
    return sorted((name, row["digest"]) for tree in found for name, row in tree.items() if not name.endswith("/"))


def test_a_router_keeps_no_old_file_in_another_subcluster(judge, router, filled):
    target = router(SPREAD)
    for version in range(3):
        tree = {f"d/{i}": noise(i * version, version) for i in range(16)}
        copy("--checksum", source := filled("local", tree), target)
        assert copies(judge, target) == sorted((name, digests_of(tree)[name]) for name in tree)
    assert all(len(judge("tree", cluster.url + target.path)) > 1 for cluster in (FIRST, SECOND))
    verify(source, target)


def test_a_large_file_is_copied_through_a_router(router, filled):
    source, target = filled("local", {"big": noise(12 * MIB)}), router(SPREAD)
    copy("-Ddfs.blocksize=1m", "--part-size=1M", source, target)
    assert (target.read(), target.litter()) == (source.read(), [])


def test_a_router_gives_a_diff_only_of_one_subcluster(router, place):
    single, spread, target = router(SINGLE), router(SPREAD), place("local")
    for source in (single, spread):
        source.write({f"d/{i}": b"1" for i in range(8)})
    sync(single, target)
    single.write({"new": b"2"})
    single.remove("d/1")
    assert sync("--finish", single, target).summary["files_copied"] == 1
    assert target.read() == single.read()
    assert "several subclusters" in sync(spread, other := place("local"), code=1).err
    assert other.read() == {}


@pytest.mark.long
def test_hadoop_2_6_is_appended_to(filled, judge, request, tmp_path):
    request.addfinalizer(lambda: down(OLDEST.name))
    OLDEST.up()
    target, data = HdfsPlace(judge, OLDEST), noise(3 * MIB)
    copy("-Ddfs.blocksize=1m", filled("local", {"f": data[:1000]}), target)
    for start, end in itertools.pairwise([1000, 70_000, MIB, 3 * MIB]):  # within a block, to its end, and from there
        (tmp_path / "more").write_bytes(data[start:end])
        drover("dfs", "-appendToFile", tmp_path / "more", f"{target.url}/f")
    assert target.read() == digests_of({"f": data})
