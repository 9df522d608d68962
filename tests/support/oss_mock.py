"""A strict stand-in for Alibaba OSS, which cannot run here. It checks signatures, digests and limits, and refuses
what it does not know. tests/jindo/test_oss_mock.py drives it with Alibaba's own SDK."""

import base64
import hashlib
import hmac
import re
import threading
import time
import uuid
from calendar import timegm
from dataclasses import dataclass, field
from email.utils import formatdate
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import crcmod

from support.http_proxy import HttpProxy, Reply

BUCKET, REGION, KEY, SECRET = "lab", "cn-hangzhou", "osskey", "osssecret-91c4"
# Names under .localhost cannot leave this machine. They reach the mock as an HTTP proxy.
REGIONAL_HOST, CUSTOM_DOMAIN = f"oss-{REGION}.localhost", "files.localhost"
CLASSES = ("Standard", "IA", "Archive", "ColdArchive")
MIN_PART, MAX_PARTS, MAX_PAGE, MAX_SKEW = 100 * 1024, 10000, 1000, 900
CRC = "x-oss-hash-crc64ecma"
KEPT_HEADERS = re.compile("x-oss-meta-.*|x-oss-storage-class|x-oss-server-side-encryption.*|content-type")
KNOWN_HEADERS = re.compile(
    "x-oss-(date|content-sha256|security-token|forbid-overwrite|object-acl|range-behavior|copy-source(-if-match)?)"
)

crc64 = crcmod.mkCrcFun(0x142F0E1EBA9EA3693, initCrc=0, xorOut=(1 << 64) - 1, rev=True)


class Refusal(Exception):
    pass


def require(condition, status, code):
    if not condition:
        raise Refusal(status, code)


def element(name, content):
    if isinstance(content, list):
        return "".join(element(name, each) for each in content)
    if isinstance(content, dict):
        return f"<{name}>{''.join(element(*pair) for pair in content.items() if pair[1] is not None)}</{name}>"
    return f"<{name}>{str(content).lower() if isinstance(content, bool) else escape(str(content))}</{name}>"


def xml_reply(root, content, status=200, headers=()):
    body = f'<?xml version="1.0" encoding="UTF-8"?>\n{element(root, content)}'.encode()
    return Reply(status, body, {"content-type": "application/xml", **dict(headers)})


def iso(moment):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(moment))


@dataclass
class Blob:
    """An object or a part."""

    data: bytes
    time: float
    headers: dict = field(default_factory=dict)
    etag: str = ""
    restore: str = ""  # then "running", then "done"

    def __post_init__(self):
        self.kind = "Multipart" if self.etag else "Normal"
        self.etag = f'"{self.etag or hashlib.md5(self.data).hexdigest().upper()}"'
        self.crc = crc64(self.data)

    @property
    def storage_class(self):
        return self.headers.get("x-oss-storage-class", "Standard")

    def sums(self):
        return {"etag": self.etag, CRC: str(self.crc)}

    def require_readable(self):
        require("Archive" not in self.storage_class or self.restore == "done", 403, "InvalidObjectState")


@dataclass
class Upload:
    key: str
    time: float
    headers: dict
    parts: dict = field(default_factory=dict)


