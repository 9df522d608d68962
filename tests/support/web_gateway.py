"""A stand-in for Knox before a real cluster: one port, a path of its own and a password. It also injects faults."""

import base64
import http.client
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from lab.hdfs import WEB
from lab.places import HdfsPlace

PREFIX, USER, PASSWORD = "/gateway/default", "etl", "s3same: open"
Change = Callable[[bytes], bytes | None]  # None drops the connection


def web(place: HdfsPlace) -> str:
    """The URL of a place at its NameNode's WebHDFS."""
    return f"webhdfs://{place.cluster.host}:{place.cluster.port + WEB}{place.path}"


class Handler(BaseHTTPRequestHandler):
    server: "WebGateway"

    def log_message(self, *_: Any) -> None:
        pass

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status: int, body: bytes = b"", location: str = "") -> None:
        self.send_response(status)
        if location:
            self.send_header("location", f"{self.server.origin}/data?{quote(location, safe='')}")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def serve(self) -> None:
        body, is_data = self.read_body(), self.path.startswith("/data?")
        if self.headers.get("authorization") != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            return self.reply(401)
        if not is_data and not self.path.startswith(PREFIX):
            return self.reply(404, b"<html>Not Found</html>")
        inner = f"http://127.0.0.1:{self.server.port}{self.path.removeprefix(PREFIX)}&user.name={self.server.user}"
        url = urlsplit(unquote(self.path.removeprefix("/data?")) if is_data else inner)
        op = dict(parse_qsl(url.query))["op"]
        connection = http.client.HTTPConnection("127.0.0.1", url.port)
        connection.request(
            self.command, f"{url.path}?{url.query}", self.server.changed(f"to {op}", body) if body else b""
        )
        answer = connection.getresponse()
        data = answer.read()
        connection.close()
        if answer.status == 307:
            return self.reply(307, location=answer.headers["location"])
        if (changed := self.server.changed(f"from {op}", data)) is not None:
            self.reply(answer.status, changed)
        return None

    do_GET = do_PUT = do_POST = do_DELETE = serve


class WebGateway(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, port: int, user: str, certificates: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.user = port + WEB, user
        self.faults: dict[str, list[Change]] = {}  # by "to CREATE" or "from OPEN"; each serves once
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "public.crt", certificates / "private.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{'s' if certificates else ''}webhdfs://127.0.0.1:{self.server_port}"
        self.options = [f"-Ddrover.webhdfs.gateway.path={PREFIX}", f"-Ddrover.webhdfs.user={USER}"]
        self.env = {"DROVER_WEBHDFS_PASSWORD": PASSWORD}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def changed(self, step: str, data: bytes) -> bytes | None:
        return self.faults[step].pop(0)(data) if self.faults.get(step) else data

    def handle_error(self, *_: Any) -> None:
        """A client that hangs up is no news."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()
