"""export-snapshot, judged by HBase's clone and by stock ExportSnapshot."""

import shutil
import time

import pytest

from hbase.tables import Table, hbase, killed, new_name, offline, put, stopped, store_files
from lab.hbase import HBASE
from lab.process import wait_for
from support.hdfs_proxy import take_varint
from support.marks import long_except
from support.reports import read_jsonl
from support.run import SAMPLES, drover

ROOT = HBASE.root_directory
SAMPLE = SAMPLES / "hbase/snapshot"


def url(place):
    return getattr(place, "url", None) or f"file://{place}"


def words(name, source, target, *more):
    return ("export-snapshot", "--snapshot", name, "--copy-from", url(source), "--copy-to", url(target), *more)


def export(*args, **options):
    return hbase(*words(*args), **options)


def snapshot_of(table, **more):
    table("snapshot", name=(name := new_name()), **more)
    return name


def clone(client, name):
    table = Table(client)
    table("clone", name=name)
    return table


def archive(root):
    return {name: path.read_bytes() for name, path in store_files(root / "archive/data").items()}


def forget(table, name):
    """Leaves HBase without any file of the table."""
    table("delete_snapshot", name=name)
    table("drop")
    wait_for(lambda: table("clean") or not store_files_of(table), "the cleaner")


def store_files_of(table):
    return [name for name in store_files(ROOT / "archive/data") if table.name in name]


def test_links_references_and_mob_files_are_those_of_the_stock_tool(client, tangled, tmp_path):
    name, ours, theirs = snapshot_of(tangled), tmp_path / "ours", tmp_path / "theirs"
    stock_class = ("hbase", "org.apache.hadoop.hbase.snapshot.ExportSnapshot")
    drover(*stock_class, "-snapshot", name, "-copy-to", url(ours), "-mappers", 2, env={"HBASE_CONF_DIR": HBASE.conf})
    client.tool("ExportSnapshot", "--no-checksum-verify", "--snapshot", name, "--copy-to", url(theirs), "--mappers", 1)
    assert archive(ours) == archive(theirs) and len({path.split("/")[1] for path in archive(ours)}) == 2
    assert sorted(path.name for path in ours.iterdir()) == [".hbase-snapshot", "archive"]
    for file in (".snapshotinfo", "data.manifest"):
        assert len({(root / ".hbase-snapshot" / name / file).read_bytes() for root in (ours, theirs)}) == 1

    export(name, theirs, ROOT, "--target", by_us := new_name())
    client.tool(
        "ExportSnapshot",
        "--no-checksum-verify",
        "--snapshot",
        name,
        "--copy-from",
        url(ours),
        "--copy-to",
        url(ROOT),
        "--target",
        by_stock := new_name(),
    )
    assert clone(client, by_us).cells() == clone(client, by_stock).cells() == tangled.cells()


@pytest.mark.parametrize("store", long_except(["s3", "hdfs"], "s3"))
def test_a_snapshot_comes_back_from_another_store_though_the_cleaner_runs(client, new_table, place, store):
    table, away = new_table(splits=["m"]).write(put("a"), put("z"), put("b", column="g:q")), place(store)
    name, cells = snapshot_of(table), table.cells()
    assert export(name, ROOT, away).summary["files_copied"] == 3
    again = export(name, ROOT, away).summary
    assert (again["files_copied"], again["files_skipped"]) == (0, 3)
    assert len([path for path, digest in away.read().items() if digest]) == 5 and away.litter() == []
    forget(table, name)

    for at in ("prepared", "hbase-archived"):
        with stopped(*words(name, away, ROOT), at=at):
            table("clean")
            assert name not in table("snapshots")
    assert export(name, away, ROOT).summary["files_skipped"] == 3
    assert clone(client, name).cells() == cells and not (ROOT / ".drover-export").exists()


@pytest.mark.parametrize("at", long_except(["hbase-located", "opened"], "opened"))
def test_files_that_a_compaction_archives_meanwhile_are_followed(client, new_table, tmp_path, at):
    table = new_table({"f": {}})
    for row in "ab":
        table.write(put(row))("flush")
    name = snapshot_of(table)
    with stopped(*words(name, ROOT, tmp_path / "out", "--workers=1"), at=at) as run:
        table("compact")
        wait_for(lambda: len(store_files_of(table)) == 2, "the archived files")
        summary = run.finish().summary
    assert (summary["files_copied"], summary["files_failed"], summary["errors"]) == (2, 0, 0)
    assert archive(tmp_path / "out") == {
        path: (ROOT / "archive/data" / path).read_bytes() for path in store_files_of(table)
    }


def test_overwrite_keeps_the_old_snapshot_until_the_new_one_is_whole(client, varied, tmp_path):
    out, name = tmp_path / "out", snapshot_of(varied)
    export("orders-1", SAMPLE, out, "--target", name)
    manifest = out / ".hbase-snapshot" / name / "data.manifest"
    old, old_files = manifest.read_bytes(), archive(out)
    assert "--overwrite" in export(name, ROOT, out, code=1).err
    killed(*words(name, ROOT, out, "--overwrite"), at="hbase-archived")
    assert manifest.read_bytes() == old and old_files.items() <= archive(out).items()
    export(name, ROOT, out, "--overwrite")
    assert manifest.read_bytes() == (ROOT / ".hbase-snapshot" / name / "data.manifest").read_bytes()


