"""`mixedtrace snapshot` on a process that is near its cgroup's memory limit."""

import tempfile
from pathlib import Path

import pytest

import mixedtrace
from tests import harness
from tests.snapshots import FLAVOURS, census, graph_row, grown

MIB = 1 << 20


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_without_room_for_a_copy_the_heap_is_walked_in_place(group, tmp_path, flavour):
    with grown(group.launcher, env=FLAVOURS[flavour]) as app:
        # The runtime's own walk would take 32 MB for a list of this array's references.
        app("tangle 4000000", "collect")
        group.leave_room(24 * MIB)
        trace = mixedtrace.load(mixedtrace.snapshot(app.pid, tmp_path / "snapshot.mxt")).trace
        app.finish()
    assert (census(trace)["Link"], graph_row(trace)["in_place"], group.kills) == (100_000, 1, 0)
    assert graph_row(trace)["references"] > 4_000_000


def test_a_command_in_the_same_cgroup_spares_its_memory(group, tmp_path):
    def snapshot(folder, status):
        command = [*group.launcher, *harness.MIXEDTRACE, "snapshot", app.pid, "-o", Path(folder, "a.mxt")]
        return harness.run(command, status=status)

    with grown(group.launcher) as app, tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        app("tangle 20000000", "collect")
        group.leave_room(88 * MIB)
        assert "is on a tmpfs, write it to a disk" in snapshot(in_memory, 1).stderr
        assert not list(Path(in_memory).iterdir())
        printed = snapshot(tmp_path, None)
        assert "the cgroup's memory limit leaves" in " ".join((printed.stdout + printed.stderr).split())
        app.finish()
    assert (census(mixedtrace.load(tmp_path / "a.mxt").trace)["Link"], group.kills) == (100_000, 0)
