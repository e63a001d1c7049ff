"""`run --live`: lends the terminal to the interactive view, and gives the program another in its place.

The view is a process of its own, so nothing that befalls it can touch the program. While it is open, what the
program prints is kept in a file. When it closes, all of that is printed, and the two terminals are joined.
"""

import contextlib
import copy
import os
import select
import signal
import subprocess
import sys
import tempfile
import termios
import threading
from pathlib import Path
from typing import Any, NamedTuple

from mixedtrace.errors import UsageError
from mixedtrace.launch.child import ENDINGS

INTERRUPTED = 128 + signal.SIGINT  # The view's exit status after Ctrl-C.
_STREAMS = ("stdin", "stdout", "stderr")
_CHUNK = 1 << 16
_TICK = 0.05
_LAST_READS = 64  # Far more than a terminal holds; a process left behind could print for ever.
_INPUT_FLAGS, _OUTPUT_FLAGS, _LOCAL_FLAGS, _CHARACTERS = 0, 1, 3, 6


class Link(NamedTuple):
    """The descriptors that the view inherits."""

    output: int  # A file with all that the program has printed.
    keyboard: int  # What is written here, the program reads.
    ending: int  # A pipe that tells how the program ended.


class Live:
    """Start the program with `streams`, then `open`. After its end, `close` while signals are blocked."""

    def __init__(self) -> None:
        try:
            self._terminal = os.open("/dev/tty", os.O_RDWR)
        except OSError:
            raise UsageError(
                "--live needs a terminal; from another, `mixedtrace tui` follows a trace"
            ) from None
        self._modes = termios.tcgetattr(self._terminal)
        self._master, self._slave = os.openpty()
        os.set_blocking(self._master, False)
        termios.tcsetattr(self._slave, termios.TCSANOW, self._modes)
        self._copy_size()
        # What is redirected to a file or a pipe stays so.
        self.streams = {
            name: self._slave for number, name in enumerate(_STREAMS) if self._is_terminal(number)
        }
        self._kept = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._has_ended = threading.Event()

    def open(self, trace: Path, mine: list[str]) -> None:
        ending, self._ending = os.pipe()
        link = Link(self._kept.fileno(), self._master, ending)
        options = [*(f"--mine={pattern}" for pattern in mine), "--link", *map(str, link)]
        self._view = subprocess.Popen(
            [sys.executable, "-P", "-m", "mixedtrace", "tui", trace.absolute(), *options],
            stdin=self._terminal,
            stdout=self._terminal,
            stderr=self._terminal,
            pass_fds=link,
        )
        self._pump = threading.Thread(target=self._serve, daemon=True)
        self._pump.start()

    def close(self, status: int, was_asked_to_stop: bool) -> None:
        """Leaves the view open for as long as the user likes, unless the end of the run was asked for."""
        self._has_ended.set()
        os.write(
            self._ending, (f"exited with {status}" if status >= 0 else f"killed by signal {-status}").encode()
        )
        if was_asked_to_stop:
            self._view.terminate()
        while self._pump.is_alive():
            if signal.sigtimedwait(ENDINGS, _TICK):
                self._view.terminate()

    def _is_terminal(self, descriptor: int) -> bool:
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.tcgetpgrp(self._terminal)
        return False

    def _copy_size(self) -> None:
        with contextlib.suppress(termios.error):  # The terminal has hung up.
            termios.tcsetwinsize(self._master, termios.tcgetwinsize(self._terminal))

    def _set_modes(self, modes: list[Any]) -> None:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(self._terminal, termios.TCSADRAIN, modes)

    def _read(self) -> bytes:
        try:
            return os.read(self._master, _CHUNK)
        except BlockingIOError:
            return b""

    def _print(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            while data:
                data = data[os.write(self._terminal, data) :]

    def _serve(self) -> None:
        unkept = self._keep_output()
        if self._view.wait() == INTERRUPTED and not self._has_ended.is_set():
            os.killpg(0, signal.SIGINT)  # As the terminal would have.
        self._set_modes(self._passing_modes())
        try:
            self._kept.seek(0)
            while data := self._kept.read(_CHUNK):
                self._print(data)
            self._kept.close()
            self._print(unkept)
            self._join_terminals()
            for _ in range(_LAST_READS):
                self._print(self._read())
        finally:
            self._set_modes(self._modes)

    def _keep_output(self) -> bytes:
        """Until the view closes. A full disk closes it too; then this returns what did not fit."""
        while self._view.poll() is None:
            self._copy_size()
            select.select([self._master], [], [], _TICK)
            data = self._read()
            try:
                while data:
                    data = data[self._kept.write(data) :]
            except OSError:
                self._view.terminate()
                return data
        return b""

    def _passing_modes(self) -> list[Any]:
        """The program's terminal does the editing and the echo. Ours still turns Ctrl-C into a signal."""
        modes = copy.deepcopy(self._modes)
        modes[_OUTPUT_FLAGS] &= ~termios.OPOST
        if "stdin" in self.streams:
            modes[_INPUT_FLAGS] &= ~termios.ICRNL
            modes[_LOCAL_FLAGS] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
            modes[_CHARACTERS][termios.VMIN], modes[_CHARACTERS][termios.VTIME] = 1, 0
        return modes

    def _join_terminals(self) -> None:
        typed, keyboards = b"", [self._terminal] if "stdin" in self.streams else []
        while not self._has_ended.is_set():
            self._copy_size()
            sources = [self._master, *([] if typed else keyboards)]
            readable, writable, _ = select.select(sources, [self._master] if typed else [], [], _TICK)
            self._print(self._read())
            if self._terminal in readable:
                with contextlib.suppress(OSError):
                    typed = os.read(self._terminal, _CHUNK)
                keyboards = keyboards if typed else []  # It has hung up.
            elif writable:
                with contextlib.suppress(BlockingIOError):
                    typed = typed[os.write(self._master, typed) :]
