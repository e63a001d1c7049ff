"""Finds the stacks of one heap whose floor rises all through a span."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by, zeros
from mixedtrace.query.forest import path_sums
from mixedtrace.query.leak import Leak, rows_by_kind, rows_of, survivors
from mixedtrace.query.profile import Profile
from mixedtrace.query.series import series, spread
from mixedtrace.query.trend import SAMPLES, Span, floor_of, keeps_rising
from mixedtrace.query.view import View

_LEAST_GROWTH = 4096
_LEAST_DIFFUSE_GROWTH = 64_000
# The runtime compiles each method when it is first called, and maps each assembly when it is first used.
_LEAST_RUNTIME_GROWTH = {"managed": 0, "native": 256_000, "mapped": 4_000_000}
_COUNTERS_AT_ONCE = 1 << 16
_LEAST_TYPE_SHARE = 0.01  # Of a leak's growth, for one of its types to be listed.


class _Suspect(NamedTuple):
    """Counters whose sum keeps growing. They can be of several types."""

    counters: Ints
    growth: int
    estimate: int  # Which of `Judge._estimates` showed it.


def _own_stacks(profile: Profile, counters: Ints) -> Ints:
    """Numbers each counter's stack, ignoring library frames: the JIT inlines them part-way through a run.

    Stacks are told apart by a hash, so that the tree of a large trace need not be in memory at once.
    """
    symbols, hashes = profile.symbols, []
    for start in range(0, len(counters), _COUNTERS_AT_ONCE):
        parent, symbol, _, end = profile.stacks.forest(
            counters[start : start + _COUNTERS_AT_ONCE], True, False
        )
        is_users = np.array([symbols.is_users(symbols[number]) for number in range(len(symbols))])[symbol]
        depth = path_sums(parent, is_users)
        own = path_sums(parent, _scrambled(depth << 32 | symbol) * is_users)
        hashes.append(np.where(depth[end] > 0, own[end], symbol[end]))
    return np.unique(np.concatenate(hashes), return_inverse=True)[1]


def _scrambled(numbers: Ints) -> Ints:
    bits = numbers.astype(np.uint64)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits.view(np.int64)


class Judge:
    """On the managed heap the span ends at a full GC, so that garbage which awaits one holds no floor up."""

    def __init__(self, view: View, heap: str, span: Span, full_gcs: Ints) -> None:
        since = view.selection.since if not view.is_change else None
        self._view = view.select(at=f"moment:{span.last}", since=since, metric="confirmed")
        self._heap, self._span = heap, span
        self._full_gcs = spread(full_gcs, SAMPLES)
        self._gcs = spread(span.gcs, SAMPLES * (heap == "managed"))
        self._moments = np.unique(np.concatenate((span.even, span.marks, self._full_gcs, self._gcs)))
        self._marks = np.searchsorted(self._moments, span.marks)
        self.values = self._view.values
        self._last_floors: tuple[Ints, list[Ints]] = (zeros(0), [])

    def leaks(self, wanted: Mask) -> list[Leak]:
        """By stack; then what is left by site and by type, since a leak can be spread thinly over many."""
        profile, found = self._view.profile, []
        counters = np.flatnonzero(wanted)
        if self.values[counters].sum() < _LEAST_GROWTH:
            return []
        by_runtime = profile.stacks.by_runtime(counters)
        left = np.ones(len(counters), np.bool_)
        stacks = _own_stacks(profile, counters)
        everything, survived = left.copy(), self.values[counters] > 0
        for key, among, least in (
            (stacks, everything, _LEAST_GROWTH),
            (stacks, survived, _LEAST_GROWTH),  # Without the kinds of block that were all garbage.
            (profile.stacks.sites(counters), everything, _LEAST_GROWTH),
            (profile.stacks.details(counters), everything, _LEAST_DIFFUSE_GROWTH),
        ):
            among = among & left
            suspects = self._judge(counters[among], key[among] * 2 + by_runtime[among], least)
            left &= ~np.isin(
                counters, np.concatenate([zeros(0), *(suspect.counters for suspect in suspects)])
            )
            found += suspects
        return self._by_type(self._without_replacements(found)) if found else []

    def _without_replacements(self, leaks: list[_Suspect]) -> list[_Suspect]:
        live = [leak.counters[self.values[leak.counters] > 0] for leak in leaks]
        row, kinds, rows = rows_by_kind(self._view, self._heap, live)
        held = series(self._view, "confirmed", row, kinds, self._moments[self._marks[0] :])
        swings = [np.ptp(held[own].sum(axis=0)) for own in rows]
        return [leak for leak, swing in zip(leaks, swings, strict=True) if swing * 4 > leak.growth]

    def _judge(self, counters: Ints, key: Ints, least_growth: int) -> list[_Suspect]:
        """An odd key marks the runtime's own allocations."""
        view = self._view
        keys, group = np.unique(key, return_inverse=True)
        least = np.where(keys % 2, _LEAST_RUNTIME_GROWTH[self._heap], least_growth)
        live = sum_by(group, self.values[counters], len(keys))
        large = np.flatnonzero(live >= least)
        if not len(large):
            return []
        place = np.full(len(keys), -1)
        place[large] = np.arange(len(large))
        row = np.full(len(view.mask), -1)
        row[counters] = place[group]

        noise = np.sqrt(np.bincount(group, view.variance()[counters], len(keys)))[large]
        growth, estimate = zeros(len(large)), np.full(len(large), -1)
        for number, floor in enumerate(self._floors(row, live[large])):
            rise = floor[:, self._marks[-1]] - floor[:, self._marks[0]]
            rising = keeps_rising(floor[:, self._marks]) & (rise >= np.maximum(least[large], 2 * noise))
            growth[rising], estimate[rising] = rise[rising], number

        order = np.argsort(row[counters], kind="stable")
        bounds = np.searchsorted(row[counters][order], np.arange(len(large) + 1))
        return [
            _Suspect(counters[order[bounds[n] : bounds[n + 1]]], int(growth[n]), int(estimate[n]))
            for n in np.flatnonzero(estimate >= 0).tolist()
        ]

    def _by_type(self, suspects: list[_Suspect]) -> list[Leak]:
        """A leak for each type that adds to a suspect's growth, so that the figures are that type's own."""
        if not suspects:
            return []
        view, parts = self._view, []
        for suspect in suspects:
            details = view.profile.stacks.details(suspect.counters)
            types = np.unique(details[self.values[suspect.counters] > 0]).tolist()
            parts.append([suspect.counters[details == detail] for detail in types])
        every = [members for of_suspect in parts for members in of_suspect]
        row, live = rows_of(view, every), np.array([self.values[members].sum() for members in every])
        floors = self._floors(row, live)

        counts, shown = view.column("confirmed-count"), np.searchsorted(self._moments, self._span.even)
        leaks = []
        for suspect, of_suspect in zip(suspects, parts, strict=True):
            rows = row[[members[0] for members in of_suspect]]
            floor = floors[suspect.estimate][rows]
            growth = floor[:, self._marks[-1]] - floor[:, self._marks[0]]
            for n in np.flatnonzero(growth >= min(suspect.growth * _LEAST_TYPE_SHARE, growth.max())).tolist():
                members, grown = of_suspect[n], int(growth[n])
                totals = int(live[rows[n]]), int(counts[members].sum())
                rate = grown / self._span.seconds
                leaks.append(Leak(self._heap, members, grown, rate, *totals, self.values, floor[n, shown]))
        return leaks

    def _floors(self, row: Ints, final: Ints) -> list[Ints]:
        """By site and by type, the groups are often the same."""
        if not np.array_equal(row, self._last_floors[0]):
            self._last_floors = row, list(map(floor_of, self._estimates(row, final)))
        return self._last_floors[1]

    def _estimates(self, row: Ints, final: Ints) -> Iterator[Ints]:
        """Ways to measure what each group holds at each moment. The second is better, where it works."""
        view, groups = self._view, len(final)
        held = series(view, "live", row, groups, self._moments)
        if len(self._full_gcs):
            exact = np.searchsorted(self._moments, self._full_gcs)
            held[:, exact] = series(view, "confirmed", row, groups, self._full_gcs)
        yield held
        if len(self._gcs):
            survived = np.repeat(final[:, None], len(self._moments), axis=1)
            survived[:, np.searchsorted(self._moments, self._gcs)] = survivors(view, row, groups, self._gcs)
            yield np.minimum(survived, held)
