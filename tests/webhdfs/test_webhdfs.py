"""WebHDFS on real clusters, judged by the stock client over RPC."""

import contextlib
import getpass

import pytest

from backup.tools import back_up, prune, restore
from defaults.tools import attributes, dfs
from lab import httpfs, s3
from lab.hdfs import HA, ZONE_KEY
from lab.places import HdfsPlace, digests_of
from lab.process import down
from snapshots.tools import rename, snapshots, sync
from support.doctor import doctor, not_ok
from support.run import copy, drover, killed_copy, stopped_drover, verify
from support.trees import KIB, MIB, SMALL_PARTS, awkward, flipped, noise, simple
from support.web_gateway import PASSWORD, WebGateway, web
from test_programs import SEED, assert_all_pass

long = pytest.mark.long
TREE = simple() | {"blocks": noise(3 * MIB + 7), "a, b/parts": noise(6 * MIB), "d/parts": noise(6 * MIB, 1)}


@pytest.fixture
def gateway(first):
    with contextlib.closing(WebGateway(first.port, getpass.getuser())) as made:
        yield made


@long
def test_storage_conformance(place):
    root = place("hdfs")
    assert_all_pass(drover(SEED, web(root), program="tests/programs-conformance"))
    assert root.litter() == []


@pytest.mark.parametrize("tree", [TREE, pytest.param(awkward(), marks=long)], ids=["sizes", "names"])
def test_a_tree_goes_in_and_out(filled, place, tree):
    source, there, back = filled("local", tree), place("hdfs"), place("local")
    summary = copy(*SMALL_PARTS, source, web(there)).summary
    assert (there.read(), there.litter(), summary["files_unverified"]) == (digests_of(tree), [], 0)
    assert copy(*SMALL_PARTS, source, web(there)).summary["files_copied"] == 0
    assert copy(*SMALL_PARTS, web(there), back).summary["files_unverified"] == 0
    assert back.read() == digests_of(tree)
    assert "the same" in copy(there, web(there), code=2).err


def test_any_layout_of_blocks_and_chunks_is_verified(filled, place):
    pieces = [noise(MIB + 100), noise(777), noise(5 * MIB + 3)]
    source = filled("hdfs", {f"joined{i or ''}": piece for i, piece in enumerate(pieces)}, block=MIB)
    source.tool("dfs", "-concat", *(f"{source.path}/joined{i}" for i in ("", 1, 2)))
    source.write({"other": noise(MIB)}, sum="CRC32", chunk=4096)
    target = place("hdfs")
    assert copy(*SMALL_PARTS, web(source), target).summary["files_unverified"] == 0
    assert target.read() == digests_of({"joined": b"".join(pieces), "other": noise(MIB)})


def test_damage_on_the_way_is_found_in_both_directions(filled, place, gateway):
    tree = {"f": noise(700 * KIB)}
    source, there, back = filled("local", tree), place("hdfs"), place("local")
    url = gateway.url + there.path

    def only_data(change):
        """The lock file passes."""

        def fault(data):
            if len(data) > KIB:
                return change(data)
            gateway.faults["to CREATE"].insert(0, fault)
            return data

        return fault

    gateway.faults["to CREATE"] = [only_data(flipped), only_data(lambda data: data[:-512])]
    gateway.faults["from RENAME"] = [lambda _: None]
    copy(*gateway.options, source, url, env=gateway.env)
    assert (there.read(), there.litter(), any(gateway.faults.values())) == (digests_of(tree), [], False)
    gateway.faults["from OPEN"] = [flipped, lambda data: data[:-1], lambda _: None]
    copy(*gateway.options, url, back, env=gateway.env)
    assert (back.read(), gateway.faults["from OPEN"]) == (digests_of(tree), [])
    gateway.faults["from OPEN"] = [flipped] * 99
    assert "checksum mismatch" in copy(*gateway.options, url, (never := place("local")), env=gateway.env, code=1).err
    assert never.read() == {}


