"""`drover assess`, and doctor's check of snapshots."""

import pytest

from defaults.tools import dfs
from lab.hdfs import HA, ZONE_KEY
from lab.places import HdfsPlace
from support.doctor import doctor
from support.reports import Page
from support.run import clock, copy, drover
from support.trees import KIB, MIB, noise

TREE = {"a/empty": b"", "a/b/one": b"1", "a/b/two": noise(4 * KIB), "a-b/big": noise(11 * MIB), "hollow/": None}
BYTES = 1 + 4 * KIB + 11 * MIB
GUEST = {"HADOOP_USER_NAME": "guest"}


def assess(*args, **options):
    result = drover("assess", "--json", *args, **options)
    result.named = lambda name, *keys: [tuple(map(line.get, keys)) for line in result.lines if line.get("name") == name]
    return result


@pytest.mark.parametrize("store", ["local", pytest.param("hdfs", marks=pytest.mark.long), "s3"])
def test_counts_sizes_and_the_largest_directories(filled, place, store):
    source, target = filled(store, TREE), place("local")
    result = assess(source, target)
    assert [result.summary[key] for key in ("files", "bytes", "directories")] == [4, BYTES, 4]
    sizes = [row for row in result.named("sizes", "from", "below", "files", "bytes") if row[2]]
    assert sizes == [(0, 1, 1, 0), (1, 4 * KIB, 1, 1), (4 * KIB, 128 * KIB, 1, 4 * KIB), (MIB, 16 * MIB, 1, 11 * MIB)]
    largest = [("a-b", 1, 11 * MIB), ("a", 3, 4 * KIB + 1), ("a/b", 2, 4 * KIB + 1), ("hollow", 0, 0)]
    assert result.named("directory", "path", "files", "bytes") == largest
    assert result.summary["estimated_seconds"] > 0 and 11 * MIB < result.summary["bytes_sampled"] < 12 * MIB
    assert assess("--exclude", "b/", "--sample", "0", source).summary["files"] == 2
    assert assess("--sample", "1M", f"{source.url}/a-b/big").summary["bytes_sampled"] == MIB
    assert assess(f"{source.url}/hollow").summary["files"] == 0
    assert assess(f"{source.url}/absent", code=1).summary["stopped_by"] == "no-source"
    assert target.stamps() == {}


def test_the_time_follows_the_bandwidth_and_then_no_file_is_read(filled, proxy):
    source = filled("s3", TREE)
    assert assess("--bandwidth", "1k", source, env=proxy.env).summary["estimated_seconds"] == pytest.approx(BYTES / KIB)
    assert proxy.count("get") == 0
    local = assess("--bandwidth", "02:00=1k 03:00=2k", filled("local", TREE), env=clock("2026-01-15 02:00"))
    assert local.summary["estimated_seconds"] == pytest.approx(3600 + (BYTES - 3600 * KIB) / (2 * KIB))


def test_the_requests_are_about_those_of_the_copy(filled, place, proxy):
    source, target = filled("local", TREE | {f"small/{i}": b"1" for i in range(100)}), place("s3")
    estimate = assess("--sample", "0", source, target).summary["destination_requests"]
    copy(source, target, env=proxy.env)
    assert abs(estimate - len(proxy.requests)) <= 10


@pytest.mark.parametrize(("store", "refused"), [("hdfs", {"a:b", ".snapshot", "\ufffd"}), ("s3", {"\ufffd", "deep"})])
def test_the_names_that_it_refuses_are_those_that_a_copy_fails(filled, place, store, refused):
    deep = "/".join(["d" * 200] * 5) + "/" + "f" * 100
    source = filled("local", dict.fromkeys(["a:b", ".snapshot", "\udcff", deep, "fine"], b"1"))
    target = place(store)
    found = {path for _, path in assess("--sample", "0", source, target, code=3).events("difference")}
    assert found == {deep if path == "deep" else path for path in refused}
    assert {path for _, path in copy(source, target, code=1).events("error")} == found


def test_what_a_cluster_has_beyond_files(stock, filled, tmp_path):
    source = filled("hdfs", {"acl/f": b"1", "quota/f": b"1", "snapped/f": b"1", "private/f": b"1"})
    dfs(source, ("-setfacl", "-m", "user:bob:r--", "acl/f"), ("-chmod", "700", "private"))
    source.tool("dfsadmin", "-setQuota", "9", f"{source.path}/quota")
    source.tool("dfsadmin", "-allowSnapshot", f"{source.path}/snapped")
    dfs(source, ("-createSnapshot", "snapped"))
    stock("open", f"{source.url}/log", text="a")
    result = assess("--report", tmp_path / "r.html", source)
    assert result.named("example", "feature", "path", "detail") == [
        ("open_files", "log", None),
        ("acls", "acl/f", None),
        ("quotas", "quota", "names=9"),
        ("snapshottable", "snapped", "1 taken"),
    ]
    assert (result.summary["snapshots"], result.summary["zones"]) == (1, 0)
    assert "Directories with a quota: 1" in Page(tmp_path / "r.html").text
    assert assess(source, env=GUEST, code=1).events("error") == [(None, "private")]


@pytest.mark.long
def test_zones_and_erasure_coding(judge, place):
    HA.up()
    source = HdfsPlace(judge, HA)
    source.write({"zone/": None, "striped/": None})
    source.tool("crypto", "-createZone", "-keyName", ZONE_KEY, "-path", f"{source.path}/zone")
    source.tool("ec", "-enablePolicy", "-policy", "XOR-2-1-1024k")
    source.tool("ec", "-setPolicy", "-path", f"{source.path}/striped", "-policy", "XOR-2-1-1024k")
    source.write({"zone/inner/": None, "striped/f": b"1"})
    result = assess("--sample", "0", source, place("local"), env={"HADOOP_CONF_DIR": HA.conf}, code=3)
    examples = [("zones", "zone", None), ("erasure_coded_files", "striped/f", "XOR-2-1-1024k")]
    assert result.named("example", "feature", "path", "detail") == examples
    assert result.events("difference") == [("refused", "zone/")]


def test_doctor_says_what_sync_will_find(filled, place):
    source = filled("hdfs", {"d/f": b"1"})

    def agree(path, env):
        check = doctor("--read-only", source.url + path, env=env)["snapshots"]
        code = drover("sync", source.url + path, place("local"), env=env, code=None).code
        assert (check["verdict"], code) in (("ok", 0), ("warning", 1)), check
        return f"{check['detail']}; {check['cure']}"

    assert "-allowSnapshot" in agree("/d", GUEST)
    assert "may allow them" in agree("/d", {})
    assert "only the owner" in agree("/d", GUEST)
    assert "/d is snapshottable" in agree("", {})
    dfs(source, ("-chown", "-R", "guest", "d"))
    assert "may take snapshots" in agree("/d", GUEST)
