"""`report`: one screen that points at the methods that hold the memory."""

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.reports.common import describe, describe_blame, margin_of
from mixedtrace.reports.findings import apply_rules
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.summary_document import HeapSummary, Released, Site, Summary, TypeRow
from mixedtrace.selection import bytes_metric, count_metric

_LEAST_SHARE = 0.01  # Of its heap, for a row to be worth a line.
_LEAST_CAUSED_SHARE = 0.2
_LEAST_CAUSED_BLOCKS = 3000  # More than compiling a method takes, which may leave a few large blocks cached.
_LEAST_RELEASED = 256_000


def build(case: Case, top: int) -> Summary:
    """If the case is slow, the findings are left for `conclude`, so that the tables can be printed first."""
    view, findings = case.asked, [] if case.is_slow else apply_rules(case)
    if view.selection.heap is None and any(finding["heap"] == "mapped" for finding in findings):
        view = view.select(heap="all")
    heaps = {name: _heap(view, name, top) for name in view.selection.heaps}
    types = _types(view, top) if "managed" in heaps else []
    document: Summary = {
        **describe(view),
        "findings": findings,
        "rss": case.split.rss if case.split else None,
        "command": case.trace.command,
        "runtime_version": case.trace.properties.get("runtime_version"),
        "duration": view.profile.moments[-1].time / 1e6,
        "heaps": heaps,
        "types": types,
        "heap_graph": None,
    }
    if case.graph_place:
        document["heap_graph"] = {
            "waiting_for_finalizer": case.graph_place.waiting_for_finalizer,
            "is_snapshot": is_heap_snapshot(case.trace),
            "holding": None,
            "problem": None,
            "command": None,
        }
    return document


def conclude(document: Summary, case: Case, top: int) -> None:
    """Adds what needs the whole heap graph."""
    if case.is_slow:
        document["findings"] = apply_rules(case)
    if graph := document["heap_graph"]:
        if document["metric"] == "live" and case.holding:
            from mixedtrace.reports import summary_holders

            graph["holding"] = summary_holders.build(case.holding, top)
            graph["command"] = summary_holders.command(case.view, case.holding)
        graph["problem"] = case.graph_problem


def _heap(view: View, heap: str, top: int) -> HeapSummary:
    in_heap = view.in_heap(heap)
    by_runtime = view.profile.stacks.by_runtime(np.arange(len(in_heap)))
    values = view.values * in_heap
    counts = view.column(count_metric(view.selection.metric))
    whole = int(np.abs(values).sum())
    # The runtime's memory is the user's to answer for only where one method makes it ask for a great deal.
    caused = [
        site
        for site in _sites(view, values * by_runtime, counts, whole, 2)
        if site["user"] and site["share"] >= _LEAST_CAUSED_SHARE and site["count"] >= _LEAST_CAUSED_BLOCKS
    ]
    sites = _sites(view, values * ~by_runtime, counts, whole, top) + caused
    sites.sort(key=lambda site: -abs(site["value"]))
    sites = sites[:1] + [site for site in sites[1:top] if site["share"] >= _LEAST_SHARE]
    caused = [site for site in caused if site in sites]
    rest = int(values[by_runtime].sum()) - sum(site["value"] for site in caused)
    shows_live = view.selection.metric == "live" and not view.is_change

    def total(metric: str) -> int:
        return int(view.column(metric)[in_heap].sum())

    return {
        "live": total("live"),
        "live_count": total("live-count"),
        "unconfirmed": total("unconfirmed"),
        "peak": total("peak"),
        "largest_confirmed": total("largest-confirmed"),
        "allocated": total("allocated"),
        "allocations": total("allocations"),
        "temporary": total("temporary"),
        "temporary_count": total("temporary-count"),
        "finalized": int(view.column("finalized")[in_heap & ~by_runtime].sum()),
        "total": int(values.sum()),
        "live_margin": margin_of(view, np.flatnonzero(in_heap), "live"),
        "sites": sites,
        "runtime": {
            "value": rest,
            "share": abs(rest) / max(whole, 1),
            "count": int(counts[in_heap & by_runtime].sum()) - sum(site["count"] for site in caused),
        },
        "released": released(view, heap, min(top, 3)) if shows_live else None,
    }


