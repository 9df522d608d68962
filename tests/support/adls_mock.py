"""ADLS Gen2: an account with a hierarchical namespace, which Azurite lacks. Microsoft's clients check this mock."""

import base64
import hashlib
import itertools
import threading
from dataclasses import dataclass, field
from email.utils import formatdate
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from awscrt.checksums import crc64nvme
from azure.core.pipeline import PipelineContext, PipelineRequest
from azure.core.rest import HttpRequest
from azure.storage.blob._shared.authentication import SharedKeyCredentialPolicy

from lab import azurite
from support.azure_proxy import AzureProxy, azure_error
from support.http_proxy import Reply

ETAGS = itertools.count(1)
BASE_ENTRIES = ("user:", "group:", "other:")


def encoded(data):
    return base64.b64encode(data).decode()


@dataclass
class Node:
    data: bytes | None  # None for a directory
    headers: dict = field(default_factory=dict)
    blocks: dict = field(default_factory=dict)
    etag: str = field(default_factory=lambda: f"0x{next(ETAGS):015X}")
    time: str = field(default_factory=lambda: formatdate(usegmt=True))
    owner: str = "$superuser"
    group: str = "$superuser"
    acl: dict = field(default_factory=lambda: dict(zip(BASE_ENTRIES, ("rwx", "r-x", "---"), strict=True)))
    is_sticky: bool = False

    @property
    def mode_entries(self):
        return ("user:", "mask:" if "mask:" in self.acl else "group:", "other:")

    def described(self):
        note = {"x-ms-meta-hdi_isfolder": "true"} if self.data is None else {}
        return {
            **self.headers,
            **note,
            "etag": f'"{self.etag}"',
            "last-modified": self.time,
            "x-ms-blob-type": "BlockBlob",
        }


class Refusal(Exception):
    """With a status and a code."""


