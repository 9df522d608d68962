"""Scans and writes, while regions move and replies are lost. The real server makes every fault that it can."""

import signal
import socket
import time

import pytest

from hbase.proxy import HangUp, answer, field
from hbase.tables import ALL_VERSIONS, back_up, hbase, put, restore, stopped
from lab.hbase import HBASE, LEASE_SECONDS

pytestmark = pytest.mark.engine

CELL_COUNTS, PARTIALS, IS_HEARTBEAT = 1, 7, 9
SEQUENCE = 6
IN_THE_WIDE_ROW = "hbase-scanned@5"  # the first replies are hbase:meta's, and one for the right to each family


def parts(folder):
    """What an export holds, less the random marks that divide a file."""
    data = b"".join(path.read_bytes() for path in sorted(folder.glob("part-*")))
    start = data.index(b"client.Result") + len("client.Result") + 6
    return data.replace(data[start : start + 16], b"")


@pytest.fixture(scope="module")
def exported(client, bulky, new_table, tmp_path_factory):
    """An undisturbed export, which the stock tool has found right."""
    folder = tmp_path_factory.mktemp("export") / "out"
    hbase("export", bulky, folder)
    client.tool("Import", copy := new_table(), folder)
    assert copy.digest() == bulky.digest()
    return folder


@pytest.mark.parametrize(
    ("splits", "event"),
    [
        ([], {"op": "split", "at": "row00002000"}),
        pytest.param([], {"op": "move"}, marks=pytest.mark.long),
        pytest.param(["s"], {"op": "merge"}, marks=pytest.mark.long),
        pytest.param([], {"op": "restart_server"}, marks=pytest.mark.long),
    ],
)
def test_a_region_that_changes_in_mid_row_costs_no_cell(client, fill_bulky, new_table, tmp_path, splits, event):
    table = fill_bulky(splits=splits).write(put("z"))
    count, digest = table.digest()
    with stopped("export", "--verbose", "--workers=1", table, tmp_path / "out", at=IN_THE_WIDE_ROW) as export:
        table(**event)
        run = export.finish()
    assert "trying again" in run.err and run.summary["cells"] == count
    client.tool("Import", copy := new_table(), tmp_path / "out")
    assert copy.digest() == [count, digest]


def test_a_lease_that_expires_in_mid_row_costs_no_cell(bulky, exported, tmp_path):
    run = hbase("export", "--verbose", bulky, tmp_path / "out", at=f"hbase-scanned=sleep:{LEASE_SECONDS + 2}000@5")
    assert "UnknownScannerException" in run.err
    assert parts(tmp_path / "out") == parts(exported)


def hang_up(reply):
    raise HangUp


SCAN_FAULTS = {
    "lost connection": hang_up,
    "closed scanner": lambda reply: answer(reply, b""),
    "out of order": lambda reply: answer(reply, thrown="x.OutOfOrderScannerNextException"),
    "full queue": lambda reply: answer(reply, thrown="x.CallQueueTooBigException"),
}


@pytest.mark.parametrize("fault", SCAN_FAULTS)
def test_a_reply_that_is_lost_in_mid_row_costs_no_cell(bulky, exported, hbase_proxy, tmp_path, fault):
    hbase_proxy.fault = lambda number, reply: SCAN_FAULTS[fault](reply) if number in (3, 5) else reply
    hbase("export", *hbase_proxy.settings, bulky, tmp_path / "out")
    assert hbase_proxy.calls[1][2][PARTIALS][-1], "the reply before the fault did not end in mid-row"
    assert [request[SEQUENCE][0] for _, request, _ in hbase_proxy.calls[:6]] == [0, 1, 2, 0, 1, 0]
    assert parts(tmp_path / "out") == parts(exported)


def test_a_scan_that_never_gets_through_fails_and_commits_nothing(bulky, hbase_proxy, tmp_path):
    hbase_proxy.fault = lambda number, reply: answer(reply, b"") if number > 1 else reply
    hbase("backup", *hbase_proxy.settings, "-Dhbase.client.retries.number=3", bulky, "--to", tmp_path, code=1)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_an_empty_heartbeat_is_not_the_end(bulky, hbase_proxy, tmp_path):
    run = hbase("export", *hbase_proxy.settings, bulky, tmp_path / "out", 1, 0, 2**62, "^2999$")
    assert any(reply.get(IS_HEARTBEAT) == [1] and CELL_COUNTS not in reply for _, _, reply in hbase_proxy.calls)
    assert run.summary["rows"] == 1