@long
def test_a_gateway_with_tls_and_its_mistakes(filled, place, first):
    s3.up_tls()
    source, target = filled("hdfs", simple()), place("local")
    with contextlib.closing(WebGateway(first.port, getpass.getuser(), s3.CERTS)) as gateway:
        url, trust = gateway.url + source.path, f"-Dssl.client.truststore.location={s3.AUTHORITY}"
        assert PASSWORD not in copy(*gateway.options, trust, "--verbose", url, target, env=gateway.env).err
        assert target.read() == source.read()
        assert "truststore" in copy(*gateway.options, url, target, env=gateway.env, code=1).err
        wrong = {"DROVER_WEBHDFS_PASSWORD": "wrong"}
        assert "refuses the login" in copy(*gateway.options, trust, url, target, env=wrong, code=1).err
        lost = copy(gateway.options[1], trust, "--delete", url, target, env=gateway.env, code=1)
        assert "gateway.path" in lost.err and lost.summary["stopped_by"] != "no-source"
    assert "only with TLS" in copy(*gateway.options, "webhdfs://far.invalid/a", target, env=gateway.env, code=2).err


@long
def test_a_killed_upload_goes_on_from_its_checked_parts(filled, place):
    source, target = filled("local", {"f": noise(11 * MIB)}), place("hdfs")
    killed_copy(*SMALL_PARTS, "--workers", "1", source, web(target), at="part-done@2")
    assert copy(*SMALL_PARTS, source, web(target)).summary["bytes_resumed"] == 10 * MIB
    assert (target.read(), target.litter()) == (source.read(), [])


def test_an_open_file_is_copied_as_far_as_it_can_be_read(stock, filled, place):
    source, target = filled("hdfs", {}), place("local")
    stock("open", f"{source.url}/log", size=100 * KIB, text="a")
    for _ in range(2):
        assert copy(web(source), target).summary["files_open"] == 1
        assert target.read() == source.read()
    assert copy("--move", web(source), target, code=1).summary["files_deleted"] == 0


@long
def test_sync_with_all_attributes_through_one_port(stock, filled, place, gateway):
    source, target = filled("hdfs", {"a/one": b"1", "b/two": b"22", "gone/x": b"x"}), place("hdfs")
    dfs(
        source,
        ("-setfacl", "-m", "user:bob:r-x,default:group:audit:r--", "a"),
        ("-setfattr", "-n", "user.tint", "-v", "0x00ff2b", "a/one"),
        ("-setfattr", "-n", "user.bare", "a/one"),
        ("-chown", "alice:staff", "b/two"),
        ("-chmod", "1750", "b"),
    )
    source.tool("dfsadmin", "-setQuota", "9", f"{source.path}/b")
    source.tool("storagepolicies", "-setStoragePolicy", "-path", f"{source.path}/b", "-policy", "WARM")
    run = ["--preserve", *gateway.options, gateway.url + source.path, gateway.url + target.path]
    sync(*run, env=gateway.env)
    rename(stock, source, ("a", "b/c"))
    source.remove("gone")
    source.write({"new": b"3"})
    summary = sync(*run, env=gateway.env).summary
    assert (summary["files_copied"], summary["renamed"], target.read()) == (1, 1, source.read())
    theirs, ours = attributes(stock, source), attributes(stock, target)
    assert ours | {"data": ours["data"] | {"mtime": theirs["data"]["mtime"]}} == theirs  # a snapshot sets its root's
    sync("--finish", *run, env=gateway.env)
    assert snapshots(stock, source) is None
    verify("--preserve", source, target)


@pytest.mark.parametrize("holder_is_on_web", [True, pytest.param(False, marks=long)])
def test_a_lock_holds_against_both_protocols(filled, place, holder_is_on_web):
    source, target = filled("hdfs", {"a": b"1"}), place("hdfs")
    with stopped_drover("sync", source, web(target) if holder_is_on_web else target, at="copied") as holder:
        for url in (web(target), target):
            assert f"process {holder.child.pid}" in sync(source, url, code=4).err
    sync(source, target if holder_is_on_web else web(target))
    assert target.read() == source.read()


