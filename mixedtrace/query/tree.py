"""One call tree, merged by name, held in arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest, sum_by, zeros
from mixedtrace.query.forest import merge
from mixedtrace.query.stacks import Forest
from mixedtrace.query.tabular import Tabular
from mixedtrace.symbols import Category, Symbol, Symbols

_MOST_INVERTED_ROWS = 3_000_000
_FINEST_SHARE = 100_000
_INVERSION_STEPS_PER_ROW = 128
_STACKS_FOLLOWED_TO_THE_ROOT = 32
MORE_CALLERS = Symbol("<more callers>", Category.MARKER)


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Tabular):
    """Arrays have an element for each row. Row 0 is the root; rows are in order of depth, then of parent."""

    symbols: Symbols
    parent: Ints
    symbol: Ints  # Numbers in `symbols`.
    levels: list[int]  # The rows at depth d are levels[d] up to levels[d + 1].
    own: Ints  # The metric, for stacks that end at this row.
    counters: Ints  # The counters in the tree,
    counter_row: Ints  # and the row where each one's stack ends.
    forest: Forest  # The trace's frames, before the merge,
    forest_row: Ints  # and the row that each went into.
    values: Ints | None  # The metric for each of `counters`; None where they come from two views.
    upright: "Tree | None" = None  # The tree that this one is the inversion of.
    unit: str | None = None  # "bytes" or "count"; None for values of the caller's own.

    @classmethod
    def build(
        cls, symbols: Symbols, forest: Forest, counters: Ints, values: Ints, unit: str | None = None
    ) -> "Tree":
        row, parent, symbol, levels = merge(forest.parent, forest.symbol)
        ends, chosen = row[forest.end], values[counters]
        own = sum_by(ends, chosen, len(parent))
        return cls(symbols, parent, symbol, levels, own, counters, ends, forest, row, chosen, unit=unit)

    def __len__(self) -> int:
        return len(self.parent)

    def __getitem__(self, row: int | np.int64) -> Symbol:
        return self.symbols[self.symbol[row]]

    @cached_property
    def total(self) -> Ints:
        """The metric, for each row with everything that it called."""
        return self.accumulate(self.own)

    def rows_above(self, symbols: Ints) -> Ints:
        """For each of `counters`, the innermost row of its stack that has its element of `symbols`, or 0."""
        rows = self.counter_row.copy()
        climbing = np.arange(len(rows))
        while (
            climbing := climbing[(rows[climbing] > 0) & (self.symbol[rows[climbing]] != symbols[climbing])]
        ).size:
            rows[climbing] = self.parent[rows[climbing]]
        return rows

    @cached_property
    def depth(self) -> Ints:
        return np.repeat(np.arange(len(self.levels) - 1), np.diff(self.levels))

    def own_of(self, values: Ints) -> Ints:
        """Like `own`, for any array with an element for each counter, such as `view.column("peak")`."""
        return sum_by(self.counter_row, values[self.counters], len(self))

    def accumulate(self, own: Ints) -> Ints:
        """Adds each row's value to all its callers."""
        total = own.copy()
        for start, end in reversed(list(pairwise(self.levels[1:]))):
            np.add.at(total, self.parent[start:end], total[start:end].copy())
        return total

    def path_sums(self, values: Ints) -> Ints:
        """Adds each row's value to all that it called."""
        sums = values.copy()
        for start, end in pairwise(self.levels[1:]):
            sums[start:end] += sums[self.parent[start:end]]
        return sums

    def children(self, row: int) -> list[int]:
        """Largest first."""
        start, end = np.searchsorted(self.parent[1:], (row, row + 1)) + 1
        return [int(start + i) for i in np.argsort(-np.abs(self.total[start:end]), kind="stable")]

    def path(self, row: int) -> list[int]:
        """The rows from the outermost frame down to this one, without the root."""
        rows = []
        while row:
            rows.append(row)
            row = self.parent.item(row)
        return rows[::-1]

    def stack(self, row: int) -> list[str]:
        return [self[step].name for step in self.path(row)]

    def stacks(self, top: int | None = None) -> Iterator[tuple[list[str], int]]:
        """Each stack, root first, with its value; largest first."""
        for row in largest(self.own, top).tolist():
            yield self.stack(row), int(self.own[row])

    def frames(self, row: int) -> Ints:
        """The rows of the trace's `frames` table that were merged into this row."""
        frames = np.unique(self.forest.frame[self.forest_row == row])
        return frames[frames > 0]

    @cached_property
    def preorder(self) -> tuple[Ints, Ints]:
        """Each row's position in a depth-first walk, and the size of its subtree."""
        size = self.accumulate(np.ones(len(self), np.int64))
        before = np.cumsum(size) - size
        first_sibling = np.searchsorted(self.parent[1:], self.parent) + 1
        position = before - before[np.minimum(first_sibling, len(self) - 1)] + 1
        position[0] = 0
        return self.path_sums(position), size

    def outermost(self, key: Ints) -> Mask:
        """The rows with no caller of the same key. Adding only these counts a recursive function once."""
        position, size = self.preorder
        start = key * len(self) + position
        order = np.argsort(start)
        covered = np.maximum.accumulate((start + size)[order])
        found = np.ones(len(self), np.bool_)
        found[order[1:]] = start[order[1:]] >= covered[:-1]
        return found

    def affordable_least(self) -> int:
        """A `least` for `inverted` that cuts nothing, unless the whole inversion would be very large."""
        if self.depth[self.own != 0].sum() <= _MOST_INVERTED_ROWS:
            return 0
        return int(np.abs(self.own).sum()) // _FINEST_SHARE

    def inverted(self, least: int = 0, max_depth: int | None = None, own: Ints | None = None) -> "Tree":
        """Allocation sites first, then their callers.

        In full, that has a row for nearly every frame of every stack. So a branch stops, keeping its total,
        at `max_depth` or where it holds less than `least`. `own` gives other values to start from.

        A recursion that allocates at every level would take time by the square of its depth. So when the work
        is out of proportion to this tree, all but the largest stacks end in `MORE_CALLERS`.

        The result has the same counters, each on the row where its branch stops; its forest has one of the
        merged frames for each row.
        """
        own, unit = (self.own, self.unit) if own is None else (own, None)
        starts = current = np.flatnonzero(own[1:]) + 1
        weight, above, last_row = np.abs(own[current]), zeros(len(current)), zeros(len(self))
        parents, sources, levels = [zeros(1)], [zeros(1)], [0, 1]
        steps_left = len(self) * _INVERSION_STEPS_PER_ROW
        symbol = self.symbol.copy()
        symbol[0] = self.symbols.intern(MORE_CALLERS)  # A stack is cut short by moving it to row 0.
        while current.size and (max_depth is None or len(levels) - 2 < max_depth):
            steps_left -= current.size
            if steps_left < 0:  # Among equals, the deepest go on.
                current[np.argsort(weight, kind="stable")[:-_STACKS_FOLLOWED_TO_THE_ROOT]] = 0
            keys = above * len(self.symbols) + symbol[current]
            _, first, position = np.unique(keys, return_index=True, return_inverse=True)
            parents.append(above[first])
            sources.append(current[first])
            last_row[starts] = above = levels[-1] + position
            current = self.parent[current]
            going = (current > 0) & (sum_by(position, weight, len(first))[position] >= least)
            starts, current, weight, above = starts[going], current[going], weight[going], above[going]
            levels.append(levels[-1] + len(first))
        parent, source = np.concatenate(parents), np.concatenate(sources)
        frame = zeros(len(self))
        frame[self.forest_row] = self.forest.frame
        forest = Forest(parent, symbol[source], frame[source], last_row[self.counter_row])
        forest.symbol[0] = 0
        values, rows = sum_by(last_row, own, len(parent)), np.arange(len(parent))
        return Tree(
            self.symbols,
            parent,
            forest.symbol,
            levels,
            values,
            self.counters,
            forest.end,
            forest,
            rows,
            self.values,
            self,
            unit,
        )
