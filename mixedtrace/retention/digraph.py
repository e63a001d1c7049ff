"""A directed graph, stored as the edges of one vertex after another."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.pieces import Column, Numbers, gather, pieces, sorting_order


class Digraph(NamedTuple):
    first: Numbers  # The edges of vertex v are those from first[v] up to first[v + 1].
    target: Numbers

    @property
    def vertices(self) -> int:
        return len(self.first) - 1

    def edges_of(self, vertices: Column | None = None) -> Iterator[tuple[Ints, Ints]]:
        """Pieces of the edges of these vertices, or of all: their sources and their numbers."""
        for part in pieces(self.vertices if vertices is None else len(vertices)):
            sources = (
                np.arange(part.start, part.stop) if vertices is None else vertices[part].astype(np.int64)
            )
            degree = self.first[sources + 1] - self.first[sources]
            ends = np.cumsum(degree, dtype=np.int64)
            shift = self.first[sources + 1] - ends
            for piece in pieces(int(ends[-1])):  # One array can have millions of edges.
                low, high = np.searchsorted(ends, (piece.start, piece.stop - 1), "right")
                counts = np.diff(np.minimum(ends[low : high + 1], piece.stop), prepend=piece.start)
                owner = np.repeat(np.arange(low, high + 1), counts)
                yield sources[owner], np.arange(piece.start, piece.stop) + shift[owner]


def from_edges(vertices: int, source: Numbers, target: Numbers) -> tuple[Digraph, Numbers]:
    """Also gives, for each edge of the graph, its position in the arguments."""
    order = sorting_order(source)
    first = np.zeros(vertices + 1, np.int32)
    for piece in pieces(len(source)):
        np.add.at(first[1:], source[piece], np.int32(1))
    return Digraph(np.cumsum(first, out=first), gather(target, order)), order
