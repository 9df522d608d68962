"""S3: damage in transit, each kind of error, and listings that mislead."""

import base64
import re
import threading
import time
from email.utils import formatdate

import pytest
from awscrt.checksums import crc32c

from lab.places import digests_of
from support import trees
from support.http_proxy import ALWAYS, DROP, Reply, Request, changed, error_reply, lose_reply
from support.marks import long_except
from support.run import copy, killed_copy, verify
from support.trees import MIB, flipped, noise

pytestmark = pytest.mark.engine

PARTS = ["--part-size", "5M"]
IMPATIENT = ["-Dfs.s3a.connection.timeout=1s", "-Dfs.s3a.retry.limit=2"]
BIG = noise(11 * MIB)


def flip_request(request):
    request.body = flipped(request.body)
    return request.forward()


@pytest.mark.one_process
def test_a_small_file_takes_one_request_on_a_kept_connection(filled, place, proxy):
    source, bucket, back = filled("local", {f"f{i}": b"x" for i in range(50)}), place("s3"), place("local")
    copy("--workers", "4", source, bucket.url.replace("s3:", "s3n:"), env=proxy.env)
    assert (proxy.count("put"), len(proxy.requests) <= 55, proxy.connections <= 5) == (50, True, True)
    proxy.requests.clear()
    assert copy(bucket, back, env=proxy.env).summary["files_unverified"] == 0
    assert (proxy.count("get"), proxy.count("head")) == (50, 0)


@pytest.mark.parametrize("workers", [2, 12])
@pytest.mark.one_process
def test_workers_caps_the_requests_in_flight_and_parts_run_in_parallel(filled, place, proxy, workers):
    in_flight, peak, mutex = 0, 0, threading.Lock()

    def slowly(request):
        nonlocal in_flight, peak
        with mutex:
            in_flight += 1
            peak = max(peak, in_flight)
        time.sleep(0.5)
        with mutex:
            in_flight -= 1
        return request.forward()

    proxy.on("part", slowly, ALWAYS)
    copy("--workers", workers, *PARTS, filled("local", {"f": noise(21 * MIB)}), place("s3"), env=proxy.env)
    assert peak == 2 if workers == 2 else peak > 2


def test_hundreds_of_small_files_are_in_flight(filled, place, proxy):
    together = threading.Barrier(200, timeout=50)
    proxy.on("put", lambda request: [together.wait(), request.forward()][1], 200)
    copy(filled("local", {f"f{i}": b"x" for i in range(200)}), place("s3"), env=proxy.env)
    assert (together.broken, proxy.count("put")) == (False, 200)


