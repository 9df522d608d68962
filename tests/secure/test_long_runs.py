"""Runs that outlast their tickets and tokens, on a secure cluster with two NameNodes."""

import contextlib
import re
import shutil
import threading
import time
from pathlib import Path

import pytest

from lab import yarn
from lab.judge import Judge
from lab.places import HdfsPlace, digests_of
from lab.process import down, site, wait_for
from lab.secure import KRB5_CONF, SECURE, SECURE_HA, TOKEN_SECONDS, keytab, log_in
from lab.software import RUN
from support.run import SANITIZER_EXIT, Process, copy, drover, stopped_copy
from support.trees import KIB, PLAINTEXT, noise

pytestmark = pytest.mark.long

TREE = {f"d/{n}": noise(100 * KIB, n) for n in range(6)}


@pytest.fixture(scope="module")
def ha_judge(request):
    SECURE_HA.up()
    with contextlib.closing(Judge(SECURE_HA)) as judge:
        yield judge
    if not request.config.getoption("--keep-servers"):
        down(SECURE_HA.name, yarn.SECURE.name)


@pytest.fixture
def ha(ha_judge):
    def make(tree=None, owner="alice"):
        made = HdfsPlace(ha_judge, SECURE_HA)
        made.write(tree or {})
        made.tool("dfs", "-chown", "-R", owner, made.parent)
        return made

    return make


@pytest.fixture
def alice(ha_judge):
    return {**log_in("alice"), "HADOOP_CONF_DIR": SECURE_HA.conf}


def fail_over(place, meanwhile=lambda: None):
    """A client must then log in again, at the other NameNode."""
    active = SECURE_HA.active()
    place.tool("haadmin", "-transitionToStandby", active)
    meanwhile()
    place.tool("haadmin", "-transitionToActive", next(role for role in SECURE_HA.ports if role != active))


def test_a_keytab_outlasts_tickets_of_a_minute_and_a_failover(ha, alice, tmp_path):
    """A file a second keeps the first connections in use past their tickets' end."""
    tree = {f"f{n}": noise(100 * KIB, n) for n in range(130)}
    source, target = ha(tree, "minute"), ha(owner="minute")
    (tmp_path / "krb5.conf").write_text(KRB5_CONF.replace("rdns", "clockskew = 1\n  rdns"))
    env = {**alice, "KRB5CCNAME": tmp_path / "none", "KRB5_CONFIG": tmp_path / "krb5.conf"}

    def logins():
        return len(re.findall(r"AS_REQ.*ISSUE.* minute@", (RUN / "secure.kdc.log").read_text()))

    words = ["--verbose", "--keytab", keytab("minute", life="1min"), "--workers", "1", "--bandwidth", "100K"]
    with stopped_copy(*words, source, target, at="listed", env=env) as run:
        before = logins()
        run.go_on()
        wait_for(lambda: len(target.inodes()) > 75 or run.child.poll() is not None, "the copy does not advance")
        assert re.findall("again(?!: it is on standby).*", run.output(1)) == []
        fail_over(source)
        run.finish()
    assert target.read() == digests_of(tree) and logins() > before


def test_a_token_logs_in_while_both_namenodes_are_on_standby(ha, alice, place, tmp_path):
    source, target, file = ha(TREE), place("local"), tmp_path / "tokens"
    drover("fetchdt", "--renewer", "alice", file, env=alice)
    env = {**alice, "KRB5CCNAME": tmp_path / "none", "HADOOP_TOKEN_FILE_LOCATION": file}
    runs = []

    def start():
        runs.append(stack.enter_context(Process("copy", "--verbose", source, target, env=env)))
        wait_for(lambda: runs[0].child.poll() is not None or runs[0].output(1).count("on standby") > 2, "no retry")

    with contextlib.ExitStack() as stack:
        fail_over(source, start)
        runs[0].finish()
    assert target.read() == digests_of(TREE)


@pytest.mark.parametrize("has_ticket", [True, False])
def test_a_given_token_outlasts_its_renew_interval_if_drover_can_log_in(ha, alice, place, tmp_path, has_ticket):
    source, target, file = ha(TREE), place("local"), tmp_path / "tokens"
    drover("fetchdt", "--renewer", "alice", file, env=alice)
    env = {**alice, "HADOOP_TOKEN_FILE_LOCATION": file, **({} if has_ticket else {"KRB5CCNAME": tmp_path / "none"})}
    with Process("copy", source, target, env=env, at=f"listed=sleep:{3 * TOKEN_SECONDS}000@1") as run:
        time.sleep(TOKEN_SECONDS + 2)  # the token's life is what is under test
        fail_over(source)
        result = run.finish(0 if has_ticket else 1)
    assert target.read() == digests_of(TREE) if has_ticket else "delegation token" in result.err


