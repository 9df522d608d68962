"""Credentials as companies have them. STS is MinIO's, behind a proxy that also plays the SSO portal and its OIDC."""

import base64
import contextlib
import hashlib
import json
import re
import sys
import time
from urllib.parse import parse_qsl

import pytest

from lab import s3
from lab.places import s3_client
from lab.process import site
from support.http_proxy import ALWAYS, HttpProxy, Reply, error_reply
from support.run import copy, stopped_drover
from support.trees import MIB, noise

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
KEYS = f"aws_access_key_id = {s3.KEY}\naws_secret_access_key = {s3.SECRET}\n"
ROLE = "arn:aws:iam::123456789012:role/backup"
PROVIDERS = "fs.s3a.aws.credentials.provider"


def iso(moment):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def signer(request):
    return request.headers["authorization"].split("Credential=")[1].split("/")[0]


def signers(proxy):
    return {signer(request) for request in proxy.requests}


class Identity(HttpProxy):
    def __init__(self, home):
        super().__init__()
        self.default, self.home, self.lifetime = self.serve, home, 3600
        self.forms, self.issued, self.token = [], [], "sso-token-1"
        self.env = {**NO_KEYS, "HOME": home, "AWS_CONFIG_FILE": home / "config"}
        self.env |= {f"AWS_ENDPOINT_URL_{name}": self.url for name in ("STS", "SSO", "SSO_OIDC")}

    def issue(self):
        keys = s3_client(service="sts").assume_role(RoleArn=ROLE, RoleSessionName="test")["Credentials"]
        self.issued.append(keys["AccessKeyId"])
        return {**keys, "Expiration": iso(time.time() + self.lifetime)}

    def assume_role(self, request):
        self.forms.append({**dict(parse_qsl(request.body.decode())), "signer": signer(request)})
        if signer(request) in self.issued:  # MinIO lets no role assume another
            fields = "".join(f"<{key}>{value}</{key}>" for key, value in self.issue().items())
            return Reply(200, f"<AssumeRoleResponse>{fields}</AssumeRoleResponse>".encode())
        reply = request.forward()
        self.issued += re.findall("<AccessKeyId>(.*?)<", reply.body.decode())
        reply.body = re.sub(b"(?<=<Expiration>)[^<]*", iso(time.time() + self.lifetime).encode(), reply.body)
        return reply

    def serve(self, request):
        if request.target == "/":
            return self.assume_role(request)
        if request.target == "/process":
            return Reply(200, json.dumps({"Version": 1, **self.issue()}).encode())
        if request.target == "/token" and json.loads(request.body)["refreshToken"] == "refresh-1":
            self.token = "sso-token-2"
            return Reply(
                200, json.dumps({"accessToken": self.token, "expiresIn": 3600, "refreshToken": "refresh-2"}).encode()
            )
        if (
            request.query != {"account_id": "1", "role_name": "A B"}
            or request.headers["x-amz-sso_bearer_token"] != self.token
        ):
            return Reply(401)
        keys = {name[0].lower() + name[1:]: value for name, value in self.issue().items()}
        keys["expiration"] = int(time.time() + self.lifetime) * 1000
        return Reply(200, json.dumps({"roleCredentials": keys}).encode())

    def log_in(self, name, seconds, **more):
        cache = self.home / f".aws/sso/cache/{hashlib.sha1(name.encode()).hexdigest()}.json"
        cache.parent.mkdir(parents=True)
        cache.write_text(json.dumps({"accessToken": "sso-token-1", "expiresAt": iso(time.time() + seconds), **more}))
        return cache

    def configure(self, kind):
        """Writes the profile of that kind, and returns the options that go with it."""
        fetch = f"import urllib.request as r; print(r.urlopen('{self.url}/process').read().decode())"
        sso = "sso_account_id = 1\nsso_role_name = A B\n"
        profiles = {
            "source_profile": f"role_arn = {ROLE}\nsource_profile = base\nexternal_id = x\n[profile base]\n{KEYS}",
            "own source": f"role_arn = {ROLE}\nsource_profile = default\n{KEYS}",
            "process": f'credential_process = "{sys.executable}" -c "{fetch}"\n',
            "sso": f"sso_session = corp\n{sso}[sso-session corp]\nsso_region = eu-west-1\n",
            "old sso": f"sso_start_url = corp\nsso_region = eu-west-1\n{sso}",
        }
        (self.home / "config").write_text("[default]\n" + profiles.get(kind, ""))
        settings = {"access.key": s3.KEY, "secret.key": s3.SECRET, "assumed.role.arn": ROLE}
        settings["aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"
        return [f"-Dfs.s3a.{key}={value}" for key, value in settings.items() if kind == "s3a"]


@pytest.fixture
def identity(minio, tmp_path):
    with contextlib.closing(Identity(tmp_path)) as mock:
        yield mock


@pytest.mark.parametrize("kind", ["source_profile", "own source", "s3a", "process", "sso", "old sso"])
def test_temporary_keys_are_used_and_replaced_when_they_expire(source, place, identity, proxy, kind):
    identity.log_in("corp", 3600)
    proxy.on("put", Reply(400, b"<Error><Code>ExpiredToken</Code></Error>"))
    result = copy(
        "--verbose", *identity.configure(kind), source, bucket := place("s3"), env={**identity.env, **proxy.env}
    )
    assert len(identity.issued) == 2
    assert signers(proxy) == set(identity.issued)
    assert bucket.read() == source.read()
    assert not any(secret in result.out + result.err for secret in (s3.SECRET, "sso-token"))


@pytest.mark.long
@pytest.mark.parametrize("kind", ["source_profile", "s3a", "process", "sso"])
def test_temporary_keys_are_renewed_ahead_of_time(filled, place, identity, proxy, kind):
    source, bucket, identity.lifetime = filled("local", {"big": noise(6 * MIB)}), place("s3"), 4
    identity.log_in("corp", 3600)
    options = [*identity.configure(kind), "--workers=1", "--part-size=5M"]
    copy(*options, source, bucket, env={**identity.env, **proxy.env}, at="part-done=sleep:2500")
    assert len({signer(request) for request in proxy.requests if request.kind == "part"}) == 2
    assert bucket.read() == source.read()


def test_the_settings_of_s3as_role_reach_sts(source, place, identity):
    policy = json.dumps(
        {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::lab/*"}],
        }
    )
    settings = {
        "session.name": "nightly",
        "external.id": "x",
        "session.duration": "30m",
        "policy": policy,
        "sts.endpoint": identity.url,
    }
    options = [*identity.configure("s3a"), *(f"-Dfs.s3a.assumed.role.{key}={value}" for key, value in settings.items())]
    assert "AccessDenied" in copy(*options, source, bucket := place("s3"), code=1).err
    sent = [
        identity.forms[0][name] for name in ("RoleArn", "RoleSessionName", "ExternalId", "DurationSeconds", "Policy")
    ]
    assert (sent, bucket.stamps()) == ([ROLE, "nightly", "x", "1800", policy], {})


def test_a_role_that_may_touch_nothing_beside_its_prefix_is_assumed_once(source, place, identity, proxy):
    bucket = place("s3")
    proxy.on("head", Reply(403), ALWAYS, lambda request: request.key.endswith("data_$folder$"))
    copy(*identity.configure("s3a"), source, bucket, env={**identity.env, **proxy.env})
    assert (proxy.injected > 0, len(identity.issued), bucket.read()) == (True, 1, source.read())


def test_a_role_can_lead_to_another_and_s3a_can_name_the_profile(source, place, identity, proxy, tmp_path):
    (tmp_path / "config").write_text(
        f"[profile outer]\nrole_arn = {ROLE}-2\nsource_profile = inner\n"
        f"[profile inner]\nrole_arn = {ROLE}\nsource_profile = keys\n"
    )
    (tmp_path / "keys").write_text(f"[keys]\n{KEYS}")
    options = ["-Dfs.s3a.auth.profile.name=outer", f"-Dfs.s3a.auth.profile.file={tmp_path}/keys"]
    copy(*options, source, place("s3"), env={**identity.env, **proxy.env, "AWS_PROFILE": "other"})
    assert [(form["RoleArn"], form["signer"]) for form in identity.forms] == [
        (ROLE, s3.KEY),
        (f"{ROLE}-2", identity.issued[0]),
    ]
    assert signers(proxy) == {identity.issued[1]}


def test_an_expired_sso_token_is_refreshed_and_saved_for_its_owner_alone(source, place, identity):
    cache = identity.log_in("corp", -10, refreshToken="refresh-1", clientId="i", clientSecret="s")
    copy(*identity.configure("sso"), source, bucket := place("s3"), env=identity.env)
    saved = json.loads(cache.read_text())
    assert (saved["accessToken"], saved["refreshToken"], saved["clientId"]) == ("sso-token-2", "refresh-2", "i")
    assert (cache.stat().st_mode & 0o777, bucket.read()) == (0o600, source.read())


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (f"role_arn = {ROLE}\nsource_profile = default", "in a circle"),
        (f"role_arn = {ROLE}\nsource_profile = empty\n[profile empty]", "cannot get the keys with which"),
        (f"role_arn = {ROLE}\ncredential_source = Environment", "cannot get the keys with which"),
        (f"role_arn = {ROLE}\nsource_profile = default\nmfa_serial = x\n{KEYS}", "mfa_serial"),
        (f"role_arn = {ROLE}\nsource_profile = default\n{KEYS.replace(s3.SECRET, 'wrong')}", "cannot assume the role"),
        ("credential_process = /absent/vault", "cannot start /absent/vault"),
        ("credential_process = sh -c 'echo hunter2; echo sealed >&2; exit 3'", "exit code 3: sealed"),
        ("credential_process = echo hunter2", "holds no keys"),
        ("sso_start_url = x\nsso_region = r\nsso_account_id = 1\nsso_role_name = r", "aws sso login"),
    ],
)
def test_a_profile_that_fails_is_named_and_no_other_identity_takes_over(source, place, identity, profile, message):
    (identity.home / "config").write_text(f"[default]\n{profile}\n")
    env = {**identity.env, "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{identity.url}/process"}
    result = copy(source, bucket := place("s3"), env=env, code=1)
    assert (message in result.err, "hunter2" in result.out + result.err, bucket.stamps()) == (True, False, {})


@pytest.mark.parametrize("first", ["Simple", "Environment"])
def test_providers_are_tried_in_the_order_of_their_list(source, place, tmp_path, first):
    names = {"Simple": "SimpleAWSCredentialsProvider", "Environment": "EnvironmentVariableCredentialsProvider"}
    secrets = {name: s3.SECRET if name == first else "wrong" for name in names}
    order = ",".join(names[name] for name in sorted(names, key=lambda name: name != first))
    site(
        tmp_path / "core-site.xml",
        {PROVIDERS: order, "fs.s3a.access.key": s3.KEY, "fs.s3a.secret.key": secrets["Simple"]},
    )
    copy(
        source,
        bucket := place("s3"),
        env={"HADOOP_CONF_DIR": tmp_path, "AWS_SECRET_ACCESS_KEY": secrets["Environment"]},
    )
    assert bucket.read() == source.read()


def test_a_web_identity_comes_before_the_profile_as_in_the_sdk(source, place, identity, tmp_path):
    (tmp_path / "config").write_text(f"[default]\n{KEYS}")
    env = {**identity.env, "AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": tmp_path / "absent"}
    assert f"cannot assume the role {ROLE}" in copy(source, place("s3"), env=env, code=1).err


def test_tasks_get_the_roles_keys_and_assume_nothing(source, place, identity, proxy, stand_in):
    options = [*identity.configure("s3a"), "--yarn"]
    copy(*options, source, bucket := place("s3"), env={**stand_in.env, **identity.env, **proxy.env})
    assert (signers(proxy), len(identity.issued), bucket.read()) == (set(identity.issued), 1, source.read())


@pytest.mark.parametrize("kind", ["s3a", *(pytest.param(kind, marks=pytest.mark.long) for kind in ("process", "sso"))])
def test_tasks_outlast_their_keys_and_no_file_shows_them(filled, place, identity, proxy, stand_in, kind):
    """The store takes no upload until it is signed with keys that were issued after the task had begun."""
    source, bucket, identity.lifetime = filled("local", {"a": b"1", "b": b"2"}), place("s3"), 4
    identity.log_in("corp", 3600)
    known_at_start, refused = [], []

    def demand_newer_keys(request):
        known_at_start[:] = known_at_start or identity.issued
        if signer(request) not in known_at_start:
            return request.forward()
        refused.append(request)
        return error_reply(500, "InternalError")

    proxy.on("put", demand_newer_keys, ALWAYS)
    options = [*identity.configure(kind), "--yarn", "--tasks=1", "--verbose", "-Dfs.s3a.retry.limit=30"]
    env = {**stand_in.env, **identity.env, **proxy.env}
    with stopped_drover("copy", *options, source, bucket, env=env, at="yarn-finished") as driver:
        files = {path: path.read_bytes() for path in stand_in.staging.glob("drover-*-*/**/*") if path.is_file()}
        mode = stand_in.staging.stat().st_mode & 0o777
        run = driver.finish()
    assert refused and bucket.read() == source.read()
    assert mode == 0o700 and any(path.name.startswith("keys-") for path in files)
    encrypted = [base64.b64decode(json.loads(text)["keys"]) for path, text in files.items() if "keys-" in path.name]
    for text in [*files.values(), *encrypted, (run.out + run.err).encode()]:
        assert not any(key.encode() in text for key in identity.issued)
