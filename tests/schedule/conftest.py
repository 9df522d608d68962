import pytest

from support.jobs import Jobs


@pytest.fixture
def jobs(tmp_path):
    """Makes a jobs file beside the file `good`. Nothing is at `bad` until a test puts it there."""
    (tmp_path / "good").write_bytes(b"12345")
    return lambda text, env=None: Jobs(tmp_path, text, env)
