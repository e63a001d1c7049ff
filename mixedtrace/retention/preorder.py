"""A tree of any depth, numbered in preorder: the subtree of a node is the run of nodes up to its `end`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.retention.chains import count_evens_before
from mixedtrace.retention.pieces import (
    NEVER,
    Column,
    Numbers,
    for_pieces,
    gather,
    inverse,
    members,
    pieces,
    positions,
    sorting_order,
)


class Preorder(NamedTuple):
    parent: Numbers  # Node 0 is the root, and its own parent.
    end: Numbers

    def contains(self, tops: Column, nodes: Column) -> Mask:
        """Whether each node is at or below the corresponding one of `tops`."""
        found: Mask = (nodes >= tops) & (nodes < self.end.take(tops))
        return found

    def path(self, node: int) -> Numbers:
        """From the root to the node."""
        return np.arange(node + 1, dtype=np.int32)[self.end[: node + 1] > node]

    def deepest(self, nodes: Mask) -> int:
        """The one of `nodes` that has the most of them above it."""
        change = nodes.astype(np.int32)
        for found in members(nodes):
            ends = self.end[found]
            np.subtract.at(change, ends[ends < len(change)], np.int32(1))
        return int(np.cumsum(change, out=change).argmax())

    def below(self, tops: Mask) -> Mask:
        """The nodes that have one of `tops` above them."""
        found, reach = np.zeros(len(tops) + 1, np.bool_), 0
        for piece in pieces(len(tops)):
            if reach > piece.stop:  # A top inside another reaches no further.
                found[1:][piece] = True
                continue
            reaches = np.maximum.accumulate(np.maximum(self.end[piece] * tops[piece], reach))
            found[1:][piece] = reaches > np.arange(piece.start + 1, piece.stop + 1, dtype=np.int32)
            reach = int(reaches[-1])
        return found[:-1]

    def with_ancestors(self, nodes: Mask) -> Mask:
        found, closest = np.empty_like(nodes), NEVER
        for piece in reversed(list(pieces(len(nodes)))):
            if not nodes[piece].any():
                found[piece] = closest < self.end[piece]
                continue
            own = np.where(nodes[piece], np.arange(piece.start, piece.stop, dtype=np.int32), closest)
            following = np.minimum.accumulate(own[::-1])[::-1]
            found[piece], closest = following < self.end[piece], int(following[0])
        return found

    def nearest(self, marked: Mask) -> Numbers:
        """For each node, itself or its closest ancestor that is marked, or else the root."""
        tops = positions(np.append(True, marked[1:]))
        ends = gather(self.end, tops)
        # The answer changes only where a marked subtree starts or ends.
        is_bound = np.zeros(len(marked) + 1, np.bool_)
        is_bound[tops] = is_bound[ends] = True
        bounds = positions(is_bound)
        del is_bound
        number = np.empty(len(marked) + 1, np.int32)
        number[bounds] = np.arange(len(bounds), dtype=np.int32)
        opening, closing = gather(number, tops), gather(number, ends, ends)
        del number
        depth = np.zeros(len(bounds), np.int32)
        depth[opening] = 1
        np.subtract.at(depth, closing, np.int32(1))
        np.cumsum(depth, out=depth)
        # From each bound on, it is the last marked node so far that has as many marked ones above it.
        keys = gather(depth, opening).astype(np.int64)
        keys <<= 32
        keys |= tops
        del tops, ends, closing
        keys.sort()
        is_resumed = np.ones(len(bounds) - 1, np.bool_)
        is_resumed[opening] = False
        del opening
        found = bounds[:-1].copy()
        for resumed in members(is_resumed):
            wanted = depth.take(resumed).astype(np.int64) << 32 | bounds.take(resumed)
            found[resumed] = keys.take(np.searchsorted(keys, wanted) - 1) & NEVER
        del keys, depth
        return np.repeat(found, np.diff(bounds))

    def topmost(self, chosen: Mask, kind_of: Callable[[Ints], Column]) -> Iterator[tuple[Ints, Ints]]:
        """Pieces of the chosen nodes, each node with the highest chosen one of its kind at or above it.

        Kinds are small numbers. Within a piece, nodes are in order of kind.
        """
        latest = zeros(0)  # For each kind, its last top so far, or -1.
        for nodes in members(chosen):
            kind = kind_of(nodes)
            # NumPy sorts short integers by radix.
            order = np.argsort(kind.astype(np.min_scalar_type(kind.max()), copy=False), kind="stable")
            nodes, kind = nodes[order], kind[order].astype(np.int64)
            lasts = np.append(np.flatnonzero(kind[1:] != kind[:-1]), len(kind) - 1)
            present, counts = kind[lasts], np.diff(lasts, prepend=-1)
            latest = np.pad(latest, (0, max(int(present[-1]) + 1 - len(latest), 0)), constant_values=-1)
            earlier = latest[present]
            is_inherited = nodes < np.repeat(self.end[earlier] * (earlier >= 0), counts)

            kind <<= 32  # Above a node's number, it keeps the running maxima of the kinds apart.
            start, reach = kind | nodes, np.maximum.accumulate(kind | self.end[nodes])
            start[1:] *= start[1:] >= reach[:-1]
            tops = np.maximum.accumulate(start) & NEVER
            np.copyto(tops, np.repeat(earlier, counts), where=is_inherited)
            latest[present] = tops[lasts]
            yield nodes, tops


def lay_out(parent: Numbers) -> tuple[Preorder, Numbers]:
    """For any tree whose root is 0. Also gives each vertex's new number. Siblings keep their order."""
    tour = _tour(parent)
    count_evens_before(tour)
    node = tour[::2].copy()
    tree = Preorder(np.empty_like(node), np.empty_like(node))

    def fill(piece: slice) -> None:
        place = node[piece].astype(np.int64)
        tree.parent[place], tree.end[place] = node.take(parent[piece]), tour[1::2][piece]

    for_pieces(fill, len(node))
    return tree, node


