"""Google Cloud Storage: its logins, its listings with CRCs, and the bare emulator."""

import base64
import gzip
import json

import pytest
from google.cloud.storage import transfer_manager

from lab import fake_gcs
from lab.places import digests_of
from lab.process import NOWHERE
from support.cloud_mock import SECRET
from support.gcs_proxy import EMAIL, key_pair
from support.http_proxy import ALWAYS, Reply
from support.run import copy, drover, verify
from support.trees import MIB, noise

NO_KEY_FILE = {"GOOGLE_APPLICATION_CREDENTIALS": None}


def cat(gcs, *settings, code=0, **env):
    """With the endpoint in a key, since the variable of an emulator asks for no login."""
    defined = [f"-D{setting}" for setting in (f"fs.gs.storage.root.url={gcs.url}/", *settings)]
    run = drover(
        "dfs", *defined, "-cat", f"{gcs.new_place({'f': b'alpha'}).url}/f", env=gcs.env | NO_KEY_FILE | env, code=code
    )
    assert [secret for secret in gcs.secrets if secret in run.err] == []
    assert code or run.out == "alpha"
    return run.err


def test_each_way_to_log_in(gcs, tmp_path):
    user = {"type": "authorized_user", "client_id": "id", "client_secret": SECRET, "refresh_token": SECRET}
    saved = json.dumps({**user, "token_uri": f"{gcs.url}/token"}, indent=2).replace("\n", "\r\n")
    (tmp_path / "application_default_credentials.json").write_text("\ufeff" + saved)
    account, server = "fs.gs.auth.service.account", f"fs.gs.token.server.url={gcs.url}/token"
    cat(gcs, GOOGLE_APPLICATION_CREDENTIALS=gcs.key_file)
    cat(gcs, "fs.gs.auth.type=SERVICE_ACCOUNT_JSON_KEYFILE", f"{account}.json.keyfile={gcs.key_file}")
    cat(gcs, f"google.cloud.auth.service.account.json.keyfile={gcs.key_file}")
    cat(gcs, server, f"{account}.email={EMAIL}", f"{account}.private.key=" + key_pair()[0].replace("\n", "\\n"))
    cat(gcs, CLOUDSDK_CONFIG=tmp_path)
    secrets = [f"fs.gs.auth.{name}={SECRET}" for name in ("client.secret", "refresh.token")]
    cat(gcs, server, "fs.gs.auth.type=USER_CREDENTIALS", "fs.gs.auth.client.id=id", *secrets)
    cat(gcs)
    cat(gcs, "fs.gs.auth.type=compute_engine", GOOGLE_APPLICATION_CREDENTIALS=gcs.key_file)
    assert gcs.logins == ["service account"] * 4 + ["user"] * 2 + ["instance"] * 2


def test_a_login_that_fails_names_its_cure(gcs, tmp_path):
    def with_key(**changes):
        (file := tmp_path / "changed.json").write_text(json.dumps(json.loads(gcs.key_file.read_text()) | changes))
        return cat(gcs, code=1, GOOGLE_APPLICATION_CREDENTIALS=file)

    assert "invalid_grant" in (refused := with_key(client_email="other@lab.test")) and "deleted or disabled" in refused
    assert "not an RSA key" in with_key(private_key="junk")
    assert "external_account, which is not supported" in with_key(type="external_account")
    assert "must use https" in with_key(token_uri="http://token.invalid/token")
    assert "path of a JSON key file" in cat(gcs, code=1, GOOGLE_APPLICATION_CREDENTIALS=gcs.key_file.read_text())
    assert "set GOOGLE_APPLICATION_CREDENTIALS" in cat(gcs, code=1, GCE_METADATA_HOST=NOWHERE)
    assert "is not supported" in cat(gcs, "fs.gs.auth.impersonation.service.account.for.user.etl=a@lab.test", code=1)
    assert "without TLS" in cat(gcs, "fs.gs.storage.root.url=http://storage.invalid", code=1)
    gcs.has_token = lambda request: False
    assert "has expired or was revoked" in cat(gcs, code=1) and len(gcs.issued) <= 3


def test_verify_needs_only_listings_and_a_small_download_one_request(gcs, filled, place):
    tree = {f"d{i % 3}/f{i}": noise(i + 1) for i in range(12)}
    source, bucket = filled("local", tree), gcs.new_place(tree)
    assert verify(source, bucket, env=gcs.env).summary["files_equal"] == 12
    assert gcs.count("head", "get") == 0
    copy(bucket, place("local"), env=gcs.env)
    assert (gcs.count("head"), gcs.count("get")) == (0, 12)


def test_google_copies_by_itself_with_the_metadata_and_gzip_comes_as_stored(gcs, place):
    tree = {"f.gz": gzip.compress(b"a" * 1000)}
    source, target = gcs.new_place(tree, content_encoding="gzip", metadata={"k": "v"}), gcs.new_place()
    copy(source, target, env=gcs.env)
    assert (gcs.count("get", "put"), target.properties("f.gz").metadata["k"]) == (0, "v")
    copy(target, back := place("local"), env=gcs.env)
    assert back.read() == digests_of(tree)


def test_the_class_the_payer_and_the_customers_key_go_with_the_requests(gcs, source):
    bucket, gcs.demands_payer, key = gcs.new_place(), True, base64.b64encode(bytes(32)).decode()
    assert "fs.gs.requester.pays.mode" in copy(source, bucket, env=gcs.env, code=1).err
    settings = ["-Dfs.gs.requester.pays.mode=AUTO", "-Dfs.gs.project.id=pays", f"-Dfs.gs.encryption.key={key}"]
    copy("--storage-class=ia", *settings, source, bucket, env=gcs.env)
    (put,) = [request.headers for request in gcs.requests if request.kind == "put"]
    assert (put["x-goog-user-project"], put["x-goog-encryption-key"]) == ("pays", key)
    assert bucket.properties("f").storage_class == "NEARLINE"


def test_a_page_that_is_no_listing_is_no_empty_directory(gcs, place):
    gcs.on("list", Reply(200, b"{}"), ALWAYS)
    run = copy("-Dfs.gs.http.max.retry=1", gcs.new_place({"f": b"1"}), place("local"), env=gcs.env, code=1)
    assert "not a listing" in run.err


@pytest.mark.parametrize("codec", [[], pytest.param(["--codec=gzip"], marks=pytest.mark.long)])
def test_without_uploads_in_parts_a_large_file_goes_in_one(gcs, filled, codec):
    source, bucket = filled("local", {"big": (data := noise(9 * MIB))}), gcs.new_place()
    run = copy(*codec, source, bucket, env={"STORAGE_EMULATOR_HOST": fake_gcs.ENDPOINT})
    assert "refuses uploads in parts" in run.err and bucket.litter() == []
    assert (
        gzip.decompress(bucket.get(bucket.prefix + "big.gz")) if codec else bucket.get(bucket.prefix + "big")
    ) == data


def test_googles_client_agrees_with_the_proxy_on_uploads_in_parts(gcs, tmp_path):
    (file := tmp_path / "big").write_bytes(data := noise(6 * MIB))
    gcs.valid.add("given")
    blob = fake_gcs.gcs_bucket(gcs.url, "given").blob((bucket := gcs.new_place()).prefix + "big")
    transfer_manager.upload_chunks_concurrently(
        str(file), blob, chunk_size=5 * MIB, worker_type="thread", checksum="crc32c"
    )
    assert (bucket.get(blob.name), gcs.count("part")) == (data, 2)
