"""Backups on Google Cloud Storage and Azure, and through WebHDFS."""

import pytest

from hbase.tables import Table, delete, hbase, put
from support.clouds import CLOUDS, cloud
from support.marks import long_except
from support.web_gateway import web


@pytest.mark.parametrize("name", long_except(CLOUDS, "azure"))
def test_a_table_comes_back_from_its_backups_after_a_prune(client, new_table, tmp_path, name):
    table = new_table(splits=["b"]).write(put("a"), put("b"), put("c"))
    with cloud(name, tmp_path) as store:
        target = store.new_place()
        hbase("backup", table, "--to", target, env=store.env)
        hbase("backup", "--full", table, "--to", target, env=store.env)
        table.write(put("a", "new"), delete("c"))
        hbase("backup", table, "--to", target, env=store.env)
        hbase("prune", target, "--keep-last=1", env=store.env)
        assert hbase("verify", target, env=store.env).summary["backups"] == 2
        hbase("restore", table, "--from", target, "--as", restored := Table(client), env=store.env)
    assert restored.cells() == table.cells()


@pytest.mark.long
def test_a_table_comes_back_through_webhdfs(client, new_table, place):
    table, target = new_table().write(put("a"), put("b")), web(place("hdfs"))
    hbase("backup", table, "--to", target)
    table.write(delete("a"))
    hbase("backup", table, "--to", target)
    hbase("restore", table, "--from", target, "--as", restored := Table(client))
    assert restored.cells() == table.cells()
