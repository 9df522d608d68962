"""Restores and imports through HFiles."""

import pytest

from hbase.tables import ALL_VERSIONS, RAW, TAGS, Table, back_up, delete, flip_bit, hbase, killed, put, restore, stopped
from lab.hbase import HBASE
from support.marks import long_except


def staged(table):
    return [
        path for folder in (HBASE.home / "staging").glob(f"drover-*{table}") for path in [folder, *folder.rglob("*")]
    ]


def loaded_files(table):
    return list((HBASE.root_directory / "data/default" / table.name).glob("*/*/[!.]*_SeqId_*"))


@pytest.fixture(scope="module")
def export(varied, tmp_path_factory):
    hbase("export", RAW, varied, folder := tmp_path_factory.mktemp("bulk") / "export", ALL_VERSIONS)
    return folder


def test_a_restore_loads_hfiles_with_versions_tags_history_and_mob(new_table, tmp_path):
    codecs = {name: {"COMPRESSION": name, "BLOCKSIZE": 8192} for name in ("GZ", "SNAPPY")}
    kept, mob = {"VERSIONS": 5, "KEEP_DELETED_CELLS": "TRUE"}, {"IS_MOB": "true", "MOB_THRESHOLD": 10}
    table = new_table(
        {"f": {"VERSIONS": 2, "DATA_BLOCK_ENCODING": "FAST_DIFF"}, "kept": kept, "m": mob, **codecs},
        splits=["row00000300"],
    )
    table("fill", rows=600, size=500)
    table.write(*(put(row, "text " * 60_000, 10, f"{name}:q") for name in [*codecs, "m"] for row in "ab"))
    table.write(put("a", "old", 10, "kept:q"), delete("a", at=20, column="kept:q"), put("t", "tagged", ttl=10**12))
    table("flush")
    back_up(table, tmp_path)
    copy = restore(table, tmp_path, "--bulk")
    assert copy.cells() == table.cells() and copy("scan", until=15) == table("scan", until=15)
    assert len(loaded_files(copy)) == 6 and staged(copy) == [] and copy("describe") == table("describe")
    copy("compact")
    assert copy.cells() == table.cells()


def test_regions_that_split_before_the_load_get_their_halves(client, new_table, tmp_path):
    table = new_table({"f": {"COMPRESSION": "SNAPPY"}})
    table("fill", rows=1000, size=300)
    back_up(table, tmp_path)
    with stopped(
        "restore", table, "--from", tmp_path, "--bulk", "--as", copy := Table(client), at="hbase-staged"
    ) as run:
        copy("split", at="row00000400")
        run.finish()
    assert copy.digest() == table.digest() and len(loaded_files(copy)) == 2


@pytest.mark.parametrize("at", long_except(["hbase-recorded@2", "hbase-loaded"], "hbase-recorded@2"))
def test_a_killed_bulk_restore_goes_on(client, varied, tmp_path, at):
    back_up(varied, tmp_path)
    words = ("restore", varied, "--from", tmp_path, "--bulk", "--workers=1", "--as", copy := Table(client))
    killed(*words, at=at)
    assert {path.stat().st_mode & 0o77 for path in staged(copy) if "_lock" not in str(path)} == {0}
    assert hbase(*words).summary["resumed"] == (2 if "recorded" in at else 3)
    assert copy.cells() == varied.cells() and staged(copy) == []


@pytest.mark.long
def test_a_staged_file_that_is_damaged_is_named_and_written_again(client, varied, tmp_path):
    back_up(varied, tmp_path)
    words = (
        "restore",
        varied,
        "--from",
        tmp_path,
        "--bulk",
        "--row=a",
        "--row=b",
        "--family=f",
        "--as",
        copy := Table(client),
    )
    with stopped(*words, at="hbase-staged") as run:
        victim = next(path for path in staged(copy) if path.name.startswith("hfile-"))
        victim.write_bytes(victim.read_bytes()[:100])
        assert victim.name in run.finish(code=1).err
    hbase(*words)
    assert [cell[0] for cell in copy.cells()] == ["a", "a", "a", "b"]


def test_an_import_loads_and_reads_back(varied, new_table, export, place):
    hbase("import", "--bulk", "--staging", place("hdfs"), copy := new_table(splits=["b", "f"]), export)
    assert copy.cells(raw=True) == varied.cells(raw=True) and loaded_files(copy)
    hiding = new_table().write(delete("a", at=25))
    assert hbase("import", "--bulk", hiding, export, code=1).summary["cells_hidden"] == 2


def test_bulk_output_has_the_cells_and_the_regions_of_the_stock_tool(client, varied, new_table, export, tmp_path):
    table = new_table({"f": {"VERSIONS": 3, "COMPRESSION": "GZ"}, "a": {}}, splits=["b", "f"])
    rename = "-DHBASE_IMPORTER_RENAME_CFS=g:a"
    client.tool("Import", TAGS, rename, f"-Dimport.bulk.output=file://{tmp_path}/stock", table, export)
    hbase("import", rename, f"-Dimport.bulk.output={tmp_path}/ours", table, export)

    def read(side):
        files = [client("hfile", "none", path=f"file://{path}") for path in (tmp_path / side).glob("[a-z]*/[!._]*")]
        assert all(len({(cell[0] >= "b") + (cell[0] >= "f") for cell in file["cells"]}) == 1 for file in files)
        return sorted([file["compression"], *cell] for file in files for cell in file["cells"])

    assert read("ours") == read("stock") != [] and table.cells() == []
    assert sorted(path.name for path in (tmp_path / "ours").iterdir()) == ["_SUCCESS", "a", "f"]
    assert (
        "already exists" in hbase("import", rename, f"-Dimport.bulk.output={tmp_path}/ours", table, export, code=1).err
    )
    table("load", folder=f"file://{tmp_path}/ours")
    assert sorted(table.cells()) == sorted([cell[0], cell[1].replace("g", "a"), *cell[2:]] for cell in varied.cells())


@pytest.mark.long
def test_families_that_are_merged_are_sorted(new_table, tmp_path):
    table = new_table().write(
        *(put(row, column, 10, column) for row in "ab" for column in ("f:z", "g:a", "f:same", "g:same"))
    )
    hbase("export", table, tmp_path / "out")
    hbase("import", "--bulk", "-DHBASE_IMPORTER_RENAME_CFS=g:f", copy := new_table(), tmp_path / "out")
    assert [cell[5] for cell in copy.cells()] == ["g:a", "g:same", "f:z"] * 2 and len(loaded_files(copy)) == 1


def test_what_hfiles_cannot_hold_and_damage_change_nothing(varied, new_table, export, tmp_path):
    ordered = new_table({"f": {"NEW_VERSION_BEHAVIOR": "true"}, "g": {}})
    assert "NEW_VERSION_BEHAVIOR" in hbase("import", "--bulk", ordered, export, code=1).err
    back_up(varied, tmp_path)
    flip_bit(victim := max(tmp_path.rglob("part-*")))
    assert (
        victim.name
        in hbase("restore", varied, "--from", tmp_path, "--bulk", "--as", copy := Table(varied.judge), code=1).err
    )
    assert not copy("exists") and ordered.cells() == []
