"""A copy is never more open than its source, and neither is drover's state."""

import json
import os
import random
import struct

import pytest

from defaults.tools import BOB, all_modes, attributes, dfs, modes, readable_by, set_modes
from snapshots.tools import rename, sync
from support.run import copy, drover, killed_copy, stopped_drover
from support.trees import MIB, SMALL_PARTS, noise

TREE = {"d/f": b"1", "d/e/script": b"2", "fixed": b"3", "open": b"4"}
MODES = {"": 0o750, "d/": 0o700, "d/f": 0o600, "d/e/": 0o777, "d/e/script": 0o750, "fixed": 0o444, "open": 0o666}
LESS_UMASK = {name: mode & ~0o022 for name, mode in MODES.items()}


@pytest.fixture(autouse=True)
def umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def private(filled):
    def make(store, tree=TREE, wanted=MODES):
        set_modes(made := filled(store, tree), wanted)
        return made

    return make


@pytest.mark.parametrize("store", ["local", "hdfs2"])
@pytest.mark.parametrize("words", ["copy", "copy --atomic", "copy --move", "copy --include [a-z]*", "sync"])
def test_new_files_and_directories_have_the_sources_mode_less_the_umask(private, place, store, words):
    source, target = private("hdfs"), place(store)
    drover(*words.split(), source, target)
    assert modes(target) == LESS_UMASK


def test_so_do_compressed_ones_those_of_tasks_and_those_that_a_filter_only_leads_through(private, place, stand_in):
    source = private("hdfs", {**TREE, "d/f": noise(11 * MIB)})
    copy("--codec", "gz", source, compressed := place("local"))
    assert {name.removesuffix(".gz"): mode for name, mode in modes(compressed).items()} == LESS_UMASK
    copy("--yarn", "--tasks", "2", *SMALL_PARTS, source, by_tasks := place("hdfs2"), env=stand_in.env)
    assert modes(by_tasks) == LESS_UMASK
    copy("--include", "script", source, filtered := place("local"))
    assert modes(filtered) == {name: LESS_UMASK[name] for name in ("", "d/", "d/e/", "d/e/script")}


def test_a_source_without_modes_gets_the_default_and_hadoops_commands_keep_theirs(private, filled, place):
    copy(filled("s3", {"d/f": b"1"}), target := place("local"))
    assert modes(target) == {"": 0o755, "d/": 0o755, "d/f": 0o644}
    drover("distcp", private("hdfs"), target := place("hdfs2"))
    assert set(modes(target).values()) == {0o755, 0o644}


def test_a_user_can_copy_and_update_what_is_read_only(private, filled):
    source = private("hdfs", {"d/f": b"1"}, {"d": 0o555, "d/f": 0o444})
    target = filled("hdfs2", {})
    dfs(target, ["-chown", "bob", ""])
    for options in ([], ["--preserve=mode,times"], ["--preserve=mode,times"]):
        source.write({f"d/{random.random()}": b"2"})
        copy(*options, source, target, env=BOB)
        assert (target.read(), modes(target)["d/f"]) == (source.read(), 0o444)
    assert modes(target)["d/"] == 0o555


@pytest.mark.parametrize("options", [[], ["--preserve"], ["--preserve=mode"]])
def test_an_acl_that_is_left_behind_opens_nothing(private, place, options):
    source = private("hdfs", {"masked": b"1", "denied": b"2"}, {"masked": 0o600, "denied": 0o644})
    dfs(source, ["-setfacl", "-m", "user:bob:r--", "masked"], ["-setfacl", "-m", "user:bob:---", "denied"])
    copy(*options, source, target := place("local"))
    assert modes(target) == {"": 0o755, "masked": 0o600, "denied": 0o600}
    if options == ["--preserve"]:
        drover("verify", "--preserve", source, target)