def failure(name):
    return field(1, name.encode())


WRITE_FAULTS = {
    "lost connection": hang_up,
    "call": lambda reply: answer(reply, thrown="x.CallQueueTooBigException"),
    "region": lambda reply: answer(reply, field(1, field(2, failure("x.NotServingRegionException")))),
    "action": lambda reply: answer(
        reply, field(1, field(1, field(1, 0) + field(3, failure("x.RegionTooBusyException"))))
    ),
    "no result": lambda reply: answer(reply, field(1, b"")),
}


def test_writes_that_are_not_confirmed_are_sent_again(bulky, exported, new_table, hbase_proxy):
    hbase("import", *hbase_proxy.settings, copy := new_table(), exported)
    undisturbed = len(hbase_proxy.calls)
    assert copy.digest() == bulky.digest()
    second_write = [number for number, call in enumerate(hbase_proxy.calls, 1) if call[0] == "Multi"][1]
    for name, fault in WRITE_FAULTS.items():
        hbase_proxy.calls.clear()
        hbase_proxy.fault = lambda number, reply, fault=fault: fault(reply) if number == second_write else reply
        hbase("import", *hbase_proxy.settings, new_table(), exported)
        assert len(hbase_proxy.calls) == undisturbed + 1, name


def test_writes_follow_regions_that_split_and_move(bulky, exported, new_table):
    copy = new_table(splits=["row00002500"])
    with stopped("import", "--verbose", copy, exported, at="hbase-sent@2") as run:
        copy("move")
        copy("split", at="row00002000")
        assert "trying again" in run.finish().err
    assert copy.digest() == bulky.digest()


def test_writes_back_off_from_a_full_memstore(bulky, exported, new_table):
    copy = new_table(settings={"MEMSTORE_FLUSHSIZE": 1 << 20, "hbase.hregion.memstore.block.multiplier": 1})
    assert "RegionTooBusyException" in hbase("import", "--verbose", copy, exported).err
    assert copy.digest() == bulky.digest()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"READONLY": "true"}, "read only"), ({"hbase.server.keyvalue.maxsize": 5000}, "exceeds")],
)
def test_a_write_that_the_server_refuses_fails_the_import(exported, new_table, settings, complaint):
    assert complaint in hbase("import", new_table(settings=settings), exported, code=1).err


def test_the_registries_need_no_zookeeper(varied, tmp_path):
    """The first server of the list is down."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{closed.getsockname()[1]}"
        bare = {"env": {"HBASE_CONF_DIR": None}}
        back_up(varied, tmp_path, f"-Dhbase.masters={nobody}, localhost:{HBASE.port}", **bare)
        copy = restore(varied, tmp_path, f"-Dhbase.client.bootstrap.servers=localhost:{HBASE.server_ports[1]}", **bare)
        assert copy.cells() == varied.cells()

        back_up(varied, tmp_path, f"-Dhbase.zookeeper.quorum={nobody},127.0.0.1:{HBASE.zookeeper_port}", **bare)
        impatient = [f"-Dhbase.zookeeper.quorum={nobody}", "-Dhbase.ipc.client.socket.timeout.connect=200"]
        assert "does not answer" in hbase("backup", *impatient, varied, "--to", tmp_path, code=1).err
        assert "no HBase cluster is configured" in hbase("backup", varied, "--to", tmp_path, code=2, **bare).err


def test_bandwidth_holds_the_scan_back(bulky, tmp_path):
    run = hbase("export", "--bandwidth=8M", bulky, tmp_path / "out", ALL_VERSIONS)
    assert run.seconds > 0.9 * run.summary["bytes"] / (8 << 20)


def test_an_interrupt_ends_a_backup_and_removes_its_files(bulky, tmp_path):
    with stopped(
        "backup", "--bandwidth=100k", "--file-size=1k", "--compress=none", bulky, "--to", tmp_path, at="hbase-file"
    ) as backup:
        backup.go_on()
        time.sleep(0.1)
        backup.child.send_signal(signal.SIGINT)
        assert backup.finish(1).summary["stopped_by"] == "interrupted"
    assert list(tmp_path.rglob("_manifest.json")) == []
    back_up(bulky, tmp_path)
    assert len(list(tmp_path.rglob("part-*"))) == 1
