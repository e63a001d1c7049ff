"""What a Profile, a View, Groups and a Tree print."""

from functools import singledispatch
from typing import cast

import numpy as np

from mixedtrace.query.groups import Groups
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.profile import Profile
from mixedtrace.query.tables import column_name, columns_of, in_reading_order, tree_columns
from mixedtrace.query.tabular import Cell, Columns, Preview, Tabular
from mixedtrace.query.tree import Tree
from mixedtrace.query.view import View
from mixedtrace.selection import MAIN_METRICS, METRICS, Selection, count_metric
from mixedtrace.symbols.search import file_name
from mixedtrace.units import size

_GROUPS = 10
_FRAMES = 20


def _figure(value: Cell, unit: str | None) -> str:
    return size(cast(int, value)) if unit == "bytes" else f"{value:,}"


def _names(columns: Columns) -> list[str]:
    names = [str(name) for name in columns["name"]]
    if "file" not in columns:
        return names
    places = zip(names, columns["file"], columns["line"], strict=True)
    return [f"{name} {file_name(str(path))}:{line}" if path else name for name, path, line in places]


def _more(count: int) -> list[str]:
    return [f"… and {count:,} more; rows() has them all"] if count else []


def _subject(view: View) -> str:
    """Such as `App.dll (1234) at exit, heap=native`."""
    moment = moment_labels(view.profile.moments).get(view.at.number) or f"{view.at.time / 1e6:.2f} s"
    selectors = [
        f"{name}={' '.join(value) if isinstance(value, tuple | list) else value}"
        for name, value in vars(view.selection).items()
        if name not in ("at", "metric") and value != getattr(Selection, name)
    ]
    return ", ".join([f"{view.profile.process_name} at {moment}", *selectors])


def _figures(view: View, columns: Columns, metrics: list[str]) -> dict[str, list[str]]:
    """The first metric is the view's, and is followed by its margin if it is an estimate."""
    found = {}
    for metric in metrics:
        name = column_name(metric)
        found[name] = [_figure(value, METRICS[metric]) for value in columns[name]]
        if any(columns["margin"]):
            found.setdefault("margin", [f"±{_figure(value, view.unit)}" for value in columns["margin"]])
    return found


def _table(title: str, cells: dict[str, list[str]], notes: list[str]) -> Preview:
    return Preview(title, list(cells), [list(row) for row in zip(*cells.values(), strict=True)], notes)


def _warnings(profile: Profile) -> list[str]:
    return [f"! {warning}" for warning in profile.warnings()]


@singledispatch
def preview_of(result: Tabular) -> Preview:
    raise NotImplementedError


@preview_of.register
def _heaps(profile: Profile) -> Preview:
    view, columns = profile.select(), columns_of(profile, None)
    cells = _figures(view, columns, list(MAIN_METRICS)) | {"heap": list(map(str, columns["heap"]))}
    return _table(f"Profile of {_subject(view)}, from {profile.trace.path}", cells, _warnings(profile))


@preview_of.register
def _sites(view: View) -> Preview:
    return _groups(view.group("site"), "View")


@preview_of.register
def _groups(groups: Groups, kind: str = "Groups") -> Preview:
    view, metric = groups.view, groups.view.selection.metric
    count = int(np.count_nonzero(groups.total(view.values)))
    shown = min(count, _GROUPS)
    columns = columns_of(groups, shown)
    beside = [name for name in [count_metric(metric)] if column_name(name) in columns]
    cells = _figures(view, columns, [metric, *beside])
    if "total" in columns:
        cells = {"total": [_figure(value, view.unit) for value in columns["total"]]} | cells
    whole = _figure(int(groups.own(view.values).sum()), view.unit)
    title = f"{kind} of {_subject(view)}: {whole} {metric}"
    return _table(title, cells | {groups.by: _names(columns)}, _more(count - shown) + _warnings(view.profile))


@preview_of.register
def _frames(tree: Tree) -> Preview:
    # The middle of an unbranched chain is left out, so that deep stacks still show where they end.
    only_calls_one = (np.bincount(tree.parent[1:], minlength=len(tree)) == 1) & (tree.own == 0)
    only_calls_one[0] = False
    is_skipped = only_calls_one & only_calls_one[tree.parent]
    is_skipped[tree.parent[1:][~only_calls_one[1:]]] = False
    if len(tree) <= _FRAMES + 1:
        is_skipped[:] = False
    rows = in_reading_order(tree, np.flatnonzero(~is_skipped)[1:], _FRAMES)
    columns = tree_columns(tree, rows)
    indents = tree.path_sums((~is_skipped).astype(np.int64))[rows] - 2
    names = [
        "  " * indent + "… " * bool(is_skipped[tree.parent[row]]) + name
        for row, indent, name in zip(rows, indents, _names(columns), strict=True)
    ]
    cells = {
        "total": [_figure(value, tree.unit) for value in columns["total"]],
        "own": [_figure(value, tree.unit) if value else "" for value in columns["own"]],
        "frame": names,
    }
    title = f"{'Inverted tree' if tree.upright else 'Tree'} of {_figure(int(tree.total[0]), tree.unit)}"
    return _table(title, cells, _more(len(tree) - 1 - len(rows)))
