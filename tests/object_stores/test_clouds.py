"""What holds on Google Cloud Storage, on Azure Blob Storage and on ADLS Gen2 alike."""

import gzip

import pytest

from lab.places import digests_of
from lab.process import wait_for
from support.clouds import CLOUDS
from support.doctor import doctor, not_ok
from support.http_proxy import ALWAYS
from support.jindo import jindo, url
from support.marks import long_except
from support.run import copy, drover, killed_copy, stopped_copy, verify
from support.trees import AWKWARD_NAMES, MIB, flipped, noise, simple
from test_programs import SEED, assert_all_pass
from test_state import SHORT_LEASE, Writer

BIG = noise(5 * MIB + 100)
TREE = {**simple(), "big": BIG}
PARTS = "--part-size=5M"
IMPATIENT = ["-Dfs.gs.http.max.retry=1", "-Dfs.azure.io.retry.max.retries=1"]


def by_default_on(*names):
    return pytest.mark.parametrize("store", long_except(CLOUDS, *names), indirect=True)


def files(place):
    return {path: digest for path, digest in place.read().items() if digest and ".drover" not in path}


def test_storage_conformance(store):
    env = {**store.env, "STORE_REFUSES_IN_NAMES": store.refused_in_names}
    assert_all_pass(drover(SEED, root := store.new_place(), program="tests/programs-conformance", env=env))
    assert (root.litter(), len(store.uploads)) == ([], 0)


def test_a_tree_goes_there_and_back_verified_although_replies_are_lost(store, filled, place):
    source, bucket, back = filled("local", TREE), store.new_place(), place("local")
    for kind in ("put", "part", "complete"):
        store.on(kind, store.lose_reply)
    for ends in ((source, bucket), (bucket, back)):
        assert copy(PARTS, *ends, env=store.env).summary["files_unverified"] == 0
    assert (bucket.read(), back.read(), bucket.litter(), store.injected) == (source.read(), source.read(), [], 3)
    stamps, downloads = bucket.stamps(), store.count("get")
    assert copy(PARTS, source, bucket, env=store.env).summary["files_copied"] == 0
    verify(source, bucket, env=store.env)
    assert store.count("get") == downloads and stamps.items() - bucket.stamps().items() == set()
    bucket.write({"a": b"alphA"})
    assert verify(source, bucket, env=store.env, code=3).summary["differences"] == 1


def test_names_are_kept_or_refused_and_listed_in_pages(store, filled, place):
    refused = store.refused_in_names + "\\" * (store.name != "gcs")
    names = [name for name in [*AWKWARD_NAMES, "d", "d-1", "d.x"] if not set(name) & set(refused)]
    tree = {f"{name}/{name}": name.encode() for name in names} | {
        "d/e/": None,
        "d/e-1": b"",
        "d/e.x": b"",
        "d/e/f": b"",
    }
    bucket, back, store.page_size = store.new_place(tree), place("local"), 2
    copy(bucket, back, env=store.env)
    copy(back, again := store.new_place(), env=store.env)
    assert back.read() == again.read() == digests_of(tree)
    assert "cannot keep" in copy(filled("local", {"line\nbreak": b"1"}), again, env=store.env, code=1).err


@pytest.mark.parametrize("kind", ["put", "part"])
def test_bytes_that_are_damaged_on_the_way_never_become_visible(store, filled, kind):
    def damage(request):
        request.body = flipped(request.body)
        return store.serve(request)

    data = BIG if kind == "part" else noise(9000)
    bucket = store.new_place({"f": b"old"})
    store.on(kind, damage, ALWAYS)
    assert "damages data" in copy(PARTS, *IMPATIENT, filled("local", {"f": data}), bucket, env=store.env, code=1).err
    assert (bucket.read(), bucket.litter(), len(store.uploads)) == (digests_of({"f": b"old"}), [], 0)


@by_default_on("azure", "gcs")
def test_a_damaged_download_is_noticed(store, place):
    def damage(request):
        reply = store.serve(request)
        reply.body = flipped(reply.body)
        return reply

    bucket, back = store.new_place({"f": noise(9000)}), place("local")
    store.on("get", damage, ALWAYS)
    assert "checksum mismatch" in copy(bucket, back, env=store.env, code=1).err
    assert back.read() == {}


@by_default_on("azure", "gcs")
def test_a_killed_upload_sends_only_its_missing_parts(store, filled):
    source, bucket = filled("local", {"big": BIG}), store.new_place()
    killed_copy("--workers=1", PARTS, source, bucket, at="part-done", env=store.env)
    assert (files(bucket), store.count("part")) == ({}, 1)
    copy(PARTS, source, bucket, env=store.env)
    assert (bucket.read(), bucket.litter(), store.count("part"), len(store.uploads)) == (source.read(), [], 2, 0)


