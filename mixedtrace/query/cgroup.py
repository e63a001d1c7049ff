"""What a process's cgroup is charged for."""

from typing import NamedTuple

import numpy as np

from mixedtrace.query.resident import mappings_at
from mixedtrace.trace import Moment, Trace

PARTS = {
    "process": "this process, without files and shared memory",
    "page_cache": "cached files, which the kernel drops when it needs room",
    "shared": "shared memory, and files in a tmpfs",
    "rest": "other processes and the kernel",
}


class CgroupUsage(NamedTuple):
    usage: int
    limit: int  # 0 for none.
    parts: dict[str, int]  # They add up to the usage. Empty in a trace that has no such figures.


def cgroup_at(trace: Trace, moment: Moment) -> CgroupUsage:
    gauges = trace.gauges(moment.number)
    usage = gauges.get("cgroup.usage", 0)
    parts: dict[str, int] = {}
    if usage and "cgroup.process" in gauges:
        # The kernel updates its figures in batches, and a process can have memory from an earlier cgroup.
        for name in ("page_cache", "shared", "process"):
            parts[name] = max(min(gauges.get(f"cgroup.{name}", 0), usage - sum(parts.values())), 0)
        parts["rest"] = usage - sum(parts.values())
    return CgroupUsage(usage, gauges.get("cgroup.limit", 0), {n: parts[n] for n in PARTS if n in parts})


def unmapped_file_traffic(trace: Trace, moment: Moment) -> int:
    """The most page cache that the process can have caused, without what it read by mapping files."""
    gauges, mappings = trace.gauges(moment.number), mappings_at(trace, moment)
    mapped = mappings["size"][np.isin(mappings["part"], trace.strings.numbers("files"))].sum()
    return max(gauges.get("disk.read", 0) - int(mapped), 0) + gauges.get("disk.written", 0)
