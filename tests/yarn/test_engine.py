"""Copies whose tasks die, run twice or share a file. `pytest --on-yarn` runs the engine's other tests on YARN."""

import contextlib
import gzip
import signal

import pytest

from lab.places import digests_of
from lab.process import wait_for
from support.jindo import contents, counters, jindo, listed, log
from support.marks import long_except, matrix
from support.oss_mock import OssMock
from support.oss_place import OssPlace
from support.run import Process, copy, drover, verify
from support.trees import KIB, MIB, SMALL_PARTS, flipped, noise, simple

TREE = {**simple(), **{f"many/{i}": noise(KIB, i) for i in range(12)}, "mid": noise(7 * MIB)}
HUGE = {"huge": noise(41 * MIB + 5), "small": b"1"}
LOGS = {f"{group}-{i}.log": log(3 * KIB, f"{group}{i}") for group in "abc" for i in range(3)}
JOINED = {f"{group}.gz": b"".join(LOGS[f"{group}-{i}.log"] for i in range(3)) for group in "abc"}
TASKS = ["--yarn", "--tasks", "2", *SMALL_PARTS]
KILLED = -signal.SIGKILL
STORES = ["local", "hdfs2", "s3"]


def numbers(result):
    """Each task has requests of its own, to find out what the store checks."""
    return {name: value for name, value in result.summary.items() if isinstance(value, int) and name != "requests"}


def assert_whole(destination, tree):
    assert (destination.read(), destination.litter()) == (digests_of(tree), [])


def applications(result):
    return [name for name, _ in result.events("result")].count("application")


def joined(place):
    found = contents(place)
    return sorted(gzip.decompress(data) for name, data in found.items() if name != "list.gz"), found


@pytest.mark.engine
@pytest.mark.parametrize("store", long_except(STORES, "s3"))
def test_a_run_on_yarn_counts_what_a_local_one_does(stand_in, filled, store):
    old = {"a": b"ALPHA", "d/b": TREE["d/b"], "mid/was-a-directory": b"1", "extra/x": b"2"}
    source, here, there = filled("hdfs", TREE), filled(store, old), filled(store, old)
    options = ["--delete", "--checksum", "--verbose"]
    local, shared = copy(*options, source, here), copy(*options, *TASKS, source, there, env=stand_in.env)
    assert_whole(there, TREE)
    assert numbers(shared) == numbers(local)
    assert sorted(shared.events("action")) == sorted(local.events("action"))
    assert applications(shared) == 2  # the file that a directory was in the way of waits for the deletes
    assert stand_in.counters(0)["files_copied"] == local.summary["files_copied"] - 1
    assert applications(copy(*TASKS, "--exclude", "d/b", source, there, env=stand_in.env)) == 0

    there.write({"d/b": flipped(TREE["d/b"])})
    found = verify("--read", "--yarn", source, there, env=stand_in.env, code=3)
    assert found.events("difference") == [("checksum", "d/b")]
    assert numbers(found) == numbers(verify("--read", source, there, code=3))


@matrix(
    "store, point",
    STORES,
    ["wrote=kill@3", "prepared=kill@2", "published=kill@3"],
    ("hdfs2", "wrote=kill@3"),
    ("s3", "wrote=kill@3"),
    ("local", "prepared=kill@2"),
)
def test_a_killed_task_is_tried_again_and_its_files_are_cleared(stand_in, filled, place, store, point):
    source, destination = filled("hdfs", {**TREE, "mid2": TREE["mid"]}), place(store)
    stand_in.inject(at={"*.*.0": point})
    summary = copy(
        *SMALL_PARTS, "--yarn", "--tasks", "1", "--workers", "1", source, destination, env=stand_in.env
    ).summary
    assert stand_in.exits() == {"0.0": KILLED, "0.1": 0}
    assert_whole(destination, {**TREE, "mid2": TREE["mid"]})
    assert summary["files_copied"] == sum(data is not None for data in TREE.values()) + 1


def test_a_second_attempt_does_not_write_what_the_first_has_published(stand_in, filled, place):
    tree = {"one": noise(MIB), "two": noise(100 * KIB)}
    source, destination = filled("hdfs", tree), place("hdfs2")
    stand_in.inject(at={"*.*.0": "task-finished=kill", "*.*.1": "created=error"})
    assert copy("--yarn", source, destination, env=stand_in.env).summary["files_copied"] == 2
    assert_whole(destination, tree)


@matrix(
    "store, option",
    STORES,
    ["--checksum", "--atomic", "--move"],
    ("hdfs2", "--checksum"),
    ("s3", "--atomic"),
    ("local", "--move"),
)
def test_two_attempts_at_once_do_no_harm(stand_in, filled, store, option):
    source, destination = filled("hdfs", TREE), filled(store, {"mid": flipped(TREE["mid"])})
    stand_in.inject(at={"*": "wrote=stop@2"}, twice=["*"])
    copy(*TASKS, option, source, destination, env=stand_in.env)
    assert len(stand_in.exits()) == 4
    assert_whole(destination, TREE)
    assert any(source.read().values()) == (option != "--move")


