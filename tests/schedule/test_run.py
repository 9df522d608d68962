"""What runs when, and what drover status then says."""

import re
import shutil
import signal

import pytest

from support.run import SAMPLES, drover

NIGHTLY = "[a]\ncommand = copy good a\nevery = 1d\nat = 02:30 Europe/Berlin\n"
BAD = "[bad]\ncommand = copy bad b\nevery = 1w\n"
GOOD = "[good]\ncommand = copy good g\nevery = 1w\n"
NOW = "2026-01-15 12:00"


def test_a_job_runs_once_a_night_and_missed_nights_are_made_up_once(jobs):
    file = jobs(NIGHTLY)
    times = ["15 12:00", "15 23:00", "16 01:29", "16 01:30", "16 01:40", "20 09:00", "20 09:10", "21 01:30"]
    assert [time for time in times if file.started(now=f"2026-01-{time}")] == [times[i] for i in (0, 3, 5, 7)]
    assert (file.folder / "a").read_bytes() == b"12345"


@pytest.mark.parametrize(("day", "due"), [("03-29", "01:00"), ("10-25", "01:30")])
def test_a_time_that_the_clocks_skip_or_repeat_gives_one_run(jobs, day, due):
    file = jobs(NIGHTLY)
    file.run(now=f"2026-{day} 00:00")
    assert [at for at in ("00:30", "01:00", "01:30", "02:30") if file.started(now=f"2026-{day} {at}")] == [due]


def test_a_clock_that_is_set_back_doubles_nothing_and_a_wild_one_stops_nothing(jobs):
    file = jobs(NIGHTLY)
    file.run(now="2026-01-15 01:31")
    assert file.started(now="2026-01-15 01:00") + file.started(now="2026-01-15 01:31") == []
    assert file.started(now="2036-01-15 12:00") == ["a"]
    assert file.states(now="2026-01-16 01:30", code=1) == {"a": "overdue"}
    assert "in the future" in file.run(now="2026-01-16 01:30").err
    assert file.status(now="2026-01-16 01:31")["a"]["next_run"] == "2026-01-17T01:30:00Z"


def test_a_failure_stops_only_its_followers_and_is_tried_again(jobs):
    file = jobs("[last]\ncommand = copy b c\nafter = bad, good\n" + BAD + GOOD)
    assert file.outcomes(code=1, now=NOW) == [("good", "done"), ("last", "waiting")]
    assert file.states(code=1, now=NOW) == {"last": "due", "bad": "failed", "good": "ok"}
    assert file.started(code=1, now=NOW) == ["bad"]
    assert file.status(code=1, now=NOW)["bad"]["failures"] == 2
    (file.folder / "bad").write_bytes(b"mended")
    assert file.started(now=NOW) == ["bad", "last"]
    assert (file.folder / "c").read_bytes() == b"mended"
    assert file.started(now=NOW) == []


def test_a_follower_runs_after_each_success_and_one_with_a_period_only_when_due(jobs):
    file = jobs(NIGHTLY + "[each]\ncommand=verify good a\nafter=a\n[weekly]\ncommand=verify good a\nafter=a\nevery=1w")
    assert file.started(now=NOW) == ["a", "each", "weekly"]
    assert file.outcomes("--job", "weekly", now="2026-01-22 12:00") == [("weekly", "waiting")]
    assert file.started("--job", "a", now="2026-01-16 12:00") == ["a"]
    assert file.started(now="2026-01-16 12:00") == ["each"]
    assert file.started(now="2026-01-22 12:00") == ["a", "each", "weekly"]


def test_retries(jobs):
    file = jobs(GOOD + "retries = 2\nretry-pause = 0s\n" + BAD + "retries = 2\nretry-pause = 0s\n")
    assert "attempt 1 failed" in file.run("--job", "good", at="prepared=error").err
    file.run("--job", "bad", code=1)
    assert [file.history(name)["last"]["attempts"] for name in ("good", "bad")] == [2, 3]


def test_differences_fail_a_job_at_the_first_attempt(jobs):
    file = jobs("[v]\ncommand = verify good jobs.ini\nevery = 1d\nretries = 5")
    assert "found 1 difference" in file.run(code=1).err
    assert file.history("v")["last"]["attempts"] == 1


def test_a_timeout_stops_the_job_and_not_the_next(jobs):
    file = jobs("[a]\ncommand = copy --bandwidth 1K big a\nevery = 1d\ntimeout = 1s\n" + GOOD)
    (file.folder / "big").write_bytes(bytes(4 << 20))
    result = file.run(code=1)
    assert "timeout" in file.history("a")["error"]
    assert (result.summary["jobs_done"], result.summary["jobs_failed"]) == (1, 1)
    assert sorted(path.name for path in file.folder.iterdir()) == [".jobs.ini.drover", "big", "g", "good", "jobs.ini"]


