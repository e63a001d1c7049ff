"""Rules for the process's cgroup, whose usage is what container tools show."""

from collections.abc import Iterator

from mixedtrace.query.cgroup import cgroup_at, unmapped_file_traffic
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding

_NEARLY_FULL = 0.8


def near_limit(case: Case) -> Iterator[Finding]:
    """A cgroup that is full of page cache is healthy, so that is left out."""
    rss, usage, limit, page_cache, shared, own = (
        case.trace.gauge_series(name)[: case.view.at.number + 1]
        for name in ("rss", *(f"cgroup.{n}" for n in ("usage", "limit", "page_cache", "shared", "process")))
    )
    needed = usage - page_cache
    at = int((own + shared).argmax() if own.any() else rss.argmax())
    # Otherwise it is other processes that fill it.
    takes_half = max(rss[at], own[at] + shared[at]) * 2 >= limit[at]
    if limit[at] and takes_half and needed[at] >= limit[at] * _NEARLY_FULL:
        when = figures.duration(case.trace.moments[at].time / 1e6)
        yield Finding(
            "limit",
            int(rss[at]),
            f"With this RSS at {when}, its cgroup used {figures.share(needed[at], limit[at])} of its "
            f"{figures.size(int(limit[at]))}.",
            "Use less or raise the limit, since the kernel kills a process that needs more.",
            case.process_command("timeline"),
            is_urgent=True,
        )


def page_cache(case: Case) -> Iterator[Finding]:
    """Other processes can share the cgroup, so only as much counts as this one has read and written."""
    cgroup, least = cgroup_at(case.trace, case.view.at), case.least(100 * MB, 1)
    if cgroup.parts.get("page_cache", 0) < least:
        return
    if (size := min(cgroup.parts["page_cache"], unmapped_file_traffic(case.trace, case.view.at))) >= least:
        yield Finding(
            "page-cache",
            size,
            f"This is no leak: of its cgroup's {figures.size(cgroup.usage)}, this much is page cache for "
            "files that it read or wrote, which the kernel drops when it needs room.",
            "To lower the figure, delete files that are done with, or flush them and call posix_fadvise with "
            "POSIX_FADV_DONTNEED.",
            case.process_command("rss"),
            is_benign=True,
        )


def tmpfs(case: Case) -> Iterator[Finding]:
    """Only growth during the run counts, since other processes can share the cgroup."""
    shared = case.trace.gauge_series("cgroup.shared")[1 : case.view.at.number + 1]
    cgroup = cgroup_at(case.trace, case.view.at)
    if not (case.split and cgroup.limit and cgroup.parts):
        return
    mapped = case.split.parts["other_mapped"] + case.split.parts["runtime"]
    size = int(shared[-1] - shared[0]) - mapped
    if size >= max(case.least(100 * MB, 0.5), cgroup.usage // 2):
        yield Finding(
            "tmpfs",
            size,
            "Its cgroup gained this much in a tmpfs such as /dev/shm, which counts towards the limit of "
            f"{figures.size(cgroup.limit)} and which the kernel cannot drop.",
            "Delete those files, or write them to a disk.",
            case.process_command("rss"),
        )
