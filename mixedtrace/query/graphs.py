"""Finds the moments that have a heap graph, without reading any graph."""

from typing import NamedTuple

from mixedtrace.errors import MixedtraceError
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.view import View
from mixedtrace.trace import Moment, Trace


class GraphPlace(NamedTuple):
    moment: Moment  # The snapshot or exit that it was taken for.
    closing_moment: int  # The number of the moment that closes its rows in the file.
    objects: int
    references: int
    waiting_for_finalizer: int


def is_heap_snapshot(trace: Trace) -> bool:
    """Whether it holds one heap graph and no allocation stacks."""
    return trace.properties.get("snapshot") == "1"


def is_filtered(view: View) -> bool:
    """Whether it picks objects by their allocation or their generation."""
    selection = view.selection
    return any(
        (
            view.since,
            selection.thread,
            selection.label,
            selection.focus,
            selection.ignore,
            selection.generation,
        )
    )


def graph_moments(trace: Trace) -> list[GraphPlace]:
    places = []
    for rows, closing_moments in trace.batches("graphs"):
        counts = (rows[column].tolist() for column in GraphPlace._fields[2:])
        for closing_moment, *totals in zip(closing_moments.tolist(), *counts, strict=True):
            later = (trace.moments[number] for number in range(closing_moment, len(trace.moments)))
            moment = next((m for m in later if m.kind in ("snapshot", "exit")), trace.moments[closing_moment])
            places.append(GraphPlace(moment, closing_moment, *totals))
    return places


def find_graph(view: View) -> GraphPlace:
    """The graph of the view's moment. Unless a snapshot or the exit was named, an earlier one will do."""
    trace, at = view.profile.trace, view.at
    places = graph_moments(trace)
    earlier = [place for place in places if place.moment.number <= at.number]
    if view.selection.at is None and places:
        return (earlier or places)[-1]
    if earlier and (earlier[-1].moment == at or at.kind not in ("snapshot", "exit")):
        return earlier[-1]
    reason = "graphs are taken at snapshots and at an orderly exit of .NET"
    if lost := trace.gauges(len(trace.moments) - 1).get("lost.heap_graphs"):
        reason = f"{lost} could not be written, as happens when they do not fit in half of --max-file"
        reason = dict(trace.notices).get("no-heap-graph", reason)
    elif trace.properties.get("heap_graph") != "1":
        reason = "record it with --heap-graph"
    if not places:
        raise MixedtraceError(f"{trace.path} holds no heap graph: {reason}")
    labels = moment_labels(trace.moments)
    known = ", ".join(labels.get(p.moment.number, f"moment:{p.moment.number}") for p in places[-12:])
    raise MixedtraceError(f"there is no heap graph at {view.selection.at}: {reason}; this trace has: {known}")
