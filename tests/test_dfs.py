"""`dfs`, as far as the recorded cases in parity/ cannot show it: pipes, terminals, local disk and long listings."""

import gzip
import os
import pty
import signal
import subprocess

import pytest

from lab.places import digests_of
from lab.process import wait_for
from support.run import LOCAL_FS, Process, drover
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
    ("arguments", "message"),
    [
        (["-find", "/"], "the verb -find is not supported"),
        (["-rm", "-safely", "x"], "-safely is not supported"),
        (["-cp", "-pz", "x", "y"], "-pz"),
        ([], "a verb is needed"),
    ],
)
def test_what_drover_lacks_is_refused_by_name(arguments, message, tmp_path):
    assert message in dfs(*arguments, cwd=tmp_path, code=255).err
