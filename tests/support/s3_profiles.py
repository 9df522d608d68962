"""MinIO behind a proxy that plays another store, as far as that store's documentation or source tells it apart."""

import base64
import gzip
import hashlib
import re

from awscrt.checksums import crc32c

from support.http_proxy import HttpProxy, Reply, Request, error_reply

CONDITIONS = ("if-match", "if-none-match")


def is_crc(header: str) -> bool:
    return header.startswith("x-amz-checksum") or header == "x-amz-mp-object-size"


def refusal(status: int, code: str, message: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


def is_plain_put(request: Request) -> bool:
    return request.method == "PUT" and "x-amz-copy-source" not in request.headers


def without_guarantees(request: Request) -> Reply:
    """The answer of a store that ignores Amazon's checksums, and the conditions of a PUT."""
    return request.signed_again(lambda name: is_crc(name) or (request.method == "PUT" and name in CONDITIONS)).forward()


class Profile(HttpProxy):
    has_crcs = False  # of the parts of an upload

    def __init__(self) -> None:
        super().__init__()
        self.default = self.serve

    def serve(self, request: Request) -> Reply:
        raise NotImplementedError


class ObjectLock(Profile):
    """Amazon, in a bucket with a default retention."""

    has_crcs = True

    def serve(self, request: Request) -> Reply:
        if is_plain_put(request) and not {"content-md5", "x-amz-checksum-crc32c"} & set(request.headers):
            return refusal(400, "InvalidRequest", "Content-MD5 or x-amz-checksum- is required with Object Lock")
        return request.forward()


class Ceph(Profile):
    """And DigitalOcean Spaces: the If-Match of a PUT holds only without quotes. It ignores CRCs."""

    def serve(self, request: Request) -> Reply:
        if request.method == "PUT" and '"' in request.headers.get("if-match", ""):
            return error_reply(412, "PreconditionFailed")
        return request.signed_again(is_crc).forward()


class NoConditions(Profile):
    has_crcs = True

    def serve(self, request: Request) -> Reply:
        if request.method == "PUT" and set(CONDITIONS) & set(request.headers):
            return error_reply(400, "NotImplemented")
        return request.forward()


class R2(Profile):
    """The only checksum of a whole upload is CRC64NVME."""

    def serve(self, request: Request) -> Reply:
        if request.method == "POST" and request.headers.get("x-amz-checksum-type") == "FULL_OBJECT":
            return refusal(400, "InvalidRequest", "This combination is not supported")
        return request.forward()


class Ozone(Profile):
    """The ETag of an upload is the MD5 of its parts' ETags as text (S3MultipartUploadCompleteRequest, 2.0.0). Lists of
    uploads are not encoded."""

    def __init__(self) -> None:
        super().__init__()
        self.etags: dict[str, str] = {}  # MinIO's -> ours

    def translated(self, text: str) -> str:
        return re.sub(r"[0-9a-f]{32}-\d+", lambda found: self.etags.get(found[0], found[0]), text)

    def serve(self, request: Request) -> Reply:
        if request.method == "POST" and "uploadId" in request.query:
            parts = re.findall(r"[0-9a-f]{32}", request.body.decode())
            text = "".join(parts)
            amazon, ours = (hashlib.md5(data).hexdigest() for data in (bytes.fromhex(text), text.encode()))
            self.etags[f"{amazon}-{len(parts)}"] = f"{ours}-{len(parts)}"
        for minio, ours in list(self.etags.items()):
            request.headers = {name: value.replace(ours, minio) for name, value in request.headers.items()}
        if request.method == "GET" and "uploads" in request.query:
            request.target = request.target.replace("encoding-type=url&", "")
        reply = without_guarantees(request)
        reply.headers = {name: self.translated(value) for name, value in reply.headers.items()}
        if "list-type" in request.query:
            reply.body = self.translated(reply.body.decode()).encode()
        return reply


class Google(Profile):
    """The XML API of Cloud Storage, with HMAC keys. It unpacks gzip objects, has its own CRC32C and no batch delete."""

    def __init__(self) -> None:
        super().__init__()
        self.crcs: dict[str, str] = {}  # by ETag

    def add_crc(self, request: Request, reply: Reply) -> None:
        if (etag := reply.headers["etag"]) not in self.crcs:
            whole = Request("GET", request.target, {"host": request.headers["host"]}, b"").signed_again().forward()
            self.crcs[etag] = base64.b64encode(crc32c(whole.body).to_bytes(4, "big")).decode()
        reply.headers["x-goog-hash"] = f"crc32c={self.crcs[etag]}"

    def serve(self, request: Request) -> Reply:
        reply = error_reply(400, "NotImplemented") if "delete" in request.query else without_guarantees(request)
        if request.method in ("GET", "HEAD") and not request.query and reply.status in (200, 206):
            self.add_crc(request, reply)
            if reply.headers.get("content-encoding") == "gzip" and "gzip" not in request.headers.get(
                "accept-encoding", ""
            ):
                whole = Request("GET", request.target, {"host": request.headers["host"]}, b"").signed_again().forward()
                kept = {name: reply.headers[name] for name in ("date", "last-modified", "etag", "x-goog-hash")}
                reply = Reply(200, gzip.decompress(whole.body), {**kept, "x-goog-stored-content-encoding": "gzip"})
        reply.headers["x-guploader-uploadid"] = "0"
        return reply


PROFILES: dict[str, type[Profile]] = {
    "object-lock": ObjectLock,
    "ceph": Ceph,
    "no-conditions": NoConditions,
    "r2": R2,
    "ozone": Ozone,
    "google": Google,
}
