"""The layer that runs items as tasks, with tasks that only echo them, on the stand-in."""

import hashlib
import json
import os
import random
import shutil
import signal
import tempfile
import time

import pytest

from lab.process import wait_for
from support.run import SAMPLES, Process, drover

ITEMS = [f"{n} 1 item{n}" for n in range(12)]
SLOW = "item=sleep:100000"


def start(stand_in, *settings, items=ITEMS, tasks=3, **options):
    with tempfile.TemporaryFile("w+") as lines:
        print(*items, sep="\n", file=lines, flush=True)
        lines.seek(0)
        env = {**(stand_in.env if stand_in else {}), **options.pop("env", {})}
        return Process(tasks, *settings, program="tests/programs-yarn_driver", stdin=lines, env=env, **options)


def echo(*args, code=0, **options):
    with start(*args, **options) as process:
        return process.finish(code)


def answers(run):
    """The serial of the attempt that answered each item."""
    rows = [line.split(" ", 1) for line in run.out.splitlines()]
    assert len({item for _, item in rows}) == len(rows)
    return {item: int(serial) for serial, item in rows}


def await_work(stand_in, tasks=3):
    wait_for(
        lambda: sum("files_copied" in log.read_text() for log in stand_in.home.glob("jobs/*/*/log")) >= tasks, "no work"
    )


def runs(stand_in):
    return [path for path in stand_in.staging.iterdir() if path.is_dir()]


@pytest.mark.engine
def test_each_item_of_each_round_is_answered_once(stand_in):
    run = echo(stand_in, items=[*ITEMS[:7], "", *ITEMS[7:]])
    assert sorted(answers(run)) == sorted(ITEMS) and len(set(answers(run).values())) == 6
    assert "copied 12, done 12, lost 0" in run.err and "application_1_0001 with 3 tasks: http://" in run.err
    assert stand_in.counters(0)["files_copied"] == 7 and runs(stand_in) == []


def test_dynamic_makes_more_shards_than_run_at_once(stand_in):
    assert len(set(answers(echo(stand_in, "test.dynamic=true", tasks=2)).values())) == 8
    assert stand_in.settings()["mapreduce.job.running.map.limit"] == "2"


def test_the_users_settings_win_over_the_defaults_and_only_yarns_are_passed(stand_in):
    given = {"mapreduce.map.memory.mb": "3000", "mapreduce.job.queuename": "a b", "yarn.any": "x=y"}
    echo(stand_in, *map("=".join, given.items()), "mapreduce.job.tags=mine", "fs.s3a.secret.key=hush")
    settings = stand_in.settings()
    assert given.items() <= settings.items() and settings["mapreduce.job.tags"].endswith(",mine")
    assert "hush" not in json.dumps(settings)


@pytest.mark.engine
def test_of_a_killed_attempt_or_of_twins_only_one_counts(stand_in):
    stand_in.inject(at={"0.0.0": "item=kill@2", "0.1.[04]": "item=stop@2"}, twice=["0.1.0"])
    run = echo(stand_in)
    assert sorted(answers(run)) == sorted(ITEMS) and len(set(answers(run).values())) == 3
    assert "copied 12, done 12, lost 1" in run.err
    assert stand_in.exits() == {"0.0": -signal.SIGKILL, "0.1": 0, "1.0": 0, "1.4": 0, "2.0": 0}


@pytest.mark.parametrize(
    ("faults", "extra", "complaint"),
    [
        ({"lose": ["0.1.0"]}, [], "ended with no result for 1 of its 3 tasks"),
        ({"at": {"0.1.*": "item=error"}}, [], "failure injected at item"),
        ({"at": {"0.1.*": "item=kill"}}, [], "subprocess failed)\nsee yarn logs -applicationId application_1_0000"),
        ({}, ["1 1 unanswered"], "some of its work has no result"),
    ],
)
def test_a_shard_without_a_result_fails_the_round_and_the_others_still_count(stand_in, faults, extra, complaint):
    stand_in.inject(**faults)
    run = echo(stand_in, items=ITEMS + extra, code=1)
    assert complaint in run.err and len(set(answers(run).values())) == 2 and runs(stand_in) == []


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data.replace(b"result 1", b"result 2")])
def test_a_damaged_result_fails_the_round(stand_in, damage):
    with start(stand_in, at="yarn-finished=stop") as driver:
        driver.await_stop()
        (result,) = stand_in.staging.glob("*/round-1/ended/0.0.result")
        result.write_bytes(damage(result.read_bytes()))
        run = driver.finish(1)
    assert "a task's result is unusable" in run.err and run.out == ""


