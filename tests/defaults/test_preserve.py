"""`--preserve` keeps all that it says, or the run fails."""

import shutil

import pytest

from defaults.tools import BOB, attributes, dfs
from snapshots.tools import KILLED, kill_at, rename, sync
from support.run import SAMPLES, copy, drover, stopped_drover, verify
from support.trees import KIB, noise

TREE = {"d/f": b"1", "d/e/g": b"2", "top": b"3"}


@pytest.fixture
def owned(filled):
    source = filled("hdfs", TREE)
    dfs(
        source,
        ["-chown", "-R", "alice:fin", ""],
        ["-chmod", "600", "d/f"],
        ["-setfattr", "-n", "user.a", "-v", "1", "d"],
    )
    return source


def quotas(place, *paths):
    """The name and the space quota of each, and then its quota on SSD."""
    paths = [f"{place.path}/{path}" for path in paths]
    plain, by_type = (place.tool("dfs", "-count", "-q", *more, *paths).splitlines() for more in ([], ["-t", "SSD"]))
    return [(one.split()[0], one.split()[2], other.split()[0]) for one, other in zip(plain, by_type, strict=True)]


def policy(place, path):
    return place.tool("storagepolicies", "-getStoragePolicy", "-path", f"{place.path}/{path}").replace(place.path, "")


def set_policy(place, path, name):
    words = ["-setStoragePolicy", "-policy", name] if name else ["-unsetStoragePolicy"]
    place.tool("storagepolicies", *words, "-path", f"{place.path}/{path}")


def test_a_root_that_holds_others_entries_keeps_its_attributes(stock, owned, filled):
    homes = filled("hdfs2", {"carol/x": b"1"})
    dfs(owned, ["-chmod", "700", ""])
    assert "keeps its own owner" in copy("--preserve", owned, f"{homes.url}/").err
    found = attributes(stock, homes)
    assert (found["data"]["owner"] != "alice", found["data"]["mode"]) == (True, 0o755)
    assert (found["data/d"]["owner"], found["data/d"]["mode"], found["data/top"]["mode"]) == ("alice", 0o700, 0o600)
    assert "keeps its own" not in copy("--preserve", "--delete", owned, homes).err
    assert attributes(stock, homes) == attributes(stock, owned)


def test_a_backup_that_has_lost_its_attributes_is_not_restored_as_the_callers(owned, place):
    copy("--preserve", owned, backup := place("s3"))
    backup.remove(".drover/")
    assert ".drover/attributes.jsonl" in copy("--preserve", backup, back := place("hdfs2"), code=1).err
    assert back.stamps() == {}
    copy("--preserve=times", backup, back)
    assert back.read() == owned.read()


@pytest.mark.parametrize("store", ["s3", "local"])
def test_attributes_files_below_the_root_count(stock, owned, place, store):
    backups, back = place(store), place("hdfs2")
    copy("--preserve", owned, f"{backups.url}/night/wh")
    backups.write({"README": b"added by another tool"})
    copy("--preserve", backups, back)
    assert stock("tree", f"{back.url}/night/wh/d")["f"] | {"id": 0} == stock("tree", f"{owned.url}/d")["f"] | {"id": 0}
    assert attributes(stock, back)["data/night/wh"] == attributes(stock, owned)["data"]
    verify("--preserve", backups, back)
    if store == "s3":
        copy("--preserve", owned, f"{backups.url}/lost")
        backups.remove("lost/.drover/")
        assert len(copy("--preserve", backups, back, code=1).events("error")) == len(TREE)


@pytest.mark.parametrize("words", ["copy", "copy --move", "distcp", "dfs -cp", "dfs -mv"])
@pytest.mark.parametrize("store", ["s3", "local"])
def test_attributes_travel_with_a_backup(stock, owned, place, store, words):
    first, second, back = place(store), place(store), place("hdfs2")
    copy("--preserve", owned, f"{first.url}/wh")
    second.write({"x": b""})
    prefix = "file://" if store == "local" else ""
    drover(*words.split(), f"{prefix}{first.url}/wh", f"{prefix}{second.url}/wh")
    assert words != "dfs -mv" or first.read() in ({}, {"": None})
    first.remove()
    copy("--preserve", f"{second.url}/wh", back)
    assert attributes(stock, back) == attributes(stock, owned)


