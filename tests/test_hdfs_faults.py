"""A highly available cluster with block tokens and five DataNodes, some of which is always failing."""

import gzip
import os
import re
import signal
import time

import pytest

from lab.hdfs import DATA, HA, ZONE_KEY
from lab.places import HdfsPlace, digests_of
from lab.process import down, running, wait_for
from support import trees
from support.doctor import doctor
from support.marks import long_except
from support.run import copy, drover, stopped_copy, verify
from support.trees import KIB, MIB, PLAINTEXT, SMALL_PARTS, flipped, noise
from test_hdfs import write_open

CONF = {"HADOOP_CONF_DIR": HA.conf}
POLICIES = {"rs": "RS-3-2-1024k", "xor": "XOR-2-1-1024k"}


@pytest.fixture(scope="module", autouse=True)
def prepared(judge):
    HA.up()
    for name, policy in POLICIES.items():
        judge.tool(HA.url, "dfs", "-mkdir", "-p", f"/{name}")
        judge.tool(HA.url, "ec", "-enablePolicy", "-policy", policy)
        judge.tool(HA.url, "ec", "-setPolicy", "-path", f"/{name}", "-policy", policy)


@pytest.fixture
def ha(judge):
    """Makes places on the cluster, which is whole at the start of each test."""
    HA.up()

    def make(tree=None, under="tests", **options):
        made = HdfsPlace(judge, HA, f"/{under}")
        if tree is not None:
            made.write(tree, **options)
        return made

    return make


def kill_datanodes(*ports):
    assert ports, "no DataNode was chosen"
    down(*(f"ha.datanode{port - HA.port - DATA}" for port in ports))


def replicas_of(judge, url, count, block=0):
    """A file is closed before the NameNode has heard of all its replicas, or of all its units if it is striped."""

    def known():
        return judge("blocks", url)[block]["replicas"]

    wait_for(lambda: len(known()) >= count, "the NameNode does not learn of every replica")
    return known()


def units_of(judge, url, count=5):
    return {replica["unit"]: replica for replica in replicas_of(judge, url, count)}


def rot(replica, at=None):
    file = HA.replica_file(replica["port"], replica["id"])
    file.write_bytes(flipped(file.read_bytes(), at))


def standby():
    return next(role for role in HA.ports if role != HA.active())


def test_doctor_finds_the_active_namenode_and_every_datanode(ha):
    checks = doctor(ha({"a": b"1"}), env=CONF)
    assert f":{HA.ports[HA.active()]}," in checks["login"]["detail"]
    assert checks["datanodes"]["detail"] == "all 5 live DataNodes"


def test_a_name_service_from_definitions_with_three_namenodes(ha, filled):
    source, destination = filled("local", trees.simple()), ha()
    ports = [1, HA.ports[standby()], HA.ports[HA.active()]]
    settings = [f"-Ddfs.namenode.rpc-address.ns.n{i}=127.0.0.1:{port}" for i, port in enumerate(ports)]
    copy("-Ddfs.ha.namenodes.ns=n0, n1,n2", *settings, source, f"hdfs://ns{destination.path}")
    assert destination.read() == source.read()
    assert destination.inodes()["a"]["replication"] == 3


@pytest.mark.parametrize("fault", long_except(["failover", "kill"], "kill"))
def test_a_copy_goes_on_when_the_active_namenode_changes(ha, judge, fault):
    tree = {**{f"f{i}": noise(1000, i) for i in range(60)}, "big": noise(12 * MIB)}
    source, destination, old, new = ha(tree, block=MIB), ha(), HA.active(), standby()
    with stopped_copy(
        "--workers", "16", "--verbose", *SMALL_PARTS, source, destination, at="wrote@20", env=CONF
    ) as run:
        down(f"ha.{old}") if fault == "kill" else judge.tool(HA.url, "haadmin", "-transitionToStandby", old)
        run.go_on()
        time.sleep(3)  # with no active NameNode
        judge.tool(HA.url, "haadmin", "-transitionToActive", "--forceactive", new)
        assert "standby" in run.finish().err
    assert destination.read() == digests_of(tree)
    assert destination.litter() == []


def test_with_no_active_namenode_the_run_ends_and_says_so(ha, place):
    address = f"hdfs://127.0.0.1:{HA.ports[standby()]}/"
    result = copy("-Ddrover.failover.timeout=1s", address, place("local"), code=1)
    assert "no active NameNode answers: it is on standby" in result.err


def test_a_datanode_killed_in_mid_read(ha, place, judge):
    tree = {"f": noise(48 * MIB)}
    source, destination = ha(tree, replication=2), place("local")
    ports = {replica["port"] for replica in replicas_of(judge, f"{source.url}/f", 2)}
    with stopped_copy(
        "--verbose", "--workers", "1", "--part-size", "64M", source, destination, at="wrote@32", env=CONF
    ) as run:
        kill_datanodes(*ports & run.peer_ports())
        assert "blk_" in run.finish().err
    assert destination.read() == digests_of(tree)