FAULTS = {
    "500": error_reply(500, "InternalError"),
    "502 without a code": Reply(502, b"<html>Bad Gateway"),
    "SlowDown": error_reply(503, "SlowDown"),
    "429": Reply(429),
    "RequestTimeout": error_reply(400, "RequestTimeout"),
    "reset": DROP,
    "lost reply": lose_reply,
    "flipped bit": flip_request,
    "stall": lambda request: time.sleep(1.5) or DROP,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_upload_repeats_the_part_and_not_the_file(filled, place, proxy, fault):
    source, bucket = filled("local", {"big": BIG, "small": b"abc"}), place("s3")
    proxy.on("part", FAULTS[fault], 2, lambda request: request.query["partNumber"] == "2")
    proxy.on("put", FAULTS[fault], 2)
    copy(*PARTS, "-Dfs.s3a.connection.timeout=1200ms" if fault == "stall" else "-Dx=y", source, bucket, env=proxy.env)
    assert (proxy.injected, proxy.count("start"), proxy.count("part"), proxy.count("put")) == (4, 1, 5, 3)
    assert bucket.read() == source.read()
    assert bucket.litter() == []


@pytest.mark.parametrize("fault", ["500", "flipped bit", "reset"])
def test_an_upload_that_always_fails_publishes_nothing_and_leaves_nothing(filled, place, proxy, fault):
    source, bucket = filled("local", {"big": BIG, "small": b"abc"}), place("s3")
    proxy.on("part", FAULTS[fault], ALWAYS, lambda request: request.query["partNumber"] == "2")
    proxy.on("put", FAULTS[fault], ALWAYS)
    copy(*PARTS, "-Dfs.s3a.retry.limit=2", "-Ddrover.failover.timeout=1s", source, bucket, env=proxy.env, code=1)
    assert bucket.stamps() == {}
    assert bucket.litter() == []


@pytest.mark.one_process
def test_slow_down_cuts_the_requests_in_flight(filled, place, proxy):
    room = threading.Semaphore(4)

    def limited(request):
        if not room.acquire(blocking=False):
            return error_reply(503, "SlowDown")
        time.sleep(0.02)
        room.release()
        return request.forward()

    proxy.on("put", limited, ALWAYS)
    source, bucket = filled("local", {f"f{i}": b"x" for i in range(400)}), place("s3")
    copy("--workers", "64", source, bucket, env=proxy.env)
    assert bucket.read() == source.read()
    assert proxy.count("put") < 400 + 200


COMPLETE_FAULTS = {
    "error under 200": Reply(200, b" \n" * 50 + error_reply(200, "InternalError").body),
    "blanks only": Reply(200, b" " * 100),
    "lost reply": lose_reply,
    "cut reply": changed(cut=30),
}


@pytest.mark.parametrize("fault", COMPLETE_FAULTS)
def test_complete_counts_only_when_the_object_is_there(filled, place, proxy, fault):
    source, bucket = filled("local", {"big": BIG}), place("s3")
    proxy.on("complete", COMPLETE_FAULTS[fault])
    copy(*PARTS, source, bucket, env=proxy.env)
    assert (proxy.count("complete"), proxy.count("part")) == (2, 3)
    assert bucket.read() == source.read()


@pytest.mark.one_process
def test_a_resumed_upload_that_the_store_will_not_complete_starts_anew(filled, place, proxy):
    source, bucket = filled("local", {"big": BIG}), place("s3")
    killed_copy(*PARTS, source, bucket, at="prepared")
    proxy.on("complete", error_reply(400, "InvalidPartOrder"))
    assert copy(*PARTS, source, bucket, env=proxy.env).summary["bytes_resumed"] == 0
    assert (bucket.read(), bucket.litter(), proxy.count("part")) == (source.read(), [], 3)


def test_a_vanished_upload_is_not_taken_for_a_lost_reply(filled, proxy):
    source, bucket = filled("local", {"big": BIG}), filled("s3", {"big": flipped(BIG)}, ChecksumAlgorithm="CRC32C")
    proxy.on("complete", error_reply(404, "NoSuchUpload"), ALWAYS)
    assert "NoSuchUpload" in copy(*PARTS, source, bucket, env=proxy.env, code=1).err


def test_the_store_checks_the_whole_crc_before_it_publishes(filled, place, proxy):
    def omit_last_part(request):
        request.body = re.sub(rb"<Part><PartNumber>3<.*</Part>", b"", request.body)
        request.headers["content-length"] = str(len(request.body))
        return request.forward()

    source, bucket = filled("local", {"big": BIG}), place("s3")
    proxy.on("complete", omit_last_part, ALWAYS)
    copy(*PARTS, *IMPATIENT, source, bucket, env=proxy.env, code=1)
    assert bucket.stamps() == {}


@pytest.mark.parametrize("manner", ["ignores", "rejects"])
def test_a_store_without_crcs_checks_md5_instead(filled, place, proxy, manner):
    def is_crc(name):
        return name.startswith("x-amz-checksum") or name == "x-amz-mp-object-size"

    def without_crcs(request):
        if manner == "rejects" and request.method in ("PUT", "POST") and any(map(is_crc, request.headers)):
            return Reply(501, b"<Error><Code>NotImplemented</Code><Message>x-amz-checksum-crc32c</Message></Error>")
        return request.signed_again(is_crc).forward()

    def damaged(request):
        request.body = flipped(request.body)
        return without_crcs(request)

    proxy.default = without_crcs
    proxy.on("put", damaged, 3)
    proxy.on("part", damaged, 2)
    proxy.on("complete", lambda request: without_crcs(request) and DROP)
    source, bucket = filled("local", {"big": BIG, "small": b"abc"}), place("s3")
    assert copy(*PARTS, source, bucket, env=proxy.env).summary["files_unverified"] == 0
    assert bucket.read() == source.read()


def upload_in_parts(bucket, name, data, sizes, **options):
    upload = bucket.client.create_multipart_upload(**bucket.at(name), **options)["UploadId"]
    algorithm = {key: value for key, value in options.items() if key == "ChecksumAlgorithm"}
    parts, at = [], 0
    for number, size in enumerate([*sizes, len(data) - sum(sizes)], 1):
        reply = bucket.client.upload_part(
            **bucket.at(name), UploadId=upload, PartNumber=number, Body=data[at : at + size], **algorithm
        )
        parts.append(
            {"PartNumber": number, **{k: v for k, v in reply.items() if k == "ETag" or k.startswith("Checksum")}}
        )
        at += size
    whole = {key: value for key, value in options.items() if key == "ChecksumType"}
    bucket.client.complete_multipart_upload(
        **bucket.at(name), UploadId=upload, MultipartUpload={"Parts": parts}, **whole
    )


LONG = noise(17 * MIB + 3)
EVEN, UNEVEN = [6 * MIB] * 2, [6 * MIB, 5 * MIB + 1]
WRITERS = {
    "small, ETag": lambda bucket: bucket.write({"f": LONG[:1000]}),
    "small, CRC32C": lambda bucket: bucket.write({"f": LONG[:1000]}, ChecksumAlgorithm="CRC32C"),
    "small, CRC64": lambda bucket: bucket.write({"f": LONG[:1000]}, ChecksumAlgorithm="CRC64NVME"),
    "small, one part": lambda bucket: upload_in_parts(bucket, "f", LONG[:1000], []),
    "ETag": lambda bucket: bucket.write({"f": LONG}),
    "CRC32C": lambda bucket: bucket.write({"f": LONG}, ChecksumAlgorithm="CRC32C"),
    "CRC32": lambda bucket: bucket.write({"f": LONG}, ChecksumAlgorithm="CRC32"),
    "CRC64": lambda bucket: bucket.write({"f": LONG}, ChecksumAlgorithm="CRC64NVME"),
    "SHA-256": lambda bucket: bucket.write({"f": LONG}, ChecksumAlgorithm="SHA256"),
    "ETag of parts": lambda bucket: upload_in_parts(bucket, "f", LONG, EVEN),
    "ETag of uneven parts": lambda bucket: upload_in_parts(bucket, "f", LONG, UNEVEN),
    "CRC32 of parts": lambda bucket: upload_in_parts(bucket, "f", LONG, EVEN, ChecksumAlgorithm="CRC32"),
    "CRC32C of parts": lambda bucket: upload_in_parts(bucket, "f", LONG, EVEN, ChecksumAlgorithm="CRC32C"),
    "SHA-1 of parts": lambda bucket: upload_in_parts(bucket, "f", LONG, EVEN, ChecksumAlgorithm="SHA1"),
}


@pytest.mark.parametrize(
    "writer",
    long_except(
        WRITERS, "small, ETag", "ETag", "CRC32C", "CRC64", "SHA-256", "ETag of uneven parts", "CRC32C of parts"
    ),
)
def test_a_bit_flipped_on_the_way_down_is_never_published_whoever_wrote_the_object(place, proxy, writer):
    bucket, damaged, mended = place("s3"), place("local"), place("local")
    WRITERS[writer](bucket)
    proxy.on("get", changed(body=flipped), ALWAYS)
    assert "checksum mismatch" in copy(*PARTS, bucket, damaged, env=proxy.env, code=1).err
    assert damaged.read() == {}

    proxy.rules.clear()
    proxy.on("get", changed(body=flipped))
    assert copy(*PARTS, bucket, mended, env=proxy.env).summary["files_unverified"] == 0
    assert mended.read() == bucket.read()


def test_parts_that_do_not_line_up_with_blocks_are_still_verified(place):
    bucket, destination = place("s3"), place("hdfs")
    upload_in_parts(bucket, "f", LONG, [5 * MIB + 1] * 3)
    assert copy(*trees.SMALL_PARTS, bucket, destination).summary["files_unverified"] == 0
    assert destination.read() == digests_of({"f": LONG})


def test_an_object_with_nothing_to_compare_is_counted_as_unverified(filled, place, proxy):
    bucket, destination = filled("s3", {"f": b"abc"}), place("local")
    proxy.on("get", changed(headers=lambda headers: {**headers, "x-amz-server-side-encryption": "aws:kms"}))
    result = copy(bucket, destination, env=proxy.env)
    assert result.summary["files_unverified"] == 1
    assert "unverified" in result.err


@pytest.mark.parametrize("size", long_except([300_000, 11 * MIB], 300_000))
@pytest.mark.parametrize("stall", [False, True])
def test_a_download_goes_on_from_where_it_broke(filled, place, proxy, size, stall):
    bucket, destination = filled("s3", {"f": noise(size)}), place("local")
    proxy.on("get", changed(cut=50_000, stall=stall), 2 if stall else 4)
    assert copy(*IMPATIENT, bucket, destination, env=proxy.env).summary["files_unverified"] == 0
    starts = [
        request.headers.get("range", "bytes=0-").partition("-")[0]
        for request in proxy.requests
        if request.kind == "get"
    ]
    assert starts[:3] == ["bytes=0", "bytes=50000", "bytes=100000"]
    assert destination.read() == bucket.read()


def test_a_store_that_ignores_the_range_is_not_believed(filled, place, proxy):
    def whole(request):
        del request.headers["range"]
        return request.forward()

    bucket, destination = filled("s3", {"f": BIG}, ChecksumAlgorithm="CRC32C"), place("local")
    proxy.on("get", whole, ALWAYS)
    assert "another range" in copy(*PARTS, *IMPATIENT, bucket, destination, env=proxy.env, code=1).err
    assert destination.read() == {}


def test_a_skewed_clock_is_corrected_from_the_stores(filled, place, proxy):
    def an_hour_ahead(request):
        store_time = time.time() + 3600
        if request.headers["x-amz-date"] < time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(store_time - 900)):
            return Reply(
                403, error_reply(403, "RequestTimeTooSkewed").body, {"date": formatdate(store_time, usegmt=True)}
            )
        return request.signed_again().forward()

    proxy.default = an_hour_ahead
    source, bucket = filled("local", trees.simple()), place("s3")
    copy(source, bucket, env=proxy.env)
    assert bucket.read() == source.read()


