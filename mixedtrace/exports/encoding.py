"""Turns columns of numbers into bytes, with no Python loop over the rows.

A *grid* has a row of bytes for each record. Text grids are padded with zero bytes, which `text` drops.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints

Grid = NDArray[np.uint8]
ROWS_AT_ONCE = 1 << 15
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def digits(values: Ints, base: int = 10) -> Grid:
    """Of numbers that are not negative."""
    width = len(np.base_repr(int(values.max(initial=0)), base))
    grid = np.empty((width, len(values)), np.uint8)
    for place in reversed(range(width)):
        rest = values // base
        grid[place] = _DIGITS[values - rest * base]
        if place < width - 1:
            grid[place] *= values > 0
        values = rest
    return grid.T


def padded_varints(values: Ints) -> Grid:
    """LEB128, all as wide as the widest. Protocol buffers allow that, and compression removes it."""
    unsigned = values.astype(np.uint64)
    width = max(-(-int(unsigned.max(initial=0)).bit_length() // 7), 1)
    grid = np.stack([(unsigned >> np.uint64(7 * place)).astype(np.uint8) | 0x80 for place in range(width)], 1)
    grid[:, -1] &= 0x7F
    return grid


def beside(*parts: Grid | bytes) -> Grid:
    """Joins grids side by side. Bytes are the same in every row."""
    rows = next(len(part) for part in parts if not isinstance(part, bytes))
    return np.hstack(
        [
            np.broadcast_to(np.frombuffer(p, np.uint8), (rows, len(p))) if isinstance(p, bytes) else p
            for p in parts
        ]
    )


def text(grid: Grid) -> bytes:
    return grid.tobytes().translate(None, b"\0")


def records(grid: Grid) -> NDArray[np.object_]:
    return np.ascontiguousarray(grid).view(f"V{grid.shape[1]}")[:, 0].astype(object)


def slices(length: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_AT_ONCE) for start in range(0, length, ROWS_AT_ONCE))


def paths(
    parent: Ints, levels: Sequence[int], tokens: NDArray[np.object_], rows: Ints, leaf_first: bool
) -> Iterator[tuple[slice, NDArray[np.object_]]]:
    """For `rows` of a tree, in order: the tokens of all the rows on the way to each, joined.

    Gives a slice of `rows` at a time. Only one level of the tree is held, each path made from its parent's.
    """
    joined, above = np.array([b""], object), 0
    for start, end in pairwise(levels[1:]):
        callers = joined[parent[start:end] - above]
        joined, above = tokens[start:end] + callers if leaf_first else callers + tokens[start:end], start
        first, last = np.searchsorted(rows, (start, end)).tolist()
        if first < last:
            yield slice(first, last), joined[rows[first:last] - start]
