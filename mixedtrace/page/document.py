"""Everything that the page shows, as plain data for its scripts."""

import shlex

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.page import data
from mixedtrace.page.history import history
from mixedtrace.page.holders import holders_section
from mixedtrace.page.packing import pack_changes
from mixedtrace.page.sections import gc_section, leaks_section
from mixedtrace.page.stacks import Cells, StackWriter
from mixedtrace.query import View
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.metrics import EXTREMES
from mixedtrace.query.resident import PARTS, split_resident
from mixedtrace.query.series import heap_series, spread
from mixedtrace.reports import figures, summary
from mixedtrace.reports.common import describe, describe_moment, moment_text, quoted_path
from mixedtrace.reports.findings import findings as find
from mixedtrace.reports.findings import screen as wording
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.retention.stand_in import with_stacks
from mixedtrace.selection import MAIN_METRICS, METRICS, bytes_metric

_ROOM = 3_800_000  # Bytes of the page for stacks and their figures. Names and scripts come on top.
_MOST_PLOTTED = 1500
_MOST_SPLITS = 12
_LITTLE = 0.1  # Of what a heap once held.


def build(asked: View, baseline: View | None = None, may_choose: bool = False) -> data.Page:
    """The page can switch heaps, metrics and times itself, so those selectors only set where it starts.

    With `may_choose`, it starts where the memory is, even if that is not live at the end.
    """
    is_snapshot = is_heap_snapshot(asked.profile.trace)
    findings = find(asked)
    sections = [] if is_snapshot else [leaks_section(asked), gc_section(asked)]
    stacked = with_stacks(asked.profile)
    sections.append(holders_section(asked, stacked if is_snapshot else None))
    opening, note = _opening(asked, findings) if may_choose else (asked, "")

    worded = [_finding(found, asked) for found in findings]
    shown = [asked.selection.metric, opening.selection.metric]
    if not baseline:  # An earlier version's trace lacks some metrics.
        shown += [found["stacks"]["metric"] for found in worded if found["stacks"]]
    metrics = list(dict.fromkeys([*(("live", "live-count") if is_snapshot else MAIN_METRICS), *shown]))
    untimed = [metric for metric in metrics if bytes_metric(metric) in EXTREMES]

    view = stacked.select(
        asked.selection, heap="all", since=None if asked.is_change else asked.selection.since
    )
    writer = StackWriter()
    cells = writer.add(view)
    old = _baseline(baseline, writer, metrics) if baseline else None
    since = asked.since.number if asked.since and asked.is_change else None
    needed = [view.at.number, opening.at.number, *([] if since is None else [since])]
    timed = [metric for metric in metrics if metric not in untimed]
    stops = history(view, cells, timed, needed, _ROOM - writer.packed_size)
    moments = list(stops)

    about = describe(view)
    about["trace"] = view.profile.trace.path.name
    if baseline:
        about["warnings"] += [f"Baseline: {warning}" for warning in baseline.profile.warnings()]
    for side, name in ((view, "This trace"), (baseline, "The baseline")):
        if side and side.sampled:
            about["warnings"].append(f"{name} is sampled, so its figures are estimates. ± is a 95% margin.")
    return {
        "about": about,
        "runtime": view.profile.trace.properties.get("runtime_version"),
        "isSnapshot": is_snapshot,
        "findings": worded,
        "sections": [section for section in sections if section],
        "stacks": writer.document(),
        "stops": list(stops.values()),
        "home": moments.index(view.at.number),
        "untimed": _figures(view, cells, untimed),
        "baseline": old,
        "metrics": {metric: METRICS[metric] for metric in metrics},
        "start": {
            "heap": opening.selection.heap or "",
            "metric": opening.selection.metric,
            "at": moments.index(opening.at.number),
            "since": None if since is None else moments.index(since),
            "note": note,
        },
        "timeline": _timeline(view, np.array(moments)),
        "resident": _resident(view, np.array(moments)),
    }


def _opening(view: View, findings: list[FindingDocument]) -> tuple[View, str]:
    """What `report` leads with, and why that is not simply what is live."""
    if view.selection.heap is None and any(found["heap"] == "mapped" for found in findings[:1]):
        return view.select(heap="mapped"), "The first finding is about mapped memory, so that is shown."
    at = moment_text(describe_moment(view, view.at))
    own = int(view.values[~view.profile.stacks.by_runtime(np.arange(len(view.mask)))].sum())
    lack = f"The program has only {figures.size(own)} live at {at}"
    released = [found for heap in view.selection.heaps if (found := summary.released(view, heap, 1))]
    most = max(released, key=lambda found: found["total"], default=None)
    if most and own < most["total"] * _LITTLE:
        if most["basis"] == "closing":
            return view.select(at="closing"), f"{lack}, so this is the heap just before the last GC."
        return view.select(metric=most["basis"]), f"{lack}, so this is the heap at its largest."
    if not view.total and (allocated := view.select(metric="allocated")).total:
        return (
            allocated,
            f"Nothing is live at {at}, so this is all that was allocated.",
        )
    return view, ""


def _finding(found: FindingDocument, view: View) -> data.Finding:
    """A page is made to be passed on, so it names the trace without its folder."""
    path = view.profile.trace.path
    options = dict(word.partition("=")[::2] for word in shlex.split(found["command"]))
    metric = options.get("--metric", "allocated" if found["pause"] else "live")
    stacks: data.FoundSite | None = None
    if (site := found["site"]) and not is_heap_snapshot(view.profile.trace):
        stacks = {
            "name": site["name"],
            "heap": found["heap"] or "",
            "metric": metric,
            "bytes": found["bytes"],
        }
    return {
        "heading": wording.heading(found),
        "site": wording.site_text(found).plain,
        "evidence": found["evidence"],
        "cure": found["cure"],
        "command": found["command"].replace(quoted_path(str(path)), quoted_path(path.name)),
        "stacks": stacks,
    }


def _baseline(asked: View, writer: StackWriter, metrics: list[str]) -> data.Baseline:
    view = with_stacks(asked.profile).select(asked.selection, heap="all")
    return {"name": view.profile.trace.path.name, "figures": _figures(view, writer.add(view), metrics)}


def _figures(view: View, cells: Cells, metrics: list[str]) -> data.Changes:
    amounts = np.zeros((cells.size, len(metrics)), np.int64)
    for column, metric in enumerate(metrics):
        amounts[:, column] = cells.sums(view.column(metric))
    return pack_changes(metrics, amounts, cells.first)


def _timeline(view: View, stops: Ints) -> data.Timeline:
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


def _resident(view: View, stops: Ints) -> data.Resident:
    profile = view.profile
    highest = stops[np.argmax(profile.trace.gauge_series("rss")[stops])]
    wanted = np.union1d(spread(stops, _MOST_SPLITS), [view.at.number, highest])
    splits = (split_resident(profile, profile.moments[number]) for number in wanted.tolist())
    by_moment = {split.moment: split.parts for split in splits if split}
    readings: list[data.Reading] = [
        {**describe_moment(view, moment), "parts": parts} for moment, parts in by_moment.items()
    ]
    return {"meanings": PARTS, "readings": readings}
