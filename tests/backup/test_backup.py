"""What a backup stores, and what it refuses."""

import json
import os
import shutil
import uuid

import pytest

from backup.tools import (
    TREE,
    back_up,
    backup,
    data,
    ids,
    listed,
    long,
    prune,
    read_without_drover,
    restore,
    rows_of,
    stored,
)
from defaults.test_preserve import policy, quotas, set_policy
from defaults.tools import BOB, attributes, dfs, readable_by
from lab.places import digests_of
from snapshots.tools import rename, snapshots, sync
from support.jobs import Jobs
from support.run import SAMPLES, copy, drover, verify
from support.trees import KIB, awkward, flipped, noise

MANY = {f"d{i // 20}/f{i}": b"%d" % i for i in range(80)}


def all_but_the_roots_time(stock, place):
    """Taking a snapshot moves that."""
    found = attributes(stock, place)
    del found["data"]["mtime"]
    return found


@pytest.mark.engine
@pytest.mark.parametrize("store", ["s3", long("local"), "hdfs2"])
def test_each_point_comes_back_with_its_attributes(stock, filled, place, store):
    source, backups = filled("hdfs", TREE), place(store)
    dfs(source, ["-chown", "-R", "alice:fin", ""], ["-chmod", "600", "a"], ["-setfacl", "-m", "user:bob:r-x", "d"])
    dfs(source, ["-setfattr", "-n", "user.a", "-v", "1", "d/b"], ["-setrep", "2", "d/e/c"])
    source.tool("dfsadmin", "-setQuota", "50", f"{source.path}/d")
    set_policy(source, "hollow", "COLD")
    first, before = back_up(source, backups), all_but_the_roots_time(stock, source)

    rename(stock, source, ("d/e", "moved"))
    stock("rm", f"{source.url}/empty")
    stock("append", f"{source.url}/a", text="more")
    dfs(source, ["-setfattr", "-n", "user.a", "-v", "2", "d/b"], ["-chmod", "640", "moved/c"])
    second = backup(source, backups).summary
    assert (second["files_copied"], second["files_skipped"]) == (1, 3)
    assert len(stored(backups)) == 6

    restore(backups, new := place("hdfs2"))
    restore("--backup", first, backups, old := place("hdfs2"))
    assert all_but_the_roots_time(stock, new) == all_but_the_roots_time(stock, source)
    assert all_but_the_roots_time(stock, old) == before
    assert (quotas(old, "d"), policy(old, "hollow")) == (quotas(source, "d"), policy(source, "hollow"))
    assert (new.litter(), len(snapshots(stock, source))) == ([], 1)
    assert verify(backups).summary["files_equal"] == verify("--read", backups).summary["files_equal"] == 6
    if store != "s3":
        assert readable_by(backups, 0o077) == []


def test_a_night_costs_what_changed(stock, filled, place):
    source, backups = filled("hdfs", MANY), place("local")
    backup(source, backups)
    stamps = {name: stamp for name, stamp in backups.stamps().items() if not name.endswith("/") and name}
    rename(stock, source, ("d1", "renamed"))
    stock("rm", f"{source.url}/d2")
    source.write({"d0/f0": b"new", "d0/f1": MANY["d0/f1"]})
    night = backup(source, backups).summary
    assert (night["files_copied"], night["bytes_copied"]) == (1, 3)
    assert len((backups.path / f"manifests/{night['backup']}.jsonl").read_text().splitlines()) <= 8
    assert stamps.items() <= backups.stamps().items()
    assert read_without_drover(backups.path, night["backup"]) == source.read()
    assert backup(source, backups).summary["files_copied"] == 0


def test_changes_that_no_snapshot_diff_shows_are_stored(stock, filled, place):
    source, backups = filled("hdfs", MANY), place("local")
    backup(source, backups)
    stock("truncate", f"{source.url}/d0/f10", size=0)
    stock("append", f"{source.url}/d0/f10", text="xx")
    dfs(source, ["-touch", "-m", "-t", "20200101:000000", "d3/f70"])
    point = back_up(source, backups)
    assert read_without_drover(backups.path, point) == source.read()
    assert rows_of(backups.path, point)["d3/f70"]["mtime"] == stock("tree", source.url)["d3/f70"]["mtime"] * 10**6


