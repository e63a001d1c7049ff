"""Folded stacks, as flame graph tools read them: `root;caller;leaf 123`."""

from typing import BinaryIO

import numpy as np

from mixedtrace.arrays import largest
from mixedtrace.query import View


def write(view: View, output: BinaryIO, top: int | None = None) -> None:
    """Every stack with every frame, or only the `top` largest stacks."""
    tree = view.tree(fold=False)
    own = tree.own
    if top is not None:
        own = np.where(np.isin(np.arange(len(tree)), largest(own, top)), own, 0)
    names = [
        tree.symbols[number].name.replace(";", ":").encode() + b";" for number in range(len(tree.symbols))
    ]

    # In depth-first order, a line is the start of the previous one and the frames that are new.
    rows = np.empty(len(tree), np.int64)
    rows[tree.preorder[0]] = np.arange(len(tree))
    rows = rows[1:]
    length = np.array([len(name) for name in names])[tree.symbol]
    length[0] = 0
    shared = (tree.path_sums(length) - length)[rows]
    frames = [names[number] for number in tree.symbol[rows].tolist()]
    starts_line = np.ones(len(rows) + 1, np.bool_)
    starts_line[1:-1] = (tree.parent[rows[1:]] != rows[:-1]) | (own[rows[:-1]] != 0)
    bounds = np.flatnonzero(starts_line)
    line = b""
    for start, end, kept, value in zip(
        bounds.tolist(),
        bounds[1:].tolist(),
        shared[bounds[:-1]].tolist(),
        own[rows[bounds[1:] - 1]].tolist(),
        strict=False,
    ):
        line = line[:kept] + b"".join(frames[start:end])
        if value:
            output.write(b"%b %d\n" % (line[:-1], value))
