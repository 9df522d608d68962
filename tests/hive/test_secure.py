"""Kerberos at each protection, and TLS, which the Hive with privacy has as well."""

import socketserver
import time

import pytest

from hive.tools import arguments, migrate, new_table, serving, verify
from lab import secure
from lab.hive import HIVE3
from lab.hive_client import Client
from lab.process import down
from lab.secure_hive import CERTIFICATE, HIVES, PRINCIPAL, QOPS
from support import manual
from support.run import drover, stopped_drover

USER = "hive-user"
BRIEF_USER = f"{USER}/minute"  # the same user to the servers, with tickets of a minute
LONG = pytest.mark.long
OPEN_ROOT = "dfs -chmod 777 /"  # a metastore makes a database's directory as the caller


@pytest.fixture(params=[pytest.param(name, marks=[] if name == "privacy" else LONG) for name in QOPS])
def each(request):
    HIVES[request.param].up()
    return HIVES[request.param]


@pytest.fixture
def private():
    HIVES["privacy"].up()
    return HIVES["privacy"]


@pytest.fixture
def plain():
    HIVE3.up()
    return Client(HIVE3)


def no_ticket():
    return {"KRB5_CONFIG": secure.ENV["KRB5_CONFIG"], "KRB5CCNAME": str(secure.FOLDER / "absent")}


def check(*words, env=None, code=0):
    result = drover("hive", "check", *words, env=env or secure.log_in(USER), code=code)
    assert len(result.err.splitlines()) <= 5
    return result.out + result.err


def test_a_table_is_migrated_from_a_plain_hive_with_a_keytab(plain, each):
    name = new_table(plain, 1, 2)
    note = "".join(f"{number}x" for number in range(30000))  # longer than one wrapped frame
    plain.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('note'='{note}')")
    login = ["--dst-conf", each.client_conf, "--keytab", secure.keytab(USER), "--principal", USER]
    each.sql(OPEN_ROOT)
    migrate(name, plain, each, *login, "--to-server", each.server, env=no_ticket())
    verify(name, plain, each, *login, env=no_ticket())
    *rows, kept = each.sql(f"SELECT id FROM {name}", f"SHOW TBLPROPERTIES {name} ('note')")
    assert sorted(rows) == ["[1]", "[2]"] and note in kept


@LONG
def test_a_keytab_outlasts_tickets_of_a_minute(plain, private, tmp_path):
    """The metastore is restarted, so that drover must log in again."""
    name = new_table(plain, 1, 2)
    private.sql(OPEN_ROOT)
    login = ["--dst-conf", private.client_conf, "--keytab", secure.keytab("hive-minute", BRIEF_USER, life="1min")]
    words, env = arguments(name, plain, private, *login), secure.without_clock_skew(tmp_path)
    with stopped_drover("hive", "migrate", *words, at="hive-staged", env=env) as run:
        before = secure.logins_of(BRIEF_USER)
        down(f"{private.name}.metastore")
        time.sleep(65)  # the tickets' life is what is under test
        private.up()
        run.finish()
    assert secure.logins_of(BRIEF_USER) > before
    verify(name, plain, private, *login, env=env)


def test_each_service_answers_with_a_ticket(each):
    assert "4 settings right" in check(env={**secure.log_in(USER), "HIVE_CONF_DIR": each.client_conf})
    assert "4 settings right" in check("--server", each.url(is_http=True))
    assert "4 settings right" in check("--server", each.server.replace(";saslQop=" + QOPS[each.protection], ""))


def test_a_failed_login_names_its_cure(private):
    conf = {"HIVE_CONF_DIR": private.client_conf}
    ticket = {**secure.log_in(USER), **conf}
    assert "kinit" in check(env={**no_ticket(), **conf}, code=1)
    assert "kinit" in check("--server", private.server, env=no_ticket(), code=1)
    assert "kinit" in check("--server", private.url(is_http=True), env=no_ticket(), code=1)
    assert "protection is privacy" in check("-D", "hadoop.rpc.protection=integrity", env=ticket, code=1)
    assert "leave saslQop out" in check("--server", private.server.replace("auth-conf", "auth"), code=1)
    assert "server's principal" in check("--server", private.server.replace("=hive/", "=nobody/"), code=1)
    assert "refuses the sign-in" in check("--server", private.server.replace("=hive/", "=HTTP/"), code=1)
    assert "hive.metastore.sasl.enabled" in check("--metastore", private.metastore, code=1)
    assert "HADOOP_PROXY_USER" in check(env={**ticket, "HADOOP_PROXY_USER": "carol"}, code=1)


@pytest.mark.parametrize("is_http", [False, True])
def test_the_certificate_and_the_host_name_are_checked(private, is_http, tmp_path):
    url = private.url(is_http)
    (tmp_path / "saved.pem").write_bytes(b"\xef\xbb\xbf" + CERTIFICATE.read_text().replace("\n", "\r\n").encode())
    check("--server", url.replace(str(CERTIFICATE), str(tmp_path / "saved.pem")))
    assert "self-signed" in check("--server", url.replace(f";sslTrustStore={CERTIFICATE}", ""), code=1)
    assert "host name that the certificate has" in check("--server", url.replace("//localhost", "//127.0.0.1"), code=1)
    assert "PEM" in check("--server", url.replace(CERTIFICATE.name, "trust.jks"), code=1)
    assert "ssl" in check("--server", url.partition(";ssl=")[0], code=1)


@pytest.mark.parametrize(
    ("option", "complaint"), [(f"principal={PRINCIPAL}", "next step of SASL"), ("ssl=true", "not TLS")]
)
def test_a_server_that_skips_the_proof_is_left(private, option, complaint):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(b"\x05\x00\x00\x00\x00")  # SASL is complete
            while self.request.recv(1 << 16):
                pass

    with serving(Handler) as port:
        assert complaint in check("--server", f"jdbc:hive2://localhost:{port}/;{option}", code=1)


@LONG
@pytest.mark.parametrize("page", manual.pages("secure-hive"))
def test_a_page_of_the_manual_can_be_followed(page, plain, private, tmp_path):
    name = new_table(plain)
    private.sql(OPEN_ROOT)
    stand_ins = {
        "shop": name.split(".")[0],
        "thrift://old:9083": plain.metastore,
        "thrift://new:9083": private.metastore,
        "jdbc:hive2://new:10000": f"jdbc:hive2://localhost:{private.port + 1}",
        "EXAMPLE.COM": secure.REALM,
        "/etc/new-cluster": private.client_conf,
        "/etc/ca.pem": CERTIFICATE,
    }
    manual.follow(page, "secure-hive", tmp_path, stand_ins, secure.log_in(USER))
    verify(name, plain, private, "--dst-conf", private.client_conf, env=secure.log_in(USER))
