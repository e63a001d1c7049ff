"""Long lists of whole numbers, as compact text. assets/packing.js reads them."""

import zlib
from base64 import b64encode

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.page.data import Changes, Packed
from mixedtrace.trace import varints

_AT_ONCE = 1 << 16  # Encoding takes many times the memory of its input.


def pack(numbers: Ints) -> Packed:
    """Zigzag varints, deflated, in base64."""
    pieces = (varints.encode(numbers[start : start + _AT_ONCE]) for start in range(0, len(numbers), _AT_ONCE))
    return b64encode(zlib.compress(b"".join(pieces))).decode()


def pack_changes(metrics: list[str], amounts: Ints, first_cell: int = 0) -> Changes:
    """`amounts` has a row for each cell. A cell's metrics stay together, as they often repeat together."""
    cells = np.flatnonzero(amounts.any(axis=1))
    return {
        "cellSteps": pack(np.diff(cells + first_cell, prepend=0)),
        "amounts": pack(amounts[cells].ravel()),
        "metrics": metrics,
    }
