"""Call trees, cut down to what a page can hold.

A graph has rows, each after its parent. A *cell* is one heap's part of the stacks that end at a row. What is
cut goes into cells higher up, so every row that remains has its exact total.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.page.data import Changes, Shape
from mixedtrace.query import Tree, View
from mixedtrace.query.forest import nearest
from mixedtrace.query.lines import row_lines
from mixedtrace.query.series import series
from mixedtrace.selection import METRICS, bytes_metric
from mixedtrace.symbols import Category, Symbol
from mixedtrace.symbols.line import Line, lines_text
from mixedtrace.trace import Heap

MOST_ROWS = 16_000
SMALLER = Symbol("<smaller stacks>", Category.MARKER)
_SHALLOW = 30
_WHOLE_SHARE = 1 << 50
_LEAST_IMPORTANCE = 1 << 18  # Still above 0 when divided by any depth.
_MANY_BLOCKS = 1 << 20


def importance(columns: Sequence[Ints], heap: Ints) -> Ints:
    """Each counter's shares, added over the columns: what is small in one can be large in another."""
    shares = np.zeros(len(heap))
    for column in columns:
        sizes = np.abs(column).astype(np.float64)
        of_heap = np.bincount(heap, sizes, len(Heap))
        shares += sizes / np.maximum(of_heap, 1)[heap] + sizes / max(of_heap.sum(), 1)
    return np.array(shares * _WHOLE_SHARE, np.int64) + _LEAST_IMPORTANCE


@dataclass(frozen=True, eq=False)
class Graph:
    tree: Tree
    rows: Ints  # The rows of `tree` that are kept,
    cut: Ints  # and, as positions among those, the ones that get a last child for what was cut below them.
    cells: Ints  # Each is a row of the graph times the number of heaps, plus a heap.
    counter_cell: Ints  # For each of the tree's counters.

    @classmethod
    def of(cls, tree: Tree, heap: Ints, inverted: bool) -> "Graph":
        """The tree's values are importances. `heap` has an element for each counter."""
        if inverted:
            tree = tree.inverted(tree.affordable_least())
        # Long thin chains give way to what is near the root. No row ranks above its parent.
        rank = tree.total // (tree.depth + (1 if inverted else _SHALLOW))
        rows = np.union1d(largest(rank, MOST_ROWS), [0])
        is_kept = np.zeros(len(tree), np.bool_)
        is_kept[rows] = True
        position = np.searchsorted(rows, nearest(tree.parent, is_kept)[tree.counter_row])
        is_cut = ~is_kept[tree.counter_row]
        cut, marker = np.unique(position[is_cut], return_inverse=True)
        position[is_cut] = len(rows) + marker
        cells, counter_cell = np.unique(position * len(Heap) + heap[tree.counters], return_inverse=True)
        return cls(tree, rows, cut, cells, counter_cell)

    def document(self, symbols: dict[Symbol, int]) -> Shape:
        """Numbers its symbols in `symbols`, which the graphs of a page share."""
        tree = self.tree
        parent = np.concatenate((np.searchsorted(self.rows, tree.parent[self.rows]), self.cut))
        names = [*(tree[row] for row in self.rows.tolist()), *[SMALLER] * len(self.cut)]
        return {
            "parentSteps": _steps(parent),
            "symbol": [symbols.setdefault(symbol, len(symbols)) for symbol in names],
            "lines": _texts(self._lines.items()),
            "cellSteps": _steps(self.cells),
            "isCut": bool(len(self.cut)),
        }

    def lines_of(self, values: Ints) -> dict[int, str]:
        """For the rows that have several lines, those that hold these values.

        A method can leak on one line and make garbage on another.
        """
        several = [row for row, lines in self._lines.items() if len(lines) > 1]
        tree = replace(self.tree, values=values[self.tree.counters])
        return _texts(zip(several, row_lines(tree, self.rows[several]) if several else [], strict=True))

    @cached_property
    def _lines(self) -> dict[int, list[Line]]:
        return {row: lines for row, lines in enumerate(row_lines(self.tree, self.rows)) if lines}

    def sums(self, values: Ints) -> list[int]:
        """For each cell."""
        sums: list[int] = sum_by(self.counter_cell, values[self.tree.counters], len(self.cells)).tolist()
        return sums

    def history(self, view: View, metric: str, moments: Ints) -> Ints:
        """Each cell's value at these moments."""
        group = np.full(len(view.mask), -1)
        group[self.tree.counters] = self.counter_cell
        per_block = None
        if METRICS[metric] == "count":
            per_block = view.whole_blocks(np.full(len(group), _MANY_BLOCKS)) / _MANY_BLOCKS
        return series(view, bytes_metric(metric), group, len(self.cells), moments, per_block)


def changes(history: Ints) -> Changes:
    differences = np.diff(history, axis=1, prepend=0).ravel()
    places = np.flatnonzero(differences)
    return {"placeSteps": _steps(places), "amounts": differences[places].tolist()}


def _texts(lines_by_row: Iterable[tuple[int, list[Line]]]) -> dict[int, str]:
    text_of = cache(lambda lines: lines_text([line.document() for line in lines]))  # Many rows have the same.
    return {row: text_of(tuple(lines)) for row, lines in lines_by_row}


def _steps(values: Ints) -> list[int]:
    steps: list[int] = np.diff(values, prepend=0).tolist()
    return steps
