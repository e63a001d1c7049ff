"""Writes a whole trace from columns, for traces that are made from other traces."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng as zlib

from mixedtrace.trace import packed, varints
from mixedtrace.trace.blocks import DECLARATIONS, HEADER, MAGIC, STRINGS, VERSION

Columns = Mapping[str, NDArray[np.integer[Any]]]
_ROWS_PER_BLOCK = 1 << 16
_STRING_BYTES_PER_BLOCK = 1 << 20


def write_trace(output: BinaryIO, strings: Iterable[bytes], tables: Mapping[str, Columns]) -> None:
    """`strings` starts with number 1. Tables go out in order, so `moments` belongs last.

    As in the file, a `*` after a table's name makes it packed, and a `~` after a column's stores differences.
    """
    blocks = list(_string_blocks(strings))
    for number, (name, columns) in enumerate(tables.items(), STRINGS + 1):
        blocks.append(framed(DECLARATIONS, f"{number} {name} {' '.join(columns)}".encode()))
        for start in range(0, len(next(iter(columns.values()))), _ROWS_PER_BLOCK):
            parts = {column: values[start : start + _ROWS_PER_BLOCK] for column, values in columns.items()}
            stored = [np.diff(part, prepend=0) if c.endswith("~") else part for c, part in parts.items()]
            if name.endswith("*"):
                blocks.append(framed(number, packed.encode(stored), compressed=False))
            else:
                blocks.append(
                    framed(number, b"".join(varints.encode(part.astype(np.int64)) for part in stored))
                )
    output.write(HEADER.pack(MAGIC, VERSION, 0, HEADER.size + sum(map(len, blocks))))
    output.writelines(blocks)


def _string_blocks(strings: Iterable[bytes]) -> Iterator[bytes]:
    payload = bytearray()
    for string in strings:
        payload += string + b"\0"
        if len(payload) >= _STRING_BYTES_PER_BLOCK:
            yield framed(STRINGS, bytes(payload))
            payload.clear()
    yield framed(STRINGS, bytes(payload))


def framed(table: int, payload: bytes, compressed: bool = True) -> bytes:
    """A whole block."""
    stored = zlib.compress(payload, 1, -zlib.MAX_WBITS) if compressed else payload
    rest = struct.pack("<HHI", table, compressed, len(stored)) + stored
    return struct.pack("<I", zlib.crc32(rest)) + rest
