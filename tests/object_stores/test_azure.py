"""Azure: its logins, what other tools leave there, and a hierarchical namespace."""

import base64
import hashlib
import subprocess
from pathlib import Path

import pytest
from azure.storage.blob import ContentSettings
from azure.storage.filedatalake import FileSystemClient

from lab import azurite
from lab.places import digests_of
from lab.process import NOWHERE, clean_environment
from lab.software import JARS, QUICK, java
from support.azure_proxy import azure_error, sas
from support.cloud_mock import SECRET
from support.jindo import url
from support.run import LOCAL_FS, Process, copy, drover, stopped_copy, verify
from support.trees import MIB, noise, simple

NO_KEY = {"AZURE_STORAGE_KEY": None}
OAUTH = "account.oauth2"


def oauth(provider, *settings):
    named = f"account.oauth.provider.type=org.apache.hadoop.fs.azurebfs.oauth2.{provider}TokenProvider"
    return ["account.auth.type=OAuth", named, *(f"{OAUTH}.{setting}" for setting in settings)]


def cat(azure, *settings, code=0, scheme="abfs", **env):
    file = azure.new_place({"f": b"alpha"}).url.replace("abfs", scheme) + "/f"
    file = file.replace(".dfs.", ".blob.") if scheme.startswith("wasb") else file
    run = drover(
        "dfs", *(f"-Dfs.azure.{each}" for each in settings), "-cat", file, env=azure.env | NO_KEY | env, code=code
    )
    assert [secret for secret in azure.secrets if secret in run.err.replace("sig=…", "")] == []
    assert code or run.out == "alpha"
    return run.err


def test_each_way_to_log_in(azure, tmp_path):
    (file := tmp_path / "token").write_text(SECRET + "\r\n")
    other = base64.b64encode(b"another key").decode()
    cat(azure, f"account.key.{azurite.HOST}={azurite.KEY}", f"account.key={other}", scheme="abfss")
    cat(azure, f"account.key.lab.blob.azure.test={azurite.KEY}", "account.auth.type=OAuth", scheme="wasb")
    cat(azure, f"sas.box.lab.blob.azure.test=?{sas('rl')}", scheme="wasbs")
    cat(azure, "account.auth.type=SAS", f"sas.fixed.token.box.{azurite.HOST}={sas('rl')}")
    cat(azure, AZURE_STORAGE_SAS_TOKEN=sas("rl"))
    connection = f"AccountName=lab;AccountKey={azurite.KEY};BlobEndpoint={azure.url}/lab;"
    cat(azure, AZURE_STORAGE_CONNECTION_STRING=connection, AZURE_STORAGE_SERVICE_ENDPOINT=NOWHERE)
    assert azure.logins == []
    endpoint = f"client.endpoint={azure.url}/tenant/oauth2/token"
    cat(azure, *oauth("ClientCreds", "client.id=a", f"client.secret={SECRET}", endpoint))
    cat(azure, *oauth("Msi", "client.id=b", f"msi.endpoint={azure.url}/identity/token"))
    cat(azure, *oauth("WorkloadIdentity", "client.id=c", "msi.tenant=tenant", f"token.file={file}"))
    cat(azure, AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="d", AZURE_CLIENT_SECRET=SECRET)
    cat(azure, AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="e", AZURE_FEDERATED_TOKEN_FILE=file)
    cat(azure, AZURE_STORAGE_KEY=other, AZURE_STORAGE_ACCOUNT="another")
    assert azure.logins == ["client a", "managed b", "workload c", "client d", "workload e", "managed None"]


def test_a_login_that_fails_names_its_cure(azure):
    assert "has not been rotated" in cat(azure, code=1, AZURE_STORAGE_KEY=base64.b64encode(b"wrong").decode())
    assert "not in Base64" in cat(azure, code=1, AZURE_STORAGE_KEY=azurite.KEY[:-3])
    assert "get a new SAS if this one has expired (it ends at 2" in cat(
        azure, code=1, AZURE_STORAGE_SAS_TOKEN=sas(hours=-1)
    )
    assert "what follows the question mark" in cat(azure, code=1, AZURE_STORAGE_SAS_TOKEN=f"https://a.test/box?{sas()}")
    refused = cat(azure, code=1, AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="a", AZURE_CLIENT_SECRET="wrong")
    assert "invalid_client" in refused and "has not expired" in refused
    assert "fs.azure.account.key" in cat(azure, code=1, AZURE_POD_IDENTITY_AUTHORITY_HOST=f"http://{NOWHERE}")
    assert "a Java class" in cat(azure, *oauth("UserPassword"), code=1)
    assert "a Java class" in cat(azure, "account.key=YQ==", "account.keyprovider=ShellDecryptionKeyProvider", code=1)
    assert "not that of the account" in cat(azure, f"abfs.endpoint={azure.url}/another", code=1)
    assert "without TLS" in cat(azure, "abfs.endpoint=http://blob.invalid", code=1, AZURE_STORAGE_SAS_TOKEN=sas())
    azure.has_token = lambda request: False
    assert "Storage Blob Data Contributor" in cat(azure, code=1)


