"""Everything that the page shows, as plain data for its scripts."""

from dataclasses import replace

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.page.data import (
    ComparedGraph,
    Comparison,
    Finding,
    Page,
    Reading,
    Resident,
    TimedGraph,
    Timeline,
)
from mixedtrace.page.graphs import Graph, changes, importance
from mixedtrace.query import View
from mixedtrace.query.compare import joint_tree
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.resident import PARTS, split_resident
from mixedtrace.query.series import heap_series, spread
from mixedtrace.reports.common import describe, describe_moment, quoted_path
from mixedtrace.reports.findings import findings
from mixedtrace.reports.findings import screen as wording
from mixedtrace.reports.names import brief
from mixedtrace.selection import MAIN_METRICS, METRICS
from mixedtrace.symbols import Symbol

_TIMED = ("live", "live-count", "allocated", "allocations", "temporary")
_DIRECTIONS = {"upright": False, "inverted": True}
_MOST_PLOTTED = 1500
_MOST_STOPS = 100
_MOST_MARKS = 40
_MOST_SPLITS = 12
_MOST_CHANGES = 700_000


def build(asked: View, baseline: View | None = None) -> Page:
    """The page can switch heaps and pick times itself, so those selectors only set where it starts."""
    view = asked.select(heap="all", since=None if asked.is_change else asked.selection.since)
    metrics = list(dict.fromkeys((*MAIN_METRICS, asked.selection.metric)))
    symbols: dict[Symbol, int] = {}
    graphs, stops = _graphs(view, metrics, _landmarks(asked), symbols)
    comparison = _comparison(baseline, asked, metrics, symbols) if baseline else None
    is_users = view.profile.symbols.is_users
    page: Page = {
        "graphs": graphs,
        "comparison": comparison,
        "findings": _findings(asked),
        "stops": [describe_moment(view, view.profile.moments[number]) for number in stops.tolist()],
        "home": int(np.searchsorted(stops, view.at.number)),
        "since": int(np.searchsorted(stops, asked.since.number)) if asked.since and asked.is_change else None,
        "timeline": _timeline(view, stops),
        "resident": _resident(view, stops),
        "metrics": {metric: METRICS[metric] for metric in metrics},
        "heaps": asked.selection.heaps,
        "runtime": view.profile.trace.properties.get("runtime_version"),
        "symbols": [(*symbol, brief(symbol.name), is_users(symbol)) for symbol in symbols],
        "about": {**describe(view), "trace": view.profile.trace.path.name},
    }
    if baseline:
        page["about"]["warnings"] += [f"Baseline: {warning}" for warning in baseline.profile.warnings()]
    return page


def _findings(view: View) -> list[Finding]:
    """A page is made to be passed on, so it names the trace without its folder."""
    path = view.profile.trace.path
    return [
        {
            "heading": wording.heading(finding),
            "site": wording.site_text(finding).plain,
            "explanation": wording.explanation(finding),
            "command": finding["command"].replace(quoted_path(str(path)), quoted_path(path.name)),
        }
        for finding in findings(view)
    ]


def _landmarks(view: View) -> Ints:
    """The moments that the user must be able to pick."""
    first, moments = view.reset.number if view.reset else 0, view.profile.moments
    marks = np.array([number for number in moment_labels(moments) if number >= first])
    since = view.since.number if view.since and view.is_change else first
    return np.union1d(spread(marks, _MOST_MARKS), [first, since, view.at.number, len(moments) - 1])


def _graphs(
    view: View, metrics: list[str], landmarks: Ints, symbols: dict[Symbol, int]
) -> tuple[dict[str, TimedGraph], Ints]:
    """Also gives the *stops*: the moments at which the graphs have figures."""
    heap, end = view.profile.trace.counters["heap"], view.select(at="end")
    columns = [view.column(metric) for metric in metrics]
    # After a later reset, the view of the end has none of this view's counters.
    weights = importance([*columns, view.column("own-peak"), end.column("allocated")], heap)
    tree = view.tree(values=weights * view.mask)
    graphs = {name: Graph.of(tree, heap, inverted) for name, inverted in _DIRECTIONS.items()}

    stops = np.union1d(landmarks, spread(np.arange(landmarks[0], landmarks[-1] + 1), _MOST_STOPS))
    histories = {(name, m): graph.history(view, m, stops) for name, graph in graphs.items() for m in _TIMED}
    while sum(np.count_nonzero(np.diff(history)) for history in histories.values()) > _MOST_CHANGES:
        kept = np.isin(stops, landmarks) | (np.arange(len(stops)) % 3 != 1)
        if kept.all():
            break
        stops, histories = stops[kept], {key: history[:, kept] for key, history in histories.items()}
    documents: dict[str, TimedGraph] = {
        name: {
            **graph.document(symbols),
            "columns": dict(zip(metrics, map(graph.sums, columns), strict=True)),
            "linesOf": dict(zip(metrics, map(graph.lines_of, columns), strict=True)),
            "changes": {metric: changes(histories[name, metric]) for metric in _TIMED},
        }
        for name, graph in graphs.items()
    }
    return documents, stops


def _comparison(old: View, new: View, metrics: list[str], symbols: dict[Symbol, int]) -> Comparison:
    views = old.select(heap="all"), new.select(heap="all")
    counters = [np.flatnonzero(view.mask) for view in views]
    sides = list(zip(views, counters, strict=True))
    heap = np.concatenate([view.profile.trace.counters["heap"][members] for view, members in sides])
    is_new = np.arange(len(heap)) >= len(counters[0])
    columns = {m: np.concatenate([view.column(m)[members] for view, members in sides]) for m in metrics}
    tree = joint_tree(*views, *counters)
    tree = replace(tree, own=tree.own_of(importance(list(columns.values()), heap)))
    graphs: dict[str, ComparedGraph] = {}
    for name, inverted in _DIRECTIONS.items():
        graph = Graph.of(tree, heap, inverted)
        graphs[name] = {
            **graph.document(symbols),
            "columns": {metric: graph.sums(column * is_new) for metric, column in columns.items()},
            "baseline": {metric: graph.sums(column * ~is_new) for metric, column in columns.items()},
        }
    return {"name": old.profile.trace.path.name, "graphs": graphs}


def _timeline(view: View, stops: Ints) -> Timeline:
    trace = view.profile.trace
    lines = {"rss": trace.gauge_series("rss"), **heap_series(view)}
    lines["confirmed"] = heap_series(view, "confirmed")["managed"]
    span = np.arange(stops[0], stops[-1] + 1)
    highest = [span[np.argmax(line[span])] for line in lines.values()]
    plotted = np.unique(np.concatenate((spread(span, _MOST_PLOTTED), stops, highest)))
    return {
        "time": [trace.moments[number].time / 1e6 for number in plotted.tolist()],
        "series": {name: line[plotted].tolist() for name, line in lines.items()},
        "stops": np.searchsorted(plotted, stops).tolist(),
    }


def _resident(view: View, stops: Ints) -> Resident:
    profile = view.profile
    highest = stops[np.argmax(profile.trace.gauge_series("rss")[stops])]
    wanted = np.union1d(spread(stops, _MOST_SPLITS), [view.at.number, highest])
    splits = (split_resident(profile, profile.moments[number]) for number in wanted.tolist())
    by_moment = {split.moment: split.parts for split in splits if split}
    readings: list[Reading] = [
        {**describe_moment(view, moment), "parts": parts} for moment, parts in by_moment.items()
    ]
    return {"meanings": PARTS, "readings": readings}
