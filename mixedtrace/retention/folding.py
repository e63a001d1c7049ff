"""Merges the nodes of a tree that have the same steps from the root, each recursive structure as one step."""

from collections.abc import Callable

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.pieces import Column, Numbering, Numbers, members
from mixedtrace.retention.preorder import Preorder


class Folding:
    """Covers the `chosen` nodes of `tree`, which must include their ancestors.

    `node_of` turns the tree's numbers into the heap's, and `step_of` gives each a number below 2**31.
    """

    def __init__(
        self,
        heap: Retention,
        tree: Preorder,
        chosen: Mask,
        node_of: Callable[[Ints], Column],
        step_of: Callable[[Ints], Column],
    ) -> None:
        is_array = np.array([name.endswith("]") for name in heap.names])
        arrays = Numbering(int)

        def recurring_kind(nodes: Ints) -> Ints:
            # Unrelated collections use the same arrays, so an array recurs only under the same owner.
            kind = heap.kinds(node_of(nodes))
            inner = np.flatnonzero(is_array[kind])
            owner = heap.kinds(node_of(tree.parent[nodes[inner]].astype(np.int64)))
            kind[inner] = len(heap.names) + arrays.of(kind[inner] << 32 | owner)
            return kind

        # The node at which each one's recursive structure starts; mostly itself.
        self.head: Numbers = np.zeros(len(chosen), np.int32)
        for nodes, tops in tree.topmost(chosen, recurring_kind):
            self.head[nodes] = np.where(heap.is_object.take(node_of(nodes)), tops, nodes)

        rows = Numbering(int)
        rows.numbers[-1] = 0
        self.row: Numbers = np.full(len(chosen), -1, np.int32)
        self.row[0] = 0
        for nodes in members(chosen):
            heads = nodes[(self.head[nodes] == nodes) & (nodes > 0)]
            above, step = self.head.take(tree.parent[heads]).astype(np.int64), step_of(heads)
            while heads.size:  # Once for each kind on a path, at most.
                row = self.row[above]
                ready = row >= 0
                self.row[heads[ready]] = rows.of(row[ready].astype(np.int64) << 32 | step[ready])
                heads, above, step = heads[~ready], above[~ready], step[~ready]
            self.row[nodes] = self.row.take(self.head[nodes])
        keys = np.array([0, *list(rows.numbers)[1:]], np.int64)
        self.row_parent: Ints = keys >> 32
        self.row_step: Ints = keys & 0xFFFFFFFF
