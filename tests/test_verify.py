"""`verify` proves equality or lists the differences."""

import pytest

from support.run import drover, verify
from support.trees import MIB, flipped, noise

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(("source_store", "store"), [("hdfs", "s3"), ("s3", "local"), ("local", "hdfs")])
def test_each_kind_of_difference_is_listed_in_order(filled, source_store, store):
    big = noise(MIB + 5)
    source = filled(
        source_store, {"edited": big, "equal": big, "lost/x": b"1", "short": b"12", "type": b"1", "void/": None}
    )
    destination = filled(store, {"edited": flipped(big), "equal": big, "more/y": b"1", "short": b"1", "type/z": b"1"})
    before = destination.stamps()
    result = verify(source, destination, code=3)
    assert result.events("difference") == [
        ("checksum", "edited"),
        ("missing", "lost/"),
        ("missing", "lost/x"),
        ("extra", "more/"),
        ("extra", "more/y"),
        ("size", "short"),
        ("type", "type"),
        ("missing", "void/"),
    ]
    assert (result.summary["files_equal"], result.summary["differences"], result.summary["status"]) == (
        1,
        8,
        "different",
    )
    assert (
        "size     short (2 bytes in the source, 1 in the destination)"
        in drover("verify", source, destination, code=3).out
    )
    assert destination.stamps() == before


def test_stored_crcs_are_compared_without_reading_and_read_finds_rot(filled, judge, proxy):
    data = noise(3 * MIB)
    source, destination = filled("hdfs", {"f": data}, block=MIB), filled("s3", {"f": data}, ChecksumAlgorithm="CRC32C")
    replica = judge("blocks", f"{source.url}/f")[1]["replicas"][0]
    file = source.cluster.replica_file(replica["port"], replica["id"])
    file.write_bytes(flipped(file.read_bytes()))

    assert verify(source, destination, env=proxy.env).summary["files_equal"] == 1
    assert proxy.count("get") == 0
    assert "checksum mismatch" in verify("--read", source, destination, code=1).err


def test_a_dry_run_compares_no_contents(filled):
    result = verify("--dry-run", filled("local", {"f": b"1"}), filled("local", {"f": b"2"}))
    assert result.events("action") == [("compare", "f")]
    assert result.summary["dry_run"] is True


def test_a_missing_destination_differs_and_a_missing_source_fails(filled, place):
    tree = filled("local", {"f": b"1"})
    assert verify(tree, place("local"), code=3).events("difference") == [("missing", "./"), ("missing", "f")]
    assert verify(place("local"), tree, code=1).summary["stopped_by"] == "no-source"
