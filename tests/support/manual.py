"""Finds the manual's command lines, and runs them as a reader would, with the lab's addresses for its placeholders."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field

from support.run import BUILD, ROOT, drover, environment

PAGES = ["README.md", "CONTRIBUTING.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]

# Command lines that no test runs as they stand, with the reasons.
NOT_RUN = {
    r"scripts/(test|lint)\b": "it runs this test; .ci/run runs it",
    r"scripts/quickstart\b": ".ci/run runs it, and tests/package/test_source.py does in a fresh clone",
    r"bench/run\b": "it wipes the servers, and needs a quiet machine",
    r"sudo apt install \./": "it changes this machine; tests/package/test_deb.py installs into a scratch root",
}

# The first that matches "PAGE: LINE" names the servers that a command needs, and so the test that runs it.
FAMILIES = {
    "package": r"^docs/install.md|: (cc|\./submit) ",
    "secure-hbase": r"drover hbase .*--keytab",
    "hbase": r"drover hbase |HBASE_CONF_DIR",
    "secure-hive": r"drover hive .*principal=",
    "hive": r"drover (hive|orcfiledump) |HIVE_CONF_DIR",
    "tables": r"drover table ",
    "secure": r"^docs/security.md",
    "files": r"",
}

PROGRAMS = "drover|export|sudo|cd|cp|mkdir|cat|tar|cmake|cc|git|python3?|kinit|hadoop|hdfs|hbase|yarn|systemctl|crontab"
COMMAND = re.compile(rf"(\w+=\S+ )*({PROGRAMS}|(\.|~|scripts|bench|build|\.ci|/usr\S*/bin)/\S+)( (?! *=)|$)")
LEAD = re.compile(r"^(\$ |([\d*/,-]+ +){5}(root +)?)")  # a prompt, or cron's fields
SYNOPSIS = re.compile(r"drover .*(?<= )(\[-|(URL|TABLE|SRC|DST|FILE|JOBS_FILE)\b)")
ADDRESS = re.compile(r"\w+://|(?<![^\s='\"])/\w")


@dataclass
class Command:
    page: str
    line: str
    has_prompt: bool = False
    output: list[str] = field(default_factory=list)  # what the page shows under a prompt

    @property
    def family(self):
        if SYNOPSIS.match(self.line) or any(re.match(pattern, self.line) for pattern in NOT_RUN):
            return None
        return next(name for name, pattern in FAMILIES.items() if re.search(pattern, f"{self.page}: {self.line}"))

    @property
    def code(self):
        stated = re.search(r"#.*\bexits (\d+)", self.line)
        return int(stated[1]) if stated else 0


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_in(text):
    found = re.finditer(r"^```\w*\n(.*?)^```|(?<=\n\n)((?: {4}[^\n]*\n)+)", text, re.M | re.S)
    return [re.sub(r"\\\n\s*", "", match[1] or match[2] or "").splitlines() for match in found]


def commands_in(page, text=None):
    found = []
    for block in blocks_in(text or text_of(page)):
        prompted = None
        for line in map(str.strip, block):
            if line.startswith("$ ") or (not prompted and COMMAND.match(LEAD.sub("", line))):
                found.append(Command(page, LEAD.sub("", line), line.startswith("$ ")))
                prompted = found[-1] if found[-1].has_prompt else None
            elif prompted:
                prompted.output.append(line)
    return found


def pages(family):
    return [page for page in PAGES if any(command.family == family for command in commands_in(page))]


def localize(line, stand_ins):
    """Fails if an address would be left that is not the lab's."""
    names = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True))) or "(?!)"
    placeholder = re.compile(rf"(?<![\w/.-])({names})(?![\w-])")
    line = re.sub(r"\s+# .*", "", line)
    assert not ADDRESS.search(placeholder.sub("x", line)), f"give the test a stand-in for each address in: {line}"
    return placeholder.sub(lambda match: str(stand_ins[match[0]]), line)


def follow(page, family, folder, stand_ins, env=None):
    """Runs the page's commands of one family in order, in `folder`. Returns each with what it printed."""
    commands = [command for command in commands_in(page) if command.family == family]
    lines = [localize(command.line, stand_ins) for command in commands]
    variables, printed = {"PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}", "HOME": folder, **(env or {})}, []
    for command, line in zip(commands, lines, strict=True):
        if line.startswith("export "):
            variables.update(word.split("=", 1) for word in shlex.split(line)[1:])
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        shell = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(shell, cwd=folder, env=environment(variables), text=True, timeout=580, **streams)
        assert done.returncode == command.code, f"{page}: {line}\nexit {done.returncode}: {done.stdout[-4000:]}"
        printed.append((command, done.stdout))
    return printed


def command_names():
    return re.findall(r"^  (\w[\w-]*(?: [\w-]+)?)  ", drover("--help").out, re.M)
