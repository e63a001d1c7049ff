"""Every selected stack, in a compact form. The browser merges, inverts, searches and ranks them.

The stacks form a tree of *nodes*, in preorder. A node has a name, and the line of its caller that led to it.
A *cell* stands for the counters that end at one node and are of one *kind*; figures are kept by cell.

The counters are taken in batches, so that a large trace's whole tree is never in memory. Each batch has
its own copy of the nodes near the root, and so has a baseline: the browser merges nodes by name anyway.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, distinct, sum_by, zeros
from mixedtrace.page import data
from mixedtrace.page.packing import pack
from mixedtrace.query import Profile, Tree, View
from mixedtrace.query.lines import allocation_steps, resolve
from mixedtrace.query.margins import variances
from mixedtrace.query.metrics import metric_at
from mixedtrace.query.stacks import Forest
from mixedtrace.reports.names import brief
from mixedtrace.symbols import Symbol
from mixedtrace.symbols.line import lines_text

_BATCH = 1 << 16  # Counters.


class Cells(NamedTuple):
    """Those of one view."""

    first: int  # The number of the cells before them.
    size: int
    counters: Ints
    cell: Ints  # For each of `counters`, from 0.

    def sums(self, values: Ints) -> Ints:
        """`values` has an element for each counter of the trace."""
        return sum_by(self.cell, values[self.counters], self.size)


class StackWriter:
    def __init__(self) -> None:
        self._names: list[data.Name] = []
        self._numbers: dict[Symbol, int] = {}
        self._earlier_names: dict[str, int] = {}
        self._texts = {"": 0}
        self._calls: dict[int, dict[tuple[int, int], int]] = {}
        self._kinds: dict[data.Kind, int] = {}
        self._batches: list[data.Batch] = []
        self._cells = 0

    def add(self, view: View) -> Cells:
        # A program keeps its methods' names when its assembly gets another, so a baseline's go by name alone.
        self._earlier_names = {symbol.name: number for symbol, number in self._numbers.items()}
        self._name_numbers(view.profile, zeros(1))  # The root's comes first.
        counters, first = np.flatnonzero(view.mask), self._cells
        counters = counters[np.argsort(view.profile.trace.counters["node"][counters], kind="stable")]
        spreads = [_variance_per_thousand(view, metric) for metric in ("allocated", "allocations")]
        cells = [zeros(0)]
        for start in range(0, len(counters), _BATCH):
            batch = counters[start : start + _BATCH]
            cells.append(self._add_batch(view.profile, batch, [spread[batch] for spread in spreads]) - first)
        return Cells(first, self._cells - first, counters, np.concatenate(cells))

    @property
    def packed_size(self) -> int:
        return sum(len(str(packed)) for batch in self._batches for packed in batch.values())

    def document(self) -> data.Stacks:
        return {
            "names": self._names,
            "texts": list(self._texts),
            "calls": {caller: list(calls) for caller, calls in self._calls.items()},
            "kinds": list(self._kinds),
            "batches": self._batches,
        }

    def _add_batch(self, profile: Profile, counters: Ints, spreads: list[Ints]) -> Ints:
        """Returns each counter's cell."""
        stacks = profile.stacks
        forest = stacks.forest(counters, fold=True, leaves=True)
        allocations = allocation_steps(profile.trace.counters, counters)
        name = self._name_numbers(profile, forest.symbol)
        line = self._lines(profile, forest.frame[forest.parent], _steps(profile, forest, allocations))
        calls, call = _distinct_rows([name[forest.parent], line, name])
        choices = zeros(len(calls))
        for number, (caller, *callee) in enumerate(calls):
            known = self._calls.setdefault(caller, {})
            choices[number] = known.setdefault((callee[0], callee[1]), len(known))

        # Merging by call, and not by name, keeps the lines apart.
        tree = Tree.build(profile.symbols, forest._replace(symbol=call), np.arange(len(counters)), counters)
        position, _ = tree.preorder
        rows = np.argsort(position)[1:]

        kinds, kind = _distinct_rows(
            [
                profile.trace.counters["heap"][counters],
                self._name_numbers(profile, stacks.sites(counters)),
                self._name_numbers(profile, stacks.details(counters)),
                self._lines(profile, forest.frame[forest.end], allocations),
                self._packages(profile, counters),
                *spreads,
            ]
        )
        kind = np.array([self._kinds.setdefault(data.Kind(*row), len(self._kinds)) for row in kinds])[kind]
        cells, cell = np.unique(position[tree.counter_row] << 32 | kind, return_inverse=True)
        self._batches.append(
            {
                "rises": pack(1 - np.diff(tree.depth[rows], prepend=0)),
                "calls": pack(choices[tree.symbol[rows]]),
                "nodeSteps": pack(np.diff(cells >> 32, prepend=0)),
                "kinds": pack(cells & 0xFFFFFFFF),
            }
        )
        self._cells += len(cells)
        return cell + self._cells - len(cells)

    def _name_numbers(self, profile: Profile, numbers: Ints) -> Ints:
        """Turns a profile's numbers of symbols into the page's."""
        symbols = profile.symbols
        on_page = zeros(len(symbols))
        for number in distinct(numbers, len(symbols)).tolist():
            symbol = symbols[number]
            if symbol not in self._numbers:
                self._numbers[symbol] = self._earlier_names.get(symbol.name, len(self._names))
                if self._numbers[symbol] == len(self._names):
                    self._names.append(data.Name(*symbol, brief(symbol.name), symbols.is_users(symbol)))
            on_page[number] = self._numbers[symbol]
        return on_page[numbers]

    def _lines(self, profile: Profile, frames: Ints, steps: Ints) -> Ints:
        place, lines = resolve(profile.symbols, frames, steps)
        return self._text_numbers([lines_text([line.document() for line in found]) for found in lines])[place]

    def _packages(self, profile: Profile, counters: Ints) -> Ints:
        modules, position = np.unique(profile.stacks.packages(counters), return_inverse=True)
        names = [profile.symbols.module_names[module].removesuffix(".dll") for module in modules]
        return self._text_numbers(names)[position]

    def _text_numbers(self, texts: list[str]) -> Ints:
        return np.array([self._texts.setdefault(text, len(self._texts)) for text in texts])


