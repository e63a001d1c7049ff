"""One heap graph, with its roots, dominators and shortest paths."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, zeros
from mixedtrace.errors import UsageError
from mixedtrace.query import Profile
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.query.patterns import matcher
from mixedtrace.retention import cache
from mixedtrace.retention.continuations import STATE_MACHINE, method_of_box
from mixedtrace.retention.fields import Fields
from mixedtrace.retention.graph import graph_table, read_graph
from mixedtrace.retention.pieces import Column, gather, members, pieces
from mixedtrace.retention.preorder import Preorder
from mixedtrace.retention.roots import Root
from mixedtrace.retention.trees import build_trees

_KEYWORDS = {"bool": "Boolean", "byte": "Byte", "char": "Char", "double": "Double", "float": "Single"}
_KEYWORDS |= {"int": "Int32", "long": "Int64", "object": "Object", "short": "Int16", "string": "String"}
_NAMESPACES = re.compile(r"(?<![\w.])(?:\w+\.)+(?=\w)")


class Totals(NamedTuple):
    """By group."""

    objects: Ints
    bytes: Ints


class Link(NamedTuple):
    owner: str | Root | None  # A type or a root; None stands above all roots.
    field: str

    @property
    def text(self) -> str:
        if isinstance(self.owner, Root):
            return self.owner.text
        if self.field == STATE_MACHINE and (method := method_of_box(self.owner or "")):
            return f"local of async {method}"
        return ".".join(filter(None, (self.owner or "several roots", self.field)))


class Retention:
    """Arrays have an element for each node of the dominator tree: an object, a root, or 0 above the roots.

    The tree of shortest paths has the same nodes in another order, which are called places.
    """

    def __init__(self, profile: Profile, place: GraphPlace) -> None:
        self.profile, self.graph_place = profile, place
        trace, symbols = profile.trace, profile.symbols
        self.fields = Fields(trace, graph_table(trace, place, "graph_fields"))
        symbol_of_type = symbols.of_types(np.arange(len(trace.table("types"))))
        # Types with one name are one kind. Kind 0 is for what is no object.
        distinct, kind = np.unique(symbol_of_type, return_inverse=True)
        self.names = ["", *(symbols[symbol].name[1:-1] for symbol in distinct)]
        self._type_names: list[str] = [self.names[number + 1] for number in kind]
        # By kind. Arrays, collections and delegates say nothing about who uses them.
        self.is_plumbing = np.array([name.endswith("]") or name.startswith("System.") for name in self.names])
        # A .gcdump file has no namespace for a nested type.
        is_system = np.array([name.startswith("System.") for name in symbols.module_names])
        self.is_plumbing[kind[is_system[trace.table("types")["module"]]] + 1] = True
        # The box of a suspended method is the library's type, but holds that method's locals.
        for number, method in enumerate(map(method_of_box, self.names)):
            if method and not method.startswith("System."):
                self.is_plumbing[number] = False

        path = cache.cache_path(trace, place)
        if not (found := path and cache.load(path)):
            graph = read_graph(profile, place)
            found = graph.roots, build_trees(graph, self._type_names, self.fields)
            del graph
            if path:
                cache.start_storing(path, *found)
        roots, self.trees = found

        trees = self.trees
        self.size = trees.size
        self.dominators = Preorder(trees.dominator, trees.dominated_end)
        self.paths = Preorder(trees.path_parent, trees.path_end)
        self.roots = dict(zip(trees.node_of_vertex[1 : 1 + len(roots)].tolist(), roots, strict=True))
        self.node_of_row = trees.node_of_vertex[1 + len(roots) :]
        self.kind: Column = gather((kind + 1).astype(np.min_scalar_type(len(self.names))), trees.type)
        self.kind[[0, *self.roots]] = 0
        self.is_object: Mask = self.kind > 0

    def kinds(self, nodes: Column) -> Ints:
        return self.kind.take(nodes).astype(np.int64)

    def retained(self, nodes: Column) -> Ints:
        """The bytes that would be freed with each of these nodes."""
        before = self._bytes_before
        return (before.take(self.dominators.end.take(nodes)) - before.take(nodes)).astype(np.int64)

    @property
    def total(self) -> int:
        return int(self._bytes_before[-1])

    @cached_property
    def _bytes_before(self) -> Column:
        is_small = self.size.min() >= 0 and self.size.sum(dtype=np.int64) < 1 << 32
        width: type[np.integer[Any]] = np.uint32 if is_small else np.int64
        running = np.zeros(len(self.size) + 1, width)
        for piece in pieces(len(self.size)):
            running[1:][piece] = np.cumsum(self.size[piece], dtype=running.dtype) + running[piece.start]
        return running

    def outermost(self, chosen: Mask) -> Mask:
        """Those that no other of them dominates, so that their retained sizes can be added up."""
        return chosen & ~self.dominators.below(chosen)

    def retained_by(self, chosen: Mask) -> int:
        return sum(int(self.retained(nodes).sum()) for nodes in members(self.outermost(chosen)))

    def totals(
        self,
        chosen: Mask,
        group_of: Callable[[Ints], Column],
        groups: int,
        bytes_of: Callable[[Ints], Column] | None = None,
    ) -> Totals:
        """Adds up the chosen nodes' sizes, or whatever `bytes_of` gives."""
        found = Totals(zeros(groups), zeros(groups))
        for nodes in members(chosen):
            group = group_of(nodes).astype(np.int64, copy=False)
            np.add.at(found.objects, group, 1)
            np.add.at(found.bytes, group, (bytes_of or self.size.take)(nodes).astype(np.int64, copy=False))
        return found

    def by_kind(self, chosen: Mask) -> Totals:
        return self.totals(chosen, self.kinds, len(self.names))

    @cached_property
    def census(self) -> Totals:
        return self.by_kind(self.is_object)

    def retained_by_kind(self, chosen: Mask) -> Ints:
        found = zeros(len(self.names))
        for nodes, tops in self.dominators.topmost(chosen, self.kind.take):
            tops = nodes[nodes == tops]
            np.add.at(found, self.kinds(tops), self.retained(tops))
        return found

    def link_keys(self, places: Column) -> Ints:
        """For each place, a number for the type and the field that refer to it; negative for a root."""
        return self._keys(
            self.trees.node.take(self.paths.parent.take(places)), self.trees.offset.take(places)
        )

    def dominator_keys(self, nodes: Column) -> Ints:
        """Like `link_keys`, for each node's dominator. It has a field only if it is next on the path."""
        above, place = self.dominators.parent.take(nodes), self.trees.place.take(nodes)
        is_next = self.trees.place.take(above) == self.paths.parent.take(place)
        return self._keys(above, self.trees.offset.take(place) * is_next)

    def _keys(self, holders: Column, offsets: Column) -> Ints:
        keys = self.trees.type.take(holders).astype(np.int64) << 32 | offsets.astype(np.int64) + 1
        return np.where(self.is_object.take(holders), keys, ~holders)

    def link(self, key: int) -> Link:
        if key < 0:
            return Link(self.roots.get(~key), "")
        return Link(self._type_names[key >> 32], self.fields.name(key >> 32, (key & 0xFFFFFFFF) - 1))

    def kinds_matching(self, pattern: str) -> list[int]:
        """A whole name picks only itself, with or without its namespaces; anything else is a pattern."""
        names = {kind: self.names[kind] for kind in np.flatnonzero(self.census.objects).tolist()}
        text = pattern[1:-1] if pattern.startswith("[") and pattern.endswith("]") else pattern
        whole = re.sub(r"\w+", lambda w: f"System.{_KEYWORDS[w[0]]}" if w[0] in _KEYWORDS else w[0], text)
        whole = re.sub(r",\s*(?=\w)", ", ", whole).replace("+", ".")
        short = _NAMESPACES.sub("", whole) if "." not in text else None
        for matches in (
            lambda name: name in (text, whole),
            lambda name: name.endswith(f".{whole}") or _NAMESPACES.sub("", name) == short,
            matcher([text]),
        ):
            if found := [kind for kind, name in names.items() if matches(name)]:
                return found
        raise UsageError(f"no live object has a type that matches {pattern!r}; leave TYPE out to list them")
