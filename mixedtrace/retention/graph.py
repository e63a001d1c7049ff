"""Reads a heap graph into arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints, Mask
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import Profile
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.symbols.managed import field_name
from mixedtrace.trace import Table

Numbers = NDArray[np.int32]  # Half the size of Ints, which counts with millions of objects.

ROOT_KINDS = ("unreported", "static", "thread-static", "stack", "handle", "pinned", "finalizer", "other")
DEPENDENT = -1  # In place of an offset: a dependent handle keeps the target alive as long as the source.
MAX_ROWS = 1 << 28


class Root(NamedTuple):
    kind: str  # One of ROOT_KINDS.
    name: str  # The field or method, where that is known.
    holds: str = ""  # Otherwise the type of its objects.


@dataclass
class Edges:
    source: Numbers
    target: Numbers
    offset: Numbers


class GraphReader:
    """Objects are numbered in the order of the file."""

    def __init__(self, profile: Profile, place: GraphPlace) -> None:
        self._profile, self._trace, self._place = profile, profile.trace, place
        if not (0 < place.objects < MAX_ROWS and 0 <= place.references < MAX_ROWS):
            raise MixedtraceError(f"the heap graph is empty, or has over {MAX_ROWS:,} objects or references")
        address, self.size = (np.empty(place.objects, np.int64) for _ in range(2))
        self.type, self._degree = (np.empty(place.objects, np.int32) for _ in range(2))
        for part, rows in self._slices("graph_objects", place.objects):
            address[part], self.size[part] = rows["address"], rows["size"]
            self.type[part], self._degree[part] = rows["type"], rows["references"]
        if self._degree.min() < 0 or self._degree.sum(dtype=np.int64) != place.references:
            raise self._trace.corrupt("a heap graph's objects and references do not add up")
        self._by_address = np.argsort(address, kind="stable").astype(np.int32)
        self._addresses = address[self._by_address]

    def edges(self) -> Edges:
        """References to what is not in the graph are left out."""
        source = np.repeat(np.arange(len(self.size), dtype=np.int32), self._degree)
        target, offset = np.empty_like(source), np.empty_like(source)
        for part, rows in self._slices("graph_references", len(source)):
            target[part], offset[part] = self._objects_at(rows["target"]), rows["offset"].clip(0, MAX_ROWS)
        dependents = self._table("graph_dependents")
        source = np.concatenate((source, self._objects_at(dependents["key"])))
        target = np.concatenate((target, self._objects_at(dependents["value"])))
        offset = np.concatenate((offset, np.full(len(dependents), DEPENDENT, np.int32)))
        known: Mask = (source >= 0) & (target >= 0) & (source != target)
        return Edges(source[known], target[known], offset[known])

    def roots(self) -> tuple[list[Root], Ints, Numbers]:
        """The distinct roots, the most telling kinds first; then pairs of such a root and its object."""
        rows = self._table("graph_roots")
        kind = np.where(
            (rows["kind"] > 0) & (rows["kind"] < len(ROOT_KINDS)), rows["kind"], len(ROOT_KINDS) - 1
        )
        target = self._objects_at(rows["target"])
        has_name = ((rows["frame"] | rows["field"]) > 0) | (kind == ROOT_KINDS.index("finalizer"))
        holds = np.where(has_name, 0, self.type[target])
        place = rows["frame"] + rows["owner"] + holds  # A row has at most one of them.
        key = ((place * len(self._trace.strings) + rows["field"]) * len(ROOT_KINDS) + kind) * 2 + has_name
        _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
        symbols = self._profile.symbols
        methods = symbols.of_frames(rows["frame"][first])
        types = symbols.of_types((rows["owner"] + holds)[first])
        found = []
        for row, method, symbol in zip(first.tolist(), methods, types, strict=True):
            type_name = symbols[symbol].name[1:-1]
            parts = [symbols[method].name] if rows["frame"][row] else []
            parts += [type_name] if rows["owner"][row] else []
            parts += [field_name(self._trace.strings[rows["field"][row]])] if rows["field"][row] else []
            found.append(Root(ROOT_KINDS[kind[row]], ".".join(parts), type_name if holds[row] else ""))
        roots = sorted(set(found), key=lambda root: (not root.name, ROOT_KINDS.index(root.kind), root))
        numbers = {root: number for number, root in enumerate(roots)}
        root = np.array([numbers[root] for root in found], np.int64)[inverse]
        return roots, root[target >= 0], target[target >= 0]

    def origins(self) -> tuple[Numbers, Ints, Ints]:
        """Each object's counter, or 0; and the sampled objects, with the bytes that each stands for."""
        counter = np.zeros(len(self.size), np.int32)
        objects, estimates = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for rows, _ in self._trace.batches(
            "graph_origins", self._place.closing_moment, self._place.closing_moment
        ):
            found = self._objects_at(rows["address"])
            counter[found[found >= 0]] = rows["counter"][found >= 0]
            sampled = (found >= 0) & (rows["estimate"] > 0)
            objects.append(found[sampled].astype(np.int64))
            estimates.append(rows["estimate"][sampled])
        return counter, np.concatenate(objects), np.concatenate(estimates)

    def fields(self) -> Table:
        return self._table("graph_fields")

    def _table(self, name: str) -> Table:
        rows, closing_moment = self._trace.latest(name, self._place.closing_moment)
        return rows if closing_moment == self._place.closing_moment else Table({}, 0)

    def _slices(self, name: str, expected: int) -> Iterator[tuple[slice, Table]]:
        done = 0
        for rows, _ in self._trace.batches(name, self._place.closing_moment, self._place.closing_moment):
            done += len(rows)
            if done > expected:
                break
            yield slice(done - len(rows), done), rows
        if done != expected:
            raise self._trace.corrupt(f"its table of {name} does not have the {expected:,} rows announced")

    def _objects_at(self, addresses: Ints) -> Numbers:
        """-1 where no object starts."""
        position = np.searchsorted(self._addresses, addresses).clip(max=len(self._addresses) - 1)
        return np.where(self._addresses[position] == addresses, self._by_address[position], np.int32(-1))
