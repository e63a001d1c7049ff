"""Asks the query layer for what the screen shows. It is not thread-safe: use one thread for all this."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct, largest
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.query import Profile, Selection, Tree, View
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.groups import neighbours
from mixedtrace.query.lines import row_lines
from mixedtrace.query.patterns import matcher
from mixedtrace.query.resident import Split, split_resident
from mixedtrace.query.series import heap_series
from mixedtrace.reports.common import Scope, describe
from mixedtrace.reports.findings import apply_rules, findings
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.reports.why import HeapGraph
from mixedtrace.reports.why_document import Explanation
from mixedtrace.retention.stand_in import with_stacks
from mixedtrace.selection import METRICS, bytes_metric, count_metric
from mixedtrace.symbols import Category, Symbol
from mixedtrace.symbols.line import Line

_MOST_NEIGHBOURS = 50
_QUICK_COUNTERS = 100_000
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
        self._recorded: Profile | None = None
        self._profile: Profile | None = None  # The same, or for a snapshot its dominator tree.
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
        recorded = self._open()
        self._profile = with_stacks(recorded)
        self._recorded, self._version, self._all_stacks = recorded, version, None
        return True

    def check(self, selection: Selection) -> None:
        """Raises MixedtraceError for a trace or a selector that is wrong."""
        self.reload()
        assert self._profile
        _ = self._profile.select(selection).mask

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

    def findings(self, selection: Selection) -> list[FindingDocument]:
        return findings(self._recorded_view(selection))

    def quick_findings(self, selection: Selection) -> list[FindingDocument]:
        """Empty if they would hold the tree up, or if the trace is still growing."""
        case = Case(self._recorded_view(selection))
        is_quick = len(case.trace.counters) < _QUICK_COUNTERS and not case.is_slow
        return apply_rules(case) if is_quick and case.trace.ended else []

    def root_paths(self, figures: Figures, row: int) -> Explanation:
        """What keeps alive the objects of a row's type, or of the largest type that it leads to."""
        tree, selection = figures.tree, figures.view.selection
        rows = tree.path(row)[:1] if tree.upright else figures.heaviest_way(row)[-1:]
        if not rows or tree[rows[0]].category != Category.TYPE:
            raise UsageError("only managed objects have root paths; go to a row that leads to a type")
        selection = replace(selection, heap="managed", metric="live")
        if figures.view.is_change:
            selection = replace(selection, since=None)
        if row != rows[0]:
            selection = replace(selection, focus=(*selection.focus, whole_name(tree[row].name)))
        view = self._recorded_view(selection)
        return HeapGraph(view).explain(tree[rows[0]].name)

    def _recorded_view(self, selection: Selection) -> View:
        """A snapshot's frames are holders, by which its objects cannot be selected."""
        assert self._recorded
        is_snapshot = is_heap_snapshot(self._recorded.trace)
        return self._recorded.select(replace(selection, focus=(), ignore=()) if is_snapshot else selection)

    def _tree(self, view: View) -> Tree:
        """One tree of every selected stack serves all metrics and moments."""
        if self._all_stacks is None or not np.array_equal(self._all_stacks[0], view.mask):
            self._all_stacks = view.mask, view.tree(values=view.mask.astype(np.int64))
        tree = self._all_stacks[1]
        return replace(tree, own=tree.own_of(view.values), values=view.values[tree.counters])


def whole_name(name: str) -> str:
    """A pattern for just this name. Dots stay, for legibility."""
    return "^" + re.sub(r"[][(){}*+?^$|\\]", r"\\\g<0>", name) + "$"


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
