"""Divides the memory that the GC keeps beyond its objects."""

from typing import NamedTuple

from mixedtrace.query.generations import NUMBERS
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.trace import Moment, Trace

_FROZEN = 5


class HeldByGc(NamedTuple):
    """Resident bytes. The first three add up to the part `gc_held`."""

    gaps: int  # Between objects.
    budget: int  # Room for new objects until the next GC.
    free: int  # Free regions, and the GC's tables.
    large_gaps: int  # Those of `gaps` that are on the LOH and the POH.

    @property
    def parts(self) -> dict[str, int]:
        return {"gaps": self.gaps, "budget": self.budget, "free": self.free}


def divide_held(trace: Trace, moment: Moment, gauges: dict[str, int], held: int, young: int) -> HeldByGc:
    """`young` is the bytes of the objects since the latest GC, which have used some of the budget.

    The runtime's figures also count pages that are not resident, so each gets at most what is left.
    """
    if is_heap_snapshot(trace):
        gaps, large_gaps = (_gaps_in_graph(trace, moment, first) for first in (0, NUMBERS["loh"]))
    else:
        gaps = gauges.get("heap.size", 0) - gauges.get("heap.objects", 0)
        large_gaps = gauges.get("heap.large_gaps", 0)
    resident_gaps = max(min(gaps, held), 0)
    budget = max(min(gauges.get("heap.budget", 0) - young, held - resident_gaps), 0)
    large_gaps = large_gaps * resident_gaps // max(gaps, 1)
    return HeldByGc(resident_gaps, budget, held - resident_gaps - budget, large_gaps)


def _gaps_in_graph(trace: Trace, moment: Moment, first_generation: int) -> int:
    def total(table: str, column: str) -> int:
        rows = trace.latest(table, moment.number)[0]
        is_counted = (rows["generation"] >= first_generation) & (rows["generation"] < _FROZEN)
        return int(rows[column][is_counted].sum())

    return max(total("graph_generations", "size") - total("graph_census", "bytes"), 0)
