"""Prints the document of `why`."""

from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, scope_text
from mixedtrace.reports.names import shorten, shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.reports.stacks import show_ranking

# With a name, and without one.
_ROOTS = {
    "static": ("static field ", "unnamed static field"),
    "thread-static": ("thread-static field ", "unnamed thread-static field"),
    "stack": ("stack frame ", "stack frame of the runtime"),
    "handle": ("", "strong handle"),
    "pinned": ("", "pinned handle"),
    "finalizer": ("", "finalizer queue (waiting for finalization)"),
    "other": ("", "root of the runtime"),
    "unreported": ("", "no reported root (a constant, or held by the runtime)"),
}
_NARROWEST = 12
_FIGURES = 24  # The most that those before a root's name take.
_SHARED = "no single object or root"


def show(document: Document, screen: Screen, depth: int) -> None:
    what = "objects" if document["type"] is None else f"objects of {document.get('matched_types')} types"
    if document["type"] is not None and document["matched_types"] == 1:
        what = document["types"][0]["name"] if document["types"] else document["type"]
    amounts = f"{figures.count(document['count'])} {what}, {figures.size(document['bytes'])}"
    if document["retained"] != document["bytes"]:
        amounts += f", retaining {figures.size(document['retained'])}"
    screen.header(document, f"{document['process']}: {amounts}, {scope_text(document)}")
    if not document["count"]:
        return
    if document.get("matched_types") != 1:
        screen.heading("Types", "with what only they keep alive")
        _show_table(document["types"], screen, "type", "retained", "bytes", "count")
    if document["type"] is None:
        several = figures.size(document["held_by_several_roots"])
        screen.heading("Roots", f"with what only they keep alive; {several} has several")
        _show_table(
            [row | {"name": _root_text(row, screen.width - _FIGURES)} for row in document["roots"]],
            screen,
            "root",
            "retained",
        )
        return

    _show_paths(document, screen)
    screen.heading("Dominators", "all paths to the outermost ones pass through these")
    rows = [
        r | {"name": _root_text(r["root"], screen.width - _FIGURES) if r["root"] else r["name"] or _SHARED}
        for r in document["dominators"]
    ]
    _show_table(rows, screen, "held by", "retained", "count")
    if document["retained"] != document["bytes"]:
        screen.heading("Retained", "would be freed with them")
        _show_table(document["keeps"], screen, "type", "bytes", "count")
    remark = "estimated from samples" if document["stacks_sampled"] else ""
    if document["without_stack"]:
        remark = f"{figures.count(document['without_stack'])} have no recorded stack, as with constants"
    screen.heading(
        "Allocated by", remark if document["stacks"] else "no stack was recorded for these objects"
    )
    if stacks := document["stacks"]:
        cells = [[figures.size(row["bytes"]), figures.count(row["count"])] for row in stacks]
        show_ranking("stack", ["bytes", "count"], cells, stacks, screen, depth)


def _root_text(root: Document, room: int, with_type: bool = True) -> str:
    named, unnamed = _ROOTS[root["kind"]]
    if root["name"]:
        return named + shorten(root["name"], max(room - len(named), _NARROWEST))
    if root["holds"] and with_type:
        return f"{unnamed} → {shorten_type(root['holds'], max(room - len(unnamed) - 3, _NARROWEST))}"
    return unnamed


def _show_table(rows: list[Document], screen: Screen, label: str, *columns: str) -> None:
    cells = [
        [*(figures.amount(row[c], "count" if c == "count" else "bytes") for c in columns), row["name"]]
        for row in rows
    ]
    screen.table([*columns, label], cells)


def _show_paths(document: Document, screen: Screen) -> None:
    paths = document["paths"]
    more = (
        f"{len(paths)} of {figures.count(document['path_count'])}"
        if document["path_count"] > len(paths)
        else ""
    )
    screen.heading("Shortest paths from roots", more)
    cells = [
        [figures.size(p["retained"]), figures.size(p["bytes"]), figures.count(p["count"])] for p in paths
    ]
    lines, _ = screen.columns(["retained", "bytes", "count"], cells)
    screen.line((lines[0], "dim"))
    for line, path in zip(lines[1:], paths, strict=True):
        screen.line((line, "bold"))
        screen.line(
            "    ",
            (shorten(_root_text(path["root"], screen.width - 4, False), screen.width - 4), STYLES["thread"]),
        )
        if path["first_allocated_by"] and not path["root"]["name"] and path["root"]["kind"] != "finalizer":
            screen.line(
                (f"    to an object made by {shorten(path['first_allocated_by'], screen.width - 25)}", "dim")
            )
        for step in path["steps"]:
            _show_step(step, screen)


def _show_step(step: Document, screen: Screen) -> None:
    field = step["field"]
    lead = f"    {'' if field[:1] in ('', '<') else '.'}{shorten(field, screen.width // 3)}"
    lead += " → " if field else "→ "
    fold = f" × {figures.count(step['repeats'])}" if step["repeats"] > 1 else ""
    name = shorten_type(step["type"], screen.width - len(lead) - len(fold))
    remark = f", linked by {', '.join(step['links'])}" if step["links"] else ""
    remark += f", through {', '.join(step['through'])}" if step["through"] else ""
    room = screen.width - len(lead + name + fold)
    remark = remark if len(remark) <= room else remark[: room - 1] + "…" if room > 15 else ""
    screen.line(lead, (name, STYLES["type"]), (fold, "bold"), (remark, "dim"))
