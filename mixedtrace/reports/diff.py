"""`diff`: what changed between two traces or two moments."""

from typing import TypedDict

import numpy as np

from mixedtrace.query import View
from mixedtrace.query.compare import compare
from mixedtrace.reports import figures
from mixedtrace.reports.common import Scope, describe, title
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import RankedRow, describe_frames, show_ranking


class Row(RankedRow):
    old: int
    new: int
    change: int  # Of a live metric, only the confirmed part.
    margin: int  # Of `change`.
    unconfirmed: int


class Diff(TypedDict):
    old: Scope
    new: Scope
    by: str
    change: int
    margin: int
    unconfirmed: int
    warnings: list[str]
    rows: list[Row]


def build(old: View, new: View, by: str, top: int) -> Diff:
    """Live growth is ranked by what full GCs confirmed. The rest may be garbage, so it is shown apart."""
    metric = new.selection.metric
    certain = metric.replace("live", "confirmed")
    found = compare(old, new, by, [certain, metric])
    before, after = found.old[metric], found.new[metric]
    change = found.new[certain] - found.old[certain]
    unconfirmed = after - before - change
    order = np.lexsort((-np.abs(unconfirmed), -np.abs(change)))
    rows = []
    for group in order[(change | unconfirmed)[order] != 0][:top].tolist():
        row: Row = {
            "name": found.name(group),
            "old": int(before[group]),
            "new": int(after[group]),
            "change": int(change[group]),
            "margin": new.margin(found.variance[group]),
            "unconfirmed": int(unconfirmed[group]),
        }
        if found.tree is not None:
            row["frames"] = describe_frames(found.tree, group)
        rows.append(row)
    sides = describe(old), describe(new)
    return {
        "old": sides[0],
        "new": sides[1],
        "by": by,
        "change": int(change.sum()),
        "margin": new.margin(found.variance.sum()),
        "unconfirmed": int(unconfirmed.sum()),
        "warnings": list(dict.fromkeys(warning for side in sides for warning in side["warnings"])),
        "rows": rows,
    }


def show(document: Diff, screen: Screen, depth: int) -> None:
    unit, rows = document["new"]["unit"], document["rows"]
    screen.paragraph(title(document["old"]), indent="old  ")
    screen.paragraph(title(document["new"]), indent="new  ")
    summary = (
        f"Change: {figures.change(document['change'], unit)} {_margin(document['margin'], unit)}".strip()
    )
    if document["unconfirmed"]:
        summary += f", and {figures.change(document['unconfirmed'], unit)} unconfirmed"
    screen.header(document, summary)
    if not rows:
        return
    screen.line()
    cells = [
        [
            figures.change(row["change"], unit),
            _margin(row["margin"], unit),
            figures.change(row["unconfirmed"], unit) if row["unconfirmed"] else "",
            figures.amount(row["old"], unit),
            figures.amount(row["new"], unit),
        ]
        for row in rows
    ]
    show_ranking(document["by"], ["change", "", "unconfirmed", "old", "new"], cells, rows, screen, depth)


def _margin(half_width: int, unit: str) -> str:
    """An amount and not a percentage, because a change can be near 0."""
    return f"±{figures.amount(half_width, unit)}" if half_width else ""
