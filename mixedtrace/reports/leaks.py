"""`leaks`: the stacks that keep growing, and native memory that only finalizers freed."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.gaps import unrecorded
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.growth import Leak, find_growth
from mixedtrace.query.suppressions import Suppression
from mixedtrace.reports import figures
from mixedtrace.reports.common import Scope, describe, scope_text
from mixedtrace.reports.holder_advice import holder_command
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import StackRow, describe_frames, show_stacks
from mixedtrace.trace.strings import printable

_LEAST_FINALIZED = 4096
_BARS = "▁▂▃▄▅▆▇█"
_CURVE = 16


class Culprit(StackRow):
    name: str
    what: str


class LeakRow(Culprit):
    heap: str
    rate: int  # Bytes a second.
    growth: int
    live: int
    count: int
    sites: int  # More than 1 for a type that leaks thinly; `name` and `frames` are then the largest site's.
    released_at_exit: bool
    curve: list[int]


class FinalizedRow(Culprit):
    bytes: int
    count: int


class Suppressed(TypedDict):
    stacks: int
    live: int


class Leaks(Scope):
    leaks: list[LeakRow]
    more: int
    suppressed: Suppressed
    unused_suppressions: list[str]
    finalized: list[FinalizedRow]
    notes: list[str]  # What could not be judged.
    unrecorded: list[str]  # Why there may be leaks that the trace does not show.
    holder_command: str | None  # It finds what holds the first managed leak.


def build(view: View, top: int, suppressions: Sequence[Suppression] = ()) -> Leaks:
    stacks = view.profile.stacks
    leaks, notes = find_growth(view, view.selection.heaps)
    finalized = view.column("finalized") * ~stacks.by_runtime(np.arange(len(view.mask)))
    hidden, unused = np.zeros(len(view.mask), np.bool_), []
    if suppressions:
        suspects = np.concatenate([np.flatnonzero(finalized), *(leak.counters for leak in leaks)])
        names: set[str] = set()

        def is_known(name: str) -> bool:
            names.add(name)
            return any(suppression.matches(name) for suppression in suppressions)

        hidden[suspects] = stacks.matching(suspects, is_known, modules=True)
        unused = [_unused(line, names) for line in suppressions if not any(map(line.matches, names))]
    # A leak can span several stacks. It is suppressed if most of its bytes are.
    kept = [leak for leak in leaks if leak.values[leak.counters[hidden[leak.counters]]].sum() * 2 < leak.live]

    shown = kept[:top]
    culprits = _culprits(view, [(leak.counters, leak.values) for leak in shown])
    rows = [_leak_row(view, leak, culprit) for leak, culprit in zip(shown, culprits, strict=True)]
    freed_late = _finalized(view, finalized * ~hidden, top)
    managed = [row["what"][1:-1] for row in rows if row["heap"] == "managed"]
    if is_heap_snapshot(view.profile.trace):
        notes = ["A snapshot is one moment. To see what grows, take another, and run mixedtrace diff."]
    return {
        **describe(view),
        "leaks": rows,
        "more": len(kept) - len(rows),
        "suppressed": {
            "stacks": len(leaks) - len(kept),
            "live": sum(leak.live for leak in leaks) - sum(leak.live for leak in kept),
        },
        "unused_suppressions": unused,
        "finalized": freed_late,
        "notes": notes,
        "unrecorded": list(unrecorded(view)),
        "holder_command": holder_command(view, managed[0]) if managed else None,
    }


def _unused(suppression: Suppression, names: set[str]) -> str:
    text = f"{suppression.place}: `{suppression.text}` matches no leak"
    if similar := min(filter(suppression.matches_in_any_case, names), default=None):
        text += f"; its letter case differs from {similar}"
    return printable(f"{text}.".encode(errors="surrogateescape"))


def _culprits(view: View, groups: list[tuple[Ints, Ints]]) -> list[Culprit]:
    """Each group is some counters, and the values by which to find their heaviest stack."""
    found = [blame(view.profile, counters, values) for counters, values in groups]
    wanted = np.zeros(len(view.mask), np.int64)
    wanted[[culprit.counter for culprit in found]] = 1
    tree = view.tree(values=wanted)
    row = dict(zip(tree.counters.tolist(), tree.counter_row.tolist(), strict=True))
    return [
        {"name": culprit.name, "what": culprit.what, "frames": describe_frames(tree, row[culprit.counter])}
        for culprit in found
    ]


def _leak_row(view: View, leak: Leak, culprit: Culprit) -> LeakRow:
    return {
        **culprit,
        "heap": leak.heap,
        "rate": round(leak.rate),
        "growth": leak.growth,
        "live": leak.live,
        "count": leak.blocks,
        "sites": len(np.unique(view.profile.stacks.sites(leak.counters[leak.values[leak.counters] > 0]))),
        "released_at_exit": leak.released_at_exit,
        "curve": leak.floor.tolist(),
    }


def _finalized(view: View, finalized: Ints, top: int) -> list[FinalizedRow]:
    """By library, and by the stack down to the user's method: below that, one object makes many blocks."""
    stacks, counters = view.profile.stacks, np.flatnonzero(finalized)
    details = stacks.details(counters)
    keys, group = np.unique(
        stacks.site_nodes(counters) * len(view.profile.symbols) + details, return_inverse=True
    )
    sums = sum_by(group, finalized[counters], len(keys))
    members = [
        counters[group == number] for number in largest(sums * (sums >= _LEAST_FINALIZED), top).tolist()
    ]
    counts = view.column("finalized-count")
    return [
        {**culprit, "bytes": int(finalized[own].sum()), "count": int(counts[own].sum())}
        for own, culprit in zip(members, _culprits(view, [(own, finalized) for own in members]), strict=True)
    ]


