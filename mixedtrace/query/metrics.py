"""The one definition of each metric, in terms of the measures that a trace stores."""

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.query.generations import Terms, from_generation, in_generation, moments_around
from mixedtrace.trace import Heap, Measure, Trace

# The metrics that are sums of stored measures, with the sign of each.
SUMS = {
    "live": {"allocated": 1, "temporary": -1, "freed": -1},
    "allocated": {"allocated": 1},
    "temporary": {"temporary": 1},
    "promoted": {"promoted": 1},
    "promoted-dead": {"freed_gen1": 1, "freed_gen2": 1},
    "finalized": {"finalized": 1},
    "births": {"births": 1},
    "handles": {"weak_handles": 1, "strong_handles": 1, "pinned_handles": 1, "dependent_handles": 1},
    "pinned-handles": {"pinned_handles": 1},
    "assemblies": {"fixed_assemblies": 1, "collectible_assemblies": 1},
}
# Each is taken at an instant of its own, so a change in it between two times means nothing.
EXTREMES = ("peak", "own-peak", "largest-confirmed")
_TIME_OF = {"peak": "time.managed_peak", "largest-confirmed": "time.largest_confirmed"}
SAMPLED_COUNT_SCALE = 256  # A sampled counter stores its counts in 256ths.


def metric_at(trace: Trace, metric: str, moment: int, generation: int | None = None) -> Measure:
    """Every counter's value of a metric of bytes, with its blocks as they are stored.

    With a `generation` from 0 to 2, only the figures of counters of small objects mean anything.
    """

    def stored(name: str) -> Measure:
        return trace.measure(name, moment)

    if metric in SUMS:
        return _sum_at(trace, in_generation(SUMS[metric], generation), moment)
    if metric == "unconfirmed":
        return less(*(metric_at(trace, name, moment, generation) for name in ("live", "confirmed")))
    if generation is not None:
        return _part_in_generation(trace, metric, moment, generation)
    if metric == "confirmed":
        pairs = zip(metric_at(trace, "live", moment), stored("confirmed"), strict=True)
        return Measure(*(confirmed_part(live, seen, is_managed(trace)) for live, seen in pairs))
    if metric == "largest-confirmed":
        pairs = zip(stored("largest_confirmed"), stored("peak"), strict=True)
        return Measure(*(np.where(is_managed(trace), most, peak) for most, peak in pairs))
    if metric == "resident":  # Some mappings may have gone since it was last measured.
        live = metric_at(trace, "live", moment)
        return Measure(live.blocks, np.minimum(stored("resident").bytes, np.maximum(live.bytes, 0)))
    if metric == "own-peak":
        bounds = [stored(name) for name in ("own_peak", "peak", "largest_confirmed")]
        bounds.append(metric_at(trace, "confirmed", moment))
        return _greatest(bounds)
    return stored(metric)


def _sum_at(trace: Trace, terms: Terms, moment: int) -> Measure:
    total = Measure(zeros(len(trace.counters)), zeros(len(trace.counters)))
    for name, sign in terms.items():
        for part, added in zip(total, trace.measure(name, moment), strict=True):
            part += sign * added
    return total


def _part_in_generation(trace: Trace, metric: str, moment: int, generation: int) -> Measure:
    """These metrics count objects that have survived a GC, so the oldest objects are theirs first."""
    if metric == "own-peak":
        bounds = [metric_at(trace, name, moment, generation) for name in ("confirmed", *_TIME_OF)]
        return _greatest(bounds)
    whole = metric_at(trace, metric, moment)
    moments = moments_around(trace, _TIME_OF[metric], moment) if metric in _TIME_OF else [moment]

    def from_age(youngest: int) -> Measure:
        if youngest == 0:
            return whole
        live = _greatest([_sum_at(trace, from_generation(SUMS["live"], youngest), at) for at in moments])
        return Measure(*map(np.minimum, whole, live))

    return less(from_age(generation), from_age(generation + 1))


def _greatest(measures: list[Measure]) -> Measure:
    return Measure(*(np.maximum.reduce(parts) for parts in zip(*measures, strict=True)))


def confirmed_part(live: Ints, after_full_gc: Ints, managed: Mask | bool) -> Ints:
    """For each counter. Objects may have died since the last full GC; native blocks need no GC at all."""
    return np.where(managed, np.minimum(live, after_full_gc), live)


def is_managed(trace: Trace) -> Mask:
    found: Mask = trace.counters["heap"] == Heap.MANAGED
    return found


def less(first: Measure, second: Measure) -> Measure:
    return Measure(first.blocks - second.blocks, first.bytes - second.bytes)