def test_a_killed_export_goes_on_from_its_finished_files(tmp_path):
    arguments = words("orders-1", SAMPLE, out := tmp_path / "out", "--workers=1")
    killed(*arguments, at="prepared@2")
    assert not (out / ".hbase-snapshot/orders-1").exists() and not (out / "archive").exists()
    assert offline(*arguments, "--report", tmp_path / "r.jsonl").summary["files_skipped"] == 1
    assert archive(out) == archive(SAMPLE)
    assert set(read_jsonl(tmp_path / "r.jsonl").of("file")) == {f"archive/data/{path}" for path in archive(out)}


@pytest.mark.parametrize("damage", ["cut file", "missing file", "cut manifest", "manifest without a region"])
def test_damage_is_named_and_nothing_is_exported(tmp_path, damage):
    source = shutil.copytree(SAMPLE, tmp_path / "source")
    manifest = source / ".hbase-snapshot/orders-1/data.manifest"
    victim = manifest if "manifest" in damage else max(store_files(source / "archive/data").values())
    data = victim.read_bytes()
    if damage == "missing file":
        victim.unlink()
    else:
        victim.write_bytes(data[: start_of_last_field(data) if "without" in damage else -1])
    assert victim.name in offline(*words("orders-1", source, tmp_path / "out"), code=1).err
    assert not (tmp_path / "out").exists()


def start_of_last_field(message):
    at = last = 0
    while at < len(message):
        last = at
        length, at = take_varint(message, at + 1)
        at += length
    return last


def test_a_copy_that_differs_is_replaced(tmp_path):
    offline(*(arguments := words("orders-1", SAMPLE, tmp_path / "out")))
    victim = max(store_files(tmp_path / "out/archive/data").values())
    victim.write_bytes(victim.read_bytes()[::-1])
    assert offline(*arguments, "--no-checksum-verify").summary["files_copied"] == 0
    assert offline(*arguments).summary["files_copied"] == 1 and archive(tmp_path / "out") == archive(SAMPLE)


def test_the_copy_is_as_closed_as_the_root_and_belongs_to_the_hbase_there(tmp_path):
    source, out = shutil.copytree(SAMPLE, tmp_path / "source"), tmp_path / "out"
    source.chmod(0o700)
    (out / "archive/data").mkdir(parents=True)
    (out / "hbase.id").touch()
    shutil.chown(out / "hbase.id", "nobody")
    offline(*words("orders-1", source, out))
    made = [*(out / "archive/data").rglob("*"), *(out / ".hbase-snapshot/orders-1").iterdir()]
    assert {(path.owner(), path.stat().st_mode & 0o77) for path in made} == {("nobody", 0)}

    offline(
        *words(
            "orders-1", source, other := tmp_path / "other", "-chuser", "daemon", "-chgroup", "daemon", "-chmod", 640
        )
    )
    files = [path for path in other.rglob("*") if path.is_file()]
    assert {(path.owner(), path.group(), path.stat().st_mode & 0o777) for path in files} == {
        ("daemon", "daemon", 0o640)
    }


@pytest.mark.long
def test_an_expired_snapshot_needs_reset_ttl(client, varied, tmp_path):
    name = snapshot_of(varied, ttl=3)
    expires = time.time() + 3
    export(name, ROOT, tmp_path / "a", "--no-source-verify")
    wait_for(lambda: time.time() > expires, "the TTL")
    assert "--reset-ttl" in export(name, tmp_path / "a", tmp_path / "b", code=1).err
    export(name, tmp_path / "a", ROOT, "--reset-ttl", "--target", renewed := new_name())
    assert clone(client, renewed).cells() == varied.cells()


def test_tasks_on_yarn_copy_the_files(stand_in, place):
    (out := place("hdfs")).write(
        {f"archive/data/{path}": data[::-1] for path, data in sorted(archive(SAMPLE).items())[:1]}
    )
    run = offline(*words("orders-1", SAMPLE, out, "--yarn", "--mappers=2"), env=stand_in.env)
    assert (run.summary["files_copied"], run.summary["errors"]) == (3, 0)
    assert stand_in.jobs and {path for path, digest in out.read().items() if digest and path[0] != "."} == {
        f"archive/data/{path}" for path in archive(SAMPLE)
    }


def test_slips_are_refused_and_a_dry_run_writes_nothing(tmp_path, place):
    source, out = shutil.copytree(SAMPLE, tmp_path / "source"), tmp_path / "out"
    assert "source's root" in offline(*words("orders-1", source, source, "--target=x"), code=1).err
    assert "list_snapshots" in offline(*words("orders-1", out, source), code=1).err
    assert "not a snapshot's name" in drover("hbase", *words("orders-1", source, out, "--target=../x"), code=1).err
    assert "no owners" in offline(*words("orders-1", source, place("s3"), "--chuser=hbase"), code=1).err
    assert offline(*words("orders-1", source, out, "--dry-run")).summary["files_copied"] == len(archive(SAMPLE))
    assert not out.exists()


def test_a_user_who_is_not_the_superuser_exports_with_a_warning(place):
    (out := place("hdfs")).write({"hbase.id": b""})
    out.tool("dfs", "-chmod", "-R", "777", out.url.rpartition("/")[0])
    run = offline(*words("orders-1", SAMPLE, out), env={"HADOOP_USER_NAME": "etl"})
    assert run.summary["files_copied"] == 3 and "who must be able to write there" in run.err
    assert out.read()[".hbase-snapshot/orders-1/data.manifest"]
