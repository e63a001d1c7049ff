"""Finds the stacks that keep growing, on each heap of a view, and those that grew but cannot be judged."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by, zeros
from mixedtrace.query.doubtful_growth import doubtful_growth
from mixedtrace.query.leak import Doubt, Leak, mean_sizes, rows_of, survivors
from mixedtrace.query.metrics import metric_at
from mixedtrace.query.series import series
from mixedtrace.query.steady_growth import Judge
from mixedtrace.query.trend import Run, Span
from mixedtrace.query.view import View

_LEAST_CONFIRMED_SHARE = 0.3  # Of the run, for a full GC to say anything about it.
_LAST_SHARE = 0.1
_LEAST_HEAP_RISE = 0.25  # Of a leak. The earlier sizes include garbage.
_LEAST_THREADS = 8
_LEAST_RECENT_SHARE = 0.02
_LEAST_PACE = 0.3  # Of a leak's earlier rate, for it to count as going on.
# A cancellation token gives the node of a disposed registration to the next one, whoever makes that.
_POOLED_TYPE = "[System.Threading.CancellationTokenSource.CallbackNode]"
_TOO_SHORT = "The program was busy for too short a time to tell growth from warm-up."
_NO_FULL_GC = (
    "The managed heap was not judged: no full GC came late enough to tell a leak from garbage. "
    "`mixedtrace ctl PID snapshot` makes one."
)


class Growth(NamedTuple):
    """Each list has the fastest first."""

    leaks: list[Leak]
    unjudged: list[Leak]  # Each has a doubt.
    recycled: list[Leak]  # Pooled objects that one of the others took over from the stack that made them.
    drained: list[Leak]  # They stopped growing, and were dead at the exit.
    notes: list[str]  # What could not be judged at all, and why.
    run: Run

    @property
    def is_too_short(self) -> bool:
        return _TOO_SHORT in self.notes


def find_growth(view: View, least_live: int = 0) -> Growth:
    """With `least_live` it is much quicker, and finds only the program's own growth of about that size."""
    run = Run(view)
    if not (whole := run.until(run.last)):
        return Growth([], [], [], [], [_TOO_SHORT], run)
    # Optimising hot methods is warm-up, however long it takes: each method is optimised only once.
    is_tiering = np.array([name.startswith(".NET Tiered") for name in view.profile.context_names("thread")])
    recompiling = is_tiering[view.profile.trace.counters["context"]]
    by_runtime = view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    # The runtime's threads come and go with the load. `process_growth` watches their number.
    is_stack = view.profile.stacks.is_thread_stack
    ignored = recompiling | is_stack & by_runtime
    before_exit = run.until(_before_last_gc(view)) or whole
    found, notes = [], []
    for heap in view.selection.heaps:
        wanted, span = view.mask & view.in_heap(heap) & ~ignored, whole
        if least_live:
            wanted = _still_allocating(view, before_exit, wanted & ~by_runtime, least_live)
        if not wanted.any():
            continue
        if heap != "managed":
            judge = Judge(view, heap, whole, zeros(0))
            leaks = judge.leaks(wanted & ~is_stack) + _many_threads(judge.leaks(wanted & is_stack))
        else:
            span, judged = before_exit, _managed_leaks(view, run, before_exit, wanted)
            leaks = _with_turnover(view, judged or [])
            notes += [_NO_FULL_GC] * (judged is None)
        wanted &= (rows_of(view, [leak.counters for leak in leaks]) < 0) & ~by_runtime
        found += leaks + doubtful_growth(view, heap, span, wanted & ~is_stack)
        found += _many_threads(doubtful_growth(view, heap, span, wanted & is_stack))
    # What a program that runs on has let go of was garbage or a backlog.
    found = [leak for leak in found if view.at.is_shutdown or not leak.released_at_exit]
    found.sort(key=lambda leak: -leak.rate)
    found, drained = _without_drained(view, run, before_exit, found)
    is_recycled = _find_recycled(view, found)
    own = [leak for leak, recycled in zip(found, is_recycled, strict=True) if not recycled]
    return Growth(
        [leak for leak in own if not leak.doubt],
        [leak for leak in own if leak.doubt],
        [leak for leak, recycled in zip(found, is_recycled, strict=True) if recycled],
        drained,
        notes,
        run,
    )


