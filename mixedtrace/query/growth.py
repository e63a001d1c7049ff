"""Finds the stacks that keep growing.

The judge is a group's *floor*: at each moment, the least that it has live from then on. Churn, spikes and
garbage only lie above the floor, so a floor that rises through every part of the run is a leak. On the
managed heap the floor ends at a full collection, so that garbage which awaits one cannot hold it up.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by, zeros
from mixedtrace.query.blame import blame
from mixedtrace.query.forest import merge, nearest
from mixedtrace.query.series import series, spread
from mixedtrace.query.tree import Tree
from mixedtrace.query.view import View
from mixedtrace.units import size

# As shares of the run: warm-up comes before the first mark and the last moments after the last.
_MARKS = (0.25, 0.47, 0.68, 0.9)
_LEAST_STEP = 0.08  # Of the whole growth, between each two marks.
_LEAST_GROWTH = 4096
_LEAST_DIFFUSE_GROWTH = 64_000
_LEAST_RUNTIME_GROWTH = 256_000  # The runtime compiles each method when it is first called.
_LEAST_LATE_GROWTH = 1_000_000
_LEAST_CONFIRMED_SHARE = 0.3  # Of the run, for the last full collection to say anything about it.
_LEAST_TYPE_SHARE = 0.01  # Of a leak's growth, for one of its types to be listed.
_SAMPLES = 48


class Leak(NamedTuple):
    """Blocks of one type, or from one caller of the allocator."""

    heap: str
    counters: Ints
    growth: int  # Bytes, between the first and the last mark.
    rate: float  # Bytes a second.
    live: int  # At the end of the part that was judged.
    blocks: int
    values: Ints  # `live`, for every counter of the trace.
    floor: Ints
    is_late: bool  # It grew only from the second mark on, so it may be warm-up that a slow start delayed.
    released_at_exit: bool = False


class _Suspect(NamedTuple):
    """Counters whose sum keeps growing. They can be of several types."""

    counters: Ints
    growth: int
    estimate: int  # Which of `_Judge._floors` showed it.
    is_late: bool


class Findings(NamedTuple):
    leaks: list[Leak]
    notes: list[str]  # What could not be judged, and why.


def find_growth(view: View, heaps: list[str]) -> Findings:
    trace = view.profile.trace
    first = (view.since or view.reset or trace.moments[0]).number
    clock = _busy_clock(view)
    confirmed_at = trace.gauge_series("time.confirmed")[: view.at.number + 1]
    collections = np.flatnonzero(np.diff(confirmed_at)) + 1
    collections = collections[collections > first]
    if _marks(clock, first, view.at.number) is None:
        return Findings([], ["The program was busy for too short a time to tell growth from warm-up."])

    def late_enough(moment: int) -> bool:
        share = (clock[moment] - clock[first]) / (clock[view.at.number] - clock[first])
        return bool(share >= _LEAST_CONFIRMED_SHARE) and _marks(clock, first, moment) is not None

    # Optimising hot methods is warm-up, however long it takes: each method is optimised only once.
    is_tiering = np.array([name.startswith(".NET Tiered") for name in view.profile.context_names("thread")])
    recompiling = is_tiering[trace.counters["context"]]
    findings = Findings([], [])
    for heap in heaps:
        wanted = view.mask & view.in_heap(heap) & ~recompiling
        if heap != "managed":
            findings.leaks.extend(
                _Judge(view, heap, clock, first, view.at.number, collections[:0]).leaks(wanted)
            )
        elif len(collections) and late_enough(collections[-1]):
            findings.leaks.extend(
                _Judge(view, heap, clock, first, collections[-1], collections).leaks(wanted)
            )
            # Shutdown releases singletons and Main's locals; the collection before it still saw them.
            if view.at.kind == "exit" and len(collections) > 1 and late_enough(collections[-2]):
                judge = _Judge(view, heap, clock, first, collections[-2], collections[:-1])
                released = wanted & (view.column("confirmed") * 2 < judge.values)
                findings.leaks.extend(leak._replace(released_at_exit=True) for leak in judge.leaks(released))
        elif wanted.any():
            findings.notes.append(
                "The managed heap was not judged: no full collection came late enough to tell a leak from "
                "garbage. `mixedtrace ctl PID snapshot` makes one."
            )
    findings.leaks.sort(key=lambda leak: -leak.rate)
    if late := [leak for leak in findings.leaks if leak.is_late]:
        site = blame(view.profile, late[0].counters, late[0].values).name
        findings.notes.append(
            f"{size(sum(leak.growth for leak in late))} of growth, led by {site}, began too late in the run "
            "to tell from warm-up. Record for longer, or give --since the time when the work began."
        )
    return Findings([leak for leak in findings.leaks if not leak.is_late], findings.notes)


def _busy_clock(view: View) -> Ints:
    """Each moment's time, less the time when the program allocated nothing: an idle leak is still a leak."""
    trace = view.profile.trace
    by_runtime = view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    busy = np.zeros(len(trace.moments), np.bool_)
    for rows, moment in trace.batches("allocated", last=view.at.number):
        busy[moment[~by_runtime[rows["counter"]]]] = True
    times = np.array([moment.time for moment in trace.moments])
    return np.cumsum(np.diff(times, prepend=0) * busy)


