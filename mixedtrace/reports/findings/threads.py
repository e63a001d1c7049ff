"""Rules for threads and their stacks."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query.threads import started_by_program, thread_count, thread_names
from mixedtrace.reports import figures
from mixedtrace.reports.common import Blamed
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.process import growth_of

_MANY = 200  # For one site. They cost the kernel memory and time, however little of their stacks they touch.
_MANY_IN_ALL = 400  # The runtime alone can have three for each processor.
_FEW = 24  # So few cannot have grown by enough to tell.
_POOL_NAMES = (".NET TP Worker", ".NET ThreadPool")
_TASK_WAITER = "System.Threading.Tasks.Task.SetOnInvokeMres"
_END_THEM = "End threads that are done, or use the thread pool."


def by_starter(case: Case) -> Iterator[Finding]:
    view = case.view
    counts = view.column("live-count") * started_by_program(view)
    if not counts.any():
        return
    resident, rates = view.column("resident"), np.zeros(len(counts))
    for leak in case.growth.leaks:
        if view.profile.stacks.is_thread_stack[leak.counters[0]]:
            rates[leak.counters[0]] = leak.rate * leak.blocks / max(leak.live, 1)
    groups = view.group("site", counts)
    for group in np.flatnonzero(groups.own(counts) > 0).tolist():
        counters = groups.members(group)
        count, size, rate = int(counts[counters].sum()), int(resident[counters].sum()), rates[counters].sum()
        if rate or count >= _MANY or size >= case.least():
            yield _starter(case, counters, counts, size, float(rate))


def _starter(case: Case, counters: Ints, counts: Ints, size: int, rate: float) -> Finding:
    count, site = int(counts[counters].sum()), case.blame(counters, counts)
    state, cure = "are still running", _END_THEM
    if 0 < thread_count(case.trace, case.view.at) * 2 < count:
        state, cure = "have ended, but were never joined", "Call pthread_join or pthread_detach for each."
    evidence = (
        f"{figures.count(count)} threads that it started {state}" if count > 1 else "It started a thread"
    )
    if rate:
        evidence += f", and {rate:.{0 if rate >= 10 else 1}f} more come each second"
    evidence += (
        f". The stacks reserve {figures.size(int(case.view.values[counters].sum()))} of address space."
    )
    command = case.tree_command(site, "mapped", "live-count")
    return Finding("threads", size, evidence, cure, command, heap="mapped", site=site, counters=counters)


def without_starter(case: Case) -> Iterator[Finding]:
    """The main thread, the thread pool, and threads that are older than an attach or a snapshot."""
    if not case.split:
        return
    whole = case.view.profile.select(heap="mapped", at=f"moment:{case.view.at.number}")
    started, running = started_by_program(whole), thread_count(case.trace, whole.at)
    count = running - int(whole.column("live-count")[started].sum())
    size = max(case.split.parts["stacks"] - int(whole.column("resident")[started].sum()), 0)
    rise = case.growing_parts.get("threads") if count * 2 > running >= _FEW else None
    is_large = size >= case.least(16 * MB, 0.15) or (size >= case.least() and "stacks" in case.growing_parts)
    if not (is_large or rise or count >= _MANY_IN_ALL):
        return
    evidence = "This is in thread stacks"
    if count > 0:
        evidence = f"This is in the stacks of {figures.count(count)} threads"
    evidence += f", and their number keeps growing by {rise.rate:.1f}/s." if rise else ""
    evidence += "" if rise else f"{growth_of(case, 'stacks')}."
    site = None
    cure, in_pool = _END_THEM, int(whole.column("live-count")[whole.profile.stacks.is_pool_thread].sum())
    if names := thread_names(case.trace, whole.at):
        in_pool = max(in_pool, sum(number for name, number in names if name.startswith(_POOL_NAMES)))
    if in_pool * 2 > count > 0:
        evidence += (
            f" {figures.count(in_pool)} are the thread pool's, which adds more while they are blocked."
        )
        cure = "Use await in place of Wait(), Result and Thread.Sleep."
        site = _where_tasks_are_waited_for(case, in_pool)
    elif names:
        evidence += f" {figures.count(names[0][1])} have the name {names[0][0]}."
    yield Finding("stacks", size, evidence, cure, case.process_command("rss"), site=site)


def _where_tasks_are_waited_for(case: Case, threads: int) -> Blamed | None:
    """A thread that blocks on a task has an object of one type for as long as it waits."""
    view, types = case.view, case.trace.table("types")
    wanted = np.flatnonzero(np.isin(types["name"], case.trace.strings.numbers(_TASK_WAITER)))
    counts = view.column("live-count") * (
        view.in_heap("managed") & np.isin(case.trace.counters["detail"], wanted)
    )
    if counts.sum() * 2 < threads:
        return None
    site = case.blame(np.flatnonzero(counts), counts)
    site["what"] = ""
    return site