def _tour(parent: Numbers) -> Numbers:
    """For each step of a tour of the tree, the next. Step 2v enters vertex v, and step 2v + 1 leaves it."""
    children = sorting_order(parent)[1:]
    tour = np.arange(1, 2 * len(parent) + 1, dtype=np.int32)
    tour[1] = 0

    def link(piece: slice) -> None:
        child = children[piece].astype(np.int64)
        # With the child before the piece and the one after it, where there is one.
        above = np.full(len(child) + 2, -1, np.int32)
        around = children[max(piece.start - 1, 0) : piece.stop + 1]
        above[int(piece.start == 0) :][: len(around)] = parent.take(around)
        is_first, above = above[1:] != above[:-1], above[1:-1]
        following = np.append(children[piece.start + 1 : piece.stop + 1], np.int32(0))[: len(child)]
        tour[2 * child + 1] = np.where(is_first[1:], 2 * above + 1, 2 * following)
        firsts = np.flatnonzero(is_first[:-1])
        tour[2 * above.take(firsts).astype(np.int64)] = 2 * child.take(firsts)

    for_pieces(link, len(children))
    return tour


def rearranged(tree: Preorder, lifted: Numbers) -> tuple[Preorder, Numbers]:
    """Like `lay_out`, where each new parent is an ancestor. Unchanged runs of nodes move whole."""
    is_affected = tree.with_ancestors(lifted != tree.parent)
    is_affected[0] = True
    is_start = np.append(is_affected, True)
    for nodes in members(is_affected):
        is_start[tree.end[nodes]] = True
    bounds = positions(is_start)
    starts, lengths = bounds[:-1], np.diff(bounds)
    # A run is an affected node with its first subtrees, or else further subtrees of an affected node.
    run_of = np.cumsum(is_start, dtype=np.int32)
    above = gather(run_of, gather(lifted, starts)) - np.int32(1)
    del run_of
    runs, run = lay_out(above)
    new_bounds = np.zeros(len(bounds), np.int32)
    np.cumsum(gather(lengths, inverse(run)), out=new_bounds[1:])
    node = np.repeat(gather(new_bounds, run) - starts, lengths)
    moved = Preorder(np.empty_like(node), np.empty_like(node))

    def renumber(piece: slice) -> None:
        node[piece] += np.arange(piece.start, piece.stop, dtype=np.int32)

    def fill(piece: slice) -> None:
        end = tree.end[piece] + node[piece] - np.arange(piece.start, piece.stop, dtype=np.int32)
        place = node[piece].astype(np.int64)
        moved.parent[place], moved.end[place] = node.take(lifted[piece]), end

    for_pieces(renumber, len(node))
    for_pieces(fill, len(node))
    for affected in members(gather(is_affected, starts)):
        moved.end[node[starts[affected]]] = new_bounds[runs.end[run[affected]]]
    return moved, node
