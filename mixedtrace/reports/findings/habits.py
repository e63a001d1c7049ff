"""The cures for the usual ways to leak or waste objects, which are known by the framework's own names."""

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
    method: str | None = None  # A method's whole name, for one that is also the start of other names.


# Most services have an HttpClient, with timers and tokens, so it is blamed only for its connections.
_NEW_CLIENTS = _Habit(
    tuple(f"System.Net.Http.HttpConnectionPool.{verb}" for verb in ("Connect", "Construct", "CreateHttp")),
    "Each new HttpClient opens connections of its own: share one, or use IHttpClientFactory.",
)
_LEAST_CONNECTION_SHARE = 0.25
_INTERNING = _Habit(
    (),
    "string.Intern keeps each string until the process ends: use a HashSet<string> that you can clear.",
    method="System.String.Intern",
)

# The first that fits is taken, since a timer has an event.
_HABITS = (
    _Habit(
        ("System.Threading.CancellationTokenSource.CallbackNode",),
        "A longer-lived token keeps them: dispose each linked CancellationTokenSource and each registration.",
        "System.Threading.CancellationTokenSource",
    ),
    _Habit(
        ("System.Threading.Tasks.Task.DelayPromise",),
        "Each Task.Delay keeps a timer until it is due: cancel it, or time out with WaitAsync.",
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
    _Habit(
        ("ServiceProviderEngineScope._disposables",),
        "The container keeps each disposable service until its scope ends: resolve it from a short scope.",
    ),
    _Habit(
        (),
        "Give the cache a SizeLimit and each entry a Size, or let entries expire.",
        "Microsoft.Extensions.Caching.Memory.MemoryCache",
    ),
    _INTERNING,
)

_LARGE_OBJECT_HABITS = (
    _Habit(("ArrayPool<",), "The pool has to make new arrays: Return each one that you Rent."),
    _Habit(("System.String.Concat",), "Build long text with a StringBuilder, or write it out in pieces."),
)


def cure_for_large_objects(case: Case, counters: Ints, values: Ints) -> str:
    for habit in _LARGE_OBJECT_HABITS:
        if _explains_most(case, habit, counters, values):
            return habit.cure
    return "Reuse the buffers, as with ArrayPool<T>.Shared."


def cure_for_interning(case: Case, counters: Ints, values: Ints) -> str | None:
    return _INTERNING.cure if _explains_most(case, _INTERNING, counters, values) else None


def usual_cure(case: Case, counters: Ints, values: Ints, holder: "HolderDocument | None") -> str | None:
    """By the path to the objects' holder, or by what is kept with them. `values` are live bytes."""
    stacks, managed = case.view.profile.stacks, np.flatnonzero(case.view.in_heap("managed") & case.view.mask)
    own = managed[stacks.sites(managed) == stacks.sites(counters[[values[counters].argmax()]])]
    if _marked_bytes(case, _NEW_CLIENTS, own, values) > values[own].sum() * _LEAST_CONNECTION_SHARE:
        return _NEW_CLIENTS.cure
    least = _LEAST_BYTES
    if holder and (holder["owner"] or holder["root"]):
        # Objects in some list can have disposed timers too, so a sole holder must itself be of the habit.
        types = case.trace.table("types")["name"][case.trace.counters["detail"][managed]]
        own = managed[np.isin(types, case.trace.strings.numbers(holder["type"]))]
        values = case.view.column("allocated")
        least = max(int(values[own].sum()) // 3, 1)
    for habit in _HABITS:
        if (holder and _is_on_path(habit, holder)) or _marked_bytes(case, habit, own, values) >= least:
            return habit.cure
    return None


def cure_for_holder(holder: "HolderDocument") -> str | None:
    """For a snapshot, which has no stacks. Under several roots, the types that are kept tell too."""
    kept = [] if holder["owner"] or holder["root"] else [row["name"] for row in holder["contents"]]
    for habit in _HABITS:
        if _is_on_path(habit, holder) or any(_has_mark(habit, name) for name in kept):
            return habit.cure
    return None


def _is_on_path(habit: _Habit, holder: "HolderDocument") -> bool:
    names = [name for step in holder["path"]["steps"] for name in (step["type"], step["field"]) if name]
    return any(_has_mark(habit, name) or name == habit.owner for name in (holder["name"], *names))


def _explains_most(case: Case, habit: _Habit, counters: Ints, values: Ints) -> bool:
    return _marked_bytes(case, habit, counters, values) * 2 > int(values[counters].sum())


def _marked_bytes(case: Case, habit: _Habit, counters: Ints, values: Ints) -> int:
    counters = counters[values[counters] > 0]
    counters = counters[largest(values[counters], _MOST_STACKS)]
    return int(values[counters[case.view.profile.stacks.matching(counters, partial(_has_mark, habit))]].sum())


def _has_mark(habit: _Habit, name: str) -> bool:
    return any(mark in name for mark in habit.marks) or name == habit.method
