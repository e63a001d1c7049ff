"""`leaks`: the stacks that keep growing, and native memory that only finalizers freed."""

from collections.abc import Callable

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.query import View
from mixedtrace.query.blame import Blame, blame
from mixedtrace.query.growth import Leak, find_growth
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe, scope_text
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import describe_frames, show_ranking

_LEAST_FINALIZED = 4096
_BARS = "▁▂▃▄▅▆▇█"
_CURVE = 16


def build(view: View, top: int, suppress: Callable[[str], bool] | None) -> Document:
    profile = view.profile
    leaks, notes = find_growth(view, view.selection.heaps)
    finalized = view.column("finalized") * ~profile.stacks.by_runtime(np.arange(len(view.mask)))
    hidden = np.zeros(len(view.mask), np.bool_)
    if suppress:
        suspects = np.concatenate([np.flatnonzero(finalized), *(leak.counters for leak in leaks)])
        hidden[suspects] = profile.stacks.matching(suspects, suppress, modules=True)
    # A stack's counters differ by type, so a suppressed type takes the stack only if it is most of it.
    kept = [leak for leak in leaks if leak.values[leak.counters[hidden[leak.counters]]].sum() * 2 < leak.live]

    rows = _with_stacks(
        view, [(blame(profile, leak.counters, leak.values), _facts(leak)) for leak in kept[:top]]
    )
    findings = {
        "leaks": rows,
        "more": len(kept) - len(rows),
        "suppressed": {
            "stacks": len(leaks) - len(kept),
            "live": sum(k.live for k in leaks) - sum(k.live for k in kept),
        },
        "finalized": _finalized(view, finalized, hidden, top),
        "notes": notes,
    }
    return describe(view) | findings


def _with_stacks(view: View, found: list[tuple[Blame, Document]]) -> list[Document]:
    wanted = np.zeros(len(view.mask), np.int64)
    wanted[[culprit.counter for culprit, _ in found]] = 1
    tree = view.tree(values=wanted)
    row = dict(zip(tree.counters.tolist(), tree.counter_row.tolist(), strict=True))
    return [
        {
            "name": culprit.name,
            "what": culprit.what,
            **facts,
            "frames": describe_frames(tree, row[culprit.counter]),
        }
        for culprit, facts in found
    ]


def _facts(leak: Leak) -> Document:
    return {
        "heap": leak.heap,
        "rate": round(leak.rate),
        "growth": leak.growth,
        "live": leak.live,
        "count": leak.blocks,
        "released_at_exit": leak.released_at_exit,
        "curve": leak.floor.tolist(),
    }


def _finalized(view: View, finalized: Ints, hidden: Mask, top: int) -> list[Document]:
    """By the stack down to the user's method: below it, one object makes many kinds of block."""
    counters = np.flatnonzero(finalized * ~hidden)
    _, group = np.unique(view.profile.stacks.site_nodes(counters), return_inverse=True)
    sums = np.bincount(group, finalized[counters]).astype(np.int64)
    rows = []
    for number in largest(sums * (sums >= _LEAST_FINALIZED), top).tolist():
        members = counters[group == number]
        count = int(view.column("finalized-count")[members].sum())
        rows.append((blame(view.profile, members, finalized), {"bytes": int(sums[number]), "count": count}))
    return _with_stacks(view, rows)


def show(document: Document, screen: Screen, depth: int) -> None:
    screen.header(document, f"{document['process']}: {document['heap']}, {scope_text(document)}")
    for note in document["notes"]:
        screen.paragraph(note, "yellow", "! ")
    if leaks := document["leaks"]:
        screen.heading("Still growing")
        cells = [
            [
                f"+{figures.size(leak['rate'])}/s",
                figures.size(leak["live"]),
                figures.count(leak["count"]),
                leak["heap"],
                _sparkline(leak["curve"]),
                "released at exit" if leak["released_at_exit"] else "",
            ]
            for leak in leaks
        ]
        show_ranking("stack", ["rate", "live", "count", "heap", "", ""], cells, leaks, screen, depth)
        if document["more"]:
            screen.line((f"and {document['more']:,} more; raise --top to see them", "dim"))
    elif not document["notes"]:
        screen.line()
        screen.line("Nothing keeps growing.")
    if (suppressed := document["suppressed"])["stacks"]:
        screen.line(
            (f"Suppressed: {suppressed['stacks']:,} holding {figures.size(suppressed['live'])}", "dim")
        )
    if finalized := document["finalized"]:
        screen.heading("Native memory that only a finalizer freed", "a missing Dispose")
        cells = [[figures.size(row["bytes"]), figures.count(row["count"])] for row in finalized]
        show_ranking("stack", ["freed", "count"], cells, finalized, screen, depth)


def _sparkline(curve: list[int]) -> str:
    points = np.interp(np.linspace(0, len(curve) - 1, _CURVE), np.arange(len(curve)), np.maximum(curve, 0))
    return "".join(_BARS[round(point / (points.max() or 1) * (len(_BARS) - 1))] for point in points)
