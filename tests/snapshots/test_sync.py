"""`sync`: the routine, its refusals and its options."""

import json
import shutil

import pytest

from lab.places import digests_of
from snapshots.tools import KILLED, contents, kill_at, rename, snapshots, swap, sync
from support.run import SAMPLES, Process, copy
from support.trees import KIB, noise

TREE = {"a/one": noise(100 * KIB), "a/hollow/": None, "b/two": b"2", "gone/x": b"x", "gone/y": b"y"}
every_target = pytest.mark.parametrize("store", ["hdfs2", "local", "s3"])


@pytest.fixture
def synced(filled, place):
    def make(store, *options, tree=TREE):
        source, target = filled("hdfs", tree), place(store)
        sync(*options, source, target)
        return source, target

    return make


@pytest.mark.engine
@every_target
def test_later_runs_apply_only_the_difference(stock, synced, store):
    source, target = synced(store)
    assert contents(target) == source.read()
    rename(stock, source, ("a", "b/c"))
    source.remove("gone")
    source.write({"new": b"3"})
    stamps = target.stamps()
    plan = sync("--dry-run", source, target).events("action")
    assert {("copy", "new"), ("delete", "gone/")} <= set(plan)
    assert (("rename", "a") in plan, ("copy", "b/c/one") in plan) == (store != "s3", store == "s3")
    assert (target.stamps(), len(snapshots(stock, source))) == (stamps, 1)
    summary = sync(source, target).summary
    assert contents(target) == source.read()
    assert (summary["files_copied"], summary["renamed"]) == ((2, 0) if store == "s3" else (1, 1))
    assert snapshots(stock, source) == [summary["snapshot"]]
    assert store != "hdfs2" or snapshots(stock, target) == [summary["snapshot"]]
    assert sync(source, target).summary["files_copied"] == 0


def test_an_object_store_copies_a_rename_by_itself_and_deletes_last(stock, synced, proxy):
    source, target = synced("s3")
    target.write({"gone/not-ours": b"1"})
    rename(stock, source, ("a", "c"))
    source.remove("gone")
    sync(source, target, env=proxy.env)
    kinds = [each.kind for each in proxy.requests if each.method not in ("GET", "HEAD") and each.kind != "state"]
    assert [each.kind for each in proxy.requests if each.method == "PUT" and each.key.endswith("/c/one")] == ["copy"]
    assert kinds == sorted(kinds, key=lambda kind: kind.startswith("delete"))
    assert contents(target) == {**source.read(), **digests_of({"gone/not-ours": b"1"})}


def test_only_its_own_snapshots_are_removed_and_targets_do_not_share(stock, synced, place):
    source, first = synced("local")
    stock("snap", source.url, text="drover-by-hand")
    second = place("hdfs2")
    names = [sync("--keep", "2", source, second).summary["snapshot"] for _ in range(3)]
    source.write({"new": b"1"})
    latest = sync(source, first).summary["snapshot"]
    assert set(snapshots(stock, source)) == {"drover-by-hand", latest, *names[1:]}
    assert (snapshots(stock, second), contents(first)) == (names[1:], source.read())


def test_a_user_who_may_not_allow_snapshots_gets_the_command(stock, filled, place):
    source, target = filled("hdfs", TREE), place("local")
    source.tool("dfs", "-chown", "-R", "alice", source.path)
    env = {"HADOOP_USER_NAME": "alice"}
    assert f"hdfs dfsadmin -allowSnapshot {source.url}\n" in sync(source, target, env=env, code=1).err
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    sync(source, target, env=env)
    assert target.read() == source.read()


