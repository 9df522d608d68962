"""The mock is only worth something if Alibaba's own SDK works with it, and if it refuses what OSS refuses."""

import contextlib

import alibabacloud_oss_v2 as sdk
import pytest

from lab.places import digests_of
from support.oss_mock import BUCKET, CUSTOM_DOMAIN, REGIONAL_HOST
from support.oss_place import oss_client
from support.trees import KIB, awkward, noise

AT = {"bucket": BUCKET, "key": "a b+c/数据"}


@contextlib.contextmanager
def refused(code):
    with pytest.raises(sdk.exceptions.OperationError) as caught:
        yield
    assert caught.value.unwrap().code == code


def upload(client, parts):
    name = client.initiate_multipart_upload(sdk.InitiateMultipartUploadRequest(**AT)).upload_id
    for number, data in enumerate(parts, 1):
        client.upload_part(sdk.UploadPartRequest(**AT, upload_id=name, part_number=number, body=data))
    listed = client.list_parts(sdk.ListPartsRequest(**AT, upload_id=name)).parts
    assert [(part.size, int(part.hash_crc64)) for part in listed] == [(len(data), crc(data)) for data in parts]
    body = sdk.CompleteMultipartUpload(parts=[sdk.UploadPart(part.part_number, part.etag) for part in listed])
    return client.complete_multipart_upload(
        sdk.CompleteMultipartUploadRequest(**AT, upload_id=name, complete_multipart_upload=body)
    )


def crc(data):
    (state := sdk.crc.Crc64(0)).update(data)
    return state.sum64()


def test_the_sdk_writes_lists_reads_and_deletes_awkward_names_over_several_pages(filled):
    tree = {**awkward(), **{f"many/{i}": b"" for i in range(110)}}
    root = filled("oss", tree)
    assert root.read() == digests_of(tree)
    keys = [sdk.DeleteObject(root.prefix + name) for name in ("many/1", "files/<tag>&amp;")]
    deleted = root.client.delete_multiple_objects(sdk.DeleteMultipleObjectsRequest(bucket=BUCKET, objects=keys))
    assert [each.key for each in deleted.deleted_objects] == [each.key for each in keys]
    assert len(root.objects(root.prefix)) == len(tree) - 2


def test_the_sdk_uploads_in_parts_copies_and_reads_ranges(oss):
    client, parts = oss_client(oss), [noise(100 * KIB), b"tail"]
    assert int(upload(client, parts).hash_crc64) == crc(b"".join(parts))
    client.copy_object(sdk.CopyObjectRequest(bucket=BUCKET, key="copy", source_key=AT["key"]))
    beyond = {"bucket": BUCKET, "key": "copy", "range_header": f"bytes={100 * KIB}-999999"}
    assert client.get_object(sdk.GetObjectRequest(**beyond, range_behavior="standard")).body.read() == b"tail"
    assert client.get_object(sdk.GetObjectRequest(**beyond)).body.read() == b"".join(parts)
    with refused("EntityTooSmall"):
        upload(client, [b"small", b"tail"])


@pytest.mark.parametrize("settings", [{"endpoint": REGIONAL_HOST}, {"endpoint": CUSTOM_DOMAIN, "use_cname": True}])
def test_the_sdk_reaches_the_bucket_by_its_host_names(oss, settings):
    client = oss_client(oss, disable_ssl=True, proxy_host={"http": oss.url}, **settings)
    client.put_object(sdk.PutObjectRequest(**AT, body=b"x"))
    assert oss.bucket.objects[AT["key"]].data == b"x"
    assert oss.requests[0].headers["host"].endswith(".localhost")


def test_the_mock_refuses_what_oss_refuses(oss):
    def put(client=None, **options):
        (client or oss_client(oss)).put_object(sdk.PutObjectRequest(**{**AT, "body": b"x", **options}))

    oss.accounts["sts"], oss.expired = ("s", "old"), {"old"}
    put(storage_class="Archive")
    for code, attempt in {
        "SignatureDoesNotMatch": lambda: put(oss_client(oss, secret="wrong")),
        "InvalidAccessKeyId": lambda: put(oss_client(oss, key="nobody")),
        "SecurityTokenExpired": lambda: put(oss_client(oss, "sts", "s", "old")),
        "InvalidArgument": lambda: put(oss_client(oss, region="cn-beijing")),
        "InvalidDigest": lambda: put(content_md5="1B2M2Y8AsgTpgAmY7PhCfg=="),
        "FileAlreadyExists": lambda: put(forbid_overwrite=True),
        "InvalidObjectState": lambda: oss_client(oss).get_object(sdk.GetObjectRequest(**AT)),
        "NoSuchKey": lambda: oss_client(oss).head_object(sdk.HeadObjectRequest(bucket=BUCKET, key="none")),
    }.items():
        with refused(code):
            attempt()
    restore = sdk.RestoreObjectRequest(**AT, restore_request=sdk.RestoreRequest(days=1))
    assert oss_client(oss).restore_object(restore).status_code == 202
    with refused("RestoreAlreadyInProgress"):
        oss_client(oss).restore_object(restore)