@pytest.mark.parametrize("words", ["copy --move --workers 1", "dfs -mv"])
def test_also_when_its_move_is_killed(stock, owned, place, words):
    first, second, back = place("s3"), place("s3"), place("hdfs2")
    copy("--preserve", owned, first)
    second.client.put_object(Bucket=second.at("")["Bucket"], Key=f"{second.parent}x", Body=b"")
    drover(*words.split(), first, second, at=kill_at("deleting@3"), code=KILLED)
    drover(*words.split(), first, second)
    copy("--preserve", second, back)
    assert attributes(stock, back) == attributes(stock, owned)


@pytest.mark.parametrize("store", ["hdfs2", "s3"])
def test_quotas_and_storage_policies_are_kept(owned, place, store):
    owned.tool("dfsadmin", "-setQuota", "4", f"{owned.path}/d")  # it is full
    owned.tool("dfsadmin", "-setSpaceQuota", "1k", f"{owned.path}/d")  # less than an open block takes
    owned.tool("dfsadmin", "-setSpaceQuota", "5m", "-storageType", "SSD", owned.path)
    set_policy(owned, "d", "COLD")  # for which no DataNode here has room
    set_policy(owned, "top", "WARM")
    copy("--preserve", owned, target := place(store))
    verify("--preserve", owned, target)
    if store == "s3":
        copy("--preserve", target, target := place("hdfs2"))
    assert quotas(target, "", "d", "d/e") == [("none", "none", "5242880"), ("4", "1024", "none"), ("none",) * 3]
    assert [policy(target, path) for path in ("d/f", "top", "")] == [policy(owned, path) for path in ("d/f", "top", "")]
    assert "COLD" in policy(target, "d/f")


def test_an_earlier_runs_quotas_do_not_stop_a_later_one(stock, owned, place):
    owned.tool("dfsadmin", "-setQuota", "6", owned.path)
    owned.tool("dfsadmin", "-setQuota", "4", f"{owned.path}/d")
    set_policy(owned, "d/e", "HOT")
    sync("--preserve", owned, target := place("hdfs2"))
    assert quotas(target, "", "d") == [("6", "none", "none"), ("4", "none", "none")]
    owned.tool("dfsadmin", "-setQuota", "20", owned.path)
    owned.tool("dfsadmin", "-clrQuota", f"{owned.path}/d")
    set_policy(owned, "d/e", None)
    owned.write({"d/new/h": noise(KIB)})
    rename(stock, owned, ("top", "d/top"))
    sync("--finish", owned, target)
    assert (target.read(), quotas(target, "", "d")) == (owned.read(), quotas(owned, "", "d"))
    assert "unspecified" in policy(target, "d/e")


@pytest.mark.parametrize("store", ["hdfs2", "s3", "local"])
def test_verify_compares_each_kind_that_is_kept(owned, place, store):
    owned.write(dict.fromkeys(("owner", "group", "mode", "acl", "xattrs", "times", "replication", "block-size"), b"1"))
    owned.write({"checksum-type": b"1", "quotas/": None, "storage-policy/": None})
    copy("--preserve", owned, target := place(store))
    verify("--preserve", owned, target)
    mtimes = {name: row["mtime"] for name, row in owned.inodes().items()}
    owned.write({"block-size": b"1"}, block=1 << 20)
    owned.write({"checksum-type": b"1"}, sum="CRC32")
    dfs(
        owned,
        ["-chown", "carol", "owner"],
        ["-chgrp", "ops", "group"],
        ["-chmod", "640", "mode"],
        ["-setfacl", "-m", "user:bob:r--", "acl"],
        ["-setfattr", "-n", "user.secret", "-v", "s3cr3t", "xattrs"],
        ["-touch", "-m", "-t", "20200101:000000", "times"],
        ["-setrep", "2", "replication"],
    )
    owned.tool("dfsadmin", "-setQuota", "9", f"{owned.path}/quotas")
    set_policy(owned, "storage-policy", "COLD")
    verify(owned, target)
    result = verify("--preserve", owned, target, code=3)
    found = {line["path"].rstrip("/"): line["message"] for line in result.lines if line["type"] == "difference"}
    assert set(found) == {name.rstrip("/") for name in mtimes if not name.startswith(("d/", "top"))}
    assert all(kind in message for kind, message in found.items())
    assert "s3cr3t" not in result.out
    assert verify("--preserve=owner", owned, target, code=3).events("difference") == [("attributes", "owner")]
    copy("--preserve", "--checksum", owned, target)
    verify("--preserve", owned, target)


