"""Where the resident memory is: parts that add up to RSS, and the mappings behind them."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, zeros
from mixedtrace.query.audit import Audit, audit_at
from mixedtrace.query.gc_memory import HeldByGc, divide_held
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.metrics import metric_at
from mixedtrace.query.profile import Profile
from mixedtrace.trace import Heap, Moment, Trace
from mixedtrace.trace.table import Table

PARTS = {
    "gc_live": "live managed objects",
    "gc_finalizing": "dead objects that await finalization",
    "gc_unseen": "objects that the recorder did not see",
    "gc_held": "kept by the GC beyond the live objects",
    "malloc_live": "live native blocks",
    "malloc_unseen": "blocks that the recorder did not see",
    "malloc_held": "freed, but kept by the allocator",
    "runtime": "JIT code and loader heaps",
    "handles": "the table of GC handles",
    "stacks": "thread stacks",
    "files": "libraries, assemblies and mapped files",
    "other_mapped": "mapped by the program or its libraries",
    "tracer": "mixedtrace's own",
    "unexplained": "of no known owner",
}
FIGURES = ("size", "rss", "pss", "private_dirty", "private_clean", "shared", "swap")

_AS_RECORDED = ("runtime", "handles", "stacks", "files", "other_mapped", "tracer", "unexplained")
_GLIBC_BLOCK_OVERHEAD = 16  # Its header, and on average half of its alignment.
_LEAST_DRIFT = 1 << 19
_DRIFT_SHARE = 50
_AFTER_FULL_GC = ("snapshot", "stop", "exit")
_NOTICES_OF_NO_GC = {"no-snapshot-collection", "no-final-collection"}


class Gap(Enum):
    """Why the recorder did not see all of a heap."""

    ATTACHED = auto()
    PAUSED = auto()
    MEMORY_CAP = auto()
    NOT_LOADED = auto()
    UNKNOWN = auto()


class HeapSplit(NamedTuple):
    """The resident memory of the GC or of the allocator, in bytes."""

    live: int
    unseen: int
    held: int
    gap: Gap | None
    is_held_free: bool  # Otherwise `held` may hide more of what was not seen.


class Split(NamedTuple):
    moment: Moment  # The one asked for, unless RSS had moved on since the mappings were last read.
    heaps: dict[str, HeapSplit]  # For "gc" and "malloc".
    unconfirmed: int  # The share of `gc_live` that no full collection has seen.
    audit: Audit | None
    gauges: dict[str, int]
    held_by_gc: HeldByGc

    @property
    def parts(self) -> dict[str, int]:
        """Bytes for each of PARTS."""
        parts = {
            f"{name}_{state}": size
            for name, heap in self.heaps.items()
            for state, size in (("live", heap.live), ("unseen", heap.unseen), ("held", heap.held))
        } | {name: self.gauges.get(f"rss.{name}", 0) for name in _AS_RECORDED}
        # Which of them the recorder saw is not known.
        finalizing = self.gauges.get("heap.finalizing", 0)
        unseen = min(finalizing, parts["gc_unseen"])
        seen = min(finalizing - unseen, parts["gc_live"] - self.unconfirmed)
        parts["gc_unseen"] -= unseen
        parts["gc_live"] -= seen
        parts["gc_finalizing"] = unseen + seen
        return {name: parts[name] for name in PARTS}

    @property
    def rss(self) -> int:
        return sum(self.parts.values())


def split_resident(profile: Profile, moment: Moment | None = None) -> Split | None:
    """The whole process at a moment, by default that of the reports. None if no mappings were read."""
    trace = profile.trace
    moment = _nearest_reading(trace, moment or profile.select().at)
    if moment is None:
        return None
    gauges, audit = trace.gauges(moment.number), audit_at(trace, moment)

    # A reset hides earlier allocations from the reports, but they are still in memory.
    live, confirmed = (metric_at(trace, name, moment.number) for name in ("live", "confirmed"))
    managed, native = (trace.counters["heap"] == heap for heap in (Heap.MANAGED, Heap.NATIVE))
    gc = _split_gc(trace, moment, gauges, audit, int(live.bytes[managed].sum()))
    gc_confirmed = _within(int(confirmed.bytes[managed].sum()), gc.live)

    in_blocks = int(live.bytes[native].sum())
    if trace.properties.get("allocator") == "glibc":
        blocks = profile.select().whole_blocks(live.blocks)
        in_blocks += int(blocks[native].sum()) * _GLIBC_BLOCK_OVERHEAD
    heaps = {"gc": gc, "malloc": _split_malloc(trace, moment, gauges, in_blocks)}
    young = max(gc.live - gauges.get("audit.live", 0), 0)
    held = divide_held(trace, moment, gauges, gc.held, young)
    return Split(moment, heaps, gc.live - gc_confirmed, audit, gauges, held)


def _split_gc(
    trace: Trace, moment: Moment, gauges: dict[str, int], audit: Audit | None, recorded: int
) -> HeapSplit:
    notices = {code for code, _ in trace.notices}
    is_loaded = "runtime_version" in trace.properties and "profiler-refused" not in notices
    gap = _gap(trace, moment, is_loaded, gauges.get("lost.objects_past_memory_cap", 0))
    if is_heap_snapshot(trace):  # It counts every object, however late it came.
        gap = None
    if not gap and audit and (audit.unseen or audit.is_beyond_tolerance):
        gap = Gap.UNKNOWN if audit.is_beyond_tolerance else Gap.PAUSED
    resident = gauges.get("rss.gc", 0)
    live = _within(recorded, resident)
    rest = resident - live
    # Without the runtime's figure, nothing tells free space from objects that were not seen.
    unseen = _within(audit.unseen, rest) if audit else rest if gap else 0
    is_audit_fresh = moment.kind in _AFTER_FULL_GC and not notices & _NOTICES_OF_NO_GC
    return HeapSplit(live, unseen, rest - unseen, gap, not gap or is_audit_fresh)


def _split_malloc(trace: Trace, moment: Moment, gauges: dict[str, int], recorded: int) -> HeapSplit:
    is_loaded = all(code != "no-interposer" for code, _ in trace.notices)
    gap = _gap(trace, moment, is_loaded, gauges.get("lost.blocks_past_memory_cap", 0))
    pooled, direct = gauges.get("rss.malloc", 0), gauges.get("rss.malloc_direct", 0)
    direct_size = gauges.get("malloc.direct", 0)
    # The allocator is asked at a snapshot and when a runtime's recording closes. At other times its figure
    # may be old.
    is_fresh = moment.kind in ("snapshot", "stop") or any(
        earlier.kind == "closing" for earlier in trace.moments[: moment.number + 1]
    )
    in_use = recorded
    if gap:
        in_use = max(recorded, gauges.get("malloc.in_use") or pooled + direct_size)
    elif is_fresh:
        in_use = max(recorded, gauges.get("malloc.in_use", 0))
    # A block with a mapping of its own is in use for certain, however little of it has been touched.
    resident_in_use = direct + _within(in_use - direct_size, pooled)
    live = _within(recorded, resident_in_use) if gap else resident_in_use
    return HeapSplit(
        live, resident_in_use - live, pooled + direct - resident_in_use, gap, not gap or is_fresh
    )


def _gap(trace: Trace, moment: Moment, is_loaded: bool, lost_past_cap: int) -> Gap | None:
    if trace.properties.get("attached") == "1":
        return Gap.ATTACHED
    if not is_loaded:
        return Gap.NOT_LOADED
    if lost_past_cap:
        return Gap.MEMORY_CAP
    return Gap.PAUSED if trace.gauge_series("paused")[: moment.number + 1].any() else None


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
