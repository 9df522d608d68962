"""Encryption zones, through a real KMS."""

import pytest

from lab import s3
from lab.places import S3Place, digests_of, s3_client
from lab.secure import DENIED_KEY, KEY, SECURE
from snapshots.tools import KILLED, kill_at
from support.run import copy, drover, verify
from support.trees import MIB, PLAINTEXT, SMALL_PARTS, flipped, noise

TREE = {"big": noise(11 * MIB + 7), "d/small": b"plain text", "empty": b""}


def raw(place):
    return f"{SECURE.url}/.reserved/raw{place.path}"


@pytest.mark.engine
def test_copies_out_of_into_and_between_zones(realm, place):
    source, local, second, third = realm.zone(TREE), place("local"), realm.zone(), realm.zone()
    for origin, target in ((source, local), (local, second), (second, third)):
        copy(*SMALL_PARTS, *[PLAINTEXT] * (target is local), origin, target, env=realm.alice)
        assert target.read() == digests_of(TREE)
    assert realm.judge("tree", raw(third))["d/small"]["digest"] != digests_of(TREE)["d/small"]
    assert third.litter() == []
    verify(source, third, env=realm.alice)
    third.write({"big": flipped(TREE["big"])})
    assert verify(source, third, env=realm.alice, code=3).events("difference") == [("checksum", "big")]


def test_an_append_goes_on_in_the_middle_of_a_cipher_block(realm):
    source, target = realm.place({"f": TREE["big"]}), realm.zone({"f": TREE["big"][:100_003]})
    inode = target.inodes()["f"]["id"]
    drover("distcp", "-update", "-append", source, target, env=realm.alice)
    assert (target.read(), target.inodes()["f"]["id"]) == (source.read(), inode)
    assert drover("dfs", "-tail", f"{target.url}/f", env=realm.alice).out == TREE["big"][-1024:].decode(
        errors="backslashreplace"
    )


def test_a_raw_copy_stays_encrypted_and_readable(realm):
    source, target = realm.zone(TREE), realm.zone()
    drover("distcp", "-update", raw(source), raw(target), env=realm.superuser)
    ciphertexts = [
        {name: row.get("digest") for name, row in realm.judge("tree", raw(zone)).items()} for zone in (source, target)
    ]
    assert ciphertexts[0] == ciphertexts[1] != digests_of(TREE)
    assert target.read() == digests_of(TREE)


def test_sync_and_the_trash_work_inside_a_zone(realm):
    source, target = realm.zone({"a/x": b"1", "gone": b"2"}), realm.zone()
    arguments = ["sync", "--trash", source, f"{target.url}/mirror"]
    drover(*arguments, env=realm.superuser)
    source.tool("dfs", "-mv", f"{source.path}/a", f"{source.path}/b")
    source.remove("gone")
    source.write({"new": b"3"})
    drover(*arguments, "--finish", env=realm.superuser)
    found = target.read()
    assert {
        name[7:]: digest for name, digest in found.items() if name[7:] and name.startswith("mirror/")
    } == source.read()
    assert found[f".Trash/hdfs/Current{target.path}/mirror/gone"] == digests_of({"f": b"2"})["f"]


def test_backups_and_restores_keep_a_zones_files_encrypted(realm):
    source, vault, plain, back = realm.zone({"d/f": b"secret"}), realm.zone(), realm.place(), realm.zone()
    assert "plain text" in drover("backup", source, "--to", plain, env=realm.superuser, code=1).err
    drover("backup", source, "--to", vault, env=realm.superuser)
    assert "plain text" in drover("restore", vault, plain, env=realm.superuser, code=1).err
    drover("restore", vault, back, env=realm.superuser)
    assert (plain.read(), back.read()) == ({}, source.read())


def test_a_denied_key_is_named_and_nothing_is_published(realm, place, filled):
    zone, target = realm.zone({"f": b"secret"}, is_denied=True), place("local")
    for ends in ((zone, target), (filled("local", {"g": b"1"}), zone)):
        said = drover("copy", PLAINTEXT, *ends, env=realm.alice, code=1).err
        assert DENIED_KEY in said and "DECRYPT_EEK" in said and len(said.splitlines()) <= 5
    assert (target.read(), set(zone.read()), zone.litter()) == ({}, {"f"}, [])


