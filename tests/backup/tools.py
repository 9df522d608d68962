"""What the tests of file backups share, with a reader that knows only docs/backup-format.md."""

import hashlib
import json
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.run import drover

TREE = {"a": b"alpha", "empty": b"", "d/b": b"beta" * 5000, "d/e/c": b"gamma", "d/e/f": b"phi", "hollow/": None}


def long(value):
    return pytest.param(value, marks=pytest.mark.long)


def backup(source, backups, *args, **options):
    return drover("backup", "--json", *args, source, "--to", backups, **options)


def back_up(*args, **options):
    """The id of the new point."""
    return backup(*args, **options).summary["backup"]


def restore(*args, **options):
    return drover("restore", "--json", *args, **options)


def prune(*args, **options):
    return drover("prune", "--json", *args, **options)


def results(run, name):
    return [line for line in run.lines if line["type"] == "result" and line["name"] == name]


def listed(*args, name="backup", **options):
    return results(drover("list", "--json", *args, **options), name)


def ids(backups):
    return [point["id"] for point in listed(backups)]


def data(place):
    """All that a place holds but drover's state."""
    return {name: digest for name, digest in place.read().items() if ".drover" not in name}


def stored(backups):
    return {name[5:] for name, digest in data(backups).items() if name.startswith("data/") and digest}


def take_tree(rows, top):
    return {path: rows.pop(path) for path in list(rows) if path == top or path.startswith(f"{top}/")}


def rows_of(folder: Path, point):
    text = (folder / f"points/{point}.json").read_bytes()
    record, rows = json.loads(text), {}
    assert hashlib.sha256(text.rpartition(b',"sha256"')[0]).hexdigest() == record["sha256"]
    for manifest in record["manifests"]:
        text = (folder / f"manifests/{manifest['id']}.jsonl").read_bytes()
        assert hashlib.sha256(text).hexdigest() == manifest["sha256"]
        lines, moved = [json.loads(line) for line in text.splitlines()[1:]], {}
        for line in (line for line in lines if "to" in line):
            moved |= {
                line["to"] + path[len(line["path"]) :]: row for path, row in take_tree(rows, line["path"]).items()
            }
        rows |= moved
        for line in (line for line in lines if "to" not in line):
            if line["type"] == "removed":
                take_tree(rows, line["path"])
            else:
                rows[line["path"]] = line
    return {unquote(path): row for path, row in rows.items()}


def read_without_drover(folder: Path, point):
    """As Place.read() gives a tree."""
    found = {}
    for path, row in rows_of(folder, point).items():
        if row["type"] == "file":
            found[path] = hashlib.sha256((folder / "data" / unquote(row["data"])).read_bytes()).hexdigest()
        elif path:
            found[f"{path}/"] = None
    return found
