"""The dialect's options, beyond the manual's examples."""

import contextlib
import gzip
import json
import time
from pathlib import Path

import alibabacloud_oss_v2 as sdk
import pytest

from lab import s3
from lab.places import digests_of
from support import oss_mock
from support.http_proxy import ALWAYS, DROP, HttpProxy, Reply, error_reply
from support.jindo import arguments, contents, counters, errors, fetch, files, jindo, listed, manifest, url
from support.run import SAMPLES, Process, copy, drover
from support.trees import KIB, MIB, awkward, flipped, noise, simple

STORES = ["local", "hdfs", "s3", "oss"]
SAVINGS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "untidy": lambda text: b"\n  " + text.replace(b"\n", b" \t\n\n").rstrip(),
}


@pytest.mark.engine
@pytest.mark.parametrize("origin", STORES)
def test_it_works_between_any_two_stores(filled, place, oss, tmp_path, origin):
    source = filled(origin, simple())
    for target in map(place, STORES):
        jindo(source, target, env=oss.env)
        assert (target.read(), target.litter()) == (digests_of(simple()), [])
        assert counters(jindo(source, target, "--diff", env=oss.env, cwd=tmp_path))["SAME_FILES"] == 4


def test_awkward_names_pass_through_a_manifest(filled, place):
    tree = {path: data for path, data in awkward().items() if data is not None}
    source, there, further = filled("local", tree), place("s3"), place("local")
    jindo(source, there, "--outputManifest=all.gz")
    jindo(place("local"), further, "--copyFromManifest", f"--previousManifest={there.url}/all.gz")
    assert further.read() == digests_of(tree)


def test_every_spelling_means_the_same(filled, place):
    source, target = filled("local", {"a": b"a", "b": b"b"}), place("local")
    words = ["x.jar", f"-SRC={url(source)}/a", "--dest", "file:/nowhere", "-Dest", url(target), "-update", "--UPDATE"]
    drover("jindo", "distcp", *words, "-outputcodec", "KEEP", "--requirePreviousManifest", "False")
    assert contents(target) == {"a": b"a"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--enableBalancePlan --groupby=(a)", "--enableBalancePlan cannot be used with --groupBy"),
        ("--enableDynamicPlan --targetSize=1", "--enableDynamicPlan cannot be used with --groupBy"),
        ("--targetSize=1", "needs --groupBy"),
        ("--diff --deleteOnSuccess", "--diff changes nothing"),
        ("--outputCodec=rar", "--outputCodec must be"),
        ("--policy=frozen", "--policy must be"),
        ("--policy=ia", "needs an object store"),
        ("--bandwidth=0", "--bandwidth must be"),
        ("--parallelism=0", "bad --parallelism"),
        ("--srcPattern=(", "bad --srcPattern"),
        ("--outputManifest=../m.gz", "--outputManifest must be"),
        ("--copyFromManifest", "needs --previousManifest"),
        ("--requirePreviousManifest=maybe", "true or false"),
        ("--ossKey=k", "together"),
        ("stray", "belongs to no option"),
    ],
)
def test_a_senseless_command_is_refused_by_name(filled, place, words, cause):
    result = jindo(filled("local", {"a": b"a"}), target := place("local"), *words.split(), code=2)
    assert (cause in result.out + result.err, target.stamps()) == (True, {})


@pytest.mark.parametrize(
    "words", ["--move --delete", "--codec=gz --delete --files-from=/dev/null", "--atomic --preserve", "--codec=rar"]
)
def test_copy_refuses_what_it_cannot_combine(filled, place, words):
    copy(*words.split(), source := filled("local", {"a": b"a"}), target := place("local"), code=2)
    assert (list(files(source)), target.stamps()) == (["a"], {})


@pytest.mark.parametrize("saving", SAVINGS)
def test_lists_work_as_people_save_them(filled, place, tmp_path, saving):
    source, target = filled("local", dict.fromkeys(["a/1", "a/2.tmp", "a/b/3", "b/4", "c/5"], b"x")), place("local")
    lists = {
        "filters": b".*\\.tmp\n.*/none\n",
        "srcPrefixesFile": f"{url(source)}/a/\n{url(source)}/a/b\n{url(source)}/b\n{url(source)}/b\n".encode(),
        "previousManifest": manifest("oss://bucket/old", {"b/4": 1, "a/1": 2}),
    }
    for name, text in lists.items():
        (tmp_path / name).write_bytes(SAVINGS[saving](text))
    result = jindo(source, target, *(f"--{name}={url(tmp_path / name)}" for name in lists))
    assert (sorted(files(target)), counters(result)["FILES_EXPECTED"]) == (["a/1", "a/b/3"], 3)


