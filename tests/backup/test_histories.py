"""Random histories with random kills, and commands that run side by side."""

import random

import pytest

from backup.tools import TREE, back_up, backup, data, ids, prune, read_without_drover, restore, rows_of, stored
from defaults.tools import attributes, dfs
from lab.process import wait_for
from snapshots.test_model import change
from snapshots.tools import KILLED, kill_at, snapshots
from support.run import Process, stopped_drover, verify
from support.trees import MIB, SMALL_PARTS, noise

BACKUP_STEPS = [
    "snapshotted",
    "listed@2",
    "prepared",
    "published@2",
    "stored",
    "holding",
    "recording",
    "recorded",
    "pruning",
]
PRUNE_STEPS = ["unlisting@2", "unlisted", "deleting@2", "tidying"]
LONG = [pytest.param(seed, store, marks=pytest.mark.long) for seed in range(1, 5) for store in ("local", "s3", "hdfs2")]


def perhaps_killed(*args, at):
    with Process(*args, at=kill_at(at)) as process:
        assert process.child.wait(240) in (0, KILLED), process.output(1)


@pytest.mark.parametrize(("seed", "store"), [(0, "local"), *LONG])
def test_every_kept_point_restores_to_what_the_stock_client_saw(stock, filled, place, seed, store):
    generator, backups, seen = random.Random(seed), place(store), {}
    still = {f"still/{i}": b"%d" % i for i in range(60)}  # so that manifests are of changes
    source = filled("hdfs", {f"{a}/{b}/{c}": f"{a}{b}{c}".encode() for a in "abc" for b in "ab" for c in "ab"} | still)

    class Changing:
        url, write = source.url, source.write

        @staticmethod
        def inodes():
            return [path for path in source.inodes() if not path.startswith("still/")]

    for night in range(6):
        for is_killed in (True, False):
            for _ in range(4):
                change(stock, Changing, generator)
            dfs(source, ["-chmod", f"7{night}0", generator.choice(sorted(source.inodes()))])
            if is_killed:
                perhaps_killed("backup", source, "--to", backups, at=generator.choice(BACKUP_STEPS))
            else:
                backup(source, backups)
            if not is_killed or any(name.endswith(".json") and name.startswith("points/") for name in data(backups)):
                seen.setdefault(ids(backups)[-1], attributes(stock, source) | {"data": None})
        if night % 2:
            perhaps_killed("prune", "--keep-last", "3", backups, at=generator.choice(PRUNE_STEPS))
    for point in ids(backups):
        restore("--backup", point, backups, back := place("hdfs2"))
        assert attributes(stock, back) | {"data": None} == seen[point]
    prune("--keep-last", "2", backups)
    assert verify(backups).summary["files_equal"] == len(stored(backups))
    assert len(snapshots(stock, source)) == 1
    assert [name for name in backups.litter() if not name.endswith("/")] == []


@pytest.mark.parametrize("step", BACKUP_STEPS[1:])
def test_a_killed_backup_is_finished_and_redoes_little(filled, place, step):
    source, backups = filled("local", TREE), place("local")
    first, before = back_up(source, backups), source.read()
    source.write({"n/1": b"1", "n/2": b"2", "n/3": b"3"})
    backup(source, backups, "--workers", "1", at=kill_at(step), code=KILLED)
    assert read_without_drover(backups.path, first) == before
    source.remove("n/1")
    source.write({"n/1/now-a-directory": b"4"})
    night = backup(source, backups).summary
    assert night["files_copied"] <= (3 if step in ("listed@2", "prepared") else 2)
    assert read_without_drover(backups.path, night["backup"]) == source.read()
    prune("--keep-last", "1", backups)
    assert stored(backups) == {row["data"] for row in rows_of(backups.path, night["backup"]).values() if "data" in row}


@pytest.mark.engine
def test_a_large_file_goes_on_from_its_finished_parts(filled, place):
    source, backups = filled("hdfs", {"large": noise(16 * MIB)}), place("s3")
    backup(source, backups, *SMALL_PARTS, at=kill_at("written"), code=KILLED)
    assert backup(source, backups, *SMALL_PARTS).summary["bytes_resumed"] > 0
    restore(backups, back := place("local"))
    assert data(back) == source.read()


@pytest.fixture
def two_nights(filled, place):
    source, backups = filled("local", TREE), place("local")
    first, before = back_up(source, backups), source.read()
    source.write({"a": b"second"})
    backup(source, backups)
    return source, backups, first, before


@pytest.mark.parametrize("step", ["published", "stored", "recording", "recorded"])
def test_prune_beside_a_backup(two_nights, step):
    source, backups, *_ = two_nights
    source.write({"a": b"third"})
    with stopped_drover("backup", "--json", source, "--to", backups, at=step) as running:
        assert "locked" in backup(source, backups, code=4).err
        assert prune("--keep-last", "1", backups).summary["backups"] >= 1
        assert read_without_drover(backups.path, running.finish().summary["backup"]) == source.read()


@pytest.mark.parametrize("step", ["unlisting", "unlisted", "deleting"])
def test_a_backup_beside_a_prune(two_nights, step):
    source, backups, *_ = two_nights
    with stopped_drover("prune", "--keep-last", "1", backups, at=step) as pruning:
        prune("--keep-last", "1", backups, code=4)
        source.write({"a": b"third"})
        point = back_up(source, backups)
        pruning.finish()
    assert read_without_drover(backups.path, point) == source.read()
    verify(backups)


def test_prune_keeps_the_backup_that_a_restore_reads_but_not_a_dead_ones(two_nights, place):
    _, backups, first, before = two_nights
    with stopped_drover("restore", "--backup", first, backups, back := place("local"), at="restoring") as running:
        assert "is reading it" in prune("--keep-last", "1", backups).err
        running.finish()
    assert data(back) == before
    restore("--backup", first, backups, place("local"), at=kill_at("restoring"), code=KILLED)
    assert prune("--keep-last", "1", backups).summary["backups"] == 1
    assert [name for name in backups.litter() if "read-" in name] == []


def test_a_restore_waits_for_the_prune_that_removes_its_backup(two_nights, place):
    source, backups, first, _ = two_nights
    with stopped_drover("prune", "--keep-last", "1", backups, at="unlisting") as pruning:
        restore(backups, newest := place("local"))
        with Process("restore", "--backup", first, backups, back := place("local")) as waiting:
            wait_for(lambda: "waiting for the prune" in waiting.output(1), "it did not wait", 60)
            pruning.finish()
            assert f"has no backup {first}" in waiting.finish(1).err
    assert (data(newest), back.stamps()) == (source.read(), {})
