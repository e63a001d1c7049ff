"""Finds the stacks that keep growing, on each heap of a view, and those that grew but cannot be judged."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.query.doubtful_growth import doubtful_growth
from mixedtrace.query.leak import Doubt, Leak, rows_of, survivors
from mixedtrace.query.series import series
from mixedtrace.query.steady_growth import Judge
from mixedtrace.query.trend import Run, Span
from mixedtrace.query.view import View

_LEAST_CONFIRMED_SHARE = 0.3  # Of the run, for a full GC to say anything about it.
_LAST_SHARE = 0.1
_LEAST_PACE = 0.3  # Of a leak's earlier rate, for it to count as going on.
# A cancellation token gives the node of a disposed registration to the next one, whoever makes that.
_POOLED_TYPES = ("[System.Threading.CancellationTokenSource.CallbackNode]",)
_TOO_SHORT = "The program was busy for too short a time to tell growth from warm-up."
_NO_FULL_GC = (
    "The managed heap was not judged: no full collection came late enough to tell a leak from garbage. "
    "`mixedtrace ctl PID snapshot` makes one."
)


class Growth(NamedTuple):
    """Each list has the fastest first."""

    leaks: list[Leak]
    unjudged: list[Leak]  # Each has a doubt.
    recycled: list[Leak]  # Pooled objects that one of the others took over from the stack that made them.
    notes: list[str]  # What could not be judged at all, and why.
    run: Run

    @property
    def is_too_short(self) -> bool:
        return _TOO_SHORT in self.notes


def find_growth(view: View, least_live: int = 0) -> Growth:
    """A heap with less than `least_live` bytes is passed over, to save time."""
    run = Run(view)
    if not (whole := run.until(run.last)):
        return Growth([], [], [], [_TOO_SHORT], run)
    # Optimising hot methods is warm-up, however long it takes: each method is optimised only once.
    is_tiering = np.array([name.startswith(".NET Tiered") for name in view.profile.context_names("thread")])
    recompiling = is_tiering[view.profile.trace.counters["context"]]
    by_runtime = view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    before_exit = run.until(_before_last_gc(view)) or whole
    found, notes = [], []
    for heap in view.selection.heaps:
        wanted, span = view.mask & view.in_heap(heap) & ~recompiling, whole
        if not wanted.any():
            continue
        if heap != "managed":
            leaks = Judge(view, heap, whole, zeros(0), least_live).leaks(wanted)
        else:
            span, judged = before_exit, _managed_leaks(view, run, before_exit, wanted, least_live)
            leaks = judged or []
            notes += [_NO_FULL_GC] * (judged is None)
        wanted &= (rows_of(view, [leak.counters for leak in leaks]) < 0) & ~by_runtime
        found += leaks + doubtful_growth(view, heap, span, wanted, least_live)
    found.sort(key=lambda leak: -leak.rate)
    is_recycled = _find_recycled(view, found)
    own = [leak for leak, recycled in zip(found, is_recycled, strict=True) if not recycled]
    return Growth(
        [leak for leak in own if not leak.doubt],
        [leak for leak in own if leak.doubt],
        [leak for leak, recycled in zip(found, is_recycled, strict=True) if recycled],
        notes,
        run,
    )


def _before_last_gc(view: View) -> int:
    closings = [moment for moment in view.profile.moments[: view.at.number] if moment.kind == "closing"]
    return closings[-1].number if closings and view.at.kind == "exit" else view.at.number


def _managed_leaks(
    view: View, run: Run, before_exit: Span, wanted: Mask, least_live: int
) -> list[Leak] | None:
    """None if no full GC came late enough."""
    full_gcs = np.flatnonzero(np.diff(view.profile.trace.gauge_series("time.confirmed")[: run.last + 1])) + 1
    full_gcs = full_gcs[full_gcs > run.first]

    def judge(gcs: Ints) -> Judge | None:
        span = run.until(gcs[-1]) if len(gcs) and run.share_at(gcs[-1]) >= _LEAST_CONFIRMED_SHARE else None
        return Judge(view, "managed", span, gcs, least_live) if span else None

    if not (latest := judge(full_gcs)):
        return None
    leaks = latest.leaks(wanted)
    if run.share_at(full_gcs[-1]) < 1 - _LAST_SHARE:
        leaks = _going_on(view, leaks, before_exit, run.clock)
    # Shutdown releases singletons and Main's locals; the full GC before it still saw them.
    if view.at.kind == "exit" and (earlier := judge(full_gcs[:-1])):
        released = earlier.leaks(wanted & (view.column("confirmed") * 2 < earlier.values))
        doubt = Doubt.DEAD_AT_EXIT if _was_idle_last(run, before_exit) else None
        leaks += [
            leak._replace(released_at_exit=True, doubt=doubt)
            for leak in _going_on(view, released, before_exit, run.clock)
        ]
    return leaks


def _was_idle_last(run: Run, span: Span) -> bool:
    """In such a time, a consumer may have drained a backlog without allocating."""
    last_busy = np.searchsorted(run.clock, run.clock[span.last])
    start, end = run.times[[span.first, span.last]]
    return bool(end - run.times[last_busy] > (end - start) * _LAST_SHARE)


def _going_on(view: View, leaks: list[Leak], span: Span, clock: Ints) -> list[Leak]:
    """Of the leaks that an earlier full GC showed, those that grew on to the end. A backlog does not."""
    if not leaks:
        return []
    row, start, end = rows_of(view, [leak.counters for leak in leaks]), clock[span.first], clock[span.last]
    recently = int(np.searchsorted(clock, end - (end - start) * _LAST_SHARE, "right")) - 1
    goes_on = np.diff(series(view, "allocated", row, len(leaks), np.array([recently, span.last])))[:, 0] > 0
    if len(earlier := span.gcs[:-1][span.gcs[:-1] <= span.marks[-1]]):
        gcs = np.array([earlier[-1], span.gcs[-1]])
        least = np.array([leak.rate for leak in leaks]) * np.ptp(clock[gcs]) / 1e6 * _LEAST_PACE
        goes_on &= np.diff(survivors(view, row, len(leaks), gcs))[:, 0] >= least
    return [leak for leak, keeps in zip(leaks, goes_on, strict=True) if keeps]


def _find_recycled(view: View, leaks: list[Leak]) -> list[bool]:
    """A site that grows only by pooled objects is innocent if another leaks those with their owners."""
    stacks, symbols = view.profile.stacks, view.profile.symbols
    heaviest = np.array([leak.counters[np.argmax(leak.values[leak.counters])] for leak in leaks], np.int64)
    sites, details = stacks.sites(heaviest), stacks.details(heaviest)
    is_pooled = np.array([symbols[detail].name in _POOLED_TYPES for detail in details.tolist()], np.bool_)
    has_owners = np.isin(sites, sites[~is_pooled])
    found: list[bool] = (is_pooled & ~has_owners & np.isin(details, details[is_pooled & has_owners])).tolist()
    return found
