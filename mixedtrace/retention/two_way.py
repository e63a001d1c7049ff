"""Takes doubly linked lists out of a weighted graph, so that a search need not visit their elements.

An element has two incoming edges, its *entries*. A shortest path never turns back, so one that leaves for a
neighbour has come in by the entry from the other neighbour. The entries thus form two plain chains, one for
each direction, and a chain is as good as one long edge.
"""

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.chains import climb
from mixedtrace.retention.digraph import WeightedEdges
from mixedtrace.retention.pieces import NEVER, Numbers, gather, joined, members, pieces, positions


class TwoWayLists:
    """Element number i has the entries 2i and 2i + 1."""

    def __init__(self, vertices: int, edges: WeightedEdges) -> None:
        incoming = np.zeros(vertices, np.int32)
        for piece in pieces(len(edges.target)):
            np.add.at(incoming, edges.target[piece], np.int32(1))
        self._edges, self._elements = edges, positions(incoming == 2)
        del incoming
        self._number = np.full(vertices, -1, np.int32)
        self._number[self._elements] = np.arange(len(self._elements), dtype=np.int32)

        entry = self._entries()
        source = gather(edges.source, entry)
        self._leave_out_forks(source)
        above, self._length = np.empty_like(source), np.empty_like(source)
        for piece in pieces(len(source)):
            own = np.arange(piece.start, piece.stop)
            before = self._number.take(source[piece])
            other = 2 * before + (source.take(2 * before) == self._elements.take(own >> 1))
            above[piece] = np.where(before >= 0, other, own)
            self._length[piece] = edges.weight.take(entry[piece]) * (before >= 0)
        del source
        climb(above, self._length)
        # By entry: the vertex from which its chain starts, and the distance from there.
        first_edge = gather(entry, above, above)
        self._length += gather(edges.weight, first_edge, entry)
        self._origin = gather(edges.source, first_edge, first_edge)

    def remaining_edges(self) -> WeightedEdges:
        """Between the other vertices, whose distances they leave as they are."""
        edges, sources, targets, weights = self._edges, [], [], []
        for numbers in members(gather(self._number < 0, edges.target)):
            source, target, weight = (column.take(numbers) for column in edges)
            element = self._number.take(source)
            inside = element >= 0
            entries = [2 * element[inside] + side for side in (0, 1)]
            sources += [source[~inside], *map(self._origin.take, entries)]
            targets += [target[~inside], target[inside], target[inside]]
            weights += [weight[~inside], *(self._length.take(entry) + weight[inside] for entry in entries)]
        return WeightedEdges(joined(sources), joined(targets), joined(weights))

    def add_distances(self, distance: Numbers) -> None:
        """Those of the elements, given those of the other vertices."""
        for numbers in members(gather(self._number, self._elements) >= 0):
            entries = np.stack((2 * numbers, 2 * numbers + 1))
            start = distance.take(self._origin.take(entries))
            found = np.where(start == NEVER, start, start + self._length.take(entries))
            distance[self._elements[numbers]] = found.min(axis=0)

    def _entries(self) -> Numbers:
        """Each as the number of its edge."""
        target, found = self._edges.target, np.empty(2 * len(self._elements), np.int32)
        is_entry = gather(self._number >= 0, target)

        def first_entry(edges: Ints) -> Ints:
            return 2 * self._number.take(target.take(edges)).astype(np.int64)

        for edges in members(is_entry):
            found[first_entry(edges)] = edges
        for edges in members(is_entry):
            entry = first_entry(edges)
            found[entry + (found.take(entry) != edges)] = edges
        return found

    def _leave_out_forks(self, source: Numbers) -> None:
        """A vertex that an element refers to, without referring back, can be reached by both its entries."""
        for piece in pieces(len(source)):
            vertex = self._elements.take(np.arange(piece.start, piece.stop) >> 1)
            before = 2 * self._number.take(source[piece])
            is_fork = (before >= 0) & (source.take(before) != vertex) & (source.take(before + 1) != vertex)
            self._number[vertex[is_fork]] = -1
