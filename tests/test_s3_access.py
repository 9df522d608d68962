"""S3 credentials, TLS, proxies and encryption. The roles are mocks that hand out MinIO's temporary keys."""

import base64
import contextlib
import json
import time
from urllib.parse import parse_qsl

import pytest

from lab import s3
from lab.places import S3Place, s3_client
from lab.process import site
from support.http_proxy import ALWAYS, HttpProxy, Reply, error_reply
from support.marks import long_except
from support.run import copy, stopped_copy
from support.trees import MIB, noise

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
SOURCES = ["definition", "bucket", "site", "environment", "profile"]


@pytest.fixture
def source(filled):
    return filled("local", {"f": b"1"})


@pytest.mark.parametrize("first", SOURCES)
def test_the_first_source_that_has_keys_wins(source, place, tmp_path, first):
    secrets = {name: s3.SECRET if name == first else "wrong" for name in SOURCES[SOURCES.index(first) :]}
    prefixes = {"bucket": "fs.s3a.bucket.lab.", "site": "fs.s3a."}
    keys = {
        prefixes[name] + key: value
        for name in prefixes
        if name in secrets
        for key, value in (("access.key", s3.KEY), ("secret.key", secrets[name]))
    }
    site(
        tmp_path / "conf/core-site.xml",
        {**keys, "fs.s3a.endpoint": f"127.0.0.1:{s3.PORT}", "fs.s3a.connection.ssl.enabled": "FALSE"},
    )
    (tmp_path / "credentials").write_text(
        f"[default]\naws_access_key_id={s3.KEY}\naws_secret_access_key={secrets['profile']}\n"
    )
    env = {
        "HADOOP_CONF_DIR": tmp_path / "conf",
        "AWS_SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    }
    env |= {"AWS_SECRET_ACCESS_KEY": secrets["environment"]} if "environment" in secrets else NO_KEYS
    flags = [f"-Dfs.s3a.access.key={s3.KEY}", f"-Dfs.s3a.secret.key={s3.SECRET}"] if first == "definition" else []
    copy(*flags, source, bucket := place("s3"), env=env)
    assert bucket.read() == source.read()


def test_a_named_profile_as_people_save_it(source, place, tmp_path):
    lines = [
        "\ufeff; keys",
        "[default]",
        "aws_access_key_id = no",
        "",
        " [ profile Nightly ]  # ours",
        f'AWS_Access_Key_ID = "{s3.KEY}"  ; since May',
    ]
    (tmp_path / "config").write_bytes("\r\n".join([*lines, f"\taws_secret_access_key={s3.SECRET}"]).encode())
    env = {**NO_KEYS, "AWS_CONFIG_FILE": tmp_path / "config", "AWS_PROFILE": "nightly"}
    copy(source, bucket := place("s3"), env=env)
    assert bucket.read() == source.read()


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        ([], NO_KEYS, "no S3 credentials were found"),
        ([], {"AWS_SECRET_ACCESS_KEY": None}, "an access key but no secret key"),
        ([], {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ([], {"AWS_ACCESS_KEY_ID": "unknown"}, "InvalidAccessKeyId"),
        ([], {"AWS_SESSION_TOKEN": "a\r\nx-amz-acl: public-read"}, "line break"),
        ([], {"AWS_PROFILE": "absent"}, 'profile "absent" does not exist'),
        (["-Dfs.s3a.aws.credentials.provider=com.example.Vault"], {}, "com.example.Vault is a Java class"),
        (
            ["-Dfs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"],
            {},
            "AccessDenied",
        ),
        (["-Dfs.s3a.encryption.algorithm=CSE-KMS"], {}, "CSE-KMS is not supported"),
        (["-Dfs.s3a.encryption.algorithm=AES256"], {}, "NotImplemented"),
        (["-Dfs.s3n.server-side-encryption-algorithm=AES256"], {}, "NotImplemented"),
        (["-Dfs.s3.enableServerSideEncryption=true"], {}, "NotImplemented"),
        (["-Dfs.s3.cse.enabled=true"], {}, "CSE is not supported"),
    ],
)
def test_what_cannot_work_is_named_and_writes_nothing(source, place, flags, env, message):
    assert message in copy(*flags, source, bucket := place("s3"), env=env, code=None).err
    assert bucket.stamps() == {}


class Roles(HttpProxy):
    """STS, a container's agent and an instance's metadata service in one."""

    def __init__(self, folder):
        super().__init__()
        self.default, self.issued, self.lifetime = self.serve_role, [], 3600
        (folder / "token").write_text("web&token\n")
        self.variables = {
            "web identity": {
                "AWS_WEB_IDENTITY_TOKEN_FILE": folder / "token",
                "AWS_ROLE_ARN": "arn:role",
                "AWS_ENDPOINT_URL_STS": self.url,
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/agent",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": folder / "token",
            },
            "instance": {"AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url, "AWS_EC2_METADATA_DISABLED": None},
        }

    def issue(self):
        keys = s3_client(service="sts").assume_role(RoleArn="arn:aws:iam::0:role/any", RoleSessionName="test")[
            "Credentials"
        ]
        self.issued.append(keys["AccessKeyId"])
        expires = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime))
        return {**keys, "Token": keys["SessionToken"], "Expiration": expires}

    def serve_role(self, request):
        roles = "/latest/meta-data/iam/security-credentials/"
        has_session = request.headers.get("x-aws-ec2-metadata-token") == "session"
        if request.method == "POST" and dict(parse_qsl(request.body.decode()))["WebIdentityToken"] == "web&token":
            fields = "".join(f"<{key}>{value}</{key}>" for key, value in self.issue().items())
            return Reply(
                200,
                f"<AssumeRoleWithWebIdentityResponse><Credentials>{fields}</Credentials></AssumeRoleWithWebIdentityResponse>".encode(),
            )
        if (request.method, request.target) == ("PUT", "/latest/api/token"):
            return Reply(200, b"session")
        if request.target == roles and has_session:
            return Reply(200, b"nightly\n")
        if (request.target == roles + "nightly" and has_session) or request.headers.get("authorization") == "web&token":
            return Reply(200, json.dumps(self.issue()).encode())
        return Reply(401)


