"""Google Cloud Storage: fake-gcs-server, behind a proxy that adds what it lacks.

That is logins, conditions on reads, deletes and copies, the XML API's uploads in parts, and pages without repeats."""

import base64
import functools
import hashlib
import json
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import formatdate
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import google_crc32c
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from lab import fake_gcs
from support.cloud_mock import SECRET, CloudMock, json_reply
from support.http_proxy import Reply, Request, error_reply
from support.trees import MIB

EMAIL = "mover@lab.test"
PROPERTIES = {
    "content-type": "contentType",
    "content-encoding": "contentEncoding",
    "cache-control": "cacheControl",
    "x-goog-storage-class": "storageClass",
}


@functools.cache
def key_pair():
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), key.public_key().public_bytes(pem, serialization.PublicFormat.PKCS1)


def crc_of(data):
    return base64.b64encode(google_crc32c.value(data).to_bytes(4)).decode()


def xml_reply(root, content, **headers):
    namespace = "http://s3.amazonaws.com/doc/2006-03-01/"
    return Reply(
        200, f'<{root} xmlns="{namespace}">{content}</{root}>'.encode(), {"date": formatdate(usegmt=True), **headers}
    )


def now():
    return datetime.now(UTC).isoformat()


@dataclass
class GcsRequest(Request):
    is_state: bool = False  # it outlasts the body, which has an upload's name

    def __post_init__(self):
        self.is_state |= ".drover" in self.key + self.query.get("prefix", "")

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def is_json(self):
        return self.path.startswith(("/storage/", "/upload/"))

    @property
    def key(self):
        if self.path.startswith("/upload/"):
            name = re.search(rb'"name": ?("(\\.|[^"\\])*")', self.body)
            return json.loads(name[1]) if name else ""
        return "" if self.is_json else unquote(self.path).removeprefix(f"/{fake_gcs.BUCKET}").removeprefix("/")

    @property
    def operation(self):
        if self.path == "/token" or self.path.startswith("/computeMetadata/"):
            return "token"
        if self.is_json:
            return "put" if self.path.startswith("/upload/") else "copy" if "/rewriteTo/" in self.path else "list"
        if "uploadId" in self.query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort", "GET": "list-parts"}[self.method]
        if "uploads" in self.query:
            return "start" if self.method == "POST" else "list-uploads"
        return self.method.lower()

    @property
    def kind(self):
        return "state" if self.is_state else self.operation

    def forward(self):
        return super().forward(fake_gcs.PORT)


