"""The stock Java client and tools, which set up and read back HDFS so that drover never checks itself."""

import getpass
import json
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

from lab import s3
from lab.hdfs import FIRST, HA, Cluster
from lab.process import clean_environment, site
from lab.software import HERE, QUICK, RUN, LabError, Word, java


class JudgeError(Exception):
    """The Java client threw."""


class Jvm:
    """A Java program that answers one JSON request a line."""

    def __init__(self, command: Sequence[Word], env: Mapping[str, str] | None = None) -> None:
        env = {**clean_environment(), "LC_ALL": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true", **(env or {})}
        self.jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", env=env)

    def ask(self, **request: object) -> Any:
        assert self.jvm.stdin and self.jvm.stdout
        print(json.dumps(request, default=str), file=self.jvm.stdin, flush=True)
        line = self.jvm.stdout.readline()
        if not line:
            raise LabError("the Java client has ended")
        reply = json.loads(line)
        if "error" in reply:
            raise JudgeError(f"{str(request)[:300]}: {reply['error'][:600]}")
        return reply["value"]

    def close(self) -> None:
        self.jvm.communicate()


class Judge(Jvm):
    """Judge.java has the operations."""

    def __init__(self, secure: Cluster | None = None) -> None:
        """For a secure cluster it logs in as that one's superuser."""
        HA.configure()  # so that it knows the name service
        flags = secure.flags if secure else ["-XX:+UseSerialGC"]
        command = java(*flags, HERE / "Judge.java", jar_sets=("hadoop", "lz4"), conf=[(secure or HA).conf], heap="2g")
        super().__init__(command, secure.env if secure else None)

    def __call__(self, op: str, url: str, **more: object) -> Any:
        return self.ask(op=op, url=url, **more)

    def tool(self, cluster_url: str, tool: str, *args: object) -> str:
        """Runs a tool that Judge.java names, which must succeed, and returns what it printed."""
        done = self("tool", cluster_url, tool=tool, args=[str(arg) for arg in args])
        if done["code"]:
            raise JudgeError(f"{tool} {args} exited {done['code']}: {done['output'][-600:]}")
        return str(done["output"])


class Stock(Jvm):
    """DistCp and the shell as any user and on any store, with their default settings. Stock.java has the operations."""

    def __init__(self) -> None:
        settings = {
            "fs.defaultFS": FIRST.url,
            "hadoop.tmp.dir": RUN / "tmp",
            "mapreduce.jobtracker.staging.root.dir": RUN / "tmp/staging",
            **s3.S3A_SETTINGS,
        }
        site(RUN / "stock/core-site.xml", settings)
        site(RUN / "stock/hdfs-site.xml", {"dfs.replication": 1})
        options = [*QUICK, "-Duser.timezone=UTC"]
        super().__init__(java(*options, HERE / "Stock.java", jar_sets=["hadoop", "aws"], conf=[RUN / "stock"]))

    def __call__(self, op: str, path: str | None = None, user: str = getpass.getuser(), **more: object) -> Any:
        return self.ask(op=op, path=path, user=user, **more)

    def tool(self, *args: str, user: str = getpass.getuser()) -> Any:
        """Its exit code and output: code, out and err."""
        self("start", args=args, user=user)
        return self("finish")
