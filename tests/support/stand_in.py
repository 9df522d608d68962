"""YARN without JVMs: pass `env` to a drover that has --yarn. Its jobs are staged on local disk."""

import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from lab.process import is_gone, site, wait_for, write
from support.run import SANITIZER_EXIT


class StandIn:
    def __init__(self, shared):
        """Those with the same folder `shared` pack and unpack drover only once."""
        self.home = Path(tempfile.mkdtemp(dir=shared))
        self.staging = shared / "staging/.drover"
        (self.home / "jobs").mkdir()
        program = Path(__file__).with_name("streaming.py").read_text()
        write(self.home / "bin/mapred", f"#!{os.path.realpath(sys.executable)} -IS\n{program}", 0o755)
        settings = {"drover.yarn.staging": f"file://{self.staging.parent}", "drover.yarn.pulse": "100ms"}
        site(self.home / "conf/yarn-site.xml", settings)
        self.env = {"HADOOP_HOME": self.home, "YARN_CONF_DIR": self.home / "conf"}
        self.inject()

    def inject(self, at=None, twice=(), lose=(), env=None, wrapper=()):
        """Sets the faults of later jobs. Attempts are named by patterns for JOB.SHARD.ATTEMPT, each counted from 0.

        at: failure points for attempts, such as {"*.0.0": "wrote=kill@2"}.
        twice: attempts that get a twin, number ATTEMPT + 4, once they have stopped at a failure point or ended. Both go
            on when the twin has stopped or ended too.
        lose: attempts that YARN takes for done, but that never run.
        env, wrapper: variables for every task, and a command to run it under."""
        faults = {"at": at or {}, "twice": dict.fromkeys(twice, True), "lose": dict.fromkeys(lose, True)}
        write(self.home / "faults", json.dumps({**faults, "env": env or {}, "wrapper": wrapper}, default=str))

    @property
    def jobs(self):
        """Their folders: settings, killed and ended; and SHARD.ATTEMPT/ with pid, log and exit."""
        return sorted((self.home / "jobs").iterdir(), key=lambda folder: int(folder.name))

    def settings(self, job=-1):
        return json.loads((self.jobs[job] / "settings").read_text())

    def await_end(self):
        wait_for(lambda: all((job / "ended").exists() for job in self.jobs), "an application does not end", 60)

    def exits(self, job=-1):
        """The exit code of each SHARD.ATTEMPT."""
        wait_for((self.jobs[job] / "ended").exists, "the application does not end", 60)
        return {file.parent.name: int(file.read_text()) for file in self.jobs[job].glob("*/exit")}

    def counters(self, job=-1):
        """What the attempts that succeeded have told YARN."""
        totals = Counter()
        for name in (name for name, code in self.exits(job).items() if code == 0):
            for line in (self.jobs[job] / name / "log").read_text().splitlines():
                if line.startswith("reporter:counter:drover,"):
                    totals[line.split(",")[1]] += int(line.split(",")[2])
        return totals

    def close(self):
        """Fails if a sanitizer has stopped a task."""
        try:
            self.await_end()
        finally:
            for job in (job for job in self.jobs if not (job / "ended").exists()):
                with contextlib.suppress(OSError):
                    os.killpg(int((job / "pid").read_text()), signal.SIGKILL)
            for run in self.staging.glob("*/"):  # the folder is shared with the next test
                shutil.rmtree(run, ignore_errors=True)
        for file in self.home.glob("jobs/*/*/exit"):
            assert int(file.read_text()) != SANITIZER_EXIT, file.with_name("log").read_text()

    def running_tasks(self):
        return [pid for file in self.home.glob("jobs/*/*/pid") if not is_gone(pid := int(file.read_text()))]

    def stopped_tasks(self):
        """Those at a failure point's `stop`."""
        states = {
            pid: Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] for pid in self.running_tasks()
        }
        return [pid for pid, state in states.items() if state == "T"]
