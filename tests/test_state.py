"""Locks and markers: one writer at a time, on every store."""

import contextlib
import signal
import subprocess
import time

import pytest

from lab.process import wait_for
from support.run import SAMPLES, Process

pytestmark = pytest.mark.engine

every_store = pytest.mark.parametrize("store", ["local", "hdfs", "s3"])
SHORT_LEASE = "drover.s3.lease=2s"


class Writer(Process):
    def __init__(self, *args, **options):
        super().__init__(*args, program="tests/programs-writer", stdin=subprocess.PIPE, **options)

    def answer(self, count=1):
        """Its line with that number, or None if it has ended without one."""
        wait_for(
            lambda: self.output(0).count("\n") >= count or self.child.poll() is not None, "the writer is silent", 60
        )
        return (self.output(0).splitlines()[count - 1 :] or [None])[0]

    def save(self, text):
        count = self.output(0).count("\n")
        self.child.stdin.write(f"{text}\n".encode())
        self.child.stdin.flush()
        return self.answer(count + 1)

    def finish(self, code=0):
        self.child.stdin.close()
        return super().finish(code)


@every_store
def test_a_live_holder_keeps_others_out_and_is_named(filled, store):
    destination = filled(store, {"f": b"1"})
    with Writer(destination, SHORT_LEASE) as first:
        assert (first.answer(), first.save("one")) == ("nothing", "saved")
        time.sleep(3.2 if store == "s3" else 0)  # past its lease, so only heartbeats keep it
        assert f"locked by process {first.child.pid} " in Writer(destination).finish(4).err
        assert first.save("two") == "saved"
        first.finish()
    assert Writer(destination).finish().out == "two\n"
    marker = "data/.drover/example.json" if store == "s3" else ".data.drover/example.json"
    assert [name for name in destination.litter() if not name.endswith("/")] == [marker]


@every_store
def test_a_dead_holder_on_this_host_is_taken_over_at_once(filled, store):
    destination = filled(store, {})
    with Writer(destination) as dead:
        assert (dead.answer(), dead.save("one")) == ("nothing", "saved")
    assert Writer(destination).finish().out == "one\n"
    assert not any("lock" in name for name in destination.litter())


@every_store
def test_of_many_that_start_together_exactly_one_wins(filled, store):
    destination = filled(store, {})
    for _ in range(3):
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(Writer(destination)) for _ in range(8)]
            assert sum(writer.answer() is not None for writer in writers) == 1
            assert sorted(writer.child.poll() or 0 for writer in writers) == [0] + [4] * 7


@pytest.mark.parametrize(("store", "lease"), [("s3", 3.2), pytest.param("hdfs", 62, marks=pytest.mark.waits)])
def test_a_silent_holder_is_taken_over_after_its_lease_and_then_changes_nothing(filled, store, lease):
    destination = filled(store, {})
    with Writer(destination, SHORT_LEASE) as silent:
        assert silent.answer() == "nothing"
        silent.child.send_signal(signal.SIGSTOP)
        time.sleep(lease)
        with Writer(destination) as successor:
            assert (successor.answer(), successor.save("new")) == ("nothing", "saved")
            silent.go_on()
            assert silent.save("stale") is None
            assert "taken over" in silent.finish(4).err
            assert successor.save("newer") == "saved"
    assert Writer(destination).finish().out == "newer\n"


def test_both_places_of_the_state_are_looked_in(filled):
    destination, alice = filled("hdfs", {}), {"HADOOP_USER_NAME": "alice"}
    destination.tool("dfs", "-chown", "alice", destination.path)
    for env, other, text in ((None, alice, "beside"), (alice, None, "inside"), (None, alice, "beside again")):
        with Writer(destination, env=env) as holder:
            holder.answer()
            assert holder.save(text) == "saved"
            Writer(destination, env=other).finish(4)
            holder.finish()
        assert Writer(destination, env=other).finish().out == f"{text}\n"


def test_a_version_1_marker_is_read_and_a_later_or_damaged_one_is_never_taken_for_absent(filled):
    destination, sample = filled("local", {}), (SAMPLES / "marker-1.json").read_bytes()
    destination.write({".drover/example.json": sample})
    assert Writer(destination).finish().out == "snapshot-7\n"
    for text, cause in ((sample.replace(b":1,", b":2,"), "later release"), (sample[:20], "not JSON")):
        destination.write({".drover/example.json": text})
        assert cause in Writer(destination).finish(1).err