@pytest.mark.parametrize("victim", long_except(["first", "later"], "later"))
def test_a_datanode_killed_in_mid_write(ha, filled, judge, victim):
    source, destination = filled("local", {"f": noise(20 * MIB)}), ha()
    with stopped_copy("--verbose", source, destination, at="wrote@4", env=CONF) as run:
        [temporary] = destination.inodes()
        ports = {replica["port"] for replica in judge("blocks", f"{destination.url}/{temporary}")[0]["replicas"]}
        dead = min(ports & run.peer_ports() if victim == "first" else ports - run.peer_ports())
        kill_datanodes(dead)
        assert "trying again" in run.finish().err
    assert destination.read() == source.read()
    assert destination.litter() == []

    # The NameNode still offers the dead node.
    many, more = filled("local", {f"f{i}": b"x" for i in range(30)}), ha()
    copy(many, more, env=CONF)
    assert more.read() == many.read()


@pytest.mark.long
@pytest.mark.parametrize("moment", ["wrote@4", "created"])
def test_a_hung_datanode_down_the_pipeline_is_the_one_excluded(ha, filled, judge, moment):
    """Before a pipeline is set up, only five replicas make sure that a node is in it. The timeout is the lab's."""
    source, destination = filled("local", {"f": noise(40 * MIB)}), ha()
    pids = {HA.port + DATA + n: pid for n in range(5) for pid in running([f"ha.datanode{n}"]).values()}
    words = ["--verbose", "-Ddfs.client.socket-timeout=8000", f"-Ddfs.replication={5 if moment == 'created' else 3}"]
    with stopped_copy(*words, source, destination, at=moment, env=CONF) as run:
        [temporary] = destination.inodes()
        blocks = judge("blocks", f"{destination.url}/{temporary}")
        hung = min(
            ({replica["port"] for replica in blocks[0]["replicas"]} if blocks else pids.keys()) - run.peer_ports()
        )
        os.kill(pids[hung], signal.SIGSTOP)
        try:
            retries = [line for line in run.finish().err.splitlines() if "trying again" in line]
        finally:
            os.kill(pids[hung], signal.SIGCONT)
    assert [re.findall(r":(184\d\d)\b", line)[-1] for line in retries] == [str(hung)], retries
    assert destination.read() == source.read()


@pytest.mark.long
def test_a_stalled_writer_keeps_its_pipeline(ha, filled):
    source, destination = filled("local", {"f": noise(2 * MIB)}), ha()
    result = copy(
        "--verbose", "-Ddfs.client.socket-timeout=8000", source, destination, at="wrote=sleep:12000", env=CONF
    )
    assert "trying again" not in result.err
    assert destination.read() == source.read()


def test_a_rotten_replica_is_passed_over_and_reported(ha, place, judge):
    """Each replica is rotten in another place, so that whichever is read first must be given up."""
    tree = {"f": noise(300 * KIB)}
    source, destination = ha(tree, replication=2), place("local")
    for i, replica in enumerate(replicas_of(judge, f"{source.url}/f", 2)):
        rot(replica, 200_000 + 2000 * i)
    assert "is damaged, and was reported" in copy(source, destination, env=CONF).err
    assert destination.read() == digests_of(tree)
    [block] = judge("blocks", f"{source.url}/f")
    assert block["corrupt"] or len(block["replicas"]) == 1


def test_with_all_replicas_rotten_nothing_is_published(ha, place, judge):
    source, destination = ha({"bad": noise(2 * MIB), "good": b"1"}, block=MIB), place("s3")
    for replica in replicas_of(judge, f"{source.url}/bad", 3, block=1):
        rot(replica)
    for _ in range(2):  # the second time, the NameNode knows
        result = copy(source, destination, env=CONF, code=1)
        assert f"{source.path}/bad" in result.err
        assert "checksum mismatch" in result.err
        assert destination.read() == digests_of({"good": b"1"})


def test_an_open_file_is_measured_where_blocks_have_tokens(ha, place, judge):
    source, destination = ha(), place("local")
    write_open(judge, f"{source.url}/log", b"first")
    write_open(judge, f"{source.url}/log", b" second")
    assert copy(source, destination, env=CONF).summary["files_open"] == 1
    assert destination.read() == digests_of({"log": b"first second"})
    judge("close", f"{source.url}/log")


def striped_tree():
    sizes = [0, 1, 513, MIB - 1, MIB, MIB + 1, 2 * MIB + 31, 3 * MIB, 3 * MIB + 1, 6 * MIB, 13 * MIB + 12345]
    return {str(size): noise(size) for size in sizes}


