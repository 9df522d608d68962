"""Tickets, keytabs, tokens, proxy users, trust, and what each mistake says."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from lab.places import digests_of
from lab.process import wait_for
from lab.secure import FOLDER, KRB5_CONF, OTHER_REALM, REALM, SECURE, kadmin, keytab, log_in
from lab.software import RUN
from support.run import Process, copy, drover, environment, stopped_copy
from support.trees import PLAINTEXT

TREE = {"a": b"1", "d/b": b"2"}


@pytest.fixture
def nobody(realm, tmp_path):
    return {**realm.alice, "KRB5CCNAME": tmp_path / "no-ticket"}


@pytest.fixture
def strict(tmp_path):
    """Kerberos otherwise takes a ticket for five minutes past its end."""
    (tmp_path / "krb5.conf").write_text(KRB5_CONF.replace("rdns", "clockskew = 1\n  rdns"))
    return {"KRB5_CONFIG": tmp_path / "krb5.conf"}


def assert_explains(result, *words):
    assert len(result.err.splitlines()) <= 5, result.err
    assert all(word in result.err for word in words), result.err


def test_a_copy_from_a_keytab_outlives_its_tickets(realm, filled, nobody, strict):
    """The KMS is first asked once the first ticket has run out."""
    source, target = filled("local", TREE), realm.zone()
    target.tool("dfs", "-chown", "-R", "brief", target.parent)
    options = ["--keytab", keytab("brief", life="5sec"), "--principal", f"brief@{REALM}"]
    with Process("copy", *options, source, target, env={**nobody, **strict}, at="listed=sleep:7000") as process:
        process.finish()
    assert target.read() == source.read()
    assert not os.path.exists(nobody["KRB5CCNAME"])


def test_the_user_is_the_principal(realm, nobody):
    home = realm.place({"alice/f": b"1"})
    for options, env in (([], realm.alice), (["--keytab", keytab("alice")], nobody)):
        arguments = [*options, f"-Ddfs.user.home.dir.prefix={home.path}", "-cat", "f"]
        assert drover("dfs", *arguments, env={**env, "HADOOP_USER_NAME": "hdfs"}).out == "1"


def test_a_proxy_user(realm, filled):
    source, target = filled("local", TREE), realm.zone()
    target.tool("dfs", "-chown", "-R", "carol", target.parent)
    copy(source, target, env={**realm.alice, "HADOOP_PROXY_USER": "carol"})
    assert (target.read(), target.inodes()["a"]["owner"]) == (source.read(), "carol")
    assert_explains(copy(source, target, env={**realm.alice, "HADOOP_PROXY_USER": "hdfs"}, code=1), "impersonate")


def test_a_user_of_a_trusted_realm(realm, filled):
    keytab("bob", realm=OTHER_REALM)
    source, target = filled("local", TREE), realm.place(owner="bob")
    copy(source, target, env={**realm.alice, **log_in("bob", f"bob@{OTHER_REALM}")})
    assert (target.read(), target.inodes()["a"]["owner"]) == (source.read(), "bob")


def test_a_cluster_in_another_realm_than_the_configuration_names(realm, tmp_path):
    """The client's Hadoop configuration is its own cluster's. Only krb5.conf knows the other cluster's realm."""
    keytab("bob", realm=OTHER_REALM)
    at_home = KRB5_CONF.replace(f"default_realm = {REALM}", f"default_realm = {OTHER_REALM}")
    (tmp_path / "krb5.conf").write_text(f"{at_home}[domain_realm]\n  localhost = {REALM}\n")
    env = {**realm.alice, **log_in("bob", f"bob@{OTHER_REALM}"), "KRB5_CONFIG": tmp_path / "krb5.conf"}
    key, source = "-Ddfs.namenode.kerberos.principal", realm.place(TREE, owner="bob")

    def cat(service, pattern, code=0):
        words = [f"{key}={service}/_HOST@{OTHER_REALM}", f"{key}.pattern={pattern}", "-cat", f"{source.url}/a"]
        return drover("dfs", *words, env=env, code=code)

    for service, pattern in (("hdfs", "*"), ("hdfs", ""), ("nn", "*"), ("nn", f"{{nn,hdfs}}/*@{{X,{REALM}}}")):
        assert cat(service, pattern).out == "1", (service, pattern)
    assert_explains(cat("nn", "", 1), f"it is hdfs/localhost@{REALM}", ".pattern")
    assert_explains(cat("nn", "*@{X,Y}", 1), "expects *@{X,Y}")


def test_an_insecure_cluster_is_joined_only_where_that_is_allowed(realm, filled):
    source, target = realm.place(TREE), filled("hdfs", {})
    target.tool("dfs", "-chown", "-R", "alice", target.parent)
    assert_explains(copy(source, target, env=realm.alice, code=1), "no security", "fallback-to-simple-auth-allowed")
    assert target.read() == {}
    copy("-Dipc.client.fallback-to-simple-auth-allowed=true", source, target, env=realm.alice)
    assert (target.read(), target.inodes()["a"]["owner"]) == (digests_of(TREE), "alice")
    target.remove("a")
    copy("--dst-conf", target.cluster.conf, source, target, env=realm.alice)
    assert target.read() == digests_of(TREE)