def test_a_backup_goes_on_without_its_snapshot_and_moves_no_bytes(stock, filled, place):
    source, backups = filled("hdfs", TREE), place("local")
    backup(source, backups)
    source.tool("dfs", "-deleteSnapshot", source.path, *snapshots(stock, source))
    rename(stock, source, ("d", "moved"))
    dfs(source, ["-setfattr", "-n", "user.a", "-v", "1", "a"])
    night = backup(source, backups).summary
    assert (night["files_copied"], rows_of(backups.path, night["backup"])["a"]["xattrs"]) == (0, "user.a=1")
    assert read_without_drover(backups.path, night["backup"]) == source.read()


@pytest.mark.parametrize("options", [[], long(["--no-snapshot"])])
def test_an_open_file_is_stored_as_far_as_it_can_be_read(judge, filled, place, tmp_path, options):
    source, backups = filled("hdfs", TREE), place("local")
    (tmp_path / "piece").write_bytes(b"flushed")
    for writes, copied in [(True, 6), (False, 0), (True, 1)]:
        if writes:
            judge("open", f"{source.url}/d/log", local=tmp_path / "piece")
        night = backup(source, backups, *options).summary
        assert (night["files_open"], night["files_copied"]) == (1, copied)
        assert read_without_drover(backups.path, night["backup"]) == source.read()
    judge("open", f"{source.url}/d/log", local=tmp_path / "piece")
    judge("close", f"{source.url}/d/log")
    night = backup(source, backups, *options).summary
    assert (night["files_open"], read_without_drover(backups.path, night["backup"])) == (0, source.read())


@pytest.mark.parametrize("store", ["local", "s3"])
def test_a_source_without_snapshots(filled, place, store):
    source, backups = filled(store, TREE | awkward()), place("local")
    first = back_up(source, backups)
    assert read_without_drover(backups.path, first) == source.read()
    if store == "local":
        (source.path / "d").rename(source.path / "moved")
    else:
        source.write({f"moved{path[1:]}": contents for path, contents in TREE.items() if path.startswith("d/")})
        source.remove("d/")
    source.write({"a": b"ALPHA"})
    assert backup(source, backups).summary["files_copied"] == 1
    restore(backups, back := place("hdfs2"))
    assert back.read() == source.read()


