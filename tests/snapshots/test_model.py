"""Random histories with random kills, to each kind of target."""

import random

import pytest

from snapshots.tools import KILLED, contents, kill_at, rename, snapshots, swap, sync
from support.run import Process

pytestmark = pytest.mark.engine

POINTS = (
    "snapshotted planned parked@2 placed opened prepared published@2 deleting copied purged recording recorded pruning"
)


def change(stock, source, generator):
    paths = source.inodes()
    directory = generator.choice(["", *(path for path in paths if path.endswith("/"))])
    new = directory + generator.choice("abcdef")
    is_free = new not in paths and f"{new}/" not in paths
    one, other = (generator.choice(sorted(paths)) for _ in range(2)) if paths else ("", "")
    url, text = f"{source.url}/{one}", f"{generator.random():.6f}"
    kind = generator.choice(
        ["create", "create", "mkdir", "append", "truncate", "delete", "rename", "rename", "rename", "swap", "retype"]
    )
    if kind in ("create", "mkdir") or not one:
        if is_free:
            source.write({f"{new}/": None} if kind == "mkdir" else {new: text.encode()})
    elif kind == "append" and not one.endswith("/"):
        stock("append", url, text=text)
    elif kind == "truncate" and not one.endswith("/"):
        stock("truncate", url, size=0)
    elif kind == "delete":
        stock("rm", url)
    elif kind == "retype":
        stock("rm", url)
        source.write({one[:-1] if one.endswith("/") else f"{one}/inner": text.encode()})
    elif kind == "rename" and is_free and not new.startswith(one):
        rename(stock, source, (one, new))
    elif kind == "swap" and not one.startswith(other) and not other.startswith(one):
        swap(stock, source, one, other)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 9))])
def test_every_target_ends_equal_to_the_source(stock, filled, place, seed):
    generator = random.Random(seed)
    source = filled("hdfs", {f"{a}/{b}/{c}": f"{a}{b}{c}".encode() for a in "abc" for b in "ab" for c in "ab"})
    targets = [place(store) for store in ("hdfs2", "local", "s3")]
    for _ in range(5):
        for _ in range(10):
            change(stock, source, generator)
        for target in targets:
            with Process("sync", source, target, at=kill_at(generator.choice(POINTS.split()))) as process:
                assert process.child.wait(240) in (0, KILLED), process.output(1)
        for _ in range(4):
            change(stock, source, generator)
        for target in targets:
            sync(source, target)
            assert contents(target) == source.read()
    assert len(snapshots(stock, source)) == len(targets)
    assert [
        name
        for target in targets
        for name in target.litter()
        if not name.endswith(("/", "drover-sync.json", "runs.json"))
    ] == []
