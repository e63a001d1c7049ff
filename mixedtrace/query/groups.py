"""Sorts counters into named groups: by any of `GROUPINGS`, such as site or type."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct, sum_by, zeros
from mixedtrace.errors import UsageError
from mixedtrace.query.forest import nearest
from mixedtrace.query.patterns import choose
from mixedtrace.query.tabular import Tabular
from mixedtrace.query.tree import Tree
from mixedtrace.selection import GROUPINGS
from mixedtrace.symbols import Category

if TYPE_CHECKING:
    from mixedtrace.query.profile import Profile
    from mixedtrace.query.view import View


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Tabular):
    """Groups are numbered: by symbol for site, endpoint, function and type; by row of `tree` for stack."""

    view: "View"
    by: str
    size: int
    name: Callable[[int], str]
    counters: Ints
    group: Ints  # The group of each of `counters`.
    tree: Tree | None = None
    row_group: Ints | None = None  # For functions and modules: the group of each row of `tree`.

    def own(self, values: Ints) -> Ints:
        """Adds up, for each group, an array with an element for each counter."""
        return sum_by(self.group, values[self.counters], self.size)

    def total(self, values: Ints) -> Ints:
        """Like `own`, but a function or module also has what it called."""
        if self.tree is None or self.row_group is None:
            return self.own(values)
        total = self.tree.accumulate(self.tree.own_of(values))
        return sum_by(self.row_group[self._outermost], total[self._outermost], self.size)

    def members(self, group: int) -> Ints:
        found: Ints = self.counters[self.group == group]
        return found

    @cached_property
    def _outermost(self) -> Mask:
        assert self.tree is not None and self.row_group is not None
        found = self.tree.outermost(self.row_group)
        found[0] = False
        return found


def group_counters(view: "View", counters: Ints, by: str) -> Groups:
    profile, groups = view.profile, partial(Groups, view, by)
    symbols, stacks = profile.symbols, profile.stacks
    if symbols_of := {"site": stacks.sites, "endpoint": stacks.endpoints, "type": stacks.details}.get(by):
        group = symbols_of(counters)
        return groups(len(symbols), lambda number: _bare_name(profile, number), counters, group)
    if by in ("thread", "label", "process"):
        return _by_context(view, counters, by)
    if by not in GROUPINGS:
        raise UsageError(f"cannot group by {by!r}; choose from {', '.join(GROUPINGS)}")

    forest = stacks.forest(counters, fold=True, leaves=by == "stack")
    tree = Tree.build(symbols, forest, counters, view.values, view.unit)
    if by == "stack":
        return groups(len(tree), lambda row: ";".join(tree.stack(row)), counters, tree.counter_row, tree)
    if by == "function":
        group = tree.symbol[tree.counter_row]
        return groups(len(symbols), lambda number: symbols[number].name, counters, group, tree, tree.symbol)
    numbers = {"<all>": 0}
    of_symbol = zeros(len(symbols))
    for number in distinct(tree.symbol, len(symbols)).tolist():
        of_symbol[number] = numbers.setdefault(symbols[number].module or symbols[number].name, len(numbers))
    row_group = of_symbol[tree.symbol]
    return groups(
        len(numbers), list(numbers).__getitem__, counters, row_group[tree.counter_row], tree, row_group
    )


def neighbours(view: "View", tree: Tree, pattern: str, callers: bool) -> Groups:
    """Groups the stacks through a function by its caller or its callee. Recursion counts once."""
    symbols = tree.symbols
    present = distinct(tree.symbol[1:], len(symbols)).tolist()
    names = choose("function", [pattern], (symbols[number].name for number in present))
    matched = np.isin(tree.symbol, [number for number in present if symbols[number].name in names])
    if callers:
        entry = nearest(tree.parent, matched & tree.outermost(matched.astype(np.int64)))[tree.counter_row]
        group = np.where(tree.parent[entry] > 0, tree.symbol[tree.parent[entry]], 0)
    else:
        entry = nearest(tree.parent, matched | matched[tree.parent])[tree.counter_row]
        group = np.where(matched[entry], 0, tree.symbol[entry])
    nobody = "<no caller>" if callers else "<itself>"
    through = entry > 0
    by, counters = "caller" if callers else "callee", tree.counters[through]
    return Groups(
        view, by, len(symbols), lambda n: symbols[n].name if n else nobody, counters, group[through]
    )


def _bare_name(profile: "Profile", number: int) -> str:
    symbol = profile.symbols[number]
    return symbol.name[1:-1] if symbol.category == Category.TYPE else symbol.name


def _by_context(view: "View", counters: Ints, column: str) -> Groups:
    profile = view.profile
    unnamed = profile.process_name if column == "process" else f"<no {column}>"
    numbers: dict[str, int] = {}
    of_context = [numbers.setdefault(name or unnamed, len(numbers)) for name in profile.context_names(column)]
    group = np.array(of_context)[profile.trace.counters["context"][counters]]
    return Groups(view, column, len(numbers), list(numbers).__getitem__, counters, group)
