"""Tasks on the stand-in for YARN, which have no ticket."""

from lab.places import digests_of
from lab.secure import SECURE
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
