"""The options of Jindo 3.7 to 6."""

import gzip

import pytest

from lab import s3
from support.jindo import contents, counters, jindo

TREE = {"a": b"alpha", "d/b": b"beta"}


def test_a_command_of_jindo_6_runs_with_its_keys_in_hadoopconf(filled, place):
    source, target = filled("hdfs", TREE), place("s3")
    keys = ["--hadoopConf", f"fs.s3.accessKeyId={s3.KEY}", "--hadoopConf", f"fs.s3.accessKeySecret={s3.SECRET}"]
    idle = "--ignore --jobBatch 50000 --taskBatch 2 --perNum 10 --byte 1000 --tmp /nowhere --bandWidth -1"
    env = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    jindo(source, target, "--codec", "gz", *keys, *idle.split(), env=env)
    assert {name[:-3]: gzip.decompress(data) for name, data in contents(target).items()} == TREE


def test_ignore_does_not_turn_a_failure_into_exit_0(filled, place):
    result = jindo(filled("local", TREE), place("local"), "--ignore", at="prepared=error", code=1)
    assert [counters(result)[name] for name in ("FILES_COPIED", "COPY_FAILED")] == [1, 1]


def test_without_checksums_an_equal_size_is_skipped_but_never_moved(filled):
    source, target = filled("local", TREE), filled("local", {"a": b"ALPHA", "d/b": b"BETA"})
    jindo(source, target, "--diff", "--disableChecksum")
    assert counters(jindo(source, target, "--update", "--disableChecksum"))["FILES_SKIPPED"] == 2
    jindo(source, target, "--update", "--disableChecksum", "--deleteOnSuccess")
    assert (contents(source), contents(target)) == ({}, TREE)


def test_preserve_meta_keeps_attributes_and_diff_compares_them(filled, place, tmp_path):
    source, target = filled("hdfs", TREE), place("hdfs2")
    source.tool("dfs", "-chown", "-R", "etl:staff", f"{source.path}/d")
    source.tool("dfs", "-setfacl", "-m", "user:bob:r--", f"{source.path}/d/b")
    jindo(source, target, "--preserveMeta")

    def shown(side):
        acl = side.tool("dfs", "-getfacl", f"{side.path}/d/b").splitlines()[1:]
        return acl, side.tool("dfs", "-stat", "%u %g %a %Y %o", f"{side.path}/d", f"{side.path}/d/b")

    assert shown(target) == shown(source)
    jindo(source, target, "--preserveMeta", "--diff", cwd=tmp_path)
    target.tool("dfs", "-chown", "other", f"{target.path}/a")
    jindo(source, target, "--preserveMeta", "--diff", cwd=tmp_path, code=3)


@pytest.mark.parametrize(("store", "option"), [("s3", "--syncSourceDelete"), ("local", "--overwrite")])
def test_what_the_source_lacks_is_deleted_unless_a_filter_leaves_it_out(filled, tmp_path, store, option):
    source = filled("local", {**TREE, "new.tmp": b"1"})
    kept = {"new.tmp": b"old", "gone/old.tmp": b"2"}
    target = filled(store, {"a": b"ALPHA", "d/extra": b"3", "gone/x": b"4", **kept})
    (tmp_path / "filters").write_text(".*\\.tmp\n")
    options = [option, "--filters", tmp_path / "filters"]
    jindo(source, target, *options, at="prepared=error", code=1)
    assert {"d/extra", "gone/x"} <= contents(target).keys()
    jindo(source, target, *options)
    assert contents(target) == {**TREE, **kept}


def test_an_empty_source_deletes_nothing_unless_that_is_allowed(filled):
    source, target = filled("local", {"hollow/": None}), filled("local", TREE)
    assert "--max-delete" in jindo(source, target, "--syncSourceDelete", code=1).err
    assert contents(target) == TREE
    jindo(source, target, "--syncSourceDelete", "--max-delete", "2")
    assert contents(target) == {}


@pytest.mark.parametrize(
    "words",
    [
        "--syncSourceDelete --deleteOnSuccess",
        "--overwrite --groupBy (.*)",
        "--syncSourceDelete --previousManifest m.gz",
        "--syncSourceDelete --codec gz --srcPattern .*",
        "--preserveMeta --groupBy (.*)",
    ],
)
def test_options_that_would_lose_data_together_are_refused(words):
    assert "cannot be used with" in jindo("/a", "/b", *words.split(), code=2).err
