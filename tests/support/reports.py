"""Reads drover's reports with Python's own parsers."""

import csv
import json
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from awscrt.checksums import crc32c

Row = dict[str, Any]


def checksum(data: bytes) -> str:
    return f"crc32c:{crc32c(data):08x}"


def sides(source: bytes, copy: bytes | None = None) -> Row:
    """The fields of a file that is whole on both sides."""
    copy = source if copy is None else copy
    return {
        "source_size": len(source),
        "source_checksum": checksum(source),
        "destination_size": len(copy),
        "destination_checksum": checksum(copy),
    }


@dataclass
class Report:
    heading: Row
    rows: list[Row]

    def of(self, kind: str) -> dict[str, Row]:
        found = [row for row in self.rows if row["type"] == kind]
        by_path = {row["path"]: {key: row[key] for key in row.keys() - {"type", "path"}} for row in found}
        assert len(by_path) == len(found)
        return by_path

    def statuses(self, kind: str = "file") -> dict[str, str]:
        return {path: row["status"] for path, row in self.of(kind).items()}


def read_jsonl(path: Path) -> Report:
    heading, *rows, end = (json.loads(line) for line in path.read_text(encoding="ascii").splitlines())
    assert (heading["format"], heading["version"], end) == ("drover-report", 1, {"type": "end", "rows": len(rows)})
    return Report(heading, rows)


def read_csv(path: Path) -> Report:
    """Its cells as they are, but for the empty ones."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [{key: value for key, value in row.items() if value != ""} for row in csv.DictReader(file, strict=True)]
    heading = {row["path"]: row.get("note", "") for row in cells if row["type"] == "fact"}
    rows = [row for row in cells if row["type"] != "fact"]
    assert int(heading["rows"]) == len(rows)
    return Report(heading, rows)


class Page(HTMLParser):
    """The tags of an .html report, and the cells of each of its tables."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags: list[tuple[str, dict[str, str | None]]] = []
        self.tables: dict[str | None, list[list[str]]] = {}
        self.text, self.is_in_cell = "", False
        self.feed(path.read_text(encoding="utf-8"))
        self.outcome = next(tag["content"] for _, tag in self.tags if tag.get("name") == "drover-report")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.append((tag, dict(attrs)))
        self.is_in_cell = tag in ("td", "th")
        if tag == "table":
            self.table = self.tables[dict(attrs)["id"]] = []
        elif tag == "tr":
            self.table.append([])
        elif self.is_in_cell:
            self.table[-1].append("")

    def handle_endtag(self, tag: str) -> None:
        self.is_in_cell = False

    def handle_data(self, data: str) -> None:
        self.text += data
        if self.is_in_cell:
            self.table[-1][-1] += data
