"""Prints the documents of `why` and `diff --by holder`."""

from collections.abc import Sequence

from mixedtrace.reports import figures
from mixedtrace.reports import why_document as documents
from mixedtrace.reports.common import scope_text
from mixedtrace.reports.names import shorten, shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.reports.stacks import show_stacks
from mixedtrace.reports.why_paths import root_text, show_holders, show_path
from mixedtrace.retention.awaits import AwaitChain
from mixedtrace.retention.holders import HolderDocument

_FIGURES = 24  # The most that those before a root's name take.
_SHARED = "no single object or root"
_LEAST_CHAINS = 10  # Any program has a few suspended methods.


def show_overview(document: documents.Overview, screen: Screen, depth: int) -> None:
    _show_title(document, "objects", screen)
    if not document["count"]:
        return
    screen.heading("Holders", "the top of the dominator tree; no byte is counted twice")
    show_holder_ranking(document["holders"], document["bytes"], screen, depth)
    _show_types(document, screen)
    several = figures.size(document["held_by_several_roots"])
    screen.heading("Roots", f"with what only they keep alive; {several} has several")
    room = screen.width - _FIGURES
    screen.table(
        ["retained", "root"], [[figures.size(r["retained"]), root_text(r, room)] for r in document["roots"]]
    )
    show_many_chains(document["awaits"]["chains"], screen, depth)


def show_many_chains(chains: list[AwaitChain], screen: Screen, depth: int) -> None:
    if chains := [chain for chain in chains if chain["count"] >= _LEAST_CHAINS]:
        screen.heading("Suspended async methods", "why --async shows what they wait for")
        _show_chains(chains, screen, depth, with_paths=False)


def show_holder_ranking(rows: Sequence[HolderDocument], whole: int, screen: Screen, depth: int) -> None:
    cells = [[figures.size(row["retained"]), figures.share(row["retained"], whole)] for row in rows]
    show_holders(["retained", ""], cells, rows, screen, depth)


def show_explanation(document: documents.Explanation, screen: Screen, depth: int) -> None:
    what = f"objects of {document['matched_types']} types"
    if document["matched_types"] == 1:
        what = document["types"][0]["name"] if document["types"] else str(document["type"])
    _show_title(document, what, screen)
    if not document["count"]:
        return
    if document["matched_types"] > 1:
        _show_types(document, screen)
    _show_paths(document, screen)
    screen.heading("Dominators", "all paths to the outermost ones pass through these")
    room = screen.width - _FIGURES
    cells = [
        [
            figures.size(r["retained"]),
            figures.count(r["count"]),
            root_text(r["root"], room) if r["root"] else r["name"] or _SHARED,
        ]
        for r in document["dominators"]
    ]
    screen.table(["retained", "count", "held by"], cells)
    if document["retained"] != document["bytes"]:
        screen.heading("Retained", "would be freed with them")
        screen.table(["bytes", "count", "type"], [[*_amount(row), row["name"]] for row in document["keeps"]])
    remark = "estimated from samples" if document["stacks_sampled"] else ""
    if document["without_stack"]:
        remark = f"{figures.count(document['without_stack'])} have no recorded stack, as with constants"
    screen.heading(
        "Allocated by", remark if document["stacks"] else "no stack was recorded for these objects"
    )
    if stacks := document["stacks"]:
        show_stacks(["bytes", "count"], [_amount(row) for row in stacks], stacks, screen, depth)


def show_duplicates(document: documents.DuplicatesReport, screen: Screen) -> None:
    found = f"{figures.count(document['copies'])} of {figures.count(document['compared'])} strings and arrays"
    _show_header(document, f"{found} are copies, wasting {figures.size(document['wasted'])}", screen)
    if not (rows := document["fields"]):
        return
    screen.heading("Duplicates", "by the field that holds them")
    cells = [[figures.size(row["wasted"]), *_amount(row), figures.count(row["values"])] for row in rows]
    lines, room = screen.columns(["wasted", "bytes", "count", "values"], cells)
    screen.line((lines[0] + "field", "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        kind = shorten_type(row["type"], room // 3)
        screen.line(line, (shorten(row["name"], room - len(kind) - 3), "bold"), " → ", (kind, STYLES["type"]))


def show_awaits(document: documents.AwaitsReport, screen: Screen, depth: int) -> None:
    _show_header(document, f"{figures.count(document['suspended'])} suspended async methods", screen)
    if document["chains"]:
        screen.heading("Await chains", "each method is awaited by the next; then what holds the first")
        _show_chains(document["chains"], screen, depth, with_paths=True)


def show_growth(document: documents.GrowthReport, screen: Screen, depth: int) -> None:
    for label, side in (("old", document["old"]), ("new", document["new"])):
        amounts = f"{figures.count(side['count'])} objects, {figures.size(side['bytes'])}"
        screen.paragraph(f"{side['process']}: {amounts}, {scope_text(side)}", indent=f"{label}  ")
    screen.header(document, f"Change: {figures.change(document['change'], 'bytes')}")
    if rows := document["rows"]:
        screen.line()
        cells = [
            [figures.change(r["change"], "bytes"), figures.size(r["old"]), figures.size(r["new"])]
            for r in rows
        ]
        show_holders(["change", "old", "new"], cells, rows, screen, depth, signed=True)


def _amount(row: documents.Amount) -> list[str]:
    return [figures.size(row["bytes"]), figures.count(row["count"])]


def _show_header(document: documents.GraphScope, findings: str, screen: Screen) -> None:
    screen.header(document, f"{document['process']}: {findings}, {scope_text(document)}")


def _show_title(document: documents.Objects, what: str, screen: Screen) -> None:
    amounts = f"{figures.count(document['count'])} {what}, {figures.size(document['bytes'])}"
    if document["retained"] != document["bytes"]:
        amounts += f", retaining {figures.size(document['retained'])}"
    _show_header(document, amounts, screen)


def _show_types(document: documents.Objects, screen: Screen) -> None:
    screen.heading("Types", "with what only they keep alive")
    cells = [[figures.size(row["retained"]), *_amount(row), row["name"]] for row in document["types"]]
    screen.table(["retained", "bytes", "count", "type"], cells)


def _show_paths(document: documents.PathGroups, screen: Screen) -> None:
    paths, count = document["paths"], document["path_count"]
    screen.heading(
        "Shortest paths from roots", f"{len(paths)} of {figures.count(count)}" if count > len(paths) else ""
    )
    cells = [[figures.size(path["retained"]), *_amount(path)] for path in paths]
    lines, _ = screen.columns(["retained", "bytes", "count"], cells)
    screen.line((lines[0], "dim"))
    for line, path in zip(lines[1:], paths, strict=True):
        screen.line((line, "bold"))
        show_path(path, screen)


def _show_chains(chains: list[AwaitChain], screen: Screen, depth: int, with_paths: bool) -> None:
    cells = [[figures.count(chain["count"]), figures.size(chain["retained"])] for chain in chains]
    lines, _ = screen.columns(["chains", "retained"], cells)
    screen.line((lines[0], "dim"))
    for line, chain in zip(lines[1:], chains, strict=True):
        screen.line((line, "bold"))
        methods = chain["methods"]
        for number, method in enumerate(methods[:depth]):
            remark = f" × {figures.count(method['count'])}" if method["count"] != chain["count"] else ""
            remark += f" ← {len(methods) - depth} more" if number + 1 == depth < len(methods) else ""
            name = shorten(method["name"], screen.width - 6 - len(remark))
            screen.line(("    ← " if number else "    ", "dim"), name, (remark, "dim"))
        if with_paths:
            show_path(chain["path"], screen, depth)
