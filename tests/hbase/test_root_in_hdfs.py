"""The commands that touch HBase's own files, where those lie in HDFS, as in production."""

import contextlib
import dataclasses

import pytest

from hbase.tables import Table, delete, hbase, new_name, put
from lab.hbase import HBASE, HBaseJudge
from lab.process import down

pytestmark = pytest.mark.long


@pytest.fixture
def cluster(place):
    root = place("hdfs").url
    settings = {"hbase.rootdir": f"{root}/root", "hbase.fs.tmp.dir": f"{root}/staging", "dfs.replication": 1}
    made = dataclasses.replace(HBASE, name="hbase-on-hdfs", port=19060, client=settings)
    made.up()
    yield made
    down(made.name)


def test_snapshots_and_bulk_loads(cluster, place):
    env, root, name = {"HBASE_CONF_DIR": cluster.conf}, cluster.client["hbase.rootdir"], new_name()
    with contextlib.closing(HBaseJudge(cluster)) as judge:
        table = Table(judge).create(splits=["m"]).write(put("a", "1", 10), put("b"), put("z"), delete("a", at=15))
        expected = table.cells()
        table("snapshot", name=name)
        hbase("export-snapshot", "--snapshot", name, "--copy-to", (away := place("s3")), env=env)
        hbase("backup", "--snapshot", table, "--to", (of_files := place("s3")), env=env)
        hbase("backup", table, "--to", (of_rows := place("local")), env=env)

        back = ("--copy-from", away, "--copy-to", root, "--target", f"{name}_back")
        hbase("export-snapshot", "--snapshot", name, *back, env=env)
        (clone := Table(judge))("clone", name=f"{name}_back")
        hbase("restore", table, "--from", of_files, "--as", (restored := Table(judge)), env=env)
        hbase("restore", "--bulk", table, "--from", of_rows, "--as", (loaded := Table(judge)), env=env)
        assert clone.cells() == restored.cells() == loaded.cells() == expected != []
