"""Asks the query layer for what the screen shows. It is not thread-safe: use one thread for all this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct, largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import Profile, Selection, Tree, View
from mixedtrace.query.groups import neighbours
from mixedtrace.query.lines import row_lines
from mixedtrace.query.patterns import matcher
from mixedtrace.query.resident import Split, split_resident
from mixedtrace.query.series import heap_series
from mixedtrace.reports.common import Scope, describe
from mixedtrace.selection import METRICS, bytes_metric, count_metric
from mixedtrace.symbols import Symbol
from mixedtrace.symbols.line import Line

_MOST_NEIGHBOURS = 50
_HEADER_BYTES = 24  # They change with each moment, while the file's size may not.


class Column(NamedTuple):
    unit: str
    values: Ints  # For each row of the tree.


@dataclass(frozen=True, eq=False)
class Figures:
    view: View
    tree: Tree
    upright: Tree
    columns: dict[str, Column]  # The first is the view's metric.
    weight: Ints  # Like the first column, but gains and losses both count.
    about: Scope
    series: dict[str, Ints]
    resident: Split | None

    def heaviest_way(self, row: int) -> list[int]:
        """This row, its heaviest child, and so on."""
        rows = [row]
        while children := [child for child in self.tree.children(rows[-1]) if self.weight[child]]:
            rows.append(max(children, key=self.weight.item))
        return rows

    def heaviest_row(self, symbol: Symbol) -> int:
        """0 if there is none."""
        numbers = [n for n in range(len(self.tree.symbols)) if self.tree.symbols[n] == symbol]
        return int(np.argmax(self.weight * np.isin(self.tree.symbol, numbers)))


class Source(NamedTuple):
    line: Line
    text: str | None  # None if this machine lacks the file.


class Details(NamedTuple):
    callers: list[tuple[Symbol, int]]
    callees: list[tuple[Symbol, int]]
    source: Source | None


class Explorer:
    def __init__(self, path: Path, open_profile: Callable[[], Profile]) -> None:
        self._path, self._open = path, open_profile
        self._version: object = None
        self._profile: Profile | None = None
        self._all_stacks: tuple[Mask, Tree] | None = None

    def reload(self) -> bool:
        """Opens the trace if it has changed. Raises MixedtraceError, and then keeps what it had."""
        try:
            status = self._path.stat()
            with self._path.open("rb") as file:
                version = status.st_ino, status.st_size, file.read(_HEADER_BYTES)
        except OSError as error:
            raise MixedtraceError(f"cannot open {self._path}: {error.strerror}") from None
        if version == self._version:
            return False
        self._profile, self._version, self._all_stacks = self._open(), version, None
        return True

    def figures(self, selection: Selection, inverted: bool) -> Figures | None:
        """None until there is a trace."""
        if self._profile is None:
            return None
        view = self._profile.select(selection)
        upright = tree = self._tree(view)
        if inverted:
            # The other columns need the stacks that have none of this metric.
            own = np.abs(tree.own) + (tree.own_of(view.mask.astype(np.int64)) > 0)
            tree = tree.inverted(replace(tree, own=own).affordable_least(), own=own)

        def column(metric: str) -> Column:
            return Column(METRICS[metric], tree.accumulate(tree.own_of(view.column(metric))))

        metric = selection.metric
        columns = {metric: column(metric)}
        if not inverted:
            columns["self"] = Column(view.unit, tree.own)
        others = [count_metric(metric), bytes_metric(metric), "live", "allocated", "peak"]
        columns |= {name: column(name) for name in others[: -1 if view.is_change else None]}
        weight = tree.accumulate(tree.own_of(np.abs(view.values)))
        series = {"rss": view.profile.trace.gauge_series("rss")}
        series |= {name: line for name, line in heap_series(view).items() if name in selection.heaps}
        resident = split_resident(view.profile, view.at)
        return Figures(view, tree, upright, columns, weight, describe(view), series, resident)

    def _tree(self, view: View) -> Tree:
        """One tree of every selected stack serves all metrics and moments."""
        if self._all_stacks is None or not np.array_equal(self._all_stacks[0], view.mask):
            self._all_stacks = view.mask, view.tree(values=view.mask.astype(np.int64))
        tree = self._all_stacks[1]
        return replace(tree, own=tree.own_of(view.values), values=view.values[tree.counters])


def search(figures: Figures, pattern: str) -> list[int]:
    """The matching rows, largest first. Recursion counts once."""
    tree, matches = figures.tree, matcher([pattern])
    hit = np.zeros(len(tree.symbols), np.bool_)
    for number in distinct(tree.symbol[1:], len(hit)).tolist():
        hit[number] = matches(tree.symbols[number].name)
    rows: list[int] = largest(figures.weight * (hit[tree.symbol] & tree.outermost(tree.symbol))).tolist()
    return rows


def details(figures: Figures, row: int) -> Details:
    """Callers and callees are those of the row's function everywhere in the tree."""
    sides = []
    for callers in (True, False):
        groups = neighbours(figures.view, figures.upright, figures.tree[row].name, callers)
        sums, symbols = groups.own(figures.view.values), figures.tree.symbols
        numbers = largest(sums, _MOST_NEIGHBOURS).tolist()
        sides.append([(symbols[n]._replace(name=groups.name(n)), int(sums[n])) for n in numbers])
    # A type or a library's method has no source, so the code that led to it stands in.
    rows = figures.heaviest_way(row) if figures.tree.upright else figures.tree.path(row)[::-1]
    return Details(sides[0], sides[1], _source(figures, rows))


def _source(figures: Figures, rows: Sequence[int]) -> Source | None:
    line = next((lines[0] for lines in row_lines(figures.tree, rows) if lines), None)
    if line is None:
        return None
    return Source(line, figures.tree.symbols.sources.source_text(line.path))