def test_no_command_takes_files_out_of_a_zone_unasked(realm, place):
    zone, plain, bucket, local = realm.zone({"d/f": b"secret"}), realm.place(), place("s3"), place("local")
    for code, *words in (
        (1, "copy", zone, plain),
        (1, "copy", "--dry-run", f"{zone.url}/d/f", plain),
        (1, "copy", "--move", zone, bucket),
        (1, "copy", "--codec", "gz", zone, local),
        (1, "sync", zone, plain),
        (25, "distcp", zone, plain),
        (1, "jindo", "distcp", "--src", zone, "--dest", plain),
        (1, "dfs", "-cp", zone, plain),
    ):
        assert PLAINTEXT[2:] in drover(*words, env=realm.superuser, code=code).err
    assert (plain.read(), plain.litter(), bucket.stamps(), local.stamps()) == ({}, [], {}, {})
    copy(PLAINTEXT, zone, plain, env=realm.alice)
    local.write({})
    drover("dfs", "-get", f"{zone.url}/d", local, env=realm.alice)
    assert plain.read() == local.read() == zone.read()


@pytest.mark.parametrize("more", [[], ["--move"]])
def test_a_zone_below_the_source_needs_one_below_the_destination(realm, more):
    zone, plain, other = realm.zone({"f": b"secret"}), realm.place(), realm.zone()
    above = [SECURE.url + each.parent for each in (zone, plain, other)]
    assert copy(*more, above[0], above[1], env=realm.alice, code=1).events("error") == [(None, "data/f")]
    assert plain.read() == {}
    copy(*more, above[0], above[2], env=realm.alice)
    assert other.read() == digests_of({"f": b"secret"})


def test_a_zone_may_go_to_a_store_that_is_told_to_encrypt(realm):
    s3.up_tls()
    zone, bucket = realm.zone({"f": b"secret"}), S3Place(s3_client(s3.TLS_ENDPOINT))
    env = {**realm.alice, "AWS_ENDPOINT_URL": s3.TLS_ENDPOINT, "AWS_CA_BUNDLE": s3.AUTHORITY}
    copy("-Dfs.s3a.encryption.algorithm=AES256", zone, bucket, env=env)
    assert bucket.client.head_object(**bucket.at("f"))["ServerSideEncryption"] == "AES256"
    assert bucket.read() == zone.read()


@pytest.mark.parametrize("point", [None, "parked@3", "placed@2"])
def test_sync_renames_and_deletes_in_a_zone_below_the_root(realm, point):
    names = ["top/z/a/x", "top/z/gone", "top/z/leaves", "top/z/one", "top/z/two", "enters"]
    source, target = realm.place({name: name.encode() for name in names}), realm.place({"top/z/": None})
    realm.zone()  # for its key
    target.tool("crypto", "-createZone", "-keyName", KEY, "-path", f"{target.path}/top/z")
    target.remove("top/z/.Trash")
    words = ["sync", "--preserve=mode,times", source, target]
    drover(*words, env=realm.superuser)
    before = target.inodes()["top/z/a/x"]["id"]
    source.remove("top/z/gone")
    moves = "top/z/a top/z/b, top/z/leaves left, enters top/z/in, top/z/one top/z/t, top/z/two top/z/one, top renamed"
    for move in moves.split(", "):
        source.tool("dfs", "-mv", *(f"{source.path}/{name}" for name in move.split()))
    if point:
        drover(*words, at=kill_at(point), env=realm.superuser, code=KILLED)
    drover(*words, "--finish", env=realm.superuser)
    assert (target.read(), target.inodes()["renamed/z/b/x"]["id"]) == (source.read(), before)
    assert not [name for name in target.litter() if "parked" in name]
    assert realm.judge("tree", raw(target))["renamed/z/in"]["digest"] != source.read()["renamed/z/in"]
