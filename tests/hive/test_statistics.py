"""Statistics travel where the rows are the same, and never give a wrong answer."""

import json

import pytest

from hive.tools import ACID, killed, migrate
from support.marks import long_except


def planned_rows(client, table):
    """What the target's optimizer believes."""
    plan = "\n".join(row[0] for row in client.sql(f"EXPLAIN SELECT id FROM {table}"))
    return int(plan.partition("Num rows: ")[2].split()[0])


def highest_id(client, table, partition=""):
    rows = client.sql(f"DESCRIBE FORMATTED {table} {partition} id")
    return next(row[1].strip() for row in rows if row[0].strip() == "max")


def marks(parameters):
    return json.loads(parameters.get("COLUMN_STATS_ACCURATE", "{}"))


@pytest.mark.parametrize("way", long_except(["34", "43"], "34"))
def test_statistics_follow_the_rows_of_a_plain_table(sources, hives, way):
    source, target = sources(hives[way[0]]), hives[way[1]]
    name = f"{source.name}.t"
    source.add_partitioned("t", 1, 2)
    source.write("t", {"p=1/g": "\n".join(map(str, range(10, 46)))})
    migrate(name, source.client, target)
    source.sql("ANALYZE TABLE {db}.t PARTITION (p) COMPUTE STATISTICS FOR COLUMNS")
    done = migrate(name, source.client, target).summary
    assert (done["tables_unchanged"], done["statistics_copied"]) == (1, 2)
    assert (planned_rows(target, f"{name} WHERE p = 1"), highest_id(target, name, "PARTITION (p=1)")) == (37, "45")
    assert "statistics_copied" not in migrate(name, source.client, target).summary

    source.write("t", {"p=1/h": 99})  # behind Hive's back, so that the source's statistics are stale
    migrate(name, source.client, target)
    changed, same = (target.call("get_partition_by_name", source.name, "t", f"p={p}")[7] for p in (1, 2))
    assert (marks(changed), changed.get("numRows")) == ({}, None)
    assert marks(same) == {"BASIC_STATS": "true", "COLUMN_STATS": {"id": "true"}}


@pytest.mark.parametrize("way", long_except(["34", "43", "44"], "44"))
@pytest.mark.parametrize("keys", long_except(["", "PARTITION (p=1)"], ""))
def test_a_transactional_table_is_planned_by_its_numbers_and_counted_by_its_rows(hives, db, way, keys):
    source, target, name, copy = hives[way[0]], hives[way[1]], f"{db}.t", f"{db}.copy"
    source.sql(
        f"CREATE DATABASE {db}",
        f"CREATE TABLE {name} (id int) {'PARTITIONED BY (p int)' * bool(keys)} {ACID}",
        f"INSERT INTO {name} {keys} VALUES (1), (2), (7)",
        f"ANALYZE TABLE {name} {keys} COMPUTE STATISTICS FOR COLUMNS",
    )
    run = (name, source, target, "--as", copy)
    assert "left out" not in migrate(*run).err
    assert (planned_rows(target, copy), highest_id(target, copy, keys)) == (3, "7")
    source.sql(f"DELETE FROM {name} WHERE id = 7")
    if source.is_four:  # Hive 3 has none left to bring
        killed(*run, at="hive-statistics")
        assert target.sql(f"SELECT max(id) FROM {copy}") == [(2,)]
    migrate(*run)
    assert target.sql(f"SELECT count(*), max(id) FROM {copy}") == [(2, 2)]
