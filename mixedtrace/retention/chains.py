"""Follows chains of any length in linear time, by cutting them at random places into many short ones.

The random choices decide how long the work takes, and never its result.
"""

import numpy as np

from mixedtrace.arrays import Ints, Mask
from mixedtrace.retention.pieces import Column, Numbers, pieces, positions

_TOP = 255
_STOP_SPACING = 8
_LONGEST_WALK = 1024  # A chain has no stop for this long with a chance of 1e-59, so this must be a cycle.
_RULER_SPACING = 32
_WALKERS = 1 << 14


def climb(above: Numbers, length: Numbers | None = None) -> None:
    """Replaces `above[v]` by the top of its chain, and `length[v]` by the sum of the lengths up to there.

    A top is above itself, and has the length 0. What leads into a cycle ends at one of its members, or at
    itself.
    """
    chance = np.random.default_rng(0)
    level = np.zeros(len(above), np.uint8)
    for piece in pieces(len(above)):
        level[piece][above[piece] == np.arange(piece.start, piece.stop, dtype=np.int32)] = _TOP
    # As in a skip list, each vertex comes to point at the next one of a higher level.
    layers = [positions(level == 0)]
    while (layer := layers[-1]).size:
        stops = layer[chance.integers(0, _STOP_SPACING, len(layer), np.uint8) == 0]
        level[stops] += 1
        for piece in pieces(len(layer)):
            _walk_up(layer[piece].astype(np.int64), above, length, level, len(layers) - 1)
        layers.append(stops[level[stops] != _TOP])
    for layer in reversed(layers):
        for piece in pieces(len(layer)):
            vertices = layer[piece].astype(np.int64)
            reached = above[vertices].astype(np.int64)
            above[vertices] = above[reached]
            if length is not None:
                length[vertices] += length[reached]


def _walk_up(vertices: Ints, above: Numbers, length: Numbers | None, level: Column, low: int) -> None:
    """Moves each pointer on until it is at a vertex whose level is above `low`."""
    reached = above[vertices].astype(np.int64)
    for _ in range(_LONGEST_WALK):
        going = np.flatnonzero(level[reached] <= low)
        if not going.size:
            return
        vertices, reached = vertices[going], reached[going]
        if length is not None:
            length[vertices] += length[reached]
        above[vertices] = further = above[reached]
        reached = further.astype(np.int64)
    above[vertices], level[vertices] = vertices, _TOP


def count_evens_before(following: Numbers) -> None:
    """`following` links all its positions into one ring. Going round it from 0, this replaces each link by
    how many even positions came before."""
    chance = np.random.default_rng(0)
    rulers = np.arange(0, len(following), _RULER_SPACING)
    rulers[1:] += chance.integers(0, _RULER_SPACING, len(rulers) - 1)
    rulers = rulers[rulers < len(following)]
    # A walker starts at each ruler, and stops at the next, which it knows by a negative link.
    after_ruler = following[rulers]
    following[rulers] = ~np.arange(len(rulers))
    is_even: Mask = rulers & 1 == 0

    next_ruler, evens = np.empty(len(rulers) + 1, np.int32), np.zeros(len(rulers) + 1, np.int32)
    for first in range(0, len(rulers), _WALKERS):
        walker = np.arange(first, min(first + _WALKERS, len(rulers)))
        at, seen = after_ruler[walker], is_even[walker].astype(np.int32)
        while walker.size:
            link = following.take(at)
            going = link >= 0
            stopped = np.flatnonzero(~going)
            next_ruler[walker[stopped]], evens[walker[stopped]] = ~link[stopped], seen[stopped]
            walker, seen, at = walker[going], (seen + (~at & 1))[going], link[going]

    next_ruler[next_ruler == 0] = next_ruler[-1] = len(rulers)
    climb(next_ruler, evens)
    before = evens[0] - evens[:-1]
    for first in range(0, len(rulers), _WALKERS):
        batch = slice(first, first + _WALKERS)
        at, seen = after_ruler[batch], before[batch] + is_even[batch]
        while at.size:
            index = at.astype(np.int64)
            link = following.take(index)
            following[index] = np.where(going := link >= 0, seen, link)
            seen, at = (seen + (~at & 1))[going], link[going]
    following[rulers] = before
