"""The GCs between two moments: how many of each kind, and how long they paused the program."""

from enum import IntFlag
from functools import cached_property

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by
from mixedtrace.query.generations import NUMBERS, OLDEST
from mixedtrace.query.view import View
from mixedtrace.trace import Trace

# The runtime's reasons, by their numbers, and the cause that each stands for.
REASONS = {
    0: ("AllocSmall", "allocation"),
    1: ("Induced", "induced"),
    2: ("LowMemory", "low memory"),
    4: ("AllocLarge", "large objects"),
    5: ("OutOfSpaceSOH", "out of space"),
    6: ("OutOfSpaceLOH", "out of space"),
    7: ("InducedNotForced", "induced"),
    9: ("InducedLowMemory", "low memory"),
    10: ("InducedCompacting", "induced"),
    11: ("LowMemoryHost", "low memory"),
    12: ("PMFullGC", "low memory"),
    13: ("LowMemoryHostBlocking", "low memory"),
    17: ("InducedAggressive", "induced"),
}
OURS = "mixedtrace"
# Why a GC that small objects had triggered collected gen2, by the column `escalation`.
_ESCALATIONS = {1: "large objects", 2: "promotion", 3: "low memory", 4: "other"}
CAUSES = ("allocation", "promotion", "large objects", "induced", "low memory", "out of space", "other", OURS)
_STEP = 1 / 16  # `gc_pauses` rounds a pause down by less than this share of a power of two.


class Flag(IntFlag):
    BACKGROUND = 1
    COMPACTING = 2
    OURS = 4


class GcRows:
    """The rows of one of the tables of GCs. `rows["column"]` is an array, and so is `rows["moment"]`."""

    def __init__(self, trace: Trace, table: str, first: int, last: int, generation: int | None) -> None:
        self._batches = list(trace.batches(table, first, last))
        self._kept: Mask | slice = slice(None)
        if generation is not None:
            self._kept = self["generation"] == generation

    def __getitem__(self, column: str) -> Ints:
        parts = [moment if column == "moment" else rows[column] for rows, moment in self._batches]
        return np.concatenate([np.zeros(0, np.int64), *parts])[self._kept]

    @cached_property
    def cause(self) -> Ints:
        """Positions in CAUSES."""
        reason, escalation = self["reason"], self["escalation"]
        cause = np.full(len(reason), CAUSES.index("other"))
        for number, (_, name) in REASONS.items():
            cause[reason == number] = CAUSES.index(name)
        for number, name in _ESCALATIONS.items():
            cause[escalation == number] = CAUSES.index(name)
        cause[self["flags"] & Flag.OURS > 0] = CAUSES.index(OURS)
        return cause

    def caused_by(self, *causes: str) -> Mask:
        return np.isin(self.cause, [CAUSES.index(cause) for cause in causes])


class Gcs:
    """The GCs from a view's start to its moment. Of the other selectors, only the generation counts here."""

    def __init__(self, view: View) -> None:
        self.trace, generation = view.profile.trace, view.selection.generation
        start = view.since or view.reset or self.trace.moments[0]
        self.first, self.last = start.number + 1, view.at.number
        self.microseconds = view.at.time - start.time
        self._generation = None if generation is None else min(NUMBERS[generation], OLDEST)
        self.totals = self._rows("gc_totals")

    @cached_property
    def listed(self) -> GcRows:
        """One row for each GC. A long run lists only its first GCs and its longest."""
        return self._rows("gcs")

    @cached_property
    def of_program(self) -> Mask:
        """Which of the totals the recorder did not force."""
        return ~self.totals.caused_by(OURS)

    @cached_property
    def count(self) -> int:
        return int(self.totals["count"][self.of_program].sum())

    @cached_property
    def pause(self) -> int:
        return int(self.totals["pause"][self.of_program].sum())

    @cached_property
    def longest(self) -> int:
        return int(self.totals["longest"][self.of_program].max(initial=0))

    def percentile(self, percent: float) -> int:
        """The shortest pause that so many of the program's GCs do not exceed."""
        pauses = self.listed["pause"][~self.listed.caused_by(OURS)]
        if len(pauses) == self.count:
            return int(np.percentile(pauses, percent, method="inverted_cdf")) if self.count else 0
        rounded = self._rows("gc_pauses")
        order = np.argsort(rounded["at_least"])
        running = np.cumsum(rounded["count"][order])
        if not len(running):
            return 0
        position = min(int(np.searchsorted(running, running[-1] * percent / 100)), len(running) - 1)
        at_least = int(rounded["at_least"][order][position])
        return min(at_least + int((1 << at_least.bit_length()) // 2 * _STEP / 2), self.longest)

    def by_moment(self, column: str, rows: Mask) -> Ints:
        """A column of some of the totals, added up for each moment of the trace."""
        return sum_by(self.totals["moment"][rows], self.totals[column][rows], len(self.trace.moments))

    def _rows(self, table: str) -> GcRows:
        return GcRows(self.trace, table, self.first, self.last, self._generation)
