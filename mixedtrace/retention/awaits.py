"""Counts the suspended async methods by await chain."""

from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Mask, largest, zeros
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.chains import climb
from mixedtrace.retention.continuations import method_of_box
from mixedtrace.retention.folding import Folding
from mixedtrace.retention.paths import PathDocument, Paths
from mixedtrace.retention.pieces import inverse, joined
from mixedtrace.retention.preorder import lay_out


class Awaiter(TypedDict):
    name: str
    count: int  # Suspended calls with these callers. A recursive method is one entry.


class AwaitChain(TypedDict):
    count: int
    retained: int  # By the innermost calls.
    methods: list[Awaiter]  # Innermost first: each is awaited by the next.
    path: PathDocument  # To an innermost call, usually through what it waits for.


class Awaits(TypedDict):
    suspended: int  # Calls, in all chains.
    chains: list[AwaitChain]


def await_chains(heap: Retention, chosen: Mask, top: int) -> Awaits:
    """A chain counts if its innermost call is chosen."""
    awaiter = heap.trees.awaiter
    outermost = awaiter.copy()
    climb(outermost)  # This also finds a place to cut methods that await each other.
    parent = joined((zeros(1), awaiter + 1))
    parent[outermost + 1] = 0
    tree, call_of_box = lay_out(parent)
    node = joined((zeros(1), heap.trees.boxes))[inverse(call_of_box)]
    folding = Folding(
        heap, tree, np.ones(len(node), np.bool_), node.take, lambda calls: heap.kinds(node[calls])
    )

    is_innermost = (tree.end == np.arange(1, len(node) + 1)) & chosen[node]
    calls = np.bincount(folding.row)
    counts = np.bincount(folding.row[is_innermost], minlength=len(calls))
    chains: list[AwaitChain] = []
    for row in largest(counts, top).tolist():
        nodes = node[is_innermost & (folding.row == row)]
        is_member = np.zeros_like(chosen)
        is_member[nodes] = True
        methods: list[Awaiter] = []
        while row:
            methods.append(
                {"name": method_of_box(heap.names[folding.row_step[row]]), "count": int(calls[row])}
            )
            row = folding.row_parent[row]
        retained = heap.retained_by(is_member)
        [path] = Paths.to_typical(heap, [nodes])
        chains.append({"count": len(nodes), "retained": retained, "methods": methods, "path": path})
    return {"suspended": int(chosen[node].sum()), "chains": chains}
