"""Glue's rules in front of moto, which lacks them: signatures, limits, versions, pages and column statistics."""

import json
from dataclasses import dataclass

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import ParamValidator

from lab import glue, s3
from support.http_proxy import HttpProxy, Reply, Request

REGION = "eu-west-1"
PAGE = 60  # Glue may give fewer than were asked for
PAGED = {"GetPartitions": "Partitions", "GetTables": "TableList", "GetDatabases": "DatabaseList"}


def refusal(code: str, message: str = "injected", status: int = 400) -> Reply:
    return Reply(status, json.dumps({"__type": code, "Message": message}).encode())


def answer_with(body: object) -> Reply:
    return Reply(200, json.dumps(body).encode())


@dataclass
class GlueRequest(Request):
    @property
    def kind(self):
        return self.headers["x-amz-target"].removeprefix("AWSGlue.")

    @property
    def json(self):
        return json.loads(self.body)

    def to_moto(self, body=None):
        encoded = json.dumps(self.json if body is None else body).encode()
        return Request("POST", "/", self.headers | {"content-length": str(len(encoded))}, encoded).forward(glue.PORT)


def beyond_limits(shape, value, path):
    """botocore checks the model's types and least sizes, but not its greatest ones."""
    if shape.type_name in ("string", "list", "map") and len(value) > shape.metadata.get("max", len(value)):
        yield f"{path} is longer than {shape.metadata['max']}"
    if shape.name == "CommentString" and "\n" in value:
        yield f"{path} has several lines"
    if shape.type_name == "structure":
        for name, member in value.items():
            yield from beyond_limits(shape.members[name], member, f"{path}.{name}")
    elif shape.type_name == "list":
        for item in value:
            yield from beyond_limits(shape.member, item, path)
    elif shape.type_name == "map":
        for key, item in value.items():
            yield from beyond_limits(shape.key, key, path)
            yield from beyond_limits(shape.value, item, f"{path}.{key}")


class GlueProxy(HttpProxy):
    """`client` is boto3's, and goes straight to moto."""

    def __init__(self):
        glue.up()
        super().__init__()
        self.env = {"AWS_ENDPOINT_URL_GLUE": self.url}
        self.metastore = f"glue://{REGION}"
        keys = {"aws_access_key_id": s3.KEY, "aws_secret_access_key": s3.SECRET}
        self.client = boto3.client("glue", REGION, endpoint_url=f"http://127.0.0.1:{glue.PORT}", **keys)
        self.default = self.enforce
        self.statistics, self.catalogs = {}, set()

    def answer(self, request):
        return super().answer(GlueRequest(request.method, request.target, request.headers, request.body))

    def is_signed(self, request):
        given = request.headers["authorization"]
        names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
        copy = AWSRequest(
            "POST", self.url + request.target, {name: request.headers[name] for name in names}, request.body
        )
        copy.context["timestamp"] = request.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(s3.KEY, s3.SECRET), "glue", REGION)
        return given.endswith(signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy))

    def enforce(self, request):
        body, shape = request.json, self.client.meta.service_model.operation_model(request.kind).input_shape
        if not self.is_signed(request):
            return refusal("InvalidSignatureException")
        if complaint := ParamValidator().validate(body, shape).generate_report() or next(
            beyond_limits(shape, body, ""), ""
        ):
            return refusal("ValidationException", complaint)
        self.catalogs.add(body.get("CatalogId"))
        if request.kind == "UpdateTable":
            present = self.client.get_table(DatabaseName=body["DatabaseName"], Name=body["TableInput"]["Name"])
            if body.get("VersionId") != present["Table"]["VersionId"]:
                return refusal("ConcurrentModificationException", "the version has changed")
        if request.kind.startswith("UpdateColumnStatistics"):
            subject = (body["DatabaseName"], body["TableName"], *body.get("PartitionValues", []))
            self.statistics |= {
                (*subject, each["ColumnName"]): each["StatisticsData"] for each in body["ColumnStatisticsList"]
            }
            return answer_with({"Errors": []})
        if request.kind == "BatchGetPartition":
            keys = body["PartitionsToGet"]
            found = json.loads(request.to_moto(body | {"PartitionsToGet": keys[:PAGE]}).body)
            return answer_with(found | {"UnprocessedKeys": keys[PAGE:]})
        return self.page(request) if request.kind in PAGED else request.to_moto()

    def page(self, request):
        body, member = request.json, PAGED[request.kind]
        start = int(body.pop("NextToken", 0))
        body.pop("MaxResults", None)
        items = []
        while body.get("NextToken", "first"):
            reply = request.to_moto(body)
            if reply.status != 200:
                return reply
            items += json.loads(reply.body)[member]
            body["NextToken"] = json.loads(reply.body).get("NextToken")
        more = {"NextToken": str(start + PAGE)} if start + PAGE < len(items) else {}
        return answer_with({member: items[start : start + PAGE], **more})