def test_a_prefix_that_is_missing_or_lies_elsewhere_fails(filled, place, tmp_path):
    source, option = filled("local", {"a/1": b"x"}), f"--srcPrefixesFile={url(tmp_path)}/list"
    (tmp_path / "list").write_text(f"{url(source)}/a\n{url(source)}/../other\n")
    assert "line 2" in errors(jindo(source, place("local"), option, code=2))
    (tmp_path / "list").write_text(f"{url(source)}/a\n{url(source)}/gone\n")
    assert "/gone" in errors(jindo(source, place("local"), option, code=1))
    for nothing in ("", "\ufeff\r\n  \r\n"):
        (tmp_path / "list").write_text(nothing)
        assert "lists no path" in jindo(source, target := place("local"), option, code=2).out
        assert target.stamps() == {}


@pytest.mark.parametrize(
    "change",
    [{"size": "1"}, {"baseName": "../b"}, {"baseName": "x/../../b"}, {"path": "file:/etc/hosts"}, {"path": "../b"}],
    ids=str,
)
@pytest.mark.parametrize("more", [[], ["--copyFromManifest"]])
def test_a_bad_manifest_line_is_named_and_nothing_is_copied(filled, place, tmp_path, change, more):
    source, target = filled("local", {"a": b"a", "b": b"b"}), place("local")
    good, bad = manifest(url(source), {"a": 2, "b": 2}).splitlines()
    change = {**change, "path": f"{url(source)}/../b"} if change.get("path") == "../b" else change
    (tmp_path / "m.gz").write_bytes(gzip.compress(good + b"\n\n" + json.dumps(json.loads(bad) | change).encode()))
    assert "line 3" in errors(jindo(source, target, f"--previousManifest={url(tmp_path)}/m.gz", *more, code=1))
    assert not target.path.exists()


def test_a_previous_manifest_may_be_absent_only_if_so_said_and_never_damaged(filled, place, tmp_path):
    source, option = filled("local", {"a": b"a"}), f"--previousManifest={url(tmp_path)}/m.gz"
    assert "--requirePreviousManifest=false" in jindo(source, place("local"), option, code=1).out
    assert counters(jindo(source, place("local"), option, "--requirePreviousManifest=false"))["FILES_COPIED"] == 1
    (tmp_path / "m.gz").write_bytes(gzip.compress(manifest("s3://b/d", {"a": 1}))[:-4])
    assert "cut off" in errors(jindo(source, place("local"), option, "--requirePreviousManifest=false", code=1))


def test_the_sample_manifest_is_understood(filled, place):
    source = filled("local", {"day=1/a.log": b"alpha", "day=1/b.log": b"longer"})
    jindo(source, target := place("local"), f"--previousManifest={url(SAMPLES)}/manifest.jsonl")
    assert list(files(target)) == ["day=1/b.log"]


def test_a_manifest_is_written_only_after_success_and_replaces_no_copy(filled, place):
    source, target = filled("local", {"a": b"a", "b": b"b"}), place("local")
    result = jindo(source, target, "--outputManifest=m.gz", at="prepared=error", code=1)
    assert (len(files(target)), counters(result)["COPY_FAILED"]) == (1, 1)
    source.write({"m.gz": b"data"})
    assert "needs that name" in errors(jindo(source, target, "--outputManifest=m.gz", code=1))


def test_groups_are_sorted_cut_and_named_by_the_captures_that_took_part(filled, place):
    part = {name: noise(400 * KIB, name) for name in "abcd"}
    tree = {"y/log-2": part["c"], "x/log-3": part["b"], "x/log-1": part["a"], "y/log-4": noise(2 * MIB)}
    source, target = filled("local", {**tree, "x/log.old-1": part["d"], "unmatched": b"x"}), place("local")
    options = [r"--groupBy=.*/(log)(\.old)?-\d", "--targetSize=1"]
    jindo(source, target, *options)
    joined = {"x/log2": part["a"] + part["b"], "x/log3": part["c"], "x/log4": noise(2 * MIB), "x/log.old1": part["d"]}
    assert target.read() == digests_of(joined)
    assert counters(jindo(source, target, *options, "--diff"))["SAME_FILES"] == 5
    source.write({"x/log-3": flipped(part["b"])})
    assert counters(jindo(source, target, *options, "--diff", code=3))["CHECKSUM_DIFF"] == 2
    assert counters(jindo(source, target, *options, "--update"))["FILES_COPIED"] == 2


