"""`why`: what holds the memory, or keeps the objects of a type alive, and who allocated them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest, sum_by
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.query import View
from mixedtrace.query.generations import NUMBERS
from mixedtrace.query.graphs import find_graph, is_filtered, is_heap_snapshot
from mixedtrace.reports import why_document as documents
from mixedtrace.reports.common import describe
from mixedtrace.reports.stacks import describe_frames
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.awaits import await_chains
from mixedtrace.retention.duplicates import find_duplicates
from mixedtrace.retention.graph import objects_in_generation
from mixedtrace.retention.growth import growth_by_holder
from mixedtrace.retention.holders import HolderDocument, Holders, owner_types, type_rows
from mixedtrace.retention.paths import Paths
from mixedtrace.retention.pieces import gather
from mixedtrace.retention.room import room_for

_DEFAULT_TOP = 5


class HeapGraph:
    """The graph at a view's moment, and the objects in it that the view selects. docs/api.md has examples."""

    def __init__(self, view: View) -> None:
        if view.is_change:
            raise UsageError("objects are told apart by snapshots, not by times; give --since a snapshot")
        # A graph knows each object's generation, which the counters do not.
        self._generation, view = view.selection.generation, view.select(generation=None)
        if is_filtered(view) and is_heap_snapshot(view.profile.trace):
            raise UsageError(
                "a snapshot does not know who allocated an object, or when; pick objects by TYPE"
            )
        self._place = find_graph(view)
        self._view = view.select(at=f"moment:{self._place.moment.number}")
        self._is_filtered = is_filtered(view)

    def overview(self, top: int = _DEFAULT_TOP) -> documents.Overview:
        with self._analysed() as (heap, chosen):
            return {**self.holding(top), **_roots(heap, chosen, top), **self._objects(chosen, None, top)}

    def holding(self, top: int = _DEFAULT_TOP) -> documents.Holding:
        """The part of the overview that `report` shows."""
        with self._analysed() as (heap, chosen):
            return {
                **_amount(heap, chosen),
                "holders": self.holders(top),
                "awaits": await_chains(heap, chosen, top),
            }

    def holders(self, top: int = _DEFAULT_TOP) -> list[HolderDocument]:
        with self._analysed() as (heap, chosen):
            holders = Holders(heap, owner_types([heap], _amount(heap, chosen)["bytes"]))
            return holders.describe(largest(holders.retained(chosen), top).tolist(), chosen)

    def explain(self, pattern: str, top: int = _DEFAULT_TOP) -> documents.Explanation:
        with self._analysed() as (heap, _):
            kinds, targets = self._of_types(pattern)
            outermost = heap.outermost(targets)
            return {
                "matched_types": len(kinds),
                **_paths(heap, targets, outermost, top),
                "dominators": _dominators(heap, outermost, top),
                "keeps": type_rows(heap, heap.by_kind(targets | heap.dominators.below(targets)), top),
                **_stacks(self._view, heap, targets, top),
                **self._objects(targets, pattern, top),
            }

    def duplicates(self, pattern: str | None = None, top: int = _DEFAULT_TOP) -> documents.DuplicatesReport:
        with self._analysed() as (heap, _):
            return {**find_duplicates(heap, self._of_types(pattern)[1], top), **self._scope()}

    def awaits(self, pattern: str | None = None, top: int = _DEFAULT_TOP) -> documents.AwaitsReport:
        with self._analysed() as (heap, _):
            if not heap.fields:
                raise MixedtraceError(
                    f"{heap.profile.trace.path} names no fields, so it does not tell who awaits whom; "
                    "take a graph with `mixedtrace snapshot PID`"
                )
            return {**await_chains(heap, self._of_types(pattern)[1], top), **self._scope()}

    def growth_since(self, old: "HeapGraph", top: int = _DEFAULT_TOP) -> documents.GrowthReport:
        with old._analysed() as (before, then), self._analysed() as (after, now):
            growth = growth_by_holder([before, after], [then, now], top)
            sides = old._totals(then), self._totals(now)
        warnings = list(dict.fromkeys(warning for side in sides for warning in side["warnings"]))
        return {"old": sides[0], "new": sides[1], "by": "holder", **growth, "warnings": warnings}

    @contextmanager
    def _analysed(self) -> Iterator[tuple[Retention, Mask]]:
        with room_for(self._place, is_loaded="_heap" in vars(self)):
            yield self._heap, self._chosen

    @cached_property
    def _heap(self) -> Retention:
        return Retention(self._view.profile, self._place)

    @cached_property
    def _chosen(self) -> Mask:
        heap = self._heap
        chosen = heap.is_object
        if self._is_filtered:
            chosen = (
                gather(self._view.mask, heap.trees.counter) if len(heap.trees.counter) else chosen & False
            )
        if self._generation:
            rows = objects_in_generation(heap.profile.trace, self._place, NUMBERS[self._generation])
            chosen = chosen.copy()
            chosen[heap.node_of_row[~rows]] = False
        return chosen

    def _of_types(self, pattern: str | None) -> tuple[list[int], Mask]:
        if pattern is None:
            return [], self._chosen
        kinds = self._heap.kinds_matching(pattern)
        return kinds, self._chosen & gather(np.isin(np.arange(len(self._heap.names)), kinds), self._heap.kind)

    def _scope(self) -> documents.GraphScope:
        """Call it last, because naming frames can add warnings."""
        scope, trees = describe(self._view), self._heap.trees
        if self._is_filtered and (len(trees.sampled) or not len(trees.counter)):
            scope["warnings"].append("Only sampled objects have a known origin, so only they are selected.")
        return {
            "trace": scope["trace"],
            "process": scope["process"],
            "at": scope["at"],
            "since": scope["since"],
            "net_change": scope["net_change"],
            "filters": scope["filters"] | ({"generation": [self._generation]} if self._generation else {}),
            "ended": scope["ended"],
            "warnings": scope["warnings"],
            "heap": {"count": self._place.objects, "bytes": self._heap.total},
        }

    def _totals(self, chosen: Mask) -> documents.GraphTotals:
        return {**self._scope(), **_amount(self._heap, chosen)}

    def _objects(self, chosen: Mask, pattern: str | None, top: int) -> documents.Objects:
        heap = self._heap
        totals = heap.census if chosen is heap.is_object else heap.by_kind(chosen)
        retained = heap.retained_by_kind(chosen)
        return {
            **self._totals(chosen),
            "type": pattern,
            "retained": heap.retained_by(chosen),
            "types": [
                {
                    "name": heap.names[kind],
                    "count": int(totals.objects[kind]),
                    "bytes": int(totals.bytes[kind]),
                    "retained": int(retained[kind]),
                }
                for kind in largest(retained, top).tolist()
            ],
        }