def test_a_replaced_token_file_logs_in_after_a_failover(ha, alice, place, tmp_path):
    source, target, file, old = ha(TREE), place("local"), tmp_path / "tokens", tmp_path / "old"
    drover("fetchdt", "--renewer", "alice", file, env=alice)
    shutil.copy(file, old)
    env = {**alice, "KRB5CCNAME": tmp_path / "none", "HADOOP_TOKEN_FILE_LOCATION": file}
    with stopped_copy(source, target, at="listed", env=env) as run:
        drover("fetchdt", "--cancel", old, env=alice)
        fail_over(source)
        drover("fetchdt", file, env=alice)
        run.finish()
    assert target.read() == digests_of(TREE)


def as_namesake(folder):
    """A configuration in which the other secure cluster's name service has the name of this one's."""
    shutil.copytree(SECURE.conf, folder)
    settings = {**SECURE.client_settings(), f"dfs.ha.namenodes.{SECURE_HA.name}": "nn"}
    address = {f"dfs.namenode.rpc-address.{SECURE_HA.name}.nn": f"localhost:{SECURE.port}"}
    site(folder / "hdfs-site.xml", settings | address)
    return folder


def test_two_clusters_with_one_name_each_get_their_token(ha, alice, realm, stand_in, tmp_path):
    """The tasks start after an unrenewed token of the target would have expired."""
    source, target = realm.zone(TREE), ha()
    stand_in.inject(at={"*.*.*": f"task-started=sleep:{TOKEN_SECONDS + 5}000"})
    words = ["--src-conf", as_namesake(tmp_path / "conf"), f"{SECURE_HA.url}{source.path}", target]
    copy("--yarn", "--tasks", "2", PLAINTEXT, *words, env={**alice, **stand_in.env})
    assert target.read() == digests_of(TREE) and set(stand_in.exits().values()) == {0}


def test_real_yarn_need_not_know_the_other_cluster(ha, realm):
    source, target = ha(TREE), realm.place()
    yarn.SECURE.up_for_jobs(realm.judge)
    copy("--yarn", "--tasks", "1", "--src-conf", SECURE_HA.conf, source, target, env={**realm.alice, **yarn.SECURE.env})
    assert target.read() == digests_of(TREE)


def as_twin(folder, cluster, *ports):
    """A configuration of that cluster, with the name service that YARN knows as its own."""
    shutil.copytree(cluster.conf, folder)
    site(folder / "core-site.xml", {**cluster.core, "fs.defaultFS": f"hdfs://{yarn.NAME_SERVICE}"})
    site(folder / "hdfs-site.xml", {**cluster.client_settings(), **yarn.name_service(*ports)})
    return folder


@pytest.mark.timeout(1800)
def test_on_real_yarn_another_cluster_may_have_the_name_of_its_own(ha, realm, tmp_path):
    source, target = ha(TREE), realm.zone()
    own = as_twin(tmp_path / "own", SECURE, SECURE.port)
    other = as_twin(tmp_path / "other", SECURE_HA, *SECURE_HA.ports.values())
    yarn.SECURE.up_for_jobs(realm.judge)
    urls = [f"hdfs://{yarn.NAME_SERVICE}{place.path}" for place in (source, target)]
    env = {**realm.alice, **yarn.SECURE.env, "HADOOP_CONF_DIR": own}
    run = copy("--yarn", "--tasks", "1", "--src-conf", other, *urls, env=env)
    assert target.read() == digests_of(TREE)
    (application,) = (line["id"] for line in run.lines if line.get("name") == "application")
    assert yarn.SECURE.outcome(application)["finalStatus"] == "SUCCEEDED"


@pytest.mark.timeout(3700)
def test_memory_stays_flat_over_100000_private_connections(ha, alice, filled):
    """Each block that is written has a connection of its own. A leak of 6 KiB for each would be 500 MiB."""
    source, target = filled("local", {f"f{n}": noise(512 * 1000, n) for n in range(100)}), ha()
    env = {**alice, "ASAN_OPTIONS": f"quarantine_size_mb=1:exitcode={SANITIZER_EXIT}"}
    samples = []

    def sample(pid):
        with contextlib.suppress(OSError, TypeError):
            while True:
                samples.append(int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]))
                time.sleep(0.5)

    with Process("copy", "--workers", "8", "-Ddfs.blocksize=512", source, target, env=env) as run:
        threading.Thread(target=sample, args=[run.child.pid], daemon=True).start()
        run.child.wait(3600)
        run.finish()
    early, late = max(samples[: len(samples) // 5]), max(samples)
    print(f"{early} KiB in the first fifth of the run, and {late} KiB at most")
    assert late - early < 16 * KIB
    assert len(target.inodes()) == 100 and len(target.judge("blocks", f"{target.url}/f99")) == 1000
    target.remove()