def test_subdirectories_of_one_snapshottable_directory(stock, filled):
    root = filled("hdfs", {"from/in/a": b"1", "from/in/d/b": b"2", "outside/c": b"3"})
    stock("snap", root.url, text="theirs")

    def assert_synced():
        sync(f"{root.url}/from/in", f"{root.url}/to")
        tree = root.read()
        assert {k[8:]: v for k, v in tree.items() if k.startswith("from/in/")} == {
            k[3:]: v for k, v in tree.items() if k.startswith("to/")
        }

    assert_synced()
    rename(stock, root, ("from/in/d", "left"), ("outside", "from/in/entered"))
    assert_synced()
    rename(stock, root, ("from", "older"))
    root.write({"from/in/other": b"4"})
    assert_synced()
    assert "lie in one another" in sync(root, f"{root.url}/to", code=2).err


@every_target
def test_a_lost_base_stops_the_run_until_it_is_reconciled(stock, synced, store):
    source, target = synced(store)
    source.tool("dfs", "-deleteSnapshot", source.path, *snapshots(stock, source))
    source.remove("gone")
    assert "--reconcile" in sync(source, target, code=1).err
    assert contents(target) == digests_of(TREE)
    sync("--reconcile", source, target)
    assert contents(target) == source.read()
    sync(source, target)


def test_a_changed_hdfs_target_is_listed_and_mended(stock, synced):
    source, target = synced("hdfs2")
    target.write({"stray": b"1"})
    target.remove("gone/x")
    stock("append", f"{target.url}/b/two", text="more")
    found = sync(source, target, code=1).events("difference")
    assert {("extra", "stray"), ("missing", "gone/x"), ("changed", "b/two")} <= set(found)
    sync("--reconcile", source, target)
    assert target.read() == source.read()


def test_another_source_is_refused(synced, filled):
    _, target = synced("local")
    assert "another source" in sync(filled("hdfs", {"z": b"1"}), target, code=1).err
    assert target.read() == digests_of(TREE)


@every_target
def test_a_second_run_names_the_holder(filled, place, store):
    source, target = filled("hdfs", TREE), place(store)
    with Process("sync", source, target, at="planned=stop") as first:
        first.await_stop()
        assert f"process {first.child.pid}" in sync(source, target, code=4).err
        first.finish()


def test_reconcile_gives_up_a_killed_run_whose_snapshot_is_lost(stock, synced):
    source, target = synced("hdfs2")
    swap(stock, source, "a", "b")
    source.remove("gone")
    sync(source, target, at=kill_at("parked@2"), code=KILLED)
    source.tool("dfs", "-deleteSnapshot", source.path, snapshots(stock, source)[-1])
    sync(source, target, code=1)
    assert sync("--reconcile", source, target).summary["files_copied"] == 0
    assert target.read() == source.read()


def test_a_killed_reconcile_is_not_forgotten(stock, synced):
    source, target = synced("local")
    source.tool("dfs", "-deleteSnapshot", source.path, *snapshots(stock, source))
    source.remove("gone")
    sync("--reconcile", source, target, at=kill_at("snapshotted"), code=KILLED)
    sync(source, target, code=1)
    sync("--reconcile", source, target, at=kill_at("planned"), code=KILLED)
    sync(source, target)
    assert target.read() == source.read()


@pytest.mark.parametrize("is_new", [True, False])
def test_a_file_that_was_open_at_the_last_snapshot_is_checked_again(stock, judge, synced, tmp_path, is_new):
    source, target = synced("local")
    (tmp_path / "piece").write_bytes(b"first")
    if is_new:
        judge("open", f"{source.url}/log", local=tmp_path / "piece")
    else:
        stock("reopen", f"{source.url}/b/two", text="more")
    sync(source, target)
    judge("close", f"{source.url}/log") if is_new else stock("close")
    sync(source, target)
    assert target.read() == source.read()


