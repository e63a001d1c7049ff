"""Reads a `.gcdump` file into arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints
from mixedtrace.trace.gcdump import MAGIC
from mixedtrace.trace.gcdump.stream import Cursor, Tag, decode_numbers

VERSION, OLDEST_READER = 10, 8
_Numbers = NDArray[np.int32]


class NodeType(NamedTuple):
    name: str
    size: int  # Of the nodes that give none of their own.
    module: str


@dataclass
class Dump:
    """Nodes are objects, roots, groups of roots, and stand-ins for objects that the dump lacks."""

    root: int
    types: list[NodeType]
    type: _Numbers  # These have an element for each node.
    size: _Numbers
    degree: _Numbers
    child: _Numbers  # Those of each node in turn.
    sampling: float = 1  # How many objects there were for each one in the file.
    properties: dict[str, str] = field(default_factory=dict)


def parse(data: bytes) -> Dump:
    """Raises ValueError."""
    cursor = Cursor(data, len(MAGIC))
    name, version, oldest_reader = cursor.begin() or ("", 0, 0)
    if name.rpartition(".")[2] != "GCHeapDump":
        raise ValueError("it holds no heap")
    if version <= OLDEST_READER or oldest_reader > VERSION:
        raise ValueError(f"its format has the version {version}, which is not supported")
    _, _, graph_version = cursor.begin() or ("", 0, 0)
    if graph_version:
        raise ValueError("its types have no names, as in a dump of .NET Native")
    cursor.number("q")  # The total size.
    root = cursor.number("i")
    types = [NodeType(cursor.text(), cursor.number("i"), cursor.text()) for _ in range(cursor.number("i"))]
    dump = Dump(root, types, *_nodes(cursor.array("<i4"), cursor.array("u1"), types))
    if not 0 <= root < len(dump.type):
        raise ValueError("its graph has no root")
    cursor.array("<i8")  # The addresses.
    cursor.skip_if(Tag.BYTE, 1)
    cursor.expect(Tag.END)

    cursor.number("B")  # Whether pointers have 64 bits.
    dump.sampling, _ = cursor.number("f"), cursor.number("f")
    _skip_heap_layouts(cursor)
    cursor.text()  # The collector's log.
    cursor.number("q")  # The time.
    facts = {"host": cursor.text(), "command": cursor.text(), "pid": str(cursor.number("i") or "")}
    dump.properties = {key: value for key, value in facts.items() if value}
    return dump


def _skip_heap_layouts(cursor: Cursor) -> None:
    if cursor.begin():  # JavaScript's, which is empty.
        cursor.expect(Tag.END)
    if cursor.begin():
        cursor.number("q")
        for _ in range(cursor.number("i")):
            if segment := cursor.begin():
                for _ in range(7 if segment[1] else 6):
                    cursor.number("q")
                cursor.expect(Tag.END)
        cursor.expect(Tag.END)


def _nodes(
    positions: _Numbers, records: NDArray[np.uint8], types: list[NodeType]
) -> tuple[_Numbers, _Numbers, _Numbers, _Numbers]:
    """A node's record has its type and a flag, its size if flagged, and its children relative to itself."""
    if not len(positions) or positions.min() < 0 or positions.max() >= len(records):
        raise ValueError("a node lies outside its graph")
    numbers = np.empty(np.count_nonzero(records < 0x80) + 2, np.int32)
    number_at, count = np.full(len(records), -1, np.int32), 0
    for values, starts in decode_numbers(records):
        numbers[count : count + len(values)] = values
        number_at[starts] = np.arange(count, count := count + len(values))
    first = number_at[positions]
    del number_at
    kind, has_size = numbers[first] >> 1, numbers[first] & 1
    if first.min() < 0 or kind.min() < 0 or kind.max() >= len(types):
        raise ValueError("a node has no type")
    size = np.where(has_size, numbers[first + 1], np.array([t.size for t in types], np.int32)[kind]).clip(0)
    first += has_size + 2
    degree = numbers[first - 1]
    ends: Ints = np.cumsum(degree, dtype=np.int64)
    if degree.min() < 0 or ends[-1] > count or (first.astype(np.int64) + degree).max() > count:
        raise ValueError("a node has more children than its graph has room for")
    child = np.repeat((first - (ends - degree)).astype(np.int32), degree)
    child += np.arange(len(child), dtype=np.int32)
    child = numbers[child]
    child += np.repeat(np.arange(len(degree), dtype=np.int32), degree)
    if child.min(initial=0) < 0 or child.max(initial=0) >= len(degree):
        raise ValueError("a node's child does not exist")
    return kind, size, degree, child