@by_default_on("azure", "gcs")
def test_a_killed_transaction_is_published_by_the_next_run(store, filled):
    source, bucket = filled("local", {"a": b"alpha", "d/b": b"beta"}), store.new_place()
    options = ["--atomic", "--codec=gzip"]
    killed_copy(*options, source, bucket, at="committed", env=store.env)
    assert files(bucket) == {}
    copy(*options, source, bucket, env=store.env)
    assert (gzip.decompress(bucket.get(bucket.prefix + "d/b.gz")), store.count("part")) == (b"beta", 2)
    assert (files(bucket).keys(), bucket.litter()) == ({"a.gz", "d/b.gz"}, [])
    assert {name.replace("_", "-") for name in bucket.properties("a.gz").metadata} >= {"mtime", "drover-source"}


@by_default_on("azure", "gcs")
def test_a_move_deletes_no_source_that_was_replaced(store, place):
    def replace_first(request):
        source.write({"a": b"newer"})
        return store.serve(request)

    source, target = store.new_place({"a": b"alpha", "b": b"beta", "d/c": b"gamma"}), place("local")
    store.on("delete", replace_first, where=lambda request: request.key.endswith("/a"))
    copy("--move", source, target, env=store.env, code=1)
    assert (store.injected, files(source)) == (1, digests_of({"a": b"newer"}))


@by_default_on("azure", "gcs")
def test_a_source_that_is_replaced_while_it_is_read_fails(store, place):
    source, target = store.new_place({"f": b"old"}), place("local")
    with stopped_copy(source, target, at="opened", env=store.env) as run:
        source.write({"f": b"new"})
        assert "changed" in run.finish(1).err
    assert target.read() == {}


@by_default_on("azure", "gcs")
def test_a_lock_keeps_others_out_and_outlasts_a_lost_renewal(store):
    bucket = store.new_place({"f": b"1"})
    with Writer(bucket, SHORT_LEASE, env=store.env) as first:
        assert first.answer() == "nothing"
        store.on("state", store.lose_reply, where=lambda request: request.method in ("PUT", "POST"))
        wait_for(lambda: store.injected, "the lock is not renewed", 30)
        assert "locked by process" in Writer(bucket, env=store.env).finish(4).err
        assert first.save("one") == "saved"
        first.finish()
    assert Writer(bucket, env=store.env).finish().out == "one\n"


@by_default_on("azure", "adls")
def test_delete_removes_files_and_directories_and_an_empty_source_is_refused(store, filled):
    source = filled("local", {"keep": b"1", "d/keep": b"2", "more": b"3"})
    bucket = store.new_place({"keep": b"1", "d/old": b"", "gone/": None, "gone/deep/": None, "gone/deep/f": b"3"})
    before = bucket.read()
    copy("--delete", filled("local", {}), bucket, env=store.env, code=1)
    assert bucket.read() == before
    drover("distcp", "-update", "-delete", url(source), bucket, env=store.env)
    assert (bucket.read(), bucket.litter()) == (source.read(), [])


@by_default_on("adls")
def test_a_rerun_asks_no_object_and_the_record_goes_with_its_directory(store, filled):
    source, bucket = filled("local", {f"f{i}": b"" for i in range(100)}), store.new_place({"keep": b"1"})
    copy(source, f"{bucket.url}/d", env=store.env)
    asked = store.count("head")
    assert copy(source, f"{bucket.url}/d", env=store.env).summary["files_skipped"] == 100
    assert store.count("head") - asked < 10
    copy("--delete", "--max-delete=200", filled("local", {"keep": b"1"}), bucket, env=store.env)
    assert bucket.read() == digests_of({"keep": b"1"})


@by_default_on("gcs")
def test_jindo_moves_into_the_store_and_within_it(store, filled):
    source, first, second = filled("local", {"a": b"alpha", "d/b": b"beta"}), store.new_place(), store.new_place()
    expected = files(source)
    jindo(source, first, "--deleteOnSuccess", env=store.env)
    jindo(first, second, "--deleteOnSuccess", "--cleanUpPending", env=store.env)
    assert (files(source), files(first), files(second)) == ({}, {}, expected)


