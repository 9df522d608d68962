"""drover's own ZooKeeper client, behind a relay that spoils the real server's sessions."""

import contextlib
import socket
import socketserver
import threading

import pytest

from hbase.tables import back_up, hbase
from lab.hbase import HBASE

ONE_ATTEMPT = "-Dhbase.client.retries.number=0"


def frame(stream):
    head = stream.read(4)
    return head + stream.read(int.from_bytes(head, "big"))


@contextlib.contextmanager
def relay(change):
    """Each session ends after one answer, which goes through `change`."""

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", HBASE.zookeeper_port)) as real, real.makefile("rb") as replies:
                for alter in (bytes, change):
                    real.sendall(frame(self.rfile))
                    self.wfile.write(alter(frame(replies)))

    with socketserver.TCPServer(("127.0.0.1", 0), Session) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"-Dhbase.zookeeper.quorum=127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_a_session_that_has_ended_is_replaced_without_a_retry(varied, tmp_path):
    with relay(bytes) as quorum:
        assert back_up(varied, tmp_path, quorum, ONE_ATTEMPT)["rows"] == len({cell[0] for cell in varied.cells()})


@pytest.mark.parametrize(
    ("offset", "number", "said"), [(4, 9, "damaged"), (16, -102, "does not let us read"), (20, 2**31 - 1, "damaged")]
)
def test_a_bad_answer_is_named(client, tmp_path, offset, number, said):
    with relay(lambda reply: reply[:offset] + number.to_bytes(4, "big", signed=True) + reply[offset + 4 :]) as quorum:
        assert said in hbase("backup", "t", "--to", tmp_path, quorum, ONE_ATTEMPT, code=1).err


def test_a_quorum_may_name_a_root(varied, tmp_path):
    quorum = f"-Dhbase.zookeeper.quorum=127.0.0.1:{HBASE.zookeeper_port}/hbase"
    assert back_up(varied, tmp_path, quorum, "-Dzookeeper.znode.parent=/")["kind"] == "full"