def show(document: Leaks, screen: Screen, depth: int) -> None:
    screen.header(document, f"{document['process']}: {document['heap']}, {scope_text(document)}")
    for note in (*document["notes"], *document["unused_suppressions"]):
        screen.paragraph(note, "yellow", "! ")
    if document["leaks"]:
        screen.heading("Still growing")
    elif not document["notes"]:
        screen.line()
        doubt = " in what was recorded, but some memory was not seen" if document["unrecorded"] else ""
        screen.paragraph(f"Nothing keeps growing{doubt}.")
    show_leaks(document, screen, depth)
    if finalized := document["finalized"]:
        screen.heading("Native memory that only a finalizer freed", "a missing Dispose")
        cells = [[figures.size(row["bytes"]), figures.count(row["count"])] for row in finalized]
        show_stacks(["freed", "count"], cells, finalized, screen, depth)


def show_leaks(document: Leaks, screen: Screen, depth: int) -> None:
    if leaks := document["leaks"]:
        cells = [
            [
                f"+{figures.size(leak['rate'])}/s",
                figures.size(leak["live"]),
                figures.count(leak["count"]),
                leak["heap"],
                _sparkline(leak["curve"]),
                f"from {leak['sites']:,} sites" if leak["sites"] > 1 else "",
                "released at exit" if leak["released_at_exit"] else "",
            ]
            for leak in leaks
        ]
        show_stacks(["rate", "live", "count", "heap", "", "", ""], cells, leaks, screen, depth)
    if document["more"]:
        screen.line((f"and {document['more']:,} more; raise --top to see them", "dim"))
    if document["holder_command"]:
        screen.paragraph(f"see what holds them: {document['holder_command']}", indent="→ ")
    if (suppressed := document["suppressed"])["stacks"]:
        screen.line(
            (f"Suppressed: {suppressed['stacks']:,} holding {figures.size(suppressed['live'])}", "dim")
        )


def _sparkline(curve: list[int]) -> str:
    points = np.interp(np.linspace(0, len(curve) - 1, _CURVE), np.arange(len(curve)), np.maximum(curve, 0))
    return "".join(_BARS[round(point / (points.max() or 1) * (len(_BARS) - 1))] for point in points)
