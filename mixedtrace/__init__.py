"""A memory tracer for .NET that shows managed and native allocations in one call tree."""

from importlib import import_module
from typing import TYPE_CHECKING

from mixedtrace.errors import MixedtraceError

if TYPE_CHECKING:
    from mixedtrace.control.snapshot import snapshot
    from mixedtrace.control.tracker import Tracker
    from mixedtrace.launch.api import Recording, record
    from mixedtrace.query import Groups, Profile, Selection, Tree, View, load
    from mixedtrace.reports.findings import findings
    from mixedtrace.reports.gc import gc_report
    from mixedtrace.reports.why import HeapGraph

__all__ = [
    "Groups",
    "HeapGraph",
    "MixedtraceError",
    "Profile",
    "Recording",
    "Selection",
    "Tracker",
    "Tree",
    "View",
    "findings",
    "gc_report",
    "load",
    "record",
    "snapshot",
]

# Every command imports this file, so the API is imported only on first use.
_MODULES = {
    "HeapGraph": "mixedtrace.reports.why",
    "findings": "mixedtrace.reports.findings",
    "gc_report": "mixedtrace.reports.gc",
    "snapshot": "mixedtrace.control.snapshot",
    "Tracker": "mixedtrace.control.tracker",
    "Recording": "mixedtrace.launch.api",
    "record": "mixedtrace.launch.api",
    **dict.fromkeys(("Groups", "Profile", "Selection", "Tree", "View", "load"), "mixedtrace.query"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *(name for name in globals() if name.startswith("__"))]
