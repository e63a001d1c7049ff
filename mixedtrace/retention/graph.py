"""Reads a heap graph into arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import Profile
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.retention.addresses import Addresses
from mixedtrace.retention.digraph import Digraph
from mixedtrace.retention.fields import DEPENDENT
from mixedtrace.retention.parallel import mapped
from mixedtrace.retention.pieces import Column, Numbers, joined, pieces, positions, widened
from mixedtrace.retention.roots import ROOT_KINDS, Root
from mixedtrace.symbols.managed import field_name
from mixedtrace.trace import Table, Trace
from mixedtrace.trace.schema import RootKind

MAX_ROWS = 1 << 28


@dataclass
class ObjectGraph:
    """Vertex 0 stands above all roots. The roots follow it, and then the objects in the order of the file.

    A reference to what is not in the graph leads to vertex 0.
    """

    roots: list[Root]  # The most telling first. The last holds the objects that nothing refers to.
    edges: Digraph
    offset: Column  # For each edge.
    size: Column  # These have an element for each vertex.
    type: Column
    counter: Column  # Empty if the recorder followed no object.
    sampled: Numbers  # The vertices that were sampled,
    estimate: Ints  # and the bytes that each stands for.

    @property
    def first_object(self) -> int:
        return 1 + len(self.roots)


def graph_table(trace: Trace, place: GraphPlace, name: str) -> Table:
    rows, closing_moment = trace.latest(name, place.closing_moment)
    return rows if closing_moment == place.closing_moment else Table({}, 0)


def graph_rows(trace: Trace, place: GraphPlace, name: str) -> Iterator[Table]:
    """For a table that is too large to hold whole."""
    return (rows for rows, _ in trace.batches(name, place.closing_moment, place.closing_moment))


def read_objects(trace: Trace, place: GraphPlace, *names: str) -> list[Column]:
    """These columns of `graph_objects`, each as narrow as its values allow."""
    if not (0 < place.objects < MAX_ROWS and 0 <= place.references < MAX_ROWS):
        raise MixedtraceError(f"the heap graph is empty, or has over {MAX_ROWS:,} objects or references")
    columns: list[Column] = [np.zeros(place.objects, np.int8) for _ in names]
    for part, rows in _counted(trace, place, "graph_objects", place.objects):
        for number, name in enumerate(names):
            columns[number] = widened(columns[number], rows[name])
            columns[number][part] = rows[name]
    return columns


def objects_in_generation(trace: Trace, place: GraphPlace, generation: int) -> Mask:
    """For each row of `graph_objects`."""
    ranges = graph_table(trace, place, "graph_generations")
    if not len(ranges):
        raise MixedtraceError(f"the heap graph in {trace.path} does not say where the generations lie")
    start, size = (ranges[column][ranges["generation"] == generation] for column in ("start", "size"))
    edges = np.sort(np.concatenate((start, start + size)))
    found = np.zeros(place.objects, np.bool_)
    for part, rows in _counted(trace, place, "graph_objects", place.objects):
        found[part] = np.searchsorted(edges, rows["address"], side="right") % 2
    return found


def read_graph(profile: Profile, place: GraphPlace) -> ObjectGraph:
    trace = profile.trace
    address, size, types, degree = read_objects(trace, place, "address", "size", "type", "references")
    if degree.min() < 0 or degree.max() > place.references or degree.sum(dtype=np.int64) != place.references:
        raise trace.corrupt("a heap graph's objects and references do not add up")
    addresses = Addresses(address.astype(np.int64, copy=False))
    del address
    if not addresses.are_distinct:
        raise trace.corrupt("two objects of a heap graph have one address")
    roots, root, rooted = _roots(profile, graph_table(trace, place, "graph_roots"), addresses, types)
    first = 1 + len(roots)

    target, offset = _references(trace, place, addresses, first)
    counter: Column = np.zeros(0, np.int8)
    sampled, estimates = [], [zeros(0)]
    for rows in graph_rows(trace, place, "graph_origins"):
        counter = widened(counter if len(counter) else np.zeros(first + len(size), np.int8), rows["counter"])
        found = addresses.rows(rows["address"], first, 0)
        counter[found], counter[0] = rows["counter"], 0
        is_sample = (found > 0) & (rows["estimate"] > 0)
        sampled.append(found[is_sample])
        estimates.append(rows["estimate"][is_sample])

    dependents = graph_table(trace, place, "graph_dependents")
    key, value = addresses.rows(dependents["key"], first, 0), addresses.rows(dependents["value"], first, 0)
    del addresses
    key, value = key[key > 0], value[key > 0]
    orphans = _unreferenced(first + len(size), (np.arange(first), target, rooted + first, value))
    sources = joined((root + 1, np.full(len(orphans), first - 1), key))
    targets = joined((rooted + first, orphans, value))

    ends = np.zeros(first + len(size) + 1, np.int32)
    ends[first + 1 :] = degree
    order = np.argsort(sources, kind="stable")
    places = np.cumsum(ends, dtype=np.int32)[sources[order] + 1]
    np.add.at(ends[1:], sources, np.int32(1))
    target = np.insert(target, places, targets[order])
    offset = np.insert(offset, places, np.where(sources[order] >= first, DEPENDENT, 0))
    edges = Digraph(np.cumsum(ends, out=ends), target)
    size, types = (np.pad(column, (first, 0)) for column in (size, types))
    return ObjectGraph(roots, edges, offset, size, types, counter, joined(sampled), np.concatenate(estimates))


def _references(trace: Trace, place: GraphPlace, addresses: Addresses, first: int) -> tuple[Numbers, Column]:
    """Their targets, with objects counted from `first`, and their offsets."""
    target = np.empty(place.references, np.int32)

    def find_targets(batch: tuple[slice, Table]) -> tuple[slice, Ints]:
        part, rows = batch
        target[part] = addresses.rows(rows["target"], first, 0)
        return part, rows["offset"].clip(0, MAX_ROWS)

    offset: Column = np.zeros(place.references, np.int8)
    for part, offsets in mapped(find_targets, _counted(trace, place, "graph_references", place.references)):
        offset = widened(offset, offsets)
        offset[part] = offsets
    return target, offset


def _unreferenced(vertices: int, targets: tuple[Column, ...]) -> Numbers:
    found = np.ones(vertices, np.bool_)
    for target in targets:
        for piece in pieces(len(target)):
            found[target[piece].astype(np.int64)] = False
    return positions(found)


def _roots(
    profile: Profile, rows: Table, addresses: Addresses, types: Column
) -> tuple[list[Root], Ints, Numbers]:
    """The distinct roots; then pairs of such a root and its object's row."""
    strings, symbols = profile.trace.strings, profile.symbols
    kind = np.where((rows["kind"] > 0) & (rows["kind"] < len(ROOT_KINDS)), rows["kind"], RootKind.OTHER)
    target = addresses.rows(rows["target"])
    has_name = ((rows["frame"] | rows["field"]) > 0) | (kind == RootKind.FINALIZER)
    holds = np.where(has_name, 0, types[target])
    place = rows["frame"] + rows["owner"] + holds  # A row has at most one of them.
    key = ((place * len(strings) + rows["field"]) * len(ROOT_KINDS) + kind) * 2 + has_name
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    methods = symbols.of_frames(rows["frame"][first])
    owners = symbols.of_types((rows["owner"] + holds)[first])
    found = []
    for row, method, owner in zip(first.tolist(), methods, owners, strict=True):
        type_name = symbols[owner].name[1:-1]
        parts = [symbols[method].name] if rows["frame"][row] else []
        parts += [type_name] if rows["owner"][row] else []
        parts += [field_name(strings[rows["field"][row]])] if rows["field"][row] else []
        found.append(Root(ROOT_KINDS[kind[row]], ".".join(parts), type_name if holds[row] else ""))
    roots = sorted(set(found), key=lambda root: (not root.name, ROOT_KINDS.index(root.kind), root))
    numbers = {root: number for number, root in enumerate(roots)}
    root = np.array([numbers[root] for root in found], np.int64)[inverse]
    return [*roots, Root("unreported", "")], root[target >= 0], target[target >= 0]


def _counted(trace: Trace, place: GraphPlace, name: str, expected: int) -> Iterator[tuple[slice, Table]]:
    done = 0
    for rows in graph_rows(trace, place, name):
        done += len(rows)
        if done > expected:
            break
        yield slice(done - len(rows), done), rows
    if done != expected:
        raise trace.corrupt(f"its table of {name} does not have the {expected:,} rows announced")
