"""The variance of sampled figures. docs/format.md gives the sampling model."""

import numpy as np

from mixedtrace.arrays import Floats, Ints
from mixedtrace.query.metrics import EXTREMES, SAMPLED_COUNT_SCALE, less, metric_at
from mixedtrace.selection import METRICS, bytes_metric
from mixedtrace.trace import Measure, Trace


def sample_intervals(trace: Trace) -> Ints:
    """For each counter; 0 where it is exact."""
    return trace.table("contexts")["sample_interval"][trace.counters["context"]]


def variances(
    trace: Trace, metric: str, at: int, since: int | None = None, generation: int | None = None
) -> Floats:
    """Of each counter's estimate at a moment, or of its net change from the moment `since`.

    For a change in one generation it is an upper bound: that of the change in all of them.
    """
    name, interval = bytes_metric(metric), sample_intervals(trace)
    at_stake = (
        np.abs(metric_at(trace, name, at, generation).bytes)
        if since is None
        else _turnover(trace, name, since, at)
    )
    size = np.maximum(_mean_size(trace.measure("allocated", at)) * SAMPLED_COUNT_SCALE, 1)
    chance = np.where(interval > 0, -np.expm1(-size / np.maximum(interval, 1)), 1)
    of_bytes = at_stake * size * (1 - chance) / chance
    variance: Floats = of_bytes if METRICS[metric] == "bytes" else of_bytes / size**2
    return variance


def _turnover(trace: Trace, metric: str, since: int, at: int) -> Floats:
    """The bytes added plus the bytes removed. Their errors add up, even where the amounts cancel."""
    before, after = (metric_at(trace, metric, moment).bytes.astype(np.float64) for moment in (since, at))
    removed: Floats | int = 0  # The other metrics only grow.
    if metric in ("live", "confirmed"):
        removed = np.minimum(before, _deaths(trace, since, at))
    elif metric == "unconfirmed" or metric in EXTREMES:
        removed = before
    turnover: Floats = np.abs(after - before + removed) + removed
    return turnover


def _deaths(trace: Trace, since: int, at: int) -> Floats:
    """An upper bound for the bytes that were live at `since` and died by `at`.

    The trace does not say which blocks died, but a temporary one cannot have survived a GC.
    """
    freed, temporary = (
        less(trace.measure(name, at), trace.measure(name, since)).bytes for name in ("freed", "temporary")
    )
    live = metric_at(trace, "live", since)
    young = np.maximum(live.blocks - trace.measure("births", since).blocks, 0) * _mean_size(live)
    deaths: Floats = np.maximum(freed + np.minimum(temporary, young), 0)
    return deaths


def _mean_size(measure: Measure) -> Floats:
    """Bytes for each stored count."""
    return measure.bytes / np.maximum(measure.blocks, 1)
