"""Finds a shortest path from the roots to every vertex.

Nearly all of a heap is within a few steps of a root, and a breadth-first search takes those levels whole.
Beyond them are lists, with a level for each element. There, a vertex with one incoming edge needs no search:
its chain becomes one weighted edge, and Dijkstra's algorithm visits only the vertices where edges join.
The elements of a doubly linked list are such vertices, but `TwoWayLists` spares it those too.
"""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.chains import climb
from mixedtrace.retention.digraph import Digraph, WeightedEdges, from_edges
from mixedtrace.retention.pieces import NEVER, Column, Numbers, gather, joined, pieces, positions
from mixedtrace.retention.two_way import TwoWayLists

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

    def with_targets(source: Ints, edge: Ints) -> tuple[Ints, Ints, Ints]:
        return source, edge, graph.target.take(edge).astype(np.int64)

    for _ in range(_WHOLE_LEVELS):
        frontier = joined(_reach(*edges, parent, via) for edges in graph.map_edges(with_targets, frontier))
    _search_chains(graph, [frontier, *tiers[1:]], parent, via)
    is_unreached = parent == NEVER
    parent[is_unreached], via[is_unreached] = last_resort, -1
    return parent, via


def _reach(source: Column, edge: Column, target: Ints, parent: Numbers, via: Numbers) -> Ints:
    """Gives each new target the first of these edges to it, and returns those targets."""
    new = np.flatnonzero(parent.take(target) == NEVER)
    reached: Ints = target.take(new)
    np.minimum.at(parent, reached, new.astype(np.int32))
    if not (is_first := parent.take(reached) == new).all():
        new, reached = new[is_first], reached[is_first]
    parent[reached], via[reached] = source.take(new), edge.take(new)
    return reached


def _search_chains(graph: Digraph, tiers: Sequence[Numbers], parent: Numbers, via: Numbers) -> None:
    is_pending = parent == NEVER
    searched = joined((*tiers, positions(is_pending)))
    is_join = _link_chains(graph, searched, is_pending, parent, via)
    is_link = is_pending & (parent != NEVER)
    head, length = np.arange(graph.vertices, dtype=np.int32), is_link.astype(np.int32)
    np.copyto(head, parent, where=is_link)
    climb(head, length)

    sources, edges = _edges_to(graph, searched, is_join, head)
    del searched, is_pending, is_join
    joins = WeightedEdges(gather(head, sources), gather(graph.target, edges), gather(length, sources))
    joins.weight[:] += 1
    head = head[is_link]
    del length
    lists = TwoWayLists(graph.vertices, joins)
    distance = _Dijkstra(graph.vertices, lists.remaining_edges(), tiers).run()
    lists.add_distances(distance)
    del lists

    for piece in pieces(len(edges)):
        start, target = distance.take(joins.source[piece]), joins.target[piece].astype(np.int64)
        shortest = (start != NEVER) & (start + joins.weight[piece] == distance.take(target))
        _reach(sources[piece][shortest], edges[piece][shortest], target[shortest], parent, via)
    is_link[is_link] = gather(distance == NEVER, head)
    parent[is_link] = NEVER


def _link_chains(graph: Digraph, searched: Numbers, is_pending: Mask, parent: Numbers, via: Numbers) -> Mask:
    """Gives each pending vertex that has one incoming edge its parent. Returns those that have more."""

    def to_pending(source: Ints, edge: Ints) -> tuple[Ints, Ints, Ints]:
        target = graph.target.take(edge).astype(np.int64)
        kept = is_pending.take(target)
        return (source, edge, target) if kept.all() else (source[kept], edge[kept], target[kept])

    is_join = np.zeros(graph.vertices, np.bool_)
    for source, edge, target in graph.map_edges(to_pending, searched):
        was_reached = parent.take(target) != NEVER
        parent[target], via[target] = source, edge
        is_join[target[was_reached | (via.take(target) != edge)]] = True
    parent[is_join] = NEVER
    return is_join


def _edges_to(graph: Digraph, searched: Numbers, is_join: Mask, head: Numbers) -> tuple[Numbers, Numbers]:
    """The sources and numbers of the edges that lead from one chain to a join at the head of another."""

    def between_chains(source: Ints, edge: Ints) -> tuple[Numbers, Numbers]:
        target = graph.target.take(edge)
        kept = np.flatnonzero(is_join.take(target) & (head.take(source) != target))
        return source.take(kept).astype(np.int32), edge.take(kept).astype(np.int32)

    found = list(graph.map_edges(between_chains, searched)) if is_join.any() else []
    return joined(sources for sources, _ in found), joined(edges for _, edges in found)


class _Dijkstra:
    """Visits all the vertices at one distance together: with arrays where they are many."""

    def __init__(self, vertices: int, edges: WeightedEdges, tiers: Sequence[Numbers]) -> None:
        self._graph, order = from_edges(vertices, edges.source, edges.target)
        self._weight = gather(edges.weight, order)
        self._distance = np.full(vertices, NEVER, np.int32)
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
