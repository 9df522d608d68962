"""Small experiments on real clusters, played with drover or with Hadoop's own tools.

NAME.cases holds the experiments, and NAME.expected what Hadoop 3.4.2 did; `python -m parity.record` writes that.
Compared: the exit code, the shell's output, the whole target after a copy, and any change elsewhere.

A case starts with `case NAME` and has one step a line, quoted as in a shell. `as USER` may precede a step or a tool.
  files DIR a b/c d/ e=TEXT    files (holding their own path unless TEXT is given) and directories
  put|append|open PATH TEXT [size=N] [block=N] [replication=N]   with a size, TEXT seeds the bytes; `open` never closes
  compress PATH TEXT           by the codec that its name ends in
  records PATH LAYOUT CODEC    a SequenceFile
  lines PATH LINE...           a local text file
  mv A B | rm PATH | truncate PATH N | snap DIR NAME   `snap` allows snapshots and replaces one of that name
  distcp|dfs|dfsadmin ...      a stock tool, which must succeed
  compare errors               from here on, the first line of standard error too, and the output of dfsadmin
  use NAME                     the steps of the block `define NAME`
  test TOOL ...                the command under test. These lines qualify the one above them:
    during STEP                  done while it copies
    only REGEX                   compare just these paths
    ignore FIELD...              leave out inode, mtime, attributes or stdout
    right EXIT REASON            the stock result is wrong; expect this exit code (`fail`: any but 0) ...
    instead STEP                 ... and the tree that these steps leave in the command's place
$R is the case's folder as a bare path, $A the same as a URL, and $B its twin on the second cluster. $S is $A/src and
$T is $B/dst. $L is a local folder and $O a prefix on S3. $LF, $TAB and $ESC are those characters.
"""

import getpass
import hashlib
import json
import re
import shlex
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from lab import hdfs, s3
from lab.judge import JudgeError
from support.run import Process

HERE = Path(__file__).resolve().parent
FIRST, SECOND = hdfs.FIRST.url, hdfs.SECOND.url
SUPERUSER = getpass.getuser()  # whoever started the lab; written as root in the results
TOOLS = {"distcp", "dfs", "dfsadmin", "snapshotDiff", "lsSnapshottableDir"}
QUALIFIERS = {"during", "only", "ignore", "right", "instead"}
LONG_AGO = 1_600_000_000_000  # an mtime before this was set by the case, so it is shown as it is


@dataclass
class Step:
    line: str
    notes: dict = field(default_factory=dict)  # qualifier -> its lines


def parse(file):
    cases, blocks = {}, {}
    for line in map(str.strip, file.read_text(encoding="utf-8").splitlines()):
        word, _, rest = line.partition(" ")
        if word in ("case", "define"):
            steps = (cases if word == "case" else blocks)[rest] = []
        elif word == "use":
            steps += blocks[rest]
        elif word in QUALIFIERS:
            steps[-1].notes.setdefault(word, []).append(rest)
        elif line and not line.startswith("#"):
            steps.append(Step(line))
    return cases


def amount(text):
    return int(text[:-1]) << {"K": 10, "M": 20}[text[-1]] if text[-1] in "KM" else int(text)


