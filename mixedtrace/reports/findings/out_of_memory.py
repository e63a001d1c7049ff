"""Rules for a process that has run out of memory."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.arrays import largest, sum_by
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.trace import Heap

KINDS = ("out-of-memory", "oom-kill")  # They lead the report.
_MOST_SITES = 2
_FULL = 0.95
_DEFAULT_HEAP_SHARE = 0.75  # Of a cgroup's limit.


def failed(case: Case) -> Iterator[Finding]:
    """Failures at any time count, since one in a shutdown or after the last snapshot still needs telling."""
    view, rows = case.view, case.trace.table("failures")
    counter = rows["counter"]
    if not len(rows):
        return
    counts = sum_by(counter, rows["count"], len(view.mask)) * view.mask
    groups = view.group("site", counts)
    for group in largest(groups.own(counts), _MOST_SITES).tolist():
        members = groups.members(group)
        own = np.flatnonzero(np.isin(counter, members))
        row = own[rows["size"][own].argmax()]
        size, times = int(rows["size"][row]), int(counts[members].sum())
        is_managed = case.trace.counters["heap"][counter[row]] == Heap.MANAGED
        limit, cure = _limit_met(case, int(rows["heap_limit"][row]), int(rows["address_limit"][row]))
        when = figures.duration(rows["time"][row] / 1e6)
        evidence = (
            f"{'OutOfMemoryException' if is_managed else 'malloc failed'}: it could not get "
            f"{figures.size(size) if size else 'memory'} at {when}{limit}."
        )
        if times > 1:
            evidence += f" It failed {figures.count(times)} times."
        site = case.blame(members, counts)
        if is_managed:
            site["what"] = ""  # The GC does not say of which type the object would have been.
        command = case.process_command("top", "--by=stack", "--metric=peak")
        yield Finding("out-of-memory", size, evidence, cure, command, site=site, is_urgent=True)


def _limit_met(case: Case, heap_limit: int, address_limit: int) -> tuple[str, str]:
    """The end of the evidence, and the cure."""
    less = "Ask for less at a time, hold less"
    if heap_limit:
        text, cgroup = f", under a GC hard limit of {figures.size(heap_limit)}", _last(case, "cgroup.limit")
        if abs(cgroup * _DEFAULT_HEAP_SHARE - heap_limit) < heap_limit / 100:
            return (
                f"{text}, 75% of its cgroup's {figures.size(cgroup)}",
                f"{less}, or raise the cgroup's limit.",
            )
        return text, f"{less}, or raise GCHeapHardLimit."
    if address_limit:
        return (
            f", under an address-space limit of {figures.size(address_limit)}",
            f"{less}, or raise ulimit -v.",
        )
    return ", which the system refused", "Ask for less at a time, or hold less."


def killed(case: Case) -> Iterator[Finding]:
    """The kernel gives no warning, so all that a trace can show is that it stops while the cgroup is full."""
    if case.trace.ended or case.trace.write_error or case.trace.cut or case.view.profile.is_up_to_date:
        return
    rss, usage, limit = (_last(case, name) for name in ("rss", "cgroup.usage", "cgroup.limit"))
    if limit and rss * 2 >= limit and max(usage, rss) >= limit * _FULL:
        share = figures.share(max(usage, rss), limit)
        yield Finding(
            "oom-kill",
            rss,
            f"The trace stops with its cgroup at {share} of {figures.size(limit)}. "
            "Unless the process is still running, the kernel probably killed it for lack of memory.",
            "Use less or raise the limit.",
            case.process_command("timeline"),
            is_urgent=True,
        )


def _last(case: Case, gauge: str) -> int:
    return int(case.trace.gauge_series(gauge)[-1])
