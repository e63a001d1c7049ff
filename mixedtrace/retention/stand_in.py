"""Gives a heap snapshot something to show in place of allocation stacks: its dominator tree."""

from functools import partial

import numpy as np

from mixedtrace.arrays import Ints, zeros
from mixedtrace.query import Profile
from mixedtrace.query.graphs import GraphPlace, graph_moments, is_heap_snapshot
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.folding import Folding
from mixedtrace.retention.pieces import Numbering, Numbers, members
from mixedtrace.retention.room import room_for
from mixedtrace.trace import FrameKind, Trace
from mixedtrace.trace.opening import in_memory
from mixedtrace.trace.writer import write_trace

_COPIED = (
    "dependency_files",
    "properties",
    "notices",
    "modules",
    "types",
    "gauges",
    "mappings",
    "census",
    "moments",
)
_NOTICE = (
    "A snapshot has no allocation stacks, so each frame is a root or a field that dominates what follows it."
)
_Tables = dict[str, dict[str, Ints]]


def with_stacks(profile: Profile) -> Profile:
    """A recording has its own."""
    return with_dominators_as_stacks(profile) if is_heap_snapshot(profile.trace) else profile


def with_dominators_as_stacks(profile: Profile, place: GraphPlace | None = None) -> Profile:
    """By default, those of the last graph."""
    trace = profile.trace
    if not (places := graph_moments(trace)):
        return profile
    strings = [trace.strings.raw(number) for number in range(1, len(trace.strings))]
    place = place or places[-1]
    with room_for(place):
        tables = _stacks(Retention(profile, place), strings)
    for name in _COPIED:
        table = trace.table(name)
        tables[name] = {
            column: values[name in ("modules", "types") :] for column, values in table.columns.items()
        }
    notices = trace.table("notices")
    strings.append(_NOTICE.encode())
    tables["notices"] = {column: np.append(notices[column], len(strings)) for column in ("code", "text")}
    present = {name: columns for name, columns in tables.items() if columns}
    return Profile(
        Trace(trace.path, descriptor=in_memory(partial(write_trace, strings=strings, tables=present))),
        mine=profile.mine,
    )


def _stacks(heap: Retention, strings: list[bytes]) -> _Tables:
    """Adds the frames' names to `strings`."""
    module_of_type = heap.profile.trace.table("types")["module"]
    frames = Numbering(lambda key: (heap.link(key).text, int(module_of_type[max(key, 0) >> 32])))

    def frame_of(nodes: Ints) -> Numbers:
        """A root gets none: it is named by the frame of what it holds."""
        return np.where(heap.is_object[nodes], frames.of(heap.dominator_keys(nodes)) + 1, np.int32(0))

    folding = Folding(heap, heap.dominators, np.ones_like(heap.is_object), lambda nodes: nodes, frame_of)
    has_frame = folding.row_step > 0
    node_of_row = np.cumsum(has_frame) * has_frame
    caller = node_of_row[folding.row_parent[has_frame]]

    counters, counter = Numbering(int), np.zeros_like(folding.row)
    for nodes in members(heap.is_object):
        counter[nodes] = counters.of(node_of_row[folding.row[nodes]] << 32 | heap.trees.type[nodes])
    keys = np.array(list(counters.numbers))
    count, size = heap.totals(heap.is_object, counter.take, len(keys))
    live = {"counter": np.arange(1, len(keys) + 1), "count": count, "bytes": size}

    names = np.arange(len(frames.numbers)) + len(strings) + 1
    strings += (text.encode() for text, _ in frames.numbers)
    modules = np.array([module for _, module in frames.numbers])
    return {
        "frames": {"kind": np.full(len(names), FrameKind.HOLDER), "name": names, "module": modules},
        "nodes": {
            "parent_distance": np.arange(1, len(caller) + 1) - caller,
            "frame": folding.row_step[has_frame],
        },
        "contexts": {"thread": zeros(1)},
        "counters": {"node": keys >> 32, "detail": keys & 0xFFFFFFFF, "context": np.ones_like(keys)},
        "allocated": live,
        "confirmed": live,
    }
