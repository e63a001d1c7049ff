"""Reads the lines of methods from a portable PDB.

The format is that of ECMA-335, II.24, with the tables of PortablePdb-Metadata.md in dotnet/runtime. It is
read here, not by .NET, so that a report needs no runtime and never loads one that a trace names.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mixedtrace.symbols.search import UnusableFile

SIGNATURE = b"BSJB"
_DOCUMENTS, _METHODS = 0x30, 0x31  # The first two tables that a PDB can have.
_WIDE_GUIDS, _WIDE_BLOBS = 2, 4
_ROW_MASK = 0xFFFFFF
_LONGEST_PATH = 1 << 15


class SequencePoint(NamedTuple):
    offset: int  # In the method's IL.
    path: bytes
    line: int


class _Numbers:
    """The compressed integers of a blob: one, two or four bytes, as the first byte's top bits say."""

    def __init__(self, data: memoryview, position: int = 0) -> None:
        self._data, self.position = data, position

    def __bool__(self) -> bool:
        return self.position < len(self._data)

    def _next(self) -> tuple[int, int]:
        first = self._data[self.position]
        size, bits = (1, 7) if first < 0x80 else (2, 14) if first < 0xC0 else (4, 29)
        self.position += size
        return int.from_bytes(self._data[self.position - size : self.position]) & ((1 << bits) - 1), bits

    def unsigned(self) -> int:
        return self._next()[0]

    def signed(self) -> int:
        """The sign has been rotated into the lowest bit."""
        value, bits = self._next()
        return (value >> 1) - ((value & 1) << (bits - 1))


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (struct.error, LookupError, ValueError):
        raise UnusableFile("cannot be read (it is damaged)") from None


def _streams(data: memoryview) -> dict[bytes, memoryview]:
    position = 16 + struct.unpack_from("<I", data, 12)[0]  # Past the version's text.
    (count,) = struct.unpack_from("<2xH", data, position)
    position += 4
    streams = {}
    for _ in range(count):
        offset, size = struct.unpack_from("<II", data, position)
        name = bytes(data[position + 8 : position + 40]).partition(b"\0")[0]
        position += 8 + (len(name) + 4 & ~3)
        streams[name] = data[offset : offset + size]
    return streams


def pdb_id(start: bytes) -> bytes | None:
    """From the first few hundred bytes of a file. None if they are not those of a portable PDB."""
    try:
        return bytes(_streams(memoryview(start))[b"#Pdb"][:20]) if start.startswith(SIGNATURE) else None
    except (struct.error, KeyError):
        return None


class PortablePdb:
    """Any method may raise UnusableFile."""

    def __init__(self, content: bytes) -> None:
        with _parsing():
            streams = _streams(memoryview(content))
            self._blobs, tables = streams[b"#Blob"], streams[b"#~"]
            widths, present = struct.unpack_from("<6xBxQ", tables)
            if present & ((1 << _DOCUMENTS) - 1):
                raise ValueError
            numbers = [number for number in range(64) if present >> number & 1]
            rows = dict(zip(numbers, struct.unpack_from(f"<{len(numbers)}I", tables, 24), strict=True))
        self._document_count, self._method_count = rows.get(_DOCUMENTS, 0), rows.get(_METHODS, 0)
        blob, guid = ("I" if widths & wide else "H" for wide in (_WIDE_BLOBS, _WIDE_GUIDS))
        self._document_row = struct.Struct(f"<{blob}{guid}{blob}{guid}")
        self._method_row = struct.Struct(f"<{'I' if self._document_count >> 16 else 'H'}{blob}")
        self._documents = tables[24 + 4 * len(numbers) :]
        self._methods = self._documents[self._document_count * self._document_row.size :]
        self._paths: dict[int, bytes] = {}

    def sequence_points(self, token: int) -> list[SequencePoint]:
        """Those of a method that the user can see, in the order of its IL."""
        row = token & _ROW_MASK
        if not 0 < row <= self._method_count:
            return []
        with _parsing():
            document, blob = self._method_row.unpack_from(self._methods, (row - 1) * self._method_row.size)
            return list(self._decode(_Numbers(self._blob(blob)), document)) if blob else []

    def _decode(self, numbers: _Numbers, document: int) -> Iterator[SequencePoint]:
        numbers.unsigned()  # The signature of the local variables.
        document = document or numbers.unsigned()
        offset = line = None
        while numbers:
            step = numbers.unsigned()
            if step == 0 and offset is not None:
                document = numbers.unsigned()
                continue
            offset = (offset or 0) + step
            height, width = numbers.unsigned(), numbers.unsigned()
            if height or width:  # Otherwise the point is hidden, and has no place.
                line = numbers.unsigned() if line is None else line + numbers.signed()
                numbers.unsigned()  # The column.
                yield SequencePoint(offset, self._path(document), line)

    def _blob(self, index: int) -> memoryview:
        header = _Numbers(self._blobs, index)
        length = header.unsigned()
        if header.position + length > len(self._blobs):
            raise ValueError
        return self._blobs[header.position : header.position + length]

    def _path(self, document: int) -> bytes:
        """It is stored as a separator, and the blobs of the parts between separators."""
        if document not in self._paths:
            if not 0 < document <= self._document_count:
                raise ValueError
            position = (document - 1) * self._document_row.size
            name = self._blob(self._document_row.unpack_from(self._documents, position)[0])
            numbers, parts, length = _Numbers(name, 1), [], 0
            while numbers:
                parts.append(self._blob(numbers.unsigned()))
                if (length := length + len(parts[-1]) + 1) > _LONGEST_PATH:
                    raise ValueError
            self._paths[document] = bytes(name[:1]).strip(b"\0").join(parts)
        return self._paths[document]
