"""Says, for some counters, which of the user's methods is behind them, what it allocated, and for whom."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, sum_by
from mixedtrace.query.lines import site_lines
from mixedtrace.query.profile import Profile
from mixedtrace.symbols.line import Line
from mixedtrace.symbols.modules import Role

_CALLERS = 4


class Blame(NamedTuple):
    name: str  # The site: the innermost method that the user wrote, or else the nearest thing to one.
    what: str  # The type, or the allocator's caller, with the largest part.
    is_boxed: bool
    what_share: float  # That part, of all the counters.
    package: str | None  # The package that allocated for the site, if packages allocated most.
    callers: list[str]  # The user's methods above the site, innermost first.
    counter: int  # The largest counter of that stack, for looking up more.
    lines: list[Line]  # Where in the site.


def blame(profile: Profile, counters: Ints, values: Ints) -> Blame:
    """Describes the heaviest site among `counters`, with its heaviest stack and type, naming few frames."""
    stacks, symbols = profile.stacks, profile.symbols
    weights = np.abs(values[counters])
    whole = max(int(weights.sum()), 1)
    site = _heaviest(sites := stacks.sites(counters), weights)
    counters, weights = counters[sites == site], weights[sites == site]
    nodes = stacks.site_nodes(counters)
    lines = site_lines(symbols, nodes, counters, weights)

    what = _heaviest(details := stacks.details(counters), weights)
    of_kind = np.where(details == what, weights, 0)
    node = _heaviest(nodes[details == what], weights[details == what])
    chosen = counters[np.argmax(np.where((nodes == node) & (details == what), weights, -1))]
    return Blame(
        symbols[site].name,
        symbols[what].name,
        what in symbols.boxed,
        int(of_kind.sum()) / whole,
        _package(profile, counters, weights),
        _callers(profile, node, symbols[site].name),
        int(chosen),
        lines,
    )


def handler_lines(profile: Profile, counters: Ints) -> list[Line]:
    """For the counters of one endpoint: the first line of its handler that any of them passed through."""
    nodes = profile.stacks.endpoint_nodes(counters)
    frames = np.unique(profile.trace.table("nodes")["frame"][nodes[nodes > 0]])
    lines = [line for found in profile.symbols.sources.lines(frames) for line in found]
    return sorted(lines, key=lambda line: (not line.exact, line.number))[:1]


def _package(profile: Profile, counters: Ints, weights: Ints) -> str | None:
    modules = profile.stacks.packages(counters)
    if weights[modules > 0].sum() * 2 <= weights.sum():
        return None
    module = _heaviest(modules[modules > 0], weights[modules > 0])
    return profile.symbols.module_names[module].removesuffix(".dll")


def _callers(profile: Profile, node: int, site: str) -> list[str]:
    symbols, trace, names = profile.symbols, profile.trace, [site]
    frame_of = trace.table("nodes")["frame"]
    in_managed_code = symbols.is_managed[frame_of[node]]
    while len(names) <= _CALLERS and (node := trace.parents.item(node)):
        frame = frame_of[node]
        if symbols.role[frame] == Role.USER and (symbols.is_managed[frame] or not in_managed_code):
            name = symbols[symbols.of_frames(frame_of[[node]])[0]].name
            if name != names[-1] and name != "_start":
                names.append(name)
    return names[1:]


def _heaviest(keys: Ints, weights: Ints) -> int:
    different, position = np.unique(keys, return_inverse=True)
    return int(different[np.argmax(sum_by(position, weights, len(different)))])
