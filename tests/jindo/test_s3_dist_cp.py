"""EMR's S3DistCp, as its release guide describes it."""

import gzip

import pytest

from lab import s3
from support.jindo import contents, listed, url
from support.run import drover
from support.trees import KIB, MIB, noise

LOGS = {"d/a1.log": b"1\n", "d/a2.log": b"2\n", "d/b1.log": b"3\n"}


def s3_dist_cp(source, destination, *more, launcher=("s3-dist-cp",), **options):
    return drover(*launcher, "--json", f"--src={url(source)}", f"--dest={url(destination)}", *more, **options)


def test_the_contents_arrive_without_empty_directories_and_a_manifest_skips_them_next_time(filled, place):
    source, target = filled("hdfs", {**LOGS, "hollow/": None, "x.tmp": b""}), place("s3")
    launcher = ["hadoop", "jar", "/usr/share/aws/emr/s3-dist-cp/lib/s3-dist-cp.jar"]
    options = ["--srcPattern", ".*log|.*hollow", "--filesPerMapper", "5"]
    s3_dist_cp(source, target, *options, "--outputManifest", "m.gz", launcher=launcher)
    found = contents(target)
    assert (listed(found.pop("m.gz")), found) == (sorted(LOGS), LOGS)
    assert "hollow/" not in target.read()
    assert s3_dist_cp(source, target, *options, "--previousManifest", f"{target.url}/m.gz").summary["files_copied"] == 0


def test_a_groups_outputs_end_in_nothing_and_then_count(filled, place):
    parts = [noise(600 * KIB, i) for i in range(3)]
    source, target = filled("local", {**{f"a{i}": parts[i] for i in range(3)}, "b": b"b"}), place("local")
    for _ in range(2):
        s3_dist_cp(source, target, "--groupBy", ".*/([ab]).?", "--targetSize", "1")
        assert contents(target) == {"a": parts[0], "a1": parts[1], "a2": parts[2], "b": b"b"}
    assert "earlier run" in s3_dist_cp(source, target, "--groupBy", ".*/(b)", "--outputCodec=gz", code=1).err


@pytest.mark.parametrize("option", ["--deleteOnSuccess", "--appendToLastFile"])
def test_later_runs_replace_no_output_of_earlier_ones(filled, place, option):
    target = place("s3")
    for night in (b"1", b"2", b"3"):
        source = filled("local", {"a.log": night, "a.txt": b"."})
        s3_dist_cp(source, target, "--groupBy", ".*/(a)[.].*", "--outputCodec", "gzip", option)
        assert (contents(source) == {}) == (option == "--deleteOnSuccess")
    found = {name: gzip.decompress(data) for name, data in contents(target).items()}
    assert found == {"a.gz": b"1.", "a1.gz": b"2.", "a2.gz": b"3."}


def test_files_are_numbered(filled, place):
    target = place("local")
    s3_dist_cp(filled("local", LOGS), target, "--numberFiles", "--startingIndex", "9")
    assert contents(target) == {"d/9a1.log": b"1\n", "d/10a2.log": b"2\n", "d/11b1.log": b"3\n"}


@pytest.mark.parametrize(("option", "parts"), [("--multipartUploadChunkSize=5", "3"), ("--disableMultipartUpload", "")])
def test_the_options_for_s3_reach_the_store(filled, place, closed_port, option, parts):
    source, target = filled("local", {"f": noise(11 * MIB)}), place("s3")
    more = ["--s3Endpoint", s3.ENDPOINT, "--storageClass", "REDUCED_REDUNDANCY"]
    s3_dist_cp(source, target, option, *more, env={"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed_port}"})
    head = target.client.head_object(**target.at("f"))
    assert (head["ETag"].strip('"').partition("-")[2], head["StorageClass"]) == (parts, "REDUCED_REDUNDANCY")
    assert target.read() == source.read()


def test_server_side_encryption_is_asked_for(filled, place, proxy):
    s3_dist_cp(filled("local", LOGS), place("s3"), "--s3ServerSideEncryption", env=proxy.env, code=None)
    asked = [each.headers.get("x-amz-server-side-encryption") for each in proxy.requests if each.method == "PUT"]
    assert asked and set(asked) == {"AES256"}


@pytest.mark.parametrize(
    ("source", "destination", "words", "code"),
    [
        ("/a", "/b", ["--groupBy", "("], 1),
        ("/a", "/b", ["--numberFiles", "--deleteOnSuccess"], 1),
        ("/a", "/b", ["--multipartUploadChunkSize", "4"], 2),
        ("/a", "b", [], 4),
        ("a", "/b", [], 5),
        ("/no/such/source", "/b", [], 1),
    ],
)
def test_mistakes_have_its_exit_codes(source, destination, words, code):
    assert "drover: " in s3_dist_cp(source, destination, *words, code=code).err
