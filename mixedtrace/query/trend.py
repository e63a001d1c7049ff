"""Tells a figure that keeps growing from one that only warms up, churns or spikes.

The judge is its *floor*: at each moment, the least that it is from then on. Churn, spikes and garbage only
lie above the floor, so a floor that rises through every part of the run is a leak.
"""

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.query.series import spread
from mixedtrace.query.view import View

# As shares of the run: warm-up comes before the first mark and the last moments after the last.
_MARKS = (0.25, 0.47, 0.68, 0.9)
_LEAST_STEP = 0.08  # Of the whole growth, between each two marks.
SAMPLES = 48


class Span:
    """The moments from `first` to `last`, which are enough to be judged."""

    def __init__(self, view: View, first: int, last: int, marks: Ints) -> None:
        self.first, self.last, self.marks = first, last, marks
        self.even = spread(np.arange(first, last + 1), SAMPLES)  # For drawing a curve.
        self.seconds = (view.profile.moments[marks[-1]].time - view.profile.moments[marks[0]].time) / 1e6
        counts = sum(view.profile.trace.gauge_series(f"gc.gen{n}") for n in range(3))
        self.gcs: Ints = first + 1 + np.flatnonzero(np.diff(counts)[first:last])  # The moments after any GC.


class Run:
    """The part of a trace that a view shows."""

    def __init__(self, view: View) -> None:
        self._view, trace = view, view.profile.trace
        self.first, self.last = (view.since or view.reset or trace.moments[0]).number, view.at.number
        self.times: Ints = np.array([moment.time for moment in trace.moments])
        by_runtime = view.profile.stacks.by_runtime(np.arange(len(view.mask)))
        busy = np.zeros(len(trace.moments), np.bool_)
        for rows, moment in trace.batches("allocated", last=self.last):
            busy[moment[~by_runtime[rows["counter"]]]] = True
        # It stands still while the program allocates nothing: an idle leak is still a leak.
        self.clock: Ints = np.cumsum(np.diff(self.times, prepend=0) * busy)

    def share_at(self, moment: int) -> float:
        start = self.clock[self.first]
        return float((self.clock[moment] - start) / (self.clock[self.last] - start))

    def until(self, last: int, clock: Ints | None = None) -> Span | None:
        """None if there are too few moments to tell the marks apart."""
        clock, first = self.clock if clock is None else clock, self.first
        busy = first + 1 + np.flatnonzero(np.diff(clock[first : last + 1]))
        if len(busy) <= len(_MARKS):
            return None
        wanted = clock[first] + np.array(_MARKS) * (clock[last] - clock[first])
        marks = busy[np.abs(clock[busy[:-1], None] - wanted).argmin(axis=0)]
        return Span(self._view, first, last, marks) if np.diff(marks).all() else None


def floor_of(held: Ints) -> Ints:
    """Moments run along the last axis."""
    return np.minimum.accumulate(held[..., ::-1], axis=-1)[..., ::-1]


def keeps_rising(at_marks: Ints) -> Mask:
    """Whether each floor rises between every two marks."""
    steps = np.diff(at_marks, axis=-1)
    rising: Mask = steps.min(axis=-1) >= steps.sum(axis=-1) * _LEAST_STEP
    return rising


def late_rise(at_marks: Ints) -> Ints:
    """How much each floor rose in the second half of the run, if it was still rising at the last mark."""
    rise = at_marks[..., -1] - at_marks[..., 1]
    found: Ints = rise * (at_marks[..., -1] - at_marks[..., -2] >= rise * _LEAST_STEP)
    return found
