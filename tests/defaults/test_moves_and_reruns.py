"""Hadoop's commands delete a source only as a move does, and a rerun goes on where the killed run was."""

import json
import signal

import pytest

from lab import s3
from lab.places import digests_of
from support.http_proxy import ALWAYS, changed
from support.jindo import contents, jindo, url
from support.run import SAMPLES, copy, drover
from support.trees import flipped

TREE = {"a": b"alpha", "d/b": b"beta", "d/e/c": b"gamma"}


def with_parent(place):
    if hasattr(place, "client"):
        place.client.put_object(Bucket=s3.BUCKET, Key=place.parent)
    elif hasattr(place, "judge"):
        place.tool("dfs", "-mkdir", "-p", place.parent)
    else:
        place.parent.mkdir()
    return place


def test_mv_keeps_an_object_that_has_no_checksum(filled, proxy):
    bucket = filled("s3", {"f": b"precious"})
    proxy.on("get", changed(body=flipped), ALWAYS)
    words = ["dfs", "-Ddrover.s3.etag.is.md5=false", "-mv", f"{bucket.url}/f", f"{bucket.url}/g"]
    assert "no checksum" in drover(*words, env=proxy.env, code=1).err
    assert contents(bucket)["f"] == b"precious"


def test_move_from_local_removes_a_link_and_not_what_it_leads_to(filled, place, tmp_path):
    real, target = filled("local", TREE), with_parent(place("hdfs"))
    (link := tmp_path / "link").symlink_to(real.path)
    drover("dfs", "-moveFromLocal", link, target)
    assert real.read() == target.read() == digests_of(TREE) and not link.is_symlink()


def test_no_move_deletes_through_a_link(filled, place, tmp_path):
    real, source = filled("local", TREE), filled("local", {})
    (source.path / "link").symlink_to(real.path)
    (tmp_path / "list").write_text("link/a\n")
    copy("--move", "--files-from", tmp_path / "list", source, place("local"), code=1)
    drover("dfs", "-moveFromLocal", source, with_parent(place("hdfs")), code=1)
    assert real.read() == digests_of(TREE)


@pytest.mark.parametrize(
    ("words", "stores", "at"),
    [
        (["distcp"], ("hdfs", "hdfs2"), "published=kill@1"),
        (["distcp"], ("hdfs", "hdfs2"), "listed=kill@1"),
        (["distcp"], ("hdfs", "local"), "written=kill@2"),
        (["distcp"], ("hdfs", "s3"), "published=kill@2"),
        (["distcp"], ("hdfs", "hdfs2"), "prepared=error@2"),
        (["dfs", "-mv"], ("s3", "s3"), "deleting=kill@1"),
        (["dfs", "-mv"], ("s3", "s3"), "deleting=kill@2"),
        (["dfs", "-mv"], ("s3", "s3"), "moved=kill@1"),
        (["dfs", "-moveFromLocal"], ("local", "hdfs"), "deleting=kill@2"),
        (["dfs", "-put"], ("local", "hdfs"), "published=kill@2"),
        (["dfs", "-get"], ("hdfs", "local"), "published=kill@2"),
        (["dfs", "-cp"], ("hdfs", "s3"), "published=kill@2"),
    ],
)
def test_a_rerun_takes_up_the_layout(filled, place, words, stores, at):
    source, target = filled(stores[0], TREE), with_parent(place(stores[1]))
    command = [*words, url(source), url(target)]
    drover(*command, at=at, code=-signal.SIGKILL if "kill" in at else 25)
    drover(*command)
    assert (target.read(), target.litter()) == (digests_of(TREE), [])
    if words[-1] in ("-mv", "-moveFromLocal"):
        assert source.read() == {}
    else:  # once the copy is whole, the target is a directory like any other
        drover(*command)
        assert target.read() == digests_of({**TREE, **{f"data/{name}": data for name, data in TREE.items()}})


def test_a_killed_move_into_a_directory_goes_on(filled):
    source, target = filled("s3", TREE), filled("s3", {"other": b"1"})
    drover("dfs", "-mv", source, target, at="deleting=kill@1", code=-signal.SIGKILL)
    source.remove(next(name for name, data in TREE.items() if data))  # as if the store had begun with the batch
    drover("dfs", "-mv", source, target)
    moved = {f"data/{name}": data for name, data in TREE.items()}
    assert (target.read(), source.read()) == (digests_of({"other": b"1", **moved}), {})


def test_the_layout_is_not_taken_up_for_another_source_or_a_new_target(filled, place):
    source, other, target = filled("hdfs", TREE), filled("hdfs", {"x": b"1"}), place("hdfs")
    drover("distcp", source, target, at="listed=kill", code=-signal.SIGKILL)
    drover("distcp", other, target)
    assert target.read() == digests_of({"data/x": b"1"})
    target.tool("dfs", "-rm", "-r", target.path)
    target.write({})
    drover("distcp", source, target)
    assert target.read() == digests_of({f"data/{name}": data for name, data in TREE.items()})


def test_the_sample_of_a_layout_opens(filled):
    source, target = filled("local", TREE), filled("local", {"a": b"alpha"})
    sample = (SAMPLES / "layout-1.json").read_text()
    (folder := target.parent / ".data.drover").mkdir()
    (folder / "drover-layout.json").write_text(sample.replace(json.loads(sample)["source"], source.url))
    drover("distcp", url(source), url(target))
    assert (target.read(), target.litter()) == (digests_of(TREE), [])


def test_joined_records_are_not_repeated(filled, place):
    source, target = filled("local", {"emp1.txt": b"1\n", "emp2.txt": b"2\n"}), place("local")
    grouping = "--groupBy=.*/(emp)\\d.txt"
    jindo(source, target, grouping)
    source.write({"emp3.txt": b"3\n"})
    assert "emp2 looks like an output of an earlier run" in jindo(source, target, grouping, code=1).out
    assert "--outputManifest" in jindo(source, target, grouping, "--previousManifest=file:///m.gz", code=2).out
    assert contents(target) == {"emp2": b"1\n2\n"}


def test_a_user_who_is_not_the_superuser_gets_the_same_layout(filled):
    source, home = filled("hdfs", TREE), filled("hdfs", {})
    home.tool("dfs", "-chown", "bob", home.path)
    command, env = ["distcp", source, f"{home.url}/copy"], {"HADOOP_USER_NAME": "bob"}
    drover(*command, env=env, at="published=kill", code=-signal.SIGKILL)
    drover(*command, env=env)
    assert home.read() == digests_of({f"copy/{name}": data for name, data in TREE.items()})
