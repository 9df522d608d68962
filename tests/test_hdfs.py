"""HDFS on one healthy NameNode: formats, permissions, limits, and faults on the wire."""

import tempfile
import time

import pytest

from lab.places import digests_of
from support import trees
from support.run import Process, copy, stopped_copy, verify
from support.trees import KIB, MIB, SMALL_PARTS, flipped, noise

ALICE = {"HADOOP_USER_NAME": "alice"}


@pytest.mark.parametrize("store", ["hdfs2", "s3"])
@pytest.mark.parametrize(
    ("kind", "chunk"), [("CRC32", 512), ("CRC32C", 4096), ("CRC32C", 100), ("CRC32", 1 << 20), ("NULL", 512)]
)
def test_any_stored_checksum_is_read(filled, place, store, kind, chunk):
    tree = {"big": noise(6 * MIB + 77), "small": b"abc"}
    source, destination = filled("hdfs", tree, sum=kind, chunk=chunk, block=25 * MIB), place(store)
    summary = copy(*SMALL_PARTS, source, destination).summary
    assert destination.read() == digests_of(tree)
    assert summary["files_unverified"] == (2 if kind == "NULL" else 0)
    assert verify(source, destination).summary["files_equal"] == 2


def test_short_blocks_in_mid_file(filled, place):
    pieces = {"f": noise(MIB + 13), "g": noise(700), "h": noise(5 * MIB + 1)}
    source, destination = filled("hdfs", pieces, block=MIB), place("hdfs2")
    source.tool("dfs", "-concat", *(f"{source.path}/{name}" for name in pieces))
    copy(*SMALL_PARTS, source, destination)
    assert destination.read() == digests_of({"f": b"".join(pieces.values())})
    assert verify(source, destination).summary["files_equal"] == 1


def test_hadoop_2_in_both_directions(filled, place):
    tree = {**trees.simple(), "big": noise(11 * MIB)}
    source, back = filled("old", tree, block=2 * MIB), place("old")
    copy(source, new := place("hdfs"))
    copy(*SMALL_PARTS, new, back)
    assert new.read() == back.read() == digests_of(tree)
    assert back.litter() == []
    back.write({"big": flipped(tree["big"]), "extra/x": b"1"})
    assert verify(source, back, code=3).events("difference")[0] == ("checksum", "big")
    copy("--delete", source, back)
    assert back.read() == digests_of(tree)


def test_a_listing_of_several_pages(place, judge):
    source, destination = place("hdfs"), place("local")
    judge("touch", source.url, count=2100)
    assert copy(source, destination).summary["files_copied"] == len(destination.read()) == 2100


def write_open(judge, url, data, **options):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        judge("open", url, local=file.name, **options)


