"""Many requests at once to a server that is far away, and few to one that is overloaded."""

import contextlib
import threading
import time

import pytest

from support.hdfs_proxy import Listener, frames, relay, take_varint, varint
from support.http_proxy import ALWAYS
from support.run import copy

pytestmark = pytest.mark.one_process

DIRECTORIES = {f"listed-{i}/": None for i in range(400)}


class LoadedNameNode:
    """A proxy that counts the listings of those directories in flight, and answers none until `gather` of them are.

    It then takes `service` seconds for each, and refuses those beyond `capacity`."""

    def __init__(self, cluster, gather=0, service=0, capacity=1000):
        self.cluster, self.gather, self.service, self.capacity = cluster, gather, service, capacity
        self.in_flight, self.seen, self.refused = set(), [], 0
        self.gathered = threading.Event()
        self.listener = Listener(self.serve)

    def serve(self, client):
        sending = threading.Lock()

        def refuse(call):
            texts = {0x22: b"org.apache.hadoop.ipc.RetriableException", 0x2A: b"Server too busy."}
            header = b"\x08" + varint(call) + b"\x10\x01"
            header += b"".join(bytes([tag, len(text)]) + text for tag, text in texts.items())
            self.refused += 1
            with sending:
                client.sendall((len(header) + 1).to_bytes(4, "big") + varint(len(header)) + header)

        def upward(stream, send):
            send(stream.read(7))
            for frame in frames(stream):
                call = take_varint(frame, take_varint(frame, 4)[1] + 5)[0] // 2
                if b"/listed-" in frame and len(self.in_flight) >= self.capacity:
                    refuse(call)
                    continue
                if b"/listed-" in frame:
                    self.in_flight.add(call)
                    self.seen.append(len(self.in_flight))
                    if len(self.in_flight) >= self.gather:
                        self.gathered.set()
                send(frame)

        def downward(stream, send):
            for frame in frames(stream):
                if (call := take_varint(frame, take_varint(frame, 4)[1] + 1)[0]) in self.in_flight:
                    self.gathered.wait(20)
                    self.gathered.set()
                    time.sleep(self.service)
                    self.in_flight.remove(call)
                with sending:
                    send(frame)

        relay(client, self.cluster.port, upward, downward)

    def copy(self, source, destination, *options):
        with contextlib.closing(self.listener):
            copy(*options, f"hdfs://127.0.0.1:{self.listener.port}{source.path}", destination)
        assert destination.read() == DIRECTORIES


def test_small_directories_are_listed_side_by_side(first, filled, place):
    server = LoadedNameNode(first, gather=200)
    server.copy(filled("hdfs", DIRECTORIES), place("local"))
    assert 200 <= max(server.seen) <= 256


def test_a_namenode_that_slows_down_gets_fewer_calls_at_once(first, filled, place):
    server = LoadedNameNode(first, gather=32, service=0.015)
    server.copy(filled("hdfs", DIRECTORIES), place("local"), "--workers=32")
    assert max(server.seen) == 32
    assert max(server.seen[-100:]) <= 24


def test_a_namenode_that_is_too_busy_gets_fewer_calls_at_once(first, filled, place):
    server = LoadedNameNode(first, service=0.005, capacity=4)
    server.copy(filled("hdfs", DIRECTORIES), place("local"), "--workers=64")
    assert 0 < server.refused < 200


@pytest.mark.long
def test_an_object_store_that_slows_down_gets_fewer_requests_at_once(filled, place, proxy):
    turn, waiting, seen = threading.Lock(), set(), []

    def serve_in_turn(request):
        waiting.add(request.key)
        seen.append(len(waiting))
        with turn:
            time.sleep(0.03)
        waiting.remove(request.key)
        return request.forward()

    proxy.on("put", serve_in_turn, ALWAYS)
    source, bucket = filled("local", {f"f{i}": b"x" for i in range(300)}), place("s3")
    copy("--workers=32", source, bucket, env=proxy.env)
    assert bucket.read() == source.read()
    assert max(seen[-50:]) <= 24
