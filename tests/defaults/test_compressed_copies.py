"""`copy --codec` sees a source that has grown, and `verify --codec` checks its result."""

import gzip
import os

import pytest

from support.jindo import contents
from support.run import copy, verify

TREE = {"a.log": b"one\n", "d/b.log": b"two\n", "d/c.log.gz": gzip.compress(b"three\n"), "hollow/": None}


@pytest.mark.parametrize(("store", "more"), [("local", []), ("hdfs", ["--atomic"]), ("s3", []), ("hdfs", ["--yarn"])])
def test_a_source_that_grew_and_kept_its_mtime_is_copied(filled, place, stand_in, store, more):
    source, target = filled("local", TREE), place(store)

    def copied():
        return copy("--codec", "gzip", *more, source, target, env=stand_in.env).summary["files_copied"]

    assert (copied(), copied()) == (3, 0)
    before = (file := source.path / "a.log").stat()
    file.write_bytes(b"one\nmore\n")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (copied(), copied()) == (1, 0)
    assert gzip.decompress(contents(target)["a.log.gz"]) == b"one\nmore\n"


@pytest.mark.parametrize(("store", "more"), [("local", ["--read"]), ("hdfs", ["--yarn"]), ("s3", [])])
def test_verify_compares_the_decompressed_contents(filled, place, stand_in, store, more):
    source, target = filled("local", TREE), place(store)
    words = ["--codec", "gz", *more, source, target]
    copy("--codec", "gz", source, target)
    assert verify(*words, env=stand_in.env).summary["files_equal"] == 3
    target.write({"a.log.gz": gzip.compress(b"One\n"), "d/b.log.gz": b"no gzip", "x/y.tmp.gz": b""})
    source.write({"d/c.log.gz": gzip.compress(b"three\nfour\n"), "new": b"1", "void/": None})
    assert sorted(verify(*words, env=stand_in.env, code=3).events("difference")) == [
        ("checksum", "a.log.gz"),
        ("checksum", "d/b.log.gz"),
        ("extra", "x/"),
        ("extra", "x/y.tmp.gz"),
        ("missing", "new.gz"),
        ("missing", "void/"),
        ("size", "d/c.log.gz"),
    ]
    found = verify(*words, "--exclude", "*.tmp", env=stand_in.env, code=3).events("difference")
    assert ("extra", "x/y.tmp.gz") not in found
