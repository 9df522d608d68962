"""The manual's commands that need only HDFS and object stores, its links, and the options that it mentions."""

import contextlib
import functools
import re
from xml.etree import ElementTree

import pytest

from lab.places import digests_of, write_local
from support import manual
from support.oss_mock import OssMock
from support.oss_place import OssPlace
from support.run import ROOT, drover
from support.trees import simple
from support.web_gateway import web

TREE = simple()
LOGS = {"03/a.log": b"alpha\n", "04/b.log": b"beta\n"}

# Where a page leaves the whole warehouse.
WAREHOUSES = {
    "README.md": ["new", "backup"],
    "docs/backup.md": ["new"],
    "docs/distcp.md": ["new", "backup"],
    "docs/migrate.md": ["new"],
    "docs/object-stores.md": ["new", "backup", "oss"],
    "docs/schedule.md": ["new"],
    "docs/snapshots.md": ["new"],
}


def under(folder, tree):
    return {f"{folder}/{path}": data for path, data in tree.items()}


def without_figures(text):
    return re.sub(r"[\d.]+( [KMG]?i?B\b)?", "N", text).split()


@pytest.mark.parametrize("page", manual.pages("files"))
def test_a_page_can_be_followed(page, filled, first, stand_in, tmp_path):
    old = filled("hdfs", under("warehouse", TREE) | under("logs/2025", LOGS) | under("data/hourly", LOGS))
    write_local(tmp_path / "orders", TREE)
    with contextlib.closing(OssMock()) as mock:
        places = {"new": filled("hdfs2", {}), "backup": filled("s3", {"other": b""}), "oss": OssPlace(mock)}
        stand_ins = {
            "hdfs://old": old.url,
            "webhdfs://edge:9870": web(old),
            "hdfs://new": places["new"].url,
            **dict.fromkeys(["s3://backup", "s3a://backup", "s3://bucket"], places["backup"].url),
            "oss://bucket": places["oss"].url,
            "/data": f"{old.path}/data",
            "/etc/hadoop/conf": first.conf,
            "/var/lib/drover": tmp_path / "state",
            "s3://vault": f"{places['backup'].url}/vault",
        }
        for text in re.findall(r"^```ini\n(.*?)^```", manual.text_of(page), re.M | re.S)[:1]:
            (tmp_path / "jobs.ini").write_text(manual.localize(text, stand_ins))
        env = {"HADOOP_CONF_DIR": first.conf, **mock.env, **stand_in.env}
        printed = manual.follow(page, "files", tmp_path, stand_ins, env)
        for name in WAREHOUSES.get(page, []):
            assert digests_of(under("warehouse", TREE)).items() <= places[name].read().items(), name
    for command, output in printed:
        if command.page == "README.md" and command.has_prompt:
            assert without_figures(output) == without_figures("\n".join(command.output))


def test_a_command_with_an_unknown_address_is_never_run(tmp_path):
    (command,) = manual.commands_in("page", "Text\n\n    0 2 * * * drover copy \\\n      /etc hdfs://old/a\n")
    assert command.family == "files" and command.line == "drover copy /etc hdfs://old/a"
    for stand_ins in ({"/etc": tmp_path}, {"hdfs://old": tmp_path}, {"/etc": tmp_path, "hdfs://ol": tmp_path}):
        with pytest.raises(AssertionError, match="stand-in"):
            manual.localize(command.line, stand_ins)


@functools.cache
def help_of(*words):
    return drover("help", *words).out


def is_real(mention):
    """Whether its command exists, and has its options."""
    words = re.findall(r"[^\s\[\]|]+", mention.partition(" #")[0])[1:]
    if not words or words[0] in ("--help", "--version", "COMMAND"):
        return True
    text = help_of(*words[:3])
    if text.startswith("Usage: drover COMMAND"):
        return len(words) == 1 and f"  {words[0]} " in text
    return all(re.search(rf"{option}\b", text) for word in words[2:] for option in re.findall(r"^--?[\w-]+", word))


@pytest.mark.parametrize("page", manual.PAGES)
def test_the_commands_and_options_that_a_page_mentions_exist(page):
    mentions = re.findall(r"`(drover [^`]+)`", manual.text_of(page))
    mentions += [command.line for command in manual.commands_in(page) if manual.SYNOPSIS.match(command.line)]
    assert [mention for mention in mentions if not is_real(mention)] == []


def test_each_option_that_the_text_names_belongs_to_some_command():
    helps = [help_of(*name.split()) for name in manual.command_names()]
    sources = [(ROOT / path).read_text() for path in ("scripts/test", "bench/run")]
    known = {"--version", "--prefix", *re.findall(r"--[\w-]+", " ".join(helps + sources))}
    for page in manual.PAGES:
        assert set(re.findall(r"`(--\w[\w-]*)", manual.text_of(page))) - known == set(), page


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", manual.PAGES)
def test_links_and_paths_lead_somewhere(page):
    text, source = manual.text_of(page), ROOT / page
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        path = source.parent / target if target else source
        assert path.exists() and (not anchor or anchor in anchors_of(path)), f"{target}#{anchor}"
    paths = re.findall(r"`((?:src|tests|scripts|bench|docs|include|examples|packaging)/[\w./-]*)[` ]", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page_and_its_pictures_are_well_formed():
    readme = manual.text_of("README.md")
    assert [page for page in manual.PAGES[1:] if f"({page}" not in readme] == []
    for picture in re.findall(r"!\[.*\]\((.*)\)", readme):
        assert ElementTree.parse(ROOT / picture).findall("{*}text")
