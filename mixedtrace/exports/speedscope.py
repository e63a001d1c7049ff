"""speedscope's JSON. Events open and close each node once, where samples would repeat the stacks."""

import json
from typing import BinaryIO

import numpy as np

from mixedtrace.arrays import distinct, zeros
from mixedtrace.exports.encoding import beside, digits, slices, text
from mixedtrace.exports.samples import choose_counters, refuse_losses
from mixedtrace.query import View

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def write(view: View, output: BinaryIO, top: int | None = None) -> None:
    metric, values = view.selection.metric, zeros(len(view.values))
    refuse_losses(view, [metric], "speedscope")
    counters = choose_counters(view, [metric], top)
    values[counters] = view.values[counters]
    tree = view.tree(fold=False, values=values)
    used = distinct(tree.symbol[1:], len(tree.symbols))
    frame_of = zeros(len(tree.symbols))
    frame_of[used] = np.arange(len(used))

    position, size = tree.preorder
    opens = 2 * position - tree.depth
    closes = opens + 2 * size - 1
    frame, step, kind = zeros(2 * len(tree)), zeros(2 * len(tree)), np.full(2 * len(tree), ord("O"), np.uint8)
    frame[opens] = frame[closes] = frame_of[tree.symbol]
    step[closes], kind[closes] = tree.own, ord("C")
    frame, at, kind = frame[1:-1], np.cumsum(step[1:-1]), kind[1:-1]  # Without the root.

    name = f"{view.profile.process_name}: {metric}"
    unit = "bytes" if view.unit == "bytes" else "none"
    profile = {"type": "evented", "name": name, "unit": unit, "startValue": 0, "endValue": int(values.sum())}
    document = {
        "$schema": _SCHEMA,
        "name": name,
        "exporter": "mixedtrace",
        "shared": {"frames": [{"name": tree.symbols[number].name} for number in used.tolist()]},
        "profiles": [profile | {"events": []}],
    }
    head, bracket, tail = json.dumps(document, separators=(",", ":")).encode().rpartition(b"[")
    output.write(head + bracket)
    for part in slices(len(frame)):
        events = beside(
            b',{"type":"',
            kind[part, None],
            b'","frame":',
            digits(frame[part]),
            b',"at":',
            digits(at[part]),
            b"}",
        )
        output.write(text(events)[part.start == 0 :])
    output.write(tail + b"\n")
