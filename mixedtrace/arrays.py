"""The array types that the reading side passes around, and small operations on them."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def zeros(length: int) -> Ints:
    return np.zeros(length, np.int64)


def sum_by(group: Ints, values: Ints, groups: int) -> Ints:
    """Adds up `values` by group, exactly."""
    sums = zeros(groups)
    np.add.at(sums, group, values)
    return sums


def distinct(numbers: Ints, limit: int) -> Ints:
    """The different values among `numbers`, all below `limit`, in order. Much quicker than sorting."""
    seen = np.zeros(limit, np.bool_)
    seen[numbers] = True
    return np.flatnonzero(seen)


def largest(values: Ints, count: int | None = None) -> Ints:
    """The positions of the `count` values furthest from zero, largest first. Zeros are left out."""
    present = np.flatnonzero(values)
    return present[np.argsort(-np.abs(values[present]), kind="stable")[:count]]
