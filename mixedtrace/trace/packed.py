"""Turns the payloads of a packed table, whose values have a fixed width, into columns, and back."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints

_ROWS = struct.Struct("<I")
_COLUMN = struct.Struct("<BB")  # The width of a value in bytes, and how far it was shifted to the right.
_TYPES = {width: np.dtype(f"<i{width}") for width in (1, 2, 4, 8)}


def decode_blocks(payloads: Sequence[bytes], columns: Sequence[str]) -> tuple[dict[str, Ints], Ints]:
    """Returns the columns of all the blocks joined, and each block's row count. Raises ValueError."""
    try:
        rows = [_ROWS.unpack_from(payload)[0] for payload in payloads]
        if any(count * len(columns) > len(payload) for count, payload in zip(rows, payloads, strict=True)):
            raise ValueError
        decoded = [np.empty(sum(rows), np.int64) for _ in columns]
        done = 0
        for payload, count in zip(payloads, rows, strict=True):
            offset = _ROWS.size
            for name, column in zip(columns, decoded, strict=True):
                part = column[done : done + count]
                offset = _decode_column(payload, offset, part)
                if name.endswith("~"):
                    np.cumsum(part, out=part)
            if offset != len(payload):
                raise ValueError
            done += count
    except (struct.error, KeyError, ValueError):
        raise ValueError("a block does not fit its row count and widths") from None
    names = (name.removesuffix("~") for name in columns)
    return dict(zip(names, decoded, strict=True)), np.array(rows, np.int64)


def _decode_column(payload: bytes, offset: int, into: Ints) -> int:
    """Returns where the next column starts."""
    width, shift = _COLUMN.unpack_from(payload, offset)
    narrow = np.frombuffer(payload, _TYPES[width], len(into), offset + _COLUMN.size)
    offset += _COLUMN.size + narrow.nbytes
    into[:] = narrow
    if width < 8:
        wide = np.flatnonzero(narrow == -(1 << 8 * width - 1))
        into[wide] = np.frombuffer(payload, _TYPES[8], len(wide), offset)
        offset += 8 * len(wide)
    if shift:
        into <<= shift
    return offset


def encode(columns: Sequence[NDArray[np.integer[Any]]]) -> bytes:
    """Each column keeps its width. A value that is the lowest of a narrow type cannot be stored."""
    parts = (
        _COLUMN.pack(column.itemsize, 0) + column.astype(_TYPES[column.itemsize]).tobytes()
        for column in columns
    )
    return _ROWS.pack(len(columns[0])) + b"".join(parts)