@every_target
def test_finish_verifies_and_removes_all_of_drovers_but_its_marker(stock, synced, store):
    source, target = synced(store)
    source.write({"last": b"1"})
    if store != "hdfs2":
        target.write({"b/two": b"!"})
        assert sync("--finish", source, target, code=3).events("difference") == [("checksum", "b/two")]
        assert len(snapshots(stock, source)) == 1
    summary = sync("--finish", *(["--reconcile"] if store != "hdfs2" else []), source, target).summary
    assert (contents(target), summary["files_equal"]) == (source.read(), 5)
    assert [name.split("/")[-1] for name in target.litter() if not name.endswith("/")] == [
        "drover-sync.json",
        "runs.json",
    ]
    assert snapshots(stock, source) is None
    assert store != "hdfs2" or snapshots(stock, target) is None


@every_target
def test_max_delete_changes_nothing_above_its_limit(synced, store):
    source, target = synced(store)
    source.remove("gone")
    assert "--max-delete is 1" in sync("--max-delete", "1", source, target, code=1).err
    assert contents(target) == digests_of(TREE)
    assert sync("--max-delete", "2", source, target).summary["files_deleted"] == 2


def test_the_trash_gets_what_is_deleted_under_its_own_name(synced, place):
    source, target = synced("hdfs2")
    home = place("hdfs2")
    source.remove("gone")
    sync("--trash", "-D", f"dfs.user.home.dir.prefix={home.path}", source, target)
    assert target.read() == source.read()
    assert sum(name.endswith(f"/.Trash/Current{target.path}/gone/x") for name in home.read()) == 1


@every_target
def test_filters_follow_renames_and_spare_what_they_exclude(stock, synced, store):
    options = ["--exclude", "*.tmp", "--exclude", "/b/hidden"]
    tree = {"in.tmp/a": b"1", "out": b"2", "gone/x": b"3", "b/hidden": b"4", "late.tmp": b"5"}
    source, target = synced(store, *options, tree=tree)
    rename(stock, source, ("in.tmp", "in"), ("out", "out.tmp"), ("b", "c"))
    source.remove("gone")
    theirs = {} if store == "hdfs2" else {"gone/theirs.tmp": b"6"}
    if theirs:
        target.write(theirs)
    sync(*options, source, target)
    assert contents(target) == digests_of({"in/a": b"1", "c/hidden": b"4", **theirs})
    sync(source, target)
    assert contents(target) == {**source.read(), **digests_of(theirs)}


@every_target
def test_preserve_follows_renames_and_changes(stock, synced, place, store):
    source, target = synced(store, "--preserve")
    source.tool("dfs", "-chown", "-R", "alice:staff", f"{source.path}/a")
    source.tool("dfs", "-setfacl", "-m", "user:bob:r--", f"{source.path}/b/two")
    sync("--preserve", source, target)
    swap(stock, source, "a", "b")
    source.remove("gone")
    sync("--preserve", source, target)
    copy("--preserve", target, back := place("hdfs"))
    wanted, found = ({k: {**row, "id": 0} for k, row in stock("tree", side.url).items()} for side in (source, back))
    assert found == wanted


def test_the_first_formats_open(stock, filled):
    """The samples are those of a run that was killed after parking."""
    source = filled("hdfs", {"new name/f": b"1", "made": b"2"})
    target = filled("local", {".drover/parked/1": b"removed", ".drover/parked/2/f": b"1"})
    state = target.parent / ".data.drover"
    state.mkdir()
    head, *rows = (SAMPLES / "replay-1.jsonl").read_text().splitlines()
    head = json.loads(head)
    stock("snap", source.url, text=head["to"])
    head.update(source=source.path, stamp=source.stamps()["data/"]["mtime"])
    (state / "replay.jsonl").write_text("\n".join([json.dumps(head), *rows]))
    (state / "replay.parked").touch()
    shutil.copy(SAMPLES / "sync-1.json", state / "drover-sync.json")
    assert sync(source, target).summary["files_copied"] == 1
    assert target.read() == source.read()
    (state / "replay.jsonl").write_text("\n".join([json.dumps(head), *rows[:-1]]))
    assert "cut short" in sync(source, target, code=1).err
