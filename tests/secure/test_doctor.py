"""drover doctor with Kerberos."""

from lab.secure import REALM, SECURE, keytab
from support.doctor import doctor, not_ok


def test_doctor(realm, tmp_path):
    made, nobody = realm.place({"a": b"1"}), {**realm.alice, "KRB5CCNAME": tmp_path / "no-ticket"}
    for options, env, proof in (([], realm.alice, "ticket cache"), (["--keytab", keytab("alice")], nobody, "keytab")):
        checks = doctor(*options, made, env=env)
        assert not_ok(checks) == {"snapshots": "warning"}
        assert f"alice@{REALM}" in checks["login"]["detail"] and proof in checks["login"]["detail"]
    assert "kinit" in doctor(made, env=nobody, code=1)["login"]["cure"]
    assert "HADOOP_CONF_DIR" in doctor(made, env=SECURE.env, code=1)["login"]["cure"]
