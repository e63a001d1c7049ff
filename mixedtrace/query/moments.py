"""Finds the moment that `--at` or `--since` names."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from mixedtrace.errors import UsageError
from mixedtrace.query.metrics import metric_at
from mixedtrace.trace import Moment, Trace

_TIME = re.compile(r"(\d{1,12}(?:\.\d*)?|\.\d+)\s*(ms|s|m|min|h|)")
_MICROSECONDS = {"ms": 1e3, "": 1e6, "s": 1e6, "m": 60e6, "min": 60e6, "h": 3600e6}
_NUMBERED = re.compile(r"(snapshot|reset|moment)[-:](\d{1,9})")
_LONGEST_SHUTDOWN = (
    30_000_000  # Microseconds, like the next. The generic host waits this long for its services.
)
_SUDDEN_END = 2_000_000
_GROWTH_IN_SHUTDOWN = 2_000_000  # Bytes: it loads and compiles code that has not run before.


def default_moment(trace: Trace) -> Moment:
    """Shutdown releases singletons, so the snapshot before a request to stop says more than the exit."""
    last = next((moment for moment in reversed(trace.moments) if starts_epoch(moment)), None)
    return last if last and last.is_stop and _ended_program(trace, last) else trace.moments[-1]


def _ended_program(trace: Trace, stop: Moment) -> bool:
    """A program can cancel Ctrl-C and work on. One that shuts down ends soon, and does not grow."""
    end = trace.moments[-1]
    if end.time - stop.time > _LONGEST_SHUTDOWN:
        return False
    if not trace.ended and end.time - stop.time < _SUDDEN_END:
        return True  # With no last GC, the garbage of those few moments would pass for growth.
    before, after = (int(metric_at(trace, "live", moment.number).bytes.sum()) for moment in (stop, end))
    return after - before <= max(_GROWTH_IN_SHUTDOWN, before // 10)


def find_moment(moments: Sequence[Moment], wanted: str | float) -> tuple[Moment, bool]:
    """Returns the moment, and whether it was named as a snapshot or reset rather than as a time."""
    text = wanted if isinstance(wanted, str) else f"{wanted:f}"
    if named := [moment for moment in moments if moment.name and moment.name == text]:
        return named[-1], starts_epoch(named[-1])
    if time := _TIME.fullmatch(text):
        microseconds = round(float(time[1]) * _MICROSECONDS[time[2]])
        return moments[bisect_right(moments, microseconds, key=lambda moment: moment.time) - 1], False
    if text == "end":
        return moments[-1], False
    if text == "moment:0":
        return moments[0], False
    if text == "moment:0":
        return moments[0], False
    if numbered := _NUMBERED.fullmatch(text):
        kind, number = numbered[1], int(numbered[2])
        candidates = [moment for moment in moments[1:] if kind in ("moment", moment.kind)]
        if 1 <= number <= len(candidates):
            return candidates[number - 1], kind != "moment"
    elif of_kind := [moment for moment in moments if moment.kind == text]:
        return of_kind[-1], starts_epoch(of_kind[-1])
    known = ", ".join(list(dict.fromkeys(moment_labels(moments).values()))[-12:])
    raise UsageError(f"this trace has no moment {text!r}; give a time such as 2.5s, or one of: {known}, end")


def starts_epoch(moment: Moment) -> bool:
    return moment.kind in ("snapshot", "reset")


def epoch_after(moments: Sequence[Moment], moment: Moment) -> int:
    return sum(map(starts_epoch, moments[: moment.number + 1]))


def moment_labels(moments: Sequence[Moment]) -> dict[int, str]:
    """By moment number, what `--at` calls each moment that is more than a tick."""
    labels, seen = {}, {"snapshot": 0, "reset": 0}
    for moment in moments:
        if starts_epoch(moment):
            seen[moment.kind] += 1
            labels[moment.number] = moment.name or f"{moment.kind}:{seen[moment.kind]}"
        elif moment.kind != "tick":
            labels[moment.number] = moment.name or moment.kind
    return labels
