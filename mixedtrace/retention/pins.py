"""Finds the free space that borders on pinned objects, from a graph's addresses alone."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, sum_by, zeros
from mixedtrace.query.generations import OLDEST
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.retention.graph import graph_rows, graph_table, read_objects
from mixedtrace.trace import Trace
from mixedtrace.trace.schema import RootKind


class Pins(NamedTuple):
    """The objects that handles pin outside the LOH and the POH, where a GC would move them."""

    objects: int
    gaps: int  # Bytes.
    by_counter: Ints  # The gaps, by where their pins were allocated, as far as that is known.


def find_pins(trace: Trace, place: GraphPlace) -> Pins:
    roots, ranges = (graph_table(trace, place, name) for name in ("graph_roots", "graph_generations"))
    is_small = ranges["generation"] <= OLDEST
    starts, ends = np.sort(ranges["start"][is_small]), np.sort((ranges["start"] + ranges["size"])[is_small])
    pinned = np.unique(roots["target"][roots["kind"] == RootKind.PINNED])
    home = np.searchsorted(ends, pinned, side="right")
    is_inside = home < np.searchsorted(starts, pinned, side="right")
    pinned, home = pinned[is_inside], home[is_inside]
    if not len(pinned):
        return Pins(0, 0, zeros(len(trace.counters)))

    address, size = read_objects(trace, place, "address", "size")
    row = np.searchsorted(address, pinned).clip(max=len(address) - 1)
    previous_end = np.where(row > 0, address[row - 1] + size[row - 1], 0)
    before = pinned - np.maximum(previous_end, starts[home])
    following = np.where(row + 1 < len(address), address[(row + 1) % len(address)], ends[home])
    after = np.minimum(following, ends[home]) - pinned - size[row]
    # A gap between two pins is the later one's.
    held = np.maximum(before + after * ~(np.isin(following, pinned) & (following < ends[home])), 0)

    by_counter = zeros(len(trace.counters))
    for origins in graph_rows(trace, place, "graph_origins"):
        is_pin = np.isin(origins["address"], pinned)
        pins = np.searchsorted(pinned, origins["address"][is_pin])
        by_counter += sum_by(origins["counter"][is_pin], held[pins], len(by_counter))
    by_counter[0] = 0
    return Pins(len(pinned), int(held.sum()), by_counter)
