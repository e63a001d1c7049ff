"""Finds a shortest path from the roots to every vertex.

Nearly all of a heap is within a few steps of a root, and a breadth-first search takes those levels whole.
Beyond them are lists, with a level for each element. There, a vertex with one incoming edge needs no search:
its chain becomes one weighted edge, and Dijkstra's algorithm visits only the vertices where edges join.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.chains import climb
from mixedtrace.retention.digraph import Digraph, from_edges
from mixedtrace.retention.pieces import NEVER, Column, Numbers, gather, joined, members, pieces, positions

_WHOLE_LEVELS = 64
_TIER = 1 << 28  # Longer than any path.
_WORTH_ARRAYS = 100  # With fewer vertices or edges than this, a plain loop is quicker.


def shortest_paths(graph: Digraph, tiers: Sequence[Numbers], last_resort: int) -> tuple[Numbers, Numbers]:
    """Each vertex's parent, and the edge from it, or -1.

    `tiers` are lists of roots, whose parent is 0. Paths start from the first tier that has one, and from
    the first of its roots that are equally close. What none reaches gets the parent `last_resort`.
    """
    parent, via = np.full(graph.vertices, NEVER, np.int32), np.full(graph.vertices, -1, np.int32)
    parent[0] = parent[joined(tiers)] = 0
    frontier = tiers[0]
    for _ in range(_WHOLE_LEVELS):
        frontier = joined(_reach(graph, *edges, parent, via) for edges in graph.edges_of(frontier))
    _search_chains(graph, [frontier, *tiers[1:]], parent, via)
    is_unreached = parent == NEVER
    parent[is_unreached], via[is_unreached] = last_resort, -1
    return parent, via


def _reach(graph: Digraph, source: Ints, edge: Ints, parent: Numbers, via: Numbers) -> Ints:
    """Gives each new target the first of these edges to it, and returns those targets."""
    target = graph.target[edge].astype(np.int64)
    new = np.flatnonzero(parent[target] == NEVER)
    np.minimum.at(parent, target[new], new.astype(np.int32))
    new = new[parent[target[new]] == new]
    reached: Ints = target[new]
    parent[reached], via[reached] = source[new], edge[new]
    return reached


def _search_chains(graph: Digraph, tiers: Sequence[Numbers], parent: Numbers, via: Numbers) -> None:
    is_pending = parent == NEVER
    searched = joined((*tiers, positions(is_pending)))
    is_join = np.zeros(graph.vertices, np.bool_)
    for source, edge in graph.edges_of(searched):
        _reach(graph, source, edge, parent, via)
        target = graph.target[edge].astype(np.int64)
        is_join[target[is_pending[target] & (via[target] != edge)]] = True
    parent[is_join] = NEVER

    is_link = is_pending & (parent != NEVER)
    head, length = np.arange(graph.vertices, dtype=np.int32), is_link.astype(np.int32)
    np.copyto(head, parent, where=is_link)
    climb(head, length)

    sources, edges = _edges_to(graph, searched, is_join, head)
    del searched
    joins, order = from_edges(graph.vertices, gather(head, sources), gather(graph.target, edges))
    sources, edges = gather(sources, order), gather(edges, order)
    del order
    weight = gather(length, sources) + np.int32(1)
    del length
    distance = _Dijkstra(joins, weight, tiers).run()

    for piece in pieces(len(edges)):
        start = distance.take(head.take(sources[piece])).astype(np.int64)
        shortest = start + weight[piece] == distance.take(joins.target[piece])
        shortest &= start != NEVER
        _reach(graph, sources[piece][shortest], edges[piece][shortest], parent, via)
    for vertices in members(is_link):
        parent[vertices[distance.take(head[vertices]) == NEVER]] = NEVER


def _edges_to(graph: Digraph, searched: Numbers, is_join: Mask, head: Numbers) -> tuple[Numbers, Numbers]:
    """The sources and numbers of the edges that lead from one chain to a join at the head of another."""
    sources, edges = [], []
    for source, edge in graph.edges_of(searched) if is_join.any() else ():
        target = graph.target[edge]
        kept = is_join.take(target) & (head[source] != target)
        sources.append(source[kept].astype(np.int32))
        edges.append(edge[kept].astype(np.int32))
    return joined(sources), joined(edges)


class _Dijkstra:
    """Visits all the vertices at one distance together: with arrays where they are many."""

    def __init__(self, graph: Digraph, weight: Numbers, tiers: Sequence[Numbers]) -> None:
        self._graph, self._weight = graph, weight
        self._distance = np.full(graph.vertices, NEVER, np.int32)
        self._waiting: dict[int, list[int]] = {}  # By distance. A vertex stays listed if it comes closer.
        for number, tier in enumerate(tiers):
            self._distance[tier] = number * _TIER
            self._waiting[number * _TIER] = tier.tolist()
        self._distances = list(self._waiting)
        heapify(self._distances)

    def run(self) -> Numbers:
        while self._distances:
            now = heappop(self._distances)
            self._visit_levels(now, self._waiting.pop(now, []))
        return self._distance

    def _visit_levels(self, now: int, level: list[int]) -> None:
        """Goes on while there are vertices one step further."""
        first, target = self._graph.first.data, self._graph.target.data
        weight, distance, waiting = self._weight.data, self._distance.data, self._waiting
        while level:
            following: list[int] = []
            if len(level) >= _WORTH_ARRAYS:
                self._visit_many(now, np.array(level))
                level = []
            for vertex in level:
                start, stop = first[vertex], first[vertex + 1]
                if distance[vertex] != now:
                    continue
                if stop - start >= _WORTH_ARRAYS:
                    self._visit_many(now, np.array([vertex]))
                    continue
                for edge in range(start, stop):
                    further, reached = now + weight[edge], target[edge]
                    if further < distance[reached]:
                        distance[reached] = further
                        (following if further == now + 1 else self._level(further)).append(reached)
            now += 1
            level = following + waiting.pop(now) if now in waiting else following

    def _visit_many(self, now: int, level: Column) -> None:
        graph, distance = self._graph, self._distance
        for _, edge in graph.edges_of(level[distance[level] == now]):
            target, further = graph.target[edge].astype(np.int64), self._weight[edge] + np.int32(now)
            closer = further < distance[target]
            target = target[closer]
            np.minimum.at(distance, target, further[closer])
            target = target[graph.first[target + 1] > graph.first[target]]
            keys = np.sort(distance[target].astype(np.int64) << 32 | target)
            keys = keys[np.diff(keys, prepend=-1) != 0]
            starts = np.flatnonzero(np.diff(keys >> 32, prepend=-1)).tolist()
            vertices = (keys & NEVER).tolist()
            for start, stop in zip(starts, [*starts[1:], len(keys)], strict=False):
                self._level(int(keys[start]) >> 32).extend(vertices[start:stop])

    def _level(self, distance: int) -> list[int]:
        if distance not in self._waiting:
            self._waiting[distance] = []
            heappush(self._distances, distance)
        return self._waiting[distance]
