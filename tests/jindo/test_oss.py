"""The OSS back end, against the mock."""

import contextlib
import json
from dataclasses import replace

import pytest

from lab.places import digests_of
from support.http_proxy import ALWAYS, DROP, HttpProxy, Reply
from support.oss_mock import BUCKET, CRC, CUSTOM_DOMAIN, KEY, REGIONAL_HOST, SECRET
from support.run import copy, killed_copy, verify
from support.trees import MIB, SMALL_PARTS, awkward, flipped, noise, simple

FEW_RETRIES = ["-D", "fs.oss.attempts.maximum=1"]
LARGE = {"large": noise(11 * MIB)}


def define(**settings):
    return [word for name, value in settings.items() for word in ("-D", f"fs.oss.{name.replace('_', '.')}={value}")]


def test_a_tree_goes_there_across_and_back_verified(filled, place, oss):
    tree = {**simple(), **awkward(), **LARGE}
    source, there, across, back = filled("local", tree), place("oss"), place("oss"), place("local")
    for origin, target in ((source, there), (there, across), (across, back)):
        assert copy(*SMALL_PARTS, origin, target, env=oss.env).summary["files_unverified"] == 0
        assert target.read() == digests_of(tree)
    assert any("x-oss-copy-source" in request.headers for request in oss.requests)
    assert copy(source, there, env=oss.env).summary["files_copied"] == 0
    assert verify(source, across, env=oss.env).summary["differences"] == 0


def test_long_listings_are_paged_and_deleted_in_batches(filled, oss):
    source, target = filled("local", {"kept": b"x"}), filled("oss", {"kept": b"x"})
    oss.bucket.objects |= {f"{target.prefix}{i}?": oss.bucket.objects[f"{target.prefix}kept"] for i in range(1100)}
    assert copy("--delete", source, target, env=oss.env).summary["files_deleted"] == 1100
    assert list(target.read()) == ["kept"]
    assert oss.count("delete-batch") == 2


@pytest.mark.parametrize(
    ("authority", "settings", "host"),
    [
        (BUCKET, {"endpoint": REGIONAL_HOST}, f"{BUCKET}.{REGIONAL_HOST}"),
        (f"{BUCKET}.{REGIONAL_HOST}", {}, f"{BUCKET}.{REGIONAL_HOST}"),
        (BUCKET, {"endpoint": CUSTOM_DOMAIN, "cname_enabled": "true", "region": "cn-hangzhou"}, CUSTOM_DOMAIN),
    ],
)
def test_virtual_hosts_and_custom_domains(filled, place, oss, authority, settings, host):
    source, target = filled("local", simple()), place("oss")
    route = define(connection_secure_enabled="false", proxy_host="127.0.0.1", proxy_port=oss.server_port, **settings)
    env = {**oss.env, "OSS_REGION": None, "no_proxy": None, "NO_PROXY": None}
    copy(*route, source, f"oss://{authority}/{target.prefix}", env=env)
    assert {request.headers["host"] for request in oss.requests} == {host}
    assert target.read() == digests_of(simple())


@pytest.mark.parametrize(("kind", "tree"), [("put", {"small": b"small"}), ("part", LARGE)])
def test_an_upload_damaged_on_the_way_is_sent_again_or_never_appears(filled, place, oss, kind, tree):
    def damage(request):
        return oss.serve(replace(request, body=flipped(request.body)))

    source, target, spoiled = filled("local", tree), place("oss"), place("oss")
    oss.on(kind, damage)
    copy(*SMALL_PARTS, source, target, env=oss.env)
    assert (oss.injected, target.read()) == (1, digests_of(tree))
    oss.on(kind, damage, ALWAYS)
    copy(*SMALL_PARTS, *FEW_RETRIES, source, spoiled, env=oss.env, code=1)
    assert (spoiled.read(), spoiled.litter()) == ({}, [])


@pytest.mark.parametrize(("kind", "tree"), [("put", {"small": b"small"}), ("complete", LARGE)])
def test_an_object_with_another_crc_is_withdrawn(filled, place, oss, kind, tree):
    def other_crc(request):
        (reply := oss.serve(request)).headers[CRC] = "1"
        return reply

    oss.on(kind, other_crc, ALWAYS)
    result = copy(*FEW_RETRIES, filled("local", tree), target := place("oss"), env=oss.env, code=1)
    assert "CRC-64" in result.out
    assert target.read() == {}