def test_the_buckets_region_is_learnt_from_a_refusal(filled, place, proxy):
    def in_ireland(request):
        if "/eu-west-1/s3/" not in request.headers["authorization"]:
            return Reply(301, error_reply(301, "PermanentRedirect").body, {"x-amz-bucket-region": "eu-west-1"})
        return request.signed_again().forward()

    proxy.default = in_ireland
    source, bucket = filled("local", {"f": b"1"}), place("s3")
    copy(source, bucket, env=proxy.env)
    assert bucket.read() == source.read()


def test_an_outage_is_waited_out(filled, place, proxy):
    source, bucket, until = filled("local", trees.simple()), place("s3"), time.monotonic() + 3
    proxy.on("put", DROP, ALWAYS, lambda request: time.monotonic() < until)
    copy("-Dfs.s3a.retry.limit=2", source, bucket, env=proxy.env)
    assert bucket.read() == source.read()


def test_a_missing_bucket_is_named_on_either_side(filled):
    local = filled("local", {"precious": b"1"})
    for ends in (("s3://absent/x", local), (local, "s3://absent/x"), ("s3://absent", local)):
        assert "NoSuchBucket" in copy("--delete", *ends, code=1).err
    assert local.read() == digests_of({"precious": b"1"})


def test_pages_of_a_listing_and_batches_of_deletes(filled, proxy):
    bucket = filled("s3", {f"f{i:04}": b"" for i in range(1050)})
    source = filled("local", {"f0000": b"", "f1049": b""})
    summary = copy("--delete", "--checksum", source, bucket, env=proxy.env).summary
    assert (summary["files_skipped"], summary["files_deleted"], proxy.count("list"), proxy.count("delete-batch")) == (
        2,
        1048,
        1 + 2,  # a flat page shows that the directory is large
        2,
    )
    assert bucket.read() == source.read()


