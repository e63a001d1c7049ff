"""One heap graph, with its roots, shortest paths and dominators."""

import re
from functools import cached_property

import numpy as np

from mixedtrace.arrays import Ints, distinct, sum_by, zeros
from mixedtrace.errors import UsageError
from mixedtrace.query import Profile
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.query.patterns import matcher
from mixedtrace.retention.graph import DEPENDENT, Edges, GraphReader, Numbers, Root
from mixedtrace.retention.trees import build_trees
from mixedtrace.symbols.managed import field_name

# Garbage that awaits its finalizer refers to live objects too, so it explains only what nothing else does.
_TIERS = range(1, 4)
_TIER_OF_KIND = {"finalizer": 2, "unreported": 3}
_KEYWORDS = {"bool": "Boolean", "byte": "Byte", "char": "Char", "double": "Double", "float": "Single"}
_KEYWORDS |= {"int": "Int32", "long": "Int64", "object": "Object", "short": "Int16", "string": "String"}
_NAMESPACES = re.compile(r"(?<![\w.])(?:\w+\.)+(?=\w)")


class Retention:
    """Arrays have an element for each node: an object, a root, or one of the few that join the roots."""

    def __init__(self, profile: Profile, place: GraphPlace) -> None:
        self.profile = profile
        reader = GraphReader(profile, place)
        edges, (roots, root, rooted) = reader.edges(), reader.roots()
        roots.append(Root("unreported", ""))
        first = _TIERS.stop + len(roots)
        _join_roots(edges, len(reader.size), roots, root, rooted)
        size, types, self._fields = reader.size, reader.type, reader.fields()
        counter, sampled, estimate = reader.origins()
        del reader
        trees = build_trees(first + len(size), edges, _TIERS, first - 1)

        self.size: Ints = np.concatenate((zeros(first), size))[trees.vertex]
        self.type: Numbers = np.concatenate((np.zeros(first, np.int32), types))[trees.vertex]
        self.counter: Numbers = np.concatenate((np.zeros(first, np.int32), counter))[trees.vertex]
        self.estimate: Ints | None = None  # When objects were sampled: the bytes that each stands for.
        if len(sampled):
            self.estimate = sum_by(sampled + first, estimate, len(self.size))[trees.vertex]
        self.symbol: Numbers = profile.symbols.of_types(self.type.astype(np.int64)).astype(np.int32)
        self.is_object = trees.vertex >= first
        self.symbol[~self.is_object] = 0
        nodes = np.flatnonzero(~self.is_object & (trees.vertex >= _TIERS.stop))
        self.roots = {int(node): roots[trees.vertex[node] - _TIERS.stop] for node in nodes}
        self.offset = trees.offset
        # A node's parent is the step before it on a shortest path, and the closest node on all its paths.
        self.paths, self.dominators = trees.paths, trees.dominators

    @cached_property
    def retained(self) -> Ints:
        """The bytes that would be freed with each node."""
        return self.dominators.sums(self.size)

    def outermost(self, nodes: Ints, kind: Ints | int = 0) -> Ints:
        """Those that no other of their kind dominates, so that their retained sizes can be added up."""
        found: Ints = nodes[self.dominators.topmost(nodes, kind) == nodes]
        return found

    def type_name(self, symbol: int) -> str:
        return self.profile.symbols[symbol].name[1:-1]

    def field(self, holder: int, offset: int) -> str:
        """Of a row of `types`. Empty for an array, and the struct's name for a reference inside a struct."""
        if offset == DEPENDENT:
            return "<dependent handle>"
        rows = np.flatnonzero((self._fields["type"] == holder) & (self._fields["offset"] <= offset))
        if not rows.size:
            return ""
        row = rows[np.argmax(self._fields["offset"][rows])]
        return field_name(self.profile.trace.strings[self._fields["name"][row]])

    def types_matching(self, pattern: str) -> list[int]:
        """A whole name picks only itself, with or without its namespaces; anything else is a pattern."""
        present = distinct(self.symbol.astype(np.int64), len(self.profile.symbols))[1:].tolist()
        names = {symbol: self.type_name(symbol) for symbol in present}
        text = pattern[1:-1] if pattern.startswith("[") and pattern.endswith("]") else pattern
        whole = re.sub(r"\w+", lambda w: f"System.{_KEYWORDS[w[0]]}" if w[0] in _KEYWORDS else w[0], text)
        whole = re.sub(r",\s*(?=\w)", ", ", whole).replace("+", ".")
        short = _NAMESPACES.sub("", whole) if "." not in text else None
        for matches in (
            lambda name: name in (text, whole),
            lambda name: name.endswith(f".{whole}") or _NAMESPACES.sub("", name) == short,
            matcher([text]),
        ):
            if found := [symbol for symbol, name in names.items() if matches(name)]:
                return found
        raise UsageError(f"no live object has a type that matches {pattern!r}; leave TYPE out to list them")


def _join_roots(edges: Edges, objects: int, roots: list[Root], root: Ints, rooted: Numbers) -> None:
    """Puts the tiers and the roots before the objects. The last root takes what nothing refers to."""
    first = _TIERS.stop + len(roots)
    is_orphan = np.ones(objects, np.bool_)
    is_orphan[edges.target] = is_orphan[rooted] = False
    orphans = np.flatnonzero(is_orphan)
    tiers = [0] * len(_TIERS) + [_TIER_OF_KIND.get(root.kind, _TIERS.start) for root in roots]
    sources = (np.array(tiers), root + _TIERS.stop, np.full(len(orphans), first - 1), edges.source + first)
    targets = (np.arange(1, first), rooted + first, orphans + first, edges.target + first)
    edges.source, edges.target = (np.concatenate(parts, dtype=np.int32) for parts in (sources, targets))
    edges.offset = np.concatenate((np.zeros(len(edges.source) - len(edges.offset), np.int32), edges.offset))