@pytest.mark.parametrize("option", ["--delete", "--atomic", "--move"])
def test_without_a_result_for_every_file_nothing_is_deleted_or_committed_on_doubt(stand_in, filled, option):
    source, destination = filled("hdfs", TREE), filled("hdfs2", {"extra": b"1"})
    stand_in.inject(lose=["*.1.*"])
    copy(*TASKS, option, source, destination, env=stand_in.env, code=1)
    there, left = destination.read(), source.read()
    assert "extra" in there and destination.litter() == []
    assert all(digest in (there.get(name), left.get(name)) for name, digest in digests_of(TREE).items())
    assert option != "--atomic" or [name for name in there if there[name]] == ["extra"]


def test_a_file_that_fails_in_a_task_fails_as_it_would_here(stand_in, filled, tmp_path):
    source, destination = filled("hdfs", {"f": b"1"}), filled("hdfs2", {"extra": b"1"})
    stand_in.inject(at={"*": "prepared=error"})
    options = ["--delete", "--failed-list", tmp_path / "failed", source, destination]
    shared = copy("--yarn", *options, env=stand_in.env, code=1)
    assert ((tmp_path / "failed").read_text(), stand_in.exits()) == ("f\n", {"0.0": 0})
    local = copy(*options, at="prepared=error", code=1)
    assert (shared.err.splitlines()[-2], numbers(shared)) == (local.err.splitlines()[-2], numbers(local))
    assert_whole(destination, {"extra": b"1"})


@matrix(
    "store, fault",
    ["hdfs2", "s3", "oss"],
    ["none", "kill", "twins", "error"],
    ("hdfs2", "twins"),
    ("hdfs2", "error"),
    ("s3", "kill"),
    ("oss", "none"),
)
def test_a_huge_file_is_shared_between_tasks(stand_in, filled, place, store, fault):
    with contextlib.closing(OssMock()) as mock:
        source, destination = filled("hdfs", HUGE, block=MIB), OssPlace(mock) if store == "oss" else place(store)
        points = {
            "kill": {"*.*.0": "wrote=kill@2"},
            "twins": {"*": "wrote=stop@2"},
            "error": {"*.0.*": "wrote=error@2"},
        }
        stand_in.inject(at=points.get(fault), twice=["*"] * (fault == "twins"))
        in_driver = None if fault == "error" else "wrote=error"  # it writes only what a task could not
        options = ["--atomic"] * (fault == "twins") + ["--exclude", "small"] * (fault == "error")
        summary = copy(*TASKS, *options, source, destination, env={**mock.env, **stand_in.env}, at=in_driver).summary
        tree = {"huge": HUGE["huge"]} if fault == "error" else HUGE
        assert_whole(destination, tree)
        assert (summary["bytes_copied"], summary["bytes_resumed"]) == (sum(map(len, tree.values())), 0)
        assert {name[0] for name in stand_in.exits()} == {"0", "1"}


def test_a_huge_file_that_changes_under_its_tasks_is_not_pieced_together(stand_in, filled, place):
    source, destination = filled("local", HUGE), place("hdfs2")
    with Process("copy", *TASKS, source, destination, env=stand_in.env, at="yarn-finished=stop") as run:
        run.await_stop()
        source.write(changed := {**HUGE, "huge": flipped(HUGE["huge"])})
        run.finish()
    assert_whole(destination, changed)


@pytest.mark.parametrize("store", long_except(["hdfs2", "s3"], "hdfs2"))
def test_after_a_killed_driver_the_same_command_keeps_the_finished_parts(stand_in, filled, place, store):
    source, destination = filled("hdfs", HUGE, block=MIB), place(store)
    command = ["copy", "--json", *TASKS, "--workers", "1", source, destination]
    stand_in.inject(at={"0.*.0": "part-done=stop@3"})
    with Process(*command, env=stand_in.env):
        wait_for(lambda: len(stand_in.stopped_tasks()) == 2, "the tasks do not reach their third parts")
    assert drover(*command, env=stand_in.env).summary["bytes_resumed"] >= 20 * MIB
    assert_whole(destination, HUGE)
    assert stand_in.running_tasks() == []


@matrix(
    "store, point",
    ["hdfs2", "s3"],
    ["yarn-finished", "settling@2", "committed@2", "deleting@2"],
    ("hdfs2", "settling@2"),
    ("s3", "deleting@2"),
)
def test_a_move_that_joins_has_each_record_once_after_a_killed_driver_and_twins(stand_in, filled, place, store, point):
    source, destination = filled("hdfs", LOGS), place(store)
    options = ["--yarn", "--parallelism=2", r"--groupBy=.*/([a-z])-\d\.log", "--outputCodec=gz", "--deleteOnSuccess"]
    name, _, passing = point.partition("@")
    stand_in.inject(at={"0.*": "prepared=stop"}, twice=["0.*"])
    jindo(source, destination, *options, env=stand_in.env, at=f"{name}=kill@{passing or 1}", code=KILLED)
    jindo(source, destination, *options, env=stand_in.env)
    assert (joined(destination)[0], source.read()) == (sorted(JOINED.values()), {})
    assert destination.litter() == []


