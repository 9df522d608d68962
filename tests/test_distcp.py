"""`distcp -update`: Hadoop's paths, skip rule and exit codes."""

import pytest

from lab.places import digests_of
from support.run import drover
from support.trees import MIB, noise


def distcp(*args, **options):
    return drover("distcp", *args, **options)


def test_update_copies_what_differs_and_keeps_no_attributes(filled):
    tree = {"same": b"equal", "edited": b"new", "longer": b"abcdef", "d/new": b"1", "empty": b"", "hollow/": None}
    source = filled("hdfs", tree)
    destination = filled("hdfs2", {"same": b"equal", "edited": b"old", "longer": b"abc", "extra": b"1", "empty": b""})
    before = destination.inodes()
    distcp("-update", source, destination)
    after = destination.inodes()
    assert destination.read() == digests_of({**tree, "extra": b"1"})
    assert [name for name in sorted(before) if before[name]["id"] == after[name]["id"]] == ["empty", "extra", "same"]
    assert after["edited"]["mtime"] > source.inodes()["edited"]["mtime"]
    assert (after["d/"]["mode"], after["d/new"]["mode"], after["d/new"]["replication"]) == (0o755, 0o644, 1)
    drover("hadoop", "distcp", "-update", "-delete", source, destination)
    assert destination.read() == digests_of(tree)


def test_block_sizes_may_differ(filled, place):
    source, destination = filled("hdfs", {"f": noise(3 * MIB)}, block=MIB), place("hdfs2")
    distcp("-Ddfs.blocksize=2097152", "-update", source, destination)
    assert destination.inodes()["f"]["block"] == 2 * MIB
    assert destination.read() == source.read()
    assert distcp("-update", "--json", source, destination).summary["files_skipped"] == 1


def test_an_older_edit_of_the_same_length_reaches_an_object_store(filled, place):
    older, newer, bucket = filled("hdfs", {"a": b"2"}), filled("hdfs", {"a": b"1"}), place("s3")
    for source in (newer, older):
        distcp("-update", source, bucket.url.replace("s3://", "s3a://"))
    assert bucket.read() == older.read()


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


def test_a_file_onto_a_file_is_always_written(filled):
    source, destination = filled("hdfs", {"a": b"1"}), filled("hdfs2", {"a": b"1"})
    before = destination.inodes()["a"]["id"]
    distcp("-update", f"{source.url}/a", f"{destination.url}/a")
    assert destination.inodes()["a"]["id"] != before


def test_exit_codes_are_distcps(filled):
    source, destination = filled("hdfs", {"x": b"1"}), filled("hdfs2", {"x/precious": b"1", "file": b"1"})
    distcp("-update", source, code=255)
    distcp("-update", f"{source.url}/absent", destination, code=255)
    distcp("-update", source, f"{destination.url}/file", code=255)
    distcp("-update", source, destination, code=25)
    assert set(destination.read()) == {"x/", "x/precious", "file"}


@pytest.mark.parametrize("option", ["-append"])
def test_other_options_are_refused_by_name(option):
    assert f"has no option {option}" in distcp("-update", option, "file:///a", "file:///b", code=255).err
