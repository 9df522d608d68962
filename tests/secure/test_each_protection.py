"""Each configuration, in both directions, by ticket and by token."""

import pytest

from lab.secure import ALGORITHM, PROTECTIONS
from support.marks import long_except
from support.run import copy, drover, verify
from support.trees import KIB, MIB, SMALL_PARTS, noise


@pytest.mark.parametrize("protection", long_except(PROTECTIONS, "privacy"))
def test_the_stock_client_and_drover_read_each_other(realms, place, tmp_path, protection):
    realm = realms.protect(protection)
    source = realm.place({"big": noise(6 * MIB + 1), "d/empty": b"", **{f"f{i}": noise(KIB, i) for i in range(8)}})
    wanted, local = source.read(), place("local")
    log = copy("--verbose", source, local, env=realm.alice).err
    rpc, told, hidden = PROTECTIONS[protection]
    if rpc == "privacy":
        assert f"DIGEST-MD5 with {hidden.get(ALGORITHM, 'rc4')}" in log
        assert ("and then AES" in log) == ("dfs.encrypt.data.transfer.cipher.suites" in told)
    assert local.read() == wanted

    drover("fetchdt", tmp_path / "tokens", env=realm.alice)
    by_token = {**realm.alice, "KRB5CCNAME": tmp_path / "none", "HADOOP_TOKEN_FILE_LOCATION": tmp_path / "tokens"}
    for env in (realm.alice, by_token):
        target = realm.place()
        copy(*SMALL_PARTS, local, target, env=env)
        assert target.read() == wanted
        verify(source, target, env=env)
        assert drover("dfs", "-ls", "-C", realm.long_listing(), env=env).out.count("\n") == 330