def test_a_job_never_overlaps_itself(jobs):
    file = jobs(NIGHTLY + "[next]\ncommand = copy a b\nafter = a\n" + GOOD)
    with file.start(at="created=stop") as first:
        first.await_stop()
        assert file.outcomes() == [("a", "running"), ("next", "waiting"), ("good", "done")]
        assert file.states()["a"] == "running"
        assert file.states(now="+3d", code=1)["a"] == "overdue"
        file.run("--job", "a", "--force", code=4)
        first.finish()
    assert [file.history(name)["successes"] for name in ("a", "next")] == [1, 1]


@pytest.mark.parametrize("point", ["created", "job-ran"])
def test_a_killed_job_has_failed_and_goes_last(jobs, point):
    file = jobs(NIGHTLY + GOOD)
    file.run(at=f"{point}=kill", code=-signal.SIGKILL)
    assert "killed" in file.status(code=1)["a"]["error"]
    assert file.started() == ["good", "a"]
    assert file.history("a")["failures"] == 0


def test_a_signal_ends_the_job_and_starts_no_other(jobs):
    file = jobs(NIGHTLY + "retries = 3\n" + GOOD)
    with file.start(at="opened=stop,created=sleep:600000") as run:
        run.await_stop()
        run.child.terminate()
        assert run.finish(1).summary["stopped_by"] == "interrupted"
    assert [row["error"] for row in file.status(code=1).values()] == ["interrupted", None]
    assert not (file.folder / "g").exists()


def test_force_and_dry_run(jobs):
    file = jobs("[settings]\nmetrics = m.prom\n" + NIGHTLY + "[b]\ncommand = copy a b\nafter = a\n")
    assert file.outcomes("--dry-run", now=NOW) == [("a", "planned"), ("b", "planned")]
    assert sorted(path.name for path in file.folder.iterdir()) == ["good", "jobs.ini"]
    file.run(now=NOW)
    assert file.outcomes("--dry-run", now=NOW) == [("a", "not-due"), ("b", "not-due")]
    assert file.started("--job", "A", now=NOW) == []
    assert file.started("--job", "A", "--force", now=NOW) == ["a"]
    assert "did you mean a?" in file.run("--job", "aa", code=2).err
    assert "hint: name each job" in file.run("--force", code=2).err


def test_a_quiet_run_prints_nothing_of_a_job_that_succeeds(jobs, filled, place):
    source, destination = filled("local", {"f": b"1"}), place("local")
    file = jobs(f"[a]\ncommand = copy {source.url} {destination.url}\nevery = 1h\n")
    result = drover("run", "--quiet", file.path, **file.options(now=NOW))
    assert (result.out, result.err, destination.read()) == ("", "", source.read())


def test_a_job_that_stops_at_its_time_limit_is_not_tried_again(jobs, filled, place):
    source = filled("local", {"f": bytes(1 << 20)})
    command = f"copy --bandwidth 1K --stop-after 200ms {source.url} {place('local').url}"
    file = jobs(f"[a]\ncommand = {command}\nevery = 1h\nretries = 3\n")
    assert "stopped at its time limit" in file.run(code=1).err
    assert file.history("a")["last"]["attempts"] == 1


def test_a_quiet_run_with_nothing_due_prints_nothing(jobs):
    (file := jobs(GOOD)).run(now=NOW)
    result = drover("run", "--quiet", file.path, **file.options(now=NOW))
    assert result.out + result.err == ""


def test_status(jobs):
    file = jobs(NIGHTLY + "grace = 2h")
    assert "never run" in drover("status", file.path, code=1).err
    file.run(now=NOW)
    table = drover("status", file.path, **file.options(now="2026-01-15 15:30")).out
    heading, row = (re.split(" {2,}", line) for line in table.splitlines())
    assert heading == ["JOB", "STATE", "LAST SUCCESS", "AGE", "DURATION", "BYTES", "NEXT RUN"]
    assert row[:3] + row[5:] == ["a", "ok", "2026-01-15 13:00 +01:00", "5 B", "2026-01-16 02:30 +01:00"]
    assert row[3].startswith("3 h")
    assert file.states(now="2026-01-16 03:29") == {"a": "due"}
    assert file.states(now="2026-01-16 03:31", code=1) == {"a": "overdue"}


def test_the_sample_history_is_read_a_damaged_one_begun_anew_and_a_later_one_left(jobs):
    file = jobs(NIGHTLY)
    (history := file.history_file("a")).parent.mkdir(parents=True)
    shutil.copy(SAMPLES / "history-1.json", history)
    row = file.status(code=1)["a"]
    assert (row["last_success"], row["seconds"], row["bytes"]) == ("2026-01-15T02:00:00Z", 12.5, 3 << 20)
    file.run()
    assert file.history("a")["successes"] == 42

    history.write_text(later := history.read_text().replace('"version":1', '"version":2'))
    assert "later release" in file.run(code=1).err
    assert history.read_text() == later

    history.write_text(later[:50])
    assert "not JSON" in drover("status", file.path, code=1).err
    assert "starts anew" in file.run().err
    assert file.history("a")["successes"] == 1


def test_no_job_starts_without_a_place_for_its_history(jobs):
    file = jobs("[settings]\nstate = good/state\n" + NIGHTLY)
    assert "set state =" in file.run(code=1).err
    assert not (file.folder / "a").exists()