@long
def test_other_commands_and_users(filled, place, stand_in, closed_port):
    source, target = filled("hdfs", {"d/f": b"alpha", "private/f": b""}), place("hdfs")
    assert drover("dfs", "-cat", f"{web(source)}/d/f").out == "alpha"
    assert not_ok(doctor(web(source))) == {"checksums": "warning", "snapshots": "skipped"}
    copy("--yarn", "--codec", "gz", web(source), web(target), env=stand_in.env)
    assert target.tool("dfs", "-text", f"{target.path}/d/f.gz") == "alpha"
    dfs(source, ("-chmod", "700", "private"))
    denied = copy(web(source), place("local"), env={"HADOOP_USER_NAME": "guest"}, code=1)
    assert denied.events("error") == [(None, "private")] and "user=guest" in denied.err
    assert "HDFS" in copy("--delete", "--trash", place("local"), web(target), code=2).err
    dead = f"webhdfs://127.0.0.1:{closed_port}/a"
    assert "connect" in copy("-Ddfs.http.client.retry.max.attempts=1", dead, place("local"), code=1).err


@long
def test_a_failover_erasure_coding_and_a_zone(judge, filled, place):
    HA.up()
    there, env = HdfsPlace(judge, HA), {"HADOOP_CONF_DIR": HA.conf}
    there.write({"striped/": None, "zone/": None})
    there.tool("ec", "-enablePolicy", "-policy", "XOR-2-1-1024k")
    there.tool("ec", "-setPolicy", "-path", f"{there.path}/striped", "-policy", "XOR-2-1-1024k")
    there.tool("crypto", "-createZone", "-keyName", ZONE_KEY, "-path", f"{there.path}/zone")
    source, url = filled("local", {"striped/f": noise(3 * MIB), "plain": b"1"}), f"webhdfs://{HA.name}{there.path}"
    with stopped_drover("copy", source, url, at="prepared", env=env) as running:
        active = HA.active()
        HA.haadmin("-transitionToStandby", active)
        HA.haadmin("-transitionToActive", next(role for role in HA.ports if role != active))
        running.finish()
    back = place("local")
    assert copy("--exclude", "zone", url, back, env=env).summary["files_unverified"] == 1
    assert back.read() == source.read()
    assert "plain text" in copy(f"{url}/zone", place("local"), env=env, code=1).err


@long
def test_httpfs(judge, filled, place):
    httpfs.up()
    try:
        source, there, back = filled("local", TREE), HdfsPlace(judge, httpfs.CLUSTER), place("local")
        url = f"webhdfs://127.0.0.1:{httpfs.PORT}{there.path}"
        copy(*SMALL_PARTS, source, url)
        assert (there.read(), there.litter()) == (source.read(), [])
        assert sync("--preserve", url, back).summary["files_unverified"] == 0
        there.write({"new": b"1"})
        assert (sync(url, back).summary["files_copied"], back.read()) == (1, there.read())
        source.write({"a": b"changed"})
        assert "HttpFS cannot replace" in copy(source, url, code=1).err
        assert (there.read(), there.litter()) == (back.read(), [])
    finally:
        down("httpfs")


@long
def test_backups_of_files_go_through_it_both_ways(filled, place):
    source, backups, back = filled("hdfs", {"a": b"1", "d/b": b"22", "d/c": b"3"}), place("hdfs"), place("hdfs")
    back_up(web(source), web(backups))
    source.write({"a": b"changed"})
    back_up(web(source), web(backups))
    assert prune(web(backups), "--keep-last=1").summary["files_deleted"] > 0
    verify(web(backups))
    restore(web(backups), web(back))
    assert back.read() == source.read()


@long
def test_hadoop_2(filled, place):
    source, there, back = filled("local", TREE), place("old"), place("local")
    assert copy(*SMALL_PARTS, source, web(there)).summary["files_unverified"] == 0
    assert (there.read(), there.litter()) == (source.read(), [])
    assert copy(web(there), back).summary["files_unverified"] == 0
    assert back.read() == source.read()
