"""The stock Java client, which sets up and reads back HDFS so that drover never checks itself."""

import json
import subprocess
from typing import Any

from lab.hdfs import HA
from lab.process import clean_environment
from lab.software import HERE, LabError, java


class JudgeError(Exception):
    """The Java client threw."""


class Judge:
    """Judge.java has the operations."""

    def __init__(self) -> None:
        HA.configure()  # so that it knows the name service
        self.jvm = subprocess.Popen(
            java("-XX:+UseSerialGC", HERE / "Judge.java", conf=[HA.conf], heap="2g"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**clean_environment(), "LC_ALL": "C.UTF-8"},
        )

    def __call__(self, op: str, url: str, **more: object) -> Any:
        assert self.jvm.stdin and self.jvm.stdout
        print(json.dumps({"op": op, "url": url, **more}, default=str), file=self.jvm.stdin, flush=True)
        line = self.jvm.stdout.readline()
        if not line:
            raise LabError("the Java client has ended")
        reply = json.loads(line)
        if "error" in reply:
            raise JudgeError(f"{op} {url}: {reply['error'][:600]}")
        return reply["value"]

    def tool(self, cluster_url: str, tool: str, *args: object) -> str:
        """Runs dfs, dfsadmin, haadmin, ec or crypto, which must succeed, and returns what it printed."""
        done = self("tool", cluster_url, tool=tool, args=[str(arg) for arg in args])
        if done["code"]:
            raise JudgeError(f"{tool} {args} exited {done['code']}: {done['output'][-600:]}")
        return str(done["output"])

    def close(self) -> None:
        self.jvm.communicate()
