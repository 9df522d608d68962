"""`cmake --install`, with the man pages and completion, and a build from a fresh clone."""

import os
import pty
import re
import subprocess

import pytest

from package.tools import assert_copies, assert_is_complete, run
from support.manual import command_names
from support.run import ROOT, drover

BASH = """source "$1"; shift; COMP_WORDS=(drover "$@"); COMP_CWORD=$#
$(complete -p drover | cut -d' ' -f3); printf '%s\\n' "${COMPREPLY[@]}" """
ZSH = """fpath=($FOLDER $fpath); autoload compinit; compinit -uD; PS1=; unsetopt list_ambiguous
show() { zle complete-word; print -r -- $'\\n'"<$BUFFER>"; exit }; zle -N show; bindkey '^I' show; print ready"""


def options_of(command):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", drover("help", *command.split()).out, re.M)


def test_an_installed_tree_works_wherever_it_is_moved(prefix, tmp_path):
    assert_is_complete(prefix, tmp_path)
    assert "Apache License" in (prefix / "share/doc/drover/LICENSE").read_text()


def test_each_command_has_a_man_page_with_all_its_options(prefix):
    def shown(name):
        groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=1000n", prefix / f"share/man/man1/{name}.1"]
        done = subprocess.run(groff, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout

    overview = shown("drover")
    assert len(list(prefix.glob("share/man/man1/*"))) == len(command_names()) + 1
    for command in command_names():
        name = f"drover-{command.replace(' ', '-')}"
        assert f"{name}(1)" in overview
        assert re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", shown(name).partition("OPTIONS")[2], re.M) == options_of(
            command
        )
    assert "-setfacl [-R]" in shown("drover-dfs")


def test_bash_completes_commands_options_and_files(prefix, tmp_path):
    def offers(line):
        script = prefix / "share/bash-completion/completions/drover"
        return set(run("bash", "-uc", BASH, "bash", script, *line.split(" "), cwd=tmp_path).splitlines()) - {""}

    (tmp_path / "two words").touch()
    assert offers("") == {command.split()[0] for command in command_names()} | {"--help", "--version"}
    assert offers("hbase ") == {command.split()[1] for command in command_names() if command.startswith("hbase ")}
    for command in command_names():
        assert offers(f"{command} --") == set(options_of(command))
    assert offers("distcp -upd") == {"-update", "-updateRoot"} and offers("dfs -getm") == {"-getmerge"}
    assert offers("copy tw") == offers("copy --files-from ") == {"two words"}
    assert offers("copy --workers ") == offers("paste ") == set()


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("hb", "hbase "),
        ("hbase bac", "hbase backup "),
        ("hbase backup t --full-on", "hbase backup t --full-on-day "),
        ("distcp -skipc", "distcp -skipcrccheck "),
        ("dfs -setfac", "dfs -setfacl "),
        ("copy --workers 4 ord", "copy --workers 4 orders "),
    ],
)
def test_zsh_completes(prefix, tmp_path, typed, completed):
    (tmp_path / "orders").touch()
    (tmp_path / ".zshrc").write_text(ZSH)
    env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "TERM": "dumb", "FOLDER": prefix / "share/zsh/site-functions"}
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["setsid", "-wc", "zsh", "-di"], env=env, cwd=tmp_path, **streams):
        os.close(theirs)
        with open(ours, "r+b", buffering=0) as terminal:
            terminal.write(f"drover {typed}\t".encode())
            line = next(line for line in terminal if line.startswith(b"<"))
    assert line.decode().strip() == f"<drover {completed}>"


def test_configuring_again_gives_no_reason_to_compile_again(tmp_path):
    def commands():
        run("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja")
        return set(run("ninja", "-C", tmp_path, "-t", "commands").splitlines())

    assert commands() == commands()


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_fresh_clone_builds_and_installs(tmp_path):
    run("git", "clone", "-q", ROOT, tmp_path / "clone")
    assert "$ drover verify" in run("scripts/quickstart", cwd=tmp_path / "clone")
    run("cmake", "--install", tmp_path / "clone/build", "--prefix", tmp_path / "prefix")
    (tmp_path / "clone").rename(tmp_path / "gone")
    assert_copies(tmp_path / "prefix/bin/drover", tmp_path)
