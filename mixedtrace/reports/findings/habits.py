"""The cures for the usual ways to leak objects in .NET, which are known by the framework's own names."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.reports.findings.case import Case

if TYPE_CHECKING:
    from mixedtrace.retention.holders import HolderDocument

_LEAST_BYTES = 4096  # Less is what a method has in use at any one time.

_MOST_STACKS = 10_000  # Naming every frame of a million stacks takes hundreds of megabytes.


class _Habit(NamedTuple):
    marks: tuple[str, ...]  # Parts of the names of types, fields or methods.
    cure: str
    owner: str = ""  # A type that tells only if it is on the path.


# The first that fits is taken: a connection pool has a timer, and a timer has an event.
_HABITS = (
    _Habit(
        ("System.Net.Http.HttpConnectionPool",),
        "Each new HttpClient opens connections of its own: share one, or use IHttpClientFactory.",
    ),
    _Habit(
        ("System.Threading.CancellationTokenSource.CallbackNode",),
        "A longer-lived token keeps them: dispose each linked CancellationTokenSource and each registration.",
        "System.Threading.CancellationTokenSource",
    ),
    _Habit(("System.Threading.TimerQueueTimer",), "A running timer keeps them: dispose it with its owner."),
    _Habit(
        ("_invocationList", "Delegate.Combine"),
        "An event keeps its subscribers: unsubscribe each with -= when it is done.",
    ),
    _Habit(
        ("UnboundedChannel",),
        "If the channel's reader cannot keep up, use Channel.CreateBounded, so that writers wait.",
    ),
)


def usual_cure(case: Case, counters: Ints, values: Ints, holder: "HolderDocument | None") -> str | None:
    """By the path to the objects' holder, or by what is kept with them. `values` are live bytes."""
    stacks, own = case.view.profile.stacks, np.flatnonzero(case.view.in_heap("managed") & case.view.mask)
    if holder and (holder["owner"] or holder["root"]):
        # Objects in some list can have disposed timers too, so a sole holder must itself be of the habit.
        types = case.trace.table("types")["name"][case.trace.counters["detail"][own]]
        own, values = (
            own[np.isin(types, case.trace.strings.numbers(holder["type"]))],
            case.view.column("allocated"),
        )
        least = max(int(values[own].sum()) // 3, 1)
    else:
        own, least = (
            own[stacks.sites(own) == stacks.sites(counters[[values[counters].argmax()]])],
            _LEAST_BYTES,
        )
    own = own[values[own] > 0]
    own = own[largest(values[own], _MOST_STACKS)]
    path = (
        [name for step in holder["path"]["steps"] for name in (step["type"], step["field"])] if holder else []
    )
    for habit in _HABITS:
        has_mark = partial(_has_mark, habit)
        is_on_path = any(has_mark(name) or name == habit.owner for name in filter(None, path))
        if is_on_path or values[own[stacks.matching(own, has_mark)]].sum() >= least:
            return habit.cure
    return None


def _has_mark(habit: _Habit, name: str) -> bool:
    return any(mark in name for mark in habit.marks)
