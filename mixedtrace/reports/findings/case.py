"""What the rules know about a trace. Each costly part is worked out once, when a rule first asks for it."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.gc_settings import GcSetting, find_gc_setting
from mixedtrace.query.graphs import GraphPlace, graph_moments, is_filtered, is_heap_snapshot
from mixedtrace.query.growth import Growth, find_growth
from mixedtrace.query.process_growth import Rise, find_process_growth
from mixedtrace.query.resident import Split, split_resident
from mixedtrace.query.trend import Run
from mixedtrace.reports.common import Blamed, describe_blame, quoted_path
from mixedtrace.reports.names import brief
from mixedtrace.selection import Selection

if TYPE_CHECKING:
    from mixedtrace.reports.findings.graph import Graph
    from mixedtrace.reports.why_document import Holding
    from mixedtrace.retention.holders import HolderDocument

MB = 1_000_000
_LEAST_LEAK, _LEAST_LEAK_SHARE = MB, 0.01
_MOST_SITES = 3  # For one rule on one heap. The tables have the rest.
_QUICK_GRAPH = 1_000_000  # Objects. A larger graph takes seconds to analyse.


class Case:
    def __init__(self, asked: View, most_holders: int = _MOST_SITES) -> None:
        self._most_holders = max(most_holders, _MOST_SITES)
        self.asked = asked
        self.trace = asked.profile.trace
        self.view = asked.select(metric="live", heap=asked.selection.heap or "all")
        self.graph_problem: str | None = None

    # The whole process, whatever the selectors

    @cached_property
    def split(self) -> Split | None:
        return split_resident(self.view.profile, self.view.at)

    @cached_property
    def scale(self) -> int:
        """The bytes by which a size is large or small: RSS without our own, or else what is live."""
        return max(self.split.rss - self.split.parts["tracer"] if self.split else self.view.total, 1)

    @property
    def gc_gaps(self) -> int:
        return self.split.held_by_gc.gaps if self.split else 0

    @cached_property
    def gauges(self) -> dict[str, int]:
        return self.trace.gauges(self.view.at.number)

    def least(self, size: int = 8 * MB, share: float = 0.1) -> int:
        """What is worth a finding: so many bytes, and such a share of the process."""
        return max(size, int(self.scale * share))

    def setting(self, variable: str) -> str | None:
        """Only the variables in profiler_native/session/properties.cpp are recorded."""
        return self.trace.properties.get(f"env.{variable}")

    def gc_setting(self, variable: str, key: str) -> GcSetting | None:
        return find_gc_setting(self.trace, variable, key)

    # The selected stacks

    @cached_property
    def by_runtime(self) -> Mask:
        return self.view.profile.stacks.by_runtime(np.arange(len(self.view.mask)))

    @cached_property
    def has_own_rule(self) -> Mask:
        """The counters that the rules for objects, blocks and mappings leave alone."""
        return self.by_runtime | self.view.profile.stacks.is_thread_stack

    @cached_property
    def runtime_bytes(self) -> Ints:
        """For each counter, the blocks and the resident mappings that the runtime asked for."""
        view = self.view
        return (view.values * view.in_heap("native") + view.column("resident")) * self.by_runtime

    @cached_property
    def least_leak(self) -> int:
        return self.least(_LEAST_LEAK, _LEAST_LEAK_SHARE)

    @cached_property
    def growth(self) -> Growth:
        return find_growth(self.view, self.least_leak)

    @cached_property
    def growing_parts(self) -> dict[str, Rise]:
        """The figures of the process that keep growing."""
        rises = find_process_growth(self.view, Run(self.view), [])
        return {rise.watched.name: rise for rise in rises if rise.is_steady}

    def sites(self, values: Ints, least: int) -> Iterator[tuple[Ints, int]]:
        """The counters and the sum of the few largest sites. `values` has an element for each counter."""
        if np.maximum(values, 0).sum() < least or is_heap_snapshot(self.trace):
            return
        groups = self.view.group("site", values * self.view.profile.stacks.in_large_classes(values, least))
        sums = groups.own(values)
        for group in largest(sums * (sums >= least), _MOST_SITES).tolist():
            yield groups.members(group), int(sums[group])

    def blame(self, counters: Ints, values: Ints) -> Blamed:
        return describe_blame(blame(self.view.profile, counters, values))

    def counts(self, measure: str) -> Ints:
        """For a stored measure that is no metric of its own."""
        view = self.view
        return view.whole_blocks(self.trace.measure(measure, view.at.number).blocks) * view.mask

    def largest_site(self, values: Ints, least: int = 1) -> Blamed | None:
        return next((self.blame(counters, values) for counters, _ in self.sites(values, max(least, 1))), None)

    def mostly(self, values: Ints) -> Ints:
        """The counters of whose live bytes these are half or more."""
        return np.flatnonzero((values > 0) & (values * 2 >= self.view.values))

    # Commands

    def command(self, name: str, *words: str, selection: Selection | None = None) -> str:
        """By default with the view's selectors, so that it shows the same figures."""
        selection = selection or replace(self.asked.selection, metric="live")
        return self._spell(name, selection, [*words])

    def process_command(self, name: str, *words: str) -> str:
        """For a view of the whole process, which takes only the moment."""
        return self._spell(name, Selection(at=self.asked.selection.at), [*words])

    def tree_command(self, site: Blamed | None, heap: str, metric: str = "live") -> str:
        focus = self.asked.selection.focus
        if site:
            focus += (short if (short := brief(site["name"])) in site["name"] else site["name"],)
        return self.command(
            "tree", selection=replace(self.asked.selection, heap=heap, metric=metric, focus=focus)
        )

    def _spell(self, name: str, selection: Selection, words: list[str]) -> str:
        defaults = asdict(Selection())
        words += [f"--mine={pattern}" for pattern in self.view.profile.mine]
        for option, value in asdict(selection).items():
            if value != defaults[option]:
                words += [f"--{option}={one}" for one in (value if isinstance(value, tuple) else [value])]
        return " ".join(("mixedtrace", name, quoted_path(str(self.trace.path)), *map(shlex.quote, words)))

    # The heap graph

    @cached_property
    def graph_place(self) -> GraphPlace | None:
        return next((place for place in graph_moments(self.trace) if place.moment == self.view.at), None)

    @cached_property
    def has_only_holders(self) -> bool:
        """Whether the graph is all that explains some objects: in a snapshot, or older than an attach."""
        lacks_stacks = is_heap_snapshot(self.trace) or self.trace.properties.get("attached") == "1"
        is_all_managed = "managed" in self.view.selection.heaps and not is_filtered(self.view)
        return bool(self.graph_place and lacks_stacks and is_all_managed)

    @property
    def is_slow(self) -> bool:
        return bool(self.has_only_holders and self.graph_place and self.graph_place.objects > _QUICK_GRAPH)

    @cached_property
    def graph(self) -> "Graph | None":
        """The analysed graph of the view's moment. None also if it is large, and stacks can do without it."""
        place = self.graph_place
        if not place or self.view.is_change or not (self.has_only_holders or place.objects <= _QUICK_GRAPH):
            return None
        from mixedtrace.reports.findings.graph import Graph

        try:
            graph = Graph(self.view)
            graph.analyse()
        except MixedtraceError as error:  # A lack of memory must not take the rest of the report away.
            self.graph_problem = f"The holders are unknown: {error}."
            return None
        return graph

    def holder_of(self, counters: Ints) -> "HolderDocument | None":
        """What keeps most of the objects of these counters alive, if a graph tells."""
        return self.graph.holder_of(counters) if self.graph else None

    @cached_property
    def holding(self) -> "Holding | None":
        """The largest holders, where there are no stacks to rank."""
        return self.graph.holding(self._most_holders) if self.has_only_holders and self.graph else None

    @property
    def holders(self) -> "list[HolderDocument]":
        return self.holding["holders"] if self.holding else []