@pytest.mark.parametrize("size", [0, 1000, 2 * MIB, 2 * MIB + 70_001])
def test_an_open_file_is_copied_to_its_visible_length_and_reported(place, judge, size):
    source, destination, data = place("hdfs"), place("s3"), noise(size)
    write_open(judge, f"{source.url}/log", data[: size // 2], block=MIB)
    write_open(judge, f"{source.url}/log", data[size // 2 :])
    result = copy(source, destination)
    assert result.summary["files_open"] == 1
    assert f"open for writing; its first {size} bytes" in result.err
    assert destination.read() == digests_of({"log": data})
    verify(source, destination)

    write_open(judge, f"{source.url}/log", b"more")
    copy(source, destination)
    assert destination.read() == digests_of({"log": data + b"more"})
    judge("close", f"{source.url}/log")
    assert copy(source, destination).summary["files_open"] == 0


def test_a_snapshot_taken_of_the_parts_does_not_fail_the_file(filled):
    source, destination = filled("local", {"f": noise(11 * MIB)}), filled("hdfs", {})
    destination.tool("dfsadmin", "-allowSnapshot", destination.path)
    with stopped_copy(*SMALL_PARTS, source, destination, at="written") as run:
        destination.tool("dfs", "-createSnapshot", destination.path, "s")
        run.finish()
    assert destination.read() == source.read()
    destination.tool("dfs", "-deleteSnapshot", destination.path, "s")


def test_a_directory_is_restored_from_its_own_snapshot(filled):
    live = filled("hdfs", trees.simple())
    live.tool("dfsadmin", "-allowSnapshot", live.path)
    live.tool("dfs", "-createSnapshot", live.path, "s")
    live.write({"a": b"spoilt", "extra": b"1"})
    live.remove("d")
    copy("--delete", f"{live.url}/.snapshot/s", live)
    assert live.read() == digests_of(trees.simple())
    live.tool("dfs", "-deleteSnapshot", live.path, "s")


def test_an_unreadable_directory_fails_the_run_and_stops_deletes_but_not_the_rest(filled, tmp_path):
    source = filled("hdfs", {"a": b"1", "secret/x": b"2", "locked": b"3", "z": b"4"})
    destination = filled("local", {"secret/x": b"old", "extra": b"1"})
    source.tool("dfs", "-chmod", "700", f"{source.path}/secret", f"{source.path}/locked")
    result = copy("--delete", "--failed-list", tmp_path / "failed", source, destination, env=ALICE, code=1)
    assert "Permission denied: user=alice" in result.err
    assert "HADOOP_USER_NAME" in result.err
    assert "nothing was deleted" in result.err
    assert sorted((tmp_path / "failed").read_text().split()) == ["locked", "secret"]
    assert destination.read() == digests_of({"a": b"1", "z": b"4", "secret/x": b"old", "extra": b"1"})


def test_nothing_is_copied_into_a_directory_that_cannot_be_listed(filled):
    source, destination = filled("local", {"a": b"1", "drop/x": b"2"}), filled("hdfs", {"drop/": None, "extra": b"1"})
    destination.tool("dfs", "-chmod", "777", destination.path)
    destination.tool("dfs", "-chmod", "733", f"{destination.path}/drop")
    assert "cannot list" in copy("--delete", source, destination, env=ALICE, code=1).err
    assert destination.read() == digests_of({"a": b"1", "drop/": None, "extra": b"1"})
    assert destination.inodes()["a"]["owner"] == "alice"


def test_a_denied_write_names_the_user(filled):
    source, destination = filled("local", {"a": b"1"}), filled("hdfs", {})
    result = copy(source, destination, env=ALICE, code=1)
    assert "Permission denied: user=alice, access=WRITE" in result.err
    assert len(result.err.splitlines()) == 2


def test_trash_keeps_what_is_deleted(filled):
    source, destination, home = filled("local", {}), filled("hdfs", {}), filled("hdfs", {})
    for contents in (b"first", b"second"):
        destination.write({"d/x": contents})
        copy("--delete", "--max-delete=1", "--trash", f"-Ddfs.user.home.dir.prefix={home.path}", source, destination)
        assert destination.read() == {}
    trashed = {name: digest for name, digest in home.read().items() if digest}
    assert set(trashed.values()) == set(digests_of({"1": b"first", "2": b"second"}).values())
    assert all("/.Trash/Current/" in name and name.endswith(f"{destination.path}/d/x") for name in trashed)


def test_safe_mode_is_named_and_leaves_no_litter(filled):
    source, destination = filled("local", trees.simple()), filled("hdfs2", {})
    destination.tool("dfsadmin", "-safemode", "enter")
    try:
        result = copy(source, destination, code=1)
    finally:
        destination.tool("dfsadmin", "-safemode", "leave")
    assert "safe mode" in result.err
    assert len(result.err.splitlines()) == 2
    assert destination.stamps().keys() == {"data/"}


@pytest.mark.parametrize(("setting", "limit"), [("-setSpaceQuota", 4 * MIB), ("-setQuota", 2)])
def test_a_full_quota_is_named_and_leaves_no_litter(filled, setting, limit):
    source, destination = filled("local", {"big": noise(12 * MIB)}), filled("hdfs", {})
    destination.tool("dfsadmin", setting, limit, destination.path)
    assert "quota" in copy(*SMALL_PARTS, source, destination, code=1).err
    assert destination.stamps().keys() == {"data/"}


def test_our_own_open_blocks_do_not_exhaust_a_quota(filled):
    source, destination = filled("local", {f"f{i}": b"x" for i in range(60)}), filled("hdfs", {})
    destination.tool("dfsadmin", "-setSpaceQuota", 200 * MIB, destination.path)
    copy(source, destination)
    assert destination.read() == source.read()


def test_our_own_open_blocks_do_not_exhaust_the_datanodes(filled, place):
    """The NameNode finds room for about four such blocks at a time."""
    source, destination = filled("local", {f"f{i}": b"x" for i in range(400)}), place("hdfs")
    free = int(destination.tool("dfs", "-df", "/").split()[-2])
    assert (
        "trying again"
        not in copy("--verbose", f"-Ddfs.blocksize={min(free // 5, 1 << 40) >> 20}m", source, destination).err
    )
    assert destination.read() == source.read()


def test_viewfs_spans_clusters(filled, place):
    one, two, rest = (
        filled("hdfs", {"a": b"1"}),
        filled("hdfs2", {"d/b": b"2"}),
        filled("hdfs", {"c": b"3", "x/one/hidden": b"4"}),
    )
    links = [f"-Dfs.viewfs.mounttable.t.link./x/one={one.url}", f"-Dfs.viewfs.mounttable.t.link./two={two.url}"]
    destination = place("local")
    copy(*links, f"-Dfs.viewfs.mounttable.t.linkFallback={rest.url}", "viewfs://t/", destination)
    assert destination.read() == digests_of({"x/one/a": b"1", "two/d/b": b"2", "c": b"3"})

    source = filled("local", {"new": noise(6 * MIB)})
    copy(*links, *SMALL_PARTS, "--delete", "-Dfs.defaultFS=viewfs://t", source, "viewfs:///two")
    assert two.read() == source.read()
    assert two.litter() == []
    assert "no mount point" in copy(*links, source, "viewfs://t/elsewhere", code=1).err


@pytest.mark.one_process
def test_calls_share_one_connection_and_reads_reuse_theirs(filled, place, hdfs_proxy):
    source = filled("hdfs", {f"f{i}": b"x" for i in range(100)})
    copy("--workers", "4", hdfs_proxy.at(source), place("local"))
    assert len(hdfs_proxy.namenode.connections) == 1
    assert 1 <= len(hdfs_proxy.datanode.connections) <= 8
    assert len(hdfs_proxy.calls) <= 2 * 100 + 10


@pytest.mark.engine
@pytest.mark.parametrize("method", ["create", "rename2", "delete", "addBlock", "complete", "concat", "getListing"])
def test_a_call_whose_reply_is_lost_is_sent_again_with_its_ids(filled, hdfs_proxy, method):
    source, destination = filled("local", {"a": b"1", "big": noise(6 * MIB)}), filled("hdfs", {"extra": b"1"})
    hdfs_proxy.lossy = method
    copy("--delete", "--workers", "1", *SMALL_PARTS, source, hdfs_proxy.at(destination))
    calls = [call for call in hdfs_proxy.calls if call[0] == method]
    assert calls
    assert all(calls.count(call) == 2 for call in calls)
    assert destination.read() == source.read()
    assert destination.litter() == []


@pytest.mark.engine
def test_a_bit_flipped_on_the_way_up_is_sent_again(filled, place, hdfs_proxy):
    source, destination = filled("local", {"f": noise(300 * KIB)}), place("hdfs")
    hdfs_proxy.flips["up"] = 2
    copy(source, hdfs_proxy.at(destination))
    assert hdfs_proxy.flips["up"] == 0
    assert destination.read() == source.read()
    assert destination.litter() == []


@pytest.mark.engine
def test_a_bit_flipped_on_the_way_down_is_never_published(filled, place, hdfs_proxy):
    source, destination = filled("hdfs", {"f": noise(300 * KIB)}), place("local")
    hdfs_proxy.flips["down"] = 1
    copy(hdfs_proxy.at(source), destination)
    assert (hdfs_proxy.flips["down"], hdfs_proxy.count("reportBadBlocks")) == (0, 0)
    assert destination.read() == source.read()


@pytest.mark.one_process
def test_unreachable_datanodes_are_named_within_seconds(filled, place, hdfs_proxy):
    source, local, destination = filled("hdfs", {"f": b"1"}), filled("local", {"f": b"1"}), place("hdfs")
    hdfs_proxy.datanode.close()
    for result in (
        copy(hdfs_proxy.at(source), place("local"), code=1),
        copy(local, hdfs_proxy.at(destination), code=1),
    ):
        assert "must reach the DataNodes" in result.err
        assert result.seconds < 15
    assert destination.stamps().keys() == {"data/"}


@pytest.mark.long
def test_a_writer_that_stalls_for_minutes_keeps_its_lease(filled, place):
    source, destination = filled("local", {"f": noise(2 * MIB)}), place("hdfs")
    with Process("copy", "--verbose", source, destination, at="wrote=sleep:130000") as run:
        time.sleep(100)
        [temporary] = destination.inodes()
        with pytest.raises(Exception, match="lease is currently owned"):
            destination.tool("dfs", "-appendToFile", source.path / "f", f"{destination.path}/{temporary}")
        assert "again" not in run.finish().err
    assert destination.read() == source.read()
