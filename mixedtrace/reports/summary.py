"""`report`: one screen that points at the methods that hold the memory."""

import shlex
from dataclasses import asdict, replace

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.graphs import graph_moments, is_filtered, is_heap_snapshot
from mixedtrace.query.resident import split_resident
from mixedtrace.reports import verdict
from mixedtrace.reports.common import describe, describe_blame, margin_of, quoted_path
from mixedtrace.reports.holder_advice import holder_command, steps_after_snapshot
from mixedtrace.reports.names import brief
from mixedtrace.reports.summary_document import HeapSummary, Released, Site, Summary, TypeRow
from mixedtrace.selection import Selection, bytes_metric, count_metric

_LEAST_SHARE = 0.01  # Of its heap, for a row to be worth a line.
_LEAST_CAUSED_SHARE = 0.2
_LEAST_CAUSED_BLOCKS = 3000  # More than compiling a method takes, which may leave a few large blocks cached.
_LEAST_RELEASED = 256_000


def build(view: View, top: int) -> Summary:
    split = split_resident(view.profile, view.at)
    found = verdict.build(view, split) if split else None
    if found and found["part"] == "other_mapped" and view.selection.heap is None:
        view = view.select(heap="all")
    heaps = {name: _heap(view, name, top) for name in view.selection.heaps}
    types = _types(view, top) if "managed" in heaps else []
    properties = view.profile.trace.properties
    graph = next((place for place in graph_moments(view.profile.trace) if place.moment == view.at), None)
    document: Summary = {
        **describe(view),
        "verdict": found,
        "command": view.profile.trace.command,
        "runtime_version": properties.get("runtime_version"),
        "duration": view.profile.moments[-1].time / 1e6,
        "heaps": heaps,
        "types": types,
        "heap_graph": None,
        "next": [],
    }
    if graph:
        document["heap_graph"] = {
            "waiting_for_finalizer": graph.waiting_for_finalizer,
            "is_snapshot": is_heap_snapshot(view.profile.trace),
            "holding": None,
            "problem": None,
        }
    document["next"] = _next_steps(document, view)
    return document


def add_holders(document: Summary, view: View, top: int) -> None:
    """For a snapshot or an attach. It takes seconds for a large heap, so the rest can be printed first."""
    graph, is_attached = document["heap_graph"], view.profile.trace.properties.get("attached") == "1"
    is_all_live = document["metric"] == "live" and "managed" in document["heaps"] and not is_filtered(view)
    if not (graph and (graph["is_snapshot"] or is_attached) and is_all_live):
        return
    from mixedtrace.reports import summary_holders

    try:
        graph["holding"] = holding = summary_holders.build(view, top)
    except MixedtraceError as error:  # A lack of memory must not take the rest of the report away.
        graph["problem"] = f"The holders are unknown: {error}."
        return
    others = [step for step in document["next"] if not step[0].startswith("mixedtrace why")]
    document["next"] = summary_holders.next_steps(view, holding) + others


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
        "released": _released(view, heap, in_heap & ~by_runtime, min(top, 3)) if shows_live else None,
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


def _released(view: View, heap: str, own: Mask, top: int) -> Released | None:
    """What the heap once held beyond what is live, since shutdown releases singletons and Main's locals."""
    live, gauges = view.column("live"), view.profile.trace.gauges(view.at.number)
    candidates = [("peak", view, "peak", gauges.get(f"time.{heap}_peak", 0))]
    if heap == "managed":
        candidates.insert(
            0, ("largest-confirmed", view, "largest-confirmed", gauges.get("time.largest_confirmed", 0))
        )
        has_shut_down = view.at.kind == "exit" and view.at.name != "detach"
        if has_shut_down and any(moment.kind == "closing" for moment in view.profile.moments):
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


def _next_steps(document: Summary, view: View) -> list[tuple[str, str]]:
    trace = quoted_path(document["trace"])
    sites = {name: heap["sites"][0] for name, heap in document["heaps"].items() if heap["sites"]}
    steps = []
    if sites:
        heap = max(sites, key=lambda heap: abs(sites[heap]["value"]))
        name = sites[heap]["name"]
        words = ["--focus", brief(name) if brief(name) in name else name]
        words += _selector_words(replace(view.selection, heap=heap) if heap == "mapped" else view.selection)
        words += [f"--mine={pattern}" for pattern in view.profile.mine]
        steps.append((f"mixedtrace tree {trace} {shlex.join(words)}", "its call paths"))
    if document["heap_graph"] and document["types"] and document["metric"] == "live":
        steps.append((holder_command(view, document["types"][0]["name"]), "what keeps them alive"))
    if is_heap_snapshot(view.profile.trace):
        return steps + steps_after_snapshot(view)
    purpose = "what keeps growing"
    if (native := document["heaps"].get("native")) and native["finalized"] >= _LEAST_RELEASED:
        purpose += ", and what only finalizers freed"
    if not any(code == "merged" for code, _ in view.profile.trace.notices):  # That has no history.
        steps.append((f"mixedtrace leaks {trace}", purpose))
    steps.append((f"mixedtrace top {trace} --by site --metric allocated", "who allocates most"))
    return steps


def _selector_words(selection: Selection) -> list[str]:
    """The options that make another command show the same figures."""
    defaults, words = asdict(Selection()), []
    for name, value in asdict(selection).items():
        if value != defaults[name]:
            words += [f"--{name}={one}" for one in (value if isinstance(value, tuple) else [value])]
    return words
