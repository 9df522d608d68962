"""Choosing a point, bringing it back, and removing old ones."""

import json
import shutil

import pytest

from backup.tools import TREE, back_up, backup, data, ids, listed, long, prune, restore, stored
from defaults.tools import attributes, dfs
from lab.places import digests_of
from snapshots.tools import KILLED, kill_at
from support.run import SAMPLES, clock, drover, verify
from support.trees import MIB, SMALL_PARTS, flipped, noise


@pytest.fixture
def nights(filled, place):
    """Backups at those times, between which the file `a` changes."""

    def make(*times):
        source, backups = filled("local", TREE), place("local")
        for time in times:
            source.write({"a": time.encode()})
            backup(source, backups, env=clock(time))
        return backups

    return make


def test_a_time_chooses_the_newest_backup_that_had_finished(nights, place):
    backups = nights("2026-01-14 02:00", "2026-01-15 02:00", "2026-01-16 02:00")
    for at, wanted in [("2026-01-15", "15"), ("2026-01-15T01:59Z", "14"), ("2030-01-01", "16")]:
        restore("--at", at, backups, back := place("local"), env={"TZ": "UTC"})
        assert (back.path / "a").read_text() == f"2026-01-{wanted} 02:00"
    back = place("local")
    assert (
        "no backup that had finished by 2026-01-13" in restore("--at", "2026-01-13T12:00Z", backups, back, code=1).err
    )
    assert "has no backup ../x" in restore("--backup", "../x", backups, back, code=1).err
    assert "not a time" in restore("--at", "yesterday", backups, back, code=2).err
    assert "has no d/x" in restore("--path", "d/x", backups, back, code=1).err
    assert back.stamps() == {}


def test_list_shows_a_files_versions_and_a_backups_files(filled, place):
    source, backups, points = filled("local", TREE), place("s3"), []
    for contents in (b"one", b"one", b"two!", None, b"three"):
        source.write({"d/v": contents}) if contents else source.remove("d/v")
        points.append(back_up(source, backups))
    versions = listed(backups, "/d/v", name="version")
    spans = [(points.index(row["first_backup"]), points.index(row["last_backup"]), row["size"]) for row in versions]
    assert spans == [(0, 1, 3), (2, 2, 4), (4, 4, 5)]
    assert (
        backups.client.get_object(**backups.at(versions[1]["stored"][len(backups.url) + 1 :]))["Body"].read() == b"two!"
    )
    entries = listed("--backup", points[3], backups, "d", name="entry")
    assert sorted(row["path"] for row in entries) == ["d", "d/b", "d/e", "d/e/c", "d/e/f"]
    assert "no backup in" in drover("list", backups, "d/never", code=1).err


def test_a_directory_a_file_or_a_glob(filled, place):
    backup(filled("local", TREE), backups := place("s3"))
    back = filled("local", {})
    restore("--path", "d/e/", backups, back.path / "e")
    restore("--path", "a", backups, back.path / "renamed")
    restore("--path", "d/e/c", backups, back)
    restore("--include", "b", backups, back.path / "glob")
    assert data(back) == digests_of(
        {"e/c": b"gamma", "e/f": b"phi", "renamed": b"alpha", "c": b"gamma", "glob/d/b": TREE["d/b"]}
    )
    assert restore("--include", "typo", backups, back.path / "none", code=1).summary["stopped_by"] == "nothing-selected"


def test_nothing_that_exists_is_replaced_unless_told(stock, filled, place):
    source, backups = filled("hdfs", TREE), place("local")
    dfs(source, ["-chown", "-R", "alice:fin", ""], ["-chmod", "750", "d/e"])
    backup(source, backups)
    then = attributes(stock, source)
    stock("rm", f"{source.url}/d/e")
    source.write({"a": b"newer", "own": b"1"})
    dfs(source, ["-chown", "carol", "d"], ["-chmod", "777", "d"], ["-chmod", "666", "d/b"], ["-chmod", "777", ""])
    now = attributes(stock, source)
    for options in (["--dry-run"], [], []):
        run = restore(*options, backups, source, code=1)
        assert "--overwrite" in run.err and [path for _, path in run.events("error") if path] == ["a"]
    found = attributes(stock, source)
    assert all(found[name] == then[name] for name in then if name.startswith("data/d/e"))
    assert all(found[name] | {"mtime": 0} == now[name] | {"mtime": 0} for name in now)
    restore("--overwrite", backups, source)
    found = attributes(stock, source)
    assert all(found[name] == then[name] for name in then if name != "data") and "data/own" in found


