"""Rules for memory that is large without growing: now, or at a peak."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.reports import figures
from mixedtrace.reports.common import Blamed
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.habits import cure_for_holder, usual_cure
from mixedtrace.reports.holder_advice import holder_command, snapshot_command

if TYPE_CHECKING:
    from mixedtrace.retention.holders import HolderDocument

CONTENTS = {"managed": "objects", "native": "native blocks", "mapped": "mappings"}
_CURES = {
    "managed": "Keep fewer, or let go of them sooner.",
    "native": "If they are not needed, free them or dispose their owner.",
    "mapped": "Map less at a time, and unmap it or dispose its view after use.",
}
_MOST_HOLDERS = 3


def live(case: Case) -> Iterator[Finding]:
    if is_heap_snapshot(case.trace):
        yield from _largest_holders(case)
        return
    view = case.view
    for heap in view.selection.heaps:
        # Addresses cost nothing until they are touched.
        values = view.column("resident" if heap == "mapped" else "live") * (
            view.in_heap(heap) & ~case.has_own_rule
        )
        large = [counters for counters, _ in case.sites(values, case.least())]
        is_spread = not large and values.sum() >= case.least(32 * MB, 0.25)
        for counters in [np.flatnonzero(values)] if is_spread else large:
            size, site = int(values[counters].sum()), None if is_spread else case.blame(counters, values)
            if view.column("unconfirmed")[counters].sum() * 2 <= size:
                yield _live(case, heap, counters, size, site)
            elif size >= case.least(50 * MB):  # Any program has some garbage between GCs.
                yield Finding(
                    "unconfirmed",
                    size,
                    "No full GC has seen most of these objects, so they may be garbage.",
                    "A snapshot tells which are live.",
                    snapshot_command(case.trace),
                    heap=heap,
                    site=site,
                    counters=counters,
                )


def _live(case: Case, heap: str, counters: Ints, size: int, site: Blamed | None) -> Finding:
    holder = case.holder_of(counters) if heap == "managed" else None
    evidence = f"These {CONTENTS[heap]} are live{'' if site else ', from many sites'}{held_by(holder)}."
    if case.growth.is_too_short:
        evidence += " The run is too short to tell whether they leak."
    cure = usual_cure(case, counters, case.view.values, holder) if heap == "managed" and site else None
    has_graph = heap == "managed" and case.graph_place
    return Finding(
        "live",
        size,
        evidence,
        cure or _CURES[heap],
        holders_command(case, site) if has_graph else case.tree_command(site, heap),
        heap=heap,
        site=site,
        holder=holder["name"] if holder else None,
        counters=counters,
    )


def _largest_holders(case: Case) -> Iterator[Finding]:
    for holder in case.holders[:_MOST_HOLDERS]:
        if holder["retained"] >= case.least() and not is_finalizer_queue(holder):
            kind = holder["elements"] or holder["contents"][0]
            cure = "To see whether that grows, take another snapshot and run mixedtrace diff."
            yield Finding(
                "live",
                holder["retained"],
                f"{figures.count(kind['count'])} × {kind['name']}{held_by(holder)}.",
                f"{usual} {cure}" if (usual := cure_for_holder(holder)) else cure,
                holder_command(case.view, kind["name"]),
                heap="managed",
                holder=holder["name"],
            )


def duplicates(case: Case) -> Iterator[Finding]:
    least = case.least(share=0.05)
    if not (_hashed_strings(case) >= least and case.graph):
        return
    for row in case.graph.duplicates(top=_MOST_HOLDERS)["fields"]:
        if row["wasted"] >= least and row["type"] == "System.String":
            yield Finding(
                "duplicates",
                row["wasted"],
                f"{row['name']} holds {figures.count(row['count'])} strings with only "
                + (
                    f"{figures.count(row['values'])} different values." if row["values"] > 1 else "one value."
                ),
                "Keep one copy of each, with a HashSet<string> or string.Intern.",
                f"{holder_command(case.view)} --strings",
                heap="managed",
                holder=row["name"],
            )


def _hashed_strings(case: Case) -> int:
    """Their bytes. The census is exact and small, so it can spare the analysis of the graph."""
    if not case.graph_place or "managed" not in case.view.selection.heaps:
        return 0
    trace, moment = case.trace, case.graph_place.closing_moment
    if next(trace.batches("graph_hashes", moment, moment), None) is None:
        return 0
    census = trace.latest("graph_census", moment)[0]
    names = trace.table("types")["name"][census["type"]]
    return sum(int(census["bytes"][names == name].sum()) for name in trace.strings.numbers("System.String"))


def peaks(case: Case) -> Iterator[Finding]:
    highest = int(case.trace.gauge_series("rss")[: case.view.at.number + 1].max())
    for heap in ("managed", "native"):
        peak = largest_release(case, heap, max(32 * MB, highest // 4))
        # If the GC could not give the memory back, its gaps are the cause.
        if peak and not (heap == "managed" and case.gc_gaps * 2 > peak.size):
            when = figures.duration(case.trace.gauges(case.view.at.number).get(f"time.{heap}_peak", 0) / 1e6)
            yield Finding(
                "peak",
                peak.size,
                f"These {CONTENTS[heap]} were there at {when}, and most are gone since.",
                "If that is too much, work in smaller batches, or bound the queue.",
                case.tree_command(peak.site, heap, metric="peak"),
                heap=heap,
                site=peak.site,
                is_benign=heap == "managed" and not peak.site,  # Most of that is garbage between full GCs.
            )


class Release(NamedTuple):
    size: int
    site: Blamed | None  # None if no one site had so much.


def largest_release(case: Case, heap: str, least: int) -> Release | None:
    """What a heap had at its peak, if half of that has been freed since."""
    view = case.view
    if view.is_change:
        return None
    peak = view.column("peak") * (view.in_heap(heap) & ~case.by_runtime)
    for counters, size in case.sites(peak, least):
        if view.values[counters].sum() * 2 < size:
            return Release(size, case.blame(counters, peak))
    size = int(peak.sum())
    return Release(size, None) if size >= max(least, view.values[view.in_heap(heap)].sum() * 2) else None


def held_by(holder: "HolderDocument | None") -> str:
    if not holder:
        return ""
    root = None if holder["owner"] or holder["root"] else holder["path"]["root"]["name"]
    return f", held by {holder['name']}" + (f" such as {root}" if root else "")


def holders_command(case: Case, site: Blamed | None) -> str:
    return holder_command(case.view, site["what"][1:-1] if site else None)


def is_finalizer_queue(holder: "HolderDocument") -> bool:
    return holder["path"]["root"]["kind"] == "finalizer"
