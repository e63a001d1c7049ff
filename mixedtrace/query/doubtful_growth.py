"""Finds the stacks of one heap that grew, but not so that a leak can be told from warm-up or garbage."""

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by
from mixedtrace.query.leak import Doubt, Leak, mean_sizes, rows_by_kind, rows_of, survivors
from mixedtrace.query.series import series
from mixedtrace.query.trend import Span, floor_of, late_rise
from mixedtrace.query.view import View

_LEAST_GROWTH = 1_000_000
_LEAST_SHARE = 0.1  # Of what a group has, for its new high to count.
_KEPT_SHARE, _SEEN_SHARE = 0.9, 0.25


def doubtful_growth(view: View, heap: str, span: Span, wanted: Mask) -> list[Leak]:
    """By site and type; then what is left by site, and by type. The span ends before the GC of an exit."""
    since = view.selection.since if not view.is_change else None
    end, last = (
        view.select(at=f"moment:{n}", since=since, metric="live") for n in (view.at.number, span.last)
    )
    values = last.values
    if heap == "managed":
        survived = view.profile.trace.measure("births", span.last).blocks * mean_sizes(last)
        # Where the GCs so far have spared nearly everything, what came after them is no garbage either.
        is_kept = (values >= last.column("allocated") * _KEPT_SHARE) & (survived >= values * _SEEN_SHARE)
        values = np.where(is_kept, values, np.minimum(survived.astype(np.int64), values))
        values = np.maximum(values, end.column("confirmed"))
    counters = np.flatnonzero(wanted & (values > 0))
    if values[counters].sum() < _LEAST_GROWTH:
        return []
    stacks, found = view.profile.stacks, []
    sites, details = stacks.sites(counters), stacks.details(counters)
    left = np.ones(len(counters), np.bool_)
    # A steady leak of one site has a third of its growth in the last third. Sites that share only a type
    # may have warmed up apart, so there the whole growth must be late.
    for key, least_rise in (
        (sites * len(view.profile.symbols) + details, _LEAST_GROWTH // 4),
        (sites, _LEAST_GROWTH // 4),
        (details, _LEAST_GROWTH),
    ):
        keys, group = np.unique(key[left], return_inverse=True)
        large = np.flatnonzero(sum_by(group, values[counters[left]], len(keys)) >= _LEAST_GROWTH)
        if groups := [counters[left][group == number] for number in large.tolist()]:
            for leak in _grown(last, heap, span, groups, values, end.column("confirmed"), least_rise):
                left &= ~np.isin(counters, leak.counters)
                found.append(_with_doubt(end, leak))
    return found


def _grown(
    view: View, heap: str, span: Span, groups: list[Ints], values: Ints, confirmed: Ints, least_rise: int
) -> list[Leak]:
    moments = np.union1d(span.even, span.marks)
    marks, row = np.searchsorted(moments, span.marks), rows_of(view, groups)

    def history(row: Ints, rows: int) -> Ints:
        if heap == "managed":
            held = survivors(view, row, rows, moments)
        else:
            held = series(view, "live", row, rows, moments)
        held[:, -1] = sum_by(row[row >= 0], values[row >= 0], rows)
        return held

    held = history(row, len(groups))
    floor, final = floor_of(held), held[:, -1]
    # The moments can miss a spike, but the heap's peak does not.
    peak = view.profile.trace.measure("peak", span.marks[2]).bytes
    earlier_high = np.maximum(
        held[:, : marks[2] + 1].max(axis=1), [peak[members].sum() for members in groups]
    )
    rise = (final - earlier_high) * (final - earlier_high >= final * _LEAST_SHARE)
    # Garbage that awaits a full GC raises a floor too.
    is_confirmed = np.array([confirmed[members].sum() for members in groups]) * 2 >= final
    late = late_rise(floor[:, marks])
    rise = np.maximum(rise, late * (is_confirmed & (late >= _LEAST_GROWTH)))
    # Survivors are counted only at GCs, so they can rise long after the objects were made.
    allocated = series(view, "allocated", row, len(groups), np.array([span.marks[2], span.last]))
    is_recent = np.diff(allocated)[:, 0] >= np.minimum(rise, final * _LEAST_SHARE)
    noise = np.sqrt([view.variance()[members].sum() for members in groups])
    is_large = final - floor[:, marks[0]] >= _LEAST_GROWTH
    grown = np.flatnonzero(is_recent & is_large & (rise >= np.maximum(least_rise, 2 * noise))).tolist()
    if not grown:
        return []

    of_kind, kinds, rows = rows_by_kind(view, heap, [groups[n] for n in grown])
    by_kind, leaks = history(of_kind, kinds)[:, marks[0] :], []
    for n, own in zip(grown, rows, strict=True):
        if np.ptp(by_kind[own].sum(axis=0)) * 4 > rise[n]:
            members, growth = groups[n], int(final[n] - floor[n, marks[0]])
            seconds = (view.at.time - view.profile.moments[span.marks[0]].time) / 1e6
            share = final[n] / max(view.values[members].sum(), 1)
            blocks = round(view.column("live-count")[members].sum() * min(share, 1))
            curve = floor[n, np.searchsorted(moments, span.even)]
            leaks.append(Leak(heap, members, growth, growth / seconds, int(final[n]), blocks, values, curve))
    return leaks


def _with_doubt(end: View, leak: Leak) -> Leak:
    if end.column("confirmed")[leak.counters].sum() * 2 >= leak.live:
        is_seen = end.column("unconfirmed")[leak.counters].sum() * 2 < leak.growth
        return leak._replace(doubt=Doubt.LATE if is_seen else Doubt.NO_FULL_GC)
    if end.values[leak.counters].sum() * 2 < leak.live:
        return leak._replace(doubt=Doubt.DEAD_AT_EXIT, released_at_exit=True)
    return leak._replace(doubt=Doubt.NO_FULL_GC)
