"""Turns the names that the F# compiler generates back into what the user wrote."""

import re

import numpy as np

from mixedtrace.arrays import distinct
from mixedtrace.trace import Trace

# A closure, a task or a sequence is a class named after its function and line, such as `load@12` or
# `load@12-1`. An inner function that needs no closure is a method with such a name.
_GENERATED = re.compile(r"@\d{1,9}T?(?:-(\d{1,9}))?")
_CLASS = re.compile(rf"{_GENERATED.pattern}(<.*>)?$")
_STARTUP = re.compile(r"<StartupCode\$[^>]{0,200}>\.\$")
_BODIES = ("MoveNext", "GenerateNext")
_MOST_BUILDER_FRAMES = 3  # Between a task's body and the method that starts it.


def function_name(owner: str, name: str) -> str | None:
    """For the body of a closure, a task or a sequence. Other methods give None."""
    found = _CLASS.search(owner)
    if not found or name not in (*_BODIES, "Invoke"):
        return None
    function = type_name(owner[: found.start()])
    return function if name in _BODIES else f"{function}.{lambda_name(int(found[1] or 0))}"


def task_starters(trace: Trace) -> dict[tuple[int, int], tuple[int, int]]:
    """From the module and class of a task's body to the class and name of the method that starts it.

    The body of a member's task is named after the member alone. Its class shows only where a stack has both.
    """
    frames, strings = trace.table("frames"), trace.strings
    module, owner, name = frames["module"], frames["owner"], frames["name"]
    is_machine = np.isin(name, strings.numbers("MoveNext"))
    bodies = [
        number for number in distinct(owner[is_machine], len(strings)).tolist() if is_body(strings[number])
    ]
    if not bodies:
        return {}
    frame = trace.table("nodes")["frame"]
    nodes = np.flatnonzero((is_machine & np.isin(owner, bodies))[frame])
    machines, callers = frame[nodes], trace.parents[nodes]
    for _ in range(_MOST_BUILDER_FRAMES):
        callers = np.where(module[frame[callers]] == module[machines], callers, trace.parents[callers])
    pairs = np.stack((module[machines], owner[machines], owner[frame[callers]], name[frame[callers]]), axis=1)
    found: dict[tuple[int, int], set[tuple[int, int]]] = {}
    for assembly, body, *starter in np.unique(pairs, axis=0).tolist():
        if f".{strings[starter[1]]}@" in strings[body] and not is_body(strings[starter[0]]):
            found.setdefault((assembly, body), set()).add((starter[0], starter[1]))
    return {body: starters.pop() for body, starters in found.items() if len(starters) == 1}


def is_body(owner: str) -> bool:
    """Whether this class holds a part of some function."""
    return "@" in owner and _CLASS.search(owner) is not None


def lambda_name(ordinal: int) -> str:
    """In any language. The number comes last, so that the pattern `Load.<lambda>` finds them all."""
    return f"<lambda>#{ordinal + 1}" if ordinal else "<lambda>"


def member_name(name: str) -> str:
    return _GENERATED.sub("", name).removesuffix("@")


def type_name(name: str) -> str:
    return _GENERATED.sub(".<closure>", _STARTUP.sub("", name))
