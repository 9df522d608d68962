"""What a job asks of a NameNode and its DataNode, counted by a proxy: the server's own counters are shared."""

import collections
import contextlib
import threading
import time

import pytest

from lab.hdfs import DATA
from lab.places import digests_of
from support.hdfs_proxy import HdfsProxy, Listener, relay
from support.run import copy, drover, stopped_drover, verify
from support.trees import KIB, MIB, noise

pytestmark = pytest.mark.one_process
FEW = 25  # calls for the job itself: its lock, its journal and its listings
WRITE, READ = 80, 81


class Watcher(HdfsProxy):
    """Its NameNode can be made slow, and `on_request(op, first bytes, stream)` sees each DataNode connection."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.on_request = lambda *_: None
        self.on_bytes = lambda _: None
        self.before_reply = lambda: None
        self.front = Listener(lambda client: relay(client, self.namenode.port, self.pass_on(), self.pass_on(True)))
        self.slow_url = f"hdfs://127.0.0.1:{self.front.port}"

    def pass_on(self, is_reply=False):
        def move(stream, send):
            while data := stream.read1(1 << 18):
                if is_reply:
                    self.before_reply()
                send(data)

        return move

    def serve_datanode(self, client):
        def upward(stream, send):
            data = stream.read1(1 << 18)
            data += self.on_request(data[2], data, stream) or b""
            while data:
                self.on_bytes(data)
                send(data)
                data = stream.read1(1 << 18)

        def downward(stream, send):
            while data := stream.read1(1 << 18):
                send(data)

        relay(client, self.cluster.port + DATA, upward, downward)

    def take_counts(self):
        counts = collections.Counter(call[0] for call in self.calls)
        self.calls.clear()
        return counts

    def close(self):
        super().close()
        self.front.close()


@pytest.fixture
def near(first):
    with contextlib.closing(Watcher(first)) as made:
        yield made


@pytest.fixture
def other(second):
    with contextlib.closing(Watcher(second)) as made:
        yield made


def mixed_tree(count):
    sizes = [0, 1, 4 * KIB, 64 * KIB, 64 * KIB + 1]
    return {"blocks": noise(3 * MIB + 5), **{f"f{i}": noise(sizes[i % len(sizes)], i) for i in range(count - 1)}}


def test_a_small_file_costs_the_destination_five_calls(filled, place, other):
    tree = {f"f{i}": noise(KIB, i) for i in range(1000)}
    source, destination = filled("local", tree), place("hdfs2")
    copy(source, other.at(destination))
    counts = other.take_counts()
    assert counts.total() <= 5.2 * len(tree), counts
    assert destination.read() == digests_of(tree)


def test_verify_costs_one_call_for_each_file_and_a_rerun_none(filled, place, near, other):
    tree = mixed_tree(150)
    source, destination = filled("hdfs", tree, block=MIB), place("hdfs2")
    urls = near.at(source), other.at(destination)
    copy(*urls)
    assert destination.read() == digests_of(tree)
    assert near.take_counts().total() <= 2 * len(tree) + FEW
    other.take_counts()

    assert verify(*urls).summary["files_equal"] == len(tree)
    for side in (near, other):
        assert (counts := side.take_counts()).total() <= 1.1 * len(tree), counts
    for words in (["copy"], ["copy", "--checksum"], ["distcp", "-update"]):
        assert drover(words[0], "--json", *words[1:], *urls).summary["files_skipped"] == len(tree)
        for side in (near, other):
            assert (counts := side.take_counts()).total() <= FEW, (words, counts)


def test_a_sync_with_nothing_to_do_asks_about_no_file(filled, place, near, other):
    source, destination = filled("hdfs", mixed_tree(150)), place("hdfs2")
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    urls = near.at(source), other.at(destination)
    drover("sync", *urls)
    near.take_counts(), other.take_counts()
    assert drover("sync", "--json", *urls).summary["files_copied"] == 0
    for side in (near, other):
        assert (counts := side.take_counts()).total() <= 3 * FEW, counts
    drover("sync", "--finish", *urls)


@pytest.mark.parametrize("size", [KIB, 100 * KIB])
def test_a_file_replaced_after_the_listing_is_noticed(filled, place, judge, size):
    """The listing's locations then name a block that is gone."""
    source, destination = filled("hdfs", {"f": noise(size, 1)}), place("hdfs2")
    copy(source, destination)

    with stopped_drover("verify", "--json", source, destination, at="listed") as run:
        source.write({"f": noise(size, 2)})
        assert run.finish(None).events("difference") == [("checksum", "f")]
    copy(source, destination)
    with stopped_drover("distcp", "--verbose", "-update", source, destination, at="listed") as run:
        [replica] = judge("blocks", f"{source.url}/f")[0]["replicas"]
        old_block = source.cluster.replica_file(replica["port"], replica["id"])
        source.write({"f": noise(size + 1, 3)})
        old_block.unlink(missing_ok=True)  # as the DataNode will, some heartbeats later
        log = run.finish().err
    assert "asking where its blocks are now" in log
    assert "trying again" not in log
    assert destination.read() == digests_of({"f": noise(size + 1, 3)})


