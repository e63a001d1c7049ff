"""`diff`: what changed between two traces or two moments."""

import numpy as np

from mixedtrace.query import View
from mixedtrace.query.compare import compare
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe, title
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import describe_frames, show_ranking


def build(old: View, new: View, by: str, top: int) -> Document:
    """Live growth is ranked by what full collections confirmed; the rest may be garbage, and stands apart."""
    metric = new.selection.metric
    doubtful = metric.replace("live", "unconfirmed") if "live" in metric else None
    found = compare(old, new, by, [metric, doubtful or metric])
    before, after = found.old[metric], found.new[metric]
    unconfirmed = found.new[doubtful] - found.old[doubtful] if doubtful else before * 0
    change = after - before - unconfirmed
    order = np.lexsort((-np.abs(unconfirmed), -np.abs(change)))
    rows = [
        {"name": found.name(group), "old": int(before[group]), "new": int(after[group])}
        | {"change": int(change[group]), "unconfirmed": int(unconfirmed[group])}
        | ({"frames": describe_frames(found.tree, group)} if found.tree is not None else {})
        for group in order[(change | unconfirmed)[order] != 0][:top].tolist()
    ]
    sides = {"old": describe(old), "new": describe(new)}
    return sides | {
        "by": by,
        "change": int(change.sum()),
        "unconfirmed": int(unconfirmed.sum()),
        "warnings": list(dict.fromkeys(warning for side in sides.values() for warning in side["warnings"])),
        "rows": rows,
    }


def show(document: Document, screen: Screen, depth: int) -> None:
    unit, rows = document["new"]["unit"], document["rows"]
    for side in ("old", "new"):
        screen.paragraph(title(document[side]), indent=f"{side}  ")
    doubt = (
        f", and {figures.change(document['unconfirmed'], unit)} unconfirmed"
        if document["unconfirmed"]
        else ""
    )
    screen.header(document, f"Change: {figures.change(document['change'], unit)}{doubt}")
    if not rows:
        return
    screen.line()
    headers = ["change", "unconfirmed", "old", "new"]
    cells = [
        [
            figures.change(row["change"], unit),
            figures.change(row["unconfirmed"], unit) if row["unconfirmed"] else "",
            figures.amount(row["old"], unit),
            figures.amount(row["new"], unit),
        ]
        for row in rows
    ]
    show_ranking(document["by"], headers, cells, rows, screen, depth)
