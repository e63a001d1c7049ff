"""Rules for a process that has run out of memory, or whose GC heap is about to."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.arrays import largest, sum_by
from mixedtrace.query.gcs import Flag, Gcs
from mixedtrace.query.generations import OLDEST
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import holder_command
from mixedtrace.trace import Heap

KINDS = ("out-of-memory", "oom-kill")  # They lead the report.
_FAILURES = ("OutOfMemoryException", "malloc failed", "mmap failed")  # By heap.
_MOST_SITES = 2
_FULL = 0.95
_NEARLY_FULL_HEAP = 0.7  # The GC needs the rest for new objects and for compacting.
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
        heap = case.trace.counters["heap"][counter[row]]
        is_managed, is_thread = heap == Heap.MANAGED, view.profile.stacks.is_thread_stack[counter[row]]
        limit, cure = _limit_met(case, int(rows["heap_limit"][row]), int(rows["address_limit"][row]))
        when = figures.duration(rows["time"][row] / 1e6)
        wanted = figures.size(size) if size else "memory"
        evidence = f"{_FAILURES[heap]}: it could not get {wanted} at {when}{limit}."
        if is_thread:
            evidence = f"A thread with a stack of {wanted} could not start at {when}{limit}."
            limits = "ulimit -v" if rows["address_limit"][row] else "ulimit -u or the cgroup's pids.max"
            cure = f"Start fewer threads, give them smaller stacks, or raise {limits}."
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
        limit, setting = _heap_limit(case, heap_limit)
        return f", under {limit}", f"{less}, or raise {setting}."
    if address_limit:
        return (
            f", under an address-space limit of {figures.size(address_limit)}",
            f"{less}, or raise ulimit -v.",
        )
    return ", which the system refused", "Ask for less at a time, or hold less."


def _heap_limit(case: Case, size: int) -> tuple[str, str]:
    """The limit in words, and what sets it."""
    text, cgroup = f"a GC hard limit of {figures.size(size)}", _last(case, "cgroup.limit")
    if abs(cgroup * _DEFAULT_HEAP_SHARE - size) < size / 100:
        return f"{text}, 75% of its cgroup's {figures.size(cgroup)}", "the cgroup's limit"
    return text, "GCHeapHardLimit"


def near_heap_limit(case: Case) -> Iterator[Finding]:
    """Only what a full GC left counts, since a healthy program fills its heap with garbage."""
    size = case.gauges.get("heap.limit", 0)
    if not size or case.trace.table("failures")["heap_limit"].any():
        return
    whole = case.view.profile.select(heap="managed", at=f"moment:{case.view.at.number}")
    if is_heap_snapshot(case.trace):
        live, when = whole.total, ""
    else:
        gcs = Gcs(whole).listed
        survived = gcs["survived"] * ((gcs["generation"] == OLDEST) & (gcs["flags"] & Flag.BACKGROUND == 0))
        live = int(survived.max(initial=0))
        when = f" at {figures.duration(gcs['time'][survived.argmax()] / 1e6)}" if live else ""
    if live >= size * _NEARLY_FULL_HEAP:
        limit, setting = _heap_limit(case, size)
        yield Finding(
            "limit",
            live,
            f"Live objects took {figures.share(live, size)} of {limit}{when}.",
            f"Hold less or raise {setting}, since more ends in an OutOfMemoryException.",
            holder_command(case.view),
            is_urgent=True,
        )


def killed(case: Case) -> Iterator[Finding]:
    """Unless `run` or `attach` saw the kill, all that a trace can show is that it stops in a full cgroup."""
    rss, usage, limit = (_last(case, name) for name in ("rss", "cgroup.usage", "cgroup.limit"))
    cure, command = "Use less or raise the limit.", case.process_command("timeline")
    if case.trace.properties.get("oom_killed") == "1":
        under = f", under its cgroup's limit of {figures.size(limit)}" if limit else ""
        evidence = f"The kernel killed it for lack of memory{under}. This was its RSS when last recorded."
        yield Finding("oom-kill", rss, evidence, cure if limit else "Use less.", command, is_urgent=True)
        return
    if case.trace.ended or case.trace.write_error or case.trace.cut or case.view.profile.is_up_to_date:
        return
    needed = usage - _last(case, "cgroup.page_cache")
    if limit and rss * 2 >= limit and needed >= limit * _FULL:
        share = figures.share(needed, limit)
        yield Finding(
            "oom-kill",
            rss,
            f"The trace stops with its cgroup at {share} of {figures.size(limit)}. "
            "Unless the process is still running, the kernel probably killed it for lack of memory.",
            cure,
            command,
            is_urgent=True,
        )


def _last(case: Case, gauge: str) -> int:
    return int(case.trace.gauge_series(gauge)[-1])
