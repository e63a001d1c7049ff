"""Rules for memory that waits for a finalizer."""

from collections.abc import Iterator

from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import holder_command

_LEAST_WAITING = 1000


def waiting(case: Case) -> Iterator[Finding]:
    place = case.graph_place
    if (
        not place
        or place.waiting_for_finalizer < _LEAST_WAITING
        or "managed" not in case.view.selection.heaps
    ):
        return
    size, kind, site = 0, None, None
    if case.graph:
        size, kind, by_counter = case.graph.queued()
        site = next((case.blame(counters, by_counter) for counters, _ in case.sites(by_counter, 1)), None)
    yield Finding(
        "finalizer",
        size,
        f"{figures.count(place.waiting_for_finalizer)} objects are waiting for finalization.",
        "Dispose them. If the queue grows from one snapshot to the next, a finalizer is blocked.",
        holder_command(case.view, kind),
        heap="managed",
        site=site,
    )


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
