"""HBase 1.7.2 as the source. OldHBaseServers.java has made its tables."""

import pytest

from hbase.tables import ALL_VERSIONS, RAW, Table, back_up, hbase, restore
from lab.hbase_kinds import OLD
from lab.process import down

pytestmark = pytest.mark.long

FROM_OLD = {"env": {"HBASE_CONF_DIR": OLD.conf}}
VISIBLE = [("a", 30, "a30"), ("a", 20, "a20"), ("a", 10, "a10"), ("z", 20, "shown")]


@pytest.fixture(scope="module", autouse=True)
def _old_hbase(request):
    OLD.up()
    yield
    if not request.config.getoption("--keep-servers"):
        down(OLD.name)


def visible(table):
    return [(cell[0], cell[3], cell[5]) for cell in table.cells()]


def test_a_backup_is_restored_into_hbase_2(client, tmp_path):
    small, bulky = Table(client, "old:small"), Table(client, "old:bulky")
    back_up(small, tmp_path, **FROM_OLD)
    assert visible(restore(small, tmp_path)) == VISIBLE
    assert back_up(bulky, tmp_path, **FROM_OLD)["rows"] == 12001
    assert back_up(bulky, tmp_path, **FROM_OLD)["rows_stored"] == 0
    assert restore(bulky, tmp_path).digest()[0] == 12600


def test_an_export_is_read_by_the_import_of_hbase_2(client, new_table, tmp_path):
    hbase("export", RAW, "old:small", tmp_path / "out", ALL_VERSIONS, **FROM_OLD)
    client.tool("Import", copy := new_table(), tmp_path / "out")
    assert visible(copy) == VISIBLE
    assert "DeleteColumn" in [cell[4] for cell in copy.cells(raw=True)]


def test_a_disabled_table_and_a_missing_one_are_named(tmp_path):
    assert "the table is disabled" in hbase("backup", "old:disabled", "--to", tmp_path, code=1, **FROM_OLD).err
    assert "does not exist" in hbase("export", "old:absent", tmp_path / "out", code=1, **FROM_OLD).err


def test_a_table_is_copied_to_hbase_2_and_compared(client):
    sides = ("--src-conf", OLD.conf, "--as")
    hbase("copy", "old:small", *sides, small := Table(client))
    assert visible(small) == VISIBLE
    hbase("copy", "old:bulky", *sides, bulky := Table(client))
    assert bulky.digest()[0] == 12600
    assert hbase("compare", "old:bulky", *sides, bulky).summary["rows_equal"] == 12001


def test_a_snapshot_backup_is_cloned_by_hbase_2(client, tmp_path):
    small = Table(client, "old:small")
    back_up(small, tmp_path, "--snapshot", **FROM_OLD)
    assert visible(restore(small, tmp_path)) == VISIBLE
