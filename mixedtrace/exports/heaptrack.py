"""heaptrack's interpreted format, version 3.

It has only events and a trace has only totals, so this makes up events that add up to those totals: first the
blocks that came and went, then those of the peak, then those that are still live.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, distinct, zeros
from mixedtrace.exports.encoding import ROWS_AT_ONCE, Grid, beside, digits, slices, text
from mixedtrace.exports.samples import Located, choose_counters, locate, refuse_losses
from mixedtrace.query import View
from mixedtrace.symbols import Symbols

_METRICS = ("allocated", "allocations", "live", "live-count", "peak", "peak-count", "temporary-count")
_PAGE = 4096
# A block freed straight after its allocation counts as temporary. Freeing the empty kind 0 comes between.
_NOT_TEMPORARY = b"\n- 0\n- "


class Blocks(NamedTuple):
    """For each counter."""

    number: Ints
    size: Ints  # Of them all.


class _Kinds:
    """Numbers each pair of a size and a stack. Kind 0 is empty."""

    def __init__(self, counter_row: Ints) -> None:
        self._row, self._next = counter_row, 1
        self.definitions: list[bytes] = []

    def define(self, sizes: Ints, counts: Ints) -> Ints:
        """The kinds of the counters that have a count."""
        present = np.flatnonzero(counts)
        kinds = zeros(len(counts))
        kinds[present] = np.arange(self._next, self._next + len(present))
        self._next += len(present)
        for part in slices(len(present)):
            size, row = digits(sizes[present[part]], 16), digits(self._row[present[part]], 16)
            self.definitions.append(text(beside(b"a ", size, b" ", row, b"\n")))
        return kinds

    def exactly(self, blocks: Blocks) -> tuple[Ints, Ints]:
        """Kinds and their counts, of two sizes a byte apart."""
        size, larger = np.divmod(blocks.size, np.maximum(blocks.number, 1))
        kinds = self.define(size, blocks.number - larger), self.define(size + 1, larger)
        return np.concatenate(kinds), np.concatenate((blocks.number - larger, larger))


def write(view: View, output: BinaryIO, top: int | None = None) -> None:
    refuse_losses(view, _METRICS, "heaptrack")
    counters = choose_counters(view, _METRICS, top)
    located, trace = locate(view, counters), view.profile.trace
    allocated, allocations, live, live_count, peak, peak_count, temporary = (
        view.column(metric)[counters] for metric in _METRICS
    )
    if view.is_change:  # The peak is not a change, so it may hold blocks from before.
        peak = peak_count = zeros(len(counters))
    lasting, passing, late = _divide(Blocks(peak_count, peak), Blocks(live_count, live))
    churn = np.maximum(allocations - lasting.number - passing.number - late.number, 0)
    churn_size = np.maximum(allocated - lasting.size - passing.size - late.size, 0) // np.maximum(churn, 1)
    temporary = np.minimum(temporary, churn)

    kinds = _Kinds(located.counter_row)
    churned = kinds.define(churn_size, churn)
    lasting_kinds, passing_kinds, late_kinds = map(kinds.exactly, (lasting, passing, late))
    command = " ".join(trace.command) or view.profile.process_name
    output.write(f"v 10400 3\nX {command}\nI {_PAGE:x} 0\n".encode())
    output.write(b"".join(_locations(view.profile.symbols, located)))
    for part in slices(len(located.parent) - 1):
        location, parent = located.location[1:][part] + 1, located.parent[1:][part]
        output.write(text(beside(b"t ", digits(location, 16), b" ", digits(parent, 16), b"\n")))
    if len(counters):
        output.writelines([b"a 0 %x\n" % located.counter_row[0], *kinds.definitions])

    end = max(view.at.time // 1000, 2)
    output.writelines(_events(churned, temporary, b"+ ", b"\n- "))
    output.writelines(_events(churned, churn - temporary, b"+ ", _NOT_TEMPORARY))
    output.writelines(_events(*passing_kinds, b"+ "))
    output.writelines(_events(*lasting_kinds, b"+ "))
    output.write(b"c %x\n" % (end // 2))
    if passing.number.any():
        output.write(b"- 0\n")
    output.writelines(_events(*passing_kinds, b"- "))
    output.writelines(_events(*late_kinds, b"+ "))
    rss = int(trace.gauge_series("rss")[: view.at.number + 1].max())
    output.write(b"R %x\nc %x\n" % (max(rss, 0) // _PAGE, end))


def _divide(peak: Blocks, live: Blocks) -> tuple[Blocks, Blocks, Blocks]:
    """The blocks that are in both, only in the peak, and only live. As many as can be are in both."""
    # An estimate can round to no blocks.
    peak, live = (Blocks(np.maximum(b.number, b.size > 0), np.maximum(b.size, 0)) for b in (peak, live))
    number, size = np.minimum(peak.number, live.number), np.minimum(peak.size, live.size)
    # Bytes that only one side has need a block to be in.
    number -= (number > 0) & (
        (peak.number == number) & (peak.size > size) | (live.number == number) & (live.size > size)
    )
    size *= number > 0
    only_peak, only_live = (Blocks(side.number - number, side.size - size) for side in (peak, live))
    return Blocks(number, size), only_peak, only_live


def _locations(symbols: Symbols, located: Located) -> Iterator[bytes]:
    strings: dict[str, int] = defaultdict(lambda: len(strings), {"": 0})
    lines = [b"i 0 0\n"] * len(located.locations)
    for number in distinct(located.location[1:], len(lines)).tolist():
        location = located.locations[number]
        levels = [
            b" %x %x %x" % (strings[n], strings[path], line) for n, path, line in location.levels(symbols)
        ]
        lines[number] = b"i %x %x%b\n" % (
            number + 1,
            strings[symbols[location.symbol].module],
            b"".join(levels),
        )
    yield from (b"s %x %b\n" % (len(string), string) for string in map(str.encode, strings) if string)
    yield from lines


def _events(kinds: Ints, counts: Ints, *before: bytes) -> Iterator[bytes]:
    """Writes each kind's number after each of `before`, and all that `counts` times."""
    kinds, counts = kinds[counts > 0], counts[counts > 0]
    for part in slices(len(kinds)):
        number = digits(kinds[part], 16)
        grid = beside(*(piece for prefix in before for piece in (prefix, number)), b"\n")
        yield from _repeated(grid, counts[part])


def _repeated(grid: Grid, counts: Ints) -> Iterator[bytes]:
    few = counts < 64
    yield text(np.repeat(grid[few], counts[few], axis=0))
    for row, count in zip(grid[~few], counts[~few].tolist(), strict=True):
        line = text(row)
        whole, rest = divmod(count, ROWS_AT_ONCE)
        if whole:
            yield from [line * ROWS_AT_ONCE] * whole
        yield line * rest
