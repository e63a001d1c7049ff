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
            own = np.where(nodes[piece], np.arange(piece.start, piece.stop, dtype=np.int32), closest)
            following = np.minimum.accumulate(own[::-1])[::-1]
            found[piece], closest = following < self.end[piece], int(following[0])
        return found

    def nearest(self, marked: Mask) -> Numbers:
        """For each node, itself or its closest ancestor that is marked, or else the root."""
        is_marked = np.append(True, marked[1:])
        depth = np.append(is_marked, False).astype(np.int32)
        is_resumed = np.zeros(len(depth), np.bool_)
        for nodes in members(is_marked):
            ends = self.end[nodes].astype(np.int64)
            np.subtract.at(depth, ends, np.int32(1))
            is_resumed[ends] = True
        np.cumsum(depth, out=depth)
        # After a marked subtree, the answer is the last marked node that has as many marked ones above it.
        keys = np.concatenate([depth[nodes].astype(np.int64) << 32 | nodes for nodes in members(is_marked)])
        keys.sort()
        found, is_start = depth[:-1], is_marked | is_resumed[:-1]
        for nodes in members(is_start & ~is_marked):
            found[nodes] = (
                keys[np.searchsorted(keys, found[nodes].astype(np.int64) << 32 | nodes) - 1] & NEVER
            )
        for nodes in members(is_marked):
            found[nodes] = nodes
        start = 0
        for piece in pieces(len(found)):
            starts = np.maximum.accumulate(
                np.where(is_start[piece], np.arange(piece.start, piece.stop), start)
            )
            found[piece], start = found[starts], starts[-1]
        return found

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
    # A tour of the tree enters vertex v at step 2v, and leaves it at step 2v + 1.
    children = sorting_order(parent)[1:]
    tour = np.empty(2 * len(parent), np.int32)
    tour[::2], tour[1] = np.arange(1, len(tour), 2, dtype=np.int32), 0
    for piece in reversed(list(pieces(len(children)))):
        child = children[piece.start : piece.stop + 1].astype(np.int64)
        above = parent[child].astype(np.int64)
        has_next = np.append(above[1:] == above[:-1], False)
        leads_to = np.where(has_next, 2 * np.roll(child, -1), 2 * above + 1)
        own = piece.stop - piece.start
        tour[2 * child[:own] + 1] = leads_to[:own]
        is_first = np.append(True, ~has_next[:-1])  # The piece before corrects this for its own children.
        tour[2 * above[is_first]] = 2 * child[is_first]
    del children
    count_evens_before(tour)

    node = tour[::2].copy()
    tree = Preorder(np.empty_like(node), np.empty_like(node))
    for piece in pieces(len(node)):
        place = node[piece].astype(np.int64)
        tree.parent[place], tree.end[place] = node.take(parent[piece]), tour[1::2][piece]
    return tree, node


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
    for piece in pieces(len(node)):
        end = tree.end[piece] + node[piece]
        node[piece] += np.arange(piece.start, piece.stop, dtype=np.int32)
        place = node[piece].astype(np.int64)
        moved.parent[place], moved.end[place] = node.take(lifted[piece]), end
    for affected in members(gather(is_affected, starts)):
        moved.end[node[starts[affected]]] = new_bounds[runs.end[run[affected]]]
    return moved, node
