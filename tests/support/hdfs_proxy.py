"""TCP proxies in front of a cluster's NameNode and its one DataNode."""

import contextlib
import socket
import threading

from lab.hdfs import DATA


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def take_varint(data, at):
    number = shift = 0
    while True:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
        if data[at - 1] < 128:
            return number, at


class Listener:
    """Runs `serve(connection)` in a thread for each connection."""

    def __init__(self, serve):
        self.socket = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self.socket.getsockname()[1]
        self.connections = []
        threading.Thread(target=self.accept, args=[serve], daemon=True).start()

    def accept(self, serve):
        with contextlib.suppress(OSError):
            while True:
                self.connections.append(self.socket.accept()[0])
                threading.Thread(target=serve, args=[self.connections[-1]], daemon=True).start()

    def close(self):
        hang_up(self.socket, *self.connections)


def hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def relay(client, port, upward, downward):
    """Each of the two functions takes a file to read and a function to send with."""
    server = socket.create_connection(("127.0.0.1", port))

    def pump(move, source, target):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            move(source.makefile("rb"), target.sendall)
        hang_up(client, server)

    threading.Thread(target=pump, args=[downward, server, client], daemon=True).start()
    pump(upward, client, server)


def frames(stream):
    while len(prefix := stream.read(4)) == 4:
        yield prefix + stream.read(int.from_bytes(prefix, "big"))


class HdfsProxy:
    """Clients of `url` are told that the DataNode is at the second proxy."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.namenode, self.datanode = Listener(self.serve_namenode), Listener(self.serve_datanode)
        self.url = f"hdfs://127.0.0.1:{self.namenode.port}"
        self.calls = []  # (method, call id, client id)
        self.lossy = None  # a method; the first reply to each of its calls is lost, with the connection
        self.held = None  # a method, whose reply waits until the client has probed the server twice
        self.flips = {"up": 0, "down": 0}  # how many DataNode connections get a bit flipped
        self.flip_at = 40_000  # in the connection's bytes

    def at(self, place):
        return self.url + place.path

    def count(self, method):
        return sum(call[0] == method for call in self.calls)

    def serve_namenode(self, client):
        doomed, held = set(), {}

        def upward(stream, send):
            send(stream.read(7))
            for frame in frames(stream):
                length, at = take_varint(frame, 4)
                zigzag, after = take_varint(frame, at + 5)
                if zigzag % 2 == 0:
                    _, name_at = take_varint(frame, at + length)
                    method = frame[name_at + 2 : name_at + 2 + frame[name_at + 1]].decode()
                    self.calls.append((method, zigzag // 2, frame[after + 2 : after + 18]))
                    if method == self.lossy and self.calls.count(self.calls[-1]) == 1:
                        doomed.add(zigzag // 2)
                    if method == self.held:
                        held[zigzag // 2] = self.count("getServerDefaults") + 2
                send(frame)

        def downward(stream, send):
            real, ours = (b"\x20" + varint(port) for port in (self.cluster.port + DATA, self.datanode.port))
            assert len(real) == len(ours)
            waiting = {}
            for frame in frames(stream):
                if (call := take_varint(frame, take_varint(frame, 4)[1] + 1)[0]) in doomed:
                    return
                waiting[call] = frame.replace(real, ours)
                for each in [each for each in waiting if held.get(each, 0) <= self.count("getServerDefaults")]:
                    send(waiting.pop(each))

        relay(client, self.cluster.port, upward, downward)

    def serve_datanode(self, client):
        def mover(direction):
            def move(stream, send):
                passed = 0
                while data := bytearray(stream.read1(1 << 18)):
                    if self.flips[direction] > 0 and passed <= self.flip_at < passed + len(data):
                        self.flips[direction] -= 1
                        data[self.flip_at - passed] ^= 1
                    passed += len(data)
                    send(data)

            return move

        relay(client, self.cluster.port + DATA, mover("up"), mover("down"))

    def close(self):
        self.namenode.close()
        self.datanode.close()
