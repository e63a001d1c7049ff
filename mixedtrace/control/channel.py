"""The client of the recorder's control channel, which profiler_native/session/channel.h describes."""

import contextlib
import errno
import fcntl
import os
import re
import stat
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.rooted import path_of, pinned

_VERSION = 1
_BOARD = struct.Struct("=IiQiI")  # Version, the pipe's descriptor, ticket, error, length of the text.
_REQUEST = struct.Struct("=Q4088s")
_THREAD_NAME = "mixedtrace ctl"
_BOARD_LINK = "/memfd:mixedtrace-control"
_PATIENCE = 300.0  # The recorder gives a collection up sooner.
_REFUSALS = {
    errno.ESRCH: "it is not recording now",
    errno.EBUSY: "it is being recorded already; `mixedtrace ctl` controls that recording",
    errno.ENOTSUP: "its recording is exact; start it with --sample to have an interval",
    errno.ENOEXEC: "no .NET runtime has started in it",
    errno.ENOSYS: "its recorder is that of an older mixedtrace",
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
    for thread in process.threads_named(_THREAD_NAME):
        with contextlib.suppress(OSError):
            for descriptor in (thread / "fd").iterdir():
                with contextlib.suppress(OSError):
                    if str(descriptor.readlink()).startswith(_BOARD_LINK) and descriptor.stat().st_size:
                        return descriptor
    return None


def _offered_pipes(process: Process) -> Iterator[Path]:
    """See profiler_native/session/snapshot.h."""
    for thread, name in process.threads():
        if match := re.fullmatch(rb"mixedtrace >([0-9]+)", name):
            yield thread / "fd" / match[1].decode()


def _device_of(*samples: int) -> int:
    """The kernel keeps all memory files on one device of its own, and all unnamed pipes on another."""
    device = os.fstat(samples[0]).st_dev
    for sample in samples:
        os.close(sample)
    return device


def _is_memory_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_dev == _device_of(os.memfd_create("sample"))


def _is_pipe(status: os.stat_result) -> bool:
    return stat.S_ISFIFO(status.st_mode) and status.st_dev == _device_of(*os.pipe())


def try_lock(descriptor: int) -> bool:
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def has_channel(process: Process) -> bool:
    return _find_board(process) is not None


class Channel:
    def __init__(self, process: Process, patience: float = _PATIENCE) -> None:
        self.process = process
        self._patience = patience
        self._has_turn = False
        path = _find_board(process)
        with contextlib.ExitStack() as opened:
            try:
                if path is None:
                    raise FileNotFoundError
                self._board = self._open(path, os.O_RDONLY, _is_memory_file)
                opened.callback(os.close, self._board)
                version, pipe, *_ = self._read_board()
                if version != _VERSION:
                    raise MixedtraceError(f"{process} has the recorder of another version of mixedtrace")
                self._pipe = self._open_pipe(path.with_name(str(pipe)), os.O_WRONLY)
            except (FileNotFoundError, ProcessLookupError):
                raise Gone(f"{process} is not being recorded") from None
            opened.callback(os.close, self._pipe)
            self._path = path
            self._opened = opened.pop_all()

    def _open(self, path: Path, flags: int, is_expected: Callable[[os.stat_result], bool]) -> int:
        """Opening a descriptor through /proc uses our rights, not those with which the process opened it."""
        with pinned(path) as found:
            if not is_expected(os.fstat(found)):
                raise self._foreign()
            return os.open(path_of(found), flags | os.O_NONBLOCK)

    def _open_pipe(self, path: Path, flags: int) -> int:
        # A pipe that it has only inherited could lead to a more privileged process.
        maker = os.fstat(self._board).st_uid
        return self._open(path, flags, lambda found: _is_pipe(found) and found.st_uid == maker)

    def _read_board(self) -> tuple[int, ...]:
        if len(board := os.pread(self._board, _BOARD.size, 0)) < _BOARD.size:
            raise self._foreign()
        return _BOARD.unpack(board)

    def _foreign(self) -> MixedtraceError:
        return MixedtraceError(f"{self.process} has a control channel that is not the recorder's")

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
    def turn(self) -> Iterator[None]:
        """No other client's request comes between those that are made in this block."""
        if self._has_turn:
            yield
            return
        self.wait(lambda: try_lock(self._board))
        self._has_turn = True
        try:
            yield
        finally:
            self._has_turn = False
            fcntl.flock(self._board, fcntl.LOCK_UN)

    def ask(self, *words: str) -> str:
        """Returns the reply's text, which is the process's word and no more."""
        with self.turn():
            return self._reply_to(self._send(words))

    @contextlib.contextmanager
    def stream(self, *words: str) -> Iterator[BinaryIO]:
        """For a request that is answered through a pipe. After the block, a refusal is raised."""
        with self.turn():
            ticket = self._send(words)
            found: list[Path] = []

            def is_offered() -> bool:
                found[:] = _offered_pipes(self.process)
                return bool(found) or self._read_board()[2] == ticket

            self.wait(is_offered)
            try:
                descriptor = self._open_pipe(found[0], os.O_RDONLY)
            except (IndexError, FileNotFoundError, ProcessLookupError):  # The reply or its absence says why.
                self._reply_to(ticket)
                raise self._foreign() from None
            with os.fdopen(descriptor, "rb", buffering=0) as pipe:
                yield pipe
            self._reply_to(ticket)

    def _send(self, words: Sequence[str]) -> int:
        """Returns the request's ticket."""
        encoded = b"".join(os.fsencode(word) + b"\0" for word in words)
        if len(encoded) > _REQUEST.size - 16:
            raise MixedtraceError("that name or path is too long")
        ticket = int.from_bytes(os.urandom(8))
        if self.process.is_stopped():
            raise MixedtraceError(f"{self.process} is stopped; continue it first")
        try:
            os.write(self._pipe, _REQUEST.pack(ticket, encoded))
        except BrokenPipeError:
            raise Gone(f"{self.process} has ended") from None
        except BlockingIOError:
            raise MixedtraceError(f"{self.process} does not answer") from None
        return ticket

    def _reply_to(self, ticket: int) -> str:
        self.wait(lambda: self._read_board()[2] == ticket)
        *_, error, length = self._read_board()
        text = os.fsdecode(os.pread(self._board, min(length, _REQUEST.size), _BOARD.size))
        if error:
            raise Refused(self.process, error, text)
        return text


def find_recorded(pid: int) -> Process:
    """The process itself or, for a launcher or a script, the one that it started."""
    process = Process(pid)
    process.check_access()
    recorded = [found for found in (process, *process.descendants()) if has_channel(found)]
    dotnet = [found for found in recorded if found.runs_dotnet()]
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
                channel.ask("stopping")
