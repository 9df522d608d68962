import contextlib

import pytest

from lab.judge import JudgeError
from lab.places import HdfsPlace


@pytest.fixture
def place(place, stock):
    """A directory with snapshots cannot be removed as it is."""
    made = []

    def make(store):
        made.append(place(store))
        return made[-1]

    yield make
    for each in made:
        if isinstance(each, HdfsPlace):
            with contextlib.suppress(JudgeError):
                stock("wipe", each.cluster.url + each.parent)
