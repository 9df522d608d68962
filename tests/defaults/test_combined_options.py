"""`--move` and `--codec` together with `--preserve` and `--delete`."""

import gzip

import pytest

from defaults.tools import attributes, dfs
from snapshots.tools import KILLED, kill_at
from support.jindo import contents
from support.marks import long_except
from support.run import copy, verify

TREE = {"d/f": b"1" * 5000, "d/e/g": b"2", "top": b"3", "hollow/": None}


@pytest.fixture
def owned(filled):
    source = filled("hdfs", TREE)
    dfs(
        source,
        ["-chown", "-R", "alice:fin", ""],
        ["-chmod", "600", "d/f"],
        ["-setfacl", "-m", "user:bob:r-x", "d/e"],
        ["-setfattr", "-n", "user.a", "-v", "1", "top"],
    )
    return source


def decompressed(stock, place):
    """The attributes, without the one in which `--codec` records each file's source."""
    found = attributes(stock, place)
    for row in found.values():
        row["xattrs"].pop("user.drover.source", None)
    return found


@pytest.mark.parametrize(
    ("store", "more"), long_except([("hdfs2", []), ("s3", ["--yarn"]), ("local", [])], ("hdfs2", []), ("local", []))
)
def test_attributes_survive_compression_and_its_reverse(stock, owned, place, stand_in, store, more):
    packed, back = place(store), place("hdfs2")
    words = ["--codec", "gz", "--preserve", *more, owned, packed]
    assert [copy(*words, env=stand_in.env).summary["files_copied"] for _ in range(2)] == [3, 0]
    verify(*words, env=stand_in.env)
    dfs(owned, ["-chown", "carol", "top"], ["-chmod", "750", "hollow"])
    found = verify(*words, env=stand_in.env, code=3).events("difference")
    assert sorted(found) == [("attributes", "hollow/"), ("attributes", "top.gz")]
    assert copy(*words, env=stand_in.env).summary["files_copied"] == 0
    copy("--codec", "none", "--preserve", packed, back)
    assert decompressed(stock, back) == attributes(stock, owned)


def test_one_compressed_file_keeps_its_attributes(stock, owned, place):
    packed, back = place("s3"), place("hdfs2")
    copy("--codec", "zstd", "--preserve", f"{owned.url}/d/f", f"{packed.url}/")
    copy("--codec", "none", "--preserve", f"{packed.url}/f.zst", f"{back.url}/")
    assert decompressed(stock, back)["data/f"] == attributes(stock, owned)["data/d/f"]


@pytest.mark.parametrize(("store", "point"), [("hdfs2", "published"), ("s3", "attributes"), ("local", "deleting")])
def test_a_killed_move_loses_no_attributes(stock, owned, place, store, point):
    before, moved, back = attributes(stock, owned), place(store), place("hdfs2")
    copy("--move", "--preserve", owned, moved, at=kill_at(point), code=KILLED)
    assert copy("--move", "--preserve", owned, moved).summary["files_deleted"] == 3
    assert owned.read() == {}
    copy("--preserve", moved, back)
    assert attributes(stock, back) == before


def test_a_move_whose_owners_are_refused_deletes_nothing(owned, place):
    dfs(owned, ["-chmod", "-R", "777", ""])
    target = place("hdfs2")
    target.write({"x/": None})
    dfs(target, ["-chmod", "777", "x"])
    before = owned.read()
    done = copy("--move", "--preserve=owner", owned, f"{target.url}/x/y", env={"HADOOP_USER_NAME": "bob"}, code=1)
    assert "no source was deleted" in done.err
    assert owned.read() == before


@pytest.mark.parametrize("store", ["hdfs", "s3"])
def test_compressed_copies_go_with_their_sources(filled, place, store):
    source, target = filled("local", TREE | {"packed.zst.tmp": b"4", "c.gz": gzip.compress(b"5")}), place(store)
    copy("--codec", "zstd", source, target)
    target.write({"old/x.gz": b"", "old/deep/y.gz": b"", "kept/z.keep": b"", "kept/gone.gz": b""})
    source.remove("d/e/g")
    words = ["--codec", "gz", "--delete", "--exclude", "*.tmp", "--exclude", "*.keep", source, target]
    before = target.read()
    assert ("delete", "top.zst") in copy("--dry-run", *words).events("action")
    assert target.read() == before
    assert "--max-delete" in copy("--max-delete", "2", *words, code=1).err
    assert [copy(*words).summary["files_deleted"] for _ in range(2)] == [7, 0]
    files = {name for name in contents(target) if not name.endswith("/")}
    assert files == {"d/f.gz", "top.gz", "c.gz", "packed.zst.tmp.zst", "kept/z.keep"}
    assert {"d/e/", "hollow/"} <= target.read().keys() and "old/" not in target.read()


def test_no_compressed_copy_goes_on_doubt(filled, place):
    source, target, empty = filled("local", TREE), place("local"), filled("local", {"only/": None})
    copy("--codec", "gz", source, target)
    before = target.read()
    assert "is empty of files" in copy("--codec", "gz", "--delete", empty, target, code=1).err
    source.remove("top")
    copy("--codec", "gz", "--delete", "--exclude", "*.gz", source, target)
    (source.path / "broken").symlink_to("nowhere")
    copy("--codec", "gz", "--delete", source, target, code=1)
    assert "its next run would delete" in copy("--move", "--delete", source, target, code=2).err
    assert target.read() == before
