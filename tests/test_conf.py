"""Hadoop's configuration files, as clusters ship them and as people save them."""

import pytest

from lab.places import digests_of
from support.run import drover

INCLUDE = 'xmlns:xi="http://www.w3.org/2001/XInclude"'


def prop(name, value, more=""):
    return f"<property><name>{name}</name><value>{value}</value>{more}</property>"


def configuration(*rows, head='<?xml version="1.0"?>\n'):
    return f"{head}<configuration {INCLUDE}>\n" + "\n".join(rows) + "\n</configuration>\n"


@pytest.fixture
def default_fs(tmp_path):
    """The value of fs.defaultFS under these files, as drover shows it by refusing its scheme."""

    def find(files, *args, env=None, code=2):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        variables = {"HADOOP_CONF_DIR": tmp_path, **(env or {})}
        result = drover("distcp", "-update", *args, "/a", "/b", env=variables, code=255 if code == 2 else 25)
        return result.err.partition("the scheme ")[2].partition(":")[0] if code == 2 else result.err

    return find


CLEAN = configuration(prop("fs.defaultFS", "right://x"))
SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "blank lines first": "\ufeff\r\n  \n" + CLEAN,
    "spaces": configuration(prop("\n  fs.defaultFS ", "\n\t right://x\u0020\n")),
    "letter case": CLEAN.replace("property", "Property")
    .replace("fs.defaultFS", "FS.defaultfs")
    .replace("right", "RIGHT"),
    "old name": configuration(prop("fs.default.name", "right://x")),
    "attributes": configuration('<property name="fs.defaultFS" value="right://x"/>'),
    "comments and CDATA": configuration(
        "<!-- c -->", prop("fs.defaultFS", "ri<!-- c --><![CDATA[ght]]>://x", "<description>d</description>")
    ),
    "later wins": configuration(prop("fs.defaultFS", "wrong://x"), prop("fs.defaultFS", "right://x")),
    "final": configuration(prop("fs.defaultFS", "right://x", "<final>true</final>"), prop("fs.defaultFS", "wrong://x")),
    "variables": configuration(
        prop("fs.defaultFS", "${a.${b}}${env.UNSET:-ht}://x"), prop("b", "c"), prop("a.c", "rig")
    ),
    "entity": configuration(prop("fs.defaultFS", "&e;://x"), head='<!DOCTYPE configuration [<!ENTITY e "right">]>'),
    "fallback": configuration(
        f'<xi:include href="no.xml"><xi:fallback>{prop("fs.defaultFS", "right://x")}</xi:fallback></xi:include>'
    ),
    "unused cycle": configuration(prop("a", "${a}"), prop("fs.defaultFS", "right://x")),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_value(default_fs, form):
    assert default_fs({"core-site.xml": SAME[form]}) == "right"


def test_includes_and_entities_are_read_relative_to_their_file(default_fs):
    unused = f"<xi:fallback>{prop('fs.defaultFS', 'wrong://x')}</xi:fallback>"
    files = {
        "core-site.xml": configuration(f'<xi:include href="sub/one.xml">{unused}</xi:include>'),
        "sub/one.xml": configuration("&two;", head='<!DOCTYPE configuration [<!ENTITY two SYSTEM "two.xml">]>'),
        "sub/two.xml": prop("fs.defaultFS", "${env.SCHEME}://x"),
    }
    assert default_fs(files, env={"SCHEME": "right"}) == "right"


def test_hdfs_site_overrides_core_site_and_a_definition_overrides_even_final(default_fs):
    files = {
        "core-site.xml": CLEAN,
        "hdfs-site.xml": configuration(prop("fs.defaultFS", "second://x", "<final>true</final>")),
    }
    assert default_fs(files) == "second"
    assert default_fs(files, "-Dfs.defaultFS=third://x") == "third"


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
BROKEN = {
    "core-site.xml, line 5: mismatched tag": "\n\n" + configuration("<property><name>a</nam></property>"),
    "line 1: no element found": "",
    "not <configuration>": "<html/>",
    "starts inside another": configuration("<property><property></property></property>"),
    "no.xml: No such file": configuration('<xi:include href="no.xml"/>'),
    "includes itself": configuration('<xi:include href="core-site.xml"/>'),
    "must name a local file": configuration('<xi:include href="http://127.0.0.1:1/x.xml"/>'),
    "without end": configuration(prop("fs.defaultFS", "${a}"), prop("a", "${fs.defaultFS}")),
    "nested too deeply": configuration("<a>" * 100),
    "amplification": configuration(prop("a", "&e12;"), head=f'<!DOCTYPE configuration [<!ENTITY e0 "x">{LAUGHS}]>'),
    'dfs.blocksize: "big" is not a size': configuration(
        prop("fs.defaultFS", "hdfs://127.0.0.1:1"), prop("dfs.blocksize", "big")
    ),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_is_named_with_its_cause(default_fs, cause):
    message = default_fs({"core-site.xml": BROKEN[cause]}, code=1)
    assert cause in message
    assert "hint: " in message


def test_a_missing_directory_is_an_error(default_fs):
    assert "does not exist" in default_fs({}, env={"HADOOP_CONF_DIR": "/no/such/directory"}, code=1)


def test_each_side_may_give_one_name_its_own_meaning(filled, place, tmp_path):
    source, destination = filled("hdfs", {"f": b"1"}), place("hdfs2")
    for side, each in (("src", source), ("dst", destination)):
        (tmp_path / side).mkdir()
        rows = prop("dfs.nameservices", "prod"), prop("dfs.namenode.rpc-address.prod", f"127.0.0.1:{each.cluster.port}")
        (tmp_path / side / "hdfs-site.xml").write_text(
            configuration(*rows, prop("fs.permissions.umask-mode", "u=rwx,g=rx,o="))
        )
    drover(
        "copy",
        "--src-conf",
        tmp_path / "src",
        "--dst-conf",
        tmp_path / "dst",
        f"hdfs://prod{source.path}",
        f"hdfs://prod{destination.path}",
    )
    assert destination.read() == digests_of({"f": b"1"})
    assert destination.inodes()["f"]["mode"] == 0o640
