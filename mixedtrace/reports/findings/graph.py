"""What the rules ask of a heap graph."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.reports.why import HeapGraph
from mixedtrace.retention.holders import HolderDocument, Holders, owner_types
from mixedtrace.retention.paths import PathDocument, Paths
from mixedtrace.retention.pieces import gather, positions


class Queued(NamedTuple):
    """The objects that only the finalizer queue keeps alive."""

    bytes: int
    type: str | None  # The one of which most are waiting.
    by_counter: Ints  # Bytes, as far as their origins are known.


class Held(NamedTuple):
    """Some objects with all that only they keep alive."""

    bytes: int
    by_counter: Ints
    path: PathDocument  # To a typical one.


class Graph(HeapGraph):
    def analyse(self) -> None:
        """Raises MixedtraceError if the graph does not fit in memory."""
        with self._analysed():
            pass

    def holder_of(self, counters: Ints) -> HolderDocument | None:
        """What keeps most of the objects of these counters alive."""
        with self._analysed() as (heap, _):
            if not len(heap.trees.counter):
                return None
            chosen = gather(np.isin(np.arange(len(self._view.mask)), counters), heap.trees.counter)
            first = largest(self._holders.retained(chosen), 1).tolist()
            return self._holders.describe(first, chosen)[0] if first else None

    def queued(self) -> Queued:
        with self._analysed() as (heap, chosen):
            is_queue = np.zeros(len(chosen), np.bool_)
            is_queue[[node for node, root in heap.roots.items() if root.kind == "finalizer"]] = True
            kept = heap.dominators.below(is_queue) & chosen
            waiting = heap.by_kind(kept & gather(is_queue, heap.dominators.parent)).objects
            name = heap.names[waiting.argmax()] if waiting.any() else None
            return Queued(int(heap.by_kind(kept).bytes.sum()), name, self._by_counter(kept))

    def running_finalizer(self) -> str | None:
        """It is known if it still has a use for some object."""
        names = (root.name for root in self._heap.roots.values() if root.kind == "stack")
        return next((name for name in names if name.endswith(".Finalize") or ".~" in name), None)

    def held_without_handle(self, type_name: str) -> Held | None:
        """The objects of a type that have no strong handle of their own."""
        with self._analysed() as (heap, _):
            is_held = gather(np.array([name == type_name for name in heap.names]), heap.kind)
            nodes = positions(is_held)
            referrers = heap.trees.node[heap.paths.parent[heap.trees.place[nodes]]]
            handles = [node for node, root in heap.roots.items() if root.kind == "handle"]
            is_held[nodes[np.isin(referrers, handles)]] = False
            if not is_held.any():
                return None
            by_counter = self._by_counter(is_held | heap.dominators.below(is_held))
            return Held(
                heap.retained_by(is_held), by_counter, Paths.to_typical(heap, [positions(is_held)])[0]
            )

    def _by_counter(self, chosen: Mask) -> Ints:
        """Bytes, as far as the objects' origins are known. A sample counts for all that it stands for."""
        heap, found = self._heap, np.zeros(len(self._view.mask), np.int64)
        trees = heap.trees
        if len(trees.sampled):
            is_chosen = chosen[trees.sampled]
            np.add.at(found, trees.counter[trees.sampled[is_chosen]], trees.estimate[is_chosen])
        elif len(trees.counter):
            found = heap.totals(chosen, trees.counter.take, len(found)).bytes
        found[0] = 0
        return found

    @cached_property
    def _holders(self) -> Holders:
        return Holders(self._heap, owner_types([self._heap], self._heap.total))
