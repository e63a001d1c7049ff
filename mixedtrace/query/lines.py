"""The source lines of a tree's rows, of one stack, and of a site.

A frame knows its own line, except in a version 1 trace made with hooks. There it stands for a whole method,
and its lines are those of `call_sites` for the *step* that it took next: the frame that it called or, below
0, what it allocated.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct, largest, sum_by, zeros
from mixedtrace.query.forest import Ancestry, nearest
from mixedtrace.query.tree import Tree
from mixedtrace.symbols import Symbols
from mixedtrace.symbols.line import Line
from mixedtrace.trace import Table

# For some stacks: a number for where the lines are wanted, the frame there, its step, and the stack's weight.
Uses = tuple[Ints, Ints, Ints, Ints]
_STEP_BITS = 39
_SITE_STACKS = 256
_USES_AT_ONCE = 1 << 18
_LEAST_SHARE = 0.01  # Of a row, for a line to be listed.
_LEAST_SITE_SHARE = 0.1


def row_lines(tree: Tree, rows: Sequence[int] | Ints) -> list[list[Line]]:
    """Each row's lines, the one with the most memory first. Ask for many rows at once.

    `tree.symbols.sources.source_text(line.path)` finds the text. A tree that compares two views has no lines.
    """
    wanted = np.zeros(len(tree), np.bool_)
    wanted[np.asarray(rows, np.int64)] = tree.values is not None
    nodes = np.flatnonzero(wanted[tree.forest_row])
    wanted[:] = False
    wanted[tree.forest_row[nodes[tree.symbols.sources.available(tree.forest.frame[nodes])]]] = True
    found = {}
    if wanted.any():
        uses = _inverted_uses(tree, tree.upright, wanted) if tree.upright else _uses(tree, wanted)
        found = _ranked(tree.symbols, uses)
    return [found.get(int(row), []) for row in rows]


def stack_lines(tree: Tree, row: int) -> list[list[Line]]:
    """The lines of each row of `tree.path(row)`, counting only the stacks that end at `row`."""
    depth, members = int(tree.depth[row]), np.flatnonzero(tree.counter_row == row)
    if tree.values is None or not members.size:
        return [[] for _ in range(depth)]
    forest, weights = tree.forest, np.abs(tree.values[members])
    nodes, steps = forest.end[members], allocation_steps(tree.symbols.trace.counters, tree.counters[members])
    uses = []
    for level in reversed(range(depth)):
        uses.append((np.full(len(nodes), level), forest.frame[nodes], steps, weights))
        nodes, steps = _up(tree.symbols, forest.parent, forest.frame, nodes, steps)
    found = _ranked(tree.symbols, uses)
    return [found.get(level, []) for level in range(depth)]


def site_lines(symbols: Symbols, sites: Ints, counters: Ints, weights: Ints) -> list[Line]:
    """The main lines of a site. `sites` has the node at which each counter's stack passes through it."""
    trace, heaviest = symbols.trace, largest(weights, _SITE_STACKS)
    frame, counters, sites = trace.table("nodes")["frame"], counters[heaviest], sites[heaviest]
    if not symbols.sources.available(frame[sites]).any():
        return []
    nodes, steps = trace.counters["node"][counters], allocation_steps(trace.counters, counters)
    while (below := nodes > sites).any():
        nodes[below], steps[below] = _up(symbols, trace.parents, frame, nodes[below], steps[below])
    uses = zeros(len(nodes)), frame[nodes], steps, weights[heaviest]
    return _ranked(symbols, [uses], _LEAST_SITE_SHARE).get(0, [])


def allocation_steps(table: Table, rows: Ints) -> Ints:
    """For rows of `counters` or of `call_sites`."""
    return ~(table["detail"][rows] << 10 | table["size_class"][rows] << 2 | table["heap"][rows])


def resolve(symbols: Symbols, frames: Ints, steps: Ints) -> tuple[Ints, list[list[Line]]]:
    """Numbers the different places among these frames and steps, and gives the lines of each."""
    table, sources = symbols.trace.table("frames"), symbols.sources
    places = frames * sources.available(frames)
    hooked = np.flatnonzero((sources.is_method & (table["il_offset"] == 0))[places])
    group, groups = _sites_seen(symbols, places[hooked], steps[hooked])
    places[hooked] = np.where(group >= 0, len(table) + group, places[hooked])

    different = distinct(places, len(table) + len(groups))
    number = zeros(len(table) + len(groups))
    number[different] = np.arange(len(different))
    sites = [[place] if place < len(table) else groups[place - len(table)] for place in different.tolist()]
    asked = list(set(chain(*sites)))
    line_of = dict(zip(asked, sources.lines(np.array(asked, np.int64)), strict=True))
    return number[places], [_joined([line_of[site] for site in members]) for members in sites]


