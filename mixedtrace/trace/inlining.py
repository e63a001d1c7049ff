"""Puts inlined methods into the call tree, so that all that reads a trace sees them as ordinary frames."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.trace.schema import FrameKind
from mixedtrace.trace.table import Table


class _Runs(NamedTuple):
    """For each stored node, a run of frames that counts down from its outermost."""

    outermost: Ints
    length: Ints


class Inlining:
    """Each row of `inlined` becomes a frame.

    A node becomes one for each tail call that led to it from its parent, and one for each row of its frame.
    """

    def __init__(self, inlined: Table, frames: Table, node_frames: Ints, parents: Ints) -> None:
        """Raises ValueError if the rows do not fit together."""
        self._inlined, self._frames, self._parents = inlined, frames, parents
        frame, height = inlined["frame"], inlined["height"]
        self._key = inlined["caller"] * len(frames) + frame
        continues = np.append(False, (self._key[1:] == self._key[:-1]) & (height[1:] == height[:-1] + 1))
        if not ((frame > 0) & ((height == 0) | continues)).all():
            raise ValueError("its inlined methods are out of order")
        self._is_own_method = ~np.append(continues[1:], False) & (inlined["caller"] == 0)
        own = self._latest_runs(node_frames)
        self._own = _Runs(np.where(own.length > 0, own.outermost, node_frames), np.maximum(own.length, 1))
        callers = node_frames[parents]
        self._gone = self._latest_runs(np.where(callers > 0, callers * len(frames) + node_frames, 0))
        # For each node as it is stored.
        self.innermost_node: Ints = np.cumsum(self._gone.length + self._own.length) - 1
        self._first_own = (self.innermost_node - self._own.length + 1).astype(np.int32)

    def frames(self) -> Table:
        kind = np.where(self._is_own_method, self._frames["kind"][self._inlined["frame"]], FrameKind.MANAGED)
        added = Table(self._inlined.columns | {"kind": kind}, len(self._inlined))
        columns = {name: np.concatenate([self._frames[name], added[name]]) for name in self._frames.columns}
        return Table(columns, len(self._frames) + len(added))

    def is_inlined(self) -> Mask:
        """For each node, whether its method had no frame of its own."""
        found = np.ones(int(self.innermost_node[-1]) + 1, np.bool_)
        found[self._first_own] = False
        return found

    def nodes(self) -> Table:
        """Call it once: it lets go of arrays that take much memory."""
        first = self._first_own - self._gone.length
        count = int(self.innermost_node[-1]) + 1
        distance = np.ones(count, np.int64)
        distance[first] = first - self.innermost_node[self._parents]
        # Rows run outwards, so a run's nodes count back from the last of them.
        starts = np.stack((self._gone.outermost + first, self._own.outermost + self._first_own), axis=1)
        lengths = np.stack((self._gone.length, self._own.length), axis=1)
        frame = np.repeat(starts.ravel(), lengths.ravel()) - np.arange(count)
        del self._own, self._gone, self._parents
        return Table({"parent_distance": distance, "frame": frame}, count)

    def _latest_runs(self, wanted: Ints) -> _Runs:
        order = np.argsort(self._key, kind="stable")
        last_row = order[np.searchsorted(self._key[order], wanted, "right") - 1]
        length = np.where(self._key[last_row] == wanted, self._inlined["height"][last_row] + 1, 0)
        return _Runs(len(self._frames) + last_row, length)
