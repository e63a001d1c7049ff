"""Groups objects by the shape of their shortest path, with each recursive structure folded into one step."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, distinct, largest, zeros
from mixedtrace.query.forest import Ancestry, merge
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.graph import Root

_MOST_NAMED = 4  # Of the links and other types inside a folded step.


class Step(NamedTuple):
    field: str  # By which the step before refers to this one; empty after a root or an array.
    type: str
    repeats: int  # How many objects of the type the path passes in a row.
    links: list[str]  # The fields that lead from one to the next, most used first.
    through: list[str]  # The other types in between.


class Paths:
    """`group` has an element for each of `targets`, and is below `size`."""

    def __init__(self, heap: Retention, targets: Ints) -> None:
        self._heap, self._targets = heap, targets
        parent, symbol = heap.paths.parent, heap.symbol.astype(np.int64)
        symbols = len(heap.profile.symbols)
        # Unrelated collections use the same arrays, so an array repeats only under the same owner.
        is_array = np.array([heap.profile.symbols[number].name.endswith("]]") for number in range(symbols)])
        kind = symbol + np.where(is_array[symbol], symbol[parent] * symbols, 0)
        kind[~heap.is_object] = -1 - np.arange(np.count_nonzero(~heap.is_object))
        self._head = heap.paths.topmost(np.arange(len(parent)), kind)
        del kind

        above = self._head[parent]
        nodes = Ancestry(above).of(self._head[targets])
        number = zeros(len(parent))
        number[nodes] = np.arange(len(nodes))
        shape = np.where(
            heap.is_object[nodes], (heap.offset[nodes] + 1) * np.int64(symbols) + symbol[nodes], -nodes
        )
        del symbol
        row, row_parent, _, _ = merge(number[above[nodes]], np.unique(shape, return_inverse=True)[1])
        self.group: Ints = row[number[self._head[targets]]]
        self.size = len(row_parent)

    def describe(self, group: int) -> tuple[Root, int, list[Step]]:
        """The path to the group's last member, one of the furthest: its root, first object and steps."""
        heap = self._heap
        path = heap.paths.path(int(self._targets[self.group == group].max()))
        steps, end = [], len(path)
        while heap.is_object[path[end - 1]]:
            start = int(np.searchsorted(path, self._head[path[end - 1]]))
            steps.append(self._step(path[start:end]))
            end = start
        return heap.roots[int(path[end - 1])], int(path[end]), steps[::-1]

    def _step(self, nodes: Ints) -> Step:
        heap, head = self._heap, int(nodes[0])
        symbol, holder = heap.symbol[nodes].astype(np.int64), heap.type[heap.paths.parent[nodes]]
        links, uses = np.unique(
            (holder.astype(np.int64) << 32 | heap.offset[nodes] + 1)[1:], return_counts=True
        )
        names = (
            heap.field(link >> 32, (link & 0xFFFFFFFF) - 1)
            for link in links[largest(uses, _MOST_NAMED)].tolist()
        )
        others = distinct(symbol[symbol != symbol[0]], len(heap.profile.symbols))[:_MOST_NAMED]
        return Step(
            heap.field(int(holder[0]), int(heap.offset[head])),
            heap.type_name(symbol[0]),
            int(np.count_nonzero(symbol == symbol[0])),
            [name for name in dict.fromkeys(names) if name],
            [heap.type_name(other) for other in others],
        )
