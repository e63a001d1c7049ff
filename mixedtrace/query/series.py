"""Figures over time."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Floats, Ints, Mask, zeros
from mixedtrace.query.generations import Terms, from_generation, in_generation
from mixedtrace.query.groups import Groups
from mixedtrace.query.metrics import SUMS, confirmed_part, is_managed
from mixedtrace.query.view import View
from mixedtrace.trace import Trace

_LARGEST = 1 << 62
_MOST_CELLS = 1 << 22
_MOMENTS_AT_ONCE = 128
_ROWS_AT_ONCE = 1 << 17


class _Changes(NamedTuple):
    counter: Ints
    moment: Ints
    amount: Ints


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
    live, confirmed, allocated, temporary or finalized, and each value is that of a view at that moment.
    The file is streamed, so the memory needed does not grow with its length.
    `per_block` gives, for each counter, what one of its stored count adds instead of the bytes.
    """
    trace = view.profile.trace
    moments = np.arange(len(trace.moments)) if moments is None else moments
    group = np.where(view.mask & (group >= 0), group, groups)
    changes = np.zeros((groups + 1) * len(moments), np.int64 if per_block is None else np.float64)
    column_of = np.searchsorted(moments, np.arange(moments[-1] + 1))
    stored, last = "bytes" if per_block is None else "count", int(moments[-1])
    if metric != "confirmed":
        found = _changes(
            trace, in_generation(SUMS.get(metric, {metric: 1}), view.generation), stored, 1, last
        )
    elif view.generation is None:
        found = _confirmed_changes(trace, group < groups, stored, moments)
    else:
        with_older, older = (
            _confirmed_changes(trace, group < groups, stored, moments, view.generation + step)
            for step in (0, 1)
        )
        found = chain(with_older, (change._replace(amount=-change.amount) for change in older))
    for counter, moment, amount in found:
        cell = group[counter] * len(moments) + column_of[moment]
        np.add.at(changes, cell, amount if per_block is None else amount * per_block[counter])
    sums = np.cumsum(changes.reshape(groups + 1, -1)[:groups], axis=1)
    return np.array(np.clip(sums, -_LARGEST, _LARGEST), np.int64)


def _changes(trace: Trace, terms: Terms, column: str, first: int, last: int) -> Iterator[_Changes]:
    for measure, sign in terms.items():
        for rows, moment in trace.batches(measure, first, last):
            yield _Changes(rows["counter"], moment, sign * rows[column])


def _confirmed_changes(
    trace: Trace, wanted: Mask, column: str, moments: Ints, youngest: int = 0
) -> Iterator[_Changes]:
    """`confirmed` is no sum of measures, so each counter is followed through its own changes."""
    last = int(moments[-1])
    managed, followed = is_managed(trace), np.zeros(len(wanted), np.bool_)
    for table, _ in trace.batches("confirmed", last=last):
        followed[table["counter"]] = True  # Most counters have only garbage, and stay at 0.
    followed &= wanted & managed
    unmanaged = wanted & ~managed
    # What each counter has live, and what the last full GC left.
    levels = np.zeros((2, len(wanted)), np.int64)
    measures = from_generation(SUMS["live"], youngest), {"confirmed": 1}
    if unmanaged.any():
        for found in _changes(trace, measures[0], column, 1, last):
            yield _Changes(*(part[unmanaged[found.counter]] for part in found))

    if not followed.any():
        return
    if len(moments) <= _MOMENTS_AT_ONCE:
        yield from _follow_between(trace, measures, column, moments, np.flatnonzero(followed))
        return

    def rows(first: int, last: int) -> Iterator[Ints]:
        """Each has a counter, a moment, an amount and which of the two levels it changes."""
        for level, terms in enumerate(measures):
            for found in _changes(trace, terms, column, first, last):
                kept = [part[followed[found.counter]] for part in found]
                yield np.array([*kept, np.full(len(kept[0]), level)])

    first, step = 1, _MOMENTS_AT_ONCE
    while first <= last:
        end = min(first + step - 1, last)
        if (held := _joined(rows(first, end))) is not None:
            yield _follow_together(levels, held)
            first, step = end + 1, min(step * 2, _MOMENTS_AT_ONCE)
        elif end > first:
            step = max(step // 4, 1)
        else:
            yield _follow_one_moment(levels, rows(first, end), first)
            first += 1


def _follow_between(
    trace: Trace, measures: tuple[Terms, Terms], column: str, moments: Ints, followed: Ints
) -> Iterator[_Changes]:
    """For a few moments, looking at every counter each time is quicker than sorting the changes."""
    levels, before, first = np.zeros((2, len(trace.counters)), np.int64), zeros(len(followed)), 1
    for moment in moments.tolist():
        for level, terms in zip(levels, measures, strict=True):
            for counter, _, amount in _changes(trace, terms, column, first, moment):
                np.add.at(level, counter, amount)
        after = confirmed_part(levels[0, followed], levels[1, followed], True)
        changed = np.flatnonzero(after != before)
        yield _Changes(followed[changed], np.full(len(changed), moment), after[changed] - before[changed])
        before, first = after, moment + 1


def _joined(pieces: Iterator[Ints]) -> Ints | None:
    """None if they are too many to sort at once."""
    held, size = [np.zeros((4, 0), np.int64)], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + piece.shape[1]) > _ROWS_AT_ONCE:
            return None
    return np.concatenate(held, axis=1)


def _follow_together(levels: Ints, rows: Ints) -> _Changes:
    counter, moment, amount, level_of = rows[:, np.lexsort((rows[1], rows[0]))]
    steps = np.array([amount * (level_of == level) for level in (0, 1)])
    earlier = np.cumsum(steps, axis=1) - steps
    before = levels[:, counter] + earlier - earlier[:, np.searchsorted(counter, counter)]
    after = before + steps
    np.add.at(levels, (level_of, counter), amount)
    change = confirmed_part(after[0], after[1], True) - confirmed_part(before[0], before[1], True)
    return _Changes(counter, moment, change)


def _follow_one_moment(levels: Ints, pieces: Iterator[Ints], moment: int) -> _Changes:
    before = confirmed_part(levels[0], levels[1], True)
    for counter, _, amount, level_of in pieces:
        np.add.at(levels.ravel(), level_of * levels.shape[1] + counter, amount)
    change = confirmed_part(levels[0], levels[1], True) - before
    changed = np.flatnonzero(change)
    return _Changes(changed, np.full(len(changed), moment), change[changed])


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
    results = []
    for suffix, per_block in (("", None), ("-count", np.ones(len(group)))):
        best = zeros(len(chosen))
        if per_block is None or not view.sampled:
            # Not `live`, which includes garbage between full GCs.
            best = series(view, "confirmed", group, len(chosen), moments, per_block).max(axis=1)
        np.maximum.at(best, group[members], view.column(f"own-peak{suffix}")[members])
        for heap in ("managed", "native", "mapped"):  # Each heap peaks at a time of its own.
            for metric in ("peak", "largest-confirmed"):
                best = np.maximum(best, groups.own(view.column(metric + suffix) * view.in_heap(heap))[chosen])
        results.append(np.maximum(best, groups.own(view.column(f"live{suffix}"))[chosen]))
    return results[0], results[1]
