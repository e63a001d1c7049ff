"""`gc`: what GCs cost, and who causes them."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, Mask, largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import View, gc_causes
from mixedtrace.query.blame import blame
from mixedtrace.query.gcs import CAUSES, OURS, REASONS, Flag, Gcs
from mixedtrace.query.generations import OLDEST, has_generations
from mixedtrace.reports.common import Blamed, Subject, describe_blame, describe_subject

HEAP_PARTS = ("gen0", "gen1", "gen2", "loh", "poh")
_DEFAULT_TOP = 5
_LEAST_SHARE = 0.01  # Of a cause, for a site to be worth a row.


class Cost(TypedDict):
    count: int
    pause: float  # Seconds, like all times here.
    longest: float


class Kind(Cost):
    generation: int
    cause: str
    background: int  # How many of them.
    compacting: int


class Culprit(Blamed):
    gcs: float  # A share of some GCs need not be whole.
    pause: float
    bytes: int
    objects: int


class Gc(TypedDict):
    number: int
    time: float
    generation: int
    reason: str
    cause: str
    background: bool
    compacting: bool
    pause: float
    before: int
    survived: int
    after: dict[str, int]
    caller: str | None


class GcReport(Subject, Cost):
    """Its own `count`, `pause` and `longest` leave out the GCs that the recorder forced."""

    duration: float
    p50: float
    p99: float
    paused_share: float
    ours: Cost
    sampled: bool
    loh_threshold: int
    kinds: list[Kind]
    large_objects: list[Culprit]
    promotion: list[Culprit]
    induced: list[Culprit]
    allocation: list[Culprit]
    unlisted: int
    gcs: list[Gc]


def gc_report(view: View, top: int = _DEFAULT_TOP, every_gc: bool = False) -> GcReport:
    """What `gc --json` prints. `gcs` has the `top` longest, or with `every_gc` all that the trace lists."""
    trace = view.profile.trace
    if not has_generations(trace) or "merged" in dict(trace.notices):
        raise MixedtraceError(
            f"{trace.path} has no history of GCs, as it is a heap snapshot, is merged or comes from an "
            "earlier version; record one with `mixedtrace run` or `mixedtrace attach`"
        )
    gcs = Gcs(view)
    large, promoted, induced, allocated = (
        [row for row, _ in culprits(view, charge(view, gcs), top)]
        for charge in (gc_causes.large_objects, gc_causes.promotion, gc_causes.induced, gc_causes.allocation)
    )
    listed = _listed(view, gcs, None if every_gc else top)
    return {
        **describe_subject(view),
        **_cost(gcs, gcs.of_program),
        "duration": gcs.microseconds / 1e6,
        "p50": gcs.percentile(50) / 1e6,
        "p99": gcs.percentile(99) / 1e6,
        "paused_share": gcs.pause / max(gcs.microseconds, 1),
        "ours": _cost(gcs, ~gcs.of_program),
        "sampled": view.sampled,
        "loh_threshold": trace.gauges(len(trace.moments) - 1).get("heap.loh_threshold", 0),
        "kinds": _kinds(gcs),
        "large_objects": large,
        "promotion": promoted,
        "induced": induced,
        "allocation": allocated,
        "unlisted": int(gcs.totals["count"].sum()) - len(gcs.listed["number"]),
        "gcs": listed,
    }


def culprits(view: View, charges: gc_causes.Charges, top: int) -> Iterator[tuple[Culprit, Ints]]:
    """The sites with the largest charges, each with its counters."""
    weights = charges.weights
    groups = view.group("site", weights)
    for group in largest(groups.own(weights), top).tolist():
        members = groups.members(group)
        if weights[members].sum() < weights.sum() * _LEAST_SHARE:
            break
        found = blame(view.profile, members, weights)
        size = int(charges.bytes[members].sum())
        row: Culprit = {
            **describe_blame(found),
            "what": found.what if size else "",
            "gcs": round(float(charges.gcs[members].sum()), 2),
            "pause": round(float(charges.pause[members].sum())) / 1e6,
            "bytes": size,
            "objects": int(charges.objects[members].sum()),
        }
        yield row, members


def _cost(gcs: Gcs, rows: Mask) -> Cost:
    return {
        "count": int(gcs.totals["count"][rows].sum()),
        "pause": int(gcs.totals["pause"][rows].sum()) / 1e6,
        "longest": int(gcs.totals["longest"][rows].max(initial=0)) / 1e6,
    }


def _kinds(gcs: Gcs) -> list[Kind]:
    totals = gcs.totals
    generations, count, flags = totals["generation"], totals["count"], totals["flags"]
    kinds: list[Kind] = [
        {
            "generation": generation,
            "cause": cause,
            **_cost(gcs, rows),
            "background": int(count[rows & (flags & Flag.BACKGROUND > 0)].sum()),
            "compacting": int(count[rows & (flags & Flag.COMPACTING > 0)].sum()),
        }
        for cause in CAUSES
        for generation in range(OLDEST + 1)
        if (rows := totals.caused_by(cause) & (generations == generation)).any()
    ]
    return sorted(kinds, key=lambda kind: (kind["cause"] == OURS, -kind["pause"]))


def _listed(view: View, gcs: Gcs, longest: int | None) -> list[Gc]:
    listed = gcs.listed
    chosen = np.argsort(listed["number"])
    if longest is not None:
        chosen = largest(listed["pause"] * ~listed.caused_by(OURS), longest)
    columns = ("number", "time", "generation", "reason", "flags", "pause", "before", "survived", "counter")
    values = {column: listed[column][chosen].tolist() for column in (*columns, *HEAP_PARTS)}
    symbols, sites = view.profile.symbols, view.profile.stacks.sites(listed["counter"][chosen]).tolist()
    found: list[Gc] = []
    for position, cause in enumerate(listed.cause[chosen].tolist()):
        row = {column: of_all[position] for column, of_all in values.items()}
        found.append(
            {
                "number": row["number"],
                "time": row["time"] / 1e6,
                "generation": row["generation"],
                "reason": REASONS.get(row["reason"], (str(row["reason"]),))[0],
                "cause": CAUSES[cause],
                "background": bool(row["flags"] & Flag.BACKGROUND),
                "compacting": bool(row["flags"] & Flag.COMPACTING),
                "pause": row["pause"] / 1e6,
                "before": row["before"],
                "survived": row["survived"],
                "after": {part: row[part] for part in HEAP_PARTS},
                "caller": symbols[sites[position]].name if row["counter"] else None,
            }
        )
    return found
