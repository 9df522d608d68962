"""Dates and timestamps that the two Hives would read differently from one file."""

from types import SimpleNamespace

import pytest

from hive.tools import ACID, dfs, differences, migrate, outcomes, verify
from support.run import ROOT, SAMPLES

long = pytest.mark.long
SETTINGS = {
    "parquet": "hive.parquet.date.proleptic.gregorian.default",
    "avro": "hive.avro.proleptic.gregorian.default",
    "orc": "orc.proleptic.gregorian.default",
}
OLD, FIRST_SAFE = "0001-01-01", "1582-10-17"


def days(client, name):
    return sorted(str(row[0]) for row in client.sql(f"SELECT cast(d AS string) FROM {name}"))


def fill(client, db, tables):
    """From each table's name to its format, its column's type and its oldest day, in one job."""
    client.sql(f"CREATE DATABASE {db}")
    for table, (form, kind, _) in tables.items():
        client.sql(f"CREATE EXTERNAL TABLE {db}.{table} (s array<string>, d {kind}) STORED AS {form}")
    inserts = (
        f"INSERT INTO {db}.{table} SELECT array('a'), cast(if(n = 1, '{day}', if(n = 2, NULL, '2024-02-29')) AS {kind})"
        for table, (_, kind, day) in tables.items()
    )
    client.sql(f"FROM (SELECT explode(array(0, 1, 2)) AS n) numbers {' '.join(inserts)}")


@pytest.mark.parametrize("way", ["34", pytest.param("43", marks=long)])
def test_only_tables_with_days_that_would_shift_fail(hives, db, way):
    source, target = hives[way[0]], hives[way[1]]
    tables = {
        f"{age}_{form}_{kind}": (form, kind, day)
        for age, day in (("old", OLD), ("new", FIRST_SAFE))
        for form in SETTINGS
        for kind in ("date", "timestamp")
    }
    fill(source, db, tables)
    done = migrate(db, source, target, code=1)
    assert outcomes(done) == {table: "failed" if table.startswith("old") else "moved" for table in tables}
    assert target.tables(db) == sorted(table for table in tables if table.startswith("new"))
    for table in target.tables(db):
        assert days(target, f"{db}.{table}") == days(source, f"{db}.{table}"), table
    if way == "43":
        return
    hints = {line["path"].partition(".")[2]: line["hint"] for line in done.lines if line["type"] == "error"}
    assert "no setting" in hints["old_parquet_timestamp"]
    for form, setting in SETTINGS.items():
        name = f"{db}.old_{form}_date"
        assert f"{setting}=true" in hints[f"old_{form}_date"]
        cured = SimpleNamespace(metastore=target.metastore, server=f"{target.server}?{setting}=true")
        migrate(name, source, cured, servers=True)
        assert setting in differences(name, source, target)["dates"]
        query = f"SELECT cast(d AS string) FROM {name} WHERE d IS NOT NULL"
        assert ("0001-01-03",) in target.sql(query)
        try:
            assert (OLD,) in target.sql(f"SET {setting}=true", query)
        finally:
            target.sql(f"SET {setting}=false")


@long
def test_old_days_go_between_two_hives_that_read_them_alike(four, db):
    fill(four, db, {form: (form, "timestamp", OLD) for form in ("parquet", "avro")})
    assert set(outcomes(migrate(db, four, four, "--as", f"{db}_copy")).values()) == {"moved"}


@long
@pytest.mark.parametrize("way", ["34", "43"])
def test_stage_brings_the_old_days_of_a_transactional_table(hives, db, way):
    source, target, name = hives[way[0]], hives[way[1]], f"{db}.t"
    source.sql(f"CREATE DATABASE {db}", f"CREATE TABLE {name} (d date) {ACID}", f"INSERT INTO {name} VALUES ('{OLD}')")
    assert "--method stage" in migrate(name, source, target, code=1).err
    migrate(name, source, target, "--method", "stage", servers=True)
    assert days(target, name) == [OLD]


@long
def test_the_comparison_of_rows_sees_a_shifted_day(judge, three, four, new_db):
    name = f"{new_db}.t"
    for client in (three, four):
        client.sql(f"CREATE DATABASE IF NOT EXISTS {new_db}", f"CREATE EXTERNAL TABLE {name} (d date) STORED AS ORC")
    three.sql(f"INSERT INTO {name} VALUES ('{OLD}')")
    dfs(judge, four, "-cp", f"{three.location(name)}/*", four.location(name))
    assert "has the row d='0001-01-0" in differences(name, three, four, servers=True)["rows"]


def test_other_writers_encodings_and_compressions_are_read(put, three, four, new_db):
    """The files are by pyarrow and fastavro. Each old one has a day in 1500, and each new one none before 1582."""
    files = {each.name: each for each in (ROOT / "tests/fuzz/seeds/hive_dates").iterdir()}
    tables = {"new": [name for name in files if name.startswith("new")]}
    tables |= {name: [name] for name in files if name.startswith("old")}
    for table, names in tables.items():
        three.sql(f"CREATE EXTERNAL TABLE {new_db}.{table} (d date) STORED AS ORC")
        put(three.location(f"{new_db}.{table}"), {name: files[name].read_bytes() for name in names})
    done = migrate(new_db, three, four, "--same-time-zone", code=1)
    assert outcomes(done) == {table: "moved" if table == "new" else "failed" for table in tables}
    assert done.err.count("before 1582-10-15") == len(tables) - 1 == 6


def test_timestamps_without_a_zone_need_two_servers_in_one(put, three, four, new_db):
    name = f"{new_db}.t"
    three.sql(f"CREATE EXTERNAL TABLE {name} (s array<string>, d timestamp) STORED AS PARQUET")
    unzoned = (SAMPLES / "timestamps.parquet").read_bytes().replace(b"writer.time.zone", b"some.other.thing")
    put(three.location(name), {"f": unzoned})
    assert "--same-time-zone" in migrate(name, three, four, code=1).err
    migrate(name, three, four, servers=True)
    assert "without a time zone" in differences(name, three, four)["dates"]
    verify(name, three, four, "--same-time-zone")
    try:
        four.sql("SET system:user.timezone=Asia/Seoul")  # what it reports; a JVM keeps the zone that it started in
        assert (
            "UTC and the target in Asia/Seoul"
            in migrate(name, three, four, "--as", f"{new_db}.u", servers=True, code=1).err
        )
    finally:
        four.sql("SET system:user.timezone=UTC")
