"""`dfs`, as far as the recorded cases in parity/ cannot show it: pipes, terminals, local disk and long listings."""

import gzip
import json
import os
import pty
import re
import signal
import struct
import subprocess

import pytest

from lab.places import digests_of
from lab.process import wait_for
from parity.trial import SUPERUSER
from support.run import LOCAL_FS, ROOT, Process, drover
from support.trees import MIB, noise, simple


def dfs(*args, **options):
    return drover("dfs", *args, **options)


@pytest.mark.parametrize("store", ["hdfs", "s3", "local"])
def test_standard_input_and_output_carry_every_byte(filled, store, tmp_path):
    target, data = filled(store, {"d/": None}), noise(33 * MIB)
    url = f"file://{target.url}" if store == "local" else target.url
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open("rb") as stdin:
        drover("hadoop", "fs", "-put", "-", f"{url}/f", stdin=stdin)
        stdin.seek(0)
        dfs("-appendToFile", "-", f"{url}/f", stdin=stdin, code=int(store == "s3"))
    data *= 1 if store == "s3" else 2
    assert target.read() == digests_of({"d/": None, "f": data})
    with (tmp_path / "out").open("wb") as stdout:
        for verb in ("-cat", "-head", "-tail"):
            drover("hdfs", "dfs", verb, f"{url}/f", stdout=stdout)
    assert (tmp_path / "out").read_bytes() == data + data[:1024] + data[-1024:]


def test_a_closed_pipe_ends_quietly(filled):
    source = filled("hdfs", {"f": noise(4 * MIB)})
    with Process("dfs", "-cat", f"{source.url}/f", stdout=subprocess.PIPE) as process:
        process.child.stdout.read(10)
        process.child.stdout.close()
        assert process.finish(-signal.SIGPIPE).err == ""


def test_tail_follows_a_file(filled):
    source = filled("local", {"log": b"one\n"})
    with Process("dfs", "-tail", "-f", "-s", "20", f"file://{source.path}/log") as process:
        wait_for(lambda: process.output(0) == "one\n", "no first line", 30)
        with (source.path / "log").open("a") as log:
            log.write("two\n")
        wait_for(lambda: process.output(0) == "one\ntwo\n", "no second line", 30)
        process.child.terminate()
        process.finish(130)


def test_a_name_is_no_escape_on_a_terminal(filled):
    source = filled("local", {"a\x1b[31m": b""})
    arguments = ["-ls", "-C", f"file://{source.path}"]
    master, slave = pty.openpty()
    dfs(*arguments, stdout=slave)
    assert os.read(master, 4096).endswith(b"/a?[31m\r\n")
    assert dfs(*arguments).out.endswith("/a\x1b[31m\n")


def test_long_listings_and_df_match_the_stock_tool(stock, judge, filled):
    source = filled("hdfs", {"z/big": noise(10)})
    judge("touch", source.url, count=230)
    stock.tool("dfs", "-chown", "somebody-with-a-long-name", f"{source.url}/f77")
    for arguments in (["-ls", "-R", source.url], ["-ls", source.url], ["-df", "-h", source.url]):
        ours, theirs = dfs(*arguments, env={"TZ": "UTC"}).out, stock.tool("dfs", *arguments)["out"]
        assert (ours.split()[:8] == theirs.split()[:8]) if "-df" in arguments else (ours == theirs)


def test_verbs_work_on_local_disk(filled, tmp_path):
    place = filled("local", {**simple(), "log.gz": gzip.compress(b"text\n")})
    options = {"cwd": place.path, "env": {"HOME": tmp_path / "home", **LOCAL_FS}}
    assert dfs("-text", "log.gz", **options).out == "text\n"
    assert dfs("-count", "d", **options).out.split() == ["2", "2", str(70 * 1024 + 5), "d"]
    assert dfs("-df", ".", **options).out.splitlines()[1].startswith("file:///")
    for arguments in (
        ["-truncate", "2", "a"],
        ["-chmod", "640", "a"],
        ["-mv", "a", "d"],
        ["-rm", "-r", "d/e", "hollow"],
    ):
        dfs(*arguments, **options)
    dfs("-Dfs.trash.interval=1", "-rm", "log.gz", "d/b", **options)
    assert dfs("-stat", "%a %b", "d/a", **options).out == "640 2\n"
    assert place.read() == digests_of({"d/a": b"al", "empty": b""})
    assert (tmp_path / f"home/.Trash/Current{place.path}/d/b").read_bytes() == simple()["d/b"]


def test_a_move_keeps_a_source_whose_copy_failed(filled):
    source, target = filled("local", {"a": b"1", "d/b": b"2"}), filled("hdfs", {})
    dfs("-moveFromLocal", source, f"{target.url}/first", at="prepared=error", code=1)
    assert len([name for name in source.read() if not name.endswith("/")]) == 1
    dfs("-moveFromLocal", source, f"{target.url}/first")
    assert not source.path.exists()
    assert target.read() == digests_of({"first/a": b"1", "first/d/b": b"2"})


def test_the_trash_takes_a_name_twice(filled):
    place = filled("hdfs", {})
    options = ["-Dfs.trash.interval=1", f"-Ddfs.user.home.dir.prefix={place.path}/home"]
    for text in (b"1", b"2"):
        place.write({"f": text})
        assert dfs(*options, "-rm", f"{place.url}/f").out == ""
    kept = {digest for name, digest in place.read().items() if f"/.Trash/Current{place.path}/f" in name}
    assert kept == set(digests_of({"a": b"1", "b": b"2"}).values())