def test_compressed_members_are_joined_by_their_contents(filled, place):
    source, packed, joined = filled("local", {"a1": b"", "a2": b"two\n", "a3": b"three\n"}), *map(place, ["local"] * 2)
    jindo(source, packed, "--outputCodec=snappy")
    jindo(packed, joined, r"--groupBy=.*/(a)\d.*")
    assert fetch(joined, "a3.snappy") == b"\0\0\0\x0a\0\0\0\x0c\x0a\x24two\nthree\n"


@pytest.mark.parametrize(
    ("suffix", "data"), [(".orc", b"x"), (".parquet", b"x"), ("", b"ORC....ORC\x17"), ("", b"PAR1....PAR1")]
)
def test_orc_and_parquet_are_not_joined(filled, place, suffix, data):
    source, target = filled("local", {f"a1{suffix}": data, f"a2{suffix}": data}), place("local")
    message = errors(jindo(source, target, r"--groupBy=.*/(a)\d.*", "--deleteOnSuccess", code=1))
    assert ("ORC" in message or "Parquet" in message, files(target), len(files(source))) == (True, {}, 2)


@pytest.mark.parametrize("plan", ["--enableBalancePlan", "--enableDynamicPlan"])
@pytest.mark.one_process
def test_a_plan_starts_with_the_largest_files(filled, place, plan):
    source = filled("local", {"a": b"x", "b": b"xxx", "c": b"xx"})
    result = jindo(source, place("local"), plan, "--workers=1", "--verbose")
    assert [path for _, path in result.events("action")] == ["b", "c", "a"]


@pytest.mark.parametrize("codec", ["keep", "gz"])
@pytest.mark.one_process
def test_bandwidth_is_shared_by_all_tasks(filled, place, codec):
    source = filled("local", {name: noise(256 * KIB) for name in "abcd"})
    result = jindo(source, place("local"), "--bandwidth=0.001", "--parallelism=1000", "--outputCodec", codec)
    assert 0.8 < result.seconds < 200  # the limit of one task would take 1000


def test_damage_and_failed_comparisons_have_their_counters(filled, place, oss, tmp_path):
    source = filled("oss", {"a": b"alpha", "b": b"beta"})
    blob = oss.bucket.objects[f"{source.prefix}a"]
    blob.data = flipped(blob.data)
    found = counters(jindo(source, target := place("local"), env=oss.env, code=1))
    assert (found["COPY_FAILED"], found["CHECKSUM_DIFF"], found["FILES_COPIED"]) == (1, 1, 1)
    target.write({"a": b"alpha"})
    found = counters(jindo(source, target, "--diff", env=oss.env, cwd=tmp_path, code=1))
    assert (found["DIFF_FAILED"], found["SAME_FILES"]) == (1, 1)


def test_a_failed_listing_joins_nothing(filled, place, proxy):
    source, target = filled("s3", {"x/a1": b"1", "y/a2": b"2"}), place("local")

    def would_show_y(request):
        return "delimiter" not in request.query or request.query["prefix"].endswith("y/")

    proxy.on("list", error_reply(403, "AccessDenied"), ALWAYS, would_show_y)
    jindo(source, target, r"--groupBy=.*/(a)\d", env=proxy.env, code=1)
    assert files(target) == {}


def test_a_large_archived_copy_is_compared_without_being_read(filled, place, oss, tmp_path):
    source, target = filled("hdfs", {"large": noise(20 * MIB), "small": b"x"}), place("oss")
    jindo(source, target, "--policy=archive", env=oss.env)
    assert (target.head("large").storage_class, oss.count("part") > 1) == ("Archive", True)
    assert counters(jindo(source, target, "--diff", env=oss.env, cwd=tmp_path))["SAME_FILES"] == 2


def test_a_frozen_object_fails_by_name_until_it_is_thawed(filled, place, oss):
    source, frozen, target = filled("oss", {"a": b"alpha"}), place("oss"), place("local")
    copy("--storage-class=coldarchive", source, frozen, env=oss.env)
    blob = oss.bucket.objects[f"{frozen.prefix}a"]
    result = copy(frozen, target, env=oss.env, code=1)
    assert (f"{frozen.url}/a" in errors(result), "--thaw" in result.out, blob.restore) == (True, True, "")
    for _ in range(2):
        assert "being restored" in errors(copy("--thaw", frozen, target, env=oss.env, code=1))
    assert (blob.restore, files(target)) == ("running", {})
    blob.restore = "done"
    copy("--thaw", frozen, target, env=oss.env)
    assert contents(target) == {"a": b"alpha"}


