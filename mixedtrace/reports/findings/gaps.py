"""The rule for free space between live objects: who pins them, or why else the GC has not closed it."""

from collections.abc import Iterator

from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import holder_command

_REGION = 4 << 20  # The most that one pin holds, as a rule.
_LEAST_PINS = 20  # The runtime has a few of its own, which hold nothing.
_QUICK_GRAPH = 5_000_000  # Objects. Only their addresses and sizes are read.
_PIN_CURE = (
    "Allocate buffers that stay pinned with GC.AllocateArray(size, pinned: true), or unpin them sooner."
)
# Any other mode closes the gaps too, but returns their pages only by degrees.
_COMPACTING_CURE = (
    "After a burst, call GC.Collect with compacting: true, and from .NET 7 with GCCollectionMode.Aggressive."
)


def between_objects(case: Case) -> Iterator[Finding]:
    if not (split := case.split) or not split.heaps["gc"].is_held_free:
        return
    gaps, large_gaps = split.held_by_gc.gaps, split.held_by_gc.large_gaps
    if gaps >= case.least(16 * MB, 0.15) and (pinned := _held_by_pins(case, gaps - large_gaps)):
        yield pinned
        gaps -= pinned.size
    if gaps < case.least(50 * MB, 0.3):
        return
    if large_gaps * 2 >= gaps:
        evidence = "The last GC left this much free between large objects, since it does not compact the LOH."
        cure = (
            "Reuse large buffers, or set GCSettings.LargeObjectHeapCompactionMode to CompactOnce before a GC."
        )
    else:
        evidence = (
            "The last GC left this much free between live objects: it did not compact, or some are pinned."
        )
        cure = _COMPACTING_CURE
    yield Finding("gc-gaps", gaps, evidence, cure, case.process_command("types"), heap="managed")


def _held_by_pins(case: Case, small_gaps: int) -> Finding | None:
    """A graph tells which gaps border on pins. Without one, there must be enough pins to hold them."""
    gauges, place = case.gauges, case.graph_place
    site = None
    if place and (place.objects <= _QUICK_GRAPH or case.has_only_holders):
        from mixedtrace.retention.pins import find_pins

        pins, size, by_counter = find_pins(case.trace, place)
        size, verb = min(size, small_gaps), "hold"
        if by_counter.sum() * 2 >= size:
            site = case.largest_site(by_counter * case.view.mask)
    else:
        pins = max(gauges.get("handles.pinned", 0), gauges.get("heap.pinned", 0))
        size, verb = min(pins * _REGION, small_gaps) * (pins >= _LEAST_PINS), "can hold"
    if size < case.least(16 * MB, 0.15):
        return None
    pinned_by = case.largest_site(case.view.column("pinned-handles"), least=pins // 2)
    return Finding(
        "pins",
        size,
        f"The GC cannot move {figures.count(pins)} pinned objects, which {verb} this much of gaps.",
        _PIN_CURE,
        case.tree_command(None, "managed", "pinned-handles") if pinned_by else holder_command(case.view),
        heap="managed",
        site=site or pinned_by,
    )
