"""Works through long arrays a piece at a time, so that temporary arrays fit in the processor's cache."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.parallel import for_each

Numbers = NDArray[np.int32]  # Half the size of Ints, which counts with millions of objects.
Column = NDArray[np.integer[Any]]  # Of any width.
_Array = TypeVar("_Array", bound=NDArray[Any])
_Name = TypeVar("_Name", bound=Hashable)

PIECE = 1 << 16
_RUN = 4  # Pieces that a thread takes at once.
NEVER = np.iinfo(np.int32).max


def pieces(stop: int, first: int = 0) -> Iterator[slice]:
    return (slice(start, min(start + PIECE, stop)) for start in range(first, stop, PIECE))


def for_pieces(work: Callable[[slice], object], length: int) -> None:
    """On two threads, so no piece may write what another reads."""

    def do_run(start: int) -> None:
        for piece in pieces(min(start + _RUN * PIECE, length), start):
            work(piece)

    for_each(do_run, range(0, length, _RUN * PIECE))


def members(mask: Mask) -> Iterator[Ints]:
    """The positions that are set, in order. No piece is empty."""
    for piece in pieces(len(mask)):
        count = np.count_nonzero(mask[piece])
        if count == piece.stop - piece.start:
            yield np.arange(piece.start, piece.stop)
        elif count:
            yield np.flatnonzero(mask[piece]) + piece.start


def joined(parts: Iterable[Column]) -> Numbers:
    return np.concatenate([np.zeros(0, np.int32), *(part.astype(np.int32, copy=False) for part in parts)])


def positions(mask: Mask) -> Numbers:
    return joined(members(mask))


def gather(values: _Array, index: Column, out: _Array | None = None) -> _Array:
    """`values[index]`, for which NumPy would first make a 64-bit copy of the whole index."""
    found: Any = np.empty(len(index), values.dtype) if out is None else out

    def fill(piece: slice) -> None:
        found[piece] = values.take(index[piece])

    for_pieces(fill, len(index))
    return found  # type: ignore[no-any-return]


def inverse(permutation: Numbers) -> Numbers:
    found = np.empty(len(permutation), np.int32)

    def fill(piece: slice) -> None:
        found[permutation[piece].astype(np.int64)] = np.arange(piece.start, piece.stop, dtype=np.int32)

    for_pieces(fill, len(permutation))
    return found


def sorting_order(keys: Column) -> Numbers:
    """A stable `argsort` for keys below 2**31. Sorting each key with its position is several times faster."""
    packed = np.empty(len(keys), np.int64)

    def fill(piece: slice) -> None:
        packed[piece] = keys[piece].astype(np.int64) << 32 | np.arange(piece.start, piece.stop)

    for_pieces(fill, len(keys))
    if (middle := len(keys) // 2) > PIECE:
        packed.partition(middle)
        for_each(np.ndarray.sort, np.split(packed, [middle]))
    else:
        packed.sort()
    return packed.astype(np.int32)


def widened(column: Column, values: Ints) -> Column:
    """The column, or a copy of it whose type can hold these values too."""
    lowest, highest = int(values.min(initial=0)), int(values.max(initial=0))
    # A signed type that holds the negative one of the two extremes holds both.
    wanted = np.promote_types(column.dtype, np.min_scalar_type(min(lowest, ~highest)))
    return column.astype(wanted, copy=False)


class Numbering(Generic[_Name]):
    """Numbers names as they first appear. Integer keys stand for them, so that each is made only once."""

    def __init__(self, name_of: Callable[[int], _Name]) -> None:
        self.numbers: dict[_Name, int] = {}
        self._name_of = name_of
        self._by_key: dict[int, int] = {}

    def of(self, keys: Ints) -> Numbers:
        ordered = np.sort(keys)
        distinct = np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))
        found = [self._number(key) for key in distinct.tolist()]
        return np.array(found, np.int32)[np.searchsorted(distinct, keys)]

    def _number(self, key: int) -> int:
        if key not in self._by_key:
            self._by_key[key] = self.numbers.setdefault(self._name_of(key), len(self.numbers))
        return self._by_key[key]
