"""The client of the recorder's control channel, which profiler_native/session/channel.h describes."""

import contextlib
import errno
import fcntl
import os
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError

_VERSION = 1
_BOARD = struct.Struct("=IiQiI")  # Version, the pipe's descriptor, ticket, error, length of the text.
_REQUEST = struct.Struct("=Q4088s")
_THREAD_NAME = b"mixedtrace ctl\n"
_BOARD_LINK = "/memfd:mixedtrace-control"
_PATIENCE = 300.0  # The recorder gives a collection up sooner.
_REFUSALS = {
    errno.ESRCH: "it is not recording now",
    errno.EBUSY: "it is being recorded already; `mixedtrace ctl` controls that recording",
    errno.ENOTSUP: "its recording is exact; start it with --sample to have an interval",
    errno.ENAMETOOLONG: "the name is too long",
    errno.EFBIG: "its trace has reached the cap set by --max-file",
}


class Refused(MixedtraceError):
    def __init__(self, subject: object, number: int, text: str = "") -> None:
        super().__init__(f"{subject} could not do that: {text or _REFUSALS.get(number, os.strerror(number))}")
        self.number = number


class Gone(MixedtraceError):
    """The process, or its recorder, has ended."""


def _find_board(process: Process) -> Path | None:
    for thread in (process.folder / "task").glob("*"):
        with contextlib.suppress(OSError):
            if (thread / "comm").read_bytes() != _THREAD_NAME:
                continue
            for descriptor in (thread / "fd").iterdir():
                with contextlib.suppress(OSError):
                    if str(descriptor.readlink()).startswith(_BOARD_LINK) and descriptor.stat().st_size:
                        return descriptor
    return None


def has_channel(process: Process) -> bool:
    return _find_board(process) is not None


class Channel:
    def __init__(self, process: Process, patience: float = _PATIENCE) -> None:
        self.process = process
        self._patience = patience
        path = _find_board(process)
        with contextlib.ExitStack() as opened:
            try:
                if path is None:
                    raise FileNotFoundError
                self._board = opened.enter_context(path.open("r+b", buffering=0)).fileno()
                version, pipe, *_ = _BOARD.unpack(os.pread(self._board, _BOARD.size, 0))
                if version != _VERSION:
                    raise MixedtraceError(f"{process} has the recorder of another version of mixedtrace")
                self._pipe = os.open(path.with_name(str(pipe)), os.O_WRONLY | os.O_NONBLOCK)
            except (FileNotFoundError, ProcessLookupError):
                raise Gone(f"{process} is not being recorded") from None
            opened.callback(os.close, self._pipe)
            self._path = path
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def is_open(self) -> bool:
        return os.path.lexists(self._path)

    def stay(self) -> None:
        """A recording that is started after this call stops by itself if we are killed."""
        fcntl.flock(self._pipe, fcntl.LOCK_SH)

    def wait(self, condition: Callable[[], bool]) -> None:
        """Raises `Gone` if the process ends first."""
        start = time.monotonic()
        while True:
            was_open = self.is_open()
            if condition():
                return
            waited = time.monotonic() - start
            if not was_open:
                raise Gone(f"{self.process} has ended")
            if waited > self._patience or (waited > 1 and self.process.is_stopped()):
                cause = "is stopped; continue it first" if self.process.is_stopped() else "does not answer"
                raise MixedtraceError(f"{self.process} {cause}")
            time.sleep(min(0.0002 + waited / 10, 0.02))

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        def locks() -> bool:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._board, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            return False

        self.wait(locks)
        try:
            yield
        finally:
            fcntl.flock(self._board, fcntl.LOCK_UN)

    def ask(self, *words: str) -> str:
        """Returns the reply's text."""
        encoded = b"".join(os.fsencode(word) + b"\0" for word in words)
        if len(encoded) > _REQUEST.size - 16:
            raise MixedtraceError("that name or path is too long")
        ticket = int.from_bytes(os.urandom(8))

        def read() -> tuple[int, ...]:
            return _BOARD.unpack(os.pread(self._board, _BOARD.size, 0))[2:]

        with self._turn():
            if self.process.is_stopped():
                raise MixedtraceError(f"{self.process} is stopped; continue it first")
            try:
                os.write(self._pipe, _REQUEST.pack(ticket, encoded))
            except BrokenPipeError:
                raise Gone(f"{self.process} has ended") from None
            except BlockingIOError:
                raise MixedtraceError(f"{self.process} does not answer") from None
            self.wait(lambda: read()[0] == ticket)
            _, error, length = read()
            text = os.fsdecode(os.pread(self._board, min(length, _REQUEST.size), _BOARD.size))
        if error:
            raise Refused(self.process, error, text)
        return text


def find_recorded(pid: int) -> Process:
    """The process itself or, for a launcher or a script, the one that it started."""
    process = Process(pid)
    process.check_access()
    recorded = [found for found in (process, *process.descendants()) if has_channel(found)]
    dotnet = [found for found in recorded if found.mapped_file("libcoreclr.so")]
    candidates = dotnet or recorded
    if not candidates:
        raise MixedtraceError(f"{process} is not being recorded; use `mixedtrace run` or `mixedtrace attach`")
    if candidates[0] is not process and len(candidates) > 1:
        pids = ", ".join(str(found.pid) for found in candidates)
        raise MixedtraceError(f"{process} has started several recorded processes; choose one of {pids}")
    return candidates[0]


def snapshot_before_stop(pid: int) -> None:
    """In the process and all that it started. Nothing may keep the request to stop from being passed on."""
    with contextlib.suppress(MixedtraceError):
        first = Process(pid)
        for process in (first, *first.descendants()):
            with contextlib.suppress(MixedtraceError, OSError), Channel(process, patience=5) as channel:
                channel.ask("snapshot", "stop")