class AdlsMock(AzureProxy):
    def __init__(self):
        super().__init__()
        self.nodes, self.staged, self.guard = {"": Node(None)}, {}, threading.Lock()

    def place(self):
        return azurite.AzurePlace(azurite.azure_container(self.url))

    def is_signed(self, request):
        """By the signer of Microsoft's client, which sorts headers as the service does."""
        again = HttpRequest(request.method, self.url + request.target, headers=request.headers)
        SharedKeyCredentialPolicy(azurite.ACCOUNT, azurite.KEY).on_request(
            PipelineRequest(again, PipelineContext(None))
        )
        return again.headers["authorization"] == request.headers.get("authorization")

    def store(self, request):
        try:
            if not self.has_token(request) and not self.is_signed(request):
                raise Refusal(403, "AuthenticationFailed")
            if request.path.split("/")[2] != azurite.CONTAINER:
                raise Refusal(404, "ContainerNotFound")
            with self.guard:
                reply = getattr(self, "do_" + request.operation.replace("-", "_"))(request)
        except Refusal as refusal:
            reply = azure_error(*refusal.args)
        reply.headers["date"] = formatdate(usegmt=True)
        return reply

    def find(self, request):
        key = request.key.strip("/")
        if key not in self.nodes:
            raise Refusal(404, "BlobNotFound")
        self.check_conditions(request, self.nodes[key])
        return self.nodes[key]

    @staticmethod
    def check_conditions(request, node):
        if node and request.headers.get("if-none-match") == "*":
            raise Refusal(409, "PathAlreadyExists" if request.operation == "rename" else "BlobAlreadyExists")
        if "if-match" in request.headers and (not node or request.headers["if-match"] != f'"{node.etag}"'):
            raise Refusal(412, "ConditionNotMet")

    @staticmethod
    def check_body(request):
        crc, md5 = encoded(crc64nvme(request.body).to_bytes(8, "little")), encoded(hashlib.md5(request.body).digest())
        if "content-md5" in request.headers and "x-ms-content-crc64" in request.headers:
            raise Refusal(400, "BothCrc64AndMd5HeaderPresent")
        if request.headers.get("x-ms-content-crc64", crc) != crc:
            raise Refusal(400, "Crc64Mismatch")
        if request.headers.get("content-md5", md5) != md5:
            raise Refusal(400, "Md5Mismatch")
        return {"x-ms-content-crc64": crc, "content-md5": md5}

    def below(self, key):
        return [other for other in self.nodes if other.startswith(f"{key}/")]

    def create(self, request, node):
        old, steps = self.nodes.get(request.key), request.key.split("/")
        parents = ["/".join(steps[:count]) for count in range(1, len(steps))]
        self.check_conditions(request, old)
        if (old and (old.data is None) != (node.data is None)) or any(
            parent in self.nodes and self.nodes[parent].data is not None for parent in parents
        ):
            raise Refusal(409, "PathConflict")
        for name, value in request.headers.items():
            if name.startswith(("x-ms-meta-", "x-ms-blob-content-", "x-ms-access-tier")):
                node.headers[name.removeprefix("x-ms-blob-")] = value
        for parent in parents:
            self.nodes.setdefault(parent, Node(None))
        self.nodes[request.key] = node
        self.staged.pop(request.key, None)
        return {"etag": f'"{node.etag}"', "last-modified": node.time}

    def do_account(self, _):
        return Reply(headers={"x-ms-is-hns-enabled": "true"})

    def do_put(self, request):
        sums, is_directory = self.check_body(request), "x-ms-meta-hdi_isfolder" in request.headers
        node = Node(None if is_directory else request.body, {"content-md5": sums["content-md5"]})
        return Reply(201, headers=self.create(request, node) | sums)

    def do_part(self, request):
        sums = self.check_body(request)
        self.staged.setdefault(request.key, {})[request.query["blockid"]] = request.body
        return Reply(201, headers={"x-ms-content-crc64": sums["x-ms-content-crc64"]})

    def do_list_parts(self, request):
        if request.key not in self.staged:
            self.find(request)
        blocks = self.staged.get(request.key, {}).items()
        rows = "".join(f"<Block><Name>{name}</Name><Size>{len(data)}</Size></Block>" for name, data in blocks)
        return Reply(body=f"<BlockList><UncommittedBlocks>{rows}</UncommittedBlocks></BlockList>".encode())

    def do_complete(self, request):
        self.check_body(request)
        known = (self.nodes[request.key].blocks if request.key in self.nodes else {}) | self.staged.get(request.key, {})
        names = [row.text for row in ElementTree.fromstring(request.body)]
        if not known.keys() >= set(names):
            raise Refusal(400, "InvalidBlockList")
        node = Node(b"".join(known[name] for name in names), blocks={name: known[name] for name in names})
        return Reply(201, headers=self.create(request, node))

    def do_head(self, request):
        node = self.find(request)
        return Reply(headers={**node.described(), "content-length": str(len(node.data or b""))})

    def do_get(self, request):
        node = self.find(request)
        data, wanted = node.data or b"", request.headers.get("x-ms-range") or request.headers.get("range")
        if not wanted:
            return Reply(200, data, node.described())
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= len(data):
            raise Refusal(416, "InvalidRange")
        headers = {name: value for name, value in node.described().items() if name != "content-md5"}
        part = data[first : last + 1]
        return Reply(206, part, {**headers, "content-range": f"bytes {first}-{first + len(part) - 1}/{len(data)}"})

    def do_delete(self, request):
        self.find(request)
        if self.below(key := request.key.strip("/")):
            raise Refusal(409, "DirectoryIsNotEmpty")
        del self.nodes[key]
        return Reply(202)

    def do_list(self, request):
        """A slash sorts lowest, and with a delimiter a directory is a prefix that has properties."""
        prefix, by_level, rows = request.query.get("prefix", ""), "delimiter" in request.query, []
        keys = (
            key for key in self.nodes if key and key.startswith(prefix) and not (by_level and "/" in key[len(prefix) :])
        )
        keys = sorted(key.split("/") for key in keys if key.split("/") >= request.query.get("marker", "").split("/"))
        limit = self.page_size or int(request.query.get("maxresults", 5000))
        for key in map("/".join, keys[:limit]):
            node = self.nodes[key]
            tag, slash = ("BlobPrefix", "/") if by_level and node.data is None else ("Blob", "")
            notes = {name[10:]: value for name, value in node.described().items() if name.startswith("x-ms-meta-")}
            rows.append(
                f"<{tag}><Name>{escape(key)}{slash}</Name><Properties><Last-Modified>{node.time}</Last-Modified>"
                f"<Etag>{node.etag}</Etag><Content-Length>{len(node.data or b'')}</Content-Length>"
                "<BlobType>BlockBlob</BlobType></Properties><Metadata>"
                + "".join(f"<{name}>{escape(value)}</{name}>" for name, value in notes.items())
                + f"</Metadata></{tag}>"
            )
        marker = escape("/".join(keys[limit])) if keys[limit:] else ""
        page = f"<Prefix>{escape(prefix)}</Prefix><Blobs>{''.join(rows)}</Blobs><NextMarker>{marker}</NextMarker>"
        body = f'\ufeff<?xml version="1.0"?><EnumerationResults ContainerName="box">{page}</EnumerationResults>'
        return Reply(200, body.encode(), {"content-type": "application/xml"})

    def do_rename(self, request):
        source = unquote(request.headers["x-ms-rename-source"].partition("?")[0]).removeprefix(f"/{azurite.CONTAINER}/")
        old, parent = self.nodes.get(request.key), self.nodes.get(request.key.rpartition("/")[0])
        if source not in self.nodes:
            raise Refusal(404, "SourcePathNotFound")
        if not parent or parent.data is not None:
            raise Refusal(404, "RenameDestinationParentPathNotFound")
        self.check_conditions(request, old)
        if request.key.startswith(f"{source}/") or (old and None in (old.data, self.nodes[source].data)):
            raise Refusal(409, "InvalidRenameSourcePath")
        for key in [source, *self.below(source)]:
            self.nodes[request.key + key[len(source) :]] = self.nodes.pop(key)
        return Reply(201)

    def do_get_access(self, request):
        node = self.find(request)
        mode = "".join(node.acl[name] for name in node.mode_entries)
        mode = mode[:8] + {"x": "t", "-": "T"}[mode[8]] if node.is_sticky else mode
        acl = ",".join(f"{name}:{rights}" for name, rights in node.acl.items())
        headers = {"x-ms-owner": node.owner, "x-ms-group": node.group, "x-ms-acl": acl, "etag": f'"{node.etag}"'}
        return Reply(headers={**headers, "x-ms-permissions": mode + "+" * (len(node.acl) > 3)})

    def do_set_access(self, request):
        node, headers = self.find(request), request.headers
        if "content-length" not in headers:
            raise Refusal(411, "MissingContentLengthHeader")
        if "x-ms-acl" in headers:
            acl = dict(entry.rsplit(":", 1) for entry in headers["x-ms-acl"].split(","))
            has_defaults = any(name.startswith("default:") for name in acl)
            if not acl.keys() >= set(BASE_ENTRIES) or (has_defaults and node.data is not None):
                raise Refusal(400, "InvalidAccessControlList")
            node.acl = acl
        if mode := headers.get("x-ms-permissions"):
            node.is_sticky = mode[0] == "1"
            for name, digit in zip(node.mode_entries, mode[1:], strict=True):
                node.acl[name] = "".join(letter if int(digit) & 4 >> i else "-" for i, letter in enumerate("rwx"))
        node.owner, node.group = headers.get("x-ms-owner", node.owner), headers.get("x-ms-group", node.group)
        return Reply()
