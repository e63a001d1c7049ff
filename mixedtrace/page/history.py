"""The figures of every cell at the *stops*: the moments that the reader can pick.

All figures are exact, so it is the number of stops that gives way when a page would be too large.
"""

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.page.data import Stop
from mixedtrace.page.packing import pack_changes
from mixedtrace.page.stacks import Cells
from mixedtrace.query import View
from mixedtrace.query.metrics import metric_at
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.series import spread
from mixedtrace.reports.common import describe_moment
from mixedtrace.selection import METRICS, bytes_metric

_MOST_STOPS, _LEAST_STOPS = 100, 4
_MOST_WORK = 12_000_000  # Counters times stops.


def history(view: View, cells: Cells, metrics: list[str], needed: list[int], room: int) -> dict[int, Stop]:
    """By moment number, with the `needed` ones. The others are as many as fit in `room` bytes."""
    count = min(_MOST_WORK // max(len(cells.counters), 1), _MOST_STOPS)
    while True:
        moments = _choose(view, needed, max(count, _LEAST_STOPS))
        stops = _stops(view, cells, metrics, moments, room if count > _LEAST_STOPS else None)
        if len(stops) == len(moments):
            return stops
        count = min(len(stops), count * 2 // 3)


def _choose(view: View, needed: list[int], count: int) -> Ints:
    """Snapshots and the highest RSS come before moments that are only evenly spread."""
    moments = view.profile.moments
    span = np.arange(view.reset.number if view.reset else 0, len(moments))
    marks = np.intersect1d(span, list(moment_labels(moments)))
    highest = span[np.argmax(view.profile.trace.gauge_series("rss")[span])]
    chosen = np.union1d(spread(marks, count // 2), [highest, *needed])
    return np.union1d(chosen, spread(span, max(count - len(chosen), 2)))


def _stops(view: View, cells: Cells, metrics: list[str], moments: Ints, room: int | None) -> dict[int, Stop]:
    """Gives up at the first that does not fit."""
    stops: dict[int, Stop] = {}
    size, (before, amounts) = 0, np.zeros((2, cells.size, len(metrics)), np.int64)
    for number in moments.tolist():
        for column, metric in enumerate(metrics):
            amounts[:, column] = cells.sums(_values(view, metric, number)) - before[:, column]
        before += amounts
        changes = pack_changes(metrics, amounts)
        size += len(changes["cellSteps"]) + len(changes["amounts"])
        if room is not None and size > room:
            break
        stops[number] = {**describe_moment(view, view.profile.moments[number]), "changes": changes}
    return stops


def _values(view: View, metric: str, moment: int) -> Ints:
    """As `view.select(at=moment).column(metric)`, without selecting the counters again."""
    measure = metric_at(view.profile.trace, bytes_metric(metric), moment, view.generation)
    return measure.bytes if METRICS[metric] == "bytes" else view.whole_blocks(measure.blocks)