def test_finish_compares_attributes_and_brings_those_that_no_diff_shows(stock, owned, place):
    sync("--preserve", owned, target := place("hdfs2"))
    dfs(owned, ["-touch", "-m", "-t", "20200101:000000", "d/f"])
    with stopped_drover("sync", "--json", "--finish", owned, target, at="recorded") as run:
        dfs(owned, ["-chown", "carol", "top"])
        assert run.finish(3).events("difference") == [("attributes", "top")]
    sync("--finish", owned, target)
    assert stock("tree", f"{target.url}/d")["f"]["mtime"] == stock("tree", f"{owned.url}/d")["f"]["mtime"]


def test_a_user_chooses_what_to_keep(stock, owned, filled):
    target = filled("hdfs2", {})
    dfs(owned, ["-chmod", "640", "top"], ["-chmod", "644", "d/f"], ["-chown", "bob", "top"])
    dfs(target, ["-chown", "bob", ""])
    assert "--preserve=mode" in copy("--preserve", owned, target, env=BOB, code=1).err
    copy("--preserve= Mode, times", owned, target, env=BOB)
    verify("--preserve=mode,times", owned, target, env=BOB)
    wanted, found = (attributes(stock, side)["data/top"] for side in (owned, target))
    assert (found["mode"], found["mtime"], found["group"]) == (0o640, wanted["mtime"], "supergroup")
    assert "storage-policy" in copy("--preserve=mdoe", owned, target, code=2).err


def test_a_narrower_choice_loses_nothing_that_a_backup_has(stock, owned, place):
    copy("--preserve", owned, backup := place("s3"))
    copy("--preserve=mode", owned, backup)
    copy("--preserve", backup, back := place("hdfs2"))
    assert attributes(stock, back) == attributes(stock, owned)


@pytest.mark.parametrize("words", ["distcp -pugp", "copy --preserve"])
def test_a_group_that_the_copy_has_already_is_not_set(stock, filled, words):
    home = filled("hdfs", {"s/d/f": b"1"})
    dfs(home, ["-chmod", "640", "s/d/f"], ["-chown", "-R", "bob:supergroup", ""])
    drover(*words.split(), f"{home.url}/s", f"{home.url}/d", env=BOB)
    found = stock("tree", home.url)["d/d/f"]
    assert (found["owner"], found["group"], found["mode"]) == ("bob", "supergroup", 0o640)


@pytest.mark.parametrize("words", ["sync", "sync --reconcile", "sync --finish", "copy"])
def test_an_xattr_that_the_source_has_lost_goes(stock, owned, place, words):
    dfs(owned, ["-setfattr", "-n", "user.b", "-v", "2", "top"], ["-setfattr", "-n", "user.c", "-v", "3", "top"])
    sync("--preserve", owned, target := place("hdfs2"))
    dfs(owned, ["-setfattr", "-x", "user.a", "d"], ["-setfattr", "-x", "user.b", "top"])
    drover(*words.split(), "--preserve", owned, target)
    found = stock("tree", target.url)
    assert (found["d"]["xattrs"], found["top"]["xattrs"]) == ({}, {"user.c": "3"})


def test_the_second_sidecar_format_opens_and_an_open_one_is_made_private(filled, place):
    source, back = filled("local", {"d/f": b"1"}), place("hdfs")
    (state := source.parent / ".data.drover").mkdir()
    shutil.copy(SAMPLES / "attributes-2.jsonl", state / "attributes.jsonl")
    copy("--preserve", source, back)
    assert (quotas(back, "d"), "WARM" in policy(back, "d")) == ([("9", "none", "4096")], True)
    (state / "attributes.jsonl").chmod(0o644)
    copy("--preserve", back, source)
    assert (state / "attributes.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("store", ["local", "s3"])
def test_finish_compares_what_a_target_keeps_in_its_attributes_file(stock, owned, place, store):
    dfs(owned, ["-setfacl", "-m", "user:bob:r--", "d/f"])
    sync("--preserve", owned, target := place(store))
    rename(stock, owned, ("d", "moved"))
    dfs(owned, ["-setfattr", "-x", "user.a", "moved"])
    sync("--finish", owned, target)
    copy("--preserve", target, back := place("hdfs2"))
    assert stock("tree", back.url).keys() == stock("tree", owned.url).keys()
    assert attributes(stock, back)["data/moved"] == attributes(stock, owned)["data/moved"]
    assert attributes(stock, back)["data/moved/f"] == attributes(stock, owned)["data/moved/f"]
