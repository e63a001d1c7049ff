"""The columns that `rows()` and the data frames have, for a Profile, a View, Groups and a Tree."""

from collections.abc import Iterator, Sequence
from functools import singledispatch

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query.blame import blame
from mixedtrace.query.groups import Groups
from mixedtrace.query.lines import row_lines
from mixedtrace.query.profile import Profile
from mixedtrace.query.tabular import Columns, Tabular
from mixedtrace.query.tree import Tree
from mixedtrace.query.view import View
from mixedtrace.selection import MAIN_METRICS
from mixedtrace.symbols.line import Line


def column_name(metric: str) -> str:
    return metric.replace("-", "_")


@singledispatch
def columns_of(result: Tabular, top: int | None) -> Columns:
    raise NotImplementedError


@columns_of.register
def _heaps(profile: Profile, top: int | None) -> Columns:
    views = [profile.select(heap=heap) for heap in ("managed", "native", "mapped")]
    views = [view for view in views if any(view.column(metric).any() for metric in MAIN_METRICS)][:top]
    return {
        "heap": [view.selection.heap for view in views],
        **{column_name(name): [int(view.column(name).sum()) for view in views] for name in MAIN_METRICS},
        "margin": [view.margin(view.variance().sum()) for view in views],
    }


@columns_of.register
def _sites(view: View, top: int | None) -> Columns:
    return _groups(view.group("site"), top)


@columns_of.register
def _groups(groups: Groups, top: int | None) -> Columns:
    view = groups.view
    metrics = dict.fromkeys((view.selection.metric, *MAIN_METRICS))
    figures = {column_name(metric): groups.own(view.column(metric)) for metric in metrics}
    rank = groups.total(view.values)
    if groups.row_group is not None:
        figures["total"] = rank
    # A group with nothing of the view's metric is a row too, so that every column adds up.
    present = np.flatnonzero(np.any(list(figures.values()), axis=0))
    chosen = present[np.argsort(-np.abs(rank[present]), kind="stable")[:top]]
    variance = np.bincount(groups.group, view.variance()[groups.counters], groups.size)
    return {
        "name": [groups.name(group) for group in chosen.tolist()],
        **(_places(list(_site_lines(groups, chosen))) if groups.by == "site" else {}),
        **{name: values[chosen].tolist() for name, values in figures.items()},
        "margin": [view.margin(value) for value in variance[chosen]],
    }


def _site_lines(groups: Groups, chosen: Ints) -> Iterator[list[Line]]:
    view, order = groups.view, np.argsort(groups.group, kind="stable")
    starts, ends = np.searchsorted(groups.group[order], (chosen, chosen + 1))
    for start, end in zip(starts, ends, strict=True):
        members = groups.counters[order[start:end]]
        weights = view.values if view.values[members].any() else view.column("allocated")
        yield blame(view.profile, members, weights).lines


def _places(lines: Sequence[Sequence[Line]]) -> Columns:
    """For each row, the line with the most memory."""
    return {
        "file": [found[0].path if found else None for found in lines],
        "line": [found[0].number if found else None for found in lines],
    }


@columns_of.register
def _frames(tree: Tree, top: int | None) -> Columns:
    return tree_columns(tree, in_reading_order(tree, np.arange(len(tree)), top))


def in_reading_order(tree: Tree, rows: Ints, top: int | None) -> Ints:
    """The `top` largest of `rows`, each before its callees, and the larger of two siblings first."""
    # Gains and losses must not cancel out, or a row could be chosen without its callers.
    weight = tree.accumulate(np.abs(tree.own))
    rows = rows[np.argsort(-weight[rows], kind="stable")[:top]]
    _, size = tree.preorder
    order = np.lexsort((-weight[1:], tree.parent[1:])) + 1
    before = np.cumsum(size[order]) - size[order]
    step = np.zeros(len(tree), np.int64)
    step[order] = before - before[np.searchsorted(tree.parent[order], tree.parent[order])] + 1
    return rows[np.argsort(tree.path_sums(step)[rows])]


def tree_columns(tree: Tree, rows: Ints) -> Columns:
    symbols = [tree[row] for row in rows]
    return {
        "row": rows.tolist(),
        "parent": tree.parent[rows].tolist(),
        "depth": tree.depth[rows].tolist(),
        "name": [symbol.name for symbol in symbols],
        "category": [symbol.category.value for symbol in symbols],
        **_places(row_lines(tree, rows)),
        "own": tree.own[rows].tolist(),
        "total": tree.total[rows].tolist(),
    }
