"""--report on the commands that copy and compare files."""

import getpass
import gzip
import os
import socket
import stat

import pytest

from snapshots.tools import KILLED, kill_at, rename, sync
from support.reports import Page, checksum, read_csv, read_jsonl, sides
from support.run import copy, drover, killed_copy, verify
from support.trees import AWKWARD_NAMES, MIB, SMALL_PARTS, flipped, noise, simple

TREE = simple()
FILES = {path: data for path, data in TREE.items() if data is not None}


def expected(status, files=FILES):
    return {path: {"status": status, **sides(data)} for path, data in files.items()}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "proof.jsonl"


@pytest.mark.parametrize(
    ("source_store", "store"), [("hdfs", "s3"), ("s3", "s3"), pytest.param("local", "hdfs", marks=pytest.mark.long)]
)
def test_each_file_has_its_size_and_checksum_on_both_sides(filled, place, file, source_store, store):
    files = {**FILES, "parts": noise(6 * MIB)}
    source, target = filled(source_store, TREE | files | {"x.tmp": b"1", "tmp/y": b"2"}), place(store)
    options = [*SMALL_PARTS, "--exclude", "*.tmp", "--exclude", "tmp/", "--report", file]
    left_out = {"x.tmp": {"status": "left-out", "source_size": 1, "note": "by --include or --exclude"}}
    copy(*options, source, target)
    report = read_jsonl(file)
    assert report.of("file") == expected("copied", files) | left_out
    assert report.statuses("directory") == {"d": "copied", "d/e": "copied", "hollow": "copied", "tmp": "left-out"}
    facts = {"outcome": "done", "command": "copy", "scope": "whole", "source": source.url, "destination": target.url}
    assert (facts | {"user": getpass.getuser(), "host": socket.gethostname()}).items() <= report.heading.items()
    assert report.heading["drover"] in drover("--version").out
    assert report.heading["options"]["exclude"] == ["*.tmp", "tmp/"]
    assert report.heading["started"] <= report.heading["finished"]
    assert report.heading["totals"]["files_copied"] == len(files)
    assert ("source_login" in report.heading) == (source_store == "hdfs")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    copy(*options, source, target)
    assert read_jsonl(file).of("file") == expected("unchanged", files) | left_out
    verify(*options[len(SMALL_PARTS) :], source, target)
    assert read_jsonl(file).of("file") == expected("equal", files) | left_out


def test_tasks_on_yarn_give_the_same_rows(stand_in, filled, place, file):
    files = {**FILES, "split": noise(11 * MIB)}
    source, target = filled("hdfs", files), place("hdfs")
    copy("--yarn", "--tasks", "2", *SMALL_PARTS, "--report", file, source, target, env=stand_in.env)
    assert read_jsonl(file).of("file") == expected("copied", files)
    verify("--yarn", "--tasks", "2", "--report", file, source, target, env=stand_in.env)
    assert read_jsonl(file).of("file") == expected("equal", files)


def test_a_compressed_move_has_the_checksums_of_what_was_stored(filled, place, file):
    source, target = filled("local", {"d/a": b"alpha" * 100}), place("local")
    for options, status in (([], "copied"), (["--move"], "unchanged")):
        copy("--codec", "gz", *options, "--report", file, source, target)
        stored = (target.path / "d/a.gz").read_bytes()
        row = {"status": status, "source_path": "d/a", **sides(gzip.decompress(stored), stored)}
        assert read_jsonl(file).of("file") == {"d/a.gz": row}
    assert not (source.path / "d/a").exists() and read_jsonl(file).heading["scope"] == "part"
    assert verify("--against", file, target).summary["files_equal"] == 1


def test_differences_deletes_and_ages_are_rows(filled, file):
    source = filled("local", {"edited": b"12", "lost": b"1", "short": b"12"})
    target = filled("local", {"edited": flipped(b"12"), "short": b"1", "more": b""})
    verify("--report", file, source, target, code=3)
    report = read_jsonl(file)
    assert report.heading["outcome"] == "different"
    assert report.statuses() == {"edited": "different", "lost": "missing", "more": "extra", "short": "different"}
    assert sides(b"12", flipped(b"12")).items() <= report.of("file")["edited"].items()
    os.utime(source.path / "lost", (1, 1))
    copy("--delete", "--max-age", "1d", "--report", file, source, target)
    assert read_jsonl(file).statuses() == {"edited": "copied", "lost": "left-out", "more": "deleted", "short": "copied"}
    assert "--max-age" in read_jsonl(file).of("file")["lost"]["note"]


def test_only_a_run_that_succeeded_looks_like_one(filled, place, tmp_path):
    source, target = filled("local", FILES), place("local")
    files = [tmp_path / f"r.{kind}" for kind in ("jsonl", "csv", "html")]
    options = [word for each in files for word in ("--report", each)]

    def outcome():
        (agreed,) = {
            read_jsonl(files[0]).heading["outcome"],
            read_csv(files[1]).heading["outcome"],
            Page(files[2]).outcome,
        }
        assert ("Done" in Page(files[2]).text) == (agreed == "done")
        assert agreed == "done" or "proves nothing" in verify("--against", files[0], target, code=2).err
        return agreed

    copy(*options, source, target)
    proofs = [each.read_bytes() for each in files]
    assert outcome() == "done"
    killed_copy(*options, source, place("local"), at="prepared")
    assert outcome() == "unfinished"
    copy(*options, "--dry-run", source, place("local"))
    assert (outcome(), set(read_jsonl(files[0]).statuses().values())) == ("dry-run", {"planned"})
    os.mkfifo(source.path / "pipe")
    copy(*options, "--atomic", source, place("local"), code=1)
    statuses = read_jsonl(files[0]).statuses()
    assert (outcome(), statuses.pop("pipe"), set(statuses.values())) == ("failed", "failed", {"unpublished"})
    copy(*options, place("local"), target, code=1)
    assert outcome() == "failed"
    assert [each.with_name(f"{each.name}.previous").read_bytes() for each in files] == proofs