@pytest.mark.parametrize("form", ["WRITABLE", "PROTOBUF"])
def test_the_stock_clients_tokens_need_no_kdc(realm, place, nobody, tmp_path, form):
    source, target = realm.zone(TREE), place("local")
    realm.judge("tokens", SECURE.url, local=tmp_path / "tokens", tool=form)
    requests = (RUN / "secure.kdc.log").read_text().count("_REQ")
    copy(PLAINTEXT, source, target, env={**nobody, "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"})
    assert (target.read(), (RUN / "secure.kdc.log").read_text().count("_REQ")) == (digests_of(TREE), requests)


def test_tokens_are_fetched_renewed_and_cancelled(realm, place, nobody, tmp_path):
    source, file = realm.zone(TREE), tmp_path / "tokens"
    file.touch(0o644)
    drover("hdfs", "fetchdt", "--renewer", "alice", file, env=realm.alice)
    assert file.stat().st_mode & 0o777 == 0o600
    by_token = {**nobody, "HADOOP_TOKEN_FILE_LOCATION": file}
    copy(PLAINTEXT, source, place("local"), env=by_token)
    renewed = drover("fetchdt", "--json", "--renew", file, env=realm.alice).lines[:-1]
    assert [row["kind"] for row in renewed] == ["HDFS_DELEGATION_TOKEN", "kms-dt"]
    assert all(row["expires"] > time.strftime("%FT%T", time.gmtime()) for row in renewed)
    drover("fetchdt", "--cancel", file, env=realm.alice)
    assert_explains(copy(source, place("local"), env=by_token, code=1), "delegation token", "fetch another")


@pytest.mark.parametrize("change", ["replaced", "cut", "another user's"])
def test_a_token_file_is_read_again_during_a_run(realm, place, nobody, tmp_path, change):
    """The KMS is first asked after the change. test_long_runs.py has the same for a NameNode."""
    source, target, file, old = realm.zone(TREE), place("local"), tmp_path / "tokens", tmp_path / "old"
    drover("fetchdt", "--renewer", "alice", file, env=realm.alice)
    shutil.copy(file, old)
    with stopped_copy(
        PLAINTEXT, source, target, at="listed", env={**nobody, "HADOOP_TOKEN_FILE_LOCATION": file}
    ) as run:
        if change == "replaced":
            drover("fetchdt", file, env=realm.alice)
            drover("fetchdt", "--cancel", old, env=realm.alice)
        elif change == "cut":
            file.write_bytes(old.read_bytes()[:20])
        else:
            drover("fetchdt", "--renewer", "hdfs", file, env=realm.superuser)
            drover("fetchdt", "--cancel", file, env=realm.superuser)
        run.finish()
    assert target.read() == digests_of(TREE)


def test_each_mistake_names_its_cause_and_its_cure(realm, place, nobody, strict, tmp_path):
    source, target = realm.place(TREE), place("local")
    expired = {**realm.alice, **log_in("alice", "alice", "-l", "1s"), **strict}
    shutil.copy(keytab("stale"), tmp_path / "stale")
    (FOLDER / "stale.keytab").unlink()

    kadmin("delprinc", "-force", "stale")
    keytab("stale")
    time.sleep(3.1)
    for options, env, words in (
        ([], {}, ["requires Kerberos", "HADOOP_CONF_DIR"]),
        ([], nobody, ["No Kerberos credentials", "kinit"]),
        ([], expired, ["expired", "kinit"]),
        (["--keytab", tmp_path / "stale"], nobody, ["cannot log in", "klist -k"]),
        (["--keytab", keytab("alice"), "--principal", "mallory"], nobody, ["cannot log in", "klist -k"]),
        (
            ["-Dhadoop.rpc.protection=integrity"],
            realm.alice,
            ["protection is privacy", "-D hadoop.rpc.protection=privacy"],
        ),
        (["-Ddfs.data.transfer.protection=integrity"], realm.alice, ["-D dfs.data.transfer.protection=privacy"]),
        ([f"-Ddfs.namenode.kerberos.principal=HTTP/_HOST@{REALM}"], realm.alice, ["says that it is hdfs/localhost"]),
        (["-Ddfs.namenode.kerberos.principal.pattern=nn/*"], realm.alice, ["expects nn/*"]),
    ):
        result = drover("copy", *options, source, target, env=env, code=None)
        assert result.code == 1, words
        assert_explains(result, *words)
    assert not any(target.read().values())


def test_a_skewed_clock_is_named(realm, place, nobody, tmp_path):
    """kinit notes how far its clock is from the KDC's, and drover then moves its own by that."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    skewed = {**nobody, "KRB5CCNAME": tmp_path / "skewed"}
    command = ["kinit", "-k", "-t", keytab("alice"), "alice"]
    subprocess.run(command, env=environment({**skewed, "LD_PRELOAD": library, "FAKETIME": "+2h"}), check=True)
    result = drover("copy", realm.place(TREE), place("local"), env=skewed, code=1)
    assert_explains(result, "skew", "clock")


def test_given_tokens_are_renewed_during_a_run_by_their_renewer_alone(realm, place, tmp_path):
    source, env = realm.zone(TREE), {**realm.alice, "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"}
    for renewer, renewed in (("alice", ["HDFS_DELEGATION_TOKEN", "kms-dt"]), ("hdfs", [])):
        drover("fetchdt", "--renewer", renewer, tmp_path / "tokens", env=realm.alice)
        with Process("copy", "--verbose", PLAINTEXT, source, place("local"), env=env, at="listed=sleep:600000") as run:
            wait_for(lambda: len(re.findall("renewed the|not renewing", run.output(1))) >= 2, "no renewal is tried", 60)
            assert re.findall(r"renewed the (\S+)", run.output(1)) == renewed and "warning" not in run.output(1)
