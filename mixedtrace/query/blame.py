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
    what: str  # The type, or the allocator's caller.
    callers: list[str]  # The user's methods above the site, innermost first.
    counter: int  # The largest counter of that stack, for looking up more.
    lines: list[Line]  # Where in the site.


def blame(profile: Profile, counters: Ints, values: Ints) -> Blame:
    """Describes the heaviest stack and type among `counters`, naming few frames."""
    stacks, symbols, trace = profile.stacks, profile.symbols, profile.trace
    weights = np.abs(values[counters])
    kinds = trace.counters["detail"][counters] * 4 + trace.counters["heap"][counters]
    of_kind = kinds == _heaviest(kinds, weights)
    counters, weights = counters[of_kind], weights[of_kind]
    nodes = stacks.site_nodes(counters)
    node = _heaviest(nodes, weights)
    chosen = counters[[np.argmax(np.where(nodes == node, weights, -1))]]
    lines = site_lines(symbols, node, counters[nodes == node], weights[nodes == node])

    names = [symbols[stacks.sites(chosen)[0]].name]
    frame_of = trace.table("nodes")["frame"]
    in_managed_code = symbols.is_managed[frame_of[node]]
    while len(names) <= _CALLERS and (node := trace.parents.item(node)):
        frame = frame_of[node]
        if symbols.role[frame] == Role.USER and (symbols.is_managed[frame] or not in_managed_code):
            name = symbols[symbols.of_frames(frame_of[[node]])[0]].name
            if name != names[-1] and name != "_start":
                names.append(name)
    return Blame(names[0], symbols[stacks.details(chosen)[0]].name, names[1:], int(chosen[0]), lines)


def _heaviest(keys: Ints, weights: Ints) -> int:
    different, position = np.unique(keys, return_inverse=True)
    return int(different[np.argmax(sum_by(position, weights, len(different)))])