@pytest.mark.parametrize("name", ["absent/r.csv", "r.txt", "data.csv", "folder.csv", "s3://bucket/r.csv"])
def test_a_file_that_cannot_be_written_is_refused_before_anything_changes(filled, place, tmp_path, name):
    (tmp_path / "data.csv").write_text("mine")
    (tmp_path / "folder.csv").mkdir()
    target = place("local")
    assert "report" in copy("--report", name, filled("local", FILES), target, cwd=tmp_path, code=2).err
    assert (target.stamps(), (tmp_path / "data.csv").read_text()) == ({}, "mine")


def test_secrets_stay_out(filled, place, file):
    source = filled("local", FILES)
    secrets = ["-Dfs.s3a.secret.key=12345", "-Dmy.own=hunter2", "-Ddfs.replication=1"]
    copy("--report", file, *secrets, source, "s3a://key:hunt/er2@bucket/x", code=2)
    assert "12345" not in file.read_text().replace(source.url, "") and "hunt" not in file.read_text()
    assert read_jsonl(file).heading["options"]["define"][2] == "dfs.replication=1"


def test_names_stay_text_in_every_format(filled, place, tmp_path):
    names = [*AWKWARD_NAMES, "=1+1", "+1", "@SUM(A1)", "007", "2026-01-02", "a,b;c", "<script>alert(1)<", "\udcff"]
    source, target = filled("local", dict.fromkeys(names, b"1")), place("local")
    files = [tmp_path / f"r.{kind}" for kind in ("jsonl", "csv", "html")]
    options = [word for each in files for word in ("--report", each)]
    copy(*options, source, target)
    rows = read_jsonl(files[0]).of("file")
    assert (rows.pop("\ufffd")["path_encoded"], set(rows)) == ("%FF", set(names[:-1]))
    cells = read_csv(files[1]).of("file")
    assert len(cells) == len(names) and all(path.startswith(("./", '"./')) for path in cells)
    assert {"./=1+1", "./007", "./a,b;c", "./数据文件😀", '"./line\\nbreak"'} <= set(cells)
    assert {row["destination_checksum"] for row in cells.values()} == {checksum(b"1")}
    for each in files[:2]:
        assert verify("--against", each, target).summary["files_equal"] == len(names)

    verify(*options, "--exclude", "=cmd", source, filled("local", {}), code=3)
    assert not [cell for row in read_csv(files[1]).rows for cell in row.values() if cell[0] in "=+-@"]
    assert read_csv(files[1]).heading["options.exclude"] == "'=cmd"
    page = Page(files[2])
    assert {"<script>alert(1)<", "<tag>&amp;"} <= {row[1] for row in page.tables["problems"]}
    assert "script" not in dict(page.tags) and not [tag for _, tag in page.tags if {"src", "href"} & set(tag)]


def test_a_page_has_the_totals_the_exceptions_and_the_rate(filled, place, tmp_path):
    source = filled("local", TREE | {f"{i}.tmp": b"" for i in range(1001)})
    copy("--report", tmp_path / "r.HTML", "--exclude", "*.tmp", source, place("local"))
    page = Page(tmp_path / "r.HTML")
    assert ["file", "copied", "4", str(sum(map(len, FILES.values())))] in [row[:4] for row in page.tables["totals"]]
    assert ["source", source.url] in page.tables["facts"]
    assert len(page.tables["left-out"]) == 1 + 1000 and "first 1000 of 1001" in page.text
    assert len(dict(page.tags)["polygon"]["points"].split()) >= 4


@pytest.mark.parametrize("store", ["hdfs", pytest.param("s3", marks=pytest.mark.long)])
def test_a_sync_reports_its_changes_and_a_cut_over_all(stock, filled, place, file, store):
    source, target = filled("hdfs", {"a/one": b"1", "gone/x": b"x", "kept": b"k", "twice": b"old"}), place(store)
    sync(source, target, at=kill_at("copied"), code=KILLED)
    rename(stock, source, ("a", "b"))
    source.remove("gone")
    source.remove("twice")
    source.write({"twice": b"new"})
    sync("--report", file, source, target)  # it first finishes the snapshot that has a/ and gone/
    report = read_jsonl(file)
    present = {path: row for path, row in report.of("file").items() if row["status"] != "deleted"}
    assert present["twice"] == {"status": "copied", **sides(b"new")}
    assert set(present) - {"b/one"} == {"kept", "twice"} and report.statuses("directory")["gone"] == "deleted"
    assert store == "s3" or report.of("directory")["b"] == {"status": "renamed", "source_path": "a"}
    verify("--against", file, target)

    sync("--report", file, source, target)
    assert (read_jsonl(file).of("file"), read_jsonl(file).heading["scope"]) == ({}, "part")
    assert "no file to compare" in verify("--against", file, target, code=1).err
    sync("--finish", "--report", file, source, target)
    assert read_jsonl(file).of("file") == expected("equal", {"b/one": b"1", "kept": b"k", "twice": b"new"})
    assert read_jsonl(file).heading["scope"] == "whole"