@pytest.mark.parametrize("point", ["published@3", "restored", *map(long, ["restoring", "prepared@2", "attributes"])])
def test_a_killed_restore_is_finished_from_the_same_backup(stock, filled, place, point):
    source, backups, back = filled("hdfs", TREE), place("local"), filled("hdfs2", {"own": b"1"})
    dfs(source, ["-chown", "-R", "alice:fin", ""], ["-chmod", "555", "d/e"])
    backup(source, backups)
    wanted = {name: row for name, row in attributes(stock, source).items() if name != "data"}
    restore(backups, back, at=kill_at(point), code=KILLED)
    source.write({"a": b"of the next night"})
    backup(source, backups)
    restore(backups, back)
    assert wanted.items() <= attributes(stock, back).items() and back.litter() == []


def test_the_sample_of_an_unfinished_restore_opens(filled, tmp_path):
    shutil.copytree(SAMPLES / "backups-1", backups := tmp_path / "backups")
    back = filled("local", {"d/": None, "own": b"1"})
    (back.path / "d").chmod(0o700)
    (back.parent / ".data.drover").mkdir()
    shutil.copy(SAMPLES / "restore-1.jsonl", back.parent / ".data.drover/restore.jsonl")
    head = json.loads((SAMPLES / "restore-1.jsonl").read_text().splitlines()[0])
    assert restore("--preserve=mode", backups, back).summary["backup"] == head["backup"] == ids(backups)[0]
    assert (back.path / "d").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("store", ["s3", "hdfs2", "local"])
def test_a_stored_file_that_someone_replaced_is_not_restored(filled, place, store):
    backups, back = place(store), place(store)
    point = back_up(filled("local", TREE), backups)
    backups.write({f"data/{point}/a": flipped(TREE["a"]), f"data/{point}/d/b": b"short"})
    backups.remove(f"data/{point}/d/e/c")
    assert sorted(path for _, path in restore(backups, back, code=1).events("error")) == ["a", "d/b", "d/e/c"]
    assert {name for name, digest in data(back).items() if digest} == {"d/e/f", "empty"}
    assert sorted(name for name, _ in verify(backups, code=3).events("difference")) == ["checksum", "missing", "size"]


@pytest.mark.parametrize("store", ["s3", long("hdfs2"), long("local")])
def test_on_yarn(stock, stand_in, filled, place, store):
    source, backups, back = filled("hdfs", TREE | {"huge": noise(41 * MIB)}), place(store), place("hdfs2")
    dfs(source, ["-chown", "-R", "alice:fin", ""])
    tasks, env = ["--yarn", "--tasks", "2", *SMALL_PARTS], stand_in.env
    point = back_up(source, backups, *tasks, env=env)
    assert ("application", None) in restore(*tasks, backups, back, env=env).events("result")
    assert attributes(stock, back) | {"data": 0} == attributes(stock, source) | {"data": 0}
    backups.write({f"data/{point}/a": flipped(TREE["a"])})
    assert [
        path for _, path in restore(*tasks, "--include", "a", backups, place("hdfs2"), env=env, code=1).events("error")
    ] == ["a"]
    assert verify("--read", "--yarn", backups, env=env, code=3).events("difference") == [("checksum", f"{point}/a")]


def test_each_rule_keeps_its_backups_and_only_their_files(nights):
    days = ["2025-10-31", "2025-11-01", "2025-11-30", "2026-01-01", "2026-01-10", "2026-01-14", "2026-01-15"]
    backups, now = nights(*(f"{day} 02:00" for day in days)), clock("2026-01-15 12:00")

    def left(*rules):
        prune(*rules, backups, env=now)
        kept = [point[:8] for point in ids(backups)]
        assert sorted(name[:8] for name in stored(backups) if name.endswith("/a")) == kept
        return kept

    before = data(backups)
    assert prune("--dry-run", "--keep-last", "1", backups).summary["files_deleted"] == 6 and data(backups) == before
    assert left("--keep-last", "4", "--keep-monthly", "12") == [day.replace("-", "") for day in days if day != days[1]]
    assert left("--keep-within", "6d", "--keep-monthly", "2") == ["20251130", "20260110", "20260114", "20260115"]
    assert left("--keep-within", "1h") == ["20260115"]
    verify(backups)


def test_prune_keeps_all_while_the_newest_lacks_a_file(nights):
    backups = nights("2026-01-14 02:00", "2026-01-15 02:00")
    backups.remove(f"data/{ids(backups)[1]}/a")
    before = data(backups)
    assert "nothing was removed" in prune("--keep-last", "1", backups, code=1).err
    assert data(backups) == before
