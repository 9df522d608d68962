"""Credential stores, and that no secret reaches a log or a state file."""

import base64
import re

import pytest

from lab import s3
from lab.places import digests_of
from support.run import Process, copy, drover
from support.trees import MIB, PLAINTEXT, SMALL_PARTS, noise

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
PROVIDERS = "-Dhadoop.security.credential.provider.path"


@pytest.fixture
def keystore(judge, first):
    def make(provider):
        for alias, value in (("fs.s3a.access.key", s3.KEY), ("fs.s3a.secret.key", s3.SECRET)):
            judge.tool(first.url, "credential", "create", alias, "-value", value, "-provider", provider)
        return f"{PROVIDERS}={provider}"

    return make


@pytest.mark.parametrize("store", ["local", "hdfs"])
def test_keys_come_from_a_credential_store(keystore, filled, place, store):
    source, target, vault = filled("local", {"a": b"1"}), place("s3"), filled(store, {})
    where = f"file{vault.path}" if store == "local" else vault.url.replace("://", "@")
    option = keystore(f"jceks://{where}/keys.jceks")
    copy(option, "-Dfs.s3a.secret.key=outranked", source, target, env=NO_KEYS)
    assert target.read() == source.read()
    wrong = {**NO_KEYS, "HADOOP_CREDSTORE_PASSWORD": "wrong"}
    assert "HADOOP_CREDSTORE_PASSWORD" in copy(option, source, target, env=wrong, code=1).err
    vault.write({"keys.jceks": b"not a key store, and long enough"})
    assert "not a JCEKS file" in copy(option, source, target, env=NO_KEYS, code=1).err


def secrets_in(token_file):
    """Each token's password, in the forms in which it travels."""
    passwords = re.findall(rb"\x14(.{20})(?:\x15HDFS_DELEGATION_TOKEN|\x06kms-dt)", token_file.read_bytes(), re.S)
    assert len(passwords) == 2
    forms = (lambda b: b, base64.b64encode, base64.urlsafe_b64encode, lambda b: b.hex().encode())
    return [form(password[shift:])[:16] for password in passwords for form in forms for shift in range(3)]


def test_no_secret_is_in_any_output_or_state(realm, keystore, place, tmp_path):
    tree = {"big": noise(11 * MIB), "d/f": b"1"}
    source, bucket, local = realm.zone(tree), place("s3"), place("local")
    option = keystore(f"localjceks://file{tmp_path}/keys.jceks")
    drover("fetchdt", tmp_path / "tokens", env=realm.superuser)
    secrets = [s3.SECRET.encode(), *secrets_in(tmp_path / "tokens")]
    env = {**realm.alice, **NO_KEYS, "KRB5CCNAME": tmp_path / "none", "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"}
    texts = []

    def run(*arguments, at=None):
        with Process(arguments[0], PLAINTEXT, *arguments[1:], env=env, at=at) as process:
            process.child.wait(120)
            texts.append((process.output(0) + process.output(1)).encode())
        texts.extend(
            path.read_bytes() for path in local.parent.rglob("*") if path.is_file() and ".drover/" in str(path)
        )
        for key in bucket.objects(bucket.prefix):
            if ".drover" in key or "manifest" in key:
                texts.append(bucket.client.get_object(**bucket.at(key))["Body"].read())
        return process.child.returncode

    for target in (bucket, local):
        url = f"file://{target.path}" if target is local else target.url
        for command in (
            ["copy"],
            ["copy", "--atomic", *["--preserve"] * (target is bucket)],
            ["sync"],
            ["distcp", "-overwrite"],
        ):
            for more, at in ((["--dry-run"], None), ([], "part-done=kill"), ([], "prepared=error"), ([], None)):
                code = run(*command, "--verbose", "--json", option, *SMALL_PARTS, *more, source, url, at=at)
            assert code == 0, [text for text in texts if b"drover: " in text][-1][-2000:]
        assert (
            run("distcp", "--verbose", option, "--src", source, "--dest", url, "--outputManifest", "manifest.gz") == 0
        )
    assert digests_of(tree).items() <= local.read().items()
    run("fetchdt", "--print", tmp_path / "tokens")
    drover("fetchdt", "--cancel", tmp_path / "tokens", env=realm.superuser)
    assert run("verify", "--verbose", option, source, bucket) == run("dfs", "-cat", f"{source.url}/d/f") == 1
    assert [secret for secret in secrets if any(secret in text for text in texts)] == []
