"""What the reader knows about the tables. A table needs an entry here only if it refers to other tables."""

from enum import IntEnum


class Heap(IntEnum):
    MANAGED = 0
    NATIVE = 1
    MAPPED = 2


class FrameKind(IntEnum):
    MANAGED = 1
    NATIVE = 2
    MARKER = 3
    DYNAMIC = 4
    STUB = 5
    HOLDER = 6


class RootKind(IntEnum):
    UNREPORTED = 0  # Not in files: the reader's name for what holds an object that nothing refers to.
    STATIC = 1
    THREAD_STATIC = 2
    STACK = 3
    HANDLE = 4
    PINNED = 5
    FINALIZER = 6
    OTHER = 7


MEASURES = (
    "allocated",
    "temporary",
    "freed",
    "finalized",
    "peak",
    "confirmed",
    "largest_confirmed",
    "own_peak",
    "births",
    "resident",
    "promoted",
    "tenured",
    "freed_gen1",
    "freed_gen2",
    "weak_handles",
    "strong_handles",
    "pinned_handles",
    "dependent_handles",
    "fixed_assemblies",
    "collectible_assemblies",
)

# Their rows are numbered from 1, so the reader puts a row of zeros, "none", before the first.
NUMBERED = ("modules", "frames", "types", "nodes", "contexts", "counters")

_METHOD = {"module": "modules", **dict.fromkeys(("owner", "generated", "name", "arguments"), "strings")}

# Table, then column, then the table whose row numbers it holds. Each is checked as it is decoded.
REFERENCES: dict[str, dict[str, str]] = {
    "properties": {"key": "strings", "value": "strings"},
    "notices": {"code": "strings", "text": "strings"},
    "modules": dict.fromkeys(("path", "build_id", "pdb_id", "pdb_path"), "strings"),
    "dependency_files": {"path": "strings", "text": "strings"},
    "unloads": {"module": "modules"},
    "frames": _METHOD,
    "inlined": {"frame": "frames", "caller": "frames", **_METHOD},
    "types": {"name": "strings", "module": "modules"},
    "nodes": {"frame": "frames"},
    "call_sites": {"site": "frames", "callee": "frames"},
    "contexts": dict.fromkeys(("thread", "label", "process"), "strings"),
    "resumptions": {"node": "nodes", "resumer": "nodes"},
    "counters": {"node": "nodes", "context": "contexts"},
    "moments": {"name": "strings", "kind": "strings"},
    "gauges": {"name": "strings"},
    "mappings": {"part": "strings", "name": "strings"},
    "graph_objects": {"type": "types"},
    "graph_roots": {"frame": "frames", "owner": "types", "field": "strings"},
    "graph_origins": {"counter": "counters"},
    "graph_fields": {"type": "types", "name": "strings"},
    "graph_census": {"type": "types"},
    "graph_threads": {"name": "strings"},
    "census": {"type": "types"},
    "failures": {"counter": "counters"},
    "gcs": {"counter": "counters"},
    "gc_totals": {"counter": "counters"},
    **{measure: {"counter": "counters"} for measure in MEASURES},
}
