"""Finds immediate dominators, by lifting the nodes of a spanning tree until no edge leads around a parent.

All the dominators of a node are its ancestors in any spanning tree, and no lift changes that. Each round
lifts all nodes at once, and passes on only the part of the graph that is still in doubt. That part shrinks
quickly in real heaps. Where it does not, Lengauer and Tarjan's algorithm finishes the job.
"""

from dataclasses import dataclass

import numpy as np

from mixedtrace.arrays import Mask
from mixedtrace.retention.lengauer_tarjan import lengauer_tarjan
from mixedtrace.retention.pieces import (
    NEVER,
    Column,
    Numbers,
    for_pieces,
    gather,
    inverse,
    joined,
    members,
    pieces,
    positions,
)
from mixedtrace.retention.preorder import Preorder, rearranged

_MOST_WORK = 6  # The rounds together may look at this many times the graph.
_SPREADING_STEPS = 12


@dataclass
class Shortcuts:
    """The edges that are not in the spanning tree."""

    source: Numbers
    target: Numbers
    field: Column  # Equal for the links of one list. It only guides the work, and cannot change the result.

    def keep(self, kept: Mask) -> None:
        self.source = self.source[kept]
        self.target = self.target[kept]
        self.field = self.field[kept]


def immediate_dominators(tree: Preorder, edges: Shortcuts) -> Numbers:
    """Uses up `edges`."""
    dominator, is_join = tree.parent.copy(), np.zeros(len(tree.parent), np.bool_)
    for piece in pieces(len(edges.target)):
        is_join[edges.target[piece].astype(np.int64)] = True
    is_join[0] = True
    tree, original = _skeleton(tree, is_join, edges)
    del is_join
    budget, backwards = _MOST_WORK * (len(tree.parent) + len(edges.target)), False
    while True:
        budget -= len(tree.parent) + len(edges.target)
        if budget < 0:
            lifted, in_doubt = lengauer_tarjan(tree.parent, edges.source, edges.target), None
        else:
            lifted, in_doubt = _lift(tree, edges, backwards)
        dominator[original] = gather(original, lifted)
        if in_doubt is None:
            return dominator
        tree, nodes = _shrink(tree, lifted, in_doubt, edges)
        original, backwards = gather(original, nodes), not backwards


def _lift(tree: Preorder, edges: Shortcuts, backwards: bool) -> tuple[Numbers, Mask | None]:
    """New parents, and the nodes whose new parent may still not dominate them, if there are any."""
    lowest, highest = tree.parent.copy(), tree.parent.copy()
    is_join = np.zeros(len(lowest), np.bool_)
    is_inside = np.empty(len(edges.target), np.bool_)
    for piece in pieces(len(edges.target)):
        source, target = edges.source[piece], edges.target[piece].astype(np.int64)
        is_join[target] = True
        is_inside[piece] = inside = tree.contains(tree.parent[target], source)
        source, target = source[~inside], target[~inside]
        np.minimum.at(lowest, target, source)
        np.maximum.at(highest, target, source)
    if is_inside.all():
        return tree.parent, None
    # In preorder, the common ancestor of a run of nodes is the first among the parents of all but the first.
    is_lifted = lowest != highest
    nodes = positions(is_lifted)
    starts, stops = gather(lowest, nodes) + np.int32(1), gather(highest, nodes) + np.int32(1)
    del lowest, highest
    lifted = tree.parent.copy()
    lifted[is_lifted] = _least_in_runs(tree.parent, starts, stops)
    del nodes, starts, stops

    in_doubt = _in_doubt(tree, lifted, is_join)
    if not in_doubt.any():
        return lifted, None
    _spread(tree, edges, is_inside & gather(in_doubt, edges.target), is_join, lifted, backwards)
    return lifted, in_doubt


def _in_doubt(tree: Preorder, lifted: Numbers, is_join: Mask) -> Mask:
    """A node dominates its whole subtree if no edge enters that below it. Its children are then settled."""
    is_open = np.zeros(len(lifted), np.bool_)
    for nodes in members(is_join):
        is_open[lifted[nodes]] = True
    parents = positions(is_open)
    is_open[parents] = _least_in_runs(lifted, parents + np.int32(1), gather(tree.end, parents)) < parents
    return is_join & gather(is_open, lifted)


