"""Runs a child process so that whoever started us cannot tell it from the command itself."""

import contextlib
import ctypes
import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mixedtrace.launch.target import CommandNotExecutable

STOP_REQUESTS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGQUIT})
ENDINGS = STOP_REQUESTS | {signal.SIGHUP}
_RELAYED = {
    *ENDINGS,
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGABRT, signal.SIGWINCH),
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
}
_AWAITED = _RELAYED | {signal.SIGCHLD}
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4


def spawn(
    executable: Path, command: Sequence[str], environment: Mapping[str, str], **popen_options: Any
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(command, executable=executable, env=environment, **popen_options)
    except OSError as error:
        if error.errno == errno.ENOEXEC and b"\0" not in executable.read_bytes()[:256]:
            # Shells take a text file without `#!` for a shell script.
            return spawn(Path("/bin/sh"), ["sh", str(executable), *command[1:]], environment, **popen_options)
        raise CommandNotExecutable(f"cannot start {command[0]}: {error.strerror}") from None


class _Bystander:
    """An idle member of our process group, which tells a signal for the group from one for us alone.

    The child has had its own copy of a group's signal, such as Ctrl-C, and must not get a second.
    """

    def __init__(self) -> None:
        # It inherits our mask, so what it receives stays pending. It ends when its input closes.
        cat = shutil.which("cat", path=os.defpath)
        idle = [cat] if cat else [sys.executable, "-ISc", "import os; os.read(0, 1)"]
        self._process = subprocess.Popen(
            idle, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={}
        )

    def received(self) -> set[int]:
        pending = re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{self._process.pid}/status").read_text())
        mask = int(pending[1], 16) if pending else 0
        return {number for number in _RELAYED if mask >> (number - 1) & 1}

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class Child:
    """Shares our terminal, descriptors and process group, and gets the signals that are sent to us.

    Create it before starting any thread: those signals must be blocked in all of them.
    """

    def __init__(
        self, executable: Path, command: Sequence[str], environment: Mapping[str, str], **streams: int
    ) -> None:
        self.asked_to_stop = False
        prctl = ctypes.CDLL(None).prctl
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        on_child_exit = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, the status is lost.

        self._bystander = _Bystander()
        self._group_signals: set[int] = set()

        def prepare() -> None:
            for number in self._bystander.received():  # Sent just before the child joined the group.
                os.kill(os.getpid(), number)
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # The one signal that cannot be relayed.
            signal.signal(signal.SIGCHLD, on_child_exit)
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

        self._process = spawn(
            executable, command, environment, close_fds=False, preexec_fn=prepare, **streams
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def _reached_child(self, number: int) -> bool:
        if self._bystander.received():
            # Nothing clears a pending signal from outside, so a fresh bystander takes over.
            used, self._bystander = self._bystander, _Bystander()
            self._group_signals |= used.received()
            used.close()
        sent_to_group = number in self._group_signals
        if number not in signal.sigpending():  # Otherwise the same mark may stand for a second one.
            self._group_signals.discard(number)
        return sent_to_group and os.getpgid(self.pid) == os.getpgrp()

    def wait(self, before_stop: Callable[[], None] | None = None) -> int:
        """Relays signals until the child ends, and returns its status: negative for a signal.

        `before_stop` is called before a request to stop is passed on. The recorder itself holds back
        one that the child has had directly.
        """
        while (status := self._process.poll()) is None:
            number = signal.sigwait(_AWAITED)
            self.asked_to_stop |= number in ENDINGS
            if number == signal.SIGCHLD:
                continue
            if self._reached_child(number):
                continue
            if before_stop and number in STOP_REQUESTS:
                before_stop()
            self._process.send_signal(number)
        self._bystander.close()
        return status

    def release_signals(self) -> None:
        """Lets signals act on this process again, dropping those that were meant for the child."""
        while signal.sigtimedwait(_AWAITED, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


def die_by(number: int) -> NoReturn:
    """Ends this process by the signal that ended the child, but without a core dump of its own."""
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
    with contextlib.suppress(OSError):  # SIGKILL has no disposition to reset.
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    raise SystemExit(128 + number)  # Reached as a container's first process, which no signal kills.
