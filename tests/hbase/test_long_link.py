"""What drover does where HBase or the store is far away: several replies, batches, ranges and uploads at once."""

import threading
import time

import pytest

from hbase.proxy import HangUp, fields
from hbase.tables import back_up, hbase, manifest_of, restore
from hbase.test_client import SCAN_FAULTS, SEQUENCE, WRITE_FAULTS
from support.http_proxy import ALWAYS

pytestmark = pytest.mark.engine

FAR = ["-Ddrover.hbase.round.trip=8ms"]  # for which replies keep their usual size
SCAN, START_ROW, MAX_RESULT_SIZE = 2, 3, 10


@pytest.fixture(scope="module")
def backups(bulky, tmp_path_factory):
    root = tmp_path_factory.mktemp("backups")
    return root, back_up(bulky, root, "--file-size=1M")


def test_a_scan_uses_several_connections_and_loses_no_row(bulky, backups, hbase_proxy, tmp_path):
    made = back_up(bulky, tmp_path, *FAR, *hbase_proxy.settings, "--file-size=1M")
    assert [request[SEQUENCE][0] for _, request, _ in hbase_proxy.calls] == list(range(len(hbase_proxy.calls)))
    assert len(hbase_proxy.connections) == 4
    near = manifest_of(backups[0], bulky, backups[1])
    assert manifest_of(tmp_path, bulky, made)["index"] == near["index"]


def test_replies_grow_with_the_round_trip_as_far_as_the_memory_allows(varied, hbase_proxy, tmp_path):
    def size(option):
        hbase_proxy.calls.clear()
        far = ["-Ddrover.hbase.round.trip=40ms", "--workers=1", *hbase_proxy.settings]
        hbase("export", *far, option, varied, tmp_path / option)
        return fields(hbase_proxy.calls[0][1][SCAN][0])[MAX_RESULT_SIZE][0]

    assert 2 << 20 == size("--bandwidth=8G") < size("--memory=64M") < size("--memory=1G") == 10_000_000


@pytest.mark.parametrize("fault", [*SCAN_FAULTS, "cut"])
def test_the_replies_before_a_lost_one_are_used(bulky, backups, hbase_proxy, tmp_path, fault):
    def cut(reply):
        raise HangUp(reply[: len(reply) // 2])

    hbase_proxy.fault = lambda number, reply: SCAN_FAULTS.get(fault, cut)(reply) if number in (3, 5) else reply
    made = back_up(bulky, tmp_path, *FAR, *hbase_proxy.settings, "--file-size=1M")
    assert manifest_of(tmp_path, bulky, made)["index"] == manifest_of(backups[0], bulky, backups[1])["index"]
    starts = [fields(request[SCAN][0])[START_ROW][0] for _, request, _ in hbase_proxy.calls if SCAN in request]
    assert starts[0] == b"" < starts[1]


def test_a_restore_has_many_batches_under_way_and_sends_a_lost_one_again(bulky, backups, hbase_proxy):
    hbase_proxy.fault = lambda number, reply: WRITE_FAULTS["call"](reply) if number == 2 else reply
    copy = restore(bulky, backups[0], "-Ddrover.hbase.round.trip=40ms", *hbase_proxy.settings)
    assert copy.digest() == bulky.digest()
    assert len(hbase_proxy.connections) > 3


def side_by_side():
    """A fault for two requests, which fails unless both are under way at once."""
    barrier = threading.Barrier(2, timeout=60)
    return lambda request: (barrier.wait(), request.forward())[1]


def is_data(request):
    return "part-m-" in request.key


def test_a_file_is_uploaded_while_the_next_is_written(bulky, place, proxy):
    proxy.on("put", side_by_side(), 2, is_data)
    made = back_up(bulky, root := place("s3"), "--file-size=1M", env=proxy.env)
    files = [name for name in root.read() if "part-m-" in name and made["id"] in name]
    assert sum(request.kind == "put" and is_data(request) for request in proxy.requests) == len(files) > 1


@pytest.mark.parametrize("checksum", ["crc32c", pytest.param("md5", marks=pytest.mark.long)])
def test_a_store_that_is_slow_to_answer_is_read_ahead(fill_bulky, place, proxy, checksum):
    """An MD5 can only be checked in order."""

    def head_from_afar(request):
        time.sleep(0.02)  # the distance is what is under test
        reply = request.forward()
        if checksum == "md5":
            reply.headers = {name: value for name, value in reply.headers.items() if "checksum" not in name}
        return reply

    table = fill_bulky()
    if checksum == "md5":  # whose ranges are larger
        table("fill", rows=20, size=1 << 20, prefix="more")
    back_up(table, root := place("s3"))
    proxy.on("head", head_from_afar, ALWAYS)
    proxy.on("get", side_by_side(), 2 if checksum == "crc32c" else 0, is_data)
    assert restore(table, root, "--memory=64M", env=proxy.env).digest() == table.digest()
    ranges = [request.headers["range"] for request in proxy.requests if request.kind == "get" and is_data(request)]
    spans = [[int(end) for end in each.removeprefix("bytes=").split("-")] for each in ranges]
    size = max(last for _, last in spans) + 1
    assert len(spans) > 2 and sum(last + 1 - first for first, last in spans) == 2 * size, "for the check, and the rows"
