"""On YARN itself."""

import re
import signal

import pytest

from lab import s3, yarn
from lab.places import digests_of
from lab.process import down, is_free, wait_for
from lab.secure import SECURE, keytab
from secure.conftest import Realm
from support.run import Process, copy
from support.trees import MIB, noise

TREE = {f"d/{n}": noise(1000 * n, n) for n in range(6)}
HISTORY = "/tmp/hadoop-yarn/staging/history/done_intermediate/*"


def application_of(process):
    def find():
        assert process.child.poll() is None, process.output(1)
        return re.search(r"application_\d+_\d+", process.output(0))

    wait_for(find, "no application is announced")
    return find()[0]


def test_a_job_in_a_queue_shows_its_counters_and_no_secret(real_yarn, filled, place):
    source, target = filled("hdfs", TREE), place("s3")
    words = ("--queue", "backup", "--tasks", "2", "-Dmapreduce.jobhistory.jhist.format=json")
    (announced,) = (line for line in copy(*words, source, target, env=real_yarn.env).lines if line["type"] == "result")
    assert target.read() == digests_of(TREE) and announced["id"] in announced["tracking_url"]
    report = real_yarn.outcome(announced["id"])
    assert report["finalStatus"] == "SUCCEEDED" and report["queue"].endswith("backup")

    history = source.tool("dfs", "-cat", f"{HISTORY}/{announced['id'].replace('application', 'job')}*")
    assert '"name":"files_copied","displayName":"files_copied","value":6' in history and "stream.map" in history
    logs = [path.read_text() for path in (real_yarn.home / "logs" / announced["id"]).rglob("*") if path.is_file()]
    assert any("export " in log for log in logs) and not any(s3.SECRET in text for text in (history, *logs))


def test_an_unknown_queue_or_a_dead_resourcemanager_is_named_before_anything_is_made(real_yarn, filled, place):
    source, target = filled("local", TREE), place("local")
    run = copy("--queue", "nightly", source, target, env=real_yarn.env, code=1)
    assert 'no queue "nightly"' in run.err and "default, backup" in run.err
    assert is_free(unused := real_yarn.port + 9)
    several = [
        f"-Dyarn.resourcemanager.{each}"
        for each in ("ha.enabled=true", "ha.rm-ids=a, b", f"address.a=127.0.0.1:{unused}")
    ]
    assert "no active ResourceManager" in copy("--yarn", *several, source, target, env=real_yarn.env, code=1).err
    several.append(f"-Dyarn.resourcemanager.address.b=127.0.0.1:{real_yarn.port}")
    assert "no queue" in copy("--queue", "nightly", *several, source, target, env=real_yarn.env, code=1).err
    assert target.stamps() == {}


@pytest.mark.long
def test_the_next_run_kills_an_orphan_and_ctrl_c_kills_its_own(real_yarn, filled, place):
    source, target = filled("hdfs", {"slow": noise(4 * MIB)}), place("hdfs")
    words = ("copy", "--yarn", "--tasks", "1", "--bandwidth", "10K", source, target)
    with Process(*words, env=real_yarn.env) as first:
        orphan = application_of(first)
    with Process(*words, env=real_yarn.env) as second:
        own = application_of(second)
        assert real_yarn.outcome(orphan)["state"] == "KILLED" and "a dead run" in second.output(1)
        second.child.send_signal(signal.SIGINT)
        assert "interrupted" in second.finish(1).err
    assert real_yarn.outcome(own)["state"] == "KILLED"


@pytest.mark.long
def test_a_driver_that_is_killed_in_mid_file_is_followed_by_one_that_finishes(real_yarn, filled, place):
    source, target = filled("hdfs", tree := {"slow": noise(4 * MIB), **TREE}), place("hdfs")
    with Process("copy", "--yarn", "--tasks", "2", "--bandwidth", "20K", source, target, env=real_yarn.env) as first:
        orphan = application_of(first)
        wait_for(lambda: any(".drover-" in name for name in target.stamps()), "no task writes")
    copy("--yarn", "--tasks", "2", source, target, env=real_yarn.env)
    assert real_yarn.outcome(orphan)["state"] == "KILLED"
    assert target.read() == digests_of(tree) and target.litter() == []


@pytest.mark.long
def test_the_error_of_a_task_that_keeps_failing_reaches_the_driver(real_yarn, filled, place):
    words = ("-Dmapreduce.map.env=DROVER_FAILPOINTS=task-started=error", "-Dmapreduce.map.maxattempts=2")
    run = copy("--yarn", "--tasks", "1", *words, filled("hdfs", TREE), place("hdfs"), env=real_yarn.env, code=1)
    assert "a task failed on" in run.err and "failure injected at task-started" in run.err


@pytest.fixture(scope="module")
def realm(request):
    made = Realm().protect("privacy")
    yarn.SECURE.up_for_jobs(made.judge)
    yield made
    made.close()
    if not request.config.getoption("--keep-servers"):
        down(yarn.SECURE.name, SECURE.name)


@pytest.mark.long
@pytest.mark.parametrize("login", ["ticket", "keytab"])
def test_with_kerberos_tasks_have_tokens_for_hdfs_and_its_kms(realm, login):
    source, target = realm.zone(TREE), realm.zone()
    env = {**realm.alice, **yarn.SECURE.env, **({"KRB5CCNAME": "/nonexistent"} if login == "keytab" else {})}
    words = ["--keytab", keytab("alice")] * (login == "keytab")
    assert "no queue" in copy("--queue", "nightly", *words, source, target, env=env, code=1).err
    copy("--yarn", "--tasks", "2", *words, source, target, env=env)
    assert target.read() == digests_of(TREE)
