"""Prints the document of `leaks`."""

from collections.abc import Sequence

import numpy as np

from mixedtrace.reports import figures
from mixedtrace.reports.common import scope_text
from mixedtrace.reports.leaks import FigureRow, LeakRow, Leaks
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import show_stacks

_BARS = "▁▂▃▄▅▆▇█"
_CURVE = 16


def show(document: Leaks, screen: Screen, depth: int) -> None:
    screen.header(document, f"{document['process']}: {document['heap']}, {scope_text(document)}")
    for note in (*document["notes"], *document["unused_suppressions"]):
        screen.paragraph(note, "yellow", "! ")
    if document["leaks"]:
        screen.heading("Still growing")
        show_rows(document["leaks"], document["more"], screen, depth)
    elif verdict := all_clear(document):
        screen.line()
        screen.paragraph(verdict)
    if unjudged := document["unjudged"]:
        screen.heading("Grew, but could not be judged")
        show_rows(unjudged, document["more_unjudged"], screen, depth)
        for reason, advice in dict.fromkeys((row["reason"], row["advice"]) for row in unjudged):
            screen.paragraph(f"They grew {reason}. {advice}", "yellow", "! ")
    show_remarks(document, screen)
    if rows := document["process_growth"]:
        screen.heading("The process grows", "by more than any stack accounts for")
        show_figures(rows, screen)
    if finalized := document["finalized"]:
        screen.heading("Native memory that only a finalizer freed", "a missing Dispose")
        cells = [[figures.size(row["bytes"]), figures.count(row["count"])] for row in finalized]
        show_stacks(["freed", "count"], cells, finalized, screen, depth)


def all_clear(document: Leaks) -> str | None:
    if document["leaks"] or document["notes"] or document["unjudged"] or document["process_growth"]:
        return None
    return f"Nothing keeps growing{_reservation(document)}."


def _reservation(document: Leaks) -> str:
    if document["unrecorded"]:
        return " in what was recorded, but some memory was not seen"
    if document["process_growth"] is None:
        return " in this selection"
    return " but what is suppressed" if document["suppressed"]["stacks"] else ""


def show_rows(leaks: Sequence[LeakRow], more: int, screen: Screen, depth: int) -> None:
    cells = [
        [
            f"+{figures.size(leak['rate'])}/s",
            figures.size(leak["live"]),
            figures.count(leak["count"]),
            leak["heap"],
            _sparkline(leak["curve"]),
            f"from {leak['sites']:,} sites" if leak["sites"] > 1 else "",
            _remark(leak),
        ]
        for leak in leaks
    ]
    if leaks:
        show_stacks(["rate", "live", "count", "heap", "", "", ""], cells, leaks, screen, depth)
    if more:
        screen.line((f"and {more:,} more; raise --top to see them", "dim"))


def _remark(leak: LeakRow) -> str:
    if leak["resident"] is not None:
        return f"{figures.size(leak['resident'])} resident"
    return "released at exit" if leak["released_at_exit"] else ""


def show_remarks(document: Leaks, screen: Screen) -> None:
    if document["recycled"]:
        size = figures.size(document["recycled"])
        screen.paragraph(f"They also took over {size} of pooled objects that other methods had made.", "dim")
    for row in document["drained"]:
        screen.paragraph(
            f"{figures.size(row['live'])} from {row['name']} stopped growing and were dead at the exit, "
            "like a backlog that drained. If shutdown released them, a snapshot before the end shows a leak.",
            "dim",
        )
    if document["holder_command"]:
        screen.paragraph(f"see what holds them: {document['holder_command']}", indent="→ ")
    if (suppressed := document["suppressed"])["stacks"]:
        screen.line(
            (f"Suppressed: {suppressed['stacks']:,} holding {figures.size(suppressed['live'])}", "dim")
        )


def show_figures(rows: Sequence[FigureRow], screen: Screen) -> None:
    cells = [
        [
            f"{figures.change(row['rate'], row['unit'])}/s" if row["is_steady"] else "late",
            figures.change(row["growth"], row["unit"]),
            figures.amount(row["last"], row["unit"]),
            _sparkline(row["curve"]),
        ]
        for row in rows
    ]
    lines, _ = screen.columns(["rate", "growth", "last", ""], cells)
    screen.line((lines[0], "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        screen.line(line, (row["name"], "bold"))
        screen.paragraph(row["meaning"], "dim", "    ")


def _sparkline(curve: list[int]) -> str:
    points = np.interp(np.linspace(0, len(curve) - 1, _CURVE), np.arange(len(curve)), np.maximum(curve, 0))
    return "".join(_BARS[round(point / (points.max() or 1) * (len(_BARS) - 1))] for point in points)
