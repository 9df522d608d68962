"""`copy` with --preserve, --include, --exclude, --files-from and --bandwidth."""

import shutil

import pytest

from lab.places import digests_of
from support.run import SAMPLES, copy, verify
from support.saved import as_saved
from support.trees import KIB, MIB, noise


def attributes(stock, place):
    return {name: {**row, "id": None} for name, row in stock("tree", place.cluster.url + place.parent).items()}


@pytest.mark.engine
@pytest.mark.parametrize("store", ["hdfs2", "s3", "local"])
def test_attributes_survive_a_round_trip(stock, filled, place, store):
    source = filled("hdfs", {"d/f": noise(2 * MIB + 1), "plain": b"1", "hollow/": None}, block=MIB, replication=2)
    for arguments in (
        ["-chown", "-R", "alice:staff", source.path],
        ["-chmod", "1750", f"{source.path}/d"],
        ["-setfacl", "-m", "user:bob:rw-,other::---", f"{source.path}/d/f"],
        ["-setfacl", "-m", "default:group:ops:r-x", f"{source.path}/d"],
        ["-setfattr", "-n", "user.colour", "-v", "r&d=", f"{source.path}/hollow"],
    ):
        source.tool("dfs", *arguments)
    between, back = place(store), place("hdfs")
    copy("--preserve", source, between)
    copy("--preserve", between, back)
    assert attributes(stock, back) == attributes(stock, source)
    source.tool("dfs", "-chown", "carol", f"{source.path}/plain")
    assert copy("--preserve", source, between).summary["files_copied"] == 0
    assert copy("--preserve", between, back).summary["files_copied"] == 0
    assert attributes(stock, back) == attributes(stock, source)


def test_the_first_sidecar_format_opens(stock, filled, place):
    source, back = filled("local", {"d/f": b"1"}), place("hdfs")
    (source.parent / ".data.drover").mkdir()
    shutil.copy(SAMPLES / "attributes-1.jsonl", source.parent / ".data.drover/attributes.jsonl")
    copy("--preserve", source, back)
    found = stock("tree", back.url)
    assert (found["d"]["owner"], found["d"]["xattrs"]) == ("alice", {"user.colour": "red"})
    assert (found["d/f"]["replication"], found["d/f"]["acl"]) == (2, ["user:bob:r--", "group::r--"])


def test_excluded_paths_are_neither_copied_nor_deleted(filled):
    source = filled("local", {"a.csv": b"1", "a.tmp": b"2", "logs/b.csv": b"3", "d/logs": b"4", "d/e/c.csv": b"5"})
    target = filled("local", {"old.tmp": b"6", "gone/x.tmp": b"7", "gone/y": b"8"})
    options = ["--exclude", "*.tmp", "--exclude", "logs/"]
    copy("--delete", *options, source, target)
    kept = {"a.csv": b"1", "d/logs": b"4", "d/e/c.csv": b"5", "old.tmp": b"6", "gone/x.tmp": b"7"}
    assert target.read() == digests_of(kept)
    verify(*options, source, target, code=3)
    verify(*options, "--exclude", "/gone", source, target)


def test_include_makes_only_the_directories_that_it_needs(filled, place):
    source, target = filled("local", {"a.csv": b"1", "d/e/b.csv": b"2", "d/c": b"3", "f/g": b"4"}), place("local")
    copy("--include", "*.{csv,tsv}", source, target)
    assert target.read() == digests_of({"a.csv": b"1", "d/e/b.csv": b"2"})
    assert "[a" in copy("--include", "[a", source, target, code=2).err


def test_files_from_reads_a_failed_list(filled, place, tmp_path):
    tree = {"line\nbreak": b"1", " d/ space": b"2", "e/f": b"3"}
    source, target = filled("local", tree), filled("local", {"line\nbreak/": None, " d": b""})
    copy("--failed-list", tmp_path / "failed", source, target, code=1)
    target.remove()
    copy("--files-from", tmp_path / "failed", source, target)
    assert target.read() == digests_of({"line\nbreak": b"1", " d/ space": b"2"})
    (tmp_path / "typed").write_bytes(as_saved("./e/", "absent"))
    assert "absent" in copy("--files-from", tmp_path / "typed", source, target, code=1).err
    assert target.read() == source.read()
    (tmp_path / "typed").write_text("../outside\n")
    assert "line 1" in copy("--files-from", tmp_path / "typed", source, target, code=2).err


def test_bandwidth_is_shared_by_all_files(filled, place):
    source, target = (
        filled("local", {"big": noise(MIB), **{f"f{i}": noise(16 * KIB) for i in range(64)}}),
        place("local"),
    )
    assert copy("--bandwidth", "1M", source, target).seconds > 1.5
    assert target.read() == source.read()
