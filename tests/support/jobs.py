"""A jobs file in a folder of its own."""

import json

from support.run import ROOT, Process, clock, drover

EXAMPLES = ROOT / "examples/schedule"


class Jobs:
    def __init__(self, folder, text, env=None):
        self.folder, self.path, self.env = folder, folder / "jobs.ini", env or {}
        self.path.write_bytes(text if isinstance(text, bytes) else text.encode())

    @classmethod
    def from_example(cls, folder, name, places, env=None):
        text = (EXAMPLES / name).read_text()
        for old, new in {"/var/lib/prometheus/node-exporter": folder, "/var/lib/drover": folder, **places}.items():
            assert old in text
            text = text.replace(old, str(new))
        return cls(folder, text, env)

    def options(self, now=None, env=None, **more):
        return {"cwd": self.folder, "env": {**self.env, **(clock(now) if now else {}), **(env or {})}, **more}

    def run(self, *args, **options):
        return drover("run", "--json", *args, self.path, **self.options(**options))

    def start(self, *args, **options):
        return Process("run", "--json", *args, self.path, **self.options(**options))

    def outcomes(self, *args, **options):
        """What became of each job that was mentioned, in order."""
        lines = self.run(*args, **options).lines
        return [(line["job"], line["name"]) for line in lines if "job" in line and line["name"] != "started"]

    def started(self, *args, **options):
        return [line["job"] for line in self.run(*args, **options).lines if line.get("name") == "started"]

    def status(self, **options):
        lines = drover("status", "--json", self.path, **self.options(**options)).lines
        return {line["job"]: line for line in lines if line.get("name") == "job"}

    def states(self, **options):
        return {name: row["state"] for name, row in self.status(**options).items()}

    def history_file(self, name):
        return self.folder / ".jobs.ini.drover" / name / "history.json"

    def history(self, name):
        return json.loads(self.history_file(name).read_text())