def test_thaw_asks_s3_to_restore(filled, place, proxy):
    proxy.on("get", error_reply(403, "InvalidObjectState"), ALWAYS)
    proxy.on("post", Reply(202))
    result = copy("--thaw", filled("s3", {"a": b"a"}), place("local"), env=proxy.env, code=1)
    assert "being restored" in errors(result)
    assert [each.query for each in proxy.requests if each.kind == "post"] == [{"restore": ""}]


def test_clean_up_aborts_only_idle_uploads_under_the_destination(filled, place, oss):
    source, target = filled("local", {"a": b"a"}), place("oss")
    for key, age, part_age in [("data/idle", 2, 2), ("data/young", 0, 0), ("data/busy", 2, 0), ("data2/idle", 2, 2)]:
        request = sdk.InitiateMultipartUploadRequest(bucket=oss_mock.BUCKET, key=target.parent + key)
        upload = oss.bucket.uploads[target.client.initiate_multipart_upload(request).upload_id]
        upload.parts[1] = oss_mock.Blob(b"x", upload.time - part_age * 86400)
        upload.time -= age * 86400
    assert jindo(source, target, "--cleanUpPending", env=oss.env).summary["uploads_aborted"] == 1
    assert [each.key.removeprefix(target.parent) for each in target.uploads()] == [
        "data/busy",
        "data/young",
        "data2/idle",
    ]


def test_clean_up_spares_a_live_jobs_uploads_however_idle(filled, place):
    source, target = filled("local", {"a": b"a"}), place("s3")
    target.client.create_multipart_upload(**target.at("abandoned"))
    options = ["--cleanUpPending", "-D", "drover.pending.idle=1ms"]
    with Process(*arguments(source, target, "--enableTransaction"), at="committing=stop") as live:
        live.await_stop()
        time.sleep(1.1)  # the store tells its time in whole seconds
        jindo(filled("local", {}), target, *options)
        assert len(target.uploads()) == 2
        live.finish()
    assert jindo(source, target, *options).summary["uploads_aborted"] == 1
    assert (contents(target), target.litter()) == ({"a": b"a"}, [])


def test_keys_are_in_no_message_and_not_in_the_process_list(filled, place, oss):
    source, target = filled("s3", {"a": b"a"}), place("oss")
    keys = ["--s3Key", s3.KEY, f"--s3Secret={s3.SECRET}", "--ossKey", oss_mock.KEY, "-osssecret", "wrong-7731"]
    with Process(
        *arguments(source, target, "--verbose", *keys[:-1], oss_mock.SECRET), at="opened=stop", env=oss.address
    ) as job:
        job.await_stop()
        shown = Path(f"/proc/{job.child.pid}/cmdline").read_text()
        results = [job.finish()]
    results += [jindo(source, target, *keys, *more, env=oss.address, code=None) for more in (["--verbose"], ["--no"])]
    assert [result.code for result in results] == [0, 1, 2]
    shown += "".join(result.out + result.err for result in results)
    assert not any(secret in shown for secret in (s3.SECRET, oss_mock.SECRET, "wrong-7731"))


@pytest.mark.parametrize("answer", [Reply(200, b'{"code":200}'), Reply(200, b'{"code":403}'), Reply(500), DROP])
def test_an_alert_never_changes_the_exit_code(filled, place, answer):
    source = filled("local", {"a": b"a"})
    with contextlib.closing(HttpProxy()) as monitor:
        monitor.default = answer
        env = {"cmsAccessKeyId": "id", "cmsAccessSecret": "s-1", "cmsToken": "hunter2", "cmsEndpoint": monitor.url}
        result = jindo(source, place("local"), "--enableCMS", "--verbose", env=env, at="prepared=error", code=1)
        assert monitor.requests
        assert "cmsToken" in jindo(source, place("local"), "--enableCMS", env={**env, "cmsToken": None}).out
    assert ("cannot alert" in result.out) == (answer.body != b'{"code":200}')
    assert "hunter2" not in result.out + result.err


@pytest.mark.long
def test_a_plan_larger_than_memory_is_carried_out(filled, place):
    tree = {f"{i % 50}/{'n' * 150}-{i}": b"%d\n" % i for i in range(30000)}
    source, there, joined = filled("local", tree), place("local"), place("local")
    jindo(source, there, "--outputManifest=all.gz", "--enableTransaction")
    assert listed(fetch(there, "all.gz")) == sorted(tree)
    jindo(source, joined, r"--groupBy=.*/(n)+-\d+", "--deleteOnSuccess")
    assert (list(contents(joined).values()), source.read()) == ([b"".join(map(tree.get, sorted(tree)))], {})