def _steps(profile: Profile, forest: Forest, allocations: Ints) -> Ints:
    """For each node, the step that its caller took, as query/lines.py defines it."""
    steps = forest.frame * profile.symbols.sources.is_method[forest.frame]
    steps[forest.end] = np.where(steps[forest.end] == 0, allocations, steps[forest.end])
    nodes = np.flatnonzero(steps)
    while (nodes := nodes[steps[forest.parent[nodes]] == 0]).size:
        steps[forest.parent[nodes]] = steps[nodes]
        nodes = np.unique(forest.parent[nodes])
    return steps


def _distinct_rows(columns: Sequence[Ints]) -> tuple[list[list[int]], Ints]:
    """The different rows, and each row's position among them. Far quicker than `np.unique` with an axis."""
    position = zeros(len(columns[0]))
    for column in columns:
        _, first, position = np.unique(
            position * (column.max() + 1) + column, return_index=True, return_inverse=True
        )
    return np.column_stack([column[first] for column in columns]).tolist(), position


def _variance_per_thousand(view: View, metric: str) -> Ints:
    """A sampled counter's variance is in proportion to its figure, whatever the moment and the metric."""
    if not view.sampled:
        return zeros(len(view.mask))
    trace, last = view.profile.trace, len(view.profile.moments) - 1
    allocated = metric_at(trace, "allocated", last)
    figure = allocated.bytes if metric == "allocated" else view.whole_blocks(allocated.blocks)
    return np.array(1000 * variances(trace, metric, last) / np.maximum(figure, 1), np.int64)
