"""The encoding under a `.gcdump` file: PerfView's FastSerialization, and the numbers of its graph."""

import codecs
import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints

_LONGEST = 5  # Bytes of a number.
_BYTES_AT_ONCE = 1 << 18


class Tag(IntEnum):
    NULL = 1
    REFERENCE = 2
    BEGIN = 4
    BEGIN_PRIVATE = 5
    END = 6
    BYTE = 8
    STRING = 13


class Cursor:
    """Reads values in order. Raises ValueError where the data cannot be right."""

    def __init__(self, data: bytes, position: int) -> None:
        self._data, self.position = data, position

    def number(self, layout: str) -> Any:
        """Takes one of the `struct` module's letters."""
        return struct.unpack(f"<{layout}", self._take(struct.calcsize(layout)))[0]

    def array(self, kind: str) -> NDArray[Any]:
        """One that starts with its length."""
        return np.frombuffer(self._take(self.number("i") * np.dtype(kind).itemsize), kind)

    def text(self) -> str:
        """Its length counts UTF-16 units, each of which is stored as if it were a character in UTF-8."""
        units = max(self.number("i"), 0)
        decoder, found = codecs.getincrementaldecoder("utf-8")("surrogatepass"), ""
        while len(found) < units:
            found += decoder.decode(self._take(units - len(found)))
        return found.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def begin(self) -> tuple[str, int, int] | None:
        """An object's type, its version and the oldest version that can read it; None for a null."""
        if (tag := self.number("B")) == Tag.NULL:
            return None
        if tag not in (Tag.BEGIN, Tag.BEGIN_PRIVATE):
            raise ValueError("an object does not begin where one should")
        # A type is described at its first use, and referred to by position after that.
        is_known = self._data[self.position : self.position + 1] == bytes([Tag.REFERENCE])
        self.position += is_known
        described = Cursor(self._data, self.number("I")) if is_known else self
        described._take(2)
        version, oldest_reader, name = described.number("i"), described.number("i"), described.text()
        described.expect(Tag.END)
        return name, version, oldest_reader

    def expect(self, tag: Tag) -> None:
        if self.number("B") != tag:
            raise ValueError("an object does not end where it should")

    def skip_if(self, tag: Tag, length: int) -> None:
        if self._data[self.position : self.position + 1] == bytes([tag]):
            self._take(1 + length)

    def _take(self, length: int) -> memoryview:
        if not 0 <= length <= len(self._data) - self.position:
            raise ValueError("it is cut short")
        self.position += length
        return memoryview(self._data)[self.position - length : self.position]


def encode_text(text: str | None) -> bytes:
    if text is None:
        return struct.pack("<i", -1)
    units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2").tolist()
    return struct.pack("<i", len(units)) + "".join(map(chr, units)).encode("utf-8", "surrogatepass")


def encode_begin(name: str, version: int, oldest_reader: int) -> bytes:
    """For the first object of its type."""
    described = struct.pack("<BBii", Tag.BEGIN, Tag.NULL, version, oldest_reader) + encode_text(name)
    return bytes([Tag.BEGIN, *described, Tag.END])


def decode_numbers(data: NDArray[np.uint8]) -> Iterator[tuple[Ints, Ints]]:
    """Pieces of the numbers, and of their positions. Each is signed, with its highest seven bits first."""
    done = 0
    while done < len(data):
        part = data[done : done + _BYTES_AT_ONCE]
        ends = np.flatnonzero(part < 0x80)
        starts = np.append(0, ends[:-1] + 1)
        if not ends.size or (ends - starts).max() >= _LONGEST:
            raise ValueError("its graph has a malformed number")
        values = ((part[starts] << 1).view(np.int8) >> 1).astype(np.int64)
        longer = np.flatnonzero(ends > starts)
        for position in range(1, _LONGEST):
            values[longer] = values[longer] << 7 | part[starts[longer] + position] & 0x7F
            longer = longer[ends[longer] > starts[longer] + position]
        yield values, starts + done
        done += int(ends[-1]) + 1


def encode_numbers(values: Ints) -> tuple[bytes, Ints]:
    """Also gives the length of each."""
    magnitude = np.where(values < 0, ~values, values)
    lengths = 1 + np.searchsorted(1 << np.arange(6, 7 * _LONGEST - 1, 7), magnitude, "right")
    ends = np.cumsum(lengths)
    data = np.empty(int(lengths.sum()), np.uint8)
    rest = np.arange(len(values))
    for position in range(_LONGEST):
        data[ends[rest] - 1 - position] = values[rest] >> 7 * position & 0x7F | 0x80 * (position > 0)
        rest = rest[lengths[rest] > position + 1]
    return data.tobytes(), lengths