def test_no_key_or_sas_shows_in_a_message_or_the_list_of_processes(azure, source, tmp_path):
    bucket, signed = azure.new_place(), sas()
    for words in (["copy", source], ["dfs", "-ls"], ["doctor"], ["distcp", url(source)]):
        with Process(*words, f"{bucket.url}?{signed}", env=azure.env) as process:
            process.child.wait()
            shown = process.output(0) + process.output(1)
        assert process.child.returncode and "may not hold a SAS" in shown and "sig=" not in shown
    settings = [f"-Dfs.azure.account.key.{azurite.HOST}={azurite.KEY}", f"-Dfs.azure.sas.box.other={signed}"]
    with stopped_copy(*settings, source, bucket, at="opened", env=azure.env | NO_KEY) as run:
        line = Path(f"/proc/{run.child.pid}/cmdline").read_text()
        assert azurite.KEY not in line and "sig=" not in line
        run.finish()
    report = tmp_path / "report.jsonl"
    copy(*settings, f"--report={report}", source, bucket, env=azure.env | NO_KEY)
    assert azurite.KEY not in report.read_text() and "sig=" not in report.read_text()


@pytest.mark.parametrize("login", ["key", "sas"])
def test_tasks_get_the_key_or_the_sas(azure, source, stand_in, login):
    env = azure.env | stand_in.env | ({} if login == "key" else NO_KEY | {"AZURE_STORAGE_SAS_TOKEN": sas()})
    copy("--yarn", source, bucket := azure.new_place(), env=env)
    assert bucket.read() == source.read() and azure.logins == []
    assert [secret for secret in azure.secrets if secret in str(stand_in.settings())] == []


def test_a_blob_without_a_checksum_is_unverified_and_an_append_voids_the_noted_one(azure, source, place):
    copy(source, bucket := azure.new_place(), env=azure.env)
    notes = bucket.properties("f").metadata
    blob = bucket.container.get_blob_client(bucket.prefix + "f")
    blob.stage_block("a", data := noise(5 * MIB + 1))  # Azurite makes up an MD5 for a small blob
    blob.commit_block_list(["a"], metadata=notes)
    assert copy(bucket, back := place("local"), env=azure.env).summary["files_unverified"] == 1
    assert "drover_crc32c" in notes and back.read() == digests_of({"f": data})
    verify(bucket, back, env=azure.env)


def test_a_wrong_md5_fails_unless_it_is_hadoops_of_the_block_list(azure, place):
    def download(summed, code):
        blob = (bucket := azure.new_place()).container.get_blob_client(bucket.prefix + "f")
        blob.stage_block("a", b"data")
        blob.commit_block_list(["a"], ContentSettings(content_md5=bytearray(hashlib.md5(summed).digest())))
        return copy(bucket, place("local"), env=azure.env, code=code)

    request = b'<?xml version="1.0" encoding="UTF-8"?>\n<BlockList>\n<Latest>YQ==</Latest>\n</BlockList>\n'
    assert download(request, 0).summary["files_unverified"] == 1
    assert "checksum mismatch" in download(b"other", 1).err


def test_a_name_that_ends_in_a_dot_is_refused(azure, filled):
    source, bucket = filled("local", {"a": b"1", "a.": b"2", "d./f": b"3"}), azure.new_place()
    assert "ends in a dot" in copy(source, bucket, env=azure.env, code=1).err
    assert bucket.read() == digests_of({"a": b"1"})


def test_an_archived_blob_is_rehydrated_on_request(azure, source, place):
    copy("--storage-class=archive", source, bucket := azure.new_place(), env=azure.env)
    assert bucket.properties("f").blob_tier == "Archive"
    verify(source, bucket, env=azure.env)
    assert "--thaw" in copy(bucket, back := place("local"), env=azure.env, code=1).err
    assert "is now being restored" in copy("--thaw", bucket, back, env=azure.env, code=1).err
    assert bucket.properties("f").blob_tier == "Hot"


def data_lake(adls):
    key = {"account_name": azurite.ACCOUNT, "account_key": azurite.KEY}
    return FileSystemClient(f"{adls.url}/{azurite.ACCOUNT}", azurite.CONTAINER, key, use_env_settings=False)