@pytest.mark.parametrize(
    ("answer", "code", "stays"), [(b"what\r\n YES\r\n", 0, False), (b"n", 0, True), (b"", 1, True)]
)
def test_rm_safely_asks_before_it_deletes_many_files(filled, tmp_path, answer, code, stays):
    place = filled("local", {"few/a": b"", "many/a": b"", "many/b": b""})
    (tmp_path / "in").write_bytes(answer)
    words = ["-Dhadoop.shell.safely.delete.limit.num.files=1", "-rm", "-r", "-safely", "few", "many"]
    with (tmp_path / "in").open("rb") as stdin:
        told = dfs(*words, cwd=place.path, env=LOCAL_FS, stdin=stdin, code=code).err
    assert "Proceed deleting 2 files?" in told
    assert set(place.read()) == ({"many/", "many/a", "many/b"} if stays else set())


def test_expunge_removes_old_checkpoints_and_makes_a_new_one(filled):
    trash = f"{SUPERUSER}/.Trash/"
    kept = {f"{trash}680101000000/later": b"1", f"{trash}notes": b"2", "other/.Trash/Current/x": b"3"}
    place = filled("hdfs", {**kept, f"{trash}Current/f": b"4", f"{trash}2001010000-1/old": b"5"})
    options = [f"-Ddfs.user.home.dir.prefix={place.path}", "-Dfs.trash.interval=60", "-expunge"]

    def files():
        return {re.sub(r"/\d{12}/f", "/NOW/f", name) for name, digest in place.read().items() if digest}

    for _ in range(2):
        dfs(*options, "-fs", place.cluster.url)
        assert files() == {*kept, f"{trash}NOW/f"}
    place.write({f"{trash}Current/g": b"6"})
    dfs("-fs", place.cluster.url, *options, "-immediate")
    assert files() == {f"{trash}notes", "other/.Trash/Current/x"}


def avro_long(number):
    coded, out = (number << 1) ^ (number >> 63), b""
    while coded > 127:
        coded, out = coded >> 7, out + bytes([coded & 127 | 128])
    return out + bytes([coded])


def avro_bytes(data):
    return avro_long(len(data)) + data


def avro_of_every_type():
    kind = {"type": "enum", "name": "Kind", "symbols": ["A", "B"]}
    pair = {"type": "fixed", "name": "Pair", "namespace": "other", "size": 2}
    values = [
        ("string", avro_bytes('é"\\/\n\x01\x7f😀'.encode())),
        ("bytes", avro_bytes(b"\x00a\xff")),
        ("long", avro_long(-(2**63))),
        ("boolean", b"\x01"),
        ("float", struct.pack("<f", 0.1)),
        ({"type": "array", "items": "double"}, b"\x06" + struct.pack("<3d", 1e-5, 12.5, float("nan")) + b"\x00"),
        (kind, b"\x02"),
        (["null", "Kind"], b"\x02\x00"),
        (["null", pair], b"\x02ab"),
        (["null", "int"], b"\x00"),
        (["null", {"type": "map", "values": "int"}], b"\x02\x02\x02k\x0e\x00"),
    ]
    fields = [{"name": f"f{i}", "type": each} for i, (each, _) in enumerate(values)]
    schema = json.dumps({"type": "record", "name": "Row", "namespace": "shop", "fields": fields}).encode()
    sync, row = bytes(range(16)), b"".join(value for _, value in values)
    header = b"Obj\x01\x02" + avro_bytes(b"avro.schema") + avro_bytes(schema) + b"\x00" + sync
    return header + (avro_long(2) + avro_bytes(row * 2) + sync) * 2


def test_text_prints_avro_as_the_stock_tool_does(stock, filled):
    by_hive = {path.name: path.read_bytes() for path in (ROOT / "tests/fuzz/seeds/hive_dates").glob("new_avro_*")}
    whole = avro_of_every_type()
    source = filled("hdfs", {**by_hive, "types": whole, "cut": whole[:-1], "bad": whole[:-1] + b"x"})
    for name in ["types", *by_hive]:
        theirs = stock.tool("dfs", "-text", f"{source.url}/{name}")["out"]
        assert theirs and dfs("-text", f"{source.url}/{name}").out == theirs
    assert "cut off" in dfs("-text", f"{source.url}/cut", code=1).err
    assert "damaged" in dfs("-text", f"{source.url}/bad", code=1).err


def test_help_and_usage_describe_a_verb():
    assert dfs("-usage", "mkdir").out == "Usage: hadoop fs [generic options] -mkdir [-p] PATH...\n"
    assert dfs("-help", "mkdir").out == "-mkdir [-p] PATH... :\n  Make directories.\n"
    assert "-expunge" in dfs("-usage").out and "-expunge" in dfs("-help").out
    assert drover("dfsadmin", "-help", "setQuota").out.startswith("-setQuota NAMES")
    assert "Unknown command" in dfs("-help", "fly", code=255).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-moveToLocal", "x", "y"], "the verb -moveToLocal is not supported"),
        (["-get", "-crc", "x"], "-crc is not supported"),
        (["-cp", "-pz", "x", "y"], "-pz"),
        ([], "a verb is needed"),
    ],
)
def test_what_drover_lacks_is_refused_by_name(arguments, message, tmp_path):
    assert message in dfs(*arguments, cwd=tmp_path, code=255).err


def test_find_without_a_path_starts_in_the_working_directory(filled):
    source = filled("local", {"d/f": b"", "g": b""})
    assert drover("dfs", "-fs", "file:///", "-find", "-name", "f", "-print", cwd=source.path).out == "d/f\n"
