"""A stand-in for `mapred`. It runs a Streaming job's tasks as local processes, and injects faults; see stand_in.py.

As on YARN, the application outlives its launcher, and a task inherits nothing of the driver's environment. It starts
for every job, so it imports little."""

import json
import os
import signal
import subprocess
import sys
import threading
from fnmatch import fnmatch

HOME = os.path.dirname(os.path.dirname(os.path.abspath(sys.argv[0])))
INHERITED = ("SAN_OPTIONS", "G_SLICE", "G_DEBUG")
MAX_ATTEMPTS = 4


def say(line):
    try:  # noqa: SIM105
        os.write(2, line.encode() + b"\n")
    except BrokenPipeError:
        pass


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, data):
    with open(f"{path}.new", "wb") as file:
        file.write(data)
    os.rename(f"{path}.new", path)


def allow_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])


def unpack(archive):
    """Once for each archive, as a NodeManager does."""
    folder = f"{os.path.dirname(HOME)}/nodes/{os.path.basename(archive)}"
    if not os.path.exists(folder):
        os.makedirs(aside := f"{folder}.{os.getpid()}")
        subprocess.run(["tar", "-xzf", archive, "-C", aside], check=True)
        subprocess.run(["mv", "-T", aside, folder], stderr=subprocess.DEVNULL)
    return folder


class Application:
    def __init__(self, words):
        pairs = list(zip(words[::2], words[1::2], strict=True))
        self.options, self.faults = dict(pairs), json.loads(read(f"{HOME}/faults"))
        self.settings = dict(value.split("=", 1) for key, value in pairs if key == "-D")
        self.env = {key: value for key, value in os.environ.items() if key.endswith(INHERITED)}
        self.env.update(value.split("=", 1) for key, value in pairs if key == "-cmdenv")
        self.bundle = unpack(self.options["-archives"].removeprefix("file:").partition("#")[0])
        self.lines = read(self.options["-input"].removeprefix("file:")).splitlines(keepends=True)
        self.slots = threading.Semaphore(int(self.settings["mapreduce.job.running.map.limit"]))
        self.failed = False
        tokens = read(self.settings["mapreduce.job.credentials.binary"])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # an application that exists also ends
        self.number = len(os.listdir(f"{HOME}/jobs"))
        os.mkdir(folder := f"{HOME}/jobs/{self.number}")
        self.folder = folder
        write(f"{folder}/tokens", tokens)
        write(f"{folder}/settings", json.dumps(self.settings).encode())

    def rule(self, kind, shard, attempt):
        name = f"{self.number}.{shard}.{attempt}"
        return next((value for pattern, value in self.faults[kind].items() if fnmatch(name, pattern)), None)

    def start(self, shard, attempt):
        os.mkdir(folder := f"{self.folder}/{shard}.{attempt}")
        os.symlink(self.bundle, f"{folder}/drover")
        write(f"{folder}/input", self.lines[shard])
        env = {**self.env, "HADOOP_TOKEN_FILE_LOCATION": f"{self.folder}/tokens", "AWS_EC2_METADATA_DISABLED": "true"}
        env.update(self.faults["env"], DROVER_FAILPOINTS=self.rule("at", shard, attempt) or "")
        with open(f"{folder}/input") as line, open(f"{folder}/log", "w") as log:
            command = [*self.faults["wrapper"], *self.options["-mapper"].split()]
            child = subprocess.Popen(command, cwd=folder, env=env, stdin=line, stdout=log, stderr=log)
        write(f"{folder}/pid", str(child.pid).encode())
        return child

    def finish(self, shard, attempt, child):
        write(f"{self.folder}/{shard}.{attempt}/exit", str(child.wait()).encode())
        return child.returncode == 0

    def run_twice(self, shard, attempt, first):
        """The second attempt starts when the first has stopped itself, which goes on when the second has begun."""
        os.waitid(os.P_PID, first.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        second = self.start(shard, attempt + MAX_ATTEMPTS)
        os.waitid(os.P_PID, second.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        for child in (first, second):
            child.send_signal(signal.SIGCONT)
        return self.finish(shard, attempt, first) | self.finish(shard, attempt + MAX_ATTEMPTS, second)

    def run_task(self, shard):
        with self.slots:
            for attempt in range(int(self.settings.get("mapreduce.map.maxattempts", MAX_ATTEMPTS))):
                if self.rule("lose", shard, attempt):
                    return
                run = self.run_twice if self.rule("twice", shard, attempt) else self.finish
                if run(shard, attempt, self.start(shard, attempt)):
                    return
                say("Error: java.lang.RuntimeException: PipeMapRed.waitOutputThreads(): subprocess failed")
            self.failed = True

    def run(self):
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # drops one that was meant for the launcher
        allow_sigterm()
        write(f"{self.folder}/pid", str(os.getpid()).encode())
        say(f"INFO YarnClientImpl: Submitted application application_1_{self.number:04}")
        say(f"INFO Job: The url to track the job: http://stand-in.invalid/{self.number}/")
        tasks = [threading.Thread(target=self.run_task, args=[shard]) for shard in range(len(self.lines))]
        for task in tasks:
            task.start()
        for task in tasks:
            task.join()
        if self.failed:
            say(f"INFO Job: Job job_1_{self.number:04} failed with state FAILED due to: Task failed")
        write(f"{self.folder}/ended", b"")
        return int(self.failed)


def kill(folder):
    if not os.path.exists(f"{folder}/ended"):
        write(f"{folder}/killed", b"")
        write(f"{folder}/ended", b"")
        os.killpg(int(read(f"{folder}/pid")), signal.SIGKILL)


def main(verb, *words):
    if verb == "job":
        return kill(f"{HOME}/jobs/{int(words[1].split('_')[2])}")
    application = Application(words)
    if pid := os.fork():
        allow_sigterm()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return application.run()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
