"""Puts inlined methods into the call tree, so that all that reads a trace sees them as ordinary frames."""

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.trace.schema import FrameKind
from mixedtrace.trace.table import Table


class Inlining:
    """Each row of `inlined` becomes a frame, and a node becomes a node for each row of its frame."""

    def __init__(self, inlined: Table, frames: Table, nodes: Table) -> None:
        """Raises ValueError if the rows do not fit together."""
        self._inlined, self._frames, self._nodes = inlined, frames, nodes
        frame, height = inlined["frame"], inlined["height"]
        continues = np.append(False, (frame[1:] == frame[:-1]) & (height[1:] == height[:-1] + 1))
        if not ((frame > 0) & ((height == 0) | continues)).all():
            raise ValueError("its inlined methods are out of order")
        last_row = np.full(len(frames), -1)
        np.maximum.at(last_row, frame, np.arange(len(inlined)))
        has_rows = last_row >= 0
        self._outermost = np.where(has_rows, len(frames) + last_row, np.arange(len(frames)))
        self._lengths = np.where(has_rows, height[last_row] + 1, 1)[nodes["frame"]]
        self.innermost_node: Ints = np.cumsum(self._lengths) - 1  # For each node as it is stored.

    def frames(self) -> Table:
        added = Table(
            self._inlined.columns | {"kind": zeros(len(self._inlined)) + FrameKind.MANAGED},
            len(self._inlined),
        )
        columns = {name: np.concatenate([self._frames[name], added[name]]) for name in self._frames.columns}
        return Table(columns, len(self._frames) + len(added))

    def is_inlined(self) -> Mask:
        """For each node, whether its method was compiled into its parent's."""
        found = np.ones(int(self.innermost_node[-1]) + 1, np.bool_)
        found[self.innermost_node - self._lengths + 1] = False
        return found

    def nodes(self, stored_parents: Ints) -> Table:
        first = self.innermost_node - self._lengths + 1
        count = int(self.innermost_node[-1]) + 1
        distance = np.ones(count, np.int64)
        distance[first] = first - self.innermost_node[stored_parents]
        # A frame's rows run outwards, so its nodes count back from the last of them.
        frame = np.repeat(self._outermost[self._nodes["frame"]] + first, self._lengths) - np.arange(count)
        return Table({"parent_distance": distance, "frame": frame}, count)
