"""Finds the core library's methods that are only the way to allocate, as `new` and `box` are."""

import numpy as np

from mixedtrace.arrays import Mask, distinct
from mixedtrace.trace import Trace

# By type: how the methods' names start. A name in angle brackets is that of a local function's method.
_HELPERS = {
    "System.RuntimeTypeHandle": ("InternalAlloc", "<InternalAlloc"),
    "System.Runtime.CompilerServices.CastHelpers": ("Box",),
    "System.Runtime.CompilerServices.RuntimeHelpers": ("Box", "AllocateUninitializedClone"),
    "System.Runtime.CompilerServices.AsyncHelpers": ("AllocContinuation",),
    "System.RuntimeType": ("Box",),
    "System.RuntimeType.BoxCache": ("Box",),
    "System.RuntimeType.ActivatorCache": ("CreateUninitializedObject",),
    "System.RuntimeType.CreateUninitializedCache": ("CreateUninitializedObject",),
    "System.String": ("FastAllocateString",),
    "System.Array": ("InternalCreate", "<InternalCreate", "CreateInstanceMDArray", "Ctor"),
    "System.GC": ("AllocateNewArray", "<AllocateNewArray", "<AllocateUninitializedArray"),
}


def allocation_helpers(trace: Trace) -> Mask:
    """For each frame, whether it is one."""
    frames, strings = trace.table("frames"), trace.strings
    found = np.zeros(len(frames), np.bool_)
    for owner, starts in _HELPERS.items():
        rows = np.flatnonzero(np.isin(frames["owner"], strings.numbers(owner)))
        names = frames["name"][rows]
        helpers = [
            name for name in distinct(names, len(strings)).tolist() if strings[name].startswith(starts)
        ]
        found[rows] = np.isin(names, np.array(helpers, np.int64), kind="table")
    return found
