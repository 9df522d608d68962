"""S3A's rules for settings, and those that decide where an object lands and who can read it."""

import base64
import json

import pytest

from lab import s3
from lab.places import S3Place, s3_client
from lab.process import site
from support.http_proxy import Request
from support.oss_mock import REGION
from support.oss_place import OssPlace
from support.run import copy, drover
from support.trees import MIB, noise

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
OWN = "fs.s3a.bucket.lab."
TREE = {"small": b"1", "big": noise(6 * MIB), "empty/": None}
PARTS = "--part-size=5M"


def keys(prefix, secret):
    return {f"{prefix}access.key": s3.KEY, f"{prefix}secret.key": secret}


def created(proxy):
    """The requests that start an object."""
    return [
        each
        for each in proxy.requests
        if "uploadId" not in each.query and (each.method == "PUT" or each.method == "POST" and "uploads" in each.query)
    ]


@pytest.fixture
def keystore(judge, first, tmp_path):
    def make(name, secrets):
        provider = f"jceks://file{tmp_path}/{name}.jceks"
        for alias, value in secrets.items():
            judge.tool(first.url, "credential", "create", alias, "-value", value, "-provider", provider)
        return provider

    return make


def test_what_is_set_for_a_bucket_outranks_a_credential_store_for_all(source, place, keystore, tmp_path):
    common = {"hadoop.security.credential.provider.path": keystore("all", keys("fs.s3a.", "wrong"))}
    for own, env in [
        (keys(OWN, s3.SECRET), NO_KEYS),
        (keys(f"{OWN}fs.s3a.", s3.SECRET), NO_KEYS),
        ({f"{OWN}aws.credentials.provider": "EnvironmentVariableCredentialsProvider"}, {}),
        ({f"{OWN}security.credential.provider.path": keystore("own", keys("fs.s3a.", s3.SECRET))}, NO_KEYS),
    ]:
        site(tmp_path / "core-site.xml", {**common, **own})
        copy(source, bucket := place("s3"), env={**env, "HADOOP_CONF_DIR": tmp_path})
        assert bucket.read() == source.read()
    assert "SignatureDoesNotMatch" in copy(source, "s3://other/x", env={"HADOOP_CONF_DIR": tmp_path}, code=1).err


@pytest.mark.parametrize("own", ["encryption.key", "server-side-encryption.key"])
@pytest.mark.parametrize("common", ["encryption.key", "server-side-encryption.key"])
def test_an_object_is_written_under_its_buckets_key_in_either_spelling(source, tmp_path, own, common):
    s3.up_tls()
    right, wrong = (base64.b64encode(letter * 32).decode() for letter in (b"r", b"w"))
    settings = {"fs.s3a.encryption.algorithm": "AES256", f"{OWN}server-side-encryption-algorithm": "SSE-C"}
    site(tmp_path / "core-site.xml", {**settings, OWN + own: right})
    env = {"AWS_ENDPOINT_URL": s3.TLS_ENDPOINT, "AWS_CA_BUNDLE": s3.AUTHORITY, "HADOOP_CONF_DIR": tmp_path}
    copy(f"-Dfs.s3a.{common}={wrong}", source, bucket := S3Place(s3_client(s3.TLS_ENDPOINT)), env=env)
    assert bucket.read(SSECustomerAlgorithm="AES256", SSECustomerKey=b"r" * 32) == source.read()


def test_the_encryption_context_is_sent(source, place, proxy):
    proxy.default = lambda request: request.signed_again(lambda name: "encryption" in name).forward()
    copy(
        "-Dfs.s3a.encryption.algorithm=SSE-KMS",
        "-Dfs.s3a.encryption.context=a=1, b = 2",
        source,
        place("s3"),
        env=proxy.env,
    )
    contexts = [each.headers["x-amz-server-side-encryption-context"] for each in created(proxy)]
    assert json.loads(base64.b64decode(*set(contexts))) == {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("name", "acl", "on_state"),
    [("BucketOwnerFullControl", "bucket-owner-full-control", True), ("PublicRead", "public-read", False)],
)
def test_the_canned_acl_is_on_every_object_but_never_opens_the_state(filled, place, proxy, name, acl, on_state):
    there, across = place("s3"), place("s3")
    for ends in ((filled("local", TREE), there), (there, across)):
        copy(PARTS, f"-Dfs.s3a.acl.default={name}", *ends, env=proxy.env)
    found = {(each.kind, each.headers.get("x-amz-acl")) for each in created(proxy)}
    assert found == {("put", acl), ("start", acl), ("copy", acl), ("state", acl if on_state else None)}


