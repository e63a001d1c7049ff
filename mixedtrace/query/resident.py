"""Where the resident memory is: parts that add up to RSS, and the mappings behind them."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, zeros
from mixedtrace.query.profile import Profile
from mixedtrace.trace import Heap, Moment, Trace
from mixedtrace.trace.reader import Table

PARTS = {
    "gc_live": "live managed objects",
    "gc_held": "kept by the GC beyond the live objects",
    "malloc_live": "live native blocks",
    "malloc_held": "freed, but kept by the allocator",
    "runtime": "JIT code and loader heaps",
    "stacks": "thread stacks",
    "files": "libraries, assemblies and mapped files",
    "other_mapped": "mapped by the program or its libraries",
    "tracer": "mixedtrace's own",
    "unexplained": "of no known owner",
}
FIGURES = ("size", "rss", "pss", "private_dirty", "private_clean", "shared", "swap")

_AS_RECORDED = ("runtime", "stacks", "files", "other_mapped", "tracer", "unexplained")
_GLIBC_BLOCK_OVERHEAD = 16  # Its header, and on average half of its alignment.
_LEAST_DRIFT = 1 << 19
_DRIFT_SHARE = 50


class Split(NamedTuple):
    moment: Moment  # The one asked for, unless RSS had moved on since the mappings were last read.
    parts: dict[str, int]  # Bytes for each of PARTS.
    unconfirmed: int  # The share of `gc_live` that no full collection has seen.
    gauges: dict[str, int]

    @property
    def rss(self) -> int:
        return sum(self.parts.values())


def split_resident(profile: Profile, moment: Moment | None = None) -> Split | None:
    """The whole process at a moment, by default that of the reports. None if no mappings were read."""
    trace = profile.trace
    moment = _nearest_reading(trace, moment or profile.select().at)
    if moment is None:
        return None
    gauges = trace.gauges(moment.number)
    gc, pooled, direct = (gauges.get(f"rss.{name}", 0) for name in ("gc", "malloc", "malloc_direct"))

    # A reset hides earlier allocations from the reports, but they are still in memory.
    allocated, temporary, freed, confirmed = (
        trace.measure(name, moment.number) for name in ("allocated", "temporary", "freed", "confirmed")
    )
    live = allocated.bytes - temporary.bytes - freed.bytes
    managed, native = (trace.counters["heap"] == heap for heap in (Heap.MANAGED, Heap.NATIVE))
    gc_live = _within(int(live[managed].sum()), gc)
    gc_confirmed = _within(int(np.minimum(live, confirmed.bytes)[managed].sum()), gc_live)

    in_use = int(live[native].sum())
    if trace.properties.get("allocator") == "glibc":
        blocks = profile.select().whole_blocks(allocated.blocks - temporary.blocks - freed.blocks)
        in_use += int(blocks[native].sum()) * _GLIBC_BLOCK_OVERHEAD
    # The allocator's own figure is fresh at a snapshot and at the runtime's exit, and otherwise may be old.
    is_fresh = moment.kind == "snapshot" or trace.moments[moment.number - 1].kind == "closing"
    if not saw_everything(trace) or any(code == "no-interposer" for code, _ in trace.notices):
        in_use = max(in_use, gauges.get("malloc.in_use") or pooled + gauges.get("malloc.direct", 0))
    elif is_fresh:
        in_use = max(in_use, gauges.get("malloc.in_use", 0))
    # A block with a mapping of its own is live for certain, however little of it has been touched.
    pooled_live = _within(in_use - gauges.get("malloc.direct", 0), pooled)

    parts = {
        "gc_live": gc_live,
        "gc_held": gc - gc_live,
        "malloc_live": direct + pooled_live,
        "malloc_held": pooled - pooled_live,
    } | {name: gauges.get(f"rss.{name}", 0) for name in _AS_RECORDED}
    return Split(moment, parts, gc_live - gc_confirmed, gauges)


def saw_everything(trace: Trace) -> bool:
    """False if the program allocated while the recorder was paused or not yet attached."""
    return trace.properties.get("attached") != "1" and not trace.gauge_series("paused").any()


def mappings_at(trace: Trace, moment: Moment) -> Table:
    """The `mappings` table as it stood then, in address order, with its address and FIGURES in bytes."""
    columns: dict[str, Ints] = {name: zeros(0) for name in ("start", "part", "name", "protection", *FIGURES)}
    for rows, _ in trace.batches("mappings", last=moment.number):
        joined = {name: np.concatenate((column, rows[name]))[::-1] for name, column in columns.items()}
        latest = np.unique(joined["start"], return_index=True)[1]
        latest = latest[joined["size"][latest] > 0]
        columns = {name: column[latest] for name, column in joined.items()}
    columns |= {name: columns[name] * 1024 for name in ("start", *FIGURES)}
    return Table(columns, len(columns["start"]))


def _within(value: int, most: int) -> int:
    return max(min(value, most), 0)


def _nearest_reading(trace: Trace, wanted: Moment) -> Moment | None:
    rss, when_read = trace.gauge_series("rss"), trace.gauge_series("rss.when_read")
    holds = np.abs(rss - when_read) <= np.maximum(rss // _DRIFT_SHARE, _LEAST_DRIFT)
    candidates = np.flatnonzero(holds & (when_read > 0))
    if wanted.number in candidates or not len(candidates):
        return wanted if len(candidates) else None
    times = np.array([trace.moments[number].time for number in candidates.tolist()])
    return trace.moments[int(candidates[np.argmin(np.abs(times - wanted.time))])]
