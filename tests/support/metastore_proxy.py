"""A proxy in front of a Hive metastore, which records each call and can go away."""

import contextlib
import socket
import socketserver
import threading
from collections import Counter
from dataclasses import dataclass

CALL = b"\x80\x01\x00\x01"


@dataclass
class Call:
    connection: int
    method: str
    request: bytes


class Handler(socketserver.BaseRequestHandler):
    server: "MetastoreProxy"

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream, contextlib.suppress(OSError):
            for each in (upstream, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.is_answered = True
            threading.Thread(target=self.pass_replies, args=[upstream], daemon=True).start()
            self.pass_requests(upstream)
            upstream.shutdown(socket.SHUT_RDWR)

    def pass_requests(self, upstream: socket.socket) -> None:
        while piece := self.request.recv(1 << 20):
            if self.is_answered and piece.startswith(CALL):
                self.is_answered = False
                call = Call(self.client_address[1], piece[8 : 8 + int.from_bytes(piece[4:8])].decode(), b"")
                if not self.server.admit(call):
                    return
            call.request += piece
            upstream.sendall(piece)

    def pass_replies(self, upstream: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := upstream.recv(1 << 20):
                self.is_answered = True
                self.request.sendall(piece)


class MetastoreProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.metastore = upstream, f"thrift://127.0.0.1:{self.server_address[1]}"
        self.calls: list[Call] = []
        self.mutex, self.last_method, self.outage, self.refusals = threading.Lock(), "", 0, 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def go_away(self, method: str, calls: int = 1 << 30) -> None:
        """At the next call of that method, it hangs up on so many calls."""
        self.last_method, self.outage = method, calls

    def admit(self, call: Call) -> bool:
        with self.mutex:
            if call.method == self.last_method:
                self.last_method, self.refusals = "", self.outage
            self.refusals -= 1
            if self.refusals < 0:
                self.calls.append(call)
            return self.refusals < 0

    def counts(self) -> Counter[str]:
        """Since the last time."""
        calls, self.calls = self.calls, []
        return Counter(call.method for call in calls)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
