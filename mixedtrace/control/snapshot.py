"""A snapshot of a running process: its heap graph and its resident memory, in a file of their own.

The recorder sends the blocks through a pipe, so the file and its page cache are ours and not the process's.
profiler_native/session/snapshot.h describes the stream.
"""

import os
import select
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mixedtrace.control.attachment import load_recorder
from mixedtrace.control.channel import Channel
from mixedtrace.control.process import Process
from mixedtrace.drafts import draft_file
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.output import check_room, default_output
from mixedtrace.limits import free_memory
from mixedtrace.trace.blocks import HEADER, MAGIC, MAX_PAYLOAD, VERSION
from mixedtrace.trace.writer import framed

_BLOCK = struct.Struct("=II")  # The payload's length, and the table's number.
_CHECKED_BYTES = 4 << 20  # How much is written between two looks at the memory that is left.
_LARGE_BLOCK = 1 << 16
_REST = 31
_TIGHT = 256 << 20
_RESERVE = 16 << 20


def snapshot(
    pid: int, output: str | os.PathLike[str] | None = None, *, force: bool = False, library: str | None = None
) -> Path:
    """Writes a snapshot of a running .NET process, and returns its path, which `load` opens.

    `force` replaces an existing file, once the new one is whole. `library` is as for `attach --library`.
    """
    process = Process(pid)
    process.check_access()
    path = default_output(process.command) if output is None else Path(output)
    check_room(path, force)
    load_recorder(process, library)
    try:
        with Channel(process) as channel, draft_file(path, 0o600) as file:
            _write(channel, file, path)
    except OSError as error:
        raise MixedtraceError(f"cannot write {path}: {error.strerror or error}") from None
    return path


def _read(channel: Channel, pipe: BinaryIO, length: int) -> bytes:
    """Shorter only if the pipe has closed."""
    pieces = []
    readable = select.poll()
    readable.register(pipe, select.POLLIN)
    while length:
        channel.wait(lambda: bool(readable.poll(250)))
        if not (piece := pipe.read(length)):
            break
        pieces.append(piece)
        length -= len(piece)
    return b"".join(pieces)


def _blocks(channel: Channel, pipe: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """If the stream breaks off, the reply that follows it says why."""
    while len(start := _read(channel, pipe, _BLOCK.size)) == _BLOCK.size:
        length, table = _BLOCK.unpack(start)
        if length > MAX_PAYLOAD or table >= 1 << 16:
            raise MixedtraceError(f"{channel.process} has sent something that is no snapshot")
        yield table, _read(channel, pipe, length)


def _framed(table: int, payload: bytes, resting: Counter[int]) -> bytes:
    """Addresses and hashes shrink little, and slowly. `resting` counts each table's blocks to leave alone."""
    if resting[table]:
        resting[table] -= 1
        return framed(table, payload, compressed=False)
    block = framed(table, payload)
    if len(payload) > _LARGE_BLOCK and len(block) > len(payload) // 4:
        resting[table] = _REST
    return block


def _write(channel: Channel, file: BinaryIO, path: Path) -> None:
    file.write(bytes(HEADER.size))
    file.flush()  # A full disk must not cost the process a GC.
    resting: Counter[int] = Counter()
    checked = 0
    with channel.turn():
        # Once this is answered, no pipe is left from the snapshot of a command that was killed.
        channel.ask("has-runtime")
        with channel.stream("graph") as pipe:
            for table, payload in _blocks(channel, pipe):
                file.write(_framed(table, payload, resting))
                if file.tell() - checked > _CHECKED_BYTES:
                    checked = file.tell()
                    _spare_memory(file, path)
    length = file.tell()
    file.seek(0)
    file.write(HEADER.pack(MAGIC, VERSION, 0, length))


def _spare_memory(file: BinaryIO, path: Path) -> None:
    """This command may share a cgroup with the process, and a file's pages count against that."""
    room, limit = min(free_memory(), default=(_TIGHT, ""))
    if room < _RESERVE:
        raise MixedtraceError(
            f"the snapshot was given up, as {limit} leaves only {max(room, 0) / 1e6:,.0f} MB. "
            f"If {path} is on a tmpfs, write it to a disk; or run this command outside the container"
        )
    if room < _TIGHT:
        file.flush()
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