class GcsProxy(CloudMock):
    Request = GcsRequest
    refused_in_names = "\r\n"

    def __init__(self, folder):
        super().__init__()
        self.uploads, self.page_size, self.demands_payer = {}, None, False
        self.key_file = folder / "key.json"
        account = {"type": "service_account", "client_email": EMAIL, "private_key": key_pair()[0]}
        self.key_file.write_text(json.dumps({**account, "private_key_id": "k1", "token_uri": f"{self.url}/token"}))
        self.env = {
            "STORAGE_EMULATOR_HOST": self.url,
            "GCE_METADATA_HOST": self.url.removeprefix("http://"),
            "GOOGLE_APPLICATION_CREDENTIALS": self.key_file,
        }
        self.bucket = fake_gcs.gcs_bucket()

    @property
    def secrets(self):
        return [*self.issued, SECRET, key_pair()[0].splitlines()[1]]

    def place(self):
        return fake_gcs.GcsPlace(self.bucket)

    def serve(self, request):
        if request.operation == "token":
            return self.log_in(request)
        if not self.has_token(request):
            return self.refuse(request, 401, "authError", "Invalid Credentials")
        if self.demands_payer and "x-goog-user-project" not in request.headers:
            return self.refuse(
                request, 400, "required", "Bucket is a requester pays bucket but no user project provided."
            )
        return getattr(self, "do_" + request.operation.replace("-", "_"))(request)

    @staticmethod
    def refuse(request, status, code, message):
        if not request.is_json:
            return error_reply(status, code)
        return json_reply({"error": {"code": status, "message": message, "errors": [{"reason": code}]}}, status)

    def log_in(self, request):
        if request.method == "GET":
            return self.issue("instance") if request.headers.get("metadata-flavor") == "Google" else Reply(403)
        form = self.form(request)
        if form["grant_type"] == "refresh_token":
            is_known = (form["client_id"], form["client_secret"], form["refresh_token"]) == ("id", SECRET, SECRET)
            return self.issue("user") if is_known else self.refuse_login("invalid_grant")
        try:
            claims = jwt.decode(form["assertion"], key_pair()[1], clock_skew_in_seconds=60)
        except ValueError:
            return self.refuse_login("invalid_grant")
        is_known = claims["iss"] == EMAIL and claims["aud"].endswith("/token") and "devstorage" in claims["scope"]
        return self.issue("service account") if is_known else self.refuse_login("invalid_grant")

    @staticmethod
    def fails_condition(key, wanted):
        head = GcsRequest("HEAD", f"/{fake_gcs.BUCKET}/{quote(key)}", {}, b"").forward() if wanted else Reply(404)
        return head.status == 200 and head.headers["x-goog-generation"] != wanted

    def do_get(self, request):
        assert "if-match" not in request.headers, "an ETag is no generation"
        reply = request.forward()
        generation = reply.headers.get("x-goog-generation")
        if generation and request.headers.get("x-goog-if-generation-match", generation) != generation:
            return error_reply(412, "PreconditionFailed")
        reply.headers = {"expires": reply.headers["date"], "cache-control": "private, max-age=0", **reply.headers}
        return reply

    do_head = do_get

    def do_delete(self, request):
        if self.fails_condition(request.key, request.headers.get("x-goog-if-generation-match")):
            return error_reply(412, "PreconditionFailed")
        return request.forward()

    def do_put(self, request):
        return request.forward()

    def do_list(self, request):
        if self.page_size:
            request.target = re.sub(r"maxResults=\d+", f"maxResults={self.page_size}", request.target)
        reply = request.forward()
        page = json.loads(reply.body)
        if token := page.get("nextPageToken"):
            page["prefixes"] = [prefix for prefix in page.get("prefixes", []) if prefix < token]
        reply.body = json.dumps(page).encode()
        return reply

    def do_copy(self, request):
        """It takes two calls, as a copy between classes does."""
        source = unquote(request.path.split("/")[6])
        if self.fails_condition(source, request.query.get("ifSourceGenerationMatch")):
            return self.refuse(request, 412, "conditionNotMet", "A condition did not hold.")
        return (
            request.forward() if "rewriteToken" in request.query else json_reply({"done": False, "rewriteToken": "t"})
        )

    def do_start(self, request):
        resource = {PROPERTIES[name]: value for name, value in request.headers.items() if name in PROPERTIES}
        notes = {name[12:]: value for name, value in request.headers.items() if name.startswith("x-goog-meta-")}
        self.uploads[name := uuid.uuid4().hex] = ({**resource, "name": request.key, "metadata": notes}, {}, now())
        return xml_reply("InitiateMultipartUploadResult", f"<UploadId>{name}</UploadId>")

    def with_upload(work):
        def serve(self, request):
            upload = self.uploads.get(request.query["uploadId"])
            return work(self, request, *upload[:2]) if upload else error_reply(404, "NoSuchUpload")

        return serve

    @with_upload
    def do_part(self, request, _, parts):
        crc, md5 = f"crc32c={crc_of(request.body)}", hashlib.md5(request.body)
        if request.headers.get("x-goog-hash", crc) != crc:
            return error_reply(400, "BadDigest")
        parts[int(request.query["partNumber"])] = (etag := f'"{md5.hexdigest()}"', request.body, now())
        return Reply(headers={"etag": etag, "x-goog-hash": f"{crc}, md5={base64.b64encode(md5.digest()).decode()}"})

    @with_upload
    def do_list_parts(self, _request, _, parts):
        rows = (
            f"<Part><PartNumber>{number}</PartNumber><LastModified>{time}</LastModified><ETag>{etag}</ETag>"
            f"<Size>{len(data)}</Size></Part>"
            for number, (etag, data, time) in sorted(parts.items())
        )
        return xml_reply("ListPartsResult", "<IsTruncated>false</IsTruncated>" + "".join(rows))

    @with_upload
    def do_complete(self, request, resource, parts):
        named = [
            (int(row.findtext("PartNumber")), row.findtext("ETag")) for row in ElementTree.fromstring(request.body)
        ]
        if any(number not in parts or parts[number][0] != etag for number, etag in named):
            return error_reply(400, "InvalidPart")
        pieces = [parts[number][1] for number, _ in named]
        if any(len(piece) < 5 * MIB for piece in pieces[:-1]):
            return error_reply(400, "EntityTooSmall")
        edge, kind = uuid.uuid4().hex, resource.get("contentType", "")
        head = f"--{edge}\r\nContent-Type: application/json\r\n\r\n{json.dumps(resource)}\r\n"
        head += f"--{edge}\r\nContent-Type: {kind}\r\n\r\n"
        body = b"".join([head.encode(), *pieces, f"\r\n--{edge}--".encode()])
        target = f"/upload/storage/v1/b/{fake_gcs.BUCKET}/o?uploadType=multipart"
        stored = json.loads(
            Request("POST", target, {"content-type": f"multipart/related; boundary={edge}"}, body)
            .forward(fake_gcs.PORT)
            .body
        )
        del self.uploads[request.query["uploadId"]]
        headers = {"x-goog-generation": stored["generation"], "x-goog-hash": f"crc32c={stored['crc32c']}"}
        return xml_reply("CompleteMultipartUploadResult", f'<ETag>"{edge}-{len(named)}"</ETag>', **headers)

    @with_upload
    def do_abort(self, request, *_):
        del self.uploads[request.query["uploadId"]]
        return Reply(204)

    def do_list_uploads(self, request):
        rows = (
            f"<Upload><Key>{escape(resource['name'])}</Key><UploadId>{name}</UploadId><Initiated>{time}</Initiated></Upload>"
            for name, (resource, _, time) in self.uploads.items()
            if resource["name"].startswith(request.query.get("prefix", ""))
        )
        return xml_reply("ListMultipartUploadsResult", "<IsTruncated>false</IsTruncated>" + "".join(rows))
