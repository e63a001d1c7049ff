"""Reduces a heap graph to two trees: of dominators, and of shortest paths from the roots."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.continuations import find_awaiters
from mixedtrace.retention.dominators import Shortcuts, immediate_dominators
from mixedtrace.retention.fields import Fields
from mixedtrace.retention.graph import ObjectGraph
from mixedtrace.retention.pieces import Column, Numbers, gather, inverse
from mixedtrace.retention.preorder import lay_out, rearranged
from mixedtrace.retention.search import shortest_paths

# Garbage that awaits its finalizer refers to live objects too, so it explains only what nothing else does.
_TIER_OF_KIND = {"finalizer": 1, "unreported": 2}


class Trees(NamedTuple):
    """Each tree is numbered in preorder: the dominator tree by *node*, and the tree of paths by *place*."""

    node_of_vertex: Numbers
    # By node:
    dominator: Numbers
    dominated_end: Numbers
    place: Numbers
    size: Column
    type: Column
    counter: Column  # Empty if the recorder followed no object.
    # By place:
    node: Numbers
    path_parent: Numbers
    path_end: Numbers
    offset: Column  # Of the reference in the parent.
    # Lists of nodes, each with a second column:
    sampled: Numbers
    estimate: Ints
    boxes: Numbers
    awaiter: Numbers


def build_trees(graph: ObjectGraph, type_names: list[str], fields: Fields) -> Trees:
    """Takes the edges out of `graph`, as their memory is needed."""
    boxes, awaiter = find_awaiters(graph, type_names, fields)
    tier = np.array([_TIER_OF_KIND.get(root.kind, 0) for root in graph.roots])
    tiers = [np.flatnonzero(tier == number).astype(np.int32) + 1 for number in range(3)]
    parent, via = shortest_paths(graph.edges, tiers, last_resort=len(graph.roots))
    offset = gather(graph.offset, via) * (via >= 0)
    del via
    shortcuts = _shortcuts(graph, parent)
    del graph.edges, graph.offset

    paths, place_of_vertex = lay_out(parent)
    del parent
    gather(place_of_vertex, shortcuts.source, shortcuts.source)
    gather(place_of_vertex, shortcuts.target, shortcuts.target)
    dominator = immediate_dominators(paths, shortcuts)
    del shortcuts
    dominators, node = rearranged(paths, dominator)
    del dominator

    offset = gather(offset, inverse(place_of_vertex))
    node_of_vertex = gather(node, place_of_vertex, place_of_vertex)
    vertex = inverse(node_of_vertex)
    size, types = gather(graph.size, vertex), gather(graph.type, vertex)
    counter = gather(graph.counter, vertex) if len(graph.counter) else graph.counter
    del vertex
    return Trees(
        node_of_vertex,
        *(dominators.parent, dominators.end, inverse(node), size, types, counter),
        *(node, paths.parent, paths.end, offset),
        *(node_of_vertex[graph.sampled], graph.estimate, node_of_vertex[boxes], awaiter),
    )


def _shortcuts(graph: ObjectGraph, parent: Numbers) -> Shortcuts:
    # Only the part that is written takes memory.
    found = Shortcuts(
        np.empty_like(graph.edges.target), np.empty_like(graph.edges.target), np.empty_like(graph.offset)
    )

    def off_the_tree(source: Ints, edge: Ints) -> tuple[Column, Column, Column]:
        run = slice(edge[0], edge[-1] + 1)
        target = graph.edges.target[run]
        kept = np.flatnonzero((parent.take(target) != source) & (target != source) & (target > 0))
        return source.take(kept), target.take(kept), graph.offset[run].take(kept)

    count = 0
    for source, target, field in graph.edges.map_edges(off_the_tree):
        part = slice(count, count := count + len(source))
        found.source[part], found.target[part], found.field[part] = source, target, field
    return Shortcuts(found.source[:count], found.target[:count], found.field[:count])