def _sites_seen(symbols: Symbols, frames: Ints, steps: Ints) -> tuple[Ints, list[list[int]]]:
    """Groups the call sites by method and step. Gives each frame's group, or -1, and the groups' frames."""
    calls, table = symbols.trace.table("call_sites"), symbols.trace.table("frames")
    found, groups = np.full(len(frames), -1), list[list[int]]()
    if not frames.size:
        return found, groups
    _, method = np.unique(table["module"] << 32 | table["token"] & 0xFFFFFFFF, return_inverse=True)
    rows = np.flatnonzero(np.isin(method[calls["site"]], method[distinct(frames, len(table))]))
    sites, callees = calls["site"][rows], calls["callee"][rows]
    if not rows.size:
        return found, groups

    def match(askers: Ints, their_steps: Ints, sites: Ints, sites_steps: Ints) -> None:
        keys = (method[sites] << _STEP_BITS) + sites_steps
        order = np.argsort(keys)
        keys, starts = np.unique(keys[order], return_index=True)
        wanted = (method[frames[askers]] << _STEP_BITS) + their_steps
        position = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found[askers] = np.where(keys[position] == wanted, len(groups) + position, -1)
        in_order = sites[order].tolist()
        groups.extend(in_order[start:end] for start, end in pairwise([*starts.tolist(), len(in_order)]))

    match(np.arange(len(frames)), steps, sites, np.where(callees > 0, callees, allocation_steps(calls, rows)))
    # Trees put an async method's body in the place of the stub that was called, which has the same name.
    missed = np.flatnonzero((found < 0) & (steps > 0))
    if missed.size:
        match(missed, symbols.of_frames(steps[missed]), sites, symbols.of_frames(callees))
    # Trees also leave out allocation helpers, so there a call to one has become an allocation.
    missed, to_helper = np.flatnonzero((found < 0) & (steps < 0)), symbols.is_stub[callees]
    if missed.size and to_helper.any():
        match(missed, zeros(len(missed)), sites[to_helper], zeros(int(to_helper.sum())))
    return found, groups


def _joined(sites: list[list[Line]]) -> list[Line]:
    """The lines of sites that took the same step. Code from an earlier tier can settle a choice of lines."""
    certain = {lines[0] for lines in sites if len(lines) == 1}
    return _without_guesses(sorted(certain.union(*filter(certain.isdisjoint, sites))))


def _without_guesses(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.exact] or lines[:1]


def _up(symbols: Symbols, parent: Ints, frame: Ints, nodes: Ints, steps: Ints) -> tuple[Ints, Ints]:
    """The callers, and their steps. Hooks see only methods, so any other frame passes its own step on."""
    return parent[nodes], np.where(symbols.sources.is_method[frame[nodes]], frame[nodes], steps)


def _ranked(
    symbols: Symbols, uses: Iterable[Uses], least_share: float = _LEAST_SHARE
) -> dict[int, list[Line]]:
    # Lines that cannot be told apart have one weight together.
    shares: dict[int, Counter[tuple[Line, ...]]] = defaultdict(Counter)
    for owners, frames, steps, weights in _batches(uses):
        place, lines = resolve(symbols, frames, steps)
        pairs, position = np.unique(owners * len(lines) + place, return_inverse=True)
        for pair, weight in zip(pairs.tolist(), sum_by(position, weights, len(pairs)).tolist(), strict=True):
            owner, number = divmod(pair, len(lines))
            shares[owner][tuple(lines[number])] += weight
    found = {}
    for owner, share in shares.items():
        least = min(share.total() * least_share, max(share.values()))
        ranked = [line for group, weight in share.most_common() if weight >= least for line in group]
        found[owner] = _without_guesses(list(dict.fromkeys(ranked)))
    return found


def _batches(uses: Iterable[Uses]) -> Iterator[Ints]:
    """Resolving small pieces one by one is slow, and all of them at once might not fit in memory."""
    held, size = [], 0
    for piece in uses:
        held.append(piece)
        size += len(piece[0])
        if size >= _USES_AT_ONCE:
            yield np.hstack(held)
            held, size = [], 0
    if held:
        yield np.hstack(held)


def _uses(tree: Tree, wanted: Mask) -> Iterator[Uses]:
    assert tree.values is not None
    forest, weights = tree.forest, np.abs(tree.values)
    total, depth = sum_by(forest.end, weights, len(forest.parent)), tree.depth[tree.forest_row]
    order = np.argsort(depth.astype(np.min_scalar_type(depth.max())), kind="stable")
    for start, end in reversed(list(pairwise(np.cumsum(np.bincount(depth)).tolist()))):
        np.add.at(total, forest.parent[order[start:end]], total[order[start:end]])

    def use(nodes: Ints, steps: Ints, weights: Ints) -> Uses:
        kept = wanted[tree.forest_row[nodes]]
        return tree.forest_row[nodes[kept]], forest.frame[nodes[kept]], steps[kept], weights[kept]

    is_method = tree.symbols.sources.is_method[forest.frame]
    method, methods, others = nearest(forest.parent, is_method), *map(np.flatnonzero, (is_method, ~is_method))
    yield use(others, zeros(len(others)), total[others])
    yield use(method[forest.parent[methods]], forest.frame[methods], total[methods])
    yield use(method[forest.end], allocation_steps(tree.symbols.trace.counters, tree.counters), weights)


def _inverted_uses(tree: Tree, upright: Tree, wanted: Mask) -> Iterator[Uses]:
    """Climbs the upright tree from every counter, and follows the same way down the inverted one."""
    assert tree.values is not None
    symbols, forest = tree.symbols, upright.forest
    on_the_way = np.zeros(len(tree), np.bool_)
    on_the_way[Ancestry(tree.parent).of(np.flatnonzero(wanted))] = True
    keys = tree.parent * len(symbols) + tree.symbol  # In order.
    nodes, steps, weights = forest.end, allocation_steps(symbols.trace.counters, tree.counters), tree.values
    rows, last = zeros(len(nodes)), tree.counter_row
    while (going := on_the_way[rows] & (rows != last)).any():
        nodes, steps, weights, rows, last = (array[going] for array in (nodes, steps, weights, rows, last))
        callers = np.searchsorted(keys, rows * len(symbols) + forest.symbol[nodes])
        rows = np.where(tree.parent[last] == rows, last, callers)  # The last row may be `<more callers>`.
        kept = wanted[rows]
        yield rows[kept], forest.frame[nodes[kept]], steps[kept], np.abs(weights[kept])
        nodes, steps = _up(symbols, forest.parent, forest.frame, nodes, steps)
