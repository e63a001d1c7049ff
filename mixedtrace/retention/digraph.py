"""A directed graph, stored as the edges of one vertex after another."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.parallel import mapped
from mixedtrace.retention.pieces import Column, Numbers, gather, pieces, sorting_order

_Result = TypeVar("_Result")


class WeightedEdges(NamedTuple):
    source: Numbers
    target: Numbers
    weight: Numbers


class _EdgeRun(NamedTuple):
    """A piece of the edges of `sources`, counted through from 0."""

    sources: Ints
    ends: Ints  # By source, in that count.
    shift: Ints  # By source: from that count to the edge's number.
    piece: slice

    def edges(self) -> tuple[Ints, Ints]:
        start, stop = self.piece.start, self.piece.stop
        low, high = np.searchsorted(self.ends, (start, stop - 1), "right")
        # Each edge belongs to the source after the last that has ended. This is quicker than `repeat`.
        owner = np.bincount(self.ends[low:high] - start, minlength=stop - start)
        owner[0] += low
        np.cumsum(owner, out=owner)
        return self.sources.take(owner), np.arange(start, stop) + self.shift.take(owner)


class Digraph(NamedTuple):
    first: Numbers  # The edges of vertex v are those from first[v] up to first[v + 1].
    target: Numbers

    @property
    def vertices(self) -> int:
        return len(self.first) - 1

    def edges_of(self, vertices: Column | None = None) -> Iterator[tuple[Ints, Ints]]:
        """Pieces of the edges of these vertices, or of all: their sources and their numbers."""
        return self.map_edges(lambda sources, edges: (sources, edges), vertices)

    def map_edges(
        self, work: Callable[[Ints, Ints], _Result], vertices: Column | None = None
    ) -> Iterator[_Result]:
        """What `work` makes of each piece of `edges_of`. It runs on two threads."""
        return mapped(lambda run: work(*run.edges()), self._runs(vertices))

    def _runs(self, vertices: Column | None) -> Iterator[_EdgeRun]:
        for part in pieces(self.vertices if vertices is None else len(vertices)):
            if vertices is None:
                sources, stops = np.arange(part.start, part.stop), self.first[1:][part]
                ends = stops - np.int64(self.first[part.start])
            else:
                sources = vertices[part].astype(np.int64)
                stops = self.first[1:].take(sources)
                ends = np.cumsum(stops - self.first.take(sources), dtype=np.int64)
            shift = stops - ends
            for piece in pieces(int(ends[-1])):  # One array can have millions of edges.
                yield _EdgeRun(sources, ends, shift, piece)


def from_edges(vertices: int, source: Numbers, target: Numbers) -> tuple[Digraph, Numbers]:
    """Also gives, for each edge of the graph, its position in the arguments."""
    order = sorting_order(source)
    first = np.zeros(vertices + 1, np.int32)
    for piece in pieces(len(source)):
        np.add.at(first[1:], source[piece], np.int32(1))
    return Digraph(np.cumsum(first, out=first), gather(target, order)), order
