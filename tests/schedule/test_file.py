"""The jobs file as people write and save it."""

from itertools import pairwise

import pytest

from support.saved import as_saved

FIRST = "[first]\ncommand = copy good out\nevery = 1d\n"
JOB = "[a]\ncommand = copy good a\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (JOB + "evry = 1d", 3, "did you mean every?"),
        (JOB + "schedule = 1d", 3, "the keys are command, every"),
        (JOB + "metrics = m.prom", 3, "belongs under [settings]"),
        (JOB + "every = 1", 3, "not a period"),
        (JOB + "every = 1M", 3, "a month as 30d"),
        (JOB + "every = 0d", 3, "at least 1s"),
        (JOB + "every =", 3, "needs a value"),
        (JOB + "every = 1d\nEvery = 2d", 4, "line 6 already"),
        (JOB + "every = 1d\nat = 24:00", 4, "00:00 to 23:59"),
        (JOB + "every = 1d\nat = 2:00 PM", 4, "00:00 to 23:59"),
        (JOB + "every = 1d\nat = 2:00 Asia/Shangai", 4, "did you mean Asia/Shanghai?"),
        (JOB + "every = 1d\nat = 2:00 CST8", 4, "no time zone"),
        (JOB + "every = 1d\nat = 2:00 zone.tab", 4, "no time zone"),
        (JOB + "at = 2:00\nevery = 6h", 3, "whole days"),
        (JOB + "after = frist", 3, "did you mean first?"),
        (JOB + "after = b\n[b]\ncommand = copy a b\nafter = a", 6, "wait for itself"),
        (JOB + "after = a", 3, "a would wait for itself, through a"),
        (
            JOB + "after = c\n[b]\ncommand = copy a b\nafter = first c\n[c]\ncommand = copy a b\nafter = b",
            9,
            "through b",
        ),
        (JOB + "every = 1d\nretries = -1", 4, "not a whole number"),
        (JOB + "  --delete\nevery = 1d", 3, "end that line with a backslash"),
        (JOB, 1, "needs every"),
        ("[a]\nevery = 1d", 1, "needs command"),
        ("[FIRST]", 1, "already"),
        ("[../a]", 1, "cannot be a job's name"),
        ("[a", 1, "must be [NAME]"),
        ("[a]\ncommand = drover cpy a b", 2, "did you mean copy?"),
        ("[a]\ncommand = hbase bakup --all", 2, "did you mean hbase backup?"),
        ("[a]\ncommand = copy --delte a b", 2, "did you mean --delete?"),
        ("[a]\ncommand = copy a", 2, "a destination are needed"),
        ("[a]\ncommand = run jobs.ini", 2, "cannot be a job"),
        ("[a]\ncommand = copy a b > log", 2, "> needs a shell"),
        ('[a]\ncommand = copy a "b/$(date)"', 2, "$ needs a shell"),
        ("[a]\ncommand = copy ~/a b", 2, "~ needs a shell"),
        ("[a]\ncommand = copy \u2013delete a", 2, "U+2013"),
        ("[a]\ncommand = copy -Dfs.s3a.secret.key='hunter2 a b", 2, "' is not closed"),
        ("[a]\ncommand = copy a \\", 2, "nothing follows"),
        ("[settings]\nalert-webhok = hunter2", 2, "did you mean alert-webhook?"),
        ("[settings]\nalert-webhook = ftp://hunter2", 2, "https:// or http://"),
        ("[settings]\nmetrics = m.txt", 2, ".prom"),
        ("[settings]\nstate = hdfs://a/b", 2, "a local path"),
    ],
)
def test_a_mistake_is_named_with_its_line_before_any_job_starts(jobs, text, line, words):
    file = jobs(FIRST + text)
    result = file.run(code=2)
    assert f"jobs.ini: line {line + 3}: " in result.err and words in result.err
    assert "hunter2" not in result.out + result.err
    assert sorted(path.name for path in file.folder.iterdir()) == ["good", "jobs.ini"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"# nothing", "has no job"),
        (FIRST.encode("utf-16"), "as UTF-8"),
        (b"[\xe9]", "as UTF-8"),
        (b"a=b", "before any"),
    ],
)
def test_a_file_that_is_no_jobs_file(jobs, text, words):
    assert words in jobs(text).run(code=2).err


def test_a_long_chain_runs_in_its_order_whichever_way_it_is_written(jobs):
    names = [f"j{n}" for n in range(3000)]
    links = [f"[{name}]\ncommand = copy a b\nafter = {before}\n" for before, name in pairwise(["first", *names])]
    lines = jobs("".join(reversed(links)) + FIRST).run("--dry-run").lines
    assert [line["job"] for line in lines if line.get("name") == "planned"] == ["first", *names]


def test_the_file_as_people_save_it(jobs):
    lines = [
        "; a comment",
        "[ Nächtlich ]  # another",
        "COMMAND: /usr/bin/drover copy \\",
        "# --delete \\",
        """good 'a $b;#'"c d"\t# the end""",
        'Every = "1 Day" ; or so',
        "retry_pause=5s",
        "AT\u00a0=\u00a02:30:00 # Tokyo",
        "[Settings]",
        "TimeZone = asia/tokyo",
    ]
    file = jobs(as_saved(*lines))
    assert file.started(now="2026-01-15 12:00") == ["Nächtlich"]
    assert file.started("--job", "na\u0308chtlich", "--force", now="2026-01-15 12:00") == ["Nächtlich"]
    assert (file.folder / "a $b;#c d").read_bytes() == b"12345"
    assert file.status(now="2026-01-15 12:01")["Nächtlich"]["next_run"] == "2026-01-15T17:30:00Z"


@pytest.mark.parametrize(
    ("lines", "due"),
    [
        ("every = daily\nat = 02:00 UTC+8", "15T18:00"),
        ("every = 24h\nat = 02:00 -05:30", "16T07:30"),
        ("every = 2 weeks", "29T00:00"),
        ("every = 6h", "15T18:00"),
        ("every = 15 min", "15T12:15"),
    ],
)
def test_periods(jobs, lines, due):
    (file := jobs(JOB + lines)).run(now="2026-01-15 12:00")
    assert file.status(now="2026-01-15 12:01")["a"]["next_run"] == f"2026-01-{due}:00Z"


def test_other_tools_spellings_run_and_their_output_is_passed_on(jobs):
    file = jobs(
        '[a]\ncommand = "hadoop distcp -fs local good a"\nevery = 1d\n'
        "[b]\ncommand = hdfs dfs -fs local -cat a\nafter = a"
    )
    assert [line["message"] for line in file.run().lines if line["type"] == "output"] == ["12345"]
