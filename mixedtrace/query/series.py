"""Figures over time."""

import numpy as np

from mixedtrace.arrays import Floats, Ints, zeros
from mixedtrace.query.groups import Groups
from mixedtrace.query.view import View

_LARGEST = 1 << 62
_MOST_CELLS = 1 << 22
_TERMS = {
    "live": {"allocated": 1, "temporary": -1, "freed": -1},
    "allocated": {"allocated": 1},
    "temporary": {"temporary": 1},
    "confirmed": {"confirmed": 1},
    "finalized": {"finalized": 1},
    "births": {"births": 1},
}


def series(
    view: View,
    metric: str,
    group: Ints,
    groups: int,
    moments: Ints | None = None,
    per_block: Floats | None = None,
) -> Ints:
    """Bytes at each of `moments` (ascending; all by default), with a row for each group.

    `group` has an element for each counter; -1, like a counter outside the view, is left out. The metric is
    live, allocated, temporary, finalized, or confirmed, which here is the managed heap as the latest full
    collection left it. The file is streamed, so the memory needed does not grow with its length.
    `per_block` gives, for each counter, what one of its stored count adds instead of the bytes.
    """
    trace = view.profile.trace
    moments = np.arange(len(trace.moments)) if moments is None else moments
    group = np.where(view.mask & (group >= 0), group, groups)
    changes = np.zeros((groups + 1) * len(moments), np.int64 if per_block is None else np.float64)
    column_of = np.searchsorted(moments, np.arange(moments[-1] + 1))
    for measure, sign in _TERMS[metric].items():
        for rows, moment in trace.batches(measure, last=int(moments[-1])):
            cell = group[rows["counter"]] * len(moments) + column_of[moment]
            amounts = rows["bytes"] if per_block is None else rows["count"] * per_block[rows["counter"]]
            np.add.at(changes, cell, sign * amounts)
    sums = np.cumsum(changes.reshape(groups + 1, -1)[:groups], axis=1)
    return np.array(np.clip(sums, -_LARGEST, _LARGEST), np.int64)


def heap_series(view: View, metric: str = "live") -> dict[str, Ints]:
    """Each heap's bytes at every moment."""
    rows = series(view, metric, view.profile.trace.counters["heap"], 3)
    return dict(zip(("managed", "native", "mapped"), rows, strict=True))


def spread(moments: Ints, most: int) -> Ints:
    """At most `most` of these moments, evenly chosen, with the first and the last."""
    if len(moments) <= most:
        return moments
    return moments[np.linspace(0, len(moments) - 1, most).round().astype(np.int64)]


def own_peaks(view: View, groups: Groups, chosen: Ints) -> tuple[Ints, Ints]:
    """Lower bounds for the most bytes and the most blocks that each chosen group has had live.

    Adding up its counters' own peaks would overstate it, as they need not have come at the same time.
    """
    place = np.full(groups.size, -1)
    place[chosen] = np.arange(len(chosen))
    group = np.full(len(view.mask), -1)
    group[groups.counters] = place[groups.group]
    members = np.flatnonzero(group >= 0)
    moments = spread(np.arange(view.at.number + 1), max(_MOST_CELLS // (len(chosen) + 1), 2))
    # Between full collections, the managed heap's live figure includes garbage.
    unmanaged = np.where(view.in_heap("managed"), -1, group)
    results = []
    for suffix, per_block in (("", None), ("-count", np.ones(len(group)))):
        best = zeros(len(chosen))
        if per_block is None or not view.sampled:
            over_time = series(view, "live", unmanaged, len(chosen), moments, per_block)
            best = (over_time + series(view, "confirmed", group, len(chosen), moments, per_block)).max(axis=1)
        np.maximum.at(best, group[members], view.column(f"own-peak{suffix}")[members])
        for heap in ("managed", "native", "mapped"):  # Each heap peaks at a time of its own.
            for metric in ("peak", "largest-confirmed"):
                best = np.maximum(best, groups.own(view.column(metric + suffix) * view.in_heap(heap))[chosen])
        results.append(np.maximum(best, groups.own(view.column(f"live{suffix}"))[chosen]))
    return results[0], results[1]
