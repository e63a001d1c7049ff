"""Rules for the process as a whole: the memory that no stack owns."""

from collections.abc import Iterator

from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.resident import Gap
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.holding import CONTENTS, held_by
from mixedtrace.reports.holder_advice import attach_command, holder_command

_WHY_UNSEEN = {
    Gap.ATTACHED: ("are older than the attach", "To see who allocates them, start it with mixedtrace run."),
    Gap.PAUSED: ("were allocated in a pause", "To see who allocates them, record without the pause."),
    Gap.MEMORY_CAP: ("came after the recorder was full", "Raise --max-memory, or use --sample."),
    Gap.NOT_LOADED: ("were not recorded, as the library was not loaded for that", "Find out why."),
    Gap.UNKNOWN: ("were not seen, though the runtime counts them", "A heap graph shows what holds them."),
}


def unseen(case: Case) -> Iterator[Finding]:
    if not (split := case.split):
        return
    has_own_figure = {"gc": split.audit is not None, "malloc": "malloc.in_use" in split.gauges}
    for name, heap in (("gc", "managed"), ("malloc", "native")):
        part = split.heaps[name]
        size = part.unseen + part.held * (not part.is_held_free)
        if part.gap and size >= case.least():
            reason, cure = _WHY_UNSEEN[part.gap]
            if heap == "native" and is_heap_snapshot(case.trace):
                reason, cure = "have no stacks in a snapshot", "An attach shows who allocates more of them."
            holder = next(iter(case.holders), None) if heap == "managed" else None
            evidence = f"These {CONTENTS[heap]} {reason}."
            if holder:
                evidence += (
                    f" The heap's largest part is {figures.size(holder['retained'])}{held_by(holder)}."
                )
                if part.gap == Gap.ATTACHED:  # A restart would destroy the evidence.
                    cure = "A longer attach shows more of the lines that add to it."
            if not has_own_figure[name] or size > part.unseen:
                evidence = f"This is free space, or {CONTENTS[heap]} that {reason}."
            command = _to_see_more(case, heap, part.gap)
            yield Finding(
                "unseen", size, evidence, cure, command, heap=heap, holder=holder["name"] if holder else None
            )


def _to_see_more(case: Case, heap: str, gap: Gap) -> str:
    if gap == Gap.NOT_LOADED:
        return "mixedtrace doctor"
    if heap == "managed":
        return holder_command(case.view)
    return attach_command(case.trace) if is_heap_snapshot(case.trace) else case.process_command("rss")


def unexplained(case: Case) -> Iterator[Finding]:
    size = case.split.parts["unexplained"] if case.split else 0
    if size >= case.least() and (size >= case.least(16 * MB, 0.15) or "unexplained" in case.growing_parts):
        growth = growth_of(case, "unexplained")
        yield Finding(
            "unexplained",
            size,
            f"This was mapped by a raw system call, or before the recording began{growth}.",
            "Look for a library with an allocator of its own.",
            case.process_command("rss", "--by=mapping"),
        )


def tracer(case: Case) -> Iterator[Finding]:
    size = case.split.parts["tracer"] if case.split else 0
    if size >= case.least(100 * MB, 0.5) and case.trace.properties.get("sample") == "0":
        evidence = "This much of RSS is mixedtrace's own, for counting every allocation."
        yield Finding(
            "tracer", size, evidence, "Record with --sample.", case.process_command("rss"), is_benign=True
        )


def growth_of(case: Case, part: str) -> str:
    rise = case.growing_parts.get(part)
    return f", and keeps growing by {figures.size(round(rise.rate))}/s" if rise else ""
