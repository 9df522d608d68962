"""drover doctor on healthy stores, and with each fault that it is to find."""

import contextlib

import pytest

from lab import s3
from support.doctor import doctor, not_ok
from support.http_proxy import ALWAYS, error_reply
from support.oss_mock import OssMock
from support.oss_place import OssPlace
from support.run import clock, drover

TREE = {"empty": b"", "d/e/f": b"12345"}
DATA_CHECKS = {"path", "read", "write", "checksums", "clock"}
REMOTE_CHECKS = DATA_CHECKS | {"configuration", "names", "connection", "login"}
CLUSTER_CHECKS = REMOTE_CHECKS | {"datanodes", "snapshots"}
GUEST = {"HADOOP_USER_NAME": "guest"}


@pytest.mark.parametrize(
    ("store", "names"),
    [("local", DATA_CHECKS), ("s3", REMOTE_CHECKS), ("hdfs", CLUSTER_CHECKS), ("old", CLUSTER_CHECKS)],
)
def test_a_healthy_store_passes_and_is_left_as_it_was(filled, store, names):
    made = filled(store, TREE)
    before = made.read()
    checks = doctor(made)
    usual = {"checksums": "warning"} if store == "old" else {}  # Hadoop 2 has no CRC of a whole file
    assert (set(checks), not_ok(checks)) == (names, usual)
    assert checks["read"]["detail"].endswith("d/e/f")
    assert (made.read(), made.litter()) == (before, [])
    assert not_ok(doctor(f"{made.url}/not/yet")) == {"read": "skipped", **usual}

    stamps = made.stamps()
    assert doctor("--read-only", made)["write"]["verdict"] == "skipped"
    assert not_ok(doctor("--read-only", f"{made.url}/not/yet", code=1))["path"] == "failed"
    assert made.stamps() == stamps


def test_oss_on_the_mock():
    with contextlib.closing(OssMock()) as mock:
        (made := OssPlace(mock)).write(TREE)
        assert not_ok(doctor(made, env=mock.env)) == {}


def test_the_configuration_that_was_found_is_named(filled, first, tmp_path):
    made = filled("hdfs", TREE)
    checks = doctor(f"hdfs://{made.path}", env={"HADOOP_CONF_DIR": first.conf})
    assert f"{first.conf}/core-site.xml" in checks["configuration"]["detail"]
    assert "HADOOP_CONF_DIR" in doctor(f"hdfs://{made.path}", code=1)["configuration"]["cure"]
    assert "core-site.xml" in drover("doctor", made, env={"HADOOP_CONF_DIR": tmp_path / "absent"}, code=1).err
    assert not_ok(doctor(f"-Dfs.viewfs.mounttable.m.link./a={made.url}", "viewfs://m/a")) == {}


def test_a_name_that_cannot_be_resolved():
    """No resolver is asked for a name with an empty label."""
    checks = doctor("hdfs://no..where/a", code=1)
    assert not_ok(checks) == {"names": "failed"} and "name service" in checks["names"]["cure"]


def test_a_closed_port_and_one_failure_among_several_urls(tmp_path, closed_port):
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed_port}"}
    result = drover("doctor", f"hdfs://127.0.0.1:{closed_port}", "s3://bucket", tmp_path, env=endpoint, code=1)
    assert result.out.count("FAILED   connection") == result.err.count("hint: ") == 2
    assert "wrote, read back and removed" in result.out


def test_one_dead_namenode_of_two_is_a_warning(filled, first, closed_port):
    made = filled("hdfs", TREE)
    nodes = [f"-Ddfs.namenode.rpc-address.ns.n{i}=127.0.0.1:{each}" for i, each in enumerate((closed_port, first.port))]
    checks = doctor("-Ddfs.ha.namenodes.ns=n0,n1", *nodes, f"hdfs://ns{made.path}")
    assert not_ok(checks) == {"connection": "warning"}
    assert f":{first.port}," in checks["login"]["detail"]


@pytest.mark.parametrize("user", [{}, GUEST])
def test_datanodes_out_of_reach(filled, hdfs_proxy, user, closed_port):
    made = filled("hdfs", TREE)
    hdfs_proxy.datanode.port = closed_port
    checks = doctor(hdfs_proxy.at(made), env=user, code=1)
    assert not_ok(checks) == {"datanodes": "failed"} | ({"snapshots": "warning"} if user else {})
    assert "use.datanode.hostname" in checks["datanodes"]["cure"]


@pytest.mark.parametrize("store", ["hdfs", "old"])
def test_a_user_who_may_only_read(filled, store):
    made = filled(store, TREE)
    checks = doctor(made, env=GUEST, code=1)
    assert [checks[name]["verdict"] for name in ("datanodes", "read", "write")] == ["ok", "ok", "failed"]
    assert "--read-only" in checks["write"]["cure"]
    assert "guest" in checks["login"]["detail"]
    doctor("--read-only", made, env=GUEST)


def test_a_path_through_a_file(filled):
    assert not_ok(doctor(filled("local", TREE).path / "empty/below", code=1))["write"] == "failed"


@pytest.mark.parametrize("store", ["hdfs", "s3"])
@pytest.mark.parametrize(("skew", "verdict", "words"), [("+2m", "warning", "ahead of"), ("-2h", "failed", "behind")])
def test_a_skewed_clock(filled, store, skew, verdict, words):
    checks = doctor(filled(store, TREE), env=clock(skew), code=int(verdict == "failed"))
    assert not_ok(checks) == {"clock": verdict} and words in checks["clock"]["detail"]


def test_wrong_keys_and_no_secret_is_shown(filled, closed_port):
    made = filled("s3", TREE)
    assert not_ok(doctor(made, env={"AWS_SECRET_ACCESS_KEY": "hunter2"}, code=1)) == {"login": "failed"}
    urls = ["s3://key:hunter2@b/c", "s3://key:a/hunter2@b/c", "s3://key:/hunter2@b", "hbase://a:hunter2@b"]
    urls += [f"jdbc:hive2://127.0.0.1:{closed_port}/;password=hunter2", "thrift://a:hunter2@b"]
    result = drover("doctor", "--verbose", made, *urls, code=1)
    assert "hunter2" not in result.out + result.err and s3.SECRET not in result.out + result.err


def test_a_bucket_that_refuses_deletes(filled, proxy):
    made = filled("s3", TREE)
    proxy.on("state", error_reply(403, "AccessDenied"), ALWAYS, lambda request: request.method == "DELETE")
    checks = doctor(made, env=proxy.env, code=1)
    assert not_ok(checks) == {"write": "failed"} and made.litter()[0] in checks["write"]["detail"]


def test_a_store_without_checksums(filled, proxy):
    proxy.default = lambda request: request.signed_again(lambda name: "checksum" in name).forward()
    assert not_ok(doctor(filled("s3", TREE), env=proxy.env)) == {"checksums": "warning"}
