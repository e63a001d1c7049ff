"""The findings: what takes a process's memory or time, most important first. docs/findings.md lists them.

A rule is a function that takes a `Case` and yields a `Finding` for each thing that is not small.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mixedtrace.query import View
from mixedtrace.reports.findings import (
    assemblies,
    cgroup,
    finalizers,
    free_memory,
    gaps,
    gc_cost,
    growing,
    handles,
    holding,
    out_of_memory,
    process,
    runtime,
    threads,
)
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding, FindingDocument

Rule = Callable[[Case], Iterable[Finding]]

# Memory is there to be used, and time is not there to be paused: 5% of a run weighs as much as half of RSS.
_PAUSE_WEIGHT = 10
# These come after all findings about time, unless they are most of the process.
_MAY_BE_INTENDED = ("live", "peak", "growth", "unconfirmed")
_MOST_OF_PROCESS = 0.5

# Memory gets one finding, from the first rule that explains it. So the more telling rules come first.
RULES: tuple[Rule, ...] = (
    out_of_memory.failed,
    out_of_memory.killed,
    out_of_memory.near_heap_limit,
    cgroup.near_limit,
    finalizers.waiting,
    finalizers.undisposed,
    threads.by_starter,
    assemblies.not_unloaded,
    assemblies.piling_up,
    handles.piling_up,
    runtime.code_and_types,
    growing.leaks,
    growing.unjudged,
    holding.duplicates,
    holding.live,
    free_memory.kept_by_malloc,
    gaps.between_objects,
    free_memory.kept_by_gc,
    holding.peaks,
    gc_cost.large_objects,
    gc_cost.promotion,
    gc_cost.induced,
    process.unseen,
    threads.without_starter,
    process.unexplained,
    cgroup.page_cache,
    cgroup.tmpfs,
    process.tracer,
)
# Those that explain a part of RSS for which the heaps' live figures do not account.
RSS_RULES: tuple[Rule, ...] = (
    cgroup.near_limit,
    threads.by_starter,
    assemblies.piling_up,
    handles.piling_up,
    runtime.code_and_types,
    free_memory.kept_by_malloc,
    gaps.between_objects,
    free_memory.kept_by_gc,
    process.unseen,
    threads.without_starter,
    process.unexplained,
    cgroup.page_cache,
    cgroup.tmpfs,
    process.tracer,
)


def findings(view: View) -> list[FindingDocument]:
    """The findings at a view's moment, as `report --json` has them. Its metric makes no difference."""
    return apply_rules(Case(view))


def apply_rules(case: Case, rules: Sequence[Rule] = RULES) -> list[FindingDocument]:
    found: list[Finding] = []
    for rule in rules:
        found += [new for new in rule(case) if not _is_explained(new, found, case)]
    return [one.document() for one in _ranked(found, case)]


def _is_explained(new: Finding, earlier: list[Finding], case: Case) -> bool:
    sites = {(one.heap, one.site["name"]) for one in earlier if one.site and one.size * 2 >= new.size}
    if new.site and (new.heap, new.site["name"]) in sites:
        return True
    # The array of a collection grows by steps, as the objects in it leak.
    if (
        new.kind == "growth"
        and new.holder
        and any((one.kind, one.holder) == ("leak", new.holder) for one in earlier)
    ):
        return True
    if new.counters is None:
        return False
    is_covered = np.zeros(len(case.view.mask), np.bool_)
    for one in earlier:
        if one.counters is not None:
            is_covered[one.counters] = True
    return bool(case.view.values[new.counters[is_covered[new.counters]]].sum() * 2 > new.size)


def _ranked(found: list[Finding], case: Case) -> list[Finding]:
    """Bytes and pauses are compared by their shares of the process and of the run."""
    seconds = max(case.view.at.time / 1e6, 1e-6)
    least_pause = min((one.pause for one in found if one.pause), default=math.inf)
    least_leak = min((one.size for one in found if one.kind == "leak"), default=math.inf)
    unseen = {one.holder: one.size for one in found if one.kind == "unseen" and one.holder}

    def weight(one: Finding) -> float:
        share = max(one.size / case.scale, _PAUSE_WEIGHT * one.pause / seconds)
        # The line that adds to a holder is the best guess at who made its older objects too.
        if one.site and one.holder in unseen:
            return (one.size + unseen[one.holder]) / case.scale
        # Sharing duplicates would only slow a leak down.
        if one.kind == "duplicates":
            return min(share, math.nextafter(least_leak / case.scale, 0))
        if one.kind in _MAY_BE_INTENDED and share < _MOST_OF_PROCESS:
            return min(share, math.nextafter(_PAUSE_WEIGHT * least_pause / seconds, 0))
        return share

    return sorted(
        found,
        key=lambda one: (
            one.kind not in out_of_memory.KINDS,
            not one.is_urgent,
            one.is_benign,
            -weight(one),
            -one.size,
        ),
    )
