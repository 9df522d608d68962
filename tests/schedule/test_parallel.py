"""Jobs that run side by side."""

import os

import pytest

from lab.process import wait_for

pytestmark = pytest.mark.engine


def text(limit, **commands):
    sections = (f"[{name}]\ncommand = {command}\nevery = 1d\n" for name, command in commands.items())
    return f"[settings]\nmetrics = m.prom\nparallel = {limit}\n" + "".join(sections)


def endless(file, *names):
    """Sources that take an hour at the bandwidth of `slow`."""
    for name in names:
        (file.folder / name).write_bytes(bytes(4 << 20))


def slow(source, destination):
    return f"copy --bandwidth 1K {source} {destination}"


def events(result):
    return [(line["job"], line["name"]) for line in result.lines if "job" in line]


def test_independent_jobs_run_at_once_within_the_limit_and_a_signal_ends_them_all(jobs):
    file = jobs(text(2, a=slow("x", "x2"), quick="copy good g", b=slow("y", "y2"), c="copy z z2"))
    endless(file, "x", "y", "z")
    with file.start() as run:
        wait_for(lambda: '"job":"b"' in run.output(0).replace(" ", ""), "the third job did not start", 60)
        assert file.states(code=1) == {"a": "running", "quick": "ok", "b": "running", "c": "overdue"}
        metrics = (file.folder / "m.prom").read_text().splitlines()
        assert [line[-1] for line in metrics if line.startswith("drover_job_running")] == list("1010")
        run.child.terminate()
        assert run.finish(1).summary["stopped_by"] == "interrupted"
    assert [row["error"] for row in file.status(code=1).values()] == ["interrupted", None, "interrupted", None]
    assert not (file.folder / "z2").exists()


@pytest.mark.parametrize(
    "second",
    [
        "copy good out",
        "copy ./out/deep/../f other",
        "copy good file://FOLDER/out/g",
        "distcp file://FOLDER/o*/f file://FOLDER/other",
        "jindo distcp --src file://FOLDER/good --dest file://FOLDER/out",
        "dfs -touchz file://FOLDER/other",
        "copy good other\nafter = first",
    ],
)
def test_jobs_that_share_data_keep_their_order(jobs, tmp_path, second):
    first = "copy --bandwidth 200K in out"
    file = jobs(text(3, first=first, second=second.replace("FOLDER", str(tmp_path))))
    os.mkdir(tmp_path / "in")
    (tmp_path / "in/f").write_bytes(bytes(60_000))
    assert events(file.run()) == [("first", "started"), ("first", "done"), ("second", "started"), ("second", "done")]


def test_a_job_that_waits_takes_no_place_and_a_failure_stops_only_its_followers(jobs):
    more = {"follower": "copy b c\nafter = bad", "free": "copy good g"}
    file = jobs(text(2, bad=slow("x", "b") + "\ntimeout = 2s", **more))
    endless(file, "x")
    result = file.run(code=1)
    assert events(result) == [("bad", "started"), ("free", "started"), ("free", "done"), ("follower", "waiting")]
    assert [result.summary[f"jobs_{name}"] for name in ("done", "failed", "waiting")] == [1, 1, 1]


@pytest.mark.parametrize("limit", ["0", "65", "many"])
def test_a_limit_that_makes_no_sense_is_refused(jobs, limit):
    assert "line 3: bad parallel" in jobs(text(limit, a="copy good g")).run(code=2).err
