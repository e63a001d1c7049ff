"""Turns block payloads into columns, many blocks at a time, and back."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints

_LONGEST = 10


def decode_blocks(payloads: Sequence[bytes], columns: Sequence[str]) -> tuple[dict[str, Ints], Ints]:
    """Returns the columns of all the blocks joined, and each block's row count. Raises ValueError."""
    if any(payload[-1] & 0x80 for payload in payloads if payload):
        raise ValueError("a block ends inside a number")
    values, ends = _decode(np.frombuffer(b"".join(payloads), np.uint8))
    bounds = np.searchsorted(ends, np.cumsum([0, *map(len, payloads)]))
    rows, spare = np.divmod(np.diff(bounds), len(columns))
    if spare.any():
        raise ValueError("a block ends inside a row")

    first_row = np.cumsum(rows) - rows
    if len(payloads) == 1:
        split = list(values.reshape(len(columns), -1))
    else:
        first_column = np.arange(rows.sum()) + np.repeat(bounds[:-1] - first_row, rows)
        stride = np.repeat(rows, rows)
        split = [values[first_column + position * stride] for position in range(len(columns))]

    decoded = {}
    for name, column in zip(columns, split, strict=True):
        if name.endswith("~"):
            sums = np.concatenate(([0], np.cumsum(column)))
            column = sums[1:] - np.repeat(sums[first_row], rows)
        decoded[name.removesuffix("~")] = column
    return decoded, rows


def encode(values: Ints) -> bytes:
    """In zigzag form."""
    unsigned = (values << 1 ^ values >> 63).astype(np.uint64)
    width = max(-(-int(unsigned.max(initial=0)).bit_length() // 7), 1)
    rest = unsigned[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint64)
    present = rest > 0
    present[:, 0] = True
    return (rest.astype(np.uint8) & 0x7F | (rest > 0x7F).astype(np.uint8) << 7)[present].tobytes()


def _decode(data: NDArray[np.uint8]) -> tuple[Ints, Ints]:
    """Returns each number and the position of its last byte."""
    ends = np.flatnonzero(data < 0x80)
    values = data[ends].astype(np.uint64)
    # Work back from the most significant byte; few numbers are long. Position -1 is a last byte too.
    longer = np.flatnonzero(data[ends - 1] >= 0x80)
    for length in range(1, _LONGEST):
        if not longer.size:
            break
        position = ends[longer] - length
        values[longer] = values[longer] << np.uint64(7) | data[position] & 0x7F
        longer = longer[data[position - 1] >= 0x80]
    if longer.size:
        raise ValueError("a number has more than 64 bits")
    negative = -(values & np.uint64(1)).view(np.int64)
    values >>= np.uint64(1)
    return values.view(np.int64) ^ negative, ends