def _with_turnover(view: View, leaks: list[Leak]) -> list[Leak]:
    """An attach sees new objects arrive, and not the older ones leave. The runtime's heap size has both."""
    trace = view.profile.trace
    if trace.properties.get("attached") != "1":
        return leaks
    sizes = trace.gauge_series("heap.objects")[: view.at.number + 1]
    if not sizes.any():
        return leaks
    # Only a full GC frees what is old, so the last size is compared with the least of the earlier ones.
    known = np.flatnonzero(sizes)
    earlier = known[sizes[known] != sizes[-1]]
    if not earlier.size:
        return leaks
    rise = sizes[-1] - sizes[earlier].min()
    seconds = (view.at.time - trace.moments[known[0]].time) / 1e6
    return [
        leak._replace(doubt=Doubt.TURNOVER) if rise < leak.rate * seconds * _LEAST_HEAP_RISE else leak
        for leak in leaks
    ]


def _many_threads(leaks: list[Leak]) -> list[Leak]:
    """A single stack reserves megabytes, so threads are judged by their number."""
    return [leak for leak in leaks if leak.growth * leak.blocks >= _LEAST_THREADS * leak.live]


def _still_allocating(view: View, span: Span, wanted: Mask, least_live: int) -> Mask:
    """The large sites and types of which some can be from the last third. This needs no history."""
    trace, stacks = view.profile.trace, view.profile.stacks
    held = metric_at(trace, "confirmed", view.at.number).bytes
    survived = trace.measure("births", span.last).blocks * mean_sizes(view) * view.in_heap("managed")
    held = np.maximum(held, survived.astype(np.int64)) * wanted
    if held.sum() < least_live:
        return np.zeros_like(wanted)
    earlier, allocated = (trace.measure("allocated", n).bytes for n in (span.marks[2], view.at.number))
    recent = np.minimum(held, allocated - earlier)
    if recent.sum() < least_live * _LEAST_RECENT_SHARE:
        return np.zeros_like(wanted)
    # Naming a site or a type is slow, so those that cannot be large enough are left out first.
    types = np.where(
        view.in_heap("managed"), trace.table("types")["name"].take(trace.counters["detail"], mode="clip"), 0
    )
    of_large_type = sum_by(types, held, len(trace.strings))[types] >= least_live
    in_large_class = stacks.in_large_classes(np.maximum(held, wanted), least_live)
    found = np.zeros_like(wanted)
    for keys_of, among in ((stacks.sites, in_large_class), (stacks.details, of_large_type)):
        key = keys_of(counters := np.flatnonzero(wanted & among))
        sums, new = (sum_by(key, values[counters], len(view.profile.symbols)) for values in (held, recent))
        found[counters] |= ((sums >= least_live) & (new >= sums * _LEAST_RECENT_SHARE))[key]
    return found


def _before_last_gc(view: View) -> int:
    closings = [moment for moment in view.profile.moments[: view.at.number] if moment.kind == "closing"]
    return closings[-1].number if closings and view.at.kind == "exit" else view.at.number


def _managed_leaks(view: View, run: Run, before_exit: Span, wanted: Mask) -> list[Leak] | None:
    """None if no full GC came late enough."""
    full_gcs = np.flatnonzero(np.diff(view.profile.trace.gauge_series("time.confirmed")[: run.last + 1])) + 1
    full_gcs = full_gcs[full_gcs > run.first]

    def judge(gcs: Ints) -> Judge | None:
        span = run.until(gcs[-1]) if len(gcs) and run.share_at(gcs[-1]) >= _LEAST_CONFIRMED_SHARE else None
        return Judge(view, "managed", span, gcs) if span else None

    if not (latest := judge(full_gcs)):
        return None
    leaks = latest.leaks(wanted)
    if run.share_at(full_gcs[-1]) < 1 - _LAST_SHARE:
        leaks = _going_on(view, leaks, before_exit, run.clock)
    # Shutdown releases singletons and Main's locals; the full GC before it still saw them.
    if view.at.is_shutdown and (earlier := judge(full_gcs[:-1])):
        released = earlier.leaks(_released(view, wanted, earlier.values))
        leaks += [
            leak._replace(released_at_exit=True) for leak in _going_on(view, released, before_exit, run.clock)
        ]
    return leaks


