import contextlib
import shutil
import signal
import threading
from pathlib import Path

from support.run import BUILD, drover, stopped_drover


def table_copy(*args, **options):
    return drover("table", "copy", "--json", *args, **options)


def table_verify(*args, **options):
    return drover("table", "verify", "--json", *args, **options)


def killed(*args, at):
    point, _, passing = at.partition("@")
    return table_copy(*args, at=f"{point}=kill@{passing or 1}", code=-signal.SIGKILL)


def stopped(*args, at):
    return stopped_drover("table", "copy", "--json", *args, at=at)


def outcome(result):
    (line,) = (line for line in result.lines if line["type"] == "result")
    return line


def refusal(*args, **options):
    return table_copy(*args, code=1, **options).summary["error"]


def files_of(folder):
    """With what changes whenever one is written."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.stat().st_ino, path.stat().st_ctime_ns) for path in found}


def litter(folder):
    return [name for name in files_of(folder.parent) if ".drover" in name and not name.endswith("hudi-copy.json")]


@contextlib.contextmanager
def hidden(folder):
    """So that a reader of the copy fails if anything leads it to the source."""
    away = folder.rename(folder.with_name(folder.name + "-away"))
    try:
        yield
    finally:
        away.rename(folder)


@contextlib.contextmanager
def writing(step):
    """Calls `step` with 0, 1, 2 and so on in another thread. Gives the list of the steps that are done."""
    done, failures, stop = [], [], threading.Event()

    def run():
        try:
            while not stop.is_set():
                step(len(done))
                done.append(len(done))
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield done
    finally:
        stop.set()
        thread.join()
        assert failures == []


def without_helpers(folder):
    """The options for a drover that has none beside it or on its PATH."""
    (folder / "bin").mkdir()
    return {"program": shutil.copy(BUILD / "drover", folder / "bin"), "env": {"PATH": folder / "bin"}}
