"""A heap graph as a `.gcdump` file, for dotnet-gcdump, PerfView and Visual Studio."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.query import View
from mixedtrace.query.graphs import GraphPlace, find_graph, is_filtered
from mixedtrace.retention.digraph import Digraph
from mixedtrace.retention.graph import ObjectGraph, read_graph, read_objects
from mixedtrace.retention.pieces import NEVER, Numbers, joined, pieces
from mixedtrace.retention.room import room_for
from mixedtrace.retention.roots import Root
from mixedtrace.trace.gcdump import MAGIC
from mixedtrace.trace.gcdump.parsing import OLDEST_READER, VERSION, NodeType
from mixedtrace.trace.gcdump.stream import Tag, encode_begin, encode_numbers, encode_text

# Viewers know these names. For each kind of root: its group, and the words before a name.
_LABELS = {
    "static": ("[static vars]", "static var"),
    "thread-static": ("[thread static vars]", "static var"),
    "stack": ("[local vars]", "local var"),
    "handle": ("[strong Handles]", ""),
    "pinned": ("[pinning Handles]", ""),
    "finalizer": ("[finalizer Handles]", ""),
    "other": ("[other roots]", ""),
    "unreported": ("[not reachable from roots]", ""),
}
_UNIX_EPOCH_TICKS = 621_355_968_000_000_000


def write(view: View, output: BinaryIO, top: int | None) -> None:
    if top or is_filtered(view):
        raise UsageError("a .gcdump file holds a whole heap; of the selectors, only --at applies")
    place = find_graph(view)
    with room_for(place):
        parts = [
            MAGIC,
            encode_begin("GCHeapDump", VERSION, OLDEST_READER),
            *_graph(view, place),
            *_facts(view, place),
        ]
    size = sum(map(len, parts))
    if size > NEVER:
        raise MixedtraceError(
            f"the graph's {place.objects:,} objects pass the 2 GiB that a .gcdump file can hold"
        )
    # The end: an empty table of forward references, its position, and the position of that.
    output.writelines((*parts, struct.pack("<iii", 0, size, size + 4)))


def _graph(view: View, place: GraphPlace) -> Iterator[bytes]:
    profile, trace = view.profile, view.profile.trace
    graph = read_graph(profile, place)
    labels, root_edges = _roots(graph)
    first = graph.first_object
    names = [
        profile.symbols[s].name[1:-1] for s in profile.symbols.of_types(np.arange(len(trace.table("types"))))
    ]
    modules = trace.table("modules")["path"][trace.table("types")["module"]]
    # dotnet-gcdump lists a type with the size that is given here, and leaves it out if that is 0.
    usual = np.zeros(len(names), np.int64)
    usual[graph.type[first:]] = graph.size[first:].astype(np.int64).clip(max=NEVER)
    types = [NodeType("UNDEFINED", 0, "")]
    types += map(NodeType, names, usual.tolist(), (trace.strings[path] for path in modules))
    types += (NodeType(label, 0, "") for label in labels)

    # Objects come first, so that their numbers do not depend on the roots.
    records = _Records(np.array([t.size for t in types]))
    objects = Digraph(graph.edges.first[first:], graph.edges.target - np.int32(first))
    records.add(objects, graph.type[first:].astype(np.int32) + 1, graph.size[first:])
    root_types = np.arange(len(types) - len(labels), len(types), dtype=np.int32)
    records.add(root_edges, root_types, np.zeros_like(root_types))

    nodes, total = place.objects + len(labels), int(graph.size.sum(dtype=np.int64))
    yield encode_begin("Graphs.MemoryGraph", 1, 0) + struct.pack("<qii", total, place.objects, len(types))
    yield from (
        encode_text(t.name) + struct.pack("<i", t.size) + encode_text(t.module or None) for t in types
    )
    yield (
        struct.pack("<i", nodes)
        + joined(records.positions).tobytes()
        + struct.pack("<I", records.length & 0xFFFFFFFF)
    )
    yield from records.parts
    del graph, objects
    yield struct.pack("<i", nodes)
    yield np.pad(read_objects(trace, place, "address")[0].astype(np.int64), (0, len(labels))).tobytes()
    yield bytes([Tag.BYTE, _is_64_bit(view), Tag.END])


def _roots(graph: ObjectGraph) -> tuple[list[str], Digraph]:
    """The nodes that follow the objects: one above all, one for each kind of root, and the named roots."""
    objects = graph.edges.vertices - graph.first_object
    numbers: dict[str | Root, int] = {"": 0}
    labels = ["[.NET Roots]"]
    children: list[list[Numbers]] = [[]]

    def node(key: str | Root, label: str, parent: int) -> int:
        if key not in numbers:
            numbers[key] = len(labels)
            children[parent].append(np.array([objects + len(labels)], np.int32))
            labels.append(label)
            children.append([])
        return numbers[key]

    for vertex, root in enumerate(graph.roots, 1):
        group, words = _LABELS[root.kind]
        holder = node(group, group, 0)
        if root.name and words:
            holder = node(root, f"[{words} {root.name}]", holder)
        held = graph.edges.target[graph.edges.first[vertex] : graph.edges.first[vertex + 1]]
        children[holder].append(held - np.int32(graph.first_object))
    targets = [joined(parts) for parts in children]
    return labels, Digraph(np.cumsum([0, *map(len, targets)], dtype=np.int32), joined(targets))


class _Records:
    """For each node: its type with a flag, its size if flagged, and its children relative to itself."""

    def __init__(self, size_of_type: Ints) -> None:
        self._size_of_type = size_of_type
        # Readers take the record at position 0 to mean that a node is missing.
        self.parts, self.length = [bytes(3)], 3
        self.positions: list[Numbers] = []
        self._nodes = 0

    def add(self, edges: Digraph, types: Numbers, sizes: np.ndarray) -> None:
        """Edges with a negative target are left out."""
        for piece in pieces(edges.vertices):
            bounds = edges.first[piece.start : piece.stop + 1]
            target = edges.target[bounds[0] : bounds[-1]]
            source = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))[target >= 0]
            kind, size = types[piece].astype(np.int64), sizes[piece].astype(np.int64).clip(max=NEVER)
            has_size, degree = size != self._size_of_type[kind], np.bincount(source, minlength=len(kind))

            header = 2 + has_size
            starts = np.cumsum(header + degree) - header - degree
            numbers = np.empty(int(header.sum()) + len(source), np.int64)
            numbers[starts], numbers[starts + 1] = kind << 1 | has_size, size
            numbers[starts + header - 1] = degree
            children = np.arange(len(source)) + np.cumsum(header)[source]
            numbers[children] = target[target >= 0] - (self._nodes + source)

            data, lengths = encode_numbers(numbers)
            self.positions.append((self.length + (np.cumsum(lengths) - lengths)[starts]).astype(np.int32))
            self.parts.append(data)
            self.length += len(data)
            self._nodes += len(kind)


def _facts(view: View, place: GraphPlace) -> Iterator[bytes]:
    trace = view.profile.trace
    pid, start = (
        int(text) if (text := trace.properties.get(key, "")).isdecimal() else 0
        for key in ("pid", "start_time")
    )
    ticks = _UNIX_EPOCH_TICKS + 10 * (start + place.moment.time)
    rss = trace.gauges(place.moment.number).get("rss", 0)
    # Nothing was sampled, and there is no layout of a JavaScript or a .NET heap.
    yield struct.pack("<BffBB", _is_64_bit(view), 1, 1, Tag.NULL, Tag.NULL) + encode_text(None)
    yield struct.pack("<q", min(ticks, 4 * _UNIX_EPOCH_TICKS)) + encode_text(trace.properties.get("host"))
    yield encode_text(view.profile.process_name.removesuffix(f" ({pid})"))
    yield struct.pack("<iqqi", pid & NEVER, rss, rss, 0) + bytes([Tag.END, Tag.END])


def _is_64_bit(view: View) -> bool:
    return view.profile.trace.properties.get("cpu") != "arm"
