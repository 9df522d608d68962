"""`verify --against` checks a destination whose source is gone."""

import csv
import io

import pytest

from support.run import SAMPLES, copy, verify
from support.trees import KIB, flipped, noise

BIG = noise(70 * KIB)
TREE = {"edited": BIG, "equal": BIG, "lost/x": b"1", "short": b"12", "type": b"1", "void/": None, "logs/a": b""}
SAMPLE_TREE = {"a": b"alpha", "d/large": b"x" * 1234567, "d/数据, 1": b"", "hollow/": None}


@pytest.mark.parametrize(
    ("store", "kind"), [pytest.param("hdfs", "jsonl", marks=pytest.mark.long), ("s3", "csv"), ("local", "jsonl")]
)
def test_each_kind_of_difference_is_listed_in_order(filled, place, tmp_path, store, kind):
    source, target, file = filled("local", TREE), filled(store, {"logs/own": b""}), tmp_path / f"proof.{kind}"
    copy("--report", file, "--exclude", "logs", source, target)
    source.remove()
    for options in ([], ["--read"]):
        summary = verify("--against", file, *options, target).summary
        assert (summary["files_equal"], summary["bytes_equal"]) == (5, 2 * len(BIG) + 4)
    for path in ("lost/x", "type", "void/"):
        target.remove(path)
    target.write({"edited": flipped(BIG), "short": b"1", "more/y": b"1", "type/z": b"1", "lost/": None})
    before = target.stamps()
    assert verify("--against", file, target, code=3).events("difference") == [
        ("checksum", "edited"),
        ("missing", "lost/x"),
        ("extra", "more/y"),
        ("size", "short"),
        ("type", "type"),
        ("extra", "type/z"),
        ("missing", "void/"),
    ]
    assert verify("--against", file, "--include", "equal", target).summary["files_equal"] == 1
    assert verify("--against", file, place(store), code=3).summary["files_equal"] == 0
    assert target.stamps() == before


def test_a_single_file(filled, tmp_path):
    copy("--report", tmp_path / "r.csv", filled("local", {"f": b"1"}).path / "f", tmp_path / "g")
    assert verify("--against", tmp_path / "r.csv", tmp_path / "g").summary["files_equal"] == 1
    (tmp_path / "g").write_bytes(b"2")
    assert verify("--against", tmp_path / "r.csv", tmp_path / "g", code=3).events("difference") == [("checksum", "g")]


def resaved(text, change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(change(list(csv.reader(io.StringIO(text)))))
    return out.getvalue()


def sample(kind):
    return (SAMPLES / f"report-1.{kind}").read_text(encoding="utf-8-sig")


SAVED = {
    "jsonl": lambda: sample("jsonl"),
    "csv": lambda: sample("csv"),
    "jsonl from Windows": lambda: "\ufeff" + sample("jsonl").replace("\n", " \r\n\r\n"),
    "semicolons and quotes": lambda: "sep=;\n" + resaved(sample("csv"), delimiter=";", quoting=csv.QUOTE_ALL),
    "tabs": lambda: resaved(sample("csv"), delimiter="\t"),
    "sorted, with a title": lambda: resaved(sample("csv"), lambda r: [["Audit"], [], r[0], *sorted(r[1:]), [""] * 11]),
    "other columns": lambda: resaved(
        sample("csv"), lambda rows: [["seen\nby me" * bool(i), *r[::-1]] for i, r in enumerate(rows)]
    ),
    "grouped digits": lambda: sample("csv").replace("1234567", '"1,234,567.00"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_report_reads_the_same_however_it_was_saved(filled, tmp_path, way):
    (file := tmp_path / "saved").write_text(SAVED[way](), encoding="utf-8")
    target = filled("local", SAMPLE_TREE | {"x.tmp": b"left out", "new": b""})
    result = verify("--against", file, target, code=3)
    assert (result.summary["files_equal"], result.events("difference")) == (3, [("extra", "new")])


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


DAMAGED = {
    "its end is missing": lambda: sample("jsonl").rpartition('{"type":"end"')[0].encode(),
    "rows, and has": lambda: without(sample("csv"), "large").encode(),
    "rounded": lambda: sample("csv").replace("1234567", "1.23457E+06").encode(),
    "save the file as UTF-8": lambda: sample("csv").encode("gbk"),
    "UTF-16": lambda: sample("csv").encode("utf-16"),
    "later release": lambda: sample("jsonl").replace('"version":1', '"version":2').encode(),
    "leads out": lambda: sample("jsonl").replace('"d/large"', '"../large"').encode(),
    "two rows": lambda: sample("jsonl").replace('"d/large"', '"a"').encode(),
    "second report": lambda: sample("jsonl").encode() * 2,
    "does not list each file": lambda: b"<!DOCTYPE html>\n",
    "not a .jsonl or .csv report": lambda: b"",
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_report_is_refused_with_the_cause(filled, tmp_path, cause):
    (file := tmp_path / "damaged").write_bytes(DAMAGED[cause]())
    assert cause in verify("--against", file, filled("local", SAMPLE_TREE), code=2).err


def test_what_does_not_go_with_it_is_refused_by_name(tmp_path):
    (file := tmp_path / "r.csv").write_text(sample("csv"))
    for option in (["--preserve"], ["--codec", "gz"], ["--dry-run"], ["--yarn"], ["--report", file]):
        assert option[0] in verify("--against", file, *option, tmp_path, code=2).err
    assert "just the destination" in verify("--against", file, tmp_path, tmp_path, code=2).err
    assert file.read_text() == sample("csv")