def _amount(heap: Retention, chosen: Mask) -> documents.Amount:
    size = heap.total if chosen is heap.is_object else int(heap.size.sum(where=chosen, dtype=np.int64))
    return {"count": int(np.count_nonzero(chosen)), "bytes": size}


def _roots(heap: Retention, chosen: Mask, top: int) -> documents.Roots:
    roots = np.array([0, *sorted(heap.roots)])

    def root_of(nodes: Ints) -> Ints:
        position = np.searchsorted(roots, nodes) - 1
        return position * heap.dominators.contains(roots[position], nodes)

    retained = heap.totals(heap.outermost(chosen), root_of, len(roots), heap.retained).bytes
    shared, retained[0] = int(retained[0]), 0
    rows: list[documents.RootRow] = [
        {**heap.roots[roots[number]].document(), "retained": int(retained[number])}
        for number in largest(retained, top).tolist()
    ]
    return {"roots": rows, "held_by_several_roots": shared}


def _paths(heap: Retention, targets: Mask, outermost: Mask, top: int) -> documents.PathGroups:
    paths = Paths(heap, targets)
    totals = heap.totals(targets, paths.group_of, paths.groups)
    retained = heap.totals(outermost, paths.group_of, paths.groups, heap.retained).bytes
    rows: list[documents.PathRow] = [
        {
            "count": int(totals.objects[group]),
            "bytes": int(totals.bytes[group]),
            "retained": int(retained[group]),
            **paths.of_group(group),
        }
        for group in largest(np.maximum(retained, totals.bytes), top).tolist()
    ]
    return {"paths": rows, "path_count": int(np.count_nonzero(totals.objects))}


def _dominators(heap: Retention, outermost: Mask, top: int) -> list[documents.DominatorRow]:
    kinds, roots = len(heap.names), np.array(sorted(heap.roots))

    def holder_of(nodes: Ints) -> Ints:
        holder = heap.dominators.parent[nodes]
        position = np.searchsorted(roots[:-1], holder)
        return np.where(roots[position] == holder, kinds + position, heap.kinds(holder))

    totals = heap.totals(outermost, holder_of, kinds + len(roots), heap.retained)
    return [
        {
            "name": heap.names[number] if 0 < number < kinds else None,
            "root": heap.roots[roots[number - kinds]].document() if number >= kinds else None,
            "count": int(totals.objects[number]),
            "retained": int(totals.bytes[number]),
        }
        for number in largest(totals.bytes, top).tolist()
    ]


def _stacks(view: View, heap: Retention, targets: Mask, top: int) -> documents.Origins:
    trees, counters = heap.trees, len(view.mask)
    if not len(trees.counter):
        unknown = int(np.count_nonzero(targets))
        return {"stacks": [], "stacks_sampled": view.sampled, "without_stack": 0 if view.sampled else unknown}
    if len(trees.sampled):
        nodes, estimate = trees.sampled[targets[trees.sampled]], trees.estimate[targets[trees.sampled]]
        counter = trees.counter[nodes].astype(np.int64)
        sizes = sum_by(counter, estimate, counters)
        counts = sum_by(counter, estimate // np.maximum(heap.size[nodes], 1), counters)
    else:
        counts, sizes = heap.totals(targets, trees.counter.take, counters)
    unknown, sizes[0] = int(counts[0]), 0
    tree = view.tree(values=sizes)
    counts = tree.own_of(counts)
    rows: list[documents.OriginRow] = [
        {"bytes": int(tree.own[row]), "count": int(counts[row]), "frames": describe_frames(tree, row)}
        for row in largest(tree.own, top).tolist()
    ]
    return {"stacks": rows, "stacks_sampled": view.sampled, "without_stack": 0 if view.sampled else unknown}
