"""Learns how a process ended, although it is not our child."""

import contextlib
import fcntl
import os
import signal
import struct
import time
from typing import Self

from mixedtrace.control.process import Process

# From linux/pidfd.h: PIDFD_GET_INFO, and the mask and exit code in its answer (Linux 6.15 and later).
_GET_INFO = 0xC040FF0B
_INFO = struct.Struct("=Q52xi")
_HAS_EXIT_CODE = 8
_PATIENCE = 10  # Seconds. Unmapping a large heap takes a while.


class Ending:
    """Must be made while the process runs."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._pidfd: int | None = None
        with contextlib.suppress(OSError, AttributeError):  # The kernel or Python is too old.
            self._pidfd = os.pidfd_open(process.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pidfd is not None:
            os.close(self._pidfd)

    def _status_once_reaped(self) -> int | None:
        if self._pidfd is None:
            return None
        try:
            mask, status = _INFO.unpack(fcntl.ioctl(self._pidfd, _GET_INFO, _INFO.pack(_HAS_EXIT_CODE, 0)))
        except OSError:
            return None
        return status if mask & _HAS_EXIT_CODE else None

    def wait(self) -> bool:
        """For a process whose recorder is gone. False if it runs on, as after `exec`."""
        deadline = time.monotonic() + _PATIENCE
        while self._process.is_running() and time.monotonic() < deadline:
            time.sleep(0.002)
        return not self._process.is_running()

    def status(self) -> int | None:
        """As `subprocess` gives it: negative for a signal. None if the kernel no longer knows."""
        status = self._process.status_until_reaped()
        if status is None:
            status = self._status_once_reaped()
        if status is None:
            return None
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
