"""`top`: a ranking of stacks, sites, endpoints, functions, types or any other grouping."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from mixedtrace.arrays import largest
from mixedtrace.query import View
from mixedtrace.query.blame import blame, handler_lines
from mixedtrace.query.groups import neighbours
from mixedtrace.query.series import own_peaks
from mixedtrace.reports import figures
from mixedtrace.reports.common import MainMetrics, Scope, describe, title
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import RankedRow, describe_frames, show_ranking
from mixedtrace.selection import METRICS

_COLUMNS = ("live", "live-count", "unconfirmed", "allocated", "allocations", "peak", "temporary", "resident")
_PEAK_CANDIDATES = 200  # Beyond those shown; the ranking by a sum of peaks is only a first guess.


class TopRow(RankedRow, MainMetrics):
    """It also has a key for the view's metric and for the one sorted by; `_figure` reads any of them."""

    value: int
    margin: int
    total: int  # With what it called, for a function or module.
    age: float | None  # Seconds.
    own_peak: int
    own_peak_count: int
    resident: int


class TopDocument(Scope):
    by: str
    sort: str
    whole: int  # Gains and losses together; shares are of this.
    rows: list[TopRow]


def build(
    view: View, by: str, sort: str | None, top: int, callers: str | None = None, callees: str | None = None
) -> TopDocument:
    metric, function = view.selection.metric, callers or callees
    sort = sort or metric
    if function:
        groups = neighbours(view, view.tree(values=view.mask.astype(np.int64)), function, callers is not None)
        by = f"{'callers' if callers else 'callees'} of {function}"
    else:
        groups = view.group(by)

    columns = {name: groups.own(view.column(name)) for name in {*_COLUMNS, metric, sort} & set(METRICS)}
    columns["total"] = groups.total(view.values)
    aged, ages = map(groups.own, view.ages())
    columns["age"] = np.where(aged > 0, np.maximum(ages // np.maximum(aged, 1), 1), 0)
    chosen = largest(columns[sort], top + (_PEAK_CANDIDATES if sort.startswith("own-peak") else 0))
    for name, peaks in zip(("own-peak", "own-peak-count"), own_peaks(view, groups, chosen), strict=True):
        columns.setdefault(name, np.zeros(groups.size, np.int64))[chosen] = peaks
    chosen = chosen[largest(columns[sort][chosen], top)]

    variance = np.bincount(groups.group, view.variance()[groups.counters], groups.size)
    rows = []
    for group in chosen.tolist():
        # Which metrics a row has depends on the options, so their keys cannot be written out.
        metrics = {name.replace("-", "_"): int(columns[name][group]) for name in sorted(columns)}
        row = cast(TopRow, {"name": groups.name(group), **metrics})
        row["value"] = int(columns[metric][group])
        row["margin"] = view.margin(variance[group])
        row["age"] = int(columns["age"][group]) / 1000 if aged[group] > 0 else None
        if by == "stack" and groups.tree:
            row["frames"] = describe_frames(groups.tree, group)
        elif by == "site":
            found = blame(
                view.profile, groups.members(group), view.column(sort if sort in METRICS else metric)
            )
            row["lines"], row["package"] = [line.document() for line in found.lines], found.package
        elif by == "endpoint":
            row["lines"] = [line.document() for line in handler_lines(view.profile, groups.members(group))]
        rows.append(row)
    return {**describe(view), "by": by, "sort": sort, "whole": int(np.abs(view.values).sum()), "rows": rows}


def _figure(row: TopRow, metric: str) -> int:
    return cast(Mapping[str, int], row)[metric.replace("-", "_")]


def show(document: TopDocument, screen: Screen, depth: int) -> None:
    screen.header(document, title(document))
    if not document["rows"]:
        return
    screen.line()
    wide = screen.width >= (150 if document["by"] == "endpoint" else 120)  # A handler needs its line.
    headers, cells = _cells(document, wide=document["by"] == "stack" or wide)
    show_ranking(document["by"], headers, cells, document["rows"], screen, depth)


def _cells(document: TopDocument, wide: bool) -> tuple[list[str], list[list[str]]]:
    metric, sort, unit = document["metric"], document["sort"], document["unit"]
    has_total = document["by"] in ("function", "module")
    extra = ["live", "live-count", "own-peak", "own-peak-count"] if wide or "live" in metric else []
    if not wide:
        extra = extra[: 2 if has_total else 3]
    if metric == "allocated":
        extra.insert(0, "allocations")
    if document["heap"] == "mapped":
        extra.insert(0, "resident")
    extra = [name for name in dict.fromkeys([*extra, sort]) if name != metric and name in METRICS]
    labels = {"live-count": "count" if "live" in metric else "live count", "own-peak-count": "its count"}
    headers = ["self" if has_total else metric, "", "", "total", "", "unconfirmed"]
    headers += [*(labels.get(name, name).replace("-", " ") for name in extra), "age"]
    shows_age = sort == "age" or wide or ("live" in metric and not has_total)
    cells = [
        [
            figures.amount(row["value"], unit),
            figures.margin(row["margin"], row["value"]),
            figures.share(row["value"], document["whole"]),
            figures.amount(row["total"], unit) if has_total else "",
            figures.share(row["total"], document["whole"]) if has_total else "",
            figures.size(row["unconfirmed"]) if metric == "live" and row["unconfirmed"] else "",
            *(figures.amount(_figure(row, name), METRICS[name]) for name in extra),
            figures.duration(row["age"]) if shows_age and row["age"] is not None else "",
        ]
        for row in document["rows"]
    ]
    return headers, cells
