"""Charges GCs and their pauses to the stacks that caused them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Floats, Ints, Mask, sum_by, zeros
from mixedtrace.query.gcs import Gcs
from mixedtrace.query.generations import OLDEST, counters_of
from mixedtrace.query.view import View
from mixedtrace.trace.reader import Batch

# Every GC catches a few objects in use, and takes some time even so. That is nobody's fault.
_LEAST_DEAD_FOR_EACH_GC = 20_000


class Charges(NamedTuple):
    """Each has an element for each counter, which is 0 outside the view."""

    gcs: Floats
    pause: Floats  # Microseconds.
    bytes: Ints  # What the charge is for.
    objects: Ints

    @property
    def weights(self) -> Ints:
        """What sites are ranked by: their pauses or, if those are not charged, their GCs."""
        return np.array(np.ceil(self.pause if self.pause.any() else self.gcs * 1e6), np.int64)


Charger = Callable[[View, Gcs], Charges]


def large_objects(view: View, gcs: Gcs) -> Charges:
    """The LOH and the POH are collected only with gen2, so using up their budgets causes full GCs."""
    trace, rows = gcs.trace, gcs.totals.caused_by("large objects")
    among = counters_of(trace, "loh") | counters_of(trace, "poh")
    full = rows & (gcs.totals["generation"] == OLDEST)
    count, pause = _shared_out(
        gcs, ["allocated"], among, gcs.by_moment("count", full), gcs.by_moment("pause", rows)
    )
    size, objects = _amounts(view, gcs, "allocated")
    chosen = among & _stacks(view)
    return Charges(count * chosen, pause * chosen, size * chosen, objects * chosen)


def promotion(view: View, gcs: Gcs) -> Charges:
    """A GC's work is what survives it. That work is wasted on objects that die soon after."""
    rows, among = gcs.totals.caused_by("allocation", "promotion"), counters_of(gcs.trace, "0")
    full = gcs.totals.caused_by("promotion")
    count, pause = _shared_out(
        gcs, ["promoted", "tenured"], among, gcs.by_moment("count", full), gcs.by_moment("pause", rows)
    )
    size, objects = np.add(_amounts(view, gcs, "freed_gen1"), _amounts(view, gcs, "freed_gen2")) * _stacks(
        view
    )
    dead_share = np.minimum(size / np.maximum(_amounts(view, gcs, "promoted")[0], 1), 1)
    dead_share *= size.sum() >= _LEAST_DEAD_FOR_EACH_GC * gcs.count
    return Charges(count * dead_share, pause * dead_share, size, objects)


def induced(view: View, gcs: Gcs) -> Charges:
    rows, counters = gcs.totals.caused_by("induced"), len(view.mask)
    count, pause = (
        sum_by(gcs.totals["counter"][rows], gcs.totals[column][rows], counters) * _stacks(view)
        for column in ("count", "pause")
    )
    return Charges(count.astype(np.float64), pause.astype(np.float64), zeros(counters), zeros(counters))


def allocation(view: View, gcs: Gcs) -> Charges:
    """Small objects fill gen0, which sets how often there is a GC, but not how long it takes."""
    rows, among = gcs.totals.caused_by("allocation"), counters_of(gcs.trace, "0")
    (count,) = _shared_out(gcs, ["allocated"], among, gcs.by_moment("count", rows))
    size, objects = _amounts(view, gcs, "allocated")
    chosen = among & _stacks(view)
    return Charges(count * chosen, np.zeros(len(count)), size * chosen, objects * chosen)


def _stacks(view: View) -> Mask:
    """The counters that the selectors of threads, labels and frames let through."""
    return view.select(generation=None, since=None, heap="managed").mask


def _amounts(view: View, gcs: Gcs, measure: str) -> tuple[Ints, Ints]:
    after, before = (gcs.trace.measure(measure, moment) for moment in (gcs.last, gcs.first - 1))
    return after.bytes - before.bytes, view.whole_blocks(after.blocks - before.blocks)


def _shared_out(gcs: Gcs, measures: list[str], among: Mask, *costs: Ints) -> list[Floats]:
    """Shares each moment's costs among the bytes of these measures since the last moment that had a cost."""
    trace = gcs.trace
    shares = [np.zeros(len(among)) for _ in costs]
    if not any(cost.any() for cost in costs):
        return shares

    def batches() -> Iterator[Batch]:
        for measure in measures:
            yield from trace.batches(measure, gcs.first, gcs.last)

    size = zeros(len(trace.moments))
    for rows, moment in batches():
        np.add.at(size, moment, rows["bytes"] * among[rows["counter"]])
    prices = [_price_of_a_byte(size, cost) for cost in costs]
    for rows, moment in batches():
        for share, price in zip(shares, prices, strict=True):
            np.add.at(share, rows["counter"], rows["bytes"] * price[moment])
    return [share * among for share in shares]


def _price_of_a_byte(size: Ints, cost: Ints) -> Floats:
    """For each moment. A GC can end some moments after its cause, so a cost goes to the latest bytes."""
    latest = np.maximum.accumulate(np.where(size > 0, np.arange(len(size)), 0))
    cost = sum_by(latest, cost, len(size))
    stretch: Ints = np.cumsum(cost > 0) - (cost > 0)
    price: Floats = (np.bincount(stretch, cost) / np.maximum(np.bincount(stretch, size), 1))[stretch]
    return price
