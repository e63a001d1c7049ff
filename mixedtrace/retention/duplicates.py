"""Finds strings and arrays with equal contents, by the field that holds them."""

from functools import partial
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest, sum_by, zeros
from mixedtrace.errors import MixedtraceError
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.graph import graph_rows
from mixedtrace.retention.parallel import mapped
from mixedtrace.retention.pieces import Numbering, Numbers, joined, pieces

_MOST_PLUMBING = 8  # Steps through collections, on the way up to a field of the program's own.
_MIXER = np.int64(-0x61C8864680B583EB)


class DuplicateRow(TypedDict):
    name: str  # The field or the root.
    type: str
    count: int
    values: int  # How many different contents they have.
    bytes: int
    wasted: int


class Duplicates(TypedDict):
    compared: int
    copies: int  # All but one of each content.
    wasted: int
    fields: list[DuplicateRow]


def find_duplicates(heap: Retention, chosen: Mask, top: int) -> Duplicates:
    """Objects count as equal if their types and their 64-bit hashes are."""
    nodes, content = _hashes(heap, chosen)
    fields = Numbering(lambda key: heap.link(key).text)
    rows = Numbering(int)
    parts = [nodes[piece] for piece in pieces(len(nodes))]
    row = joined(
        rows.of(fields.of(keys).astype(np.int64) << 32 | heap.kinds(part))
        for part, keys in zip(parts, mapped(partial(_holder_keys, heap), parts), strict=True)
    )
    size, groups = heap.size.take(nodes).astype(np.int64), len(rows.numbers)
    counts, sizes = np.bincount(row, minlength=groups), sum_by(row.astype(np.int64), size, groups)

    shared, value = _shared_contents(content)
    row, size = row.take(shared).astype(np.int64), size.take(shared)
    is_copy = np.diff(value, prepend=-1) == 0
    size_of_value = size[~is_copy]
    # Each field keeps one copy of a content, so what two fields have in common is charged to neither.
    pairs = np.sort(row << 32 | value)
    repeated = pairs[1:][pairs[1:] == pairs[:-1]]
    values = counts - np.bincount(repeated >> 32, minlength=groups)
    wasted = sum_by(repeated >> 32, size_of_value.take(repeated & 0xFFFFFFFF), groups)
    names, keys = list(fields.numbers), list(rows.numbers)
    return {
        "compared": len(nodes),
        "copies": len(shared) - len(size_of_value),
        "wasted": int(size.sum() - size_of_value.sum()),
        "fields": [
            {
                "name": names[keys[number] >> 32],
                "type": heap.names[keys[number] & 0xFFFFFFFF],
                "count": int(counts[number]),
                "values": int(values[number]),
                "bytes": int(sizes[number]),
                "wasted": int(wasted[number]),
            }
            for number in largest(wasted, top).tolist()
        ],
    }


def _shared_contents(content: Ints) -> tuple[Ints, Numbers]:
    """The positions of the contents that recur, with equal ones together, and a number for each content."""
    order = np.argsort(content)
    content = content.take(order)
    is_like_last = np.zeros(len(content) + 1, np.bool_)
    is_like_last[1:-1] = content[1:] == content[:-1]
    is_shared = is_like_last[1:] | is_like_last[:-1]
    return order[is_shared], np.cumsum(~is_like_last[:-1][is_shared], dtype=np.int32) - np.int32(1)


def _hashes(heap: Retention, chosen: Mask) -> tuple[Numbers, Ints]:
    trace, nodes, contents = heap.profile.trace, [], [zeros(0)]
    for rows in graph_rows(trace, heap.graph_place, "graph_hashes"):
        if rows["object"].min(initial=0) < 0 or rows["object"].max(initial=0) >= len(heap.node_of_row):
            raise trace.corrupt("a hash belongs to no object of its heap graph")
        found = heap.node_of_row[rows["object"]]
        nodes.append(found[chosen[found]])
        contents.append(rows["hash"][chosen[found]] + heap.kinds(nodes[-1]) * _MIXER)
    if not nodes:
        raise MixedtraceError(
            f"{trace.path} has no hashes of contents; take a graph with `mixedtrace snapshot PID`"
        )
    return joined(nodes), np.concatenate(contents)


def _holder_keys(heap: Retention, nodes: Numbers) -> Ints:
    """The root, or the closest field on each one's path that is not inside a collection."""
    place = own = heap.trees.place.take(nodes)
    for _ in range(_MOST_PLUMBING):
        above = heap.paths.parent.take(place)
        if not (going := heap.is_plumbing[heap.kinds(heap.trees.node.take(above))]).any():
            break
        place = np.where(going, above, place)
    # Deep inside a list, only the field next to the object is the same for all.
    return heap.link_keys(np.where(going, own, place))
