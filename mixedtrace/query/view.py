"""The figures of a trace under one selection."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mixedtrace.arrays import Floats, Ints, Mask
from mixedtrace.errors import UsageError
from mixedtrace.query.generations import counters_of, has_generations, small_generation
from mixedtrace.query.groups import Groups, group_counters
from mixedtrace.query.margins import sample_intervals, variances
from mixedtrace.query.metrics import EXTREMES, SAMPLED_COUNT_SCALE, less, metric_at
from mixedtrace.query.moments import default_moment, epoch_after, find_moment
from mixedtrace.query.patterns import choose, matcher
from mixedtrace.query.tabular import Tabular
from mixedtrace.query.tree import Tree
from mixedtrace.selection import METRICS, Selection, bytes_metric, check_metric
from mixedtrace.trace import Heap, Measure, Moment

if TYPE_CHECKING:
    from mixedtrace.query.profile import Profile

_95_PERCENT = 1.96


class View(Tabular):
    """Arrays have an element for each counter of the trace, which is 0 outside the selection."""

    def __init__(self, profile: "Profile", selection: Selection) -> None:
        self.profile = profile
        self.selection = selection
        self.unit = METRICS[selection.metric]
        self.generation = small_generation(selection.generation)
        self._trace = profile.trace
        self._columns: dict[str, Ints] = {}
        self._variances: dict[str, Floats] = {}

        moments = self._trace.moments
        self.at = (
            default_moment(profile.trace) if selection.at is None else find_moment(moments, selection.at)[0]
        )
        resets = [moment for moment in moments[: self.at.number + 1] if moment.kind == "reset"]
        self.reset: Moment | None = resets[-1] if resets else None
        self.since: Moment | None = None
        self.is_change = False  # Since a time, figures are net changes and can be negative.
        first = self.reset or moments[0]
        if selection.since is not None:
            self.since, is_snapshot = find_moment(moments, selection.since)
            self.is_change = not is_snapshot
            if self.since.number > self.at.number:
                raise UsageError(f"--since {selection.since} is later than the moment shown; set --at")
            if self.is_change and bytes_metric(selection.metric) in EXTREMES and self.since.number:
                raise UsageError(f"{selection.metric} does not change from a time; give --since a snapshot")
            first = max(first, self.since) if is_snapshot else first
        self._first_epoch = epoch_after(moments, first)

    def select(self, **selectors: Any) -> "View":
        """This view with some selectors changed."""
        return self.profile.select(replace(self.selection, **selectors))

    @cached_property
    def mask(self) -> Mask:
        """The counters that the selectors let through."""
        counters, selection = self._trace.counters, self.selection
        allowed = self._trace.table("contexts")["epoch"] >= self._first_epoch
        for column, patterns in (("thread", selection.thread), ("label", selection.label)):
            if patterns:
                names = self.profile.context_names(column)
                chosen = choose(column, patterns, names)
                allowed &= np.array([name in chosen for name in names])
        heaps = np.array([heap.name.lower() in selection.heaps for heap in Heap])
        mask: Mask = allowed[counters["context"]] & heaps[counters["heap"]]
        mask[0] = False
        if selection.generation is not None:
            mask &= counters_of(self._trace, selection.generation)
        for pattern in selection.focus:
            mask[mask] = self.profile.stacks.matching(np.flatnonzero(mask), matcher([pattern]))
        if selection.ignore:
            mask[mask] = ~self.profile.stacks.matching(np.flatnonzero(mask), matcher(selection.ignore))
        return mask

    def in_heap(self, heap: str) -> Mask:
        found: Mask = self._trace.counters["heap"] == Heap[heap.upper()]
        return found

    @property
    def values(self) -> Ints:
        return self.column(self.selection.metric)

    @property
    def total(self) -> int:
        return int(self.values.sum())

    def column(self, metric: str) -> Ints:
        """Any metric, under this view's other selectors."""
        check_metric(metric)
        if metric.startswith("promoted") and not has_generations(self._trace):
            raise UsageError(
                f"{self._trace.path} does not say what was promoted, as it is a heap snapshot or comes from "
                "an earlier version"
            )
        if metric not in self._columns:
            measure = self._selected(bytes_metric(metric))
            values = measure.bytes if METRICS[metric] == "bytes" else self.whole_blocks(measure.blocks)
            self._columns[metric] = values * self.mask
        return self._columns[metric]

    def whole_blocks(self, stored: Ints) -> Ints:
        """Turns counts as the trace stores them into numbers of blocks."""
        if not self.sampled:
            return stored
        scaled = (stored + SAMPLED_COUNT_SCALE // 2) // SAMPLED_COUNT_SCALE
        return np.where(sample_intervals(self._trace) > 0, scaled, stored)

    def ages(self) -> tuple[Ints, Ints]:
        """How many live blocks have a known age, and the sum of those ages in milliseconds."""
        births = self._trace.measure("births", self.at.number)
        ages = births.blocks * (self.at.time // 1000) - births.bytes
        known = self.mask & (self.generation is None)  # Ages are not kept by generation.
        return self.whole_blocks(births.blocks) * known, self.whole_blocks(ages) * known

    @cached_property
    def sampled(self) -> bool:
        """Whether some figures are estimates."""
        return bool((self._trace.table("contexts")["sample_interval"] > 0).any())

    def variance(self, metric: str | None = None) -> Floats:
        """Of each counter's estimate; 0 where it is exact. Variances add up; `margin` reads a sum."""
        metric = metric or self.selection.metric
        if metric not in self._variances:
            self._variances[metric] = self.variance_from(self._change_from(bytes_metric(metric)), metric)
        return self._variances[metric]

    def variance_from(self, earlier: Moment | None, metric: str) -> Floats:
        """Like `variance`, for the net change from a moment to this view's."""
        if not self.sampled:
            return np.zeros(len(self.mask))
        since = earlier.number if earlier else None
        return variances(self._trace, metric, self.at.number, since, self.generation) * self.mask

    @staticmethod
    def margin(variance: float) -> int:
        """Half the width of the 95% confidence interval."""
        return int(_95_PERCENT * abs(variance) ** 0.5)

    def tree(self, fold: bool = True, leaves: bool = True, values: Ints | None = None) -> Tree:
        """The stacks that have a value, merged by name.

        `fold` is for reports: each run of runtime frames becomes one, and the host's frames go. `leaves` ends
        a managed stack with its type. `values` replaces the view's own, and so decides which stacks are in.
        """
        unit = self.unit if values is None else None
        values = self.values if values is None else values
        counters = np.flatnonzero(values)
        forest = self.profile.stacks.forest(counters, fold, leaves)
        return Tree.build(self.profile.symbols, forest, counters, values, unit)

    def group(self, by: str, values: Ints | None = None) -> Groups:
        """Groups every selected counter, or those where `values` is not 0."""
        counters = np.flatnonzero(self.mask if values is None else values)
        return group_counters(self, counters, by)

    def _change_from(self, metric: str) -> Moment | None:
        return self.since if self.is_change and metric not in EXTREMES else None

    def _selected(self, metric: str) -> Measure:
        measure = metric_at(self._trace, metric, self.at.number, self.generation)
        if earlier := self._change_from(metric):
            return less(measure, metric_at(self._trace, metric, earlier.number, self.generation))
        return measure
