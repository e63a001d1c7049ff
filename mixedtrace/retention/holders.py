"""Splits the heap among its holders: the fields and roots at the top of the dominator tree.

An *owner* is a root, or an object of a type that has few instances and retains much, such as a cache or a
service. Each object belongs to the closest owner that dominates it, and to the field that leads there.
"""

from typing import NamedTuple, TypedDict

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.retention.analysis import Link, Retention, Totals
from mixedtrace.retention.paths import PathDocument, Paths
from mixedtrace.retention.pieces import Numbering, Numbers, gather, members, positions
from mixedtrace.retention.roots import Root, RootDocument

_MOST_INSTANCES = 8
_LEAST_SHARE = 0.01
CONTENTS = 3


class TypeRow(TypedDict):
    name: str
    count: int
    bytes: int


class HolderDocument(TypedDict):
    name: str  # The owner and its field, or the root.
    owner: str | None  # A type. If neither this nor `root` is set, several roots reach the objects.
    root: RootDocument | None
    field: str  # Empty if the owner holds them by more than one way.
    type: str  # Of the objects directly under the owner,
    count: int  # and how many they are.
    retained: int
    elements: TypeRow | None  # Of the outermost objects inside its collections: the type that retains most.
    contents: list[TypeRow]  # The largest types.
    path: PathDocument


class Holder(NamedTuple):
    """Means the same in every graph of a program."""

    link: Link
    type: str


def owner_types(heaps: list[Retention], scale: int) -> set[str]:
    """Those that are few in every heap, and retain a fair share of `scale` bytes in one."""
    found, many = set(), set()
    for heap in heaps:
        is_few = heap.census.objects <= _MOST_INSTANCES
        many |= {heap.names[kind] for kind in np.flatnonzero(~is_few)}
        retained = heap.retained_by_kind(gather(is_few & ~heap.is_plumbing, heap.kind) & heap.is_object)
        found |= {heap.names[kind] for kind in np.flatnonzero(retained > scale * _LEAST_SHARE)}
    return found - many


class Holders:
    def __init__(self, heap: Retention, owners: set[str]) -> None:
        self._heap = heap
        self._is_held = gather(_owners(heap, owners), heap.dominators.parent) & heap.is_object
        self.number: Numbers = np.zeros(len(heap.kind), np.int32)  # Of each object's holder.
        links, keys = Numbering(heap.link), Numbering(int)
        for nodes in members(self._is_held):
            link = links.of(heap.dominator_keys(nodes)).astype(np.int64)
            self.number[nodes] = keys.of(link << 32 | heap.kinds(nodes))
        named = list(links.numbers)
        self.holders = [Holder(named[key >> 32], heap.names[key & 0xFFFFFFFF]) for key in keys.numbers]
        closest = heap.dominators.nearest(self._is_held)
        self.number = gather(self.number, closest, closest)

    def retained(self, chosen: Mask) -> Ints:
        """By holder, the bytes of the chosen objects."""
        return self._heap.totals(chosen, self.number.take, len(self.holders)).bytes

    def contents(self, number: int, chosen: Mask) -> list[TypeRow]:
        return type_rows(self._heap, self._heap.by_kind(chosen & (self.number == number)))

    def describe(self, numbers: list[int], chosen: Mask) -> list[HolderDocument]:
        held = [positions(self._is_held & (self.number == number)) for number in numbers]
        heap = self._heap
        is_listed = ~heap.is_plumbing & (heap.census.objects > _MOST_INSTANCES)
        is_element = heap.outermost(gather(is_listed, heap.kind) & chosen)
        rows: list[HolderDocument] = []
        for number, nodes, path in zip(numbers, held, Paths.to_typical(heap, held), strict=True):
            (link, held_type), is_own = self.holders[number], self.number == number
            contents = type_rows(heap, heap.by_kind(chosen & is_own))
            rows.append(
                {
                    "name": link.text,
                    "owner": link.owner if isinstance(link.owner, str) else None,
                    "root": link.owner.document() if isinstance(link.owner, Root) else None,
                    "field": link.field,
                    "type": held_type,
                    "count": len(nodes),
                    "retained": sum(row["bytes"] for row in contents),
                    "elements": self._elements(is_element & is_own),
                    "contents": contents[:CONTENTS],
                    "path": path,
                }
            )
        return rows

    def _elements(self, chosen: Mask) -> TypeRow | None:
        heap = self._heap
        totals = heap.totals(chosen, heap.kinds, len(heap.names), heap.retained)
        return next(iter(type_rows(heap, totals, 1)), None)


def type_rows(heap: Retention, totals: Totals, top: int | None = None) -> list[TypeRow]:
    """The largest first."""
    return [
        {"name": heap.names[kind], "count": int(totals.objects[kind]), "bytes": int(totals.bytes[kind])}
        for kind in largest(totals.bytes, top).tolist()
    ]


def _owners(heap: Retention, types: set[str]) -> Mask:
    """An object of a nested type is a part of the one above it, as a cache's private state is."""
    is_owner: Mask = gather(np.array([name in types for name in heap.names]), heap.kind)
    for node in positions(is_owner).tolist():
        above = heap.names[heap.kind[heap.dominators.parent[node]]]
        is_owner[node] = not (above and heap.names[heap.kind[node]].startswith(f"{above}."))
    return is_owner | ~heap.is_object