def test_a_namespace_renames_a_directory_in_one_request_even_if_the_reply_is_lost(adls):
    bucket = adls.new_place({"a b/f": b"1", "a b/d/g": b"2"})
    data_lake(adls).get_directory_client(bucket.prefix + "a b").rename_directory(f"box/{bucket.prefix}x y")
    adls.requests.clear()
    adls.on("rename", adls.lose_reply)
    adls.on("account", azure_error(403, "AuthorizationPermissionMismatch"))
    drover("dfs", "-mv", f"{bucket.url}/x y", f"{bucket.url}/%41", env=adls.env)
    assert (adls.count("get", "put", "delete"), adls.injected) == (0, 2)
    assert bucket.read() == digests_of({"%41/f": b"1", "%41/d/g": b"2"})


def test_distcp_atomic_is_one_rename_in_a_namespace(adls, filled):
    source = filled("local", simple())
    drover("distcp", "-atomic", url(source), bucket := adls.new_place({}), env=adls.env)
    assert (bucket.read(), bucket.litter(), [each.operation for each in adls.requests].count("rename")) == (
        source.read(),
        [],
        1,
    )


def test_owners_modes_and_acls_of_a_namespace(adls):
    bucket = adls.new_place({"d/f": b"1"})

    def access_after(*words, path="d"):
        drover("dfs", *words, f"{bucket.url}/d", env=adls.env)
        return data_lake(adls).get_file_client(bucket.prefix + path).get_access_control()

    assert access_after("-chmod", "-R", "666", path="d/f")["permissions"] == "rw-rw-rw-"
    assert access_after("-chmod", "u+x,go-w")["permissions"] == "rwxr--r--"
    assert access_after("-chmod", "+t")["permissions"] == "rwxr--r-T"
    assert access_after("-chown", "1b2c-3d:4e5f")["group"] == "4e5f"
    named, default = "user::rwx,user:6a-7b:-w-,group::r--,mask::rw-,other::r--", "default:user::rwx,default:group::r--"
    assert access_after("-setfacl", "-m", "user:6a-7b:-w-")["acl"] == named
    assert access_after("-setfacl", "-m", "default:other::---")["acl"] == f"{named},{default},default:other::---"
    shown = drover("dfs", "-getfacl", f"{bucket.url}/d", env=adls.env).out.splitlines()
    assert shown[1:6] == ["# owner: 1b2c-3d", "# group: 4e5f", "# flags: --T", "user::rwx", "user:6a-7b:-w-"]
    assert access_after("-setfacl", "-k")["acl"] == named
    assert access_after("-setfacl", "-x", "user:6a-7b")["acl"] == "user::rwx,group::r--,other::r--"
    narrow = "user::rwx,user:8c:rwx,group::rwx,mask::r--,other::---"
    assert access_after("-setfacl", "--set", narrow)["acl"] == narrow
    assert access_after("-setfacl", "-b")["acl"] == "user::rwx,group::r--,other::---"


@pytest.mark.long
def test_hadoop_and_drover_read_what_the_other_wrote(azure, filled, place):
    def hadoop(*words):
        settings = {
            "abfs.endpoint": azurite.ENDPOINT.removeprefix("http://"),
            "always.use.https": "false",
            "account.hns.enabled": "false",
            "account.key": azurite.KEY,
        }
        options = [f"-Dfs.azure.{name}={value}" for name, value in settings.items()]
        command = java(
            *QUICK,
            "org.apache.hadoop.fs.FsShell",
            *options,
            *words,
            jar_sets=["hadoop", "azure"],
            conf=[LOCAL_FS["HADOOP_CONF_DIR"]],
        )
        subprocess.run(command, check=True, env=clean_environment())

    JARS["azure"] = (JARS["hadoop"][0], "hadoop-azure")
    source, by_hadoop, by_drover = filled("local", {**simple(), "big": noise(9 * MIB)}), place("local"), place("local")
    bucket = azurite.AzurePlace(azurite.azure_container(account=azurite.HADOOP_ACCOUNT))
    root = f"abfs://box@{azurite.HADOOP_ACCOUNT}.blob.localhost/{bucket.parent}"
    copy(source, f"{root}ours", env=azure.env)
    by_hadoop.parent.mkdir()
    hadoop("-get", f"{root}ours", by_hadoop.url)
    hadoop("-put", source.url, f"{root}theirs")
    assert copy(f"{root}theirs", by_drover, env=azure.env).summary["files_unverified"] == 4
    bucket.remove()
    assert by_hadoop.read() == by_drover.read() == source.read()
