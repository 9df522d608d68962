"""Servers that are killed during a run. The cluster notices that only after 90 s, as it does by default."""

import contextlib

import pytest

from hbase.tables import Table, with_cluster
from lab.hbase import HBaseJudge
from lab.hbase_kinds import DISTRIBUTED
from lab.process import down
from support.run import stopped_drover

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def judge(request):
    DISTRIBUTED.up()
    with contextlib.closing(HBaseJudge(DISTRIBUTED)) as made:
        yield made
    if not request.config.getoption("--keep-servers"):
        down(DISTRIBUTED.name)


def run_through_a_crash(table, *words, at):
    """Kills the active master and the server of the table's first region. The others take over."""
    DISTRIBUTED.up()
    options = with_cluster({"at": at, "env": {"HBASE_CONF_DIR": DISTRIBUTED.conf}})
    with stopped_drover("hbase", *words, "--workers", "1", **options) as run:
        DISTRIBUTED.kill(*table("ports"))
        run.go_on()
        run.child.wait(600)
        run.finish()


def test_a_backup_and_a_restore_outlast_a_region_server_and_the_master(judge, tmp_path):
    table, copy = Table(judge).create(), Table(judge)
    table("fill", rows=20_000, size=1000)
    run_through_a_crash(table, "backup", table, "--to", tmp_path, at="hbase-scanned@4")
    run_through_a_crash(copy, "restore", table, "--from", tmp_path, "--as", copy, at="hbase-sent@3")
    assert copy.digest() == table.digest()
    assert copy.digest()[0] == 20_000
