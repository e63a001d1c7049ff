"""Questions about a tree of any depth, answered by laying each subtree out as a run of positions."""

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.query.forest import path_sums
from mixedtrace.retention.graph import Numbers


class Subtrees:
    """Each parent precedes its children, and 0 is the root."""

    def __init__(self, parent: Numbers) -> None:
        self.parent = parent
        count = _counts(parent)
        siblings = np.argsort(parent[1:], kind="stable") + 1
        before = np.cumsum(count[siblings], dtype=np.int32) - count[siblings]  # Only differences matter.
        is_first = np.diff(parent[siblings], prepend=-1) != 0
        step = zeros(len(parent))
        step[siblings] = 1 + before - before[is_first][np.cumsum(is_first) - 1]
        del siblings, before
        self._start: Numbers = path_sums(parent.astype(np.int64), step).astype(np.int32)
        self._end: Numbers = self._start + count

    def sums(self, values: Ints) -> Ints:
        """For each node, the sum over it and all below it."""
        running = zeros(len(values) + 1)
        running[self._start + 1] = values
        np.cumsum(running, out=running)
        sums: Ints = running[self._end] - running[self._start]
        return sums

    def topmost(self, nodes: Ints, kind: Ints | int = 0) -> Ints:
        """For each of `nodes`, the one among them with its kind that is furthest above it, or else itself."""
        start = kind * len(self.parent) + self._start[nodes].astype(np.int64)
        order = np.argsort(start)
        start, nodes = start[order], nodes[order]
        reach = np.maximum.accumulate(start + (self._end[nodes] - self._start[nodes]))
        is_top = np.ones(len(nodes), np.bool_)
        is_top[1:] = start[1:] >= reach[:-1]
        del start, reach
        found = np.empty_like(nodes)
        found[order] = nodes[is_top][np.cumsum(is_top) - 1]
        return found

    def contains(self, tops: Numbers, nodes: Numbers) -> Mask:
        """Whether each node is at or below the corresponding one of `tops`."""
        start = self._start[nodes]
        return (start >= self._start[tops]) & (start < self._end[tops])

    def below(self, tops: Ints) -> Mask:
        """These nodes, none of which is above another, and all below them."""
        change = np.zeros(len(self.parent) + 1, np.int8)
        change[self._start[tops]] = 1
        change[self._end[tops]] -= 1
        found: Mask = np.cumsum(change, dtype=np.int8)[self._start] > 0
        return found

    def path(self, node: int) -> Ints:
        """From the root to the node."""
        return np.flatnonzero((self._start <= self._start[node]) & (self._end > self._start[node]))


def _counts(parent: Numbers) -> Numbers:
    """The size of each subtree. Each round doubles the depth that is counted."""
    count = np.ones(len(parent), np.int32)
    above = parent.copy()
    waiting = np.flatnonzero(above)
    while waiting.size:
        receivers = above[waiting]
        np.add.at(count, receivers, count[waiting])
        above[waiting] = further = above[receivers]
        waiting = waiting[further > 0]
    count[0] = len(parent)
    return count
