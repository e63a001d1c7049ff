"""Reduces a graph to two trees: of shortest paths from the roots, and of dominators."""

from typing import NamedTuple

import igraph  # type: ignore[import-untyped]
import numpy as np

from mixedtrace.retention.graph import Edges, Numbers


class Trees(NamedTuple):
    """Vertices are renumbered, so that in both trees a parent precedes its children."""

    vertex: Numbers  # The former number.
    parent: Numbers
    offset: Numbers  # Of the reference in the parent.
    dominator: Numbers


def build_trees(vertices: int, edges: Edges, tiers: range, last_resort: int) -> Trees:
    """Vertex 0 refers to the `tiers`, and paths start from the first of them that has one.

    What none reaches goes under `last_resort`. `edges` is emptied, as the memory is needed.
    """
    source, target, offset = edges.source, edges.target, edges.offset
    del edges.source, edges.target, edges.offset
    # Much of a heap is strings and arrays with one owner, for which there is nothing to work out.
    is_leaf = np.bincount(target, minlength=vertices) == 1
    is_leaf[source] = is_leaf[: last_resort + 1] = False
    inner = np.flatnonzero(~is_leaf).astype(np.int32)
    number = np.cumsum(~is_leaf, dtype=np.int32) - 1
    to_leaf = is_leaf[target]
    pairs = zip(number[source[~to_leaf]].data, number[target[~to_leaf]].data, strict=True)
    graph = igraph.Graph(len(inner), pairs, directed=True)  # It would turn an array into lists of lists.
    del pairs, number

    parent = np.full(vertices, -1, np.int32)
    parent[0] = 0
    order = [inner[:1]]
    for tier in tiers:
        reached, _, above = graph.bfs(tier)
        reached = np.array(reached, np.int32)
        reached = reached[parent[inner[reached]] < 0]
        parent[inner[reached]] = inner[np.array(above, np.int32)[reached]]
        parent[tier] = 0
        order.append(inner[reached])
        del reached, above
    order += [inner[parent[inner] < 0], target[to_leaf]]
    parent[order[-2]], parent[order[-1]] = last_resort, source[to_leaf]
    vertex = np.concatenate(order)

    on_path = parent[target] == source
    offset_in_parent = np.zeros(vertices, np.int32)
    offset_in_parent[target[on_path]] = offset[on_path]
    is_tree = on_path.all()
    del source, target, offset, on_path, to_leaf, order

    dominator = parent.copy()
    if not is_tree:
        found = np.array(graph.dominator(0), np.float64)  # Not a number where it is not reached.
        dominator[inner[found >= 0]] = inner[found[found >= 0].astype(np.int32)]
    del graph
    renumbered = np.empty(vertices, np.int32)
    renumbered[vertex] = np.arange(vertices, dtype=np.int32)
    return Trees(vertex, renumbered[parent[vertex]], offset_in_parent[vertex], renumbered[dominator[vertex]])