def test_a_local_file_that_is_rewritten_under_its_old_size_and_time_is_stored(filled, place):
    source, backups = filled("local", TREE), place("local")
    backup(source, backups)
    before = (source.path / "a").stat()
    source.write({"a": b"ALPHA"})
    os.utime(source.path / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_without_drover(backups.path, back_up(source, backups)) == source.read()


def test_the_recorded_attributes_of_a_copy_are_kept(stock, filled, place):
    source, copied, backups = filled("hdfs", TREE), place("s3"), place("local")
    dfs(source, ["-chown", "-R", "alice:fin", ""], ["-chmod", "600", "d/b"])
    copy("--preserve", source, f"{copied.url}/inner")
    backup(copied, backups)
    restore("--path", "inner", backups, back := place("hdfs2"))
    assert attributes(stock, back) == attributes(stock, source)


def test_filters_choose_what_a_point_holds(filled, place):
    source, backups = filled("local", TREE), place("local")
    assert read_without_drover(backups.path, back_up(source, backups, "--include", "c")) == digests_of(
        {"d/e/c": b"gamma"}
    )
    assert read_without_drover(backups.path, back_up(source, backups)) == source.read()
    assert set(read_without_drover(backups.path, back_up(source, backups, "--exclude", "e/"))) == {
        *("a", "empty", "d/", "d/b", "hollow/")
    }
    assert backup(source, backups, "--include", "nothing", code=1).summary["stopped_by"] == "nothing-selected"
    assert len(ids(backups)) == 3


def test_slips_change_nothing(filled, place, tmp_path):
    source, other, backups = filled("local", TREE), filled("local", {"x": b"1"}), place("local")
    assert backup(source, backups, "--dry-run").summary["files_copied"] == 5
    assert backups.stamps() == {}
    backup(source, backups)
    before = data(source), data(backups)
    assert "holds other things" in backup(backups, source, code=1).err
    assert "--new-source" in backup(other, backups, code=1).err
    assert "lie in one another" in backup(source, f"{source.url}/inner", code=2).err
    assert "No such file" in backup(tmp_path / "missing", backups, code=1).err
    assert "holds no backups" in restore(source, backups, code=1).err
    assert "holds no backups" in prune("--keep-last", "1", source, code=1).err
    assert "--keep-last" in prune(backups, code=2).err
    assert "must not lie in" in restore(backups, f"{backups.url}/data", code=2).err
    assert backup(source, backups, "--dry-run").summary["files_copied"] == 0
    assert (data(source), data(backups)) == before
    assert "holds restore points" in copy("--delete", other, backups, code=1).err
    assert before[1].items() <= data(backups).items()
    backup(other, backups, "--new-source", "--accept-shrink")


def test_sync_refuses_to_keep_what_its_target_cannot(filled, place):
    assert "drover backup" in sync("--keep", "7", filled("hdfs", TREE), target := place("s3"), code=2).err
    assert target.stamps() == {}


def test_an_empty_source(filled, place):
    source, backups = filled("local", {}), place("s3")
    assert "has no files" in backup(source, backups).err
    backup(source, backups)
    verify(backups)
    assert prune("--keep-last", "1", backups).summary["backups"] == 1
    restore(backups, back := place("local"))
    assert (back.path.is_dir(), back.read()) == (True, {})


def test_a_user_who_is_not_the_superuser(stock, filled):
    source, home = filled("hdfs", TREE), filled("hdfs2", {})
    dfs(source, ["-chown", "-R", "bob:bob", ""], ["-chown", "alice", "a"], ["-chmod", "600", "a"])
    dfs(home, ["-chown", "bob:bob", ""])
    backups = f"{home.url}/backups"
    refusal = backup(source, backups, env=BOB, code=1).err
    assert "-allowSnapshot" in refusal and "--no-snapshot" in refusal
    source.tool("dfsadmin", "-allowSnapshot", source.path)
    assert "no restore point was made" in backup(source, backups, env=BOB, code=1).err
    assert snapshots(stock, source) == []
    assert "did not finish" in drover("status", backups, env=BOB, code=1).err
    assert backup(source, backups, "--exclude", "a", env=BOB).summary["files_copied"] == 0
    restore(backups, f"{home.url}/back", env=BOB)
    assert {name[5:]: digest for name, digest in home.read().items() if name.startswith("back/d")} == {
        name: digest for name, digest in source.read().items() if name.startswith("d")
    }
    assert source.url in drover("status", backups, env=BOB).out


def test_a_shrink_is_reported_and_protected(filled, place):
    source, backups = filled("local", MANY), place("local")
    good = back_up(source, backups)
    for folder in ("d0", "d1", "d2"):
        source.remove(folder)
    for _ in range(2):
        night = backup(source, backups, code=1)
        assert f"20 of the 80 files that it had in backup {good}" in night.err and night.summary["shrinks"] == 1
    assert "--backup" in restore(backups, place("local"), code=1).err
    assert "last before a shrink" in prune("--keep-last", "1", backups).err
    assert ids(backups) == [good, night.summary["backup"]]
    assert read_without_drover(backups.path, good) == digests_of(MANY)
    backup(source, backups, "--accept-shrink")
    last = back_up(source, backups)
    assert prune("--keep-last", "1", "--accept-shrink", backups).summary["files_deleted"] == 60
    assert (ids(backups), os.listdir(backups.path / "points")) == ([last], [f"{last}.json"])


def test_files_that_are_all_replaced_under_new_names_are_a_shrink_once(filled, place):
    source, backups = filled("local", MANY), place("local")
    backup(source, backups)
    source.write({f"{path}.locked": noise(9, path) for path in MANY})
    for path in MANY:
        source.remove(path)
    assert "lost 80 of the 80" in backup(source, backups, code=1).err
    backup(source, backups)
    assert [point["held"] for point in listed(backups)] == [True, False, False]


def test_stored_files_that_are_lost_or_damaged_are_stored_again(filled, place):
    source, backups = filled("local", TREE), place("local")
    first = back_up(source, backups)
    backups.remove(f"data/{first}/d/e")
    assert backup(source, backups).summary["files_copied"] == 2
    backups.write({f"data/{first}/a": flipped(TREE["a"])})
    assert set(verify(backups, code=3).events("difference")) >= {
        ("checksum", f"{first}/a"),
        ("missing", f"{first}/d/e/c"),
    }
    assert read_without_drover(backups.path, back_up(source, backups, "--check")) == source.read()
    prune("--keep-last", "1", backups)
    verify(backups)


DAMAGES = {
    "flipped": lambda path: path.write_bytes(flipped(path.read_bytes())),
    "cut": lambda path: path.write_bytes(b"".join(path.read_bytes().splitlines(True)[:-1])),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["manifests/{}.jsonl", "points/{}.json"])
def test_a_damaged_manifest_or_record_is_named_and_changes_nothing(filled, place, name, damage):
    source, backups, back = filled("local", MANY), place("local"), place("local")
    first = back_up(source, backups)
    source.write({"new": b"1"})
    name = name.format(back_up(source, backups))
    DAMAGES[damage](backups.path / name)
    before = data(backups)
    assert name in backup(source, backups, code=1).err
    assert name in restore(backups, back, code=1).err
    assert name in prune("--keep-last", "1", backups, code=1).err
    assert name in verify(backups, code=1).err
    assert (data(backups), back.stamps()) == (before, {})
    restore("--backup", first, backups, back)
    assert data(back) == digests_of(MANY)
    assert read_without_drover(backups.path, back_up(source, backups, "--full")) == source.read()


def test_a_bucket_under_object_lock(minio, filled, place):
    source, bucket = filled("local", TREE), f"locked-{uuid.uuid4().hex[:8]}"
    minio.create_bucket(Bucket=bucket, ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    minio.put_object_lock_configuration(
        Bucket=bucket, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    for night in range(3):
        source.write({"a": noise(KIB, night)})
        backup(source, f"s3://{bucket}")
    prune("--keep-last", "2", f"s3://{bucket}")
    restore(f"s3://{bucket}", back := place("local"))
    assert data(back) == source.read()
    keys = [row["Key"] for row in minio.list_object_versions(Bucket=bucket)["Versions"] if ".drover" not in row["Key"]]
    assert len(keys) == len(set(keys))


def test_a_jobs_file_backs_up_prunes_and_alerts_a_shrink(filled, place, tmp_path):
    source, backups = filled("local", MANY), place("local")
    text = f"""[settings]
metrics = {tmp_path}/jobs.prom
alert-command = tee -a {tmp_path}/alerts
[files]
command = backup {source.url} --to {backups.url}
every = 1d
[old]
command = prune {backups.url} --keep-last 1
after = files
"""
    jobs = Jobs(tmp_path, text)
    assert jobs.outcomes() == [("files", "done"), ("old", "done")]
    assert jobs.status()["files"]["bytes"] == sum(map(len, MANY.values()))
    assert 'name="files"' in (tmp_path / "jobs.prom").read_text()
    shutil.rmtree(source.path)
    source.write({})
    jobs.run(now="+25h", code=1)
    assert "shrunk" in (tmp_path / "alerts").read_text()


def test_a_report_names_each_file_as_it_is_stored(filled, place, tmp_path):
    source, backups = filled("local", TREE), place("local")
    backup(source, backups)
    source.write({"a": b"other", "skip.tmp": b"1"})
    point = back_up(source, backups, "--report", tmp_path / "night.jsonl", "--exclude", "*.tmp")
    rows = [row for line in (tmp_path / "night.jsonl").read_text().splitlines() if "path" in (row := json.loads(line))]
    wanted = {row["data"] for row in rows_of(backups.path, point).values() if "data" in row}
    assert {row["path"] for row in rows} == wanted | {"skip.tmp"}
    assert verify("--against", tmp_path / "night.jsonl", f"{backups.url}/data").summary["files_equal"] == 5


def test_the_sample_of_version_1_opens(place, tmp_path):
    shutil.copytree(SAMPLES / "backups-1", backups := tmp_path / "backups")
    first, second = ids(backups)
    restore("--preserve=mode,times", "--backup", first, backups, old := place("local"))
    restore("--preserve=mode,times", backups, new := place("local"))
    assert (data(old), data(new)) == (read_without_drover(backups, first), read_without_drover(backups, second))
    assert ((old.path / "d/e/c").read_bytes(), (new.path / "moved/c").read_bytes()) == (b"gamma", b"gamma")
    verify(backups)