def test_nor_does_one_of_a_disk(private, place):
    source = private("local", {"f": b"1"}, {"f": 0o600})
    entries = [(0x01, 6, -1), (0x02, 4, 12345), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(source.path / "f", "system.posix_acl_access", acl)
    assert modes(source)["f"] == 0o640
    copy(source, target := place("local"))
    assert modes(target)["f"] == 0o600


@pytest.mark.parametrize("options", [[], ["--move"], ["--preserve"]])
@pytest.mark.parametrize("seed", range(3))
def test_nobody_reads_a_copy_who_cannot_read_its_source_whatever_was_there(private, options, seed):
    chance = random.Random(seed)
    tree = {f"{a}/{b}/{c}": b"1" for a in "ab" for b in "cd" for c in "ef"} | {"g": b"1"}
    folders = ["", "a", "b", "a/c", "b/d"]
    wanted = {name: chance.choice([0o700, 0o750, 0o755, 0o755]) for name in folders}
    source = private("local", tree, wanted | {name: chance.choice([0o600, 0o640, 0o644, 0o644]) for name in tree})
    target = private("local", {f"{name}/": None for name in chance.sample(folders[1:], 2)} | {"theirs/": None}, {})
    before = [readable_by(source, bits) for bits in (0o070, 0o007)]
    copy(*options, source, target)
    for allowed, bits in zip(before, (0o070, 0o007), strict=True):
        assert set(readable_by(target, bits)) <= set(allowed)
    assert len([name for name in target.read() if name[-1] != "/"]) == len(tree)


@pytest.mark.parametrize("store", ["local", "hdfs2"])
@pytest.mark.parametrize("point", ["wrote@2", "prepared", "attributes"])
def test_nothing_is_open_while_a_run_that_preserves_lasts(private, place, store, point):
    source = private("hdfs", {"d/big": noise(11 * MIB)}, {"d": 0o750, "d/big": 0o640})
    dfs(source, ["-chown", "-R", "alice:fin", ""])
    killed_copy("--preserve", *SMALL_PARTS, source, target := place(store), at=point)
    assert [name for name in readable_by(target, 0o077) if "/lock." not in name] == []
    copy("--preserve", *SMALL_PARTS, source, target)
    assert modes(target) == modes(source)


def test_the_state_of_a_sync_is_no_more_open_than_what_it_names(stock, private, place):
    source = private("hdfs", {"d/secret/f": b"1", "other": b"2"}, {"d": 0o700})
    sync("--preserve", source, target := place("local"))
    rename(stock, source, ("d/secret", "d/moved"))
    with stopped_drover("sync", source, target, at="parked") as run:
        assert any("parked/" in name and name.endswith("/f") for name in all_modes(target))
        assert readable_by(target, 0o077) == [
            ".data.drover/drover-sync.json",
            ".data.drover/runs.json",  # counts, and no names
            ".data.drover/writer/lock.1",
            "data/other",
        ]
        run.finish()
    set_modes(source, {"": 0o700})
    sync(source, hidden := place("hdfs2"))
    assert readable_by(hidden, 0o077) == []


def test_a_rename_into_a_new_private_directory_stays_private(stock, private, place):
    source = private("hdfs", {"f": b"1"}, {})
    sync(source, target := place("hdfs2"))
    source.write({"new/": None})
    set_modes(source, {"new": 0o700})
    rename(stock, source, ("f", "new/f"))
    sync(source, target)
    assert modes(target) == modes(source)


def test_a_list_of_paths_brings_the_directories_above_them(stock, private, place, tmp_path):
    source = private("hdfs", {"d/e/f": b"1", "d/g": b"2"}, {"d": 0o700})
    dfs(source, ["-chown", "-R", "ann", "d"])
    (tmp_path / "list").write_text("d/e/f\n")
    copy("--preserve", "--files-from", tmp_path / "list", source, target := place("hdfs2"))
    assert attributes(stock, target) == {k: v for k, v in attributes(stock, source).items() if k != "data/d/g"}
    copy("--files-from", tmp_path / "list", source, plain := place("local"))
    assert modes(plain)["d/"] == 0o700


def test_an_attributes_file_gives_no_set_id_bit(private, place):
    source = private("local", {"f": b"1", "own": b"2", "d/": None}, {"own": 0o4755})
    copy("--preserve", source, bucket := place("s3"))
    key = bucket.at(".drover/attributes.jsonl")
    head, *rows = bucket.client.get_object(**key)["Body"].read().decode().splitlines()
    rows = [json.dumps(json.loads(row) | {"mode": 0o6755}) for row in rows]
    bucket.client.put_object(**key, Body="\n".join([head, *rows]).encode())
    copy("--preserve", bucket, target := place("local"))
    assert set(modes(target).values()) == {0o755}
    copy("--preserve", source, direct := place("local"))
    assert modes(direct)["own"] == 0o4755


@pytest.mark.parametrize("words", ["copy", "copy --codec gz", "sync"])
def test_a_source_that_is_closed_later_closes_its_copy(private, place, words):
    source, target = private("hdfs", {"d/e/f": b"1", "g": b"2", "h": b"3"}, {}), place("hdfs2")
    drover(*words.split(), source, target)
    set_modes(source, {"d": 0o700, "g": 0o600})
    assert drover(*words.split(), "--json", source, target).summary["files_copied"] == 0
    assert [name.removesuffix(".gz") for name in readable_by(target, 0o077) if ".drover" not in name] == ["data/h"]
