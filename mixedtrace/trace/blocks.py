"""The file layer: the header, checksums, the table declarations and where each table's blocks lie."""

import hashlib
import os
import struct
import weakref
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from zlib_ng import zlib_ng as zlib

from mixedtrace.errors import MixedtraceError
from mixedtrace.trace.foreign import describe_foreign

MAGIC = b"\x89MXT\r\n\x1a\n"
VERSION = 2
HEADER = struct.Struct("<8sIIQ")
BLOCK_HEADER = struct.Struct("<IHHI")
MAX_PAYLOAD = 16 << 20
MAX_COLUMNS = 256
DECLARATIONS, STRINGS = 0, 1
_HASHED_AT_ONCE = 1 << 20

# Called with what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


class TraceError(MixedtraceError):
    """The file is not a trace that this version can read."""


@dataclass
class TableIndex:
    columns: list[str] = field(default_factory=list)  # As declared: a trailing ~ marks differences.
    offsets: "array[int]" = field(default_factory=lambda: array("q"))
    number: int = STRINGS
    is_packed: bool = False
    is_graph: bool = False  # Large and seldom wanted, so its blocks are checked only when they are read.


class BlockFile:
    """A trace's blocks as they were when it was opened, however the file grows afterwards."""

    def __init__(self, path: Path, descriptor: int, progress: Progress) -> None:
        self.path = path
        self.tables = {"strings": TableIndex()}
        self.cut = False  # The file is shorter than its header says.
        self.write_error = 0
        self.end = HEADER.size  # Of the last block that counts.
        self._by_number = {STRINGS: self.tables["strings"]}
        self._tail: dict[int, bytes] = {}  # The recorder overwrites these blocks, so they are copied.
        self._descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)
        with open(self._descriptor, "rb", buffering=1 << 16, closefd=False) as file:
            self._committed = self._read_header(file)
            self._scan(file, self._committed, progress)

    def corrupt(self, reason: str) -> TraceError:
        return TraceError(f"{self.path} is corrupt: {reason}")

    def payload(self, offset: int) -> bytes:
        block = self._tail.get(offset)
        if block is None:
            header = os.pread(self._descriptor, BLOCK_HEADER.size, offset)
            length = min(int.from_bytes(header[8:], "little"), MAX_PAYLOAD)
            block = os.pread(self._descriptor, BLOCK_HEADER.size + length, offset)
            if not _checksum_matches(block):
                raise TraceError(f"{self.path} is corrupt, or was replaced while it was being read")
        return self._inflate(block, offset)

    def digest(self, stop: int) -> bytes:
        """A hash of the committed blocks that start before this offset."""
        stop, found = min(stop, self._committed), hashlib.sha256()
        for start in range(HEADER.size, stop, _HASHED_AT_ONCE):
            found.update(os.pread(self._descriptor, min(_HASHED_AT_ONCE, stop - start), start))
        return found.digest()

    def _read_header(self, file: BinaryIO) -> int:
        header = file.read(HEADER.size)
        if not header:
            raise TraceError(f"{self.path} is empty: nothing was recorded")
        if not MAGIC.startswith(header[: len(MAGIC)]):
            raise TraceError(f"{self.path} {describe_foreign(header)}")
        if len(header) < HEADER.size:
            raise TraceError(f"{self.path} was cut inside its header: it holds nothing")
        _, self.version, self.write_error, committed = HEADER.unpack(header)
        if self.version > VERSION:
            raise TraceError(
                f"{self.path} has format version {self.version}, newer than {VERSION}; upgrade mixedtrace"
            )
        if self.version == 0:
            raise self.corrupt("its format version is 0")
        return int(committed)

    def _scan(self, file: BinaryIO, committed: int, progress: Progress) -> None:
        size = os.fstat(self._descriptor).st_size
        self.cut = size < committed
        offset = HEADER.size
        while len(block := file.read(BLOCK_HEADER.size)) == BLOCK_HEADER.size:
            _, number, _, length = BLOCK_HEADER.unpack(block)
            end = offset + BLOCK_HEADER.size + length
            in_tail = offset >= committed
            possible = length <= MAX_PAYLOAD and (in_tail or end <= committed)
            table = self._by_number.get(number)
            if possible and table is not None and table.is_graph:
                if in_tail or end > size:
                    return
                table.offsets.append(offset)
                self.end = offset = file.seek(end)
                continue
            if possible:
                block += file.read(length)
                if offset + len(block) < end:
                    return
            if not possible or not _checksum_matches(block):
                if in_tail:
                    return
                raise self.corrupt(f"the block at byte {offset} fails its checksum")
            if number == DECLARATIONS:
                self._declare(self._inflate(block, offset), offset)
            elif table is not None:
                table.offsets.append(offset)
                if in_tail:
                    self._tail[offset] = block
                    if table is self.tables.get("moments"):
                        self.end = end
                        return
            elif in_tail:
                return
            else:
                raise self.corrupt(f"the block at byte {offset} belongs to no declared table")
            if end >> 20 != offset >> 20:
                progress("Checking", end, size)
            self.end = offset = end

    def _declare(self, payload: bytes, offset: int) -> None:
        words = payload.decode("ascii", "replace").split(maxsplit=MAX_COLUMNS + 2)
        if not (3 <= len(words) <= MAX_COLUMNS + 2 and words[0].isdigit() and len(words[0]) <= 5):
            raise self.corrupt(f"the table declaration at byte {offset} is malformed")
        number, name, columns = int(words[0]), words[1].removesuffix("*"), words[2:]
        if number in self._by_number or name in self.tables:
            raise self.corrupt(f"the table at byte {offset} was declared before")
        self._by_number[number] = self.tables[name] = TableIndex(
            columns, number=number, is_packed=name != words[1], is_graph=name.startswith("graph_")
        )

    def _inflate(self, block: bytes, offset: int) -> bytes:
        compression = BLOCK_HEADER.unpack_from(block)[2]
        stored = block[BLOCK_HEADER.size :]
        if compression == 0:
            return stored
        if compression != 1:
            raise self.corrupt(f"the block at byte {offset} has the unknown compression {compression}")
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            payload = inflater.decompress(stored, MAX_PAYLOAD + 1)
        except zlib.error:  # type: ignore[misc]  # Its stub does not say that it is an exception.
            payload = b""
        if not inflater.eof or len(payload) > MAX_PAYLOAD:
            raise self.corrupt(f"the block at byte {offset} does not inflate to 16 MiB or less")
        return payload


def _checksum_matches(block: bytes) -> bool:
    expected = int.from_bytes(block[:4], "little")
    return len(block) >= BLOCK_HEADER.size and zlib.crc32(memoryview(block)[4:]) == expected