def _sites(
    view: View, values: Ints, counts: Ints, whole: int, top: int, metric: str | None = None
) -> list[Site]:
    if not values.any() or is_heap_snapshot(view.profile.trace):
        return []
    groups = view.group("site", values)
    sums = groups.own(values)
    unconfirmed = view.column("unconfirmed") * (metric is None and view.selection.metric == "live")
    rows: list[Site] = []
    for group in largest(sums, top).tolist():
        if rows and abs(sums[group]) < whole * _LEAST_SHARE:
            break
        members = groups.members(group)
        rows.append(
            {
                **describe_blame(blame(view.profile, members, values)),
                "user": view.profile.symbols.is_users(view.profile.symbols[group]),
                "value": int(sums[group]),
                "share": abs(int(sums[group])) / max(whole, 1),
                "margin": margin_of(view, members, metric),
                "count": int(counts[members].sum()),
                "unconfirmed": int(unconfirmed[members].sum()),
                "resident": int(view.column("resident")[members].sum()),
            }
        )
    return rows


def released(view: View, heap: str, top: int) -> Released | None:
    """What the heap once held beyond what is live, since shutdown releases singletons and Main's locals."""
    own = view.in_heap(heap) & ~view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    live, gauges = view.column("live"), view.profile.trace.gauges(view.at.number)
    candidates = [("peak", view, "peak", gauges.get(f"time.{heap}_peak", 0))]
    if heap == "managed":
        candidates.insert(
            0, ("largest-confirmed", view, "largest-confirmed", gauges.get("time.largest_confirmed", 0))
        )
        if view.at.is_shutdown and any(moment.kind == "closing" for moment in view.profile.moments):
            closing = view.select(at="closing")
            candidates.append(("closing", closing, "live", closing.at.time))

    best: Released | None = None
    least = max(_LEAST_RELEASED, int(live[own].sum()) // 10)
    for basis, source, metric, time in candidates:
        held = source.column(metric) * own
        if np.maximum(held - live, 0).sum() < least:
            continue
        groups = view.group("site", held | live * own)
        site_held = groups.own(held)
        gone = site_held - groups.own(live)
        if basis == "closing":  # A site whose objects earlier collections found dead is making garbage.
            gone[groups.own(source.column("allocated")) - site_held > site_held // 4] = 0
        gone[gone < site_held // 4] = 0
        if gone.sum() >= least:
            values = np.zeros_like(held)
            kept = groups.counters[gone[groups.group] > 0]
            values[kept] = held[kept]
            whole = int(source.column(metric)[view.in_heap(heap)].sum())
            sites = _sites(source, values, source.column(count_metric(metric)), whole, top, metric)
            best = {"basis": basis, "time": time / 1e6, "total": whole, "sites": sites}
            least = int(gone.sum()) * 2  # A less certain figure must say much more to replace this one.
    return best


def _types(view: View, top: int) -> list[TypeRow]:
    metric = view.selection.metric
    values = view.values * view.in_heap("managed")
    groups = view.group("type", values)
    sums, sizes, counts = (
        groups.own(view.column(m)) for m in (metric, bytes_metric(metric), count_metric(metric))
    )
    whole = max(int(np.abs(values).sum()), 1)
    rows: list[TypeRow] = [
        {
            "name": groups.name(g),
            "value": int(sums[g]),
            "bytes": int(sizes[g]),
            "count": int(counts[g]),
            "share": abs(int(sums[g])) / whole,
            "margin": margin_of(view, groups.members(g)),
        }
        for g in largest(sums, top).tolist()
    ]
    return rows[:1] + [row for row in rows[1:] if row["share"] >= _LEAST_SHARE]
