"""`why`: what keeps the objects of a type alive, what they keep alive, and who allocated them."""

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.errors import UsageError
from mixedtrace.query import View
from mixedtrace.query.graphs import GraphPlace, find_graph
from mixedtrace.reports.common import Document, describe
from mixedtrace.reports.stacks import describe_frames
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.paths import Paths
from mixedtrace.retention.room import room_for

_BYTES_PER_OBJECT = 200
_SHARED = ("trace", "process", "at", "since", "net_change", "filters", "ended", "warnings")


def build(view: View, pattern: str | None, top: int) -> Document:
    if view.is_change:
        raise UsageError("objects are told apart by snapshots, not by times; give --since a snapshot")
    place = find_graph(view)
    with room_for(place, _BYTES_PER_OBJECT * place.objects):
        return _explain(view.select(at=f"moment:{place.moment.number}"), place, pattern, top)


def _explain(view: View, place: GraphPlace, pattern: str | None, top: int) -> Document:
    heap = Retention(view.profile, place)
    symbols = None if pattern is None else heap.types_matching(pattern)
    chosen = heap.is_object if symbols is None else np.isin(heap.symbol, symbols)
    selection = view.selection
    is_filtered = any((view.since, selection.thread, selection.label, selection.focus, selection.ignore))
    targets = np.flatnonzero(chosen & view.mask[heap.counter] if is_filtered else chosen)

    outermost = heap.outermost(targets)
    document: Document = {
        "type": pattern,
        "count": len(targets),
        "bytes": int(heap.size[targets].sum()),
        "retained": int(heap.retained[outermost].sum()),
        "heap": {"count": place.objects, "bytes": int(heap.size.sum())},
        "types": _types(heap, targets, top),
    }
    if symbols is None:
        document |= _roots(heap, outermost, top)
    else:
        document["matched_types"] = len(symbols)
        document |= _paths(heap, targets, outermost, top)
        document["dominators"] = _dominators(heap, outermost, top)
        document["keeps"] = _by_type(heap, np.flatnonzero(heap.dominators.below(outermost)), top)
        document |= _stacks(view, heap, targets, top)
    described: Document = {**describe(view)}
    if is_filtered and heap.estimate is not None:
        described["warnings"].append("Only sampled objects have a known origin, so only they are selected.")
    return {name: described[name] for name in _SHARED} | document


def _totals(heap: Retention, nodes: Ints, group: Ints, groups: int) -> dict[str, Ints]:
    return {"count": np.bincount(group, minlength=groups), "bytes": sum_by(group, heap.size[nodes], groups)}


def _row(columns: dict[str, Ints], number: int) -> Document:
    return {name: int(column[number]) for name, column in columns.items()}


def _by_type(heap: Retention, nodes: Ints, top: int, retained: Ints | None = None) -> list[Document]:
    columns = _totals(heap, nodes, heap.symbol[nodes].astype(np.int64), len(heap.profile.symbols))
    columns |= {} if retained is None else {"retained": retained}
    ranked = largest(columns.get("retained", columns["bytes"]), top).tolist()
    return [{"name": heap.type_name(symbol)} | _row(columns, symbol) for symbol in ranked]


def _types(heap: Retention, targets: Ints, top: int) -> list[Document]:
    tops = heap.outermost(targets, heap.symbol[targets].astype(np.int64))
    retained = sum_by(heap.symbol[tops].astype(np.int64), heap.retained[tops], len(heap.profile.symbols))
    return _by_type(heap, targets, top, retained)


def _roots(heap: Retention, outermost: Ints, top: int) -> Document:
    values = sum_by(outermost, heap.retained[outermost], len(heap.size))
    nodes = np.array(list(heap.roots))
    retained = heap.dominators.sums(values)[nodes]
    rows = [heap.roots[nodes[n]]._asdict() | {"retained": int(retained[n])} for n in largest(retained, top)]
    return {"roots": rows, "held_by_several_roots": int(values.sum() - retained.sum())}


def _paths(heap: Retention, targets: Ints, outermost: Ints, top: int) -> Document:
    paths = Paths(heap, targets)
    columns = _totals(heap, targets, paths.group, paths.size)
    group_of_outermost = paths.group[np.searchsorted(targets, outermost)]
    columns["retained"] = sum_by(group_of_outermost, heap.retained[outermost], paths.size)
    rows = []
    for group in largest(np.maximum(columns["retained"], columns["bytes"]), top).tolist():
        root, first, steps = paths.describe(group)
        rows.append(
            _row(columns, group)
            | {
                "root": root._asdict(),
                "first_allocated_by": _site(heap, first),
                "steps": [s._asdict() for s in steps],
            }
        )
    return {"paths": rows, "path_count": int(np.count_nonzero(columns["count"]))}


def _site(heap: Retention, node: int) -> str | None:
    """The method that allocated the object, which is the best clue to a root without a name."""
    counter = heap.counter[[node]].astype(np.int64)
    return heap.profile.symbols[heap.profile.stacks.sites(counter)[0]].name if counter[0] else None


def _dominators(heap: Retention, outermost: Ints, top: int) -> list[Document]:
    """The closest object or root on all paths. `name` and `root` are null if there is none."""
    holder = heap.dominators.parent[outermost]
    symbols = len(heap.profile.symbols)
    nodes = np.array(list(heap.roots))  # In order.
    position = np.searchsorted(nodes, holder).clip(max=len(nodes) - 1)
    group = np.where(nodes[position] == holder, symbols + position, heap.symbol[holder])
    columns = {
        "count": np.bincount(group),
        "retained": sum_by(group, heap.retained[outermost], symbols + len(nodes)),
    }
    return [
        {
            "name": heap.type_name(number) if 0 < number < symbols else None,
            "root": heap.roots[nodes[number - symbols]]._asdict() if number >= symbols else None,
        }
        | _row(columns, number)
        for number in largest(columns["retained"], top).tolist()
    ]


def _stacks(view: View, heap: Retention, targets: Ints, top: int) -> Document:
    counter, size = heap.counter[targets].astype(np.int64), heap.size[targets]
    weight = size if heap.estimate is None else heap.estimate[targets]
    counters = len(view.mask)
    sizes, counts = (
        sum_by(counter, weight, counters),
        sum_by(counter, weight // np.maximum(size, 1), counters),
    )
    unknown, sizes[0] = int(counts[0]), 0
    tree = view.tree(values=sizes)
    counts = tree.own_of(counts)
    rows = [
        {"bytes": int(tree.own[row]), "count": int(counts[row]), "frames": describe_frames(tree, row)}
        for row in largest(tree.own, top).tolist()
    ]
    return {"stacks": rows, "stacks_sampled": view.sampled, "without_stack": 0 if view.sampled else unknown}
