"""--report on the HBase commands."""

import hashlib

from hbase.tables import back_up, hbase, offline, put, restore
from support.reports import read_jsonl


def digests(folder):
    files = [path for path in folder.rglob("*") if path.name.startswith(("part-", "_index-"))]
    return {str(path.relative_to(folder)): f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}" for path in files}


def checksums(report, side):
    return {path: row[f"{side}_checksum"] for path, row in report.of("file").items()}


def test_each_table_has_its_rows_and_each_file_its_digest(new_table, tmp_path):
    table, file = new_table().write(put("a", "1", 10), put("b", "2", 10)), tmp_path / "r.jsonl"
    backups, export = tmp_path / "backups", tmp_path / "export"

    def expect(name, side, folder):
        report = read_jsonl(file)
        row = report.of("table")[str(name)]
        assert (row["status"], row["source_rows"], row["destination_rows"]) == ("copied", 2, 2)
        assert checksums(report, side) == digests(folder) != {}

    back_up(table, backups, "--report", file)
    expect(table, "destination", backups)
    expect(restore(table, backups, "--report", file), "source", backups)
    hbase("export", "--report", file, table, f"file://{export}")
    expect(table, "destination", export)
    hbase("import", "--report", file, other := new_table(), f"file://{export}")
    expect(other, "source", export)

    damaged, *sound = digests(backups)
    (backups / damaged).write_bytes(b"")
    offline("verify", "--report", file, backups, code=3)
    assert read_jsonl(file).statuses() == {damaged: "different", **dict.fromkeys(sound, "equal")}
    hbase("backup", "absent", "--to", backups, "--report", file, code=1)
    assert read_jsonl(file).statuses("table") == {"absent": "failed"}
