"""`mixedtrace snapshot` on a process that is near its cgroup's memory limit."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

import pytest

import mixedtrace
from tests import harness
from tests.snapshots import FLAVOURS, census, graph_row, grown

MIB = 1 << 20


class Group:
    """A memory cgroup below the tests' own."""

    def __init__(self, folder):
        self._folder = folder
        self._is_version_1 = (folder / "memory.limit_in_bytes").exists()
        self.launcher = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', folder / "cgroup.procs"]

    def _figure(self, file, name):
        return int(re.search(rf"^{name} (\d+)", (self._folder / file).read_text(), re.MULTILINE)[1])

    def leave_room(self, room):
        kinds = ("rss", "shmem") if self._is_version_1 else ("anon", "shmem")
        limit = sum(self._figure("memory.stat", kind) for kind in kinds) + room
        (self._folder / ("memory.limit_in_bytes" if self._is_version_1 else "memory.max")).write_text(
            str(limit)
        )

    @property
    def kills(self):
        return self._figure("memory.oom_control" if self._is_version_1 else "memory.events", "oom_kill")


@pytest.fixture
def group():
    own = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = f"memory{own['memory']}" if "memory" in own else own[""].lstrip("/")
    folder = Path("/sys/fs/cgroup", parent, f"mixedtrace-test-{os.getpid()}")
    with contextlib.ExitStack() as cleanup:
        with contextlib.suppress(OSError):
            folder.mkdir()
            cleanup.callback(folder.rmdir)
        if not (folder / "memory.stat").exists():
            pytest.skip("needs the right to make a memory cgroup")
        yield Group(folder)
        harness.wait_until(lambda: not (folder / "cgroup.procs").read_text())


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