class Bucket:
    """The operations, each of a request that has passed the checks common to all."""

    def __init__(self):
        self.objects, self.uploads, self.clock_offset = {}, {}, 0
        self.default_class, self.has_versions = "Standard", False

    def now(self):
        return time.time() + self.clock_offset

    def operation(self, method, key, query):
        subjects = ("list-type", "uploads", "uploadId", "delete", "restore")
        table = {
            ("GET", False, "list-type"): (
                self.list,
                "prefix delimiter start-after max-keys continuation-token encoding-type",
            ),
            ("GET", False, "uploads"): (self.list_uploads, "prefix key-marker upload-id-marker encoding-type"),
            ("POST", False, "delete"): (self.delete_many, "encoding-type"),
            ("PUT", True, None): (self.put, ""),
            ("GET", True, None): (self.get, ""),
            ("HEAD", True, None): (self.get, ""),
            ("DELETE", True, None): (self.delete, ""),
            ("POST", True, "restore"): (self.restore, ""),
            ("POST", True, "uploads"): (self.start, "encoding-type"),
            ("PUT", True, "uploadId"): (self.put_part, "partNumber"),
            ("GET", True, "uploadId"): (self.list_parts, "part-number-marker encoding-type"),
            ("POST", True, "uploadId"): (self.complete, "encoding-type"),
            ("DELETE", True, "uploadId"): (self.abort, ""),
        }
        subject = next((name for name in subjects if name in query), None)
        require((method, bool(key), subject) in table, 405, "MethodNotAllowed")
        run, parameters = table[method, bool(key), subject]
        require(set(query) <= {subject, *parameters.split()}, 400, "InvalidArgument")
        return run

    def find(self, key):
        require(key in self.objects, 404, "NoSuchKey")
        return self.objects[key]

    def kept(self, request):
        require(request.headers.get("x-oss-storage-class", "Standard") in CLASSES, 400, "InvalidArgument")
        headers = {"x-oss-storage-class": self.default_class, **request.headers}
        return {name: value for name, value in headers.items() if KEPT_HEADERS.fullmatch(name)}

    def store(self, request, key, blob):
        forbidden = request.headers.get("x-oss-forbid-overwrite") == "true" and key in self.objects
        require(self.has_versions or not forbidden, 409, "FileAlreadyExists")
        self.objects[key] = blob
        return blob

    def put(self, request, key, _):
        require(not {"if-match", "if-none-match"} & set(request.headers), 400, "NotImplemented")
        if "x-oss-copy-source" not in request.headers:
            return Reply(200, b"", self.store(request, key, Blob(request.body, self.now(), self.kept(request))).sums())
        source = self.find(unquote(request.headers["x-oss-copy-source"]).removeprefix(f"/{BUCKET}/"))
        require(
            request.headers.get("x-oss-copy-source-if-match", source.etag) == source.etag, 412, "PreconditionFailed"
        )
        source.require_readable()
        blob = self.store(request, key, Blob(source.data, self.now(), source.headers))
        return xml_reply("CopyObjectResult", {"ETag": blob.etag, "LastModified": iso(blob.time)}, 200, blob.sums())

    def get(self, request, key, _):
        blob = self.find(key)
        require(request.headers.get("if-match", blob.etag) == blob.etag, 412, "PreconditionFailed")
        size = len(blob.data)
        headers = {"x-oss-storage-class": "Standard", **blob.headers, **blob.sums(), "x-oss-object-type": blob.kind}
        headers["last-modified"] = formatdate(blob.time, usegmt=True)
        if request.method == "HEAD":
            return Reply(200, b"", {**headers, "content-length": str(size)})
        blob.require_readable()
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))):
            return Reply(200, blob.data, headers)
        first, last = int(asked[1]), int(asked[2])
        if last >= size and request.headers.get("x-oss-range-behavior") != "standard":
            return Reply(200, blob.data, headers)
        require(first < size, 416, "InvalidRange")
        headers["content-range"] = f"bytes {first}-{min(last, size - 1)}/{size}"
        return Reply(206, blob.data[first : last + 1], headers)

    def delete(self, _request, key, _query):
        self.objects.pop(key, None)
        return Reply(204)

    def delete_many(self, request, _, query):
        require("content-md5" in request.headers, 400, "MissingArgument")
        keys = [each.text for each in ElementTree.fromstring(request.body).iterfind("Object/Key")]
        require(0 < len(keys) <= MAX_PAGE, 400, "MalformedXML")
        for key in keys:
            self.objects.pop(key, None)
        deleted = [{"Key": self.encoded(key, query)} for key in keys]
        return xml_reply("DeleteResult", {"EncodingType": query.get("encoding-type"), "Deleted": deleted})

    def restore(self, request, key, _):
        blob = self.find(key)
        require("Archive" in blob.storage_class, 400, "OperationNotSupported")
        require(1 <= int(ElementTree.fromstring(request.body).findtext("Days")) <= 7, 400, "InvalidArgument")
        require(blob.restore != "running", 409, "RestoreAlreadyInProgress")
        blob.restore = blob.restore or "running"
        return Reply(200 if blob.restore == "done" else 202)

    @staticmethod
    def encoded(text, query):
        return quote(text, safe="+") if query.get("encoding-type") == "url" else text

    def list(self, _request, _key, query):
        prefix, delimiter, size = query.get("prefix", ""), query.get("delimiter"), int(query.get("max-keys", 100))
        require(1 <= size <= MAX_PAGE, 400, "InvalidArgument")
        after = base64.b64decode(query.get("continuation-token", ""), validate=True).decode()
        after = after or query.get("start-after", "")
        rows = {}
        for key in self.objects:
            if key.startswith(prefix):
                head, found, _ = key[len(prefix) :].partition(delimiter or "\0")
                rows[prefix + head + found] = None if found else self.objects[key]
        names = sorted(name for name in rows if name > after)
        page, more = names[:size], len(names) > size
        contents = [
            {
                "Key": self.encoded(name, query),
                "LastModified": iso(blob.time),
                "ETag": blob.etag,
                "Size": len(blob.data),
                "StorageClass": blob.storage_class,
            }
            for name in page
            if (blob := rows[name])
        ]
        token = self.encoded(base64.b64encode(page[-1].encode()).decode(), query) if more else None
        fields = {"Name": BUCKET, "EncodingType": query.get("encoding-type"), "KeyCount": len(page)}
        prefixes = [{"Prefix": self.encoded(name, query)} for name in page if not rows[name]]
        fields |= {"IsTruncated": more, "NextContinuationToken": token}
        return xml_reply("ListBucketResult", {**fields, "Contents": contents, "CommonPrefixes": prefixes})

    def start(self, request, key, _):
        name = uuid.uuid4().hex.upper()
        self.uploads[name] = Upload(key, self.now(), self.kept(request))
        return xml_reply("InitiateMultipartUploadResult", {"Bucket": BUCKET, "UploadId": name})

    def upload(self, key, query):
        upload = self.uploads.get(query["uploadId"])
        require(upload and upload.key == key, 404, "NoSuchUpload")
        return upload

    def put_part(self, request, key, query):
        number = int(query["partNumber"])
        require(1 <= number <= MAX_PARTS and "x-oss-copy-source" not in request.headers, 400, "InvalidArgument")
        part = self.upload(key, query).parts[number] = Blob(request.body, self.now())
        return Reply(200, b"", part.sums())

    def list_parts(self, _, key, query):
        parts = self.upload(key, query).parts
        numbers = sorted(number for number in parts if number > int(query.get("part-number-marker", 0)))
        rows = [
            {
                "PartNumber": number,
                "LastModified": iso(parts[number].time),
                "ETag": parts[number].etag,
                "HashCrc64ecma": parts[number].crc,
                "Size": len(parts[number].data),
            }
            for number in numbers[:MAX_PAGE]
        ]
        return xml_reply("ListPartsResult", {"IsTruncated": len(numbers) > MAX_PAGE, "Part": rows})

    def complete(self, request, key, query):
        upload, rows = self.upload(key, query), ElementTree.fromstring(request.body).findall("Part")
        require(rows and all({each.tag for each in row} == {"PartNumber", "ETag"} for row in rows), 400, "MalformedXML")
        numbers = [int(row.findtext("PartNumber")) for row in rows]
        require(numbers == sorted(set(numbers)), 400, "InvalidPartOrder")
        parts = [upload.parts.get(number) for number in numbers]
        etags = [row.findtext("ETag") for row in rows]
        require([part and part.etag for part in parts] == etags, 400, "InvalidPart")
        require(all(len(part.data) >= MIN_PART for part in parts[:-1]), 400, "EntityTooSmall")
        etag = f"{uuid.uuid4().hex.upper()}-{len(parts)}"  # OSS does not say how it makes these
        blob = self.store(request, key, Blob(b"".join(part.data for part in parts), self.now(), upload.headers, etag))
        del self.uploads[query["uploadId"]]
        return xml_reply("CompleteMultipartUploadResult", {"Bucket": BUCKET, "ETag": blob.etag}, 200, blob.sums())

    def abort(self, _, key, query):
        self.upload(key, query)
        del self.uploads[query["uploadId"]]
        return Reply(204)

    def list_uploads(self, _request, _key, query):
        after = (query.get("key-marker", ""), query.get("upload-id-marker", ""))
        found = sorted((each.key, name) for name, each in self.uploads.items())
        found = [pair for pair in found if pair > after and pair[0].startswith(query.get("prefix", ""))]
        rows = [
            {"Key": self.encoded(key, query), "UploadId": name, "Initiated": iso(self.uploads[name].time)}
            for key, name in found[:MAX_PAGE]
        ]
        fields = {"EncodingType": query.get("encoding-type"), "IsTruncated": len(found) > MAX_PAGE, "Upload": rows}
        markers = {"NextKeyMarker": rows[-1]["Key"], "NextUploadIdMarker": rows[-1]["UploadId"]} if rows else {}
        return xml_reply("ListMultipartUploadsResult", {**fields, **markers})


