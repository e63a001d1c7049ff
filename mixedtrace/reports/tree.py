"""`tree`: the call tree, from the top or inverted."""

import math
from itertools import groupby

import numpy as np
from rich.text import Text

from mixedtrace.arrays import Ints, sum_by
from mixedtrace.query import Tree, View
from mixedtrace.query.lines import row_lines
from mixedtrace.reports import figures
from mixedtrace.reports.common import Scope, describe, title
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import Frame, describe_frame, frame_text, inlined_frames
from mixedtrace.selection import count_metric
from mixedtrace.symbols import Category, Symbol

_WIDEST_GUIDE = 200  # Even in a pipe, or the text would grow by the square of the depth.


class TreeRow(Frame):
    depth: int
    parent: int | None  # A position among the rows.
    total: int
    self: int
    count: int
    margin: int


class TreeDocument(Scope):
    inverted: bool
    whole: int  # Gains and losses together; shares are of this.
    rows: list[TreeRow]


def build(view: View, inverted: bool, min_percent: float, depth: int | None, top: int | None) -> TreeDocument:
    """Rows come flat, in depth-first order: stacks are too deep for most JSON parsers to nest."""
    tree = view.tree()
    whole = int(np.abs(tree.own).sum())
    least = max(math.ceil(whole * min_percent / 100), 1)
    if inverted:
        tree = tree.inverted(least, depth)
    weight = tree.accumulate(np.abs(tree.own))  # Gains and losses below a row must not hide each other.
    counts = tree.accumulate(tree.own_of(view.column(count_metric(view.selection.metric))))
    scale = max(view.variance().sum() / 2**60, 1)  # The tree adds whole numbers.
    variances = tree.accumulate(tree.own_of((view.variance() / scale).astype(np.int64)))

    rows: list[TreeRow] = []
    tree_rows = []
    # Each is a row, its parent's position, and the siblings that it stands for if they are too small to show.
    waiting: list[tuple[int, int, list[int]]] = [(0, -1, [])]
    while waiting:
        row, parent, hidden = waiting.pop()
        level = rows[parent]["depth"] + 1 if rows else 0
        merged = hidden or [row]
        symbol = Symbol(f"<{len(hidden)} more>", Category.MARKER) if hidden else tree[row]
        tree_rows.append(row)
        rows.append(
            {
                "depth": level,
                "parent": parent if rows else None,
                **describe_frame(tree.symbols, symbol),
                "total": int(tree.total[merged].sum()),
                "self": 0 if hidden else int(tree.own[row]),
                "count": int(counts[merged].sum()),
                "margin": view.margin(variances[merged].sum() * scale),
            }
        )
        if not hidden and level != depth:
            shown, rest = _children(tree, row, weight, least, top)
            if rest and weight[rest].sum() >= least:
                waiting.append((0, len(rows) - 1, rest))
            waiting += [(child, len(rows) - 1, []) for child in reversed(shown)]
    for document, lines in zip(rows, row_lines(tree, tree_rows), strict=True):
        document["lines"] = [line.document() for line in lines]
    return {**describe(view), "inverted": inverted, "whole": whole, "rows": rows}


def _children(tree: Tree, row: int, weight: Ints, least: int, top: int | None) -> tuple[list[int], list[int]]:
    children = tree.children(row)
    shown = [child for child in children if weight[child] >= least][:top]
    return shown, list(set(children) - set(shown))


def show(document: TreeDocument, screen: Screen, all_frames: bool) -> None:
    screen.header(document, title(document))
    rows, unit = document["rows"], document["unit"]
    if len(rows) == 1:
        return
    cells = [
        [
            figures.amount(row["total"], unit),
            figures.margin(row["margin"], row["total"]),
            figures.share(row["total"], document["whole"]),
            figures.count(row["count"]) if unit == "bytes" else "",
        ]
        for row in rows[1:]
    ]
    lines, room = screen.columns([document["metric"], "", "", "count"], cells)
    screen.line()
    screen.line((lines[0] + ("each row is called by the next" if document["inverted"] else ""), "dim"))
    parents = np.array([row["parent"] for row in rows[1:]])
    children = sum_by(parents, np.ones_like(parents), len(rows))
    guides = _guides(parents, children, min(room // 2, _WIDEST_GUIDE))

    def only_passes_on(position: int) -> bool:
        """A library frame in the middle of an unbranched chain of them."""
        chain = rows[position - 1 : position + 2]
        in_library = all(row["category"] == "managed" and not row["user"] for row in chain)
        return in_library and children[position - 1] == children[position] == 1 and not all_frames

    for passes_on, run in groupby(range(1, len(rows)), only_passes_on):
        positions = list(run)
        if passes_on and len(positions) > 1:
            screen.line(
                " " * len(lines[0]), (f"{guides[positions[0] - 1]}⋮ {len(positions)} library frames", "dim")
            )
            continue
        for position in positions:
            row, guide = rows[position], guides[position - 1]
            text = frame_text(row, room - len(guide))
            for inlined in inlined_frames(row):
                if text.cell_len + (part := frame_text(inlined, room)).cell_len + 3 > room - len(guide):
                    break
                text += Text(" → ", "dim") + part
            screen.line(lines[position], (guide, "dim"), text)


def _guides(parents: Ints, children: Ints, room: int) -> list[str]:
    """An only child stays in its parent's column, so that stacks hundreds of frames deep fit."""

    def fitted(guide: str) -> str:
        return guide if len(guide) <= room else "…" + guide[1 - room :]

    left = children.copy()
    below, guides = [""], []  # `below` is what the lines under each row start with.
    for parent in parents.tolist():
        left[parent] -= 1
        if parent == 0:
            branch, continued = "▸ ", "  "
        elif children[parent] == 1:
            branch, continued = "", ""
        else:
            branch, continued = ("├ ", "│ ") if left[parent] else ("└ ", "  ")
        guides.append(fitted(below[parent] + branch))
        below.append(fitted(below[parent] + continued))
    return guides
