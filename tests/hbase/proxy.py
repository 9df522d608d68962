"""TCP proxies in front of HBase's region servers, which see each call and can replace its reply."""

from functools import partial

from support.hdfs_proxy import Listener, frames, relay, take_varint, varint


class HangUp(OSError):
    """Raised by a fault: the reply is lost, with the connection. An argument is what arrives of it."""


def fields(data):
    """A protobuf message as {number: [value, …]}."""
    found, at = {}, 0
    while at < len(data):
        tag, at = take_varint(data, at)
        value, at = take_varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        found.setdefault(tag >> 3, []).append(value)
    return found


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def split(frame):
    """The header and the message."""
    length, at = take_varint(frame, 4)
    header, at = frame[at : at + length], at + length
    length, at = take_varint(frame, at) if at < len(frame) else (0, at)
    return fields(header), fields(frame[at : at + length])


def answer(reply, message=None, thrown=None):
    """Another reply to the same call."""
    header = field(1, split(reply)[0][1][0]) + (field(2, field(1, thrown.encode())) if thrown else b"")
    body = b"".join(varint(len(part)) + part for part in (header, message) if part is not None)
    return len(body).to_bytes(4, "big") + body


class HBaseProxy:
    """A client with `settings` learns of no other way to the region servers."""

    def __init__(self, cluster):
        self.listeners = {port: Listener(partial(self.serve, port)) for port in cluster.server_ports}
        first = self.listeners[cluster.server_ports[0]].port
        self.settings = [
            "-Dhbase.client.registry.impl=org.apache.hadoop.hbase.client.RpcConnectionRegistry",
            f"-Dhbase.client.bootstrap.servers=127.0.0.1:{first}",
            "-Dhbase.client.pause=10",
            "-Dhbase.client.retries.number=15",
        ]
        self.calls = []  # (method, request, reply), of user tables only
        self.connections = set()  # that have carried those
        self.fault = lambda number, reply: reply  # the calls count from 1

    def redirect(self, frame):
        for port, listener in self.listeners.items():
            assert len(varint(port)) == len(varint(listener.port))
            frame = frame.replace(b"localhost:%d" % port, b"localhost:%d" % listener.port)
            frame = frame.replace(b"localhost" + field(2, port), b"localhost" + field(2, listener.port))
        return frame

    def serve(self, port, client):
        asked = {}

        def upward(stream, send):
            send(stream.read(6))
            calls = frames(stream)
            send(next(calls, b""))
            for frame in calls:
                header, request = split(frame)
                is_lookup = header[3][0] not in (b"Scan", b"Multi") or b"hbase:meta,,1" in frame[:200]
                is_lookup |= b"drover.probe" in frame[:400]  # whether a family may be read
                asked.update(method=header[3][0].decode(), request=request, is_lookup=is_lookup)
                send(frame)

        def downward(stream, send):
            for frame in frames(stream):
                if asked["is_lookup"]:
                    send(self.redirect(frame))
                else:
                    self.calls.append((asked["method"], asked["request"], split(frame)[1]))
                    self.connections.add(client)
                    try:
                        send(self.fault(len(self.calls), frame))
                    except HangUp as lost:
                        send(b"".join(lost.args))
                        raise

        relay(client, port, upward, downward)

    def close(self):
        for listener in self.listeners.values():
            listener.close()