@pytest.mark.parametrize("persists", [False, True])
def test_an_error_for_one_key_of_a_batch_is_not_a_delete(filled, proxy, persists):
    def spare_b(request):
        request.body = re.sub(rb"<Object><Key>[^<]*/b</Key></Object>", b"", request.body)
        reply = request.signed_again(lambda name: name == "content-md5", with_md5=True).forward()
        reply.body = reply.body.replace(
            b"</DeleteResult>", b"<Error><Key>b</Key><Code>InternalError</Code></Error></DeleteResult>"
        )
        return reply

    source, bucket = filled("local", {"keep": b""}), filled("s3", {"a": b"", "b": b"", "c": b""})
    proxy.on("delete-batch", spare_b)
    proxy.on("delete", error_reply(403, "AccessDenied"), ALWAYS * persists)
    result = copy("--delete", source, bucket, env=proxy.env, code=int(persists))
    assert (result.summary["files_deleted"], proxy.count("delete")) == (3 - persists, 1)
    assert set(bucket.read()) == ({"keep", "b"} if persists else {"keep"})


def reverse_rows(body):
    rows = re.findall(rb"<Contents>.*?</Contents>", body)
    return body.replace(b"".join(rows), b"".join(reversed(rows)))


def drop_row(body):
    return re.sub(rb"<Contents>.*?</Contents>", b"", body, count=1)


