"""Lengauer and Tarjan's dominators, with path compression: slow in Python, but never quadratic."""

import numpy as np

from mixedtrace.retention.digraph import Digraph, from_edges
from mixedtrace.retention.pieces import Numbers, gather, inverse, joined


def lengauer_tarjan(parent: Numbers, source: Numbers, target: Numbers) -> Numbers:
    """The immediate dominators in a graph that is given as a spanning tree from 0, and further edges."""
    count = len(parent)
    source, target = joined((parent[1:], source)), joined((np.arange(1, count), target))
    number, above = _depth_first(from_edges(count, source, target)[0])
    incoming, _ = from_edges(count, gather(number, target), gather(number, source))
    return gather(gather(inverse(number), _dominators(incoming, above)), number)


def _depth_first(graph: Digraph) -> tuple[Numbers, Numbers]:
    """Each vertex's number in order of discovery; and by that number, its parent's."""
    numbers, parents = np.full(graph.vertices, -1, np.int32), np.zeros(graph.vertices, np.int32)
    number, parent, first, target = numbers.data, parents.data, graph.first.data, graph.target.data
    next_edge, came_from = graph.first.copy().data, np.zeros(graph.vertices, np.int32).data
    number[0] = vertex = found = 0
    while found < graph.vertices - 1:
        for edge in range(next_edge[vertex], first[vertex + 1]):
            if number[reached := target[edge]] < 0:
                found += 1
                number[reached], parent[found] = found, number[vertex]
                next_edge[vertex], came_from[reached] = edge + 1, vertex
                vertex = reached
                break
        else:
            vertex = came_from[vertex]
    return numbers, parents


def _dominators(incoming: Digraph, parents: Numbers) -> Numbers:
    """Vertices are numbered depth first. Those above `current` form a forest, linked by `ancestor`."""
    count = len(parents)
    first, source, parent, ancestor = (
        incoming.first.data,
        incoming.target.data,
        parents.data,
        parents.copy().data,
    )
    semi, best = (np.arange(count, dtype=np.int32).data for _ in range(2))
    dominators = np.zeros(count, np.int32)
    dominator = dominators.data
    # The vertices that have one semidominator are a linked list, which 0 ends.
    bucket, next_in_bucket = (np.zeros(count, np.int32).data for _ in range(2))

    def least_on_path(vertex: int, current: int) -> int:
        """On the way to the top of its tree, the vertex with the least semidominator."""
        path = []
        while ancestor[vertex] > current:
            path.append(vertex)
            vertex = ancestor[vertex]
        for lower in reversed(path):
            if semi[best[vertex]] < semi[best[lower]]:
                best[lower] = best[vertex]
            ancestor[lower] = ancestor[vertex]
            vertex = lower
        return best[vertex]

    for current in range(count - 1, -1, -1):
        waiting = bucket[current]
        while waiting:
            least = least_on_path(waiting, current)
            dominator[waiting] = least if semi[least] < current else current
            waiting = next_in_bucket[waiting]
        lowest = parent[current]
        for other in source[first[current] : first[current + 1]]:
            lowest = min(lowest, other if other <= current else semi[least_on_path(other, current)])
        semi[current] = lowest
        next_in_bucket[current], bucket[lowest] = bucket[lowest], current
    for vertex in range(1, count):
        if dominator[vertex] != semi[vertex]:
            dominator[vertex] = dominator[dominator[vertex]]
    return dominators