@pytest.fixture
def roles(minio, tmp_path):
    with contextlib.closing(Roles(tmp_path)) as mock:
        yield mock


def signer(request):
    return request.headers["authorization"].split("Credential=")[1].split("/")[0]


@pytest.mark.parametrize("kind", long_except(["web identity", "container", "instance"], "web identity"))
def test_a_roles_keys_are_renewed_before_they_expire(filled, place, roles, proxy, kind):
    source, bucket, roles.lifetime = filled("local", {"big": noise(11 * MIB)}), place("s3"), 4
    env = {**NO_KEYS, **roles.variables[kind], **proxy.env}
    result = copy(
        "--verbose", "--workers", "1", "--part-size", "5M", source, bucket, env=env, at="part-done=sleep:2500"
    )
    parts = [signer(request) for request in proxy.requests if request.kind == "part"]
    assert len(parts) == 3
    assert parts[0] != parts[1]
    assert set(parts) <= set(roles.issued)
    assert "again" not in result.err
    assert bucket.read() == source.read()


def test_a_token_that_expires_between_parts_is_replaced(filled, place, roles, proxy):
    source, bucket = filled("local", {"big": noise(11 * MIB)}), place("s3")
    env = {**NO_KEYS, **roles.variables["container"], **proxy.env}
    with stopped_copy("--workers", "1", "--part-size", "5M", source, bucket, env=env, at="part-done") as run:
        proxy.on("part", error_reply(400, "ExpiredToken"), ALWAYS, lambda request: signer(request) == roles.issued[0])
        run.finish()
    assert (len(roles.issued), proxy.count("part"), proxy.count("start")) == (2, 4, 1)
    assert bucket.read() == source.read()