BAD_LISTINGS = {
    "refused": error_reply(403, "AccessDenied"),
    "not found": Reply(404, b"<html>Not Found</html>"),
    "cut off": changed(body=lambda body: body[: body.index(b"</Contents>") + 11]),
    "a row short": changed(body=drop_row),
    "no token": changed(body=lambda body: body.replace(b"<IsTruncated>false", b"<IsTruncated>true")),
    "no end": changed(body=lambda body: body.replace(b"<IsTruncated>false</IsTruncated>", b"")),
    "not a listing": Reply(200, b"<html>Please log in</html>"),
    "empty": Reply(200),
    "in a circle": Reply(
        200,
        b"<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken></ListBucketResult>",
    ),
}


@pytest.mark.parametrize("fault", BAD_LISTINGS)
def test_a_bad_listing_causes_no_delete_and_no_copy_on_either_side(filled, place, proxy, fault):
    local, bucket = filled("local", {"a": b"1", "b": b"2", "c": b"3"}), place("s3")
    copy(local, bucket)
    before = local.stamps(), bucket.stamps()
    proxy.on("list", BAD_LISTINGS[fault], ALWAYS)
    for ends in ((local, bucket), (bucket, local)):
        assert "cannot list" in copy("--delete", *IMPATIENT, *ends, env=proxy.env, code=1).err
    assert (local.stamps(), bucket.stamps()) == before


def test_a_listing_in_another_order_changes_nothing(filled, place, proxy):
    local, bucket = filled("local", dict.fromkeys(("a", "a-1", "a.txt", "b/c", "b0"), b"1")), place("s3")
    copy(local, bucket)
    proxy.on("list", changed(body=reverse_rows), ALWAYS)
    for ends in ((local, bucket), (bucket, local)):
        summary = copy("--delete", "--checksum", *ends, env=proxy.env).summary
        assert (summary["files_skipped"], summary["files_copied"], summary["files_deleted"]) == (5, 0, 0)


