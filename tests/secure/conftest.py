import contextlib

import pytest

from lab.judge import Judge, JudgeError
from lab.places import HdfsPlace
from lab.process import down
from lab.secure import DENIED_KEY, KEY, SECURE, log_in


class Realm:
    """The secure cluster at one protection, with the stock client as its superuser."""

    def __init__(self):
        self.judge = self.listed = None

    def protect(self, protection):
        if self.judge and protection == SECURE.protection:
            return self
        self.close()
        SECURE.protect(protection)
        self.judge = Judge(SECURE)
        self.alice = {**log_in("alice"), "HADOOP_CONF_DIR": SECURE.conf}
        self.superuser = {**SECURE.env, "HADOOP_CONF_DIR": SECURE.conf}
        return self

    def place(self, tree=None, key=None, owner="alice"):
        made = HdfsPlace(self.judge, SECURE)
        made.write({})
        if key:
            with contextlib.suppress(JudgeError):  # it may exist
                made.tool("key", "create", key)
            made.tool("crypto", "-createZone", "-keyName", key, "-path", made.path)
            made.remove(".Trash")
        made.write(tree or {})
        made.tool("dfs", "-chown", "-R", owner, made.parent)
        return made

    def long_listing(self):
        """A directory whose listing is longer than one wrapped message. The data outlasts a change of protection."""
        self.listed = self.listed or self.place({f"{i:0200}/": None for i in range(330)}).url
        return self.listed

    def zone(self, tree=None, is_denied=False):
        return self.place(tree, DENIED_KEY if is_denied else KEY)

    def close(self):
        if self.judge:
            self.judge.close()


@pytest.fixture(scope="package")
def realms(request):
    with contextlib.closing(Realm()) as made:
        yield made
    if not request.config.getoption("--keep-servers"):
        down("secure")


@pytest.fixture
def realm(realms):
    return realms.protect("privacy")
