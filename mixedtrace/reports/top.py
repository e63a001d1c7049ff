"""`top`: a ranking of stacks, functions, modules, types, threads, labels or processes."""

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.groups import neighbours
from mixedtrace.query.series import own_peaks
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe, title
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import describe_frames, show_ranking
from mixedtrace.selection import METRICS
from mixedtrace.symbols.line import LineDocument

_COLUMNS = ("live", "live-count", "unconfirmed", "allocated", "allocations", "peak", "temporary", "resident")
_PEAK_CANDIDATES = 200  # Beyond those shown; the ranking by a sum of peaks is only a first guess.


def build(
    view: View, by: str, sort: str | None, top: int, callers: str | None = None, callees: str | None = None
) -> Document:
    metric, function = view.selection.metric, callers or callees
    sort = sort or metric
    if function:
        groups = neighbours(view.tree(values=view.mask.astype(np.int64)), function, callers is not None)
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
    rows = [
        {
            "name": groups.name(group),
            "value": int(columns[metric][group]),
            "margin": view.margin(variance[group]),
        }
        | {name.replace("-", "_"): int(columns[name][group]) for name in sorted(columns)}
        | {"age": int(columns["age"][group]) / 1000 if aged[group] > 0 else None}
        | ({"frames": describe_frames(groups.tree, group)} if by == "stack" and groups.tree else {})
        | ({"lines": _site_lines(view, groups.members(group), sort)} if by == "site" else {})
        for group in chosen.tolist()
    ]
    return describe(view) | {"by": by, "sort": sort, "whole": int(np.abs(view.values).sum()), "rows": rows}


def _site_lines(view: View, counters: Ints, sort: str) -> list[LineDocument]:
    values = view.column(sort) if sort in METRICS else view.values
    return [line.document() for line in blame(view.profile, counters, values).lines]


def show(document: Document, screen: Screen, depth: int) -> None:
    screen.header(document, title(document))
    if not document["rows"]:
        return
    screen.line()
    headers, cells = _cells(document, wide=document["by"] == "stack" or screen.width >= 120)
    show_ranking(document["by"], headers, cells, document["rows"], screen, depth)


def _cells(document: Document, wide: bool) -> tuple[list[str], list[list[str]]]:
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
            *(figures.amount(row[name.replace("-", "_")], METRICS[name]) for name in extra),
            figures.duration(row["age"]) if shows_age and row["age"] is not None else "",
        ]
        for row in document["rows"]
    ]
    return headers, cells
