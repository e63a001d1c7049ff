"""Rules for memory that is free, but that malloc or the GC has not given back."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.metrics import metric_at
from mixedtrace.query.resident import mappings_at
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.holding import largest_release
from mixedtrace.trace import Heap

SMALL_GEN0 = "800000"  # The runtime reads it as hexadecimal: 8 MiB.
_MMAP_SIZE_CLASS = 17  # glibc starts by giving each block of 128 KiB or more a mapping of its own.
_MANY_ARENAS = 4
_MANY_WAITING = 1000
# What makes each allocator return free pages at once. Every version of mimalloc knows this oldest name.
_RELEASING = {
    "libjemalloc": ("MALLOC_CONF", "dirty_decay_ms:0"),
    "libtcmalloc": ("TCMALLOC_AGGRESSIVE_DECOMMIT", "1"),
    "libmimalloc": ("MIMALLOC_RESET_DELAY", "0"),
}


def kept_by_malloc(case: Case) -> Iterator[Finding]:
    heap = case.split.heaps["malloc"] if case.split else None
    if heap and heap.is_held_free and heap.held >= case.least(16 * MB, 0.15):
        released = largest_release(case, "native", heap.held // 2)
        evidence, cure = _why_malloc_keeps(case, heap.held)
        evidence = f"This is no leak: it was freed, but {evidence}."
        waiting = case.graph_place.waiting_for_finalizer if case.graph_place else 0
        # A snapshot reads malloc's figures after its GC, by when the finalizers may have run.
        if is_heap_snapshot(case.trace) and waiting >= _MANY_WAITING:
            evidence = (
                f"This was freed, perhaps just now by the finalizers of {figures.count(waiting)} objects."
            )
            cure = "Dispose those objects. An attach shows the line that makes them."
        yield Finding(
            "malloc-free",
            heap.held,
            evidence,
            cure,
            case.process_command("rss", "--by=mapping"),
            heap="native",
            site=released.site if released else None,
        )


def _why_malloc_keeps(case: Case, held: int) -> tuple[str, str]:
    assert case.split
    if case.trace.properties.get("allocator") != "glibc":
        return "the allocator keeps it", _cure_for_other_allocator(case)
    counters, moment = case.trace.counters, case.split.moment
    peak = metric_at(case.trace, "peak", moment.number).bytes * (counters["heap"] == Heap.NATIVE)
    in_large_blocks = peak[counters["size_class"] > _MMAP_SIZE_CLASS].sum()
    # Either setting stops glibc from raising the size at which a block gets a mapping of its own.
    if in_large_blocks * 2 > peak.sum() and not _is_tuned(case, "trim_threshold", "mmap_threshold"):
        return "malloc keeps large blocks for reuse", "Set MALLOC_TRIM_THRESHOLD_=131072."
    mappings = mappings_at(case.trace, moment)
    is_arena = np.isin(mappings["part"], case.trace.strings.numbers("malloc")) & (mappings["rss"] >= MB)
    # More is free than was ever in use at once, so threads did not reuse each other's memory.
    if is_arena.sum() >= _MANY_ARENAS and held > 2 * peak.sum() and not _is_tuned(case, "arena_max"):
        return "each thread's arena keeps its own", "Set MALLOC_ARENA_MAX=2."
    return "malloc keeps the pages between live blocks", "Call malloc_trim(0) after a burst."


def _cure_for_other_allocator(case: Case) -> str:
    library = case.trace.properties.get("allocator", "").rpartition("/")[2]
    for name, (variable, value) in _RELEASING.items():
        if library.startswith(name) and value not in (case.setting(variable) or "").split(","):
            return f"Set {variable}={value}."
    return "Work in smaller batches, so that it needs fewer pages at once."


def _is_tuned(case: Case, *tunables: str) -> bool:
    """Each of glibc's tunables can also be set by a variable of its own."""
    return any(
        f"glibc.malloc.{name}=" in (case.setting("GLIBC_TUNABLES") or "")
        or any(case.setting(f"MALLOC_{name.upper()}{ending}") for ending in ("", "_"))
        for name in tunables
    )


def kept_by_gc(case: Case) -> Iterator[Finding]:
    split, least = case.split, case.least(50 * MB, 0.3)
    if not (split and split.heaps["gc"].is_held_free and split.heaps["gc"].held >= least):
        return
    held, command = split.heaps["gc"].held, case.process_command("timeline")
    # What the program had promoted and has let go of is for the rules about leaks and peaks.
    managed = case.trace.counters["heap"] == Heap.MANAGED
    peak = int(metric_at(case.trace, "peak", split.moment.number).bytes[managed].sum())
    budget = held - case.gc_gaps - max(peak - split.heaps["gc"].live, 0)
    if budget >= least:
        yield Finding("gc-budget", budget, *_why_budget_is_large(case), command, heap="managed")


def _why_budget_is_large(case: Case) -> tuple[str, str]:
    evidence = "The GC keeps this much for new objects and garbage."
    if sum(case.trace.gauges(case.view.at.number).get(f"gc.gen{n}", 0) for n in range(3)) <= 1:
        evidence = "These objects were dead at the first GC: garbage, or what the program held until then."
    asked = case.gc_setting("GCgen0size", "Gen0Size")
    if not (asked and asked.value):
        return evidence, f"For less garbage and more GCs, set DOTNET_GCgen0size={SMALL_GEN0} (8 MiB)."
    if asked.value > (small := int(SMALL_GEN0, 16)):
        lower = SMALL_GEN0 if asked.is_variable else small
        return evidence, f"{asked.name} asks for {figures.size(asked.value)}: lower it to {lower} (8 MiB)."
    return evidence, "Allocate less: reuse buffers, above all large ones."
