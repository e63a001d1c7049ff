"""Array operations on a tree given as `parent`, where each parent precedes its children and 0 is the root."""

from itertools import pairwise

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros


def nearest(parent: Ints, marked: Mask) -> Ints:
    """For each node, itself or its closest ancestor that is marked; 0 if there is none."""
    found = np.where(marked, np.arange(len(parent)), parent)
    found[0] = 0
    done = marked.copy()
    done[0] = True
    waiting = np.flatnonzero(~done[found])
    while waiting.size:  # Each round doubles the distance covered.
        found[waiting] = jumped = found[found[waiting]]
        waiting = waiting[~done[jumped]]
    return found


def path_sums(parent: Ints, values: Ints | Mask) -> Ints:
    """For each node, the sum of `values` over it and its ancestors, without the root."""
    # Most nodes directly follow their parent. A running sum covers each such run, leaving only the joins.
    starts = parent != np.arange(-1, len(parent) - 1)
    starts[:2] = True
    heads = np.flatnonzero(starts)
    run = np.cumsum(starts) - 1
    sums = np.cumsum(values, dtype=np.int64)
    before = sums[heads] - values[heads]
    before[0] = sums[0]
    above = run[parent[heads]]
    inherited = sums[parent[heads]] - before[above]
    waiting = np.flatnonzero(above)
    while waiting.size:
        next_run = above[waiting]
        inherited[waiting] += inherited[next_run]
        above[waiting] = above[next_run]
        waiting = waiting[above[waiting] > 0]
    sums += (inherited - before)[run]
    return sums


def depths(parent: Ints) -> Ints:
    return path_sums(parent, np.ones(len(parent), np.bool_))


class Ancestry:
    """Finds sets of ancestors, each in a time proportional to its own size."""

    def __init__(self, parent: Ints) -> None:
        self._parent = parent
        self._claim = zeros(len(parent))

    def of(self, nodes: Ints) -> Ints:
        """These nodes and all their ancestors, with the root, in order."""
        claim = self._claim
        claim[0] = -1
        found = [zeros(1)]
        while (nodes := nodes[claim[nodes] == 0]).size:
            ticket = np.arange(1, len(nodes) + 1)
            claim[nodes] = ticket
            found.append(nodes[claim[nodes] == ticket])  # Of the copies of a node, one keeps its ticket.
            nodes = self._parent[found[-1]]
        ancestors = np.sort(np.concatenate(found))
        claim[ancestors] = 0
        return ancestors


def merge(parent: Ints, symbol: Ints) -> tuple[Ints, Ints, Ints, list[int]]:
    """Joins the nodes that have the same symbols all the way from the root.

    Returns each node's row, and the rows' parents, symbols and level bounds. Rows are in order of depth,
    then of parent.
    """
    depth = depths(parent)
    # A stable sort of short integers is a radix sort.
    order = np.argsort(depth.astype(np.min_scalar_type(depth.max())), kind="stable")
    ends = np.cumsum(np.bincount(depth)).tolist()
    width = int(symbol.max()) + 1
    row = zeros(len(parent))
    keys, bounds = [zeros(1)], [0, 1]
    for start, end in pairwise(ends):
        nodes = order[start:end]
        level, position = np.unique(row[parent[nodes]] * width + symbol[nodes], return_inverse=True)
        row[nodes] = bounds[-1] + position
        keys.append(level)
        bounds.append(bounds[-1] + len(level))
    row_parent, row_symbol = np.divmod(np.concatenate(keys), width)
    return row, row_parent, row_symbol, bounds