class OssMock(HttpProxy):
    """Faults are injected as in HttpProxy; `serve` is the honest answer."""

    def __init__(self):
        super().__init__()
        self.bucket, self.default, self.busy = Bucket(), self.serve, threading.Lock()
        self.accounts = {KEY: (SECRET, None)}  # a secret and a token by id
        self.expired = set()  # tokens
        self.address = {"OSS_ENDPOINT": self.url, "OSS_REGION": REGION, "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true"}
        self.env = {**self.address, "OSS_ACCESS_KEY_ID": KEY, "OSS_ACCESS_KEY_SECRET": SECRET}

    @staticmethod
    def locate(request):
        host, path = request.headers["host"].partition(":")[0], unquote(urlsplit(request.target).path, errors="strict")
        require(host != REGIONAL_HOST, 403, "SecondLevelDomainForbidden")
        if host == "127.0.0.1":
            bucket, _, key = path[1:].partition("/")
        else:
            bucket, key = BUCKET if host == CUSTOM_DOMAIN else host.removesuffix(f".{REGIONAL_HOST}"), path[1:]
        require(bucket == BUCKET, 404, "NoSuchBucket")
        require(len(key.encode()) < 1024 and not key.startswith(("/", "\\")), 400, "InvalidObjectName")
        return key

    def authenticate(self, request, key, query):
        headers = request.headers
        form = r"OSS4-HMAC-SHA256 Credential=([^/]+)/([^,]+),Signature=([0-9a-f]{64})"
        require(given := re.fullmatch(form, headers.get("authorization", "")), 403, "AccessDenied")
        require(given[1] in self.accounts, 403, "InvalidAccessKeyId")
        secret, token = self.accounts[given[1]]
        require(headers.get("x-oss-security-token") == token, 403, "InvalidSecurityToken")
        require(token not in self.expired, 403, "SecurityTokenExpired")
        moment = headers["x-oss-date"]
        skew = timegm(time.strptime(moment, "%Y%m%dT%H%M%SZ")) - self.bucket.now()
        require(abs(skew) <= MAX_SKEW, 403, "RequestTimeTooSkewed")
        scope = [moment[:8], REGION, "oss", "aliyun_v4_request"]
        require(given[2] == "/".join(scope), 400, "InvalidArgument")
        require(headers.get("x-oss-content-sha256") == "UNSIGNED-PAYLOAD", 400, "InvalidArgument")

        pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in query.items())
        signed = sorted(
            name for name in headers if name.startswith("x-oss-") or name in ("content-type", "content-md5")
        )
        lines = [request.method, quote(f"/{BUCKET}/{key}"), "&".join("=".join(filter(None, pair)) for pair in pairs)]
        lines += [*(f"{name}:{headers[name].strip()}" for name in signed), "", "", "UNSIGNED-PAYLOAD"]
        digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
        signature = f"aliyun_v4{secret}".encode()
        for text in [*scope, "\n".join(["OSS4-HMAC-SHA256", moment, given[2], digest])]:
            signature = hmac.digest(signature, text.encode(), "sha256")
        require(signature.hex() == given[3], 403, "SignatureDoesNotMatch")

    def carry_out(self, request):
        key, query = self.locate(request), dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True))
        self.authenticate(request, key, query)
        for name in request.headers:
            known = not name.startswith("x-") or KNOWN_HEADERS.fullmatch(name) or KEPT_HEADERS.fullmatch(name)
            require(known, 400, "InvalidArgument")
        if "content-md5" in request.headers:
            digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
            require(request.headers["content-md5"] == digest, 400, "InvalidDigest")
        with self.busy:
            return self.bucket.operation(request.method, key, query)(request, key, query)

    def serve(self, request):
        try:
            reply = self.carry_out(request)
        except Refusal as refusal:
            status, code = refusal.args
            reply = xml_reply("Error", {"Code": code, "Message": "refused by the mock", "RequestId": "0"}, status)
            if request.method == "HEAD":
                reply = Reply(status, b"", {"x-oss-err": base64.b64encode(reply.body).decode()})
        reply.headers |= {"date": formatdate(self.bucket.now(), usegmt=True), "x-oss-request-id": "0"}
        return reply
