"""How much more memory this process may take, and how often the kernel has killed for lack of it."""

import contextlib
import os
import re
import resource
from collections.abc import Callable, Iterator
from functools import partial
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
    for controller, folder in _cgroups("self", root):
        _, limit_file, usage_file, page_cache = _CGROUP_FILES[controller]
        with contextlib.suppress(OSError, ValueError):  # A level without a limit says "max".
            room = int((folder / limit_file).read_text()) - int((folder / usage_file).read_text())
            figures = _figures(folder / "memory.stat")
            yield room + sum(figures.get(name, 0) for name in page_cache), "the cgroup's memory limit"


def oom_kill_counts(process: int | str, root: Path) -> list[Callable[[], int | None]]:
    """Readers of the counts that would include this process, the narrowest first. None stands for unknown."""
    groups = list(_cgroups(process, root))
    files = [folder / "memory.events" for controller, folder in groups if not controller]
    # Version 1 counts a kill only in the process's own group.
    files += [
        folder / "memory.oom_control" for controller, folder in groups if controller and folder.exists()
    ][:1]
    return [partial(_oom_kills, file) for file in (*files, root / "proc/vmstat")]


def _oom_kills(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return _figures(path).get("oom_kill")
    return None


def _cgroups(process: int | str, root: Path) -> Iterator[tuple[str, Path]]:
    """The controller and the folder of a process's memory cgroup, and of each one above it."""
    with contextlib.suppress(OSError):
        for line in os.fsdecode((root / f"proc/{process}/cgroup").read_bytes()).split("\n")[:-1]:
            _, controller, path = line.split(":", 2)
            if controller in _CGROUP_FILES:
                group = Path(path.lstrip("/"))
                for level in (group, *group.parents):
                    yield controller, root / _CGROUP_FILES[controller][0] / level


def _figures(path: Path) -> dict[str, int]:
    lines = re.findall(r"^(\w+):?\s+(\d+)", path.read_text(errors="replace"), re.MULTILINE)
    return {name: int(value) for name, value in lines}
