"""`leaks`: what keeps growing, what grew but cannot be judged, and what only finalizers freed."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.gaps import unrecorded
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.growth import find_growth
from mixedtrace.query.leak import Leak
from mixedtrace.query.process_growth import Rise, find_process_growth, is_whole_process
from mixedtrace.query.suppressions import Suppression
from mixedtrace.reports.common import Scope, describe
from mixedtrace.reports.holder_advice import holder_command, snapshot_command
from mixedtrace.reports.stacks import StackRow, describe_frames
from mixedtrace.trace.strings import printable

_LEAST_FINALIZED = 4096


class Culprit(StackRow):
    name: str
    what: str


class LeakRow(Culprit):
    heap: str
    rate: int  # Bytes a second.
    growth: int
    live: int
    count: int
    resident: int | None  # Of mappings and thread stacks.
    sites: int  # More than 1 for a type that leaks thinly; `name` and `frames` are then the largest site's.
    released_at_exit: bool
    curve: list[int]


class UnjudgedRow(LeakRow):
    reason: str
    advice: str


class FigureRow(TypedDict):
    """A figure of the whole process that grew by more than the stacks account for."""

    name: str
    meaning: str
    unit: str
    rate: int
    growth: int
    last: int
    is_steady: bool
    is_leak: bool  # Otherwise it also grows in programs that leak nothing.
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
    unjudged: list[UnjudgedRow]
    more_unjudged: int
    process_growth: list[FigureRow] | None  # None if the selectors leave out a part of the process.
    recycled: int  # Bytes of pooled objects that the listed stacks took over from others.
    drained: list[LeakRow]  # They stopped growing, and were dead at the exit.
    suppressed: Suppressed
    unused_suppressions: list[str]
    finalized: list[FinalizedRow]
    notes: list[str]  # What could not be judged at all.
    unrecorded: list[str]  # Why there may be leaks that the trace does not show.
    holder_command: str | None  # It finds what holds the first managed leak.


def build(asked: View, top: int, suppressions: Sequence[Suppression] = ()) -> Leaks:
    view = asked.select(heap=asked.selection.heap or "all")
    stacks, growth = view.profile.stacks, find_growth(view)
    leaks, notes = [*growth.leaks, *growth.unjudged], growth.notes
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

    sure, doubtful = ([leak for leak in kept if bool(leak.doubt) == has_doubt] for has_doubt in (False, True))
    shown, drained = sure[:top] + doubtful[:top], growth.drained[:top]
    culprits = _culprits(view, [(leak.counters, leak.values) for leak in shown + drained])
    described = [
        (leak.doubt, _leak_row(view, leak, culprit)) for leak, culprit in zip(shown, culprits, strict=False)
    ]
    rows = [row for doubt, row in described if not doubt]
    unjudged: list[UnjudgedRow] = [
        {**row, "reason": doubt.reason, "advice": doubt.advice} for doubt, row in described if doubt
    ]
    rises = (
        find_process_growth(view, growth.run, [*leaks, *growth.recycled, *growth.drained])
        if is_whole_process(view)
        else None
    )
    freed_late = _finalized(view, finalized * ~hidden, top)
    if is_heap_snapshot(view.profile.trace):
        notes = ["A snapshot is one moment. To see what grows, take another, and run mixedtrace diff."]
    return {
        **describe(view),
        "leaks": rows,
        "more": len(sure) - len(rows),
        "unjudged": unjudged,
        "more_unjudged": len(doubtful) - len(unjudged),
        "process_growth": None if rises is None else list(map(_figure_row, rises)),
        "recycled": sum(leak.live for leak in growth.recycled),
        "drained": [
            _leak_row(view, leak, culprit)
            for leak, culprit in zip(drained, culprits[len(shown) :], strict=True)
        ],
        "suppressed": {
            "stacks": len(leaks) - len(kept),
            "live": sum(leak.live for leak in leaks) - sum(leak.live for leak in kept),
        },
        "unused_suppressions": unused,
        "finalized": freed_late,
        "notes": notes,
        "unrecorded": list(unrecorded(view)),
        "holder_command": _holder_command(view, [*rows, *unjudged]),
    }


def _holder_command(view: View, rows: list[LeakRow]) -> str | None:
    if not (first := next((row for row in rows if row["heap"] == "managed"), None)):
        return None
    if first["released_at_exit"]:  # The graph of the exit does not have them.
        return snapshot_command(view.profile.trace)
    return holder_command(view, first["what"][1:-1])


def _figure_row(rise: Rise) -> FigureRow:
    return {
        "name": rise.watched.name,
        "meaning": rise.watched.meaning,
        "unit": rise.watched.unit,
        "rate": round(rise.rate),
        "growth": rise.growth,
        "last": rise.last,
        "is_steady": rise.is_steady,
        "is_leak": rise.watched.is_leak,
        "curve": rise.floor.tolist(),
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
        "resident": int(view.column("resident")[leak.counters].sum()) if leak.heap == "mapped" else None,
        "sites": len(np.unique(view.profile.stacks.sites(leak.counters[leak.values[leak.counters] > 0]))),
        "released_at_exit": leak.released_at_exit,
        "curve": leak.floor.tolist(),
    }


def _finalized(view: View, finalized: Ints, top: int) -> list[FinalizedRow]:
    """By library, and by the stack down to the user's method: below that, one object makes many blocks."""
    if not finalized.any():
        return []
    # The tree merges by name, so a stack stays one while its methods are compiled anew.
    stacks, tree = view.profile.stacks, view.tree(values=finalized)
    counters = tree.counters
    details, site_rows = stacks.details(counters), tree.rows_above(stacks.sites(counters))
    keys, group = np.unique(site_rows * len(view.profile.symbols) + details, return_inverse=True)
    sums = sum_by(group, finalized[counters], len(keys))
    members = [
        counters[group == number] for number in largest(sums * (sums >= _LEAST_FINALIZED), top).tolist()
    ]
    counts = view.column("finalized-count")
    return [
        {**culprit, "bytes": int(finalized[own].sum()), "count": int(counts[own].sum())}
        for own, culprit in zip(members, _culprits(view, [(own, finalized) for own in members]), strict=True)
    ]
