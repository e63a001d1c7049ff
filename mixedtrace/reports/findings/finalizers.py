"""Rules for memory that waits for a finalizer."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import holder_command

_LEAST_WAITING = 1000
_LEAST_BLOCKED = 100
_BLOCKED_SECONDS = 3


def waiting(case: Case) -> Iterator[Finding]:
    """Objects that only the finalizer queue keeps. Their counters get no finding as live or leaking."""
    if "managed" not in case.view.selection.heaps:
        return
    gauges, place, behind = case.gauges, case.graph_place, _seconds_behind(case)
    count = place.waiting_for_finalizer if place else gauges.get("finalizer.queued", 0)
    size = gauges.get("heap.finalizing", 0)
    if is_blocked := behind >= _BLOCKED_SECONDS and count >= _LEAST_BLOCKED:
        size = max(size, gauges.get("finalizer.bytes", 0))
    elif size < case.least() and not (place and count >= _LEAST_WAITING):
        return

    kind, running = None, None
    if case.graph:
        size, kind, by_counter = case.graph.queued()
        running = case.graph.running_finalizer()
    else:
        by_counter = _certain_part(case, size)
    evidence = "These objects were only waiting for finalization at the last full GC."
    if place:
        evidence = f"{figures.count(count)} objects are waiting for finalization."
    cure = "Dispose them, so that they need no finalizer."
    if is_blocked:
        evidence = (
            f"The finalizer thread is blocked or too slow: it has not emptied its queue for "
            f"{figures.duration(behind)}, and {'' if place else 'up to '}{figures.count(count)} objects wait."
        )
        cure = "Let no finalizer wait for a lock, a task or I/O."
    elif count >= _LEAST_WAITING and is_heap_snapshot(case.trace):
        cure += " If the queue grows from one snapshot to the next, a finalizer is blocked."
    yield Finding(
        "finalizer-blocked" if is_blocked else "finalizer",
        size,
        f"{evidence} The thread is in {running}." if running else evidence,
        cure,
        holder_command(case.view, kind),
        heap="managed",
        site=case.largest_site(by_counter),
        counters=case.mostly(by_counter),
        is_urgent=is_blocked,
    )


def _seconds_behind(case: Case) -> float:
    """The recorder's own GCs can hold the thread up, so it counts only up to the last ordinary moment."""
    trace, at = case.trace, case.view.at
    since = case.gauges.get("time.finalizer_behind", 0)
    times = [one.time for one in trace.moments[: at.number + 1] if one.kind in ("tick", "closing")]
    return (times[-1] - since) / 1e6 if since and times else 0


def _certain_part(case: Case, waiting: int) -> Ints:
    """Without a graph: the sites with over twice the bytes of all objects that do not wait, so most do."""
    view = case.view
    live = view.column("confirmed") * view.in_heap("managed")
    others = max(case.gauges.get("heap.objects", 0), int(live.sum())) - waiting
    part = np.zeros_like(live)
    for counters, _ in case.sites(live, max(2 * others, 1)):
        part[counters] = live[counters]
    return part


def undisposed(case: Case) -> Iterator[Finding]:
    view = case.view
    finalized = view.column("finalized") * ~case.by_runtime
    for counters, freed in case.sites(finalized, case.least()):
        # What passed through the finalizer matters only as far as it was in memory at once.
        size = min(freed, int(view.select(since=None).column("peak")[counters].sum()))
        if size >= case.least():
            yield Finding(
                "undisposed",
                size,
                f"Its native blocks stay until a finalizer frees them, {figures.size(freed)} so far.",
                "Dispose the object that owns them.",
                case.command("leaks"),
                heap="native",
                counters=counters,
                site=case.blame(counters, finalized),
            )