@by_default_on("azure")
def test_the_shell(store, filled):
    source, bucket = filled("local", {"f": b"alpha"}), store.new_place()

    def dfs(*words, **options):
        return drover("dfs", *(word.replace("~", bucket.url) for word in words), env=store.env, **options).out

    dfs("-mkdir", "-p", "~/a/hollow")
    dfs("-put", f"{source.url}/f", "~/a/f")
    dfs("-mkdir", "~/a/f", code=1)
    dfs("-cp", "~/a/f", "~/a/g")
    dfs("-mv", "~/a", "~/b")
    assert bucket.read() == digests_of({"b/f": b"alpha", "b/g": b"alpha", "b/hollow/": None})
    assert [line[0] + line[-2:] for line in dfs("-ls", "~/b").splitlines()[1:]] == ["-/f", "-/g", "dow"]
    assert dfs("-cat", "~/b/*[fg]") == "alphaalpha"
    dfs("-rm", "-r", "~/b")
    assert (bucket.read(), bucket.litter()) == ({}, [])


@by_default_on("adls")
def test_sync_follows_renames_and_keeps_attributes(store, filled, place):
    source, bucket, back = filled("hdfs", simple()), store.new_place(), place("hdfs")
    source.tool("dfs", "-chmod", "640", f"{source.path}/d/b")
    drover("sync", "--preserve", source, bucket, env=store.env)
    source.tool("dfs", "-mv", f"{source.path}/d", f"{source.path}/moved")
    source.remove("empty")
    drover("sync", "--preserve", source, bucket, env=store.env)
    assert {path: digest for path, digest in bucket.read().items() if ".drover" not in path} == source.read()
    assert (store.count("rename") > 0, store.count("copy") > 0) == (store.name == "adls", store.name == "gcs")
    copy("--preserve", bucket, back, env=store.env)
    assert back.tool("dfs", "-stat", "%a", f"{back.path}/moved/b").strip() == "640"


@by_default_on("azure", "gcs")
def test_metadata_goes_to_s3_and_back(store, filled, place):
    notes = {"x-amz-key-v2": "wrapped", "a_1": "1", "a0": "2", "hdi_isfolder": "true", "9lives": "3"}
    source = filled(
        "s3", {"empty": b"", "big": BIG}, Metadata=notes, ContentType="text/x-test", CacheControl="no-store"
    )
    bucket, back = store.new_place(), place("s3")
    copy(PARTS, source, bucket, env=store.env)
    copy(PARTS, bucket, back, env=store.env)
    for name in ("empty", "big"):
        head = back.client.head_object(**back.at(name))
        assert (head["ContentType"], head["Metadata"].keys() - notes.keys(), "Expires" in head) == (
            "text/x-test",
            {"mtime"},
            False,
        )
        assert notes.items() <= head["Metadata"].items()


@by_default_on("gcs")
def test_a_backup_is_verified_and_restored(store, filled, place):
    source, vault, back = filled("local", simple()), store.new_place(), place("local")
    drover("backup", source, "--to", vault, env=store.env)
    source.write({"a": b"changed"})
    drover("backup", source, "--to", vault, env=store.env)
    drover("prune", vault, "--keep-last=1", env=store.env)
    drover("verify", vault, env=store.env)
    drover("restore", vault, back, env=store.env)
    assert back.read() == source.read()


@by_default_on("azure", "gcs")
def test_doctor_passes_and_names_a_missing_bucket(store):
    bucket = store.new_place({"f": b"1"})
    assert not_ok(doctor(bucket, env=store.env)) == {}
    missing = bucket.url.replace("//lab/", "//missing/").replace("//box@", "//missing@")
    assert "drover creates no" in copy(missing, bucket, env=store.env, code=1).err
    assert "drover creates no" in copy(bucket, missing, env=store.env, code=1).err


@by_default_on("gcs")
def test_a_token_that_expires_during_a_run_is_replaced(store, source):
    store.on("put", lambda request: store.valid.clear() or store.serve(request))
    copy(source, bucket := store.new_place(), env={**store.env, "AZURE_STORAGE_KEY": None})
    assert (bucket.read(), len(store.logins)) == (source.read(), 2)


@by_default_on("azure", "gcs")
def test_tasks_get_tokens_from_the_driver_and_no_secret_shows(store, filled, stand_in):
    source, bucket = filled("local", {"a": b"alpha", "big": BIG}), store.new_place()
    env = {**store.env, **stand_in.env, "AZURE_STORAGE_KEY": None}
    run = copy("--yarn", "--verbose", PARTS, source, bucket, env=env)
    assert (bucket.read(), bucket.litter(), len(store.logins)) == (source.read(), [], 1)
    shown = (
        run.out
        + run.err
        + "".join(file.read_text() for name in ("settings", "*/log") for file in stand_in.jobs[0].glob(name))
    )
    assert [secret for secret in store.secrets if secret in shown] == []
