"""Real memory cgroups, for the tests that may make one."""

import contextlib
import os
import re
from pathlib import Path

import pytest

from tests import harness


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
        with contextlib.suppress(OSError):  # Swap would put the limit off.
            (self._folder / ("memory.swappiness" if self._is_version_1 else "memory.swap.max")).write_text(
                "0"
            )
        (self._folder / ("memory.limit_in_bytes" if self._is_version_1 else "memory.max")).write_text(
            str(limit)
        )

    @property
    def kills(self):
        return self._figure("memory.oom_control" if self._is_version_1 else "memory.events", "oom_kill")


@contextlib.contextmanager
def new_group():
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
