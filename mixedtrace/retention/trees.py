"""Reduces a graph to two trees: of shortest paths from the roots, and of dominators.

igraph does the sequential parts. It needs far more memory than arrays do, so it sees only what it must.
"""

from typing import NamedTuple

import igraph  # type: ignore[import-untyped]
import numpy as np

from mixedtrace.arrays import Mask, zeros
from mixedtrace.query.forest import nearest
from mixedtrace.retention.graph import Edges, Numbers
from mixedtrace.retention.subtrees import Subtrees

_MOST_OWNERS = 8  # Each takes a pass over the edges.


class Trees(NamedTuple):
    """Vertices are renumbered, so that in both trees a parent precedes its children."""

    vertex: Numbers  # The former number.
    offset: Numbers  # Of the reference in the parent on the path.
    paths: Subtrees
    dominators: Subtrees


def build_trees(vertices: int, edges: Edges, tiers: range, last_resort: int) -> Trees:
    """Vertex 0 refers to the `tiers`, and paths start from the first of them that has one.

    What none reaches goes under `last_resort`. `edges` is emptied, as the memory is needed.
    """
    source, target, offset = edges.source, edges.target, edges.offset
    del edges.source, edges.target, edges.offset
    vertex, parent = _search(vertices, source, target, tiers, last_resort)
    number = np.empty(vertices, np.int32)
    number[vertex] = np.arange(vertices, dtype=np.int32)
    on_path = parent[target] == source
    offset_in_parent = np.zeros(vertices, np.int32)
    offset_in_parent[number[target[on_path]]] = offset[on_path]
    source, target, parent = number[source[~on_path]], number[target[~on_path]], number[parent[vertex]]
    del offset, on_path, number

    paths = Subtrees(parent)
    core, graph = _core(paths, source, target)
    del source, target
    found = np.array(graph.dominator(0)[1:] if len(core) else [], np.int32)
    del graph
    dominator = parent.copy()
    dominator[core[1:]] = core[found]
    is_same = np.array_equal(dominator, parent)
    return Trees(vertex, offset_in_parent, paths, paths if is_same else Subtrees(dominator))


def _graph(kept: Mask, source: Numbers, target: Numbers) -> tuple[Numbers, igraph.Graph]:
    """The kept vertices, and a graph that numbers them in that order."""
    number = np.cumsum(kept, dtype=np.int32) - 1
    # igraph would turn an array into a list of lists.
    pairs = zip(number[source].data, number[target].data, strict=True)
    return np.flatnonzero(kept).astype(np.int32), igraph.Graph(int(number[-1]) + 1, pairs, directed=True)


def _search(
    vertices: int, source: Numbers, target: Numbers, tiers: range, last_resort: int
) -> tuple[Numbers, Numbers]:
    """Breadth first. Gives the vertices with each after its parent, and their parents."""
    # Much of a heap is strings and arrays with one owner.
    is_leaf = np.bincount(target, minlength=vertices) == 1
    is_leaf[source] = is_leaf[: last_resort + 1] = False
    to_leaf = is_leaf[target]
    inner, graph = _graph(~is_leaf, source[~to_leaf], target[~to_leaf])
    parent = np.full(vertices, -1, np.int32)
    parent[0] = 0
    order = [inner[:1]]
    for tier in tiers:
        reached, above = (np.array(found, np.int32) for found in graph.bfs(tier)[::2])
        reached = reached[parent[inner[reached]] < 0]
        parent[inner[reached]] = inner[above[reached]]
        parent[tier] = 0
        order.append(inner[reached])
    order += [inner[parent[inner] < 0], target[to_leaf]]
    parent[order[-2]], parent[order[-1]] = last_resort, source[to_leaf]
    return np.concatenate(order), parent


def _without_edges_to_owners(paths: Subtrees, source: Numbers, target: Numbers) -> tuple[Numbers, Numbers]:
    """An edge back to a dominator changes nothing, and many collections have one from each element."""
    for owner in np.flatnonzero(np.bincount(target) > len(target) // _MOST_OWNERS).astype(np.int32)[:, None]:
        is_inside = paths.contains(owner, source)
        if not (paths.contains(owner, target) & (target != owner) & ~is_inside).any():
            kept = ~is_inside | (target != owner)
            source, target = source[kept], target[kept]
    return source, target


def _core(paths: Subtrees, source: Numbers, target: Numbers) -> tuple[Numbers, igraph.Graph]:
    """The part of the graph where dominators can differ from the parents on the paths.

    `source` and `target` are the edges that are on no path.
    """
    parent = paths.parent
    # Only an edge from outside the subtree of its target's parent can lead around a vertex. Where no such
    # edge ends below a vertex, edges to its children change nothing.
    marked = zeros(len(parent))
    marked[parent[target[~paths.contains(parent[target], source)]]] = 1
    matters = (paths.sums(marked) > 0)[parent[target]]
    source, target = _without_edges_to_owners(paths, source[matters], target[matters])
    marked[:] = 0
    marked[target] = 1
    in_core = paths.sums(marked) > 0
    # The rest hangs from the core by one edge, so its edges may as well start where it hangs.
    keys = np.sort(nearest(parent.astype(np.int64), in_core)[source] << 32 | target)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    children = np.flatnonzero(in_core)[1:].astype(np.int32)
    source = np.concatenate((parent[children], (keys >> 32).astype(np.int32)))
    target = np.concatenate((children, keys.astype(np.int32)))
    del marked, matters, keys, children
    return _graph(in_core, source, target)
