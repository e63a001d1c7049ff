"""The recorded call tree as the user thinks of it: async methods as one frame, the runtime folded away."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct
from mixedtrace.query.forest import depths, nearest, path_sums
from mixedtrace.symbols import Symbols, fsharp
from mixedtrace.symbols.managed import is_state_machine
from mixedtrace.symbols.modules import Role
from mixedtrace.trace import FrameKind, Trace

MAX_DEPTH = 1 << 17
_FIRST_WITH_RUNTIME_ASYNC = 11
_MAINS = ("<Main>d__", "<<Main>$>d__")
# .NET 11 calls Main and static constructors through these. Earlier versions call them from native code.
_RUNTIME_CALLS = (
    ("System.Environment", "CallEntryPoint"),
    ("System.Runtime.CompilerServices.InitHelpers", "CallClassConstructor"),
)


class Folded(NamedTuple):
    """For each node. The last two are None if the trace has no frames of the runtime's."""

    parent: Ints
    stand_in: Ints | None  # Itself, or for a stub the node above it.
    in_jit: Mask | None


def _past_runtime_calls(trace: Trace) -> Ints:
    """Parents without those methods, so that a program's stacks read the same on every version."""
    frames, names = trace.table("frames"), trace.strings.numbers
    is_caller = np.zeros(len(frames), np.bool_)
    for owner, name in _RUNTIME_CALLS:
        is_caller |= np.isin(frames["owner"], names(owner)) & np.isin(frames["name"], names(name))
    if not is_caller.any():
        return trace.parents.copy()
    return nearest(trace.parents, ~is_caller[trace.table("nodes")["frame"]])[trace.parents]


def with_async_joined(trace: Trace, symbols: Symbols) -> Ints:
    """Parents that make a state machine the sibling of the method that started it, so that the two merge."""
    parent, frame, frames = _past_runtime_calls(trace), trace.table("nodes")["frame"], trace.table("frames")
    if len(parent) > MAX_DEPTH and depths(parent).max() > MAX_DEPTH:
        raise trace.corrupt(f"a stack is more than {MAX_DEPTH} frames deep")

    def join(nodes: Ints, callers: Ints) -> None:
        managed = symbols.is_managed[frame[callers]]
        nodes, callers = nodes[managed], callers[managed]
        same = symbols.of_frames(frame[nodes]) == symbols.of_frames(frame[callers])
        parent[nodes[same]] = parent[callers[same]]

    if _has_runtime_async(trace):
        parent = _without_thunks(trace, parent)
    is_method, names = frames["kind"] == FrameKind.MANAGED, trace.strings.numbers
    is_move_next = is_method & np.isin(frames["name"], names("MoveNext"))
    is_machine = frames_with(trace, "generated", is_state_machine, is_move_next)
    is_machine |= frames_with(trace, "owner", fsharp.is_body, is_move_next)
    is_builder = frames_with(
        trace,
        "owner",
        lambda owner: owner.startswith("System.Runtime.CompilerServices."),
        is_method & np.isin(frames["name"], names("Start") + names("MoveNext")),
    )
    # The compiler's entry point for an async Main only calls it and waits.
    is_entry = is_method & np.isin(frames["name"], names("<Main>"))
    if is_entry.any():
        nodes = np.flatnonzero(is_entry[frame][parent])
        join(nodes, parent[nodes])
    if is_machine.any():
        nodes = np.flatnonzero(is_machine[frame])
        callers = nearest(parent, ~is_builder[frame])[parent[nodes]]
        parent[nodes] = callers  # For when the JIT has inlined the method that starts the machine.
        started = ~is_machine[frame[callers]]  # Otherwise it is recursion.
        join(nodes[started], callers[started])
    # Nothing awaits an async Main, but it has no caller to miss.
    is_resumed = (frames["kind"] == FrameKind.MARKER) & np.isin(frames["name"], names("resumed"))
    if is_resumed.any():
        is_main = frames_with(trace, "generated", lambda name: name.startswith(_MAINS), is_machine)
        is_main |= is_method & np.isin(frames["name"], names("Main") + names("<Main>$"))
        parent[is_main[frame] & is_resumed[frame][parent]] = 0
    return parent


def _has_runtime_async(trace: Trace) -> bool:
    major = trace.properties.get("runtime_version", "").partition(".")[0]
    return major.isdecimal() and len(major) < 5 and int(major) >= _FIRST_WITH_RUNTIME_ASYNC


def _without_thunks(trace: Trace, parent: Ints) -> Ints:
    """With runtime async, a method can be reached through a thunk, which has its name and no IL."""
    frames, frame = trace.table("frames"), trace.table("nodes")["frame"]
    module, token, has_il = (frames[column][frame] for column in ("module", "token", "il_offset"))
    has_thunk = (token > 0) & (token == token[parent]) & (module == module[parent]) & (has_il[parent] == 0)
    # Several in a row are a recursion that has lost its lines.
    is_thunk = np.zeros(len(parent), np.bool_)
    is_thunk[parent[has_thunk]] = True
    return np.where(has_thunk & ~has_thunk[parent] & ~is_thunk, parent[parent], parent)


def with_runtime_folded(trace: Trace, symbols: Symbols, parent: Ints) -> Folded:
    if not symbols.is_runtime.any():
        return Folded(parent, None, None)
    frame = trace.table("nodes")["frame"]
    stand_in = nearest(parent, ~symbols.is_stub[frame])
    parent = stand_in[parent]
    is_runtime = symbols.is_runtime[frame]
    outside = nearest(parent, ~is_runtime)
    in_jit = nearest(parent, (symbols.is_runtime & (symbols.role == Role.JIT))[frame]) > outside

    # A thread that C code started keeps its native frames; one that the runtime started does not.
    starts_threads = symbols.is_runtime | (symbols.role == Role.SYSTEM) & symbols.is_native | symbols.is_host
    foreign = path_sums(parent, ((symbols.is_native | symbols.is_managed) & ~starts_threads)[frame]) > 0
    first_managed = symbols.is_managed[frame] & is_runtime[parent] & ~foreign[parent]
    parent = np.where(is_runtime, outside, parent)
    parent[first_managed] = 0
    return Folded(parent, stand_in, in_jit)


def frames_with(trace: Trace, column: str, test: Callable[[str], bool], among: Mask) -> Mask:
    numbers = trace.table("frames")[column]
    passes = np.zeros(len(trace.strings), np.bool_)
    for number in distinct(numbers[among], len(passes)).tolist():
        passes[number] = test(trace.strings[number])
    found: Mask = passes[numbers] & among
    return found