def test_a_listing_that_silently_omits_a_key_causes_no_delete(filled, proxy):
    bucket, local = filled("s3", {"a": b"1", "b": b"2"}), filled("local", {"a": b"1", "b": b"2"})
    proxy.on("list", changed(body=lambda body: re.sub(rb"<KeyCount>.*</KeyCount>", b"", drop_row(body))), ALWAYS)
    copy("--delete", bucket, local, env=proxy.env, code=1)
    assert set(local.read()) == {"a", "b"}


@pytest.mark.parametrize("key", ["../../escaped", "..", "d/../../escaped", "/absolute"])
def test_a_key_cannot_leave_the_destination(filled, place, proxy, key):
    bucket, destination = filled("s3", {"evil": b"1", "good": b"2"}), place("local")
    proxy.on("list", changed(body=lambda body: body.replace(b"/evil<", f"/{key}<".encode())))
    assert "its name has a step" in copy(bucket, destination, env=proxy.env, code=1).err
    assert [path.name for path in destination.parent.parent.rglob("*") if path.is_file()] == ["good"]


def test_within_one_store_the_store_copies(filled, place, proxy):
    local, source, destination = filled("local", {"big": BIG, "small": b"abc"}), place("s3"), place("s3")
    copy(local, source)
    source.write({"foreign": b"no CRC32C to check a copy by"})
    copy(source, destination, env=proxy.env)
    assert (proxy.count("copy"), proxy.count("get"), proxy.count("put", "part")) == (2, 1, 1)
    assert destination.read() == source.read()
    assert copy(source, destination).summary["files_skipped"] == 3


def test_the_store_copies_between_its_buckets(filled, proxy):
    source = filled("s3", {"a b+c": b"abc"}, ChecksumAlgorithm="CRC32C")
    bucket = f"other-{source.parent[:-1]}"
    source.client.create_bucket(Bucket=bucket)
    copy(source, f"s3://{bucket}", env=proxy.env)
    assert (proxy.count("copy"), proxy.count("get")) == (1, 0)
    assert source.client.get_object(Bucket=bucket, Key="a b+c")["Body"].read() == b"abc"


def test_a_copy_by_the_store_with_another_crc_is_replaced(filled, place, proxy):
    source, destination = filled("s3", {"f": b"right", "g": b"wrong"}, ChecksumAlgorithm="CRC32C"), place("s3")

    def copy_another(request):
        request.headers["x-amz-copy-source"] = request.headers["x-amz-copy-source"][:-1] + "g"
        return request.signed_again(lambda name: name.endswith("if-match")).forward()

    proxy.on("copy", copy_another, where=lambda request: request.key.endswith("f"))
    copy(source, destination, env=proxy.env)
    assert destination.read() == source.read()


@pytest.mark.parametrize("store", ["refuses", "copies", "copies wrongly"])
def test_above_the_limit_the_store_copies_parts_or_they_are_streamed(filled, place, proxy, store):
    """MinIO refuses, so the proxy plays the stores that do not."""
    source, destination = filled("s3", {"f": BIG}, ChecksumAlgorithm="CRC32C"), place("s3")

    def copy_part(request):
        first, last = map(int, request.headers["x-amz-copy-source-range"].removeprefix("bytes=").split("-"))
        body = BIG[first : last + 1] if store == "copies" else flipped(BIG[first : last + 1])
        crc = base64.b64encode(crc32c(body).to_bytes(4, "big")).decode()
        upload = Request("PUT", request.target, {"host": request.headers["host"], "x-amz-checksum-crc32c": crc}, body)
        etag = upload.signed_again().forward().headers["etag"]
        return Reply(
            200, f"<CopyPartResult><ETag>{etag}</ETag><ChecksumCRC32C>{crc}</ChecksumCRC32C></CopyPartResult>".encode()
        )

    proxy.on("copy-part", copy_part, ALWAYS * (store != "refuses"))
    copy(*PARTS, "-Ddrover.s3.copy.limit=6M", source, destination, env=proxy.env)
    assert proxy.count("copy") == 0
    assert proxy.count("copy-part") >= 1
    assert proxy.count("get") == (0 if store == "copies" else 3)
    assert destination.read() == source.read()
    assert destination.litter() == []
    verify(source, destination)