def test_the_default_storage_class_is_that_of_uploads_and_copies(filled, place):
    local, plain, uploaded, copied = filled("local", TREE), place("s3"), place("s3"), place("s3")
    copy(PARTS, local, plain)
    for ends in ((local, uploaded), (plain, copied)):
        copy(PARTS, "-Dfs.s3a.create.storage.class=reduced_redundancy", *ends)
        rows = ends[1].objects(ends[1].prefix)
        assert [rows[name]["StorageClass"] for name in ("small", "big")] == ["REDUCED_REDUNDANCY"] * 2


def test_requests_go_to_the_access_point(filled, place, proxy):
    """The proxy answers for the names, so that none is looked up."""
    arn = "arn:aws:s3:eu-west-1:123456789012:accesspoint/reports"

    def to_bucket(request):
        headers = {name: value.replace(f"{arn}/object", "/lab") for name, value in request.headers.items()}
        target = "/lab/" + request.target.split("/", 3)[3]
        return Request(request.method, target, {**headers, "host": "127.0.0.1"}, request.body).signed_again().forward()

    proxy.default = to_bucket
    source, target = filled("s3", {"f": b"1"}, ChecksumAlgorithm="CRC32C"), place("s3")
    settings = {
        "endpoint": "http://store.localhost",
        "proxy.host": "127.0.0.1",
        "proxy.port": proxy.server_port,
        "accesspoint.arn": arn,
    }
    options = [f"-D{OWN}{key}={value}" for key, value in settings.items()]
    copy(*options, source, target, env={"no_proxy": None, "NO_PROXY": None})
    assert {each.headers["host"] for each in proxy.requests} == {"reports-123456789012.store.localhost"}
    assert all("/eu-west-1/s3/" in each.headers["authorization"] for each in proxy.requests)
    assert [each.headers["x-amz-copy-source"] for each in proxy.requests if each.kind == "copy"] == [
        f"{arn}/object/{source.prefix}f"
    ]
    assert target.read() == source.read()


@pytest.mark.parametrize(
    ("setting", "bucket", "message"),
    [
        ("acl.default=Everyone", "lab", "not a canned ACL"),
        ("accesspoint.required=true", "lab", "has no access point"),
        ("accesspoint.arn=arn:aws:s3:r:1:accesspoint/a", "lab", "every bucket"),
        ("bucket.lab.accesspoint.arn=arn:aws:s3-outposts:r:1:outpost/o/accesspoint/a", "lab", "Outposts"),
        ("endpoint.fips=true", "lab", "no FIPS endpoint"),
        ("create.storage.class=a b", "lab", "not a storage class"),
        ("retry.limit=1", "lab--use1-az4--x-s3", "directory bucket"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_request(source, proxy, setting, bucket, message):
    result = copy(f"-Dfs.s3a.{setting}", source, f"s3://{bucket}/x", env=proxy.env, code=None)
    assert (result.code != 0, message in result.err, proxy.requests) == (True, True, [])


def test_an_explicit_oss_region_outranks_the_endpoints_name(oss):
    def forward(request):
        request.headers["host"] = request.headers["host"].replace("cn-other", REGION)
        return oss.serve(request)

    (bucket := OssPlace(oss)).write({"f": b"1"})
    oss.default = forward
    settings = {
        "endpoint": "http://oss-cn-other.localhost",
        "region": REGION,
        "proxy.host": "127.0.0.1",
        "proxy.port": oss.server_port,
    }
    options = [f"-Dfs.oss.{key}={value}" for key, value in settings.items()]
    assert (
        drover("dfs", *options, "-cat", f"{bucket.url}/f", env={**oss.env, "no_proxy": None, "NO_PROXY": None}).out
        == "1"
    )


def test_the_default_acl_of_oss_is_sent(source, oss):
    copy("-Dfs.oss.acl.default=Private", source, OssPlace(oss), env=oss.env)
    assert {each.headers["x-oss-object-acl"] for each in created(oss)} == {"private"}