def test_jindos_counters_and_manifest_are_those_of_a_local_run(stand_in, filled, place):
    source, here, there = filled("hdfs", LOGS), place("s3"), place("s3")
    options = ["--outputCodec=gz", "--outputManifest=list.gz", "--enableTransaction", "--enableDynamicPlan"]
    local = jindo(source, here, *options)
    shared = jindo(source, there, *options, "--queue", "backup", "--parallelism", "2", env=stand_in.env)
    assert counters(shared) == counters(local)
    assert joined(there)[0] == sorted(LOGS.values())
    assert listed(joined(there)[1]["list.gz"]) == listed(joined(here)[1]["list.gz"])
    settings = stand_in.settings()
    assert (settings["mapreduce.job.queuename"], settings["mapreduce.job.running.map.limit"]) == ("backup", "2")
    assert len(stand_in.exits()) > 2


def test_distcp_takes_its_maps_strategy_queue_and_attributes(stand_in, stock, filled, place):
    source, target = filled("hdfs", TREE, block=2 * MIB), place("hdfs2")
    source.tool("dfs", "-chown", "-R", "ann:staff", source.path)
    source.tool("dfs", "-setfattr", "-n", "user.k", "-v", "v", f"{source.path}/mid")
    options = ["-Dmapreduce.job.queuename=backup", "--yarn", "-m", "3", "-async", "-pbugpxt"]
    drover("distcp", *options, "-strategy", "dynamic", source, target, env=stand_in.env)
    theirs, ours = (
        {name: row | {"id": 0, "atime": 0} for name, row in stock("tree", p.url).items()} for p in (source, target)
    )
    assert ours == theirs
    settings = stand_in.settings()
    assert (settings["mapreduce.job.queuename"], settings["mapreduce.job.running.map.limit"]) == ("backup", "3")
    assert len(stand_in.exits()) > 3
    assert "-strategy" in drover("distcp", *options, "-strategy", "x", source, target, env=stand_in.env, code=255).err


@pytest.mark.parametrize(
    "command",
    long_except(
        [["copy", "--tasks", "2", "--bandwidth", "1M"], ["distcp", "-m", "2", "-bandwidth", "0.5"]],
        ["distcp", "-m", "2", "-bandwidth", "0.5"],
    ),
)
def test_a_limit_is_for_the_job_or_for_each_map(stand_in, filled, place, command):
    source = filled("hdfs", {f"f{i}": noise(128 * KIB, i) for i in range(24)})
    assert drover(*command, "--yarn", source, place("hdfs2"), env=stand_in.env).seconds > 2.5


@pytest.mark.parametrize("words", [[], ["--codec", "gz"]])
def test_the_open_blocks_of_other_tasks_do_not_exhaust_a_quota(stand_in, filled, words):
    source, destination = filled("local", {f"f{i}": b"x" for i in range(60)}), filled("hdfs", {})
    destination.tool("dfsadmin", "-setSpaceQuota", 200 * MIB, destination.path)
    stand_in.inject(at={"*": "wrote=sleep:300"})
    run = copy("--yarn", "--tasks", "4", *words, source, destination, env=stand_in.env)
    assert run.summary["files_copied"] == len(destination.read()) == 60 and destination.litter() == []


def test_a_tail_is_appended_by_the_driver_alone(stand_in, filled):
    source, target = filled("hdfs", {"f": b"one two"}), filled("hdfs2", {"f": b"one"})
    inode = target.inodes()["f"]["id"]
    drover("distcp", "--yarn", "-update", "-append", source, target, env=stand_in.env)
    assert (target.read(), target.inodes()["f"]["id"], stand_in.jobs) == (source.read(), inode, [])


def test_a_dry_run_starts_no_application(stand_in, filled, place):
    result = copy("--yarn", "--dry-run", filled("local", {"f": b"1"}), place("local"), env=stand_in.env)
    assert (("copy", "f") in result.events("action"), stand_in.jobs) == (True, [])


@pytest.mark.long
def test_jindos_queue_on_yarn_itself(real_yarn, filled, place):
    tree = {**LOGS, **HUGE}
    source, destination = filled("hdfs", tree, block=MIB), place("s3")
    result = jindo(source, destination, "--queue", "backup", "--parallelism", "2", env=real_yarn.env)
    assert_whole(destination, tree)
    [application] = [line for line in result.lines if line.get("name") == "application"]
    report = real_yarn.outcome(application["id"])
    assert (report["queue"].removeprefix("root."), report["finalStatus"]) == ("backup", "SUCCEEDED")
