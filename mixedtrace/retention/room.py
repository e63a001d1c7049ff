"""Refuses at once a graph whose analysis would run out of memory."""

import contextlib
from collections.abc import Iterator

from mixedtrace.errors import MixedtraceError
from mixedtrace.limits import free_memory
from mixedtrace.query.graphs import GraphPlace

_BYTES_PER_OBJECT = 42
_BYTES_PER_REFERENCE = 21


@contextlib.contextmanager
def room_for(place: GraphPlace, is_loaded: bool = False) -> Iterator[None]:
    """What a graph needs is an estimate, so running out of memory inside the block gets a message too."""
    needed = _BYTES_PER_OBJECT * place.objects + _BYTES_PER_REFERENCE * place.references
    graph = f"the heap graph has {place.objects:,} objects and {place.references:,} references"
    cure = "raise the limit, or copy the file to a larger machine"
    room, limit = min(free_memory(), default=(needed, ""))
    if needed > room and not is_loaded:
        raise MixedtraceError(
            f"{graph}, which take about {needed / 1e6:,.0f} MB to analyse, "
            f"but {limit} leaves {max(room, 0) / 1e6:,.0f} MB; {cure}"
        )
    try:
        yield
    except MemoryError:
        raise MixedtraceError(f"{graph}, and memory ran out while analysing it; {cure}") from None
