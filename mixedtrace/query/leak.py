"""A group of stacks that grew."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Floats, Ints
from mixedtrace.query.series import series
from mixedtrace.query.view import View


class Doubt(Enum):
    """Why growth could not be judged, and what to do about that."""

    LATE = (
        "too late in the run, or between too few GCs, to tell from warm-up",
        "Record for longer, or give --since the time when the work began.",
    )
    NO_FULL_GC = (
        "with no full GC late enough to tell a leak from garbage",
        "Take a snapshot with mixedtrace ctl PID snapshot, which makes one.",
    )
    DEAD_AT_EXIT = (
        "and were dead at the exit: garbage, or what shutdown released",
        "To tell which, take a snapshot before the program ends.",
    )
    TURNOVER = (
        "while the heap as a whole did not, as when a full cache replaces entries from before the attach",
        "To tell, compare two snapshots with mixedtrace diff.",
    )

    def __init__(self, reason: str, advice: str) -> None:
        self.reason, self.advice = reason, advice


class Leak(NamedTuple):
    """Blocks of one type, or from one caller of the allocator."""

    heap: str
    counters: Ints
    growth: int  # Bytes, between the first and the last mark.
    rate: float  # Bytes a second.
    live: int  # At the end of the part that was judged.
    blocks: int
    values: Ints  # `live`, for every counter of the trace.
    floor: Ints
    released_at_exit: bool = False
    doubt: Doubt | None = None  # If it is set, this may be no leak.


def mean_sizes(view: View) -> Floats:
    """By counter. Of the objects that survived a GC, only the number is recorded."""
    allocated = view.profile.trace.measure("allocated", view.at.number)
    sizes: Floats = allocated.bytes / np.maximum(allocated.blocks, 1)
    return sizes


def survivors(view: View, row: Ints, groups: int, moments: Ints) -> Ints:
    """Like `series`. Survivors leave out young garbage, which can dwarf a leak."""
    return series(view, "births", row, groups, moments, mean_sizes(view))


def rows_of(view: View, groups: list[Ints]) -> Ints:
    """For `series`: each counter's position in `groups`, or -1."""
    row = np.full(len(view.mask), -1)
    for number, members in enumerate(groups):
        row[members] = number
    return row


def rows_by_kind(view: View, heap: str, groups: list[Ints]) -> tuple[Ints, int, list[Ints]]:
    """For `series`: a row for each type and size that some group has. Also their number, and each group's.

    A stack that refreshes a cache which another filled grows, but blocks of its kind stay level.
    """
    table = view.profile.trace.counters
    kind = np.where(view.in_heap(heap), table["detail"] * 64 + table["size_class"] % 64, -1)
    kinds = [np.unique(kind[members]) for members in groups]
    known = np.unique(np.concatenate(kinds))
    row = np.where(np.isin(kind, known), np.searchsorted(known, kind), -1)
    return row, len(known), [np.searchsorted(known, own) for own in kinds]
