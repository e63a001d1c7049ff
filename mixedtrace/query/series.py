"""Figures over time."""

import numpy as np

from mixedtrace.arrays import Ints, zeros
from mixedtrace.query.view import View

_TERMS = {
    "live": {"allocated": 1, "temporary": -1, "freed": -1},
    "allocated": {"allocated": 1},
    "temporary": {"temporary": 1},
    "confirmed": {"confirmed": 1},
    "finalized": {"finalized": 1},
}


def series(view: View, metric: str, group: Ints, groups: int, moments: Ints | None = None) -> Ints:
    """Bytes at each of `moments` (ascending; all by default), with a row for each group.

    `group` has an element for each counter; -1, like a counter outside the view, is left out. The metric is
    live, allocated, temporary, finalized, or confirmed, which here is the managed heap as the latest full
    collection left it. The file is streamed, so the memory needed is that of the result.
    """
    trace = view.profile.trace
    moments = np.arange(len(trace.moments)) if moments is None else moments
    group = np.where(view.mask & (group >= 0), group, groups)
    changes = zeros((groups + 1) * len(moments))
    for measure, sign in _TERMS[metric].items():
        for rows, moment in trace.batches(measure, last=int(moments[-1])):
            cell = group[rows["counter"]] * len(moments) + np.searchsorted(moments, moment)
            np.add.at(changes, cell, sign * rows["bytes"])
    return np.cumsum(changes.reshape(groups + 1, -1)[:groups], axis=1)


def heap_series(view: View, metric: str = "live") -> dict[str, Ints]:
    """Each heap's bytes at every moment."""
    rows = series(view, metric, view.profile.trace.counters["heap"], 3)
    return dict(zip(("managed", "native", "mapped"), rows, strict=True))
