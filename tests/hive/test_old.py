"""Hive 2.3.10 as the source."""

import pytest

from hive.tools import ACID, migrate, outcomes, verify
from lab.hive_client import Client
from lab.hive_kinds import HIVE2

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def two():
    HIVE2.up()
    return Client(HIVE2)


def test_a_database_is_migrated_and_followed(two, four, db):
    two.sql(
        f"CREATE DATABASE {db}",
        f"CREATE TABLE {db}.managed (id int, name string, PRIMARY KEY (id) DISABLE NOVALIDATE) STORED AS ORC",
        f"INSERT INTO {db}.managed VALUES (1, 'one'), (2, NULL)",
        f"CREATE EXTERNAL TABLE {db}.outside (id int) PARTITIONED BY (p int)",
        f"INSERT INTO {db}.outside PARTITION (p = 1) VALUES (5)",
        f"CREATE VIEW {db}.seen AS SELECT id FROM {db}.managed",
    )
    assert sorted(outcomes(migrate(db, two, four, servers=True))) == ["managed", "outside", "seen"]
    two.sql(f"INSERT INTO {db}.outside PARTITION (p = 2) VALUES (6)")
    migrate(db, two, four)
    verify(db, two, four)
    for table in ("managed", "outside", "seen"):
        assert four.rows(f"{db}.{table}") == two.rows(f"{db}.{table}") != []


def test_a_transactional_table_goes_by_stage(two, four, db):
    name = f"{db}.t"
    two.sql(
        f"CREATE DATABASE {db}",
        f"CREATE TABLE {name} (id int, total int) CLUSTERED BY (id) INTO 2 BUCKETS {ACID}",
        f"INSERT INTO {name} VALUES (1, 1), (2, 2), (3, 3)",
        f"UPDATE {name} SET total = 9 WHERE id = 2",
        f"DELETE FROM {name} WHERE id = 3",
    )
    assert "--method stage" in migrate(name, two, four, code=1).err
    migrate(name, two, four, "--method", "stage", servers=True)
    assert four.rows(name) == [(1, 1), (2, 9)]
    assert "--method stage" in verify(name, two, four, servers=True, code=1).err
    verify(name, two, four, "--method", "stage", servers=True)