def test_expired_keys_that_cannot_be_renewed_end_the_run(source, place, proxy):
    proxy.on("put", error_reply(400, "ExpiredToken"), ALWAYS)
    assert "get new temporary keys" in copy(source, place("s3"), env=proxy.env, code=1).err


def test_requests_go_through_the_configured_proxy(source, place, proxy):
    settings = {"host": "127.0.0.1", "port": proxy.server_port, "username": "etl", "password": "p@ss:word"}
    copy(*(f"-Dfs.s3a.proxy.{key}={value}" for key, value in settings.items()), source, bucket := place("s3"))
    assert {request.headers["proxy-authorization"] for request in proxy.requests} == {
        "Basic " + base64.b64encode(b"etl:p@ss:word").decode()
    }
    assert bucket.read() == source.read()

    proxy.requests.clear()
    copy(source, place("s3"), env={"http_proxy": proxy.url})
    assert proxy.count("put") == 1


def test_the_bucket_can_be_in_the_host_name(source, proxy):
    """The proxy answers, so that no name is looked up."""
    proxy.default = lambda request: error_reply(403, "AccessDenied")
    flags = ["-Dfs.s3a.endpoint=http://store.test", "-Dfs.s3a.path.style.access=false"]
    copy(
        *flags,
        "-Dfs.s3a.proxy.host=127.0.0.1",
        f"-Dfs.s3a.proxy.port={proxy.server_port}",
        source,
        "s3://lab/x",
        code=1,
    )
    assert proxy.requests[0].target.startswith("http://lab.store.test/?")


TLS = {"AWS_ENDPOINT_URL": s3.TLS_ENDPOINT, "AWS_CA_BUNDLE": s3.AUTHORITY}


@pytest.fixture
def secure_bucket():
    s3.up_tls()
    return lambda: S3Place(s3_client(s3.TLS_ENDPOINT))


def test_a_private_authority_must_be_named(source, secure_bucket):
    bucket = secure_bucket()
    assert "AWS_CA_BUNDLE" in copy(source, bucket, env={**TLS, "AWS_CA_BUNDLE": None}, code=1).err
    assert "certificate authorities" in copy(source, bucket, env={**TLS, "AWS_CA_BUNDLE": "/absent"}, code=1).err
    assert (
        "host name" in copy(f"-Dfs.s3a.endpoint=https://localhost:{s3.TLS_PORT}", source, bucket, env=TLS, code=1).err
    )
    copy(source, bucket, env=TLS)
    assert bucket.read() == source.read()


CUSTOMER_KEY = b"k" * 32


@pytest.mark.parametrize(
    ("method", "key", "field", "value"),
    [
        ("AES256", "", "ServerSideEncryption", "AES256"),
        ("SSE-KMS", "lab-key", "ServerSideEncryption", "aws:kms"),
        ("SSE-C", base64.b64encode(CUSTOMER_KEY).decode(), "SSECustomerAlgorithm", "AES256"),
    ],
)
def test_server_side_encryption(filled, place, secure_bucket, method, key, field, value):
    source, bucket, twin, back = (
        filled("local", {"big": noise(11 * MIB), "small": b"1"}),
        secure_bucket(),
        secure_bucket(),
        place("local"),
    )
    flags = [f"-Dfs.s3a.encryption.algorithm={method}", f"-Dfs.s3a.encryption.key={key}"]
    reading = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": CUSTOMER_KEY} if method == "SSE-C" else {}
    for ends in ((source, bucket), (bucket, twin), (twin, back)):
        assert copy(*flags, *ends, env=TLS).summary["files_unverified"] == 0
    assert bucket.read(**reading) == twin.read(**reading) == back.read() == source.read()
    assert all(
        each.client.head_object(**each.at(name), **reading)[field] == value
        for each in (bucket, twin)
        for name in ("big", "small")
    )
