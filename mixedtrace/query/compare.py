"""Lines up two views by name. They can come from different traces."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Floats, Ints, sum_by
from mixedtrace.query.stacks import Forest
from mixedtrace.query.tree import Tree
from mixedtrace.query.view import View


class Comparison(NamedTuple):
    name: Callable[[int], str]
    old: dict[str, Ints]  # For each metric asked for, a value for each group.
    new: dict[str, Ints]
    variance: Floats  # Of each group's change in the first metric.
    tree: Tree | None  # By stack: both views in one tree, whose rows are the groups.


def compare(old: View, new: View, by: str, metrics: list[str]) -> Comparison:
    """Groups the counters that have a value in any of the metrics."""
    views = old, new
    present = [np.any([view.column(metric) for metric in metrics], axis=0).astype(np.int64) for view in views]
    counters = [np.flatnonzero(values) for values in present]
    if by == "stack":
        tree = joint_tree(old, new, *counters)
        groups, size = np.split(tree.counter_row, [len(counters[0])]), len(tree)
        name: Callable[[int], str] = lambda row: ";".join(tree.stack(row))  # noqa: E731
    else:
        numbers: dict[str, int] = {}
        groups = []
        for view, values in zip(views, present, strict=True):
            found = view.group(by, values)
            different, position = np.unique(found.group, return_inverse=True)
            joint = [numbers.setdefault(found.name(group), len(numbers)) for group in different.tolist()]
            groups.append(np.array(joint, np.int64)[position])
        name, size = list(numbers).__getitem__, len(numbers)
    sums = [
        {metric: sum_by(group, view.column(metric)[members], size) for metric in metrics}
        for view, members, group in zip(views, counters, groups, strict=True)
    ]
    variance = np.zeros(size)
    of_counters = change_variances(old, new, metrics[0], counters[1])
    for values, members, group in zip(of_counters, counters, groups, strict=True):
        variance += np.bincount(group, values[members], size)
    return Comparison(name, sums[0], sums[1], variance, tree if by == "stack" else None)


def change_variances(old: View, new: View, metric: str, new_counters: Ints) -> tuple[Floats, Floats]:
    """What each view's counters add to the variance of the change between them.

    Two moments of one recording share the samples that stayed live, and those cancel out.
    """
    if old.profile is not new.profile or old.reset != new.reset:
        return old.variance(metric), new.variance(metric)
    earlier, later = sorted((old, new), key=lambda view: view.at.number)
    variance = later.variance_from(earlier.at, metric)
    only_in_old = variance.copy()
    only_in_old[new_counters] = 0
    return only_in_old, variance - only_in_old


def joint_tree(old: View, new: View, old_counters: Ints, new_counters: Ints) -> Tree:
    """Its values are the changes. Only the new view's frames are kept for looking up."""
    before = old.profile.stacks.forest(old_counters, fold=True, leaves=True)
    after = new.profile.stacks.forest(new_counters, fold=True, leaves=True)
    symbols, old_symbols = new.profile.symbols, old.profile.symbols
    # A program keeps its methods' names when its assembly gets another.
    by_name = {symbols[number].name: number for number in range(len(symbols))}
    renamed = [old_symbols[number] for number in range(len(old_symbols))]
    numbers = np.array([n if (n := by_name.get(s.name)) is not None else symbols.intern(s) for s in renamed])
    canonical = np.array([by_name.get(symbols[number].name, number) for number in range(len(symbols))])

    def moved(nodes: Ints) -> Ints:
        return np.where(nodes > 0, nodes + len(after.parent) - 1, 0)

    forest = Forest(
        np.concatenate((after.parent, moved(before.parent[1:]))),
        np.concatenate((canonical[after.symbol], numbers[before.symbol[1:]])),
        np.concatenate((after.frame, before.frame[1:] * 0)),
        np.concatenate((moved(before.end), after.end)),
    )
    changes = np.concatenate((-old.values[old_counters], new.values[new_counters]))
    return replace(Tree.build(symbols, forest, np.arange(len(changes)), changes), values=None)
