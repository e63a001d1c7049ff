"""Drives tests/programs/Grown.cs, and reads a heap graph's tables without the analysis."""

import contextlib
from collections import Counter
from pathlib import Path

import numpy as np

from tests import harness, puppets

FLAVOURS = {
    "workstation": {},
    "server": {"DOTNET_gcServer": 1, "DOTNET_GCHeapCount": 2, "DOTNET_GCDynamicAdaptationMode": 0},
}
_KINDS = (None, "static", "thread-static", "stack", "handle", "pinned", "finalizer", "other")


def grown(launcher=(), runtime=None, **options):
    return puppets.started([*launcher, *harness.program("Grown.cs").command(runtime=runtime)], **options)


def walkers(pid):
    """The copies of a process. They are children of one of its threads, and it has no others."""
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, children.read_text().split())
    return found


def graph_row(trace):
    """The last graph's row of `graphs`."""
    return {name: int(column[-1]) for name, column in trace.table("graphs").columns.items()}


def _latest(trace, name):
    return trace.latest(name, len(trace.moments) - 1)[0]


def _type_names(trace):
    return np.array([trace.strings[name] for name in trace.table("types")["name"]])


def census(trace):
    """The number of objects of each type in the last graph."""
    rows, counts = _latest(trace, "graph_census"), Counter()
    for name, count in zip(_type_names(trace)[rows["type"]].tolist(), rows["count"].tolist(), strict=True):
        counts[name] += count
    return counts


def roots_of(trace, type_name):
    """The kind and the name of each root that refers to an object of that type in the last graph."""
    objects, roots, frames = (
        _latest(trace, "graph_objects"),
        _latest(trace, "graph_roots"),
        trace.table("frames"),
    )
    names = _type_names(trace)
    addresses = objects["address"][(names == type_name)[objects["type"]]]
    found = set()
    for row in np.flatnonzero(np.isin(roots["target"], addresses)):
        frame = roots["frame"][row]
        method = [trace.strings[frames[column][frame]] for column in ("owner", "name")]
        parts = [*method, names[roots["owner"][row]], trace.strings[roots["field"][row]]]
        found.add((_KINDS[roots["kind"][row]], ".".join(filter(None, parts))))
    return sorted(found)
