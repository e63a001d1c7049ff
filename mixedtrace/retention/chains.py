"""Follows chains of any length in linear time, by cutting them at random places into many short ones.

The random choices decide how long the work takes, and never its result.
"""

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.retention.parallel import for_each
from mixedtrace.retention.pieces import Column, Numbers, for_pieces, pieces, positions

_TOP = 255
_STOP_SPACING = 8
_LONGEST_WALK = 1024  # A chain has no stop for this long with a chance of 1e-59, so this must be a cycle.
_RULER_SPACING = 32
_WALKERS = 1 << 15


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
        _skip_to_top(layer, above, length)


def _walk_up(vertices: Ints, above: Numbers, length: Numbers | None, level: Column, low: int) -> None:
    """Moves each pointer on until it is at a vertex whose level is above `low`."""
    reached = above.take(vertices).astype(np.int64)
    for _ in range(_LONGEST_WALK):
        going = np.flatnonzero(level.take(reached) <= low)
        if not going.size:
            return
        vertices, reached = vertices.take(going), reached.take(going)
        if length is not None:
            length[vertices] = length.take(vertices) + length.take(reached)
        above[vertices] = further = above.take(reached)
        reached = further.astype(np.int64)
    above[vertices], level[vertices] = vertices, _TOP


def _skip_to_top(layer: Numbers, above: Numbers, length: Numbers | None) -> None:
    """Each vertex of the layer points at a top, or at a vertex that does, and those keep their values."""

    def skip(piece: slice) -> None:
        vertices = layer[piece].astype(np.int64)
        reached = above.take(vertices).astype(np.int64)
        above[vertices] = above.take(reached)
        if length is not None:
            length[vertices] = length.take(vertices) + length.take(reached)

    for_pieces(skip, len(layer))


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
    next_ruler, evens = np.empty(len(rulers) + 1, np.int32), np.zeros(len(rulers) + 1, np.int32)
    since_ruler = np.zeros(len(following), np.uint16)  # The evens that the walker had seen when it came.

    def walk(first: int) -> None:
        """Replaces each link by the number of the walker that passes it."""
        walker = np.arange(first, min(first + _WALKERS, len(rulers)), dtype=np.int32)
        at, seen = after_ruler[walker].astype(np.int64), (~rulers[walker] & 1).astype(np.uint16)
        while walker.size:
            link = following.take(at)
            if (stopped := np.flatnonzero(is_ruler := link < 0)).size:
                arrived = walker.take(stopped)
                next_ruler[arrived], evens[arrived] = ~link.take(stopped), seen.take(stopped)
                going = ~is_ruler
                walker, seen, at, link = walker[going], seen[going], at[going], link[going]
            following[at], since_ruler[at] = walker, seen
            seen += ~at.astype(np.uint16) & 1
            at = link.astype(np.int64)

    for_each(walk, range(0, len(rulers), _WALKERS))
    following[rulers] = np.arange(len(rulers))
    next_ruler[next_ruler == 0] = next_ruler[-1] = len(rulers)
    climb(next_ruler, evens)
    before = evens[0] - evens[:-1]

    def add_up(piece: slice) -> None:
        following[piece] = before.take(following[piece]) + since_ruler[piece]

    for_pieces(add_up, len(following))
