"""drover doctor on a metastore and a HiveServer2."""

import pytest

from support.doctor import doctor, not_ok, verdicts
from support.marks import long_except
from support.run import clock


@pytest.mark.parametrize("version", long_except(["3", "4"], "4"))
def test_doctor(hives, version):
    assert "/managed" in doctor(hives[version].metastore)["login"]["detail"]
    assert verdicts(doctor(hives[version].server)) == {"configuration": "ok", "login": "ok", "clock": "ok"}


def test_doctor_finds_a_wrong_address_and_a_wrong_clock(four, closed_port):
    for scheme in ("thrift", "jdbc:hive2"):
        assert not_ok(doctor(f"{scheme}://127.0.0.1:{closed_port}", code=1)) == {"login": "failed"}
    assert not_ok(doctor(four.server, env=clock("+2h"), code=1)) == {"clock": "failed"}
