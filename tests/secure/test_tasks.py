"""Tasks on the stand-in for YARN, which have no ticket."""

from lab.places import digests_of
from lab.secure import PORT, SECURE
from lab.software import RUN
from support.run import copy, drover
from support.trees import PLAINTEXT

TREE = {"a": b"one", "d/b": b"two"}


def test_tasks_get_tokens_for_the_cluster_and_its_kms(realm, stand_in):
    source, target = realm.zone(TREE), realm.zone()
    copy("--yarn", "--tasks", "2", source, target, env={**realm.alice, **stand_in.env})
    assert target.read() == digests_of(TREE)
    listed = drover("fetchdt", "--print", stand_in.jobs[0] / "tokens").out
    assert listed.count("HDFS_DELEGATION_TOKEN of alice") == listed.count("kms-dt of alice") == 1


def test_a_driver_that_has_only_tokens_lends_them_and_keeps_them_alive(realm, stand_in, tmp_path):
    source, target = realm.zone(TREE), realm.place()
    drover("fetchdt", "-fs", SECURE.url, tmp_path / "tokens", env=realm.alice)
    env = {
        **realm.alice,
        **stand_in.env,
        "KRB5CCNAME": "/nonexistent",
        "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens",
    }
    copy("--yarn", "--tasks", "2", PLAINTEXT, source, target, env=env)
    assert target.read() == digests_of(TREE)
    assert stand_in.settings()["mapreduce.job.complete.cancel.delegation.tokens"] == "false"


def test_tokens_that_yarn_may_not_be_able_to_renew_are_the_drivers_to_renew_and_cancel(realm, stand_in):
    """Under a second name, the cluster is as unknown to YARN as any other."""
    source, target = realm.zone(TREE), realm.zone()
    other = ["-Ddfs.ha.namenodes.other=nn", f"-Ddfs.namenode.rpc-address.other.nn=localhost:{PORT}"]
    cancelled = (RUN / "secure.namenode.log").read_text().count("Token cancellation requested")
    stand_in.inject(at={"*.*.*": "task-started=sleep:1500"})
    words = ["--verbose", "--yarn", "--tasks", "1", *other, source, f"hdfs://other{target.path}"]
    assert "renewed the HDFS_DELEGATION_TOKEN" in copy(*words, env={**realm.alice, **stand_in.env}).err
    assert target.read() == digests_of(TREE)
    assert drover("fetchdt", "--print", stand_in.jobs[0] / "tokens").out.count("HDFS_DELEGATION_TOKEN") == 1
    assert (RUN / "secure.namenode.log").read_text().count("Token cancellation requested") == cancelled + 1
