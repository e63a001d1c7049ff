"""Splits the managed heap's figures by generation.

The LOH and the POH have counters of their own. A small object belongs to the oldest generation that it has
reached, whether it is still alive or died there.
"""

from bisect import bisect_left

import numpy as np

from mixedtrace.arrays import Mask
from mixedtrace.errors import UsageError
from mixedtrace.trace import Heap, Trace

NUMBERS = {"0": 0, "1": 1, "2": 2, "loh": 3, "poh": 4}  # As the runtime and the trace number them.
OLDEST = 2

Terms = dict[str, int]  # Stored measures, with the sign of each.

# The part of a stored measure that belongs to gen1 and gen2 together, and to gen2 alone.
_FROM_GENERATION: dict[str, tuple[Terms, Terms]] = {
    "allocated": ({"promoted": 1}, {"tenured": 1}),
    "promoted": ({"promoted": 1}, {"tenured": 1}),
    "freed": ({"freed_gen1": 1, "freed_gen2": 1}, {"freed_gen2": 1}),
    "freed_gen1": ({"freed_gen1": 1}, {}),
    "freed_gen2": ({"freed_gen2": 1}, {"freed_gen2": 1}),
}


def has_generations(trace: Trace) -> bool:
    return "area" in trace.counters.columns or len(trace.counters) == 1


def counters_of(trace: Trace, generation: str) -> Mask:
    """The counters that can have objects of that generation."""
    if not has_generations(trace):
        raise UsageError(
            f"{trace.path} does not say which stacks' objects are in which generation, as it is a heap "
            "snapshot or comes from an earlier version; `mixedtrace types` shows generations by type"
        )
    area = NUMBERS[generation] if NUMBERS[generation] > OLDEST else 0
    found: Mask = (trace.counters["heap"] == Heap.MANAGED) & (trace.counters["area"] == area)
    return found


def small_generation(generation: str | None) -> int | None:
    """None if whole counters are meant."""
    return None if generation is None or NUMBERS[generation] > OLDEST else NUMBERS[generation]


def from_generation(terms: Terms, youngest: int) -> Terms:
    """The part of a sum of measures that belongs to that generation and the older ones."""
    if not 0 < youngest <= OLDEST:
        return {} if youngest else terms
    parts = [(sign, _FROM_GENERATION.get(name, ({}, {}))[youngest - 1]) for name, sign in terms.items()]
    return _added(parts)


def in_generation(terms: Terms, generation: int | None) -> Terms:
    if generation is None:
        return terms
    return _added([(1, from_generation(terms, generation)), (-1, from_generation(terms, generation + 1))])


def moments_around(trace: Trace, gauge: str, moment: int) -> list[int]:
    """The moments before and after the time that a gauge holds."""
    time = int(trace.gauge_series(gauge)[moment])
    after = bisect_left(trace.moments, time, key=lambda known: known.time)
    return list(np.clip([after - 1, after], 0, moment).tolist())


def _added(parts: list[tuple[int, Terms]]) -> Terms:
    total: Terms = {}
    for factor, terms in parts:
        for name, sign in terms.items():
            total[name] = total.get(name, 0) + factor * sign
    return {name: sign for name, sign in total.items() if sign}
