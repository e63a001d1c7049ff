"""The one definition of each metric, in terms of the measures that a trace stores."""

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.trace import Heap, Measure, Trace

# The metrics that are sums of stored measures, with the sign of each.
SUMS = {
    "live": {"allocated": 1, "temporary": -1, "freed": -1},
    "allocated": {"allocated": 1},
    "temporary": {"temporary": 1},
    "finalized": {"finalized": 1},
    "births": {"births": 1},
}
# Each is taken at an instant of its own, so a change in it between two times means nothing.
EXTREMES = ("peak", "own-peak", "largest-confirmed")
SAMPLED_COUNT_SCALE = 256  # A sampled counter stores its counts in 256ths.


def metric_at(trace: Trace, metric: str, moment: int) -> Measure:
    """Every counter's value of a metric of bytes, with its blocks as they are stored."""

    def stored(name: str) -> Measure:
        return trace.measure(name, moment)

    if metric in SUMS:
        terms = [(sign, stored(name)) for name, sign in SUMS[metric].items()]
        return Measure(*(np.sum([sign * term[part] for sign, term in terms], axis=0) for part in (0, 1)))
    if metric == "confirmed":
        pairs = zip(metric_at(trace, "live", moment), stored("confirmed"), strict=True)
        return Measure(*(confirmed_part(live, seen, is_managed(trace)) for live, seen in pairs))
    if metric == "unconfirmed":
        return less(metric_at(trace, "live", moment), metric_at(trace, "confirmed", moment))
    if metric == "largest-confirmed":
        pairs = zip(stored("largest_confirmed"), stored("peak"), strict=True)
        return Measure(*(np.where(is_managed(trace), most, peak) for most, peak in pairs))
    if metric == "resident":  # Some mappings may have gone since it was last measured.
        live = metric_at(trace, "live", moment)
        return Measure(live.blocks, np.minimum(stored("resident").bytes, np.maximum(live.bytes, 0)))
    if metric == "own-peak":
        bounds = [stored(name) for name in ("own_peak", "peak", "largest_confirmed")]
        bounds.append(metric_at(trace, "confirmed", moment))
        return Measure(*(np.maximum.reduce(parts) for parts in zip(*bounds, strict=True)))
    return stored(metric)


def confirmed_part(live: Ints, after_full_gc: Ints, managed: Mask | bool) -> Ints:
    """For each counter. Objects may have died since the last full GC; native blocks need no GC at all."""
    return np.where(managed, np.minimum(live, after_full_gc), live)


def is_managed(trace: Trace) -> Mask:
    found: Mask = trace.counters["heap"] == Heap.MANAGED
    return found


def less(first: Measure, second: Measure) -> Measure:
    return Measure(first.blocks - second.blocks, first.bytes - second.bytes)
