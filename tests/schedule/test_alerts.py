"""Alerts, metrics, and the examples that go with them."""

import contextlib
import json
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from lab.process import wait_for
from lab.software import HOME
from support.http_proxy import HttpProxy, Reply
from support.jobs import EXAMPLES
from support.run import BUILD, drover

BAD = "[bad]\ncommand = copy -Dfs.s3a.secret.key=hunter2 bad b\nevery = 1w\n"
GOOD = "[good]\ncommand = copy good g\nevery = 1w\n"
NOW = "2026-01-15 12:00"


@pytest.fixture
def hook():
    with contextlib.closing(HttpProxy()) as server:
        server.heard = []
        server.default = lambda request: server.heard.append(json.loads(request.body)) or Reply(200, b'{"code":200}')
        server.settings = f"[settings]\nalert-webhook = {server.url}/hunter2?a=b#c\n"
        yield server


def events(alerts):
    return [(alert["event"], alert["job"]) for alert in alerts]


def script(folder, body):
    (folder / "tell").write_text(f"#!/bin/sh\n{body}\n")
    (folder / "tell").chmod(0o755)


def test_each_channel_hears_once_of_a_failure_and_once_of_its_end(jobs, hook):
    env = {"cmsAccessKeyId": "id", "cmsAccessSecret": "hunter2", "cmsToken": "hunter2", "cmsEndpoint": hook.url}
    file = jobs(hook.settings + "alert-cloudmonitor = yes\nalert-command = ./tell 'one word'\n" + BAD + GOOD, env)
    script(file.folder, 'cat >>told; echo "$1/$DROVER_EVENT/$DROVER_JOB" >>variables')
    results = [file.run("--verbose", code=1, now=NOW) for _ in range(2)]
    (file.folder / "bad").touch()
    results += [file.run("--verbose", now=NOW) for _ in range(2)]

    told = [json.loads(line) for line in (file.folder / "told").read_text().splitlines()]
    assert events(told) == [("failure", "bad"), ("recovery", "bad")]
    assert hook.heard[0::2] == told == [json.loads(alert["message"]) for alert in hook.heard[1::2]]
    assert told[0]["error"] in told[0]["text"] and told[1]["error"] is None
    assert (file.folder / "variables").read_text() == "one word/failure/bad\none word/recovery/bad\n"
    shown = [result.out + result.err for result in results] + [str(told), file.history_file("bad").read_text()]
    assert "hunter2" not in "".join(shown)


def test_an_alert_that_is_not_taken_fails_the_run_and_is_sent_again(jobs, hook):
    file = jobs(hook.settings + "alert-command = ./tell\n" + BAD)
    script(file.folder, "cat >>told")
    file.run(code=1, now=NOW)
    (file.folder / "bad").touch()
    taking, hook.default = hook.default, Reply(503, b"hunter2")
    result = file.run(code=1, now=NOW)
    assert "alert-webhook failed" in result.err and "hunter2" not in result.err
    hook.default = taking
    assert file.started(now=NOW) == []
    assert events(hook.heard) == [("failure", "bad"), ("recovery", "bad")]
    assert len((file.folder / "told").read_text().splitlines()) == 2


def test_a_killed_job_is_alerted_before_it_runs_again(jobs, hook):
    file = jobs(hook.settings + GOOD)
    for _ in range(3):
        file.run(at="created=kill", code=-signal.SIGKILL)
    assert events(hook.heard) == [("failure", "good")]
    file.run()
    assert events(hook.heard[1:]) == [("recovery", "good")]


