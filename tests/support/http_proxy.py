"""An HTTP server whose answers are a Python function: a fault proxy in front of MinIO, or a mock."""

import base64
import hashlib
import http.client
import socket
import struct
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from lab import s3


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)  # names in lower case
    cut: int | None = None  # reset the connection after this much of the body
    stall: bool = False  # there, fall silent instead


DROP = Reply(status=0)  # reset the connection without a word


def error_reply(status, code):
    return Reply(status, f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode())


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def key(self):
        return unquote(urlsplit(self.target).path).removeprefix(f"/{s3.BUCKET}").removeprefix("/")

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def kind(self):
        """The S3 operation. Those on drover's state files are all "state"."""
        query = self.query
        if ".drover" in self.key or ".drover" in query.get("prefix", ""):
            return "state"
        if "x-amz-copy-source" in self.headers:
            return "copy-part" if "partNumber" in query else "copy"
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort", "GET": "list-parts"}[self.method]
        if "list-type" in query:
            return "probe" if "max-keys" in query else "list"
        return "start" if "uploads" in query else "delete-batch" if "delete" in query else self.method.lower()

    def forward(self, port=s3.PORT):
        """MinIO's answer, or another server's. The Host header is kept, and with it the signature."""
        connection = http.client.HTTPConnection("127.0.0.1", port)
        url = urlsplit(self.target)
        connection.request(self.method, url.path + "?" * bool(url.query) + url.query, self.body, self.headers)
        answer = connection.getresponse()
        reply = Reply(answer.status, answer.read(), {name.lower(): value for name, value in answer.getheaders()})
        connection.close()
        return reply

    def signed_again(self, drop=lambda name: False, with_md5=False):
        """This request without some headers, signed with the lab's keys."""
        signing = ("authorization", "x-amz-date", "x-amz-content-sha256", "x-amz-security-token", "content-length")
        headers = {name: value for name, value in self.headers.items() if name not in signing and not drop(name)}
        if with_md5:
            headers["content-md5"] = base64.b64encode(hashlib.md5(self.body).digest()).decode()
        request = AWSRequest(self.method, f"http://{headers['host']}{self.target}", headers, self.body)
        S3SigV4Auth(Credentials(s3.KEY, s3.SECRET), "s3", "us-east-1").add_auth(request)
        return Request(self.method, self.target, {k.lower(): v for k, v in request.headers.items()}, self.body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def setup(self):
        super().setup()
        self.server.connections += 1

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def serve(self):
        length = int(self.headers.get("content-length", 0))
        request = Request(
            self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, self.rfile.read(length)
        )
        if len(request.body) < length:
            return self.reset()
        reply = self.server.answer(request)
        if reply is DROP:
            return self.reset()
        headers = {name: value for name, value in reply.headers.items() if name != "transfer-encoding"}
        if self.command != "HEAD" or "content-length" not in headers:
            headers["content-length"] = str(len(reply.body))
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body[: reply.cut])
        if reply.cut is not None:
            self.server.closing.wait(60 if reply.stall else 0.05)  # a reset discards what the client has yet to read
            self.reset()

    do_GET = do_PUT = do_POST = do_HEAD = do_PATCH = do_DELETE = serve


class HttpProxy(ThreadingHTTPServer):
    """By default it passes all to MinIO."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"AWS_ENDPOINT_URL": self.url}
        self.default = Request.forward
        self.rules, self.requests, self.connections, self.injected = [], [], 0, 0
        self.mutex, self.closing = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A client that hangs up is no news."""

    def on(self, kind, fault, times=1, where=lambda request: True):
        """Answers the next requests of that kind with `fault`: a Reply, or a function of the request."""
        self.rules.append([kind, fault, times, where])

    def answer(self, request):
        fault = self.default
        with self.mutex:
            self.requests.append(replace(request, body=b""))
            for rule in self.rules:
                if rule[0] == request.kind and rule[2] > 0 and rule[3](request):
                    rule[2] -= 1
                    self.injected += 1
                    fault = rule[1]
                    break
        return fault(request) if callable(fault) else fault

    def count(self, *kinds):
        return sum(request.kind in kinds for request in self.requests)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


ALWAYS = 1 << 30


def changed(**changes):
    """A fault that forwards the request, and changes fields of the reply. A function gets the field's value."""

    def fault(request):
        reply = request.forward()
        for name, value in changes.items():
            setattr(reply, name, value(getattr(reply, name)) if callable(value) else value)
        return reply

    return fault


def lose_reply(request):
    request.forward()
    return DROP
