"""Export and import, each against the stock tool on the other side."""

import struct

import pytest

from hbase.proxy import fields
from hbase.tables import ALL_VERSIONS, DAMAGE, RAW, TAGS, delete, hbase, killed, put, results, stopped
from lab.hbase import HBASE, TOOLS
from support.hdfs_proxy import take_varint
from support.run import drover

COMPRESS = "-Dmapreduce.output.fileoutputformat.compress"
CODECS = "org.apache.hadoop.io.compress"
TAGS_FIELD = 7  # stock Export writes it even when it is empty


def compression(layout, codec):
    return [f"{COMPRESS}=true", f"{COMPRESS}.type={layout}", f"{COMPRESS}.codec={CODECS}.{codec}Codec"] if codec else []


def records(folder):
    """The keys and cells of the records in plain files, less the fields of a Result that only describe the scan."""
    found = []
    for path in sorted(folder.glob("part-*")):
        data = path.read_bytes()
        at = data.index(b"client.Result") + len("client.Result") + 2 + 4 + 16
        while at < len(data):
            length, key_length = struct.unpack_from(">ii", data, at)
            if length >= 0:
                key, value = data[at + 8 : at + 8 + key_length], data[at + 8 + key_length : at + 8 + length]
                size, start = take_varint(value, 0)
                cells = fields(value[start : start + size])[1]
                found.append((key[4:], [{TAGS_FIELD: [b""], **fields(cell)} for cell in cells]))
            at += 8 + length if length >= 0 else 20
    return sorted(found, key=lambda record: record[0])


@pytest.mark.parametrize(
    ("layout", "codec"),
    [("NONE", None), ("RECORD", "Default"), ("BLOCK", "Snappy"), ("BLOCK", "Gzip")]
    + [
        pytest.param(*pair, marks=pytest.mark.long)
        for pair in [("RECORD", "Gzip"), ("RECORD", "Snappy"), ("BLOCK", "Default"), ("BLOCK", "BZip2")]
    ],
)
def test_markers_and_tags_pass_both_ways_between_drover_and_stock(client, varied, new_table, tmp_path, layout, codec):
    settings, source = [RAW, TAGS, *compression(layout, codec)], varied.cells(raw=True)
    assert len({cell[4] for cell in source}) == 5 and any(cell[6] for cell in source)

    hbase("export", *settings, varied, tmp_path / "ours", ALL_VERSIONS)
    client.tool("Import", TAGS, by_stock := new_table(), tmp_path / "ours")
    assert by_stock.cells(raw=True) == source

    client.tool("Export", *settings, varied, tmp_path / "stock", ALL_VERSIONS)
    assert hbase("import", by_us := new_table(splits=["e"]), tmp_path / "stock").summary["files_unverified"] == 3
    assert by_us.cells(raw=True) == source

    ours, stock = ((tmp_path / side / "part-m-00000").read_bytes() for side in ("ours", "stock"))
    header = stock.index(b"\0\0\0\0", stock.index(b"Codec") if codec else 0)
    assert ours[:header] == stock[:header]


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ([], []),
        ([], [2, 11, 31]),
        (["-Dhbase.export.scanner.batch=2", "-Dhbase.export.scanner.caching=1"], [5]),
        (["-Dhbase.mapreduce.scan.column.family=g", "-Dhbase.export.visibility.labels=x,y"], []),
        (["-Dhbase.mapreduce.scan.row.start=b", r"-Dhbase.mapreduce.scan.row.stop=m\x00\xFF"], []),
        ([], [1, 0, 2**63 - 1, r"\xFF"]),
        ([], [1, 0, 2**63 - 1, "^[ae-f]"]),
        ([RAW], []),
        ([RAW], [2, 11, 31]),
        ([RAW], [9, 11, 31, "^[ae-f]"]),
    ],
)
def test_export_selects_the_records_that_stock_does(client, varied, tmp_path, settings, arguments):
    hbase("export", *settings, varied, tmp_path / "ours", *arguments)
    client.tool("Export", TAGS, *settings, varied, tmp_path / "stock", *arguments)
    assert records(tmp_path / "ours") == records(tmp_path / "stock") != []


def test_batched_rows_are_imported_under_new_family_names(client, varied, new_table, tmp_path):
    client.tool("Export", "-Dhbase.export.scanner.batch=1", TAGS, varied, tmp_path / "out", ALL_VERSIONS)
    target = new_table({"g": {"VERSIONS": 3}, "h": {}})
    settings = ["-D", "HBASE_IMPORTER_RENAME_CFS=f:g,g:h", "-D", "import.wal.durability=skip_wal"]
    drover("hbase", f"{TOOLS}.Import", *settings, target, f"file://{tmp_path}/out", env={"HBASE_CONF_DIR": HBASE.conf})
    assert target.cells() == [[row, {"f": "g", "g": "h"}[family], *rest] for row, family, *rest in varied.cells()]
    assert any(path.is_file() for path in HBASE.home.glob(f"data/root/data/default/{target}/*/h/*")), "not flushed"


