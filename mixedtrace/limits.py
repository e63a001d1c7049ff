"""How much more memory this process may take."""

import contextlib
import re
import resource
from collections.abc import Iterator
from pathlib import Path

# Where each version of cgroups is mounted, and its names for the limit, the usage and the page cache.
_CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "sys/fs/cgroup/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def free_memory(root: Path = Path("/")) -> Iterator[tuple[int, str]]:
    """For each limit on this process: the bytes that it still allows, and its name."""
    with contextlib.suppress(OSError):
        status = _figures(root / "proc/self/status")
        for kind, used, name in (
            (resource.RLIMIT_AS, "VmSize", "the address-space limit (ulimit -v)"),
            (resource.RLIMIT_DATA, "VmData", "the data limit (ulimit -d)"),
        ):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - status.get(used, 0) * 1024, name
    with contextlib.suppress(OSError, KeyError):
        machine = _figures(root / "proc/meminfo")
        yield (machine["MemAvailable"] + machine["SwapFree"]) * 1024, "this machine's free memory"
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in _CGROUP_FILES:
                yield from _cgroup_room(root, controller, Path(group.lstrip("/")))


def _cgroup_room(root: Path, controller: str, group: Path) -> Iterator[tuple[int, str]]:
    mount, limit, usage, page_cache = _CGROUP_FILES[controller]
    for folder in (root / mount / level for level in (group, *group.parents)):
        with contextlib.suppress(OSError, ValueError):  # A level without a limit says "max".
            room = int((folder / limit).read_text()) - int((folder / usage).read_text())
            figures = _figures(folder / "memory.stat")
            yield room + sum(figures.get(name, 0) for name in page_cache), "the cgroup's memory limit"


def _figures(path: Path) -> dict[str, int]:
    lines = re.findall(r"^(\w+):?\s+(\d+)", path.read_text(errors="replace"), re.MULTILINE)
    return {name: int(value) for name, value in lines}
