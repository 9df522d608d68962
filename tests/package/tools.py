import re
import subprocess

from lab.places import LocalPlace
from support.run import ROOT, SAMPLES, drover, environment
from support.trees import simple

ORC = SAMPLES / "orders.orc"
ORC_ROWS = '{"id":1,"name":"one"}\n{"id":2,"name":"two"}\n'


def run(*words, env=None, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=environment(env), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_copies(program, folder):
    source, target = LocalPlace(folder), LocalPlace(folder)
    source.write(simple())
    for command in ("copy", "verify"):
        drover(command, source, target, program=program, cwd=folder)
    assert target.read() == source.read()


def assert_is_complete(prefix, folder):
    """It works, and uses nothing of the checkout or of the lab."""
    assert_copies(prefix / "bin/drover", folder)
    assert drover("orcfiledump", "-d", ORC, program=prefix / "bin/drover").out.startswith(ORC_ROWS)
    assert f"ORC helper: {prefix}/" in drover("--version", program=prefix / "bin/drover").out
    libraries = re.findall(r"=> (\S+)", run("ldd", *(program.resolve() for program in prefix.glob("bin/*"))))
    assert [path for path in libraries if not path.startswith((str(prefix), "/lib", "/usr/lib"))] == []
    assert not prefix.is_relative_to(ROOT)
