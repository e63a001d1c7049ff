"""Finds the async methods that are suspended, and the method that awaits each.

A suspended method lives in a box, which is a Task. Its `m_continuationObject` is the box of its awaiter, or
leads there through a delegate, a list or another Task, such as that of `WhenAll`.

The box of a pooling builder, and an async iterator, keep their awaiter in a ManualResetValueTaskSourceCore.
That is a struct, whose own fields have no names here, so the awaiter is known by its type.
"""

import re
from collections.abc import Callable

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.fields import Fields
from mixedtrace.retention.graph import ObjectGraph
from mixedtrace.retention.pieces import Numbering, Numbers, gather, joined, positions

_BOX = re.compile(
    r"System\.Runtime\.CompilerServices\.(?:AsyncTask|PoolingAsyncValueTask)MethodBuilder<.*?>"
    r"\.\w*StateMachineBox<(.*)>"
)
_POOLED = "System.Runtime.CompilerServices.Pooling"
STATE_MACHINE = "StateMachine"  # The field of a box that has the locals.
_CONTINUATION = "m_continuationObject"
_POOLED_SOURCE, _ITERATORS_SOURCE = "_valueTaskSource", "<>v__promiseOfValueOrEnd"
_ITERATORS_AWAITER = "<>u__"  # A number follows.
# For the objects between two boxes that are no Tasks: how their names start, and the field to follow.
_LINKS = (
    ("System.Action", "_target"),
    ("System.Action", "_invocationList"),  # On 32-bit ARM it can be its own target, and wrap another.
    ("System.Collections.Generic.List<System.Object>", "_items"),
    ("System.Object[]", ""),
    ("System.Runtime.CompilerServices.AsyncMethodBuilderCore.ContinuationWrapper", "_continuation"),
    ("System.Threading.Tasks.AwaitTaskContinuation", "m_action"),
    ("System.Threading.Tasks.ContinueWithTaskContinuation", "m_task"),
    ("System.Threading.Tasks.SynchronizationContextAwaitTaskContinuation", "m_action"),
    ("System.Threading.Tasks.TaskSchedulerAwaitTaskContinuation", "m_action"),
)
_MOST_LINKS = 12


def method_of_box(type_name: str) -> str:
    """Empty for any other type."""
    return found[1].replace(".<state machine>", "") if (found := _BOX.fullmatch(type_name)) else ""


class _References:
    def __init__(self, graph: ObjectGraph, names: list[str], fields: Fields) -> None:
        self._graph, self._names, self._fields = graph, names, fields

    def first(
        self,
        vertices: Ints,
        is_wanted: Callable[[str, str], bool],
        target_types: Mask | None = None,
        only_others: bool = False,
    ) -> Ints:
        """What each vertex first refers to by a wanted type and field, or 0."""
        graph = self._graph
        verdicts = Numbering(
            lambda key: is_wanted(
                self._names[key >> 32], self._fields.name(key >> 32, (key & 0xFFFFFFFF) - 1)
            )
        )
        distinct, position = np.unique(vertices, return_inverse=True)
        found = np.zeros(len(distinct), np.int64)
        for source, edge in graph.edges.edges_of(distinct[distinct > 0]):
            keys = graph.type[source].astype(np.int64) << 32 | graph.offset[edge].astype(np.int64) + 1
            is_link, target = verdicts.of(keys) == verdicts.numbers.get(True, -1), graph.edges.target[edge]
            if target_types is not None:
                is_link &= target_types[graph.type[target]]
            if only_others:
                is_link &= target != source
            holders, first = np.unique(np.searchsorted(distinct, source[is_link]), return_index=True)
            found[holders] = np.where(found[holders], found[holders], target[is_link][first])
        return found[position]

    def types(self, is_wanted: Callable[[str], object]) -> Mask:
        return np.array([bool(is_wanted(name)) for name in self._names])


def find_awaiters(graph: ObjectGraph, names: list[str], fields: Fields) -> tuple[Numbers, Numbers]:
    """The boxes of unfinished methods, in order, and for each the position of its awaiter, or its own.

    `names` has the name of each type.
    """
    references = _References(graph, names, fields)
    is_box = references.types(method_of_box)
    if not (fields and is_box.any()):
        return joined(()), joined(())
    boxes = positions(gather(is_box, graph.type))
    iterators = {name for number, name in enumerate(names) if _is_iterator(number, name, fields)}
    is_iterator = references.types(lambda name: (box := _BOX.fullmatch(name)) and box[1] in iterators)
    is_pooled = references.types(lambda name: name.startswith(_POOLED))

    kind = graph.type[boxes]
    reached, is_pending = np.zeros(len(boxes), np.int64), np.zeros(len(boxes), np.bool_)
    for chosen, read in (
        (~(is_iterator | is_pooled), _read_tasks),
        (is_iterator, _read_iterators),
        (is_pooled, _read_pooled),
    ):
        own = chosen[kind]
        reached[own], is_pending[own] = read(references, boxes[own].astype(np.int64))
    boxes, reached = boxes[is_pending], reached[is_pending]
    for _ in range(_MOST_LINKS):
        going = np.flatnonzero((reached > 0) & ~is_box[graph.type[reached]])
        reached[going] = references.first(reached[going], _leads_on, only_others=True)
    position = np.searchsorted(boxes[:-1], reached)
    return boxes, np.where(boxes[position] == reached, position, np.arange(len(boxes))).astype(np.int32)


def _is_iterator(number: int, name: str, fields: Fields) -> bool:
    return "<state machine>" in name and fields.has(number, _ITERATORS_SOURCE)


def _leads_on(holder: str, field: str) -> bool:
    return field == _CONTINUATION or any(holder.startswith(start) and field == own for start, own in _LINKS)


# Each of these three gives the first step from each box towards its awaiter, and whether it is suspended.


def _read_tasks(references: _References, boxes: Ints) -> tuple[Ints, Mask]:
    """A finished Task has a plain object in place of a continuation."""
    is_plain = references.types(lambda name: name == "System.Object")
    return references.first(boxes, _leads_on), references.first(boxes, _leads_on, is_plain) == 0


def _read_iterators(references: _References, boxes: Ints) -> tuple[Ints, Mask]:
    """At a `yield`, an iterator still refers to its last awaiter, but has nothing that it awaits itself."""
    machines = references.first(boxes, lambda _, field: field == STATE_MACHINE)
    awaited = references.first(machines, lambda _, field: field.startswith(_ITERATORS_AWAITER))
    return _awaiters_in_source(references, machines, _ITERATORS_SOURCE), awaited > 0


def _read_pooled(references: _References, boxes: Ints) -> tuple[Ints, Mask]:
    """The state machine refers to its own box, until that is cleared and goes back to the pool."""
    in_use = references.first(boxes, lambda _, field: field == STATE_MACHINE) > 0
    return _awaiters_in_source(references, boxes, _POOLED_SOURCE), in_use


def _awaiters_in_source(references: _References, holders: Ints, source: str) -> Ints:
    is_awaiter = references.types(
        lambda name: method_of_box(name) or name == "System.Action" or name.endswith(".ValueTaskSourceAsTask")
    )
    return references.first(holders, lambda _, field: field == source, is_awaiter)
