"""Finds the figures of the whole process that keep growing, beyond what the growing stacks account for."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query.leak import Leak
from mixedtrace.query.trend import Run, Span, floor_of, keeps_rising, late_rise
from mixedtrace.query.view import View
from mixedtrace.trace import Trace

_LEAST_BYTES = 4_000_000
_LEAST_SHARE = 0.05  # Of RSS.
_UNFREED = "they are not freed; `tree --metric handles` shows who made them"
_LOADERS = "`tree --metric assemblies` shows who loaded them"


class Watched(NamedTuple):
    """To watch another figure, record it as a gauge and add it to WATCHED."""

    name: str
    gauges: tuple[str, ...]  # Their sum is the figure.
    meaning: str  # What its growth means, if no stack accounts for it.
    is_leak: bool  # Otherwise it also grows in programs that leak nothing.
    owners: tuple[str, ...] = ()  # The heaps whose leaks are in it. "runtime" and "threads" stand apart.
    unit: str = "bytes"
    least: int = _LEAST_BYTES


WATCHED = (
    Watched("gc", ("rss.gc",), "garbage or free space, or objects that no GC has seen", False, ("managed",)),
    Watched(
        "malloc",
        ("rss.malloc", "rss.malloc_direct"),
        "freed or newly touched pages",
        False,
        ("native", "runtime"),
    ),
    Watched("runtime", ("rss.runtime",), "code or types", True, ("runtime",)),
    Watched("stacks", ("rss.stacks",), "threads that never end, or that go deeper", True, ("threads",)),
    Watched(
        "threads",
        ("threads",),
        "threads that never end, or a thread pool whose threads block",
        False,
        ("threads",),
        "threads",
        16,
    ),
    Watched("handles", ("rss.handles",), "the table of GC handles", True),
    Watched(
        "weak handles", ("handles.weak", "handles.dependent"), _UNFREED, True, unit="count", least=50_000
    ),
    Watched("strong handles", ("handles.strong", "handles.pinned"), _UNFREED, True, unit="count", least=2000),
    Watched(
        "assemblies",
        ("assemblies.fixed",),
        f"they cannot be unloaded; {_LOADERS}",
        True,
        unit="count",
        least=200,
    ),
    Watched(
        "load contexts", ("load_contexts",), f"they do not unload; {_LOADERS}", True, unit="count", least=20
    ),
    Watched("files", ("rss.files",), "more pages of mapped files were read", False, ("mapped", "runtime")),
    Watched(
        "other_mapped", ("rss.other_mapped",), "more pages of a mapping were touched", False, ("mapped",)
    ),
    Watched("tracer", ("rss.tracer",), "mixedtrace's own tables; --sample takes less", False),
    Watched("unexplained", ("rss.unexplained",), "memory of no known owner", True),
)
_RSS = Watched(
    "rss",
    ("rss",),
    "no one part of it grows much",
    False,
    ("managed", "native", "mapped", "runtime", "threads"),
)


class Rise(NamedTuple):
    watched: Watched
    growth: int
    rate: float
    last: int
    floor: Ints
    is_steady: bool  # Otherwise it came too late to tell from warm-up.


def is_whole_process(view: View) -> bool:
    """Otherwise its leaks cannot account for the figures of the process."""
    selection = view.selection
    return selection.heap == "all" and not any(
        (selection.thread, selection.label, selection.focus, selection.ignore, selection.generation)
    )


def find_process_growth(view: View, run: Run, leaks: list[Leak]) -> list[Rise]:
    """RSS can grow while nothing is allocated, so a run that was mostly idle is judged by the time of day."""
    if not (span := run.until(run.last) or run.until(run.last, run.times)):
        return []
    rises = [rise for watched in WATCHED if (rise := _rise(view, span, watched, leaks))]
    if not any(rise.watched.unit == "bytes" for rise in rises):
        rises += filter(None, [_rise(view, span, _RSS, leaks)])
    return sorted(rises, key=lambda rise: -rise.rate)


def _figure(trace: Trace, watched: Watched) -> Ints:
    """The parts of RSS can be seconds old, so a line joins their readings."""
    values: Ints = np.sum([trace.gauge_series(name) for name in watched.gauges], axis=0)
    read = np.flatnonzero(np.diff(trace.gauge_series("rss.when_read"), prepend=0))
    if not (watched.gauges[0].startswith("rss.") and len(read)):
        return values
    times = np.array([moment.time for moment in trace.moments])
    return np.array(np.interp(times, times[read], values[read]), np.int64)


def _rise(view: View, span: Span, watched: Watched, leaks: list[Leak]) -> Rise | None:
    trace, least = view.profile.trace, watched.least
    floor = floor_of(_figure(trace, watched)[: span.last + 1])
    at_marks = floor[span.marks]
    if watched.unit == "bytes":
        least = max(least, int(trace.gauge_series("rss")[span.last] * _LEAST_SHARE))
    growth, seconds = int(at_marks[-1] - at_marks[0]), span.seconds
    if not (is_steady := bool(keeps_rising(at_marks)) and growth >= least):
        if max(late_rise(at_marks), floor[-1] - at_marks[-2]) < least:
            return None
        growth, seconds = (
            int(floor[-1] - at_marks[0]),
            (view.at.time - trace.moments[span.marks[0]].time) / 1e6,
        )
    owned = [leak for leak in leaks if _owner(view, leak) in watched.owners]
    if sum(leak.growth if watched.unit == "bytes" else leak.blocks for leak in owned) * 2 >= growth:
        return None
    return Rise(watched, growth, growth / seconds, int(floor[-1]), floor[span.even], is_steady)


def _owner(view: View, leak: Leak) -> str:
    stacks, first = view.profile.stacks, leak.counters[:1]
    return (
        "threads"
        if stacks.is_thread_stack[first[0]]
        else "runtime"
        if stacks.by_runtime(first)[0]
        else leak.heap
    )
