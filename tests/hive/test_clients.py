"""Transports, hive check, and bad input."""

import base64
import http.server
from types import SimpleNamespace

import pytest

from hive.tools import migrate, relay, serving
from lab.hive import ZOOKEEPER_PORT
from support.run import drover

KEYS = ["hive.support.concurrency", "hive.txn.manager", "hive.compactor.initiator.on", "hive.compactor.worker.threads"]


def address(port):
    return SimpleNamespace(metastore=f"thrift://127.0.0.1:{port}", server="")


def cause(result):
    (line,) = (line for line in result.err.splitlines() if line.startswith("drover: "))
    return line


@pytest.mark.parametrize(
    "url",
    [
        "127.0.0.1:19101",
        "127.0.0.1:19102/default;transportMode=http;httpPath=cliservice",
        "127.0.0.1:19121/;auth=noSasl",
        f"127.0.0.1:{ZOOKEEPER_PORT}/;serviceDiscoveryMode=zooKeeper;zooKeeperNamespace=hiveserver2",
    ],
)
def test_check_reads_the_settings_over_each_transport(hives, url):
    lines = drover("hive", "check", "--json", "--server", f"jdbc:hive2://{url}").lines
    assert [line["key"] for line in lines[:-1]] == KEYS


def test_check_says_what_a_wrong_value_causes_and_migrate_stops_at_it(shop, three, four, db):
    wrong = four.server + "?hive.support.concurrency=false;hive.compactor.worker.threads=0"
    told = drover("hive", "check", "--server", wrong, code=3).out
    assert "refuses every query" in told and "deltas pile up" in told
    assert KEYS[0] in cause(migrate("shop.orders", three, four, "--as", db, "--to-server", wrong, code=1))
    assert db not in four.call("get_all_databases")
    drover("hive", "check", "--metastore", three.metastore)


@pytest.mark.parametrize("saved", [None, b"s3cret", b"s3cret\n", b"\xef\xbb\xbfs3cret\r\n\r\n"])
def test_a_password_comes_from_a_file_or_the_environment_and_is_not_shown(tmp_path, saved):
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_error(401)

    (tmp_path / "password").write_bytes(saved or b"")
    given = ["--password-file", tmp_path / "password"] if saved else []
    with serving(Handler) as port:
        url = f"jdbc:hive2://127.0.0.1:{port}/;transportMode=http;user=ann"
        env = {"DROVER_HIVE_PASSWORD": "other" if saved else "s3cret"}
        result = drover("hive", "check", "--verbose", "--server", url, *given, env=env, code=1)
    assert seen == [b"ann:s3cret"] and "s3cret" not in result.out + result.err


def test_a_missing_table_a_wrong_port_and_a_cut_reply_get_one_line(shop, three, four):
    assert "has no table shop.no'ne" in cause(migrate("shop.no'ne", three, four, code=1))
    assert "has no database none" in cause(migrate("none", three, four, code=1))
    assert "cannot reach" in cause(migrate("shop", address(19399), four, code=1))
    assert "not answer as a metastore" in cause(migrate("shop", address(four.hive.port + 1), four, code=1))
    assert "HiveServer2" in cause(
        drover("hive", "check", "--server", f"jdbc:hive2://127.0.0.1:{four.hive.port}", code=1)
    )
    with relay(three, lambda reply: reply[:200]) as port:
        assert "get_table_req failed" in cause(migrate("shop.orders", address(port), four, code=1))


def test_a_source_without_write_ids_is_sent_to_stage(shop, three, four, db):
    def as_hive_2(reply):
        name = b"get_valid_write_ids"
        unknown_method = b"\x08\x00\x02\x00\x00\x00\x01\x00"
        message = b"\x0b\x00\x01\x00\x00\x00\x20" + b"Invalid method name".ljust(32)
        return b"\x80\x01\x00\x03" + reply[4 : 12 + len(name)] + message + unknown_method if name in reply else reply

    with relay(three, as_hive_2) as port:
        assert "--method stage" in migrate("shop.orders", address(port), four, "--as", db, code=1).err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["a.b.c"], "neither DB nor DB.TABLE"),
        (["a", "--as", "b.c"], "whole database"),
        (["a.b", "--method", "rsync"], "files, export, stage or repl"),
        (["a.b", "--method", "stage"], "--from-server"),
        (["a.b", "--partition", "dt"], "KEY=VALUE"),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;password=s3cret"], "DROVER_HIVE_PASSWORD"),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;auth=kerberos"], "needs principal="),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;saslQop=auth-conf"], "needs Kerberos"),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;principal=a/b;saslQop=all"], "auth-int or auth-conf"),
        (
            ["a.b", "--to-server", "jdbc:hive2://localhost:19399/;principal=a/b;saslQop=auth-int;transportMode=http"],
            "ssl=",
        ),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;sslTrustStore=a.pem"], "needs ssl=true"),
        (["a.b", "--to-server", "jdbc:hive2://127.0.0.1:19399/;ssl=true;trustStorePassword=s3cret"], "PEM"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_contacted(words, complaint):
    result = migrate(words[0], address(19399), address(19399), *words[1:], code=2)
    assert complaint in result.err and "s3cret" not in result.out + result.err
