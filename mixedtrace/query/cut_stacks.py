"""How much of a trace lies under stacks whose callers the unwinder could not find."""

import numpy as np

from mixedtrace.query.metrics import metric_at
from mixedtrace.trace import FrameKind, Heap, Moment, Trace
from mixedtrace.units import size

_MOST_CUT_SHARE = 0.01
_LEAST_CUT_BYTES = 1 << 16  # In a tiny program, the loader's few blocks would be a large share.


def cut_stack_warnings(trace: Trace, moment: Moment) -> list[str]:
    """A sentence for each heap on which such stacks hold more than 1% of the live or the allocated bytes."""
    frames = trace.table("frames")
    is_marker = (frames["kind"] == FrameKind.MARKER) & np.isin(frames["name"], trace.strings.numbers("cut"))
    # A marker further in only stands for a gap: the callers beyond it are known.
    is_cut_root = is_marker[trace.table("nodes")["frame"]] & (trace.parents == 0)
    if not is_cut_root.any():
        return []
    outermost = np.where(trace.parents == 0, np.arange(len(trace.parents)), trace.parents)
    while not np.array_equal(further := outermost[outermost], outermost):
        outermost = further
    is_cut = is_cut_root[outermost[trace.counters["node"]]]

    metrics = {name: metric_at(trace, name, moment.number).bytes for name in ("live", "allocated")}
    found = []
    for heap in (Heap.MANAGED, Heap.NATIVE):
        in_heap = trace.counters["heap"] == heap
        for metric, values in metrics.items():
            cut, whole = int(values[in_heap & is_cut].sum()), int(values[in_heap].sum())
            if whole >= cut > max(whole * _MOST_CUT_SHARE, _LEAST_CUT_BYTES):
                found.append(
                    f"{size(cut)} ({cut / whole:.0%}) of the {metric} {heap.name.lower()} bytes are under"
                    " <cut>: their outer callers could not be unwound."
                )
                break
    return found