class Trial:
    """One run of one case, in folders of its own."""

    def __init__(self, stock, steps, local):
        self.stock, self.steps, self.source_times = stock, steps, set()
        self.compares_errors = False
        root = f"/parity/{Path(local).name}"
        self.names = {
            "S": f"{FIRST}{root}/src",
            "T": f"{SECOND}{root}/dst",
            "A": FIRST + root,
            "B": SECOND + root,
            "O": f"s3a://{s3.BUCKET}{root}",
            "L": local,
            "R": root,
        }
        self.roots = "ABO" if any("$O" in step.line for step in steps) else "AB"

    def words(self, line):
        names = {**self.names, "LF": "\n", "TAB": "\t", "ESC": "\x1b"}
        words = [re.sub(r"\$(LF|TAB|ESC|[STABOLR])", lambda m: names[m[1]], word) for word in shlex.split(line)]
        return (words[1], words[2:]) if words[0] == "as" else (SUPERUSER, words)

    def short(self, text):
        for name, value in self.names.items():
            text = text.replace(value, f"${name}")
        return re.sub(rf"\b{re.escape(SUPERUSER)}\b", "root", text)

    def do(self, line):
        user, (verb, *args) = self.words(line)
        if verb in TOOLS:
            done = self.stock.tool(verb, *args, user=user)
            if done["code"]:
                raise RuntimeError(f"set-up exited {done['code']}: {line}: {done['err'][-300:]}")
        elif verb == "compare":
            self.compares_errors = True
        elif verb == "files":
            self.stock("mkdir", args[0], user)
            for name, given, text in (arg.partition("=") for arg in args[1:]):
                text = text if given else f"{Path(args[0].replace(self.names['R'], '/top')).name}/{name}\n"
                self.stock("mkdir" if name.endswith("/") else "put", f"{args[0]}/{name}", user, text=text)
        elif verb in ("put", "append", "open"):
            self.stock(
                verb, args[0], user, text=args[1], **{key: amount(n) for key, n in (arg.split("=") for arg in args[2:])}
            )
        elif verb == "lines":
            Path(args[0]).write_text("".join(f"{text}\n" for text in args[1:]), encoding="utf-8")
        elif verb == "compress":
            self.stock(verb, args[0], user, text=args[1])
        elif verb == "records":
            self.stock(verb, args[0], user, text=args[1], to=args[2])
        elif verb == "truncate":
            self.stock(verb, args[0], user, size=amount(args[1]))
        else:
            self.stock(verb, args[0], user, to=args[-1], text=args[-1])
            if verb == "snap" and args[0] == self.names["S"]:
                self.source_times |= {(row.get("md5"), row["mtime"]) for row in self.stock("tree", args[0]).values()}

    def look(self):
        rows = {
            self.short(f"{self.names[root]}/{name}"): row
            for root in self.roots
            for name, row in self.stock("tree", self.names[root]).items()
            if root != "O" or not row["dir"]
        }
        for path in Path(self.names["L"]).rglob("*"):
            if path.is_file() and not re.search(r"/(\.[^/]*)?\.drover/|/\.[^/]*\.crc$", str(path)):
                data = path.read_bytes()
                rows[self.short(str(path))] = {"dir": False, "size": len(data), "md5": hashlib.md5(data).hexdigest()}
        return rows

    def describe(self, name, row, before, ignored):
        words = [json.dumps(name + "/" * row["dir"], ensure_ascii=False)[1:-1]]
        if not row["dir"]:
            words += [f"size={row['size']}", f"md5={row['md5'][:8]}"]
        if "id" not in row:
            return " ".join(words)
        if "attributes" not in ignored:
            words += [self.short(f"{row['owner']}:{row['group']}"), f"{row['mode']:o}"]
            words += [] if row["dir"] else [f"replication={row['replication']}", f"block={row['block'] >> 20}M"]
            words += [f"{key}={','.join(row[key])}" for key in ("acl", "snapshots") if key in row]
            words += [f"{key}={value}" for key, value in row["xattrs"].items()]
        was = next(
            (old for old, other in before.items() if other.get("id") == row["id"] and cluster(old) == cluster(name)),
            None,
        )
        if not row["dir"] and "inode" not in ignored:
            words.append("inode=" + ("new" if was is None else "kept" if was == name else "moved"))
        if "mtime" not in ignored:
            if row["mtime"] < LONG_AGO:
                words.append(time.strftime("mtime=%FT%T", time.gmtime(row["mtime"] // 1000)))
            elif (
                not in_source(name) and (row.get("md5"), row["mtime"]) in self.source_times and not (row["dir"] and was)
            ):
                words.append("mtime=source")
        return " ".join(words)

    def launch(self, tool, user, args, during):
        """Runs the command, with the `during` steps one second after its first file shows on the second cluster."""

        def files():
            try:
                return {name for name, is_file in self.stock("names", self.names["B"]).items() if is_file}
            except JudgeError:  # a temporary directory went while it was listed
                return set()

        def interfere(is_running):
            deadline = time.monotonic() + 60
            while during and files() <= old and time.monotonic() < deadline and is_running():
                time.sleep(0.05)
            time.sleep(bool(during))
            for line in during:
                self.do(line)

        old = files() if during else None
        if not tool:
            self.stock("start", args=args, user=user)
            interfere(lambda: True)
            return self.stock("finish")
        env = {"HADOOP_USER_NAME": user, "TZ": "UTC", "HADOOP_CONF_DIR": hdfs.FIRST.conf}
        with Process(*args, env=env) as process:
            interfere(lambda: process.child.poll() is None)
            return {"code": process.child.wait(120), "out": process.output(0), "err": process.output(1)}

    def stdout(self, args, text):
        if args[0] == "distcp" or args[0] == "dfsadmin" and not self.compares_errors:
            return []
        lines = self.short(
            re.sub(r"20[2-9]\d-\d\d-\d\d \d\d:\d\d(:\d\d)?|(?<=/s)\d{8}-\d{6}\.\d{3}", "TIME", text)
        ).splitlines()
        if args[0] == "lsSnapshottableDir":  # other folders on the cluster show too, and set the column widths
            lines = [" ".join(line.split()) for line in lines if "$R" in line]
        return [f"| {line}".rstrip().replace("\0", "\\0") for line in lines]

    def test(self, step, tool, corrected):
        user, args = self.words(step.line.removeprefix("test "))
        notes, before = step.notes, self.look()
        self.source_times |= {(row.get("md5"), row["mtime"]) for name, row in before.items() if in_source(name)}
        wanted = notes["right"][0].split()[0] if "right" in notes else None
        if corrected and wanted:
            for line in notes.get("instead", []) + notes.get("during", []):
                self.do(line)
            done = {"code": wanted, "out": "", "err": ""}
        else:
            done = self.launch(tool, user, args, notes.get("during", []))
        self.errors = done["err"]
        code = "fail" if tool and wanted == "fail" and done["code"] in (1, 25, 255) else done["code"]
        ignored, after = " ".join(notes.get("ignore", [])).split(), self.look()
        lines = [f"$ {step.line.removeprefix('test ')}", f"exit {code}"]
        lines += [] if "stdout" in ignored else self.stdout(args, done["out"])
        if self.compares_errors:  # the stock tool's log goes there too
            lines += [f"! {self.short(line)}" for line in done["err"].splitlines() if re.match(r"-?[a-z]\w+: ", line)][
                :1
            ]
        names = [name for name in sorted({*before, *after}) if re.fullmatch(notes.get("only", [".*"])[0], name, re.S)]
        changed = [name for name in names if essence(before.get(name)) != essence(after.get(name))]
        for name in names:  # the whole target after a copy; otherwise what changed
            if name not in after:
                lines.append(f"  {json.dumps(name, ensure_ascii=False)[1:-1]} gone")
            elif name in changed or args[0] == "distcp" and not in_source(name) and not name.startswith("$L"):
                lines.append("  " + self.describe(name, after[name], before, ignored))
        return lines

    def play(self, tool, corrected):
        lines = []
        try:
            for root in "AB":
                self.stock("mkdir", self.names[root])
            for step in self.steps:
                lines += self.test(step, tool, corrected) if step.line.startswith("test ") else self.do(step.line) or []
        finally:
            self.stock("close")
            for root in self.roots:
                self.stock("wipe", self.names[root])
        return lines


def in_source(name):
    return name == "$S" or name.startswith("$S/")


def cluster(name):
    return {"S": "A", "T": "B"}.get(name[1], name[1])


def essence(row):
    """A directory's own mtime moves with any temporary file, so it does not count as a change."""
    return {**row, "mtime": min(row["mtime"], LONG_AGO)} if row and row["dir"] else row


def play(stock, steps, tool=False, corrected=False):
    """The lines that describe the result, and the last command's standard error. `tool` runs drover."""
    with tempfile.TemporaryDirectory(prefix="case") as local:
        trial = Trial(stock, steps, local)
        return trial.play(tool, corrected), trial.errors


def read_expected(file):
    store = file.with_suffix(".expected")
    parts = re.split(r"^== ", store.read_text(encoding="utf-8"), flags=re.M)[1:] if store.exists() else []
    return {name: lines for name, *lines in (part.rstrip("\n").split("\n") for part in parts)}
