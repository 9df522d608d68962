"""Limits on a run's bandwidth, calls and time, and on the age of the files that it takes."""

import os
import time

import pytest

from lab.places import digests_of
from support.marks import long_except
from support.run import Process, clock, copy, drover
from support.trees import MIB, SMALL_PARTS, noise
from test_hdfs import write_open

HOUR = 3600


def age(place, **hours):
    for name, count in hours.items():
        os.utime(place.path / name, (time.time() - count * HOUR,) * 2)


def test_a_timetable_limits_by_day_and_not_at_night(filled, place):
    source, destination = filled("local", {"f": noise(MIB)}), place("local")
    timetable = ["--bandwidth", "08:00=1K 20:00=off"]
    copy(*timetable, "--stop-after", "1s", source, destination, env=clock("2026-01-15 12:00"), code=5)
    assert destination.read() == {}
    copy(*timetable, "--stop-after", "60s", source, destination, env=clock("2026-01-15 03:00"))
    assert destination.read() == source.read()


@pytest.mark.one_process
@pytest.mark.parametrize("store", long_except(["local", "hdfs", "s3"], "s3"))
def test_the_run_after_a_time_limit_goes_on_from_the_finished_parts(filled, place, store):
    source, destination = filled("local", {"big": noise(16 * MIB)}), place(store)
    options = [*SMALL_PARTS, "--workers=1", source, destination]
    with Process("copy", "--json", "--stop-after=5s", *options, at="part-done=sleep:60000@2") as run:
        stopped = run.finish(5)
    assert (stopped.summary["status"], stopped.summary["stopped_by"]) == ("stopped", "time-limit")
    assert (stopped.summary["errors"], stopped.events("warning")) == (0, [])
    assert "big" not in destination.read()
    assert copy(*options).summary["bytes_resumed"] >= 2 * MIB
    assert destination.read() == source.read()
    assert destination.litter() == []


def test_a_sync_goes_on_after_its_time_limit(filled, place):
    source, destination = filled("hdfs", {"f": noise(MIB)}), place("local")
    stopped = drover("sync", "--bandwidth=1K", "--stop-after=2s", source, destination, code=5)
    assert stopped.err.startswith("Stopped at the time limit: ")
    drover("sync", "--finish", source, destination)
    assert destination.read() == source.read()


def test_stop_at_is_the_next_time_that_the_clock_shows_it(filled, place):
    source, destination = filled("local", {"f": noise(MIB)}), place("local")
    just_before = {**clock("2026-01-15 05:59"), "FAKETIME": "@2026-01-15 05:59:59"}
    copy("--bandwidth=1K", "--stop-at=6:00", source, destination, env=just_before, code=5)
    copy("--bandwidth=2M", "--stop-at=6:00", source, destination, env=clock("2026-01-15 06:00"))
    assert destination.read() == source.read()


def test_a_failure_before_the_time_limit_is_still_a_failure(filled, place):
    source = filled("local", {"f": noise(MIB)})
    (source.path / "broken").symlink_to("nothing")
    assert copy("--bandwidth=1K", "--stop-after=2s", source, place("local"), code=1).summary["errors"] == 1


@pytest.mark.one_process
def test_calls_to_a_namenode_keep_to_their_limit(filled, place, hdfs_proxy):
    source = filled("hdfs", {f"d{i}/": None for i in range(300)})
    copy("--max-rpc-rate=10", "--stop-after=2s", hdfs_proxy.at(source), place("local"), code=5)
    assert 1 <= len(hdfs_proxy.calls) <= 40


@pytest.mark.parametrize("options", [[], ["--move"]])
def test_only_files_of_the_right_age_are_taken(filled, place, options):
    source, destination = filled("local", {"new": b"1", "right": b"2", "old": b"3"}), place("local")
    age(source, right=2, old=100)
    summary = copy("--min-age=1h", "--max-age=2d", *options, source, destination).summary
    assert (summary["files_copied"], summary["files_too_new"], summary["files_too_old"]) == (1, 1, 1)
    assert destination.read() == digests_of({"right": b"2"})
    assert source.read().keys() == {"new", "old"} | (set() if options else {"right"})


def test_delete_keeps_the_copies_of_files_that_are_left_out_for_their_age(filled):
    source = filled("local", {"new": b"11", "old": b"33"})
    destination = filled("local", {"new": b"1", "old": b"3", "extra": b"4"})
    age(source, old=100)
    copy("--min-age=1h", "--max-age=2d", "--delete", "--exclude=other", source, destination)
    assert destination.read() == digests_of({"new": b"1", "old": b"3"})


def test_success_is_held_back_above_a_file_that_is_too_new(filled, place):
    source, destination = filled("local", {"late/part": b"1", "_SUCCESS": b""}), place("local")
    age(source, _SUCCESS=2)
    assert "held back" in copy("--min-age=1h", source, destination, code=1).err
    assert "_SUCCESS" not in destination.read()


@pytest.mark.parametrize("options", [[], ["--move"]])
def test_a_file_that_is_open_on_hdfs_is_too_new_whatever_its_mtime(filled, place, judge, options):
    source, destination = filled("hdfs", {"closed": b"1"}), place("local")
    write_open(judge, f"{source.url}/open", b"2")
    assert copy("--min-age=1h", *options, source, destination, env=clock("+2h")).summary["files_too_new"] == 1
    assert destination.read() == digests_of({"closed": b"1"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--min-age 5", "not a duration such as"),
        ("--min-age 2d --max-age 1d", "less than --max-age"),
        ("--min-age 1h --codec gz --delete", "cannot be used with --min-age"),
        ("--stop-at 25:00", "not a time of day"),
        ("--stop-after 1h --atomic", "cannot be used with a time limit"),
        ("--bandwidth 100Mb/s", "may mean bits or bytes"),
        ("--bandwidth 08:00=50M", "needs a second step"),
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(filled, place, options, message):
    destination = place("local")
    assert message in copy(*options.split(), filled("local", {"f": b"1"}), destination, code=2).err
    assert destination.stamps() == {}


@pytest.mark.parametrize(("typed", "meant"), [("cpoy", "copy"), ("hbase bakup", "hbase backup"), ("hvie", "hive")])
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    assert f"did you mean {meant}?" in drover(*typed.split(), code=2).err
