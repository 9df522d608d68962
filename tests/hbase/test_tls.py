"""Kerberos inside TLS, on servers that take no client without a certificate."""

import contextlib

import pytest

from hbase.tables import Table, back_up, hbase, restore
from lab.hbase import HBaseJudge
from lab.hbase_kinds import TLS
from lab.process import down, once
from lab.secure_hive import CERTIFICATE, CERTS, STORE_PASSWORD
from lab.software import need

pytestmark = pytest.mark.long

KEYS, TRUST = "-Dhbase.rpc.tls.keystore", "-Dhbase.rpc.tls.truststore"


@pytest.fixture(scope="module")
def table(request):
    """No test changes it."""
    TLS.up()
    with contextlib.closing(HBaseJudge(TLS)) as judge:
        made = Table(judge).create(splits=["row00001000"])
        made("fill", rows=2000, size=2000)
        yield made
    if not request.config.getoption("--keep-servers"):
        down(TLS.name)


def as_alice(**more):
    return {"env": {"HBASE_CONF_DIR": TLS.conf, **TLS.env, **more}}


def complaint(table, place, *args):
    return hbase("backup", table, "--to", place, *args, code=1, **as_alice()).err


def test_a_backup_is_restored_with_the_clusters_own_settings(table, tmp_path):
    back_up(table, tmp_path, **as_alice())
    assert restore(table, tmp_path, **as_alice()).digest() == table.digest()


def test_stores_may_be_pkcs12_or_pem(table, tmp_path):
    for name in ("keys", "trust"):
        stores = ["-srckeystore", CERTS / f"{name}.jks", "-destkeystore", tmp_path / f"{name}.p12"]
        passwords = ["-srcstorepass", STORE_PASSWORD, "-deststorepass", STORE_PASSWORD]
        once("hbase-tls.convert", [need("keytool"), "-importkeystore", *stores, *passwords, "-deststoretype", "PKCS12"])
    files = ["-in", tmp_path / "keys.p12", "-out", tmp_path / "keys.pem"]
    passwords = ["-passin", f"pass:{STORE_PASSWORD}", "-passout", f"pass:{STORE_PASSWORD}"]
    once("hbase-tls.convert", [need("openssl"), "pkcs12", *files, *passwords])

    for keys, trust in ((tmp_path / "keys.p12", tmp_path / "trust.p12"), (tmp_path / "keys.pem", CERTIFICATE)):
        stores = [f"{KEYS}.location={keys}", f"{TRUST}.location={trust}"]
        assert back_up(table, tmp_path / "backups", *stores, **as_alice())["rows"] == 2000
        assert "password does not open" in complaint(table, tmp_path / "backups", *stores, f"{KEYS}.password=wrong")


def test_each_side_checks_the_other(table, tmp_path):
    assert "self-signed" in complaint(table, tmp_path, f"{TRUST}.location=")
    assert "client's certificate" in complaint(table, tmp_path, f"{KEYS}.location=")
    assert "no private key" in complaint(table, tmp_path, f"{KEYS}.location={CERTS}/trust.jks")
    assert "password does not open" in complaint(table, tmp_path, f"{KEYS}.password=wrong")
    assert "ocsp are not supported" in complaint(table, tmp_path, "-Dhbase.rpc.tls.ocsp=true")


def test_the_host_name_is_checked_unless_that_is_turned_off(table, tmp_path):
    by_address = [
        "-Dhbase.client.registry.impl=RpcConnectionRegistry",
        f"-Dhbase.client.bootstrap.servers=127.0.0.1:{TLS.server_ports[0]}",
    ]
    assert "mismatch" in complaint(table, tmp_path, *by_address)
    back_up(table, tmp_path, *by_address, "-Dhbase.client.netty.tls.verify.server.hostname=false", **as_alice())


def test_tasks_find_the_servers_through_zookeeper(table, stand_in, tmp_path):
    assert back_up(table, tmp_path, "--yarn", **as_alice(**stand_in.env))["rows"] == 2000
