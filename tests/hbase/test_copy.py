"""copy and compare. test_kerberos.py and test_old.py have them between two clusters."""

import pytest

from hbase.tables import CENTURY, Table, delete, differences, hbase, killed, new_name, put, stopped
from support.reports import read_jsonl

MARK = "drover.copy.of"


def copy(table, target, *args, **options):
    return hbase("copy", table, "--as", target, *args, **options)


def compare(table, target, *args, **options):
    return hbase("compare", table, "--as", target, *args, **options)


def test_a_copy_has_the_schema_the_split_points_and_every_cell(client, varied, tmp_path):
    assert "would be created" in copy(varied, target := Table(client), "--dry-run").out and not target("exists")
    rows = copy(varied, target, "--report", tmp_path / "r.jsonl").summary["rows"]
    described = target("describe")
    assert described["settings"].pop(MARK) and described == varied("describe") and target.cells() == varied.cells()
    assert read_jsonl(tmp_path / "r.jsonl").of("table")[target.name]["destination_rows"] == rows
    again = copy(varied, target).summary
    assert (again["rows"], again["rows_equal"]) == (0, rows) and compare(varied, target).summary["rows_equal"] == rows


def test_a_later_run_brings_every_kind_of_change(client, new_table):
    families = {"f": {"VERSIONS": 3}, "one": {}, "kept": {"VERSIONS": 5, "KEEP_DELETED_CELLS": "TRUE"}}
    table, target = new_table(families, splits=["m"]), Table(client)
    rows = ("same", "gone", "column", "version", "overwritten", "tagged", "late")
    table.write(*(put(row, f"v{time}", time) for row in rows for time in (10, 20)), put("column", "x", 10, "f:other"))
    table.write(put("pushed", "1", 10, "one:q"), put("history", "1", 10, "kept:q"))
    copy(table, target)
    table.write(
        delete("gone", "DeleteFamily"),
        delete("column"),
        delete("version", "Delete", 20),
        put("overwritten", "other", 20),
        put("tagged", "v20", 20, ttl=CENTURY),
        put("late", "v5", 5),
        put("pushed", "2", 20, "one:q"),
        put("history", "2", 20, "kept:q"),
        delete("history", "DeleteColumn", 30, "kept:q"),
        put("new"),
    )
    table("add_family", family="added")
    table.write(put("same2", column="added:q"))
    different = dict.fromkeys(("column", "version", "overwritten", "tagged", "late", "pushed"), "different")
    expected = {**different, "gone": "extra", "history": "extra", "new": "missing", "same2": "missing"}
    assert differences(compare(table, target, code=3)) == expected
    before = target.cells(raw=True)
    assert copy(table, target, "--dry-run").summary["rows"] == 8 and target.cells(raw=True) == before

    summary = copy(table, target).summary
    assert (summary["rows"], summary["rows_deleted"], summary["rows_equal"]) == (8, 2, 1)
    assert target.cells() == table.cells() and target("scan", until=25) != target.cells()
    assert [cell for cell in target("scan", until=25) if cell[1] == "kept"] == [
        cell for cell in table("scan", until=25) if cell[1] == "kept"
    ]

    # A deleted version uncovers the one before it, and a row that comes back is not behind the copy's markers.
    table.write(delete("pushed", "Delete", 20, "one:q"), put("gone", "back"))
    copy(table, target)
    assert target.cells() == table.cells()
    compare(table, target)


def test_a_row_that_a_marker_of_the_target_hides_is_an_error(client, new_table):
    table, target = new_table().write(put("a", "1", 10), put("b")), Table(client)
    copy(table, target)
    target.write(delete("a", at=20))
    run = copy(table, target, code=1)
    assert 'row "a"' in run.err and "major compaction" in run.err and run.summary["rows_hidden"] == 1


def test_slips_change_nothing(client, new_table):
    table, target = new_table().write(put("a", "1", 10)), Table(client)
    copy(table, target)
    assert "one table" in copy(table, table, code=2).err and "one table" in compare(table, table, code=2).err
    target.write(put("b", "2", 20))
    assert "no running copy" in copy(target, table, code=1).err and len(table.cells()) == 1
    copy(table, target, "--finish")
    assert target.cells() == table.cells() and target("describe") == table("describe")
    target.write(put("after the cut-over"))
    assert "no running copy" in copy(table, target, code=1).err and len(target.cells()) == 2
    copy(table, target, "--reconcile")
    table.write(delete("a"))
    assert "source has no rows" in copy(table, target, code=1).err and len(target.cells()) == 1
    copy(table, target, "--reconcile")
    assert target.cells() == [] and "neither side" in compare(table, target).err
    assert "does not exist" in compare(table, Table(client), code=3).out


def test_finish_fails_while_the_source_is_written_to(client, new_table):
    table, target = new_table().write(put("a")), Table(client)
    with stopped("copy", table, "--as", target, "--finish", at="hbase-committing") as run:
        table.write(put("b"))
        assert "changed meanwhile" in run.finish(code=1).err
    assert MARK in target("describe")["settings"]


@pytest.mark.long
def test_a_killed_copy_of_wide_rows_is_finished_and_then_replicated(client, fill_bulky):
    table, target = fill_bulky({"f": {"REPLICATION_SCOPE": 1}}), Table(client)
    killed("copy", table, "--as", target, "--with-replication", at="hbase-sent@3")
    assert target("describe")["families"]["f"]["REPLICATION_SCOPE"] == "0"
    assert copy(table, target, "--with-replication").summary["rows_equal"] > 0
    assert target.digest() == table.digest() and target("describe")["families"] == table("describe")["families"]
    table("fill", rows=3000, size=10, step=2, seed=1)
    assert copy(table, target).summary["rows"] == 1500 and target.digest() == table.digest()


@pytest.mark.long
def test_a_namespace_is_copied_under_another_name(client, new_table):
    space, other = new_name(), new_name()
    tables = [new_table(name=f"{space}:{name}").write(put(name)) for name in "ab"]
    assert copy(f"{space}:*", f"{other}:*").summary["tables"] == 2
    for table, name in zip(tables, "ab", strict=True):
        made = Table(client, f"{other}:{name}")
        assert made.cells() == table.cells() and made("describe")["namespace"] == {"team": "r&d"}


def test_only_the_chosen_rows_and_families_are_copied_and_compared(client, varied):
    part = ("--start-row=a", "--stop-row=e", "--family=f")
    copy(varied, target := Table(client), *part)
    assert target.cells() == [cell for cell in varied.cells() if "a" <= cell[0] < "e" and cell[1] == "f"]
    compare(varied, target, *part)
    assert differences(compare(varied, target, "--prefix=m", "--row=a", code=3)) == {
        "a": "different",
        "m\\x00\\xFF": "missing",
    }