def test_the_format_of_094_needs_no_flag(client, new_table, tmp_path):
    def record(row, time, value):
        key = struct.pack(">H", len(row)) + row + b"\1fq" + struct.pack(">qB", time, 4)
        cell = struct.pack(">ii", len(key), len(value)) + key + value
        body = struct.pack(">i", len(row)) + row + struct.pack(">ii", len(cell) + 4, len(cell)) + cell
        return struct.pack(">ii", len(body), len(row) + 4) + body

    names = [b"org.apache.hadoop.hbase.io.ImmutableBytesWritable", b"org.apache.hadoop.hbase.client.Result"]
    header = b"SEQ\6" + b"".join(bytes([len(name)]) + name for name in names) + bytes(6 + 16)
    (tmp_path / "old").write_bytes(header + record(b"z", 7, b"last") + record(b"a", 5, b"first"))
    hbase("import", ours := new_table(), tmp_path / "old")
    client.tool("Import", "-Dhbase.import.version=0.94", stock := new_table(), tmp_path / "old")
    assert ours.cells() == stock.cells() and len(ours.cells()) == 2


def test_a_bare_path_is_on_the_default_file_system(client, varied, new_table, place):
    target, environment = place("hdfs"), {"HBASE_CONF_DIR": HBASE.conf}
    environment["HADOOP_CONF_DIR"] = target.cluster.conf
    drover("hbase", f"{TOOLS}.Export", TAGS, varied, target.path, 9, env=environment)
    assert set(target.read()) == {"_SUCCESS", "_drover.json", "part-m-00000", "part-m-00001", "part-m-00002"}
    client.tool("Import", TAGS, copy := new_table(), target.url)
    assert copy.cells() == varied.cells()


@pytest.mark.parametrize(("store", "at"), [("local", "hbase-file@2"), ("s3", "hbase-committed")])
def test_a_killed_export_is_not_imported_and_a_rerun_finishes_it(bulky, new_table, place, store, at):
    target, copy = place(store), new_table()
    killed("export", "--file-size=1M", bulky, target, at=at)
    assert "unfinished" in hbase("import", copy, target, code=1).err
    hbase("export", bulky, target)
    assert set(target.read()) == {"_SUCCESS", "_drover.json", "part-m-00000"} and target.litter() == []
    assert hbase("import", copy, target).summary["files_unverified"] == 0
    assert copy.digest() == bulky.digest()


def test_an_export_that_the_server_refuses_can_be_run_again(varied, tmp_path):
    assert "PatternSyntaxException" in hbase("export", varied, tmp_path / "out", 1, 0, 99, "^(a", code=1).err
    assert hbase("export", varied, tmp_path / "out", 1, 0, 99, "^(a)").summary["rows"] == 1


def test_a_directory_that_exists_or_is_being_written_is_refused(varied, tmp_path):
    assert "already exists" in hbase("export", varied, tmp_path, code=1).err
    assert list(tmp_path.iterdir()) == []
    with stopped("export", varied, tmp_path / "out", at="hbase-file") as first:
        assert hbase("export", varied, tmp_path / "out", code=1).summary["status"] == "locked"
        first.finish()
    assert "already exists" in hbase("export", varied, tmp_path / "out", code=1).err


@pytest.fixture(scope="module")
def untouched(new_table):
    return new_table()


@pytest.mark.parametrize("name", ["part-m-00002", "_drover.json"])
@pytest.mark.parametrize("damage", ["flipped", "cut"])
def test_import_checks_the_sidecar_before_it_writes(varied, untouched, tmp_path, name, damage):
    hbase("export", varied, tmp_path / "out")
    DAMAGE[damage](tmp_path / "out" / name)
    assert name in hbase("import", "--workers=1", untouched, tmp_path / "out", code=1).err
    assert untouched.cells(raw=True) == []


def test_import_notices_a_lost_or_a_foreign_file(varied, untouched, tmp_path):
    hbase("export", varied, out := tmp_path / "out")
    (out / "part-m-00001").rename(tmp_path / "aside")
    assert "part-m-00001: the file is missing" in hbase("import", untouched, out, code=1).err
    (tmp_path / "aside").rename(out / "part-m-00001")
    (out / "notes.txt").write_text("these are not rows at all")
    assert "lists 3 files" in hbase("import", untouched, out, code=1).err
    (out / "_drover.json").unlink()
    assert "notes.txt" in hbase("import", untouched, out, code=1).err
    assert untouched.cells(raw=True) == []


