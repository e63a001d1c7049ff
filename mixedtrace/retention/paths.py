"""Shortest paths from the roots, with each recursive structure folded into one step."""

from collections import Counter
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.analysis import Retention
from mixedtrace.retention.folding import Folding
from mixedtrace.retention.pieces import Numbering, Numbers, gather, members, pieces
from mixedtrace.retention.roots import RootDocument

_MOST_NAMED = 4  # Of the links and other types inside a folded step.


class Step(TypedDict):
    field: str  # By which the step before refers to this one; empty after a root or an array.
    type: str
    repeats: int  # How many objects of the type the path passes in a row.
    links: list[str]  # The fields that lead from one to the next, most used first.
    through: list[str]  # The other types in between.


class PathDocument(TypedDict):
    root: RootDocument
    first_allocated_by: str | None  # The best clue to a root without a name.
    steps: list[Step]


class Paths:
    """Groups the `targets` by the types and fields on their paths."""

    def __init__(self, heap: Retention, targets: Mask) -> None:
        self._heap, trees = heap, heap.trees
        self._targets = np.zeros_like(targets)
        for nodes in members(targets):
            self._targets[trees.place[nodes]] = True
        steps = Numbering(int)

        def step_of(places: Ints) -> Numbers:
            kind, offset = heap.kinds(trees.node[places]), trees.offset[places].astype(np.int64)
            return steps.of(np.where(kind, kind << 32 | offset + 1, -places))

        self._folding = Folding(
            heap, heap.paths, heap.paths.with_ancestors(self._targets), trees.node.take, step_of
        )
        self.groups = len(self._folding.row_parent)

    @classmethod
    def to_typical(cls, heap: Retention, groups: list[Numbers]) -> list[PathDocument]:
        """For each group, the path to the middle one by place and bytes, which most of them share."""
        places, targets = [], np.zeros_like(heap.is_object)
        for nodes in groups:
            ordered = np.sort(gather(heap.trees.place, nodes))
            running = np.cumsum(heap.retained(gather(heap.trees.node, ordered)))
            places.append(int(ordered[np.searchsorted(running, running[-1] // 2)]))
        targets[heap.trees.node[places]] = True
        return list(map(cls(heap, targets)._describe, places))

    def group_of(self, nodes: Ints) -> Numbers:
        return self._folding.row.take(self._heap.trees.place[nodes])

    def of_group(self, group: int) -> PathDocument:
        """The path to the member that is furthest inside a recursive structure."""
        places = self._targets & (self._folding.row == group)
        return self._describe(self._heap.paths.deepest(places))

    def _describe(self, place: int) -> PathDocument:
        heap, node = self._heap, self._heap.trees.node
        path = heap.paths.path(place)
        steps, end = [], len(path)
        while heap.is_object[node[path[end - 1]]]:
            start = int(np.searchsorted(path, self._folding.head[path[end - 1]]))
            steps.append(self._step(path[start:end]))
            end = start
        counter = heap.trees.counter[node[path[end]] :][:1].astype(np.int64)
        site = heap.profile.symbols[heap.profile.stacks.sites(counter)[0]].name if counter.any() else None
        root = heap.roots[int(node[path[end - 1]])]
        return {"root": root.document(), "first_allocated_by": site, "steps": steps[::-1]}

    def _step(self, places: Numbers) -> Step:
        heap = self._heap
        kinds = gather(heap.kind, gather(heap.trees.node, places))
        links: Counter[str] = Counter()
        others: set[int] = set()
        for piece in pieces(len(places) - 1):
            for key, uses in zip(
                *np.unique(heap.link_keys(places[1:][piece]), return_counts=True), strict=True
            ):
                links[heap.link(int(key)).field] += int(uses)
            others.update(np.flatnonzero(np.bincount(kinds[1:][piece])).tolist())
        return {
            "field": heap.link(int(heap.link_keys(places[:1])[0])).field,
            "type": heap.names[kinds[0]],
            "repeats": int(np.count_nonzero(kinds == kinds[0])),
            "links": [name for name, _ in links.most_common(_MOST_NAMED) if name],
            "through": [heap.names[kind] for kind in sorted(others - {kinds[0]})[:_MOST_NAMED]],
        }