def _marks(clock: Ints, first: int, last: int) -> Ints | None:
    """The moment nearest to each mark, or None if there are too few to tell them apart."""
    busy = first + 1 + np.flatnonzero(np.diff(clock[first : last + 1]))
    if len(busy) <= len(_MARKS):
        return None
    wanted = clock[first] + np.array(_MARKS) * (clock[last] - clock[first])
    marks = busy[np.abs(clock[busy[:-1], None] - wanted).argmin(axis=0)]
    return marks if np.diff(marks).all() else None


def _own_stacks(tree: Tree) -> Ints:
    """Numbers each counter's stack, ignoring library frames: the JIT inlines them part-way through a run."""
    symbols = tree.symbols
    is_users = np.array([symbols.is_users(symbols[number]) for number in range(len(symbols))])
    above = nearest(tree.parent, is_users[tree.symbol])
    row = merge(above[tree.parent], tree.symbol)[0]
    return row[np.where(above > 0, above, np.arange(len(tree)))[tree.counter_row]]


class _Judge:
    """Judges one heap from the moment `first` to the moment `last`."""

    def __init__(self, view: View, heap: str, clock: Ints, first: int, last: int, collections: Ints) -> None:
        since = view.selection.since if not view.is_change else None
        self._view = view.select(at=f"moment:{last}", since=since, metric="confirmed")
        self._heap = heap
        self._collections = spread(collections, _SAMPLES)
        marks = _marks(clock, first, last)
        assert marks is not None
        self._seconds = (view.profile.moments[marks[-1]].time - view.profile.moments[marks[0]].time) / 1e6
        self._even = spread(np.arange(first, last + 1), _SAMPLES)
        counts = sum(view.profile.trace.gauge_series(f"gc.gen{n}") for n in range(3))
        any_collection = first + 1 + np.flatnonzero(np.diff(counts)[first:last])
        self._any_collections = spread(any_collection, _SAMPLES * (heap == "managed"))
        self._moments = np.unique(
            np.concatenate((self._even, marks, self._collections, self._any_collections))
        )
        self._marks = np.searchsorted(self._moments, marks)
        self.values = self._view.values

    def leaks(self, wanted: Mask) -> list[Leak]:
        """By stack; then what is left by site and by type, since a leak can be spread thinly over many."""
        profile, found = self._view.profile, []
        counters = np.flatnonzero(wanted)
        by_runtime = profile.stacks.by_runtime(counters)
        left = np.ones(len(counters), np.bool_)
        stacks = _own_stacks(self._view.tree(leaves=False, values=wanted.astype(np.int64)))
        everything, survived = left.copy(), self.values[counters] > 0
        sites = profile.stacks.sites(counters)
        for key, among, least, is_late in (
            (stacks, everything, _LEAST_GROWTH, False),
            (stacks, survived, _LEAST_GROWTH, False),  # Without the kinds of block that were all garbage.
            (sites, everything, _LEAST_GROWTH, False),
            (profile.stacks.details(counters), everything, _LEAST_DIFFUSE_GROWTH, False),
            (sites, ~by_runtime, _LEAST_LATE_GROWTH, True),
        ):
            among = among & left
            suspects = self._judge(counters[among], key[among] * 2 + by_runtime[among], least, is_late)
            left &= ~np.isin(
                counters, np.concatenate([zeros(0), *(suspect.counters for suspect in suspects)])
            )
            found += suspects
        return self._by_type(self._without_replacements(found))

    def _without_replacements(self, leaks: list[_Suspect]) -> list[_Suspect]:
        """A stack that refreshes a cache which another filled grows, but blocks of its kind stay level."""
        if not leaks:
            return []
        view, table = self._view, self._view.profile.trace.counters
        kind = np.where(view.in_heap(self._heap), table["detail"] * 64 + table["size_class"] % 64, -1)
        kinds = [np.unique(kind[leak.counters[self.values[leak.counters] > 0]]) for leak in leaks]
        known = np.unique(np.concatenate(kinds))
        row = np.where(np.isin(kind, known), np.searchsorted(known, kind), -1)
        held = series(view, "confirmed", row, len(known), self._moments[self._marks[0] :])
        swings = [np.ptp(held[np.searchsorted(known, own)].sum(axis=0)) for own in kinds]
        return [leak for leak, swing in zip(leaks, swings, strict=True) if swing * 4 > leak.growth]

    def _judge(self, counters: Ints, key: Ints, least_growth: int, is_late: bool) -> list[_Suspect]:
        """An odd key marks the runtime's own allocations."""
        view = self._view
        keys, group = np.unique(key, return_inverse=True)
        least = np.where(keys % 2, _LEAST_RUNTIME_GROWTH, least_growth)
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
            steps = np.diff(floor[:, self._marks[1:] if is_late else self._marks], axis=1)
            rise = steps.sum(axis=1)
            rising = (steps.min(axis=1) >= rise * _LEAST_STEP) & (rise >= np.maximum(least[large], 2 * noise))
            growth[rising], estimate[rising] = rise[rising], number

        order = np.argsort(row[counters], kind="stable")
        bounds = np.searchsorted(row[counters][order], np.arange(len(large) + 1))
        return [
            _Suspect(counters[order[bounds[n] : bounds[n + 1]]], int(growth[n]), int(estimate[n]), is_late)
            for n in np.flatnonzero(estimate >= 0).tolist()
        ]

    def _by_type(self, suspects: list[_Suspect]) -> list[Leak]:
        """A leak for each type that adds to a suspect's growth, so that the figures are that type's own."""
        if not suspects:
            return []
        view, parts = self._view, []
        row = np.full(len(view.mask), -1)
        for suspect in suspects:
            details = view.profile.stacks.details(suspect.counters)
            types = np.unique(details[self.values[suspect.counters] > 0]).tolist()
            parts.append([suspect.counters[details == detail] for detail in types])
        every = [members for of_suspect in parts for members in of_suspect]
        for number, members in enumerate(every):
            row[members] = number
        live = np.array([self.values[members].sum() for members in every])
        floors = list(self._floors(row, live))

        counts, shown = view.column("confirmed-count"), np.searchsorted(self._moments, self._even)
        leaks = []
        for suspect, of_suspect in zip(suspects, parts, strict=True):
            rows = row[[members[0] for members in of_suspect]]
            floor = floors[suspect.estimate][rows]
            growth = floor[:, self._marks[-1]] - floor[:, self._marks[0]]
            for n in np.flatnonzero(growth >= min(suspect.growth * _LEAST_TYPE_SHARE, growth.max())).tolist():
                members, grown = of_suspect[n], int(growth[n])
                totals = int(live[rows[n]]), int(counts[members].sum())
                rate, curve = grown / self._seconds, floor[n, shown]
                leaks.append(
                    Leak(self._heap, members, grown, rate, *totals, self.values, curve, suspect.is_late)
                )
        return leaks

    def _floors(self, row: Ints, final: Ints) -> Iterator[Ints]:
        """Each group's floor at each moment, by each of `_estimates`."""
        for held in self._estimates(row, final):
            yield np.minimum.accumulate(held[:, ::-1], axis=1)[:, ::-1]

    def _estimates(self, row: Ints, final: Ints) -> Iterator[Ints]:
        """Ways to measure what each group holds at each moment. The second is better, where it works."""
        view, groups = self._view, len(final)
        held = series(view, "live", row, groups, self._moments)
        if len(self._collections):
            exact = np.searchsorted(self._moments, self._collections)
            held[:, exact] = series(view, "confirmed", row, groups, self._collections)
        yield held
        if len(self._any_collections):
            # Survivors leave out young garbage, which can dwarf a leak. Only their number is recorded.
            allocated = view.profile.trace.measure("allocated", view.at.number)
            mean_size = allocated.bytes / np.maximum(allocated.blocks, 1)
            survivors = np.repeat(final[:, None], len(self._moments), axis=1)
            after = np.searchsorted(self._moments, self._any_collections)
            survivors[:, after] = series(view, "births", row, groups, self._any_collections, mean_size)
            yield np.minimum(survivors, held)
