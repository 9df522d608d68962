from snapshots.conftest import place  # noqa: F401