def test_a_missing_family_is_found_before_any_row_is_written(client, new_table, untouched, tmp_path):
    source = new_table({"f": {}, "late": {}}).write(put("z", column="late:q"))
    source("fill", rows=5000, size=1000)
    client.tool("Export", source, tmp_path / "out")
    assert 'no family "late"' in hbase("import", untouched, tmp_path / "out", code=1).err
    assert untouched.cells(raw=True) == []


def test_dry_runs_change_nothing(varied, untouched, tmp_path):
    assert [part["start"] for part in results(hbase("export", "-n", varied, tmp_path / "out"))] == [
        "",
        "c",
        r"m\x00\xFF",
    ]
    hbase("export", TAGS, varied, tmp_path / "out", 9)
    assert hbase("import", "-n", untouched, tmp_path / "out").summary["cells"] == len(varied.cells())
    assert untouched.cells(raw=True) == []


@pytest.mark.parametrize(
    ("words", "code", "complaint"),
    [
        (["export", "TABLE", "DIR", "1348070400000"], 255, "looks like a timestamp"),
        (["export", "TABLE", "DIR", "1", "20", "10"], 255, "before the start"),
        (["export", "../etc", "DIR"], 255, "not a table's name"),
        (["export", "absent", "DIR"], 1, "does not exist"),
        (["export", "-Dhbase.mapreduce.scan.column.family=f,nope", "TABLE", "DIR"], 1, 'no family "nope"'),
        (["export", *compression("BLOCK", "Brotli"), "TABLE", "DIR"], 1, "BrotliCodec is not supported"),
        (["export", "-Dmapreduce.framework.name=yarn", "TABLE", "DIR"], 1, "YARN"),
        (["export", "-Dhbase.security.authentication=digest", "TABLE", "DIR"], 1, "not simple or kerberos"),
        (["export", "-Dzookeeper.znode.parent=/elsewhere", "TABLE", "DIR"], 1, "zookeeper.znode.parent"),
        (["import", "-Dimport.filter.class=a.Filter", "TABLE", "DIR"], 255, "import.filter.class is not supported"),
        (["import", "-Dimport.filter.class=X", "TABLE", "DIR"], 255, "import.filter.class is not supported"),
        (["import", "-DHBASE_IMPORTER_RENAME_CFS=f", "TABLE", "DIR"], 255, "OLD:NEW"),
        (["import", "TABLE", "DIR"], 1, "/out"),
    ],
)
def test_refusals_say_why_and_leave_nothing(varied, tmp_path, words, code, complaint):
    names = {"TABLE": varied, "DIR": tmp_path / "out"}
    assert complaint in hbase(*(names.get(word, word) for word in words), code=code).err
    assert list(tmp_path.iterdir()) == []


def test_tags_are_exported_unless_a_codec_without_them_is_named(varied, new_table, tmp_path):
    hbase("export", varied, tmp_path / "with", 9)
    hbase("export", TAGS.removesuffix("WithTags"), varied, tmp_path / "without", 9)
    hbase("import", tagged := new_table(), tmp_path / "with")
    hbase("import", bare := new_table(), tmp_path / "without")
    assert tagged.cells() == varied.cells() != bare.cells() == [[*cell[:6], ""] for cell in varied.cells()]


def test_a_stock_export_that_did_not_finish_is_not_imported(varied, new_table, tmp_path):
    hbase("export", varied, out := tmp_path / "out")
    for name in ("_drover.json", "_SUCCESS", "part-m-00002"):
        (out / name).unlink()
    assert "has no _SUCCESS" in hbase("import", table := new_table(), out, code=1).err and table.cells() == []
    hbase("import", "-Dmapreduce.fileoutputcommitter.marksuccessfuljobs=false", table, out)
    assert table.cells() != []


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ([9, 5], [("a", 8, "Put"), ("a", 6, "Put"), ("b", 7, "Put")]),
        ([1], [("a", 8, "Put"), ("b", 7, "Put")]),
    ],
    ids=["start", "versions"],
)
def test_a_raw_export_does_not_hang_a_server_on_the_marker_of_an_empty_qualifier(new_table, tmp_path, arguments, kept):
    """Asked to pass over the marker, HBase's raw scan would never get past row "a"."""
    table = new_table().write(put("a", at=4, column="g:"), put("b", at=7, column="g:q"))
    table("flush")
    table.write(put("a", at=6, column="g:"), put("a", at=8, column="g:"), delete("a", "Delete", 4, "g:"))
    hbase("export", RAW, "-Dhbase.client.retries.number=0", table, tmp_path / "out", *arguments)
    hbase("import", copy := new_table(), tmp_path / "out")
    assert [(cell[0], cell[3], cell[4]) for cell in copy.cells(raw=True)] == kept
