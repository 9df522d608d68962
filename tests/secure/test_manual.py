"""The manual's commands for a secure cluster."""

import pytest

from lab.places import digests_of, write_local
from lab.secure import keytab
from support import manual


@pytest.mark.parametrize("page", manual.pages("secure"))
def test_a_page_can_be_followed(page, realm, tmp_path):
    write_local(tmp_path / "exports", {"a": b"alpha"})
    target = realm.place()
    stand_ins = {"backup": "alice", "/etc/backup.keytab": keytab("alice"), "/var": tmp_path, "hdfs://prod": target.url}
    manual.follow(page, "secure", tmp_path, stand_ins, {**realm.alice, "KRB5CCNAME": tmp_path / "ticket"})
    assert target.read() == digests_of({"exports/a": b"alpha"})