def failures(path):
    return dict(re.findall(r'^drover_job_failures.*name="(.*)"} (.*)', path.read_text(), re.M))


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 256 KiB, reached through the process in whose namespace it is mounted."""
    (folder := tmp_path / "disk").mkdir()
    mount = 'mount -t tmpfs -o size=256k none "$0" && echo mounted && read -r line'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{folder}")


def test_a_full_disk_is_alerted_once_and_shows_in_the_metrics_and_the_status(jobs, hook, small_disk):
    settings = f"state = {small_disk}/state\nmetrics = {small_disk}/m.prom\nalert-command = sh -c 'cat >>told'\n"
    file, due = jobs(hook.settings + settings + GOOD, {"TMPDIR": small_disk}), "2026-01-22 00:10"
    file.run(now=NOW)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    for _ in range(2):
        assert file.started(now=due, code=1) == []
    assert events(hook.heard) == [("failure", "good")] and "No space left" in hook.heard[0]["text"]
    assert json.loads((file.folder / "told").read_text()) == hook.heard[0]
    assert failures(small_disk / "m.prom") == {"good": "1"}
    assert "No space left" in file.status(now=due, code=1)["good"]["error"]

    (small_disk / "filler").unlink()
    assert file.states(now=due, code=1) == {"good": "failed"}
    assert file.started(now=due) == ["good"]
    assert events(hook.heard[1:]) == [("recovery", "good")] and file.states(now=due) == {"good": "ok"}
    assert failures(small_disk / "m.prom") == {"good": "0"}


def test_a_state_directory_that_cannot_be_made_is_alerted_by_each_run(jobs, hook):
    file = jobs(hook.settings + "state = good/state\nmetrics = m.prom\n" + GOOD)
    for _ in range(2):
        file.run(code=1)
    assert events(hook.heard) == [("failure", "good")] * 2 and failures(file.folder / "m.prom") == {"good": "1"}
    assert file.states(code=1) == {"good": "failed"}


def test_a_history_from_a_later_release_is_alerted(jobs, hook):
    file = jobs(hook.settings + "metrics = m.prom\n" + GOOD)
    file.run(now=NOW)
    history = file.history_file("good")
    history.write_text(history.read_text().replace('"version":1', '"version":2'))
    for _ in range(2):
        file.run(code=1)
    assert events(hook.heard) == [("failure", "good")] and failures(file.folder / "m.prom") == {"good": "1"}


@pytest.mark.parametrize("mistake", ["[a]\nevry = 1d\n", "[a\n", "state =\n", "timezone = Mars\n"])
def test_a_mistake_in_the_file_is_alerted_once_and_so_is_its_end(jobs, hook, mistake):
    sound = hook.settings + "metrics = m.prom\n"
    file = jobs(sound + mistake + GOOD)
    file.run("--dry-run", code=2)
    assert hook.heard == []
    for _ in range(2):
        file.run(code=2)
    assert events(hook.heard) == [("failure", "settings")] and "jobs.ini: line " in hook.heard[0]["text"]
    assert failures(file.folder / "m.prom") == {"settings": "1"}
    file.path.write_text(sound + GOOD)
    for _ in range(2):
        file.run()
    assert events(hook.heard[1:]) == [("recovery", "settings")] and failures(file.folder / "m.prom") == {"good": "0"}


def test_a_job_that_hangs_is_alerted_by_the_next_run_once_it_is_overdue(jobs, hook):
    file = jobs(hook.settings + GOOD)
    with file.start(at="created=stop") as first:
        first.await_stop()
        file.run()
        assert hook.heard == []
        for _ in range(2):
            file.run(now="+8d")
        assert events(hook.heard) == [("failure", "good")] and "running since" in hook.heard[0]["error"]
        first.finish()
    assert events(hook.heard[1:]) == [("recovery", "good")]


def test_a_run_alerts_its_own_overdue_job_and_the_one_behind_it(jobs, hook):
    rule = "every = 1s\ngrace = 0s\n"
    file = jobs(f"{hook.settings}[slow]\ncommand = copy good s\n{rule}[behind]\ncommand = copy good b\n{rule}")
    file.run(now="-1h")
    (file.folder / "good").write_bytes(b"changed")
    with file.start(at="created=sleep:600000") as run:
        wait_for(lambda: len(hook.heard) == 2, "no alert came")
        run.child.terminate()
        run.finish(1)
    errors = {alert["job"]: alert["error"] for alert in hook.heard}
    assert "running since" in errors["slow"] and "waits for slow" in errors["behind"]


def test_a_job_that_waits_beyond_its_grace_is_alerted(jobs, hook):
    file = jobs(hook.settings + BAD + GOOD + "after = bad\n")
    (file.folder / "bad").touch()
    file.run(now=NOW)
    (file.folder / "bad").unlink()
    for time in ("00:10", "01:10", "01:20"):
        file.run(now=f"2026-01-22 {time}", code=1)
    assert events(hook.heard) == [("failure", "bad"), ("failure", "good")] and "waits for bad" in hook.heard[1]["text"]
    (file.folder / "bad").touch()
    file.run(now="2026-01-22 01:30")
    assert events(hook.heard[2:]) == [("recovery", "bad"), ("recovery", "good")]


def test_only_its_owner_may_read_a_history(jobs):
    (file := jobs(BAD)).run(code=1, umask=0)
    history = file.history_file("bad")
    assert [path.stat().st_mode & 0o777 for path in (history, history.parent)] == [0o600, 0o700]


def test_an_alert_command_that_fails_is_named(jobs):
    file = jobs("[settings]\nalert-command = ./tell\n" + BAD)
    script(file.folder, "echo no mail; kill -TERM $$; exit 0")
    assert "ended with signal 15: no mail" in file.run(code=1).err


def test_a_signal_ends_an_alert_command(jobs):
    file = jobs("[settings]\nalert-command = ./tell\n" + BAD)
    script(file.folder, "echo $$ >pid; kill -TERM $PPID; exec sleep 300")
    assert file.run(code=1).summary["stopped_by"] == "interrupted"
    assert not Path("/proc", (file.folder / "pid").read_text().strip()).exists()
    assert file.history("bad")["alerted"]["command"] is False


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("alert-command = ./absent", "no program"),
        ("alert-cloudmonitor = true", "cmsAccessKeyId is not set"),
        ("metrics = absent/m.prom", "cannot write the metrics"),
    ],
)
def test_a_monitor_that_cannot_work_fails_the_run_but_stops_no_job(jobs, setting, words):
    file = jobs(f"[settings]\n{setting}\n{GOOD}")
    assert words in file.run(code=1).err
    assert (file.folder / "g").exists()


def promtool(*args, **options):
    """Debian's package is only unpacked, since installing it would start a server."""
    if not (program := HOME / "prometheus/usr/bin/promtool").exists():
        (folder := HOME / "prometheus").mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "-x", max(folder.glob("*.deb")), folder], check=True)
    result = subprocess.run([program, *args], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.long
def test_prometheus_reads_the_metrics_and_the_example_rules_fire(jobs):
    """The rule tester's clock starts in 1970."""
    file = jobs("[settings]\nmetrics = m.prom\n" + BAD + GOOD + "[next]\ncommand = copy g n\nafter = good")
    file.run(code=1, now="1970-01-02 12:00")
    promtool("check", "metrics", input=(text := (file.folder / "m.prom").read_text()))
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert samples[f'drover_job_last_success_bytes{{file="{file.path}",name="good"}}'] == "5"

    def firing(rule, time, words, *names):
        alerts = [
            {
                "exp_labels": {"file": str(file.path), "name": name},
                "exp_annotations": {"summary": f"{name} {words}; see drover status {file.path}"},
            }
            for name in names
        ]
        return {"alertname": rule, "eval_time": time, "exp_alerts": alerts}

    series = [{"series": name, "values": " ".join([value] * 2600)} for name, value in samples.items()]
    cases = [
        firing("DroverJobFailed", "2d", "has failed", "bad"),
        firing("DroverJobOverdue", "8d", "is overdue", "bad"),
        firing("DroverJobOverdue", "8d2h", "is overdue", "bad", "good"),
        firing("DroverMetricsMissing", "2d", ""),
    ]
    test = {"interval": "5m", "input_series": series, "alert_rule_test": cases}
    plan = {"rule_files": [str(EXAMPLES / "alerts.yml")], "evaluation_interval": "5m", "tests": [test]}
    (file.folder / "test.yml").write_text(json.dumps(plan))
    promtool("test", "rules", file.folder / "test.yml")


def test_the_metrics_show_a_job_while_it_runs(jobs):
    file = jobs("[settings]\nmetrics = m.prom\n" + GOOD)
    running = f'drover_job_running{{file="{file.path}",name="good"}} '
    with file.start(at="created=stop") as run:
        run.await_stop()
        assert running + "1" in (file.folder / "m.prom").read_text()
        run.finish()
    assert running + "0" in (file.folder / "m.prom").read_text()


@pytest.mark.parametrize("example", ["drover.cron", "drover.service"])
def test_the_timers_command_line_runs(jobs, example):
    file = jobs(GOOD)
    line = (EXAMPLES / example).read_text().partition("/usr/bin/drover")[2]
    drover(*shlex.split(line.replace("/etc/drover/jobs.ini", str(file.path))), cwd=file.folder)
    assert (file.folder / "g").exists()


def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / "drover.service", tmp_path / "drover.timer"]
    for unit in units:
        unit.write_text((EXAMPLES / unit.name).read_text().replace("/usr/bin", str(BUILD)))
    result = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert result.returncode == 0 and "drover." not in result.stderr, result.stderr