@pytest.mark.parametrize(("policy", "losses"), long_except([("rs", 2), ("xor", 1)], ("rs", 2)))
def test_erasure_coding_both_ways_with_datanodes_missing(ha, filled, place, judge, policy, losses):
    tree = striped_tree()
    theirs, ours, local = ha(tree, policy, block=2 * MIB), ha(under=policy), filled("local", tree)
    copy("--part-size", "5M", "-Ddfs.blocksize=2m", local, ours, env=CONF)
    assert all(row["striped"] for row in ours.inodes().values())
    assert (
        verify(theirs, ours, env=CONF).summary["files_equal"]
        == verify(local, ours, env=CONF).summary["files_equal"]
        == len(tree)
    )

    units = units_of(judge, f"{ours.url}/{13 * MIB + 12345}", {"rs": 5, "xor": 3}[policy])
    kill_datanodes(*(units[unit]["port"] for unit in range(losses)))
    assert ours.read() == digests_of(tree)  # the stock client rebuilds from our parity
    for destination in (place("s3"), place("hdfs")):
        copy(*SMALL_PARTS, theirs, destination, env=CONF)
        assert destination.read() == digests_of(tree)
    verify(local, theirs, env=CONF)


def test_distcp_keeps_erasure_coding_and_the_checksum_type_on_request(ha, judge):
    source = ha({"striped/": None})
    source.write({"crc32": noise(100 * KIB)}, sum="CRC32", chunk=1024)
    source.tool("ec", "-setPolicy", "-path", f"{source.path}/striped", "-policy", POLICIES["xor"])
    source.write({"striped/f": noise(3 * MIB)})
    for options, is_kept in ((["-pec"], True), ([], False)):
        drover("distcp", *options, source, copied := ha(), env=CONF)
        assert copied.read() == source.read()
        assert [copied.inodes()[name]["striped"] for name in ("striped/", "striped/f", "crc32")] == [
            is_kept,
            is_kept,
            False,
        ]
        assert (judge("crc", f"{copied.url}/crc32") == judge("crc", f"{source.url}/crc32")) == is_kept


@pytest.mark.long
def test_a_stream_of_unknown_length_is_erasure_coded(ha, filled, judge):
    tree = striped_tree()
    source, ours = filled("local", {f"{name}.gz": gzip.compress(tree[name], 0) for name in tree}), ha(under="rs")
    copy("--codec=none", "--atomic", "-Ddfs.blocksize=2m", source, ours, env=CONF)
    assert verify(filled("local", tree), ours, env=CONF).summary["files_equal"] == len(tree)
    kill_datanodes(units_of(judge, f"{ours.url}/{MIB + 1}", 4)[0]["port"])  # two units of data, and two of parity
    assert ours.read() == digests_of(tree)


def test_rotten_units_are_rebuilt_as_far_as_parity_goes(ha, place, judge):
    tree = {"f": noise(7 * MIB)}
    source, destination = ha(tree, "rs"), place("local")
    units = units_of(judge, f"{source.url}/f")
    rot(units[0], MIB + 5)
    rot(units[2], 5)
    assert "is damaged" in copy(source, destination, env=CONF).err
    assert destination.read() == digests_of(tree)

    source, destination = ha(tree, "rs"), place("local")
    for replica in list(units_of(judge, f"{source.url}/f").values())[:3]:
        rot(replica, 5)
    assert "more units are lost than parity can replace" in copy(source, destination, env=CONF, code=1).err
    assert destination.read() == {}


def test_a_datanode_killed_in_a_striped_write(ha, filled):
    source, destination = filled("local", {"f": noise(20 * MIB)}), ha(under="rs")
    with stopped_copy(source, destination, at="wrote@9", env=CONF) as run:
        kill_datanodes(HA.port + DATA)
        assert "lacks 1 of its 2 parity units" in run.finish().err
    assert destination.read() == source.read()


def test_an_encryption_zone_without_a_kms_is_refused_by_name(ha, filled, place):
    zone = ha({})
    zone.tool("crypto", "-createZone", "-keyName", ZONE_KEY, "-path", zone.path)
    zone.write({"secret": b"plain text"})
    destination, before = place("local"), zone.stamps().keys()

    assert "encryption zone" in copy(PLAINTEXT, zone, destination, env=CONF, code=1).err
    assert "/.reserved/raw" in copy(f"{HA.url}/.reserved/raw{zone.path}", destination, env=CONF, code=2).err
    assert not any(destination.read().values())
    assert "encryption zone" in copy(filled("local", {"f": b"1"}), zone, env=CONF, code=1).err
    assert zone.stamps().keys() == before


def test_safe_mode_is_set_on_each_namenode_and_ls_names_policies_as_the_stock_tools_do(ha):
    place = ha({"d/f": b"1"}, "xor")
    listed = drover("dfs", "-ls", "-e", "-R", place.url, env=CONF).out
    assert [line.split()[4] for line in listed.splitlines()] == [POLICIES["xor"]] * 2
    try:
        entered = drover("dfsadmin", "-safemode", "enter", env=CONF).out
        assert entered.count("Safe mode is ON in") == 2 and entered in place.tool("dfsadmin", "-safemode", "get")
        assert drover("dfsadmin", "-report", env=CONF).out.startswith("Safe mode is ON\n")
        assert drover("dfsadmin", "-safemode", "leave", env=CONF).out == entered.replace(" ON ", " OFF ")
    finally:
        place.tool("dfsadmin", "-safemode", "leave")
