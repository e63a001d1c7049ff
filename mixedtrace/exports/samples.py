"""What the exports share: which counters they hold, and stacks whose frames have one line each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by, zeros
from mixedtrace.errors import UsageError
from mixedtrace.query import View
from mixedtrace.query.forest import Ancestry, merge, nearest
from mixedtrace.query.lines import allocation_steps, resolve
from mixedtrace.query.stacks import Forest
from mixedtrace.symbols import Symbols
from mixedtrace.symbols.line import Inlined, Line
from mixedtrace.trace import Heap

_LATEST_TIME = (1 << 63) // 1000  # pprof counts nanoseconds in 64 bits.


class Location(NamedTuple):
    symbol: int
    line: Line | None  # Its number is 0 where only the file is certain.

    def levels(self, symbols: Symbols) -> list[Inlined]:
        """The function, file and line of each level of inlining, innermost first."""
        path, number, _, inlined = self.line or Line("", 0)
        return [*reversed(inlined), Inlined(symbols[self.symbol].name, path, number)]


class Located(NamedTuple):
    """A tree like `Tree`, merged by location instead of by name."""

    parent: Ints
    location: Ints  # Numbers in `locations`.
    levels: list[int]
    locations: list[Location]
    counters: Ints
    counter_row: Ints


class Samples(NamedTuple):
    """Counters with one stack and the same tags, in order of row."""

    row: Ints
    tag: Ints  # Numbers in `tags`.
    tags: list[dict[str, str]]  # Each has a heap, a process, a thread and a label.
    counter: Ints  # One of each sample's counters.
    values: dict[str, Ints]


def choose_counters(view: View, metrics: Iterable[str], top: int | None) -> Ints:
    """Those with a value in any of the metrics, within the `top` largest stacks by the view's own."""
    present = np.any([view.column(metric) for metric in metrics], axis=0).astype(np.int64)
    if top is None:
        return np.flatnonzero(present)
    tree = view.tree(fold=False, values=present)
    return tree.counters[np.isin(tree.counter_row, largest(tree.own_of(view.values), top))]


def time_shown(view: View) -> int | None:
    """The view's moment, in microseconds since 1970, if the trace says when it began."""
    started = view.profile.trace.properties.get("start_time", "")
    time = int(started) + view.at.time if started.isdecimal() and len(started) < 19 else None
    return time if time and time < _LATEST_TIME else None


def refuse_losses(view: View, metrics: Iterable[str], format_name: str) -> None:
    if view.is_change and any((view.column(metric) < 0).any() for metric in metrics):
        raise UsageError(
            f"{format_name} cannot show the negative changes since a time; "
            "give --since a snapshot, or export as pprof, parquet or folded"
        )


def locate(view: View, counters: Ints) -> Located:
    symbols = view.profile.symbols
    forest = view.profile.stacks.forest(counters, fold=False, leaves=True)
    if symbols.sources.available(forest.frame).any():
        parent, source, steps, end = _split_by_step(symbols, forest, counters)
        place, lines = resolve(symbols, forest.frame[source], steps)
        pairs, position = np.unique(forest.symbol[source] * len(lines) + place, return_inverse=True)
        numbers: dict[Location, int] = {}
        of_pair = [
            numbers.setdefault(Location(pair // len(lines), _one(lines[pair % len(lines)])), len(numbers))
            for pair in pairs.tolist()
        ]
        location, locations = np.array(of_pair)[position], list(numbers)
    else:
        parent, location, end = forest.parent, forest.symbol, forest.end
        locations = [Location(number, None) for number in range(len(symbols))]
    row, parent, location, levels = merge(parent, location)
    return Located(parent, location, levels, locations, counters, row[end])


def _one(lines: list[Line]) -> Line | None:
    """These formats have room for one line, and choosing among several could blame the wrong one."""
    if len(lines) == 1 and lines[0].exact:
        return lines[0]
    return Line(lines[0].path, 0) if lines else None


def _split_by_step(symbols: Symbols, forest: Forest, counters: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """A hooked method's line depends on its next step, so its node is copied for each.

    Returns the copies' parents, originals and steps, and the copy where each counter's stack ends.
    """
    is_method = symbols.sources.is_method[forest.frame]
    method = nearest(forest.parent, is_method)[forest.end]
    top = np.where(method > 0, method, forest.end)

    # Above a stack's innermost method, each node gets a copy of its caller.
    callees = Ancestry(forest.parent).of(top)
    callees = callees[forest.parent[callees] > 0]
    copy_for = zeros(len(forest.parent))
    copy_for[callees] = np.arange(1, len(callees) + 1)
    parents = [zeros(1), copy_for[forest.parent[callees]]]
    sources = [zeros(1), forest.parent[callees]]
    steps = [zeros(1), forest.frame[callees] * is_method[callees]]

    # From that method down, the step is what was allocated, so each counter gets copies of its own.
    climb = [(np.arange(len(counters)), forest.end)]
    while (going := climb[-1][1] != top[climb[-1][0]]).any():
        climb.append((climb[-1][0][going], forest.parent[climb[-1][1][going]]))
    end, allocated = copy_for[top], allocation_steps(symbols.trace.counters, counters)
    size = len(callees) + 1
    for members, nodes in reversed(climb):
        parents.append(end[members])
        sources.append(nodes)
        steps.append(allocated[members])
        end[members] = np.arange(size, size + len(members))
        size += len(members)
    return np.concatenate(parents), np.concatenate(sources), np.concatenate(steps), end


def group_samples(view: View, located: Located, metrics: Iterable[str]) -> Samples:
    profile, counters = view.profile, located.counters
    names = zip(*map(profile.context_names, ("process", "thread", "label")), strict=True)
    numbers: dict[tuple[str, ...], int] = {}
    of_context = np.array([numbers.setdefault(context, len(numbers)) for context in names])
    tags = [
        {
            "heap": heap.name.lower(),
            "process": process or profile.process_name,
            "thread": thread,
            "label": label,
        }
        for process, thread, label in numbers
        for heap in Heap
    ]
    table = profile.trace.counters
    tag = of_context[table["context"][counters]] * len(Heap) + table["heap"][counters]
    keys, first, sample = np.unique(located.counter_row * len(tags) + tag, True, True)
    values = {metric: sum_by(sample, view.column(metric)[counters], len(keys)) for metric in metrics}
    return Samples(keys // len(tags), keys % len(tags), tags, counters[first], values)