def test_a_listing_does_not_open_a_file_that_the_user_may_not_read(filled, place):
    source, destination = filled("hdfs", {"f": b"secret"}), place("hdfs2")
    copy(source, destination)
    source.tool("dfs", "-chmod", "600", f"{source.path}/f")
    destination.tool("dfs", "-chmod", "-R", "777", destination.parent)
    result = drover("distcp", "-update", source, destination, env={"HADOOP_USER_NAME": "guest"}, code=25)
    assert f"{source.path}/f" in result.err
    assert "guest" in result.err


def test_a_small_block_goes_out_with_its_request(filled, place, other):
    """The client has had no answer when the proxy takes its first bytes."""
    tree = {"f": noise(10 * KIB)}
    source, destination = filled("local", tree), place("hdfs2")
    requests = []

    def note(op, data, _):
        requests.append((op, tree["f"] in data))

    other.on_request = note
    copy(source, other.at(destination))
    assert (WRITE, True) in requests
    assert destination.read() == digests_of(tree)


@pytest.mark.parametrize("change", [None, "replaced", "grown"])
def test_a_small_file_of_a_far_cluster_is_requested_while_the_namenode_is_asked(filled, place, near, change):
    tree = {name: noise(KIB, i) for i, name in enumerate("abc")}
    source, destination = filled("hdfs", tree), place("local")
    reads, overlaps = threading.Semaphore(0), []

    def before_reply():
        time.sleep(0.01)  # the link
        if near.calls[-1][0] == "getBlockLocations" and near.count("getBlockLocations") > 2:
            overlaps.append(reads.acquire(timeout=20))  # the first file's read opens the connection
        while reads.acquire(blocking=False):
            pass

    near.before_reply = before_reply
    near.on_bytes = lambda data: reads.release() if bytes([0, 28, READ]) in data[:6] else None
    if change:
        near.before_reply = lambda: time.sleep(0.01)
    with stopped_drover("copy", "--workers", "1", near.slow_url + source.path, destination, at="listed") as run:
        if change:
            tree["c"] = noise(KIB if change == "replaced" else 2 * KIB, 9)
            source.write({"c": tree["c"]})
        result = run.finish(1 if change == "replaced" else 0)
    if change == "replaced":
        assert "the source changed" in result.err
        del tree["c"]
    assert destination.read() == digests_of(tree)
    assert change or overlaps == [True, True]


def test_the_blocks_of_one_file_are_written_side_by_side(filled, place, other):
    """No write reaches the DataNode until all have begun."""
    streams = 16
    source, destination = filled("local", {"f": noise(streams * 5 * MIB)}), place("hdfs2")
    all_begun = threading.Barrier(streams)

    def hold(op, data, _):
        if op == WRITE and len(data) < 400 and not met.is_set():  # a small block would have come with its request
            all_begun.wait(30)
            met.set()

    met = threading.Event()
    other.on_request = hold
    copy("--part-size", "5M", "-Ddfs.blocksize=5m", source, other.at(destination))
    assert met.is_set()
    assert destination.read() == source.read()