def test_a_damaged_download_is_never_published(filled, place, oss):
    source, target = filled("oss", {"small": b"small", **LARGE}), place("local")
    for blob in oss.bucket.objects.values():
        blob.data = flipped(blob.data)
    result = copy(*SMALL_PARTS, source, target, env=oss.env, code=1)
    assert ["CRC-64" in line["message"] for line in result.lines if line["type"] == "error"] == [True, True]
    assert target.read() == {}


def test_a_lost_completion_and_a_wrong_clock_are_got_over(filled, place, oss):
    oss.bucket.clock_offset = 3600
    oss.on("complete", lambda request: oss.serve(request) and DROP)
    copy(filled("local", LARGE), target := place("oss"), env=oss.env)
    oss.bucket.clock_offset = 0
    assert (oss.count("start"), target.read(), target.litter()) == (1, digests_of(LARGE), [])


@pytest.mark.one_process
def test_a_killed_upload_sends_no_part_twice(filled, place, oss):
    source, target = filled("local", LARGE), place("oss")
    killed_copy(*SMALL_PARTS, "--workers=1", source, target, at="part-done@2", env=oss.env)
    copy(*SMALL_PARTS, source, target, env=oss.env)
    assert (target.read(), target.litter(), oss.count("part")) == (digests_of(LARGE), [], 3)
    assert any("x-oss-forbid-overwrite" in request.headers for request in oss.requests)


def test_keys_come_from_each_place_and_reach_no_log(filled, place, oss):
    source = filled("local", {"a": b"a"})
    oss.accounts["sts"] = ("sts-secret", "sts-token")
    temporary = {"OSS_ACCESS_KEY_ID": "sts", "OSS_ACCESS_KEY_SECRET": "sts-secret", "OSS_SESSION_TOKEN": "sts-token"}
    for options, env, code in [
        (define(accessKeyId=KEY, accessKeySecret=SECRET), {}, 0),
        (define(accessKeyId="x", bucket_lab_accessKeyId=KEY, bucket_lab_accessKeySecret=SECRET), {}, 0),
        (define(accessKeyId="sts", accessKeySecret="sts-secret", securityToken="sts-token"), {}, 0),
        ([], temporary, 0),
        ([], {**temporary, "OSS_ACCESS_KEY_SECRET": SECRET}, 1),
        ([], {}, 1),
    ]:
        result = copy("--verbose", *options, source, target := place("oss"), env={**oss.address, **env}, code=code)
        assert len(target.read()) == 1 - code
        assert not any(secret in result.out + result.err for secret in (SECRET, "sts-secret", "sts-token"))
    assert "OSS_ACCESS_KEY_ID" in result.out + result.err


def test_an_instance_role_is_used_and_renewed_when_it_expires(filled, place, oss):
    def metadata(request):
        if request.method == "PUT":
            return Reply(200, b"session")
        assert request.headers["x-aliyun-ecs-metadata-token"] == "session"
        if request.target == "/latest/meta-data/ram/security-credentials/":
            return Reply(200, b"EmrRole")
        name = f"role-{len(oss.accounts)}"
        oss.accounts[name] = ("secret", name)
        return Reply(
            200, json.dumps({"AccessKeyId": name, "AccessKeySecret": "secret", "SecurityToken": name}).encode()
        )

    oss.on("put", lambda request: oss.expired.add("role-1") or oss.serve(request))
    with contextlib.closing(HttpProxy()) as service:
        service.default = metadata
        env = {"DROVER_ECS_METADATA_ENDPOINT": service.url, "ALIBABA_CLOUD_ECS_METADATA_DISABLED": None}
        copy(filled("local", simple()), target := place("oss"), env={**oss.address, **env})
    assert target.read() == digests_of(simple())
    assert "role-2" in oss.accounts


def test_configured_encryption_is_asked_for_or_refused(filled, place, oss):
    source, target, key = filled("local", {"a": b"a"}), place("oss"), "fs.oss.server-side-encryption-algorithm"
    assert "ROT13" in copy("-D", f"{key}=ROT13", source, target, env=oss.env, code=1).out
    copy("-D", f"{key}=KMS", source, target, env=oss.env)
    assert target.head("a").server_side_encryption == "KMS"
