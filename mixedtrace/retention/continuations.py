"""Finds the async methods that are suspended, and the method that awaits each.

A suspended method lives in a box, which is a Task. Its `m_continuationObject` is the box of its awaiter, or
leads there through a delegate, a list or another Task, such as that of `WhenAll`.
"""

import re

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.fields import Fields
from mixedtrace.retention.graph import ObjectGraph
from mixedtrace.retention.pieces import Numbering, Numbers, gather, joined, positions

_BOX = re.compile(
    r"System\.Runtime\.CompilerServices\.AsyncTaskMethodBuilder<.*?>\.\w*AsyncStateMachineBox<(.*)>"
)
_CONTINUATION = "m_continuationObject"
# For the objects between two boxes that are no Tasks: how their names start, and the field to follow.
_LINKS = (
    ("System.Action", "_target"),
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


def find_awaiters(graph: ObjectGraph, names: list[str], fields: Fields) -> tuple[Numbers, Numbers]:
    """The boxes of unfinished methods, in order, and for each the position of its awaiter, or its own.

    `names` has the name of each type.
    """
    is_box = np.array([bool(method_of_box(name)) for name in names])
    boxes = positions(gather(is_box, graph.type)) if fields and is_box.any() else joined(())

    def leads_on(key: int) -> bool:
        holder, field = key >> 32, fields.name(key >> 32, (key & 0xFFFFFFFF) - 1)
        return field == _CONTINUATION or any(names[holder].startswith(s) and field == f for s, f in _LINKS)

    links = Numbering(leads_on)

    def follow(vertices: Ints) -> Ints:
        """The first continuation of each, or 0."""
        distinct, position = np.unique(vertices, return_inverse=True)
        found = np.zeros(len(distinct), np.int64)
        for source, edge in graph.edges.edges_of(distinct):
            number = links.of(
                graph.type[source].astype(np.int64) << 32 | graph.offset[edge].astype(np.int64) + 1
            )
            is_link = number == links.numbers.get(True, -1)
            holders, first = np.unique(np.searchsorted(distinct, source[is_link]), return_index=True)
            found[holders] = np.where(
                found[holders], found[holders], graph.edges.target[edge[is_link][first]]
            )
        return found[position]

    reached = follow(boxes.astype(np.int64))
    # A finished Task has a plain object in place of a continuation.
    is_pending = ~np.array([name == "System.Object" for name in names])[graph.type[reached]]
    boxes, reached = boxes[is_pending], reached[is_pending]
    for _ in range(_MOST_LINKS):
        going = np.flatnonzero((reached > 0) & ~is_box[graph.type[reached]])
        reached[going] = follow(reached[going])
    position = np.searchsorted(boxes[:-1], reached)
    return boxes, np.where(boxes[position] == reached, position, np.arange(len(boxes))).astype(np.int32)