def test_the_next_run_stops_a_dead_ones_application_and_spares_a_live_ones(stand_in):
    stand_in.inject(at={"0.*": SLOW})
    with start(stand_in) as first:
        await_work(stand_in)
        echo(stand_in)
        stand_in.exits(1)
        assert len(stand_in.running_tasks()) == 3
        first.child.kill()
    assert sorted(answers(echo(stand_in))) == sorted(ITEMS)
    stand_in.await_end()
    assert stand_in.running_tasks() == [] and runs(stand_in) == []


def test_tasks_stop_by_themselves_when_their_driver_shows_no_life(stand_in):
    stand_in.inject(at={"0.*": SLOW})
    with start(stand_in, "drover.yarn.lease=3") as driver:
        await_work(stand_in)
        driver.child.send_signal(signal.SIGSTOP)
        assert set(stand_in.exits().values()) <= {0, 1} and stand_in.running_tasks() == []
        assert "no sign of life" in driver.finish(1).err


def test_a_missing_launcher_or_staging_folder_is_named(stand_in, tmp_path):
    assert "found neither mapred" in echo(stand_in, env={"HADOOP_HOME": tmp_path, "PATH": tmp_path}, code=1).err
    assert "needs a folder on HDFS" in echo(stand_in, env={"YARN_CONF_DIR": None}, code=1).err
    (launcher := tmp_path / "mapred").write_text("#!/bin/sh\necho 'ERROR: JAVA_HOME is not set' >&2; exit 1\n")
    launcher.chmod(0o755)
    run = echo(stand_in, env={"HADOOP_HOME": None, "PATH": tmp_path}, code=1)
    assert "cannot submit to YARN: ERROR: JAVA_HOME is not set" in run.err


def test_the_tasks_command_is_hidden_and_refuses_to_run_elsewhere():
    assert "yarn-task" not in drover("--help").out
    assert "not a container" in drover("yarn-task", code=1).err


@pytest.mark.parametrize("seed", range(8))
def test_shards_are_balanced_by_bytes_and_by_files(seed):
    chance = random.Random(seed)
    count = chance.choice([2, 5, 16])
    sizes = [int(chance.paretovariate(0.9) * 1000) * (seed > 0) for _ in range(3000)]
    sizes = [sizes, sorted(sizes), sorted(sizes, reverse=True)][seed % 3]
    run = echo(None, "test.cut=true", items=[f"{size} 1" for size in sizes], tasks=count)
    weights, files = zip(*(map(int, line.split()) for line in run.out.splitlines()), strict=True)
    assert (len(files), sum(weights), sum(files)) == (count, sum(sizes), len(sizes))
    assert max(weights) <= 1.25 * sum(sizes) / count + max(sizes) and max(files) <= 1.25 * len(sizes) / count


def test_no_shard_is_empty():
    assert echo(None, "test.cut=true", items=["0 0", "0 0", "9 1"], tasks=5).out.count("\n") == 3


@pytest.mark.parametrize(("age", "is_dead"), [(600, False), (7200, True)])
def test_a_run_on_another_host_is_dead_once_its_own_lease_is_over(stand_in, age, is_dead):
    folder = stand_in.staging / f"drover-{hashlib.sha256(b'echo').hexdigest()[:16]}-0"
    for name in ("pulse", "round-1/live"):
        (folder / name).mkdir(parents=True)
    shutil.copy(SAMPLES / "driver-1.json", folder / "driver")
    os.utime(folder / "pulse", (time.time() - age,) * 2)
    echo(stand_in)
    assert folder.exists() != is_dead
    shutil.rmtree(folder, ignore_errors=True)