def _released(view: View, wanted: Mask, earlier: Ints) -> Mask:
    """The counters whose objects are mostly gone, unless others of their site and type took their place."""
    stacks, now = view.profile.stacks, view.column("confirmed")
    counters, found = np.flatnonzero(wanted & (now + earlier > 0)), wanted & (now * 2 < earlier)
    _, kind = np.unique(stacks.sites(counters) << 32 | stacks.details(counters), return_inverse=True)
    gone, net = (
        sum_by(kind, lost[counters], len(counters)) for lost in ((earlier - now) * found, earlier - now)
    )
    found[counters] &= (net * 4 > gone)[kind]
    return found


def _without_drained(view: View, run: Run, span: Span, leaks: list[Leak]) -> tuple[list[Leak], list[Leak]]:
    """What shutdown releases is a leak only if it was added to until then.

    This goes by the time of day, since a consumer can drain a backlog without allocating.
    """
    if not any(leak.released_at_exit for leak in leaks):
        return leaks, []
    is_added_to = _allocates_at_end(view, leaks, span, run.times)
    is_drained = [leak.released_at_exit and not added for leak, added in zip(leaks, is_added_to, strict=True)]
    return list(compress(leaks, np.logical_not(is_drained))), list(compress(leaks, is_drained))


def _allocates_at_end(view: View, leaks: list[Leak], span: Span, clock: Ints) -> Mask:
    row, start, end = rows_of(view, [leak.counters for leak in leaks]), clock[span.first], clock[span.last]
    recently = int(np.searchsorted(clock, end - (end - start) * _LAST_SHARE, "right")) - 1
    found: Mask = (
        np.diff(series(view, "allocated", row, len(leaks), np.array([recently, span.last])))[:, 0] > 0
    )
    return found


def _going_on(view: View, leaks: list[Leak], span: Span, clock: Ints) -> list[Leak]:
    """Of the leaks that an earlier full GC showed, those that grew on to the end. A backlog does not."""
    if not leaks:
        return []
    row, goes_on = (
        rows_of(view, [leak.counters for leak in leaks]),
        _allocates_at_end(view, leaks, span, clock),
    )
    if len(earlier := span.gcs[:-1][span.gcs[:-1] <= span.marks[-1]]):
        gcs = np.array([earlier[-1], span.gcs[-1]])
        least = np.array([leak.rate for leak in leaks]) * np.ptp(clock[gcs]) / 1e6 * _LEAST_PACE
        goes_on &= np.diff(survivors(view, row, len(leaks), gcs))[:, 0] >= least
    return [leak for leak, keeps in zip(leaks, goes_on, strict=True) if keeps]


def _find_recycled(view: View, leaks: list[Leak]) -> list[bool]:
    """A site that grows only by pooled objects is innocent if another leaks those with their owners."""
    stacks, symbols = view.profile.stacks, view.profile.symbols
    sites = []
    has_pooled: set[int] = set()
    has_others: set[int] = set()
    for leak in leaks:
        live = leak.counters[leak.values[leak.counters] > 0]
        sites.append(site := int(stacks.sites(live[[np.argmax(leak.values[live])]])[0]))
        for detail in np.unique(stacks.details(live)).tolist():
            (has_pooled if symbols[detail].name == _POOLED_TYPE else has_others).add(site)
    return [bool(has_pooled & has_others) and site not in has_others for site in sites]
