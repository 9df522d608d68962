"""--report on the Hive commands."""

from urllib.parse import urlsplit

import pytest

from hive.tools import migrate, verify
from support.reports import read_jsonl


def test_each_table_and_file_has_a_row(judge, hives, shop, db, tmp_path):
    source, target, file = hives["3"], hives["4"], tmp_path / "r.jsonl"
    migrate("shop.plain", source, target, "--as", db, "--report", file)
    report = read_jsonl(file)
    ((path, copied),) = report.of("file").items()
    crc = judge("crc", source.hive.cluster.url + urlsplit(path).path)
    assert copied["source_checksum"] == copied["destination_checksum"] == f"crc32c:{crc}"
    assert report.statuses("table") == {"shop.plain": "copied"}

    verify("shop.plain", source, target, "--as", db, "--report", file, servers=True)
    report = read_jsonl(file)
    assert list(report.of("file").values()) == [copied | {"status": "equal"}]
    row = report.of("table")[f"{db}.plain"]
    assert (row["status"], row["destination_rows"], row["destination_size"]) == ("equal", 1, copied["source_size"])
    assert row["source_checksum"] == row["destination_checksum"]
    verify("shop.orders", source, target, "--as", db, "--report", file, code=3)
    assert read_jsonl(file).statuses("table") == {f"{db}.orders": "missing"}


@pytest.mark.long
def test_a_table_that_goes_by_sql_has_its_rows(hives, shop, db, tmp_path):
    options = ["--method", "stage", "--as", db, "--report", tmp_path / "r.jsonl"]
    migrate("shop.orders", hives["3"], hives["4"], *options, servers=True)
    report = read_jsonl(tmp_path / "r.jsonl")
    row = report.of("table")["shop.orders"]
    assert (row["status"], row["source_rows"], row["destination_rows"], report.of("file")) == ("copied", 4, 4, {})
