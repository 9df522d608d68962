"""WebHDFS with Kerberos."""

import contextlib

import pytest

from lab.judge import Judge
from lab.places import HdfsPlace
from lab.process import down, once
from lab.secure import JAVA_FLAGS, SPNEGO, keytab, log_in
from lab.software import java
from support.run import copy
from support.trees import simple
from support.web_gateway import web

FETCHER = "org.apache.hadoop.hdfs.tools.DelegationTokenFetcher"


@pytest.fixture
def spnego_judge():
    SPNEGO.up()
    with contextlib.closing(Judge(SPNEGO)) as made:
        yield made
    down(SPNEGO.name)


@pytest.mark.long
def test_a_ticket_or_a_keytab_logs_in_and_the_token_stays_secret(spnego_judge, place, tmp_path):
    source, target = HdfsPlace(spnego_judge, SPNEGO), HdfsPlace(spnego_judge, SPNEGO)
    for made, tree in ((source, simple()), (target, {})):
        made.write(tree)
        made.tool("dfs", "-chown", "-R", "alice", made.parent)
    alice = {**log_in("alice"), "HADOOP_CONF_DIR": SPNEGO.conf}
    nobody = {**alice, "KRB5CCNAME": tmp_path / "no-ticket"}
    result = copy("--verbose", web(source), web(target), env=alice)
    assert (target.read(), result.summary["files_unverified"]) == (source.read(), 0)
    assert "delegation=" not in result.err and " alice " in target.tool("dfs", "-ls", f"{target.path}/a")
    copy("--keytab", keytab("alice"), web(source), local := place("local"), env=nobody)
    assert local.read() == source.read()
    assert "kinit" in copy(web(source), place("local"), env=nobody, code=1).err
    assert "HADOOP_CONF_DIR" in copy(web(source), place("local"), env=SPNEGO.env, code=1).err
    address = web(source).removesuffix(source.path).replace("webhdfs:", "http:")
    fetch = java(FETCHER, "--webservice", address, tmp_path / "tokens", conf=[SPNEGO.conf])
    once("spnego.fetchdt", [fetch[0], *JAVA_FLAGS, *fetch[1:]], log_in("alice"))
    by_token = {**nobody, "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"}
    copy(web(source), local := place("local"), env=by_token)
    assert local.read() == source.read()
