"""What the rules ask of a heap graph."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.reports.why import HeapGraph
from mixedtrace.retention.holders import HolderDocument, Holders, owner_types
from mixedtrace.retention.pieces import gather


class Queued(NamedTuple):
    """The objects that only the finalizer queue keeps alive."""

    bytes: int
    type: str | None  # The one of which most are waiting.
    by_counter: Ints  # Bytes, as far as their origins are known.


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
            by_counter = np.zeros(len(self._view.mask), np.int64)
            if len(heap.trees.counter):
                by_counter[1:] = heap.totals(kept, heap.trees.counter.take, len(by_counter)).bytes[1:]
            name = heap.names[waiting.argmax()] if waiting.any() else None
            return Queued(int(heap.by_kind(kept).bytes.sum()), name, by_counter)

    @cached_property
    def _holders(self) -> Holders:
        return Holders(self._heap, owner_types([self._heap], self._heap.total))
