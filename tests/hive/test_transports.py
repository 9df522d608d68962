"""Metastores behind TLS, HTTP, and both."""

import pytest

from hive.tools import migrate, new_table, verify
from lab.hive_kinds import METASTORES
from lab.process import down
from lab.secure_hive import CERTIFICATE
from support.run import drover

MODE = "hive.metastore.client.thrift.transport.mode"
TRUST = "hive.metastore.truststore.path"


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.long) for name in METASTORES])
def each(request):
    METASTORES[request.param].up()
    yield METASTORES[request.param]
    if not request.config.getoption("--keep-servers"):
        down(METASTORES[request.param].name)


def check(metastore, *words, code=0):
    env = {"HIVE_CONF_DIR": metastore.home / "conf"}
    result = drover("doctor", metastore.metastore, *words, env=env, code=code)
    return result.out + result.err


def test_a_table_goes_there_and_back(each, four, db):
    name = new_table(four, 1, 2, partitioned=True)
    migrate(name, four, each, "--dst-conf", each.home / "conf")
    verify(name, four, each, "--dst-conf", each.home / "conf")
    migrate(name, each, four, "--src-conf", each.home / "conf", "--as", db)
    assert four.rows(f"{db}.t") == four.rows(name)


def test_a_wrong_setting_is_named(each):
    check(each)
    assert MODE in check(each, f"-D{MODE}={'binary' if each.is_http else 'http'}", code=1)
    assert "use.SSL" in check(each, f"-Dhive.metastore.use.SSL={str(not each.has_tls).lower()}", code=1)
    if each.has_tls:
        check(each, f"-D{TRUST}={CERTIFICATE}")
        assert TRUST in check(each, f"-D{TRUST}=", code=1)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (["hive.metastore.client.auth.mode=JWT"], "auth.mode=JWT is not supported"),
        ([f"{MODE}=http", "hive.metastore.sasl.enabled=true"], "no Kerberos over HTTP"),
        (["hive.metastore.use.SSL=true", f"{TRUST}={__file__}"], "holds no certificate"),
    ],
)
def test_what_cannot_work_is_refused_before_connecting(settings, complaint):
    words = [f"-D{setting}" for setting in settings]
    assert complaint in drover("hive", "check", "--metastore", METASTORES["http"].metastore, *words, code=1).err