def _least_in_runs(values: Numbers, starts: Numbers, stops: Numbers) -> Numbers:
    """Each run, which is not empty, is covered by two whose length is a power of two."""
    power = np.empty(len(starts), np.uint8)
    for piece in pieces(len(starts)):
        power[piece] = np.frexp(stops[piece] - starts[piece])[1] - 1
    found, least = np.empty_like(starts), values.copy()
    for exponent in range(int(power.max(initial=0)) + 1):
        if half := (1 << exponent) >> 1:
            for piece in pieces(len(least) - half):
                least[piece] = np.minimum(least[piece], least[half:][piece])
        for runs in members(power == exponent):
            found[runs] = np.minimum(least.take(starts[runs]), least.take(stops[runs] - (1 << exponent)))
    return found


def _spread(
    tree: Preorder, edges: Shortcuts, usable: Mask, is_join: Mask, lifted: Numbers, backwards: bool
) -> None:
    """What a lifted node refers to must rise as high, unless that lies below it. This saves whole rounds."""
    carrier = tree.nearest(is_join)
    for numbers in members(usable):
        usable[numbers] = ~tree.contains(carrier.take(edges.source[numbers]), edges.target[numbers])
    source = edges.source[usable]
    source, target = gather(carrier, source, source), edges.target[usable]
    del carrier

    has_risen = lifted != tree.parent
    for _ in range(_SPREADING_STEPS):
        active, has_risen = gather(has_risen, source), np.zeros_like(has_risen)
        for numbers in members(active):
            height, reached = lifted.take(source[numbers]), target[numbers].astype(np.int64)
            has_risen[reached[height < lifted[reached]]] = True
            np.minimum.at(lifted, reached, height)
        if not has_risen.any():
            return
    _spread_along_lists(source, target, edges.field[usable], lifted, backwards)


def _spread_along_lists(
    source: Numbers, target: Numbers, field: Column, lifted: Numbers, backwards: bool
) -> None:
    """Each node follows the edge of its first or last field. Every step doubles the distance covered."""
    best = np.full(len(lifted), NEVER, np.int32)
    leader = np.arange(len(lifted), dtype=np.int32)
    sign = np.int32(-1 if backwards else 1)
    for piece in pieces(len(target)):
        np.minimum.at(best, target[piece], field[piece] * sign)
    for piece in pieces(len(target)):
        chosen = field[piece] * sign == best.take(target[piece])
        leader[target[piece][chosen]] = source[piece][chosen]
    has_leader = best != NEVER
    del best
    for _ in range(len(lifted).bit_length()):
        has_risen = False
        for nodes in members(has_leader):
            leaders = leader[nodes].astype(np.int64)
            own, height = lifted[nodes], lifted[leaders]
            has_risen |= bool((height < own).any())
            lifted[nodes], leader[nodes] = np.minimum(own, height), leader[leaders]
        if not has_risen:
            return


def _shrink(tree: Preorder, lifted: Numbers, in_doubt: Mask, edges: Shortcuts) -> tuple[Preorder, Numbers]:
    """The new tree of the nodes in doubt and their ancestors, and what each was called. Changes `edges`."""
    edges.keep(gather(in_doubt, edges.target))
    moved = positions(in_doubt & (lifted != tree.parent))
    edges.source = joined((edges.source, gather(tree.parent, moved)))
    edges.target = joined((edges.target, moved))
    edges.field = np.pad(edges.field, (0, len(moved)))

    tree, node = rearranged(tree, lifted)
    for ends in (edges.source, edges.target):
        gather(node, ends, ends)
    former = inverse(node)
    del node
    smaller, kept = _skeleton(tree, gather(in_doubt, former), edges)
    return smaller, gather(former, kept)


def _skeleton(tree: Preorder, joins: Mask, edges: Shortcuts) -> tuple[Preorder, Numbers]:
    """The tree of the `joins` and their ancestors, and what each node was called. Changes `edges`."""
    is_kept = tree.with_ancestors(joins)
    kept, count = positions(is_kept), np.cumsum(is_kept, dtype=np.int32)
    smaller = Preorder(
        gather(count, gather(tree.parent, kept)) - np.int32(1),
        gather(count, gather(tree.end, kept) - np.int32(1)),
    )
    # The rest hangs from the kept nodes by single edges, so its own edges may as well start where it hangs.
    hanger = tree.nearest(is_kept)

    def renumber(piece: slice) -> None:
        for ends in (edges.source, edges.target):
            ends[piece] = count.take(hanger.take(ends[piece])) - 1

    for_pieces(renumber, len(edges.target))
    edges.keep((edges.source != edges.target) & (edges.source != gather(smaller.parent, edges.target)))
    return smaller, kept
