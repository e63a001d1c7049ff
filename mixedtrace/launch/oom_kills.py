"""Tells whether the kernel killed a process for lack of memory. The process itself gets no warning."""

import contextlib
import signal
from pathlib import Path

from mixedtrace.errors import MixedtraceError
from mixedtrace.limits import oom_kill_counts

_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)  # The second is a shell's word for the first.


class OomKills:
    """Make it while the process runs, or before it starts as a child of this one."""

    def __init__(self, process: int | str = "self", root: Path = Path("/")) -> None:
        self._counters = oom_kill_counts(process, root)
        self._before = [read() for read in self._counters]

    def has_killed(self, status: int | None) -> bool:
        """`status` is None if it is unknown. If the cgroup went with its container, a wider count tells."""
        if status is None or status in _KILLED:
            for read, before in zip(self._counters, self._before, strict=True):
                if before is not None and (now := read()) is not None:
                    return now > before
        return False

    def note_in(self, path: Path, status: int | None) -> bool:
        """Writes a kill into the trace, for every later report. Returns whether there was one."""
        if not self.has_killed(status):
            return False
        from mixedtrace.trace import Trace
        from mixedtrace.trace.amending import add_property

        with contextlib.suppress(
            OSError, MixedtraceError
        ):  # The report will say what is wrong with the file.
            if Trace(path).ended:
                return False
            add_property(path, "oom_killed", "1")
        return True
