"""The example of a nightly sync."""

from support.doctor import doctor
from support.jobs import Jobs


def test_the_nightly_sync(filled, place, tmp_path):
    source, target = filled("hdfs", {"a": b"1", "d/b": b"22", "d/c": b"333"}), place("hdfs2")
    places = {"hdfs://old/warehouse": source.url, "hdfs://new/warehouse": target.url}
    file = Jobs.from_example(tmp_path, "snapshot-sync.ini", places)
    file.run(now="2026-01-14 18:00")
    assert target.read() == (before := source.read())

    source.write({"new": b"4444"})
    source.remove("a")
    source.tool("dfs", "-mv", f"{source.path}/d", f"{source.path}/e")
    assert "not tried" in doctor(target)["write"]["detail"]  # it must not spoil the target for the next night
    assert file.started(now="2026-01-15 17:50") == [] and target.read() == before
    assert file.started(now="2026-01-15 18:00") == ["warehouse"]
    assert target.read() == source.read()
    assert file.status(now="2026-01-15 18:05")["warehouse"]["bytes"] == 4
