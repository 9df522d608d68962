"""Two metastores may mean two clusters by one name service's name."""

import pytest

from hive.tools import new_table
from support.run import drover


@pytest.mark.long
def test_a_shared_name_service_needs_both_configurations(four, db, tmp_path):
    """The lab's warehouses are under a NameNode's address, so that address is made the name of a name service."""
    name, address = new_table(four, 1), four.hive.cluster.url.removeprefix("hdfs://")
    sides = ["--from", four.metastore, "--to", four.metastore.replace("127.0.0.1", "localhost")]
    words = [name, *sides, f"-Ddfs.namenode.rpc-address.{address}={address}"]
    four.sql(f"CREATE DATABASE {db}")
    for command in (["verify"], ["migrate", "--as", f"{db}.t"]):
        assert "both --src-conf and --dst-conf" in drover("hive", *command, *words, code=1).err
    assert four.tables(db) == []
    drover("hive", "migrate", "--as", f"{db}.t", *words, "--src-conf", tmp_path, "--dst-conf", tmp_path)
    assert four.tables(db) == ["t"]
