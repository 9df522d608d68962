"""The command line: help, mistakes, output, and the messages for a wrong address."""

import contextlib
import os
import pty
import re

import pytest

from lab import s3
from support.hdfs_proxy import Listener
from support.run import Process, copy, drover
from support.trees import MIB, noise


@pytest.mark.parametrize("command", ["copy", "verify", "distcp"])
def test_help_lists_the_shared_options(command):
    assert command in drover("--help").out
    text = drover(command, "--help").out
    assert all(option in text for option in ("--dry-run", "--json", "--workers", "--memory", "-D,", "Exit codes"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is needed"),
        (["cpy"], 'no command "cpy"'),
        (["copy", "a"], "a source and a destination are needed"),
        (["copy", "a", "b", "c"], "copy takes SRC DST"),
        (["copy", "", "b"], "needs a value"),
        (["copy", "--delte", "a", "b"], "did you mean --delete?"),
        (["copy", "-delete", "a", "b"], "no option -delete"),
        (["verify", "--delete", "a", "b"], "verify has no option --delete"),
        (["copy", "--workers", "0", "a", "b"], "at least 1"),
        (["copy", "--workers=many", "a", "b"], "not a whole number"),
        (["copy", "--memory", "1M", "a", "b"], "at least 64.0 MiB"),
        (["copy", "a", "b", "--memory"], "needs a value"),
        (["copy", "--trash", "a", "b"], "--trash needs --delete"),
        (["copy", "--delete", "--trash", "a", "b"], "needs a destination on HDFS"),
        (["copy", "-D", "novalue", "a", "b"], "-D takes key=value"),
        (["copy", "ftp://host/x", "b"], "scheme ftp:// is not supported"),
        (["copy", "s3:///x", "b"], "not the name of a bucket"),
        (["copy", "hdfs://127.0.0.1:99999/x", "b"], "a port from 1 to 65535"),
        (["copy", "hdfs:///x", "b"], "names no NameNode"),
        (["copy", "file://tmp/x", "b"], "file:///tmp/x"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(words, message, tmp_path):
    assert message in drover(*words, code=2, cwd=tmp_path).err
    assert list(tmp_path.iterdir()) == []


def test_json_ends_in_a_summary_even_after_a_mistake():
    assert drover("copy", "--bad", "--json", code=2).summary["status"] == "usage"


def test_two_dashes_end_the_options(filled):
    source = filled("local", {"-n": b"1"})
    drover("copy", "--", "-n", "--delete", cwd=source.path)
    assert set(source.read()) == {"-n", "--delete"}


def test_names_never_reach_the_terminal_raw(filled, place):
    source = filled("local", {"\x1b[2J\nhint: x\u202e": b"1"})
    (source.path / "\x1b]0;title\x07\x9b").symlink_to("nowhere")
    for options in (["--verbose"], ["--dry-run"], ["--json", "--verbose"]):
        result = drover("copy", *options, source, place("local"), code=1)
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^hint: x", result.out + result.err, re.M)


def test_secrets_reach_no_output_and_leave_the_process_list(filled, place):
    source, destination = filled("local", {"f": b"1"}), place("s3")
    keys = ["-D", f"fs.s3a.access.key={s3.KEY}", "-Dfs.s3a.secret.key=wrong/hunter2", "-Dfs.s3a.session.token=hunter2"]
    results = [
        drover("copy", "--verbose", "--json", *keys, source, destination, code=1),
        drover("copy", "--json", "s3a://id:hunter2/more@lab/x", source, code=2),
        drover("copy", "--json", "--secret=hunter2", "-D", "hunter2", source, destination, code=2),
    ]
    assert not any("hunter2" in result.out + result.err for result in results)
    with Process("copy", *keys, source, place("local"), at="opened=stop") as run:
        run.await_stop()
        with open(f"/proc/{run.child.pid}/cmdline", "rb") as command_line:
            assert b"hunter2" not in command_line.read()


def test_a_terminal_gets_a_live_bar_and_then_the_summary(filled, place):
    source = filled("local", {"f": noise(2 * MIB)})
    ours, theirs = pty.openpty()
    drover("copy", source, place("local"), at="wrote=sleep:900@32", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):
        while data := os.read(ours, 4096):
            screen += data
    assert re.search(rb"\r\[#+-+\] 50% 1.0 MiB/2.0 MiB, 0/1 files, [\d.]+ .iB/s, \d+ s left", screen)
    assert re.search(rb"\r\x1b\[KDone: copied and verified 1 file \(2.0 MiB\), in ", screen)


def test_progress_counts_files_where_they_are_small(filled, place):
    source = filled("local", {"a": b"1", "b": b"2", "c": b"3", "d": noise(100_000)})
    ours, theirs = pty.openpty()
    at = "published=sleep:900@4"
    drover("copy", "--workers=1", source, place("local"), at=at, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):
        while data := os.read(ours, 4096):
            screen += data
    assert re.search(rb" 75% 97.7 KiB/97.7 KiB, 3/4 files, \d+ files/s", screen)


def test_a_log_gets_an_occasional_plain_line(filled, place):
    source = filled("local", {"f": noise(2 * MIB)})
    lines = drover("copy", source, place("local"), at="wrote=sleep:5600@32").err.split("\n")
    assert [line[:12] for line in lines] == ["drover: 50% ", "Done: copied", ""]
    assert drover("copy", "--quiet", source, place("local")).err == ""


def test_results_that_cannot_be_written_fail_the_run(filled, place):
    with open("/dev/full", "wb") as full:
        assert "standard output" in copy(filled("local", {}), place("local"), stdout=full, code=1).err


def assert_short_and_soon(result, *phrases):
    assert all(phrase in result.err for phrase in (*phrases, "hint: "))
    assert len(result.err.splitlines()) == 2
    assert result.seconds < 15


def test_an_unreachable_server_is_named_within_seconds(closed_port, tmp_path):
    assert_short_and_soon(copy(f"hdfs://127.0.0.1:{closed_port}/x", tmp_path, code=1), "Connection refused", "RPC port")
    env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed_port}"}
    assert_short_and_soon(copy("s3://lab/x", tmp_path, env=env, code=1), f"127.0.0.1:{closed_port} does not answer")


def test_a_silent_server_is_named_within_seconds(tmp_path):
    with contextlib.closing(Listener(lambda connection: None)) as silent:
        env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.port}"}
        with (
            Process("copy", "-q", f"hdfs://127.0.0.1:{silent.port}/x", tmp_path) as one,
            Process("copy", "-q", "s3://lab/x", tmp_path, env=env) as two,
        ):
            assert_short_and_soon(one.finish(1), "did not answer")
            assert_short_and_soon(two.finish(1), "silent")


def test_a_server_of_another_kind_is_named(first, minio, tmp_path):
    assert_short_and_soon(copy(f"hdfs://127.0.0.1:{first.port + 70}/x", tmp_path, code=1), "web server", "RPC port")
    result = copy("s3://lab/x", tmp_path, env={"AWS_ENDPOINT_URL": f"https://127.0.0.1:{s3.PORT}"}, code=1)
    assert_short_and_soon(result, "http:// or https://")


def test_a_reply_that_claims_a_huge_length_is_refused_at_once(tmp_path):
    with contextlib.closing(Listener(lambda connection: connection.sendall(b"\x7f\xff\xff\xff"))) as liar:
        assert_short_and_soon(copy(f"hdfs://127.0.0.1:{liar.port}/x", tmp_path, code=1), "oversized reply")
