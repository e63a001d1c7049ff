"""The documents of `leaks` and `gc`, as tables for the page."""

from collections.abc import Iterable, Sequence

from mixedtrace.errors import MixedtraceError
from mixedtrace.page.data import Cell, Column, Detail, Row, Section, Table
from mixedtrace.query import View
from mixedtrace.reports import figures, gc, gc_screen, leaks, leaks_screen
from mixedtrace.reports.common import blame_text, scope_text
from mixedtrace.reports.stacks import Frame, inlined_frames
from mixedtrace.symbols.line import lines_text

_MOST_LEAKS = 20
_MOST_GCS = 50
_MOST_FRAMES = 100
_SITE_ROOM = 200


def table(title: str, remark: str, columns: str, rows: Iterable[Row]) -> Table:
    """`columns` is like `Type:name, Live:bytes`. Its first row starts open."""
    pairs = (column.split(":") for column in columns.split(", "))
    rows = list(rows)
    if rows and rows[0]["details"]:
        rows[0]["isOpen"] = True
    return {
        "title": title,
        "remark": remark,
        "columns": [Column(title, format) for title, format in pairs],  # type: ignore[arg-type]
        "rows": rows,
    }


def row(*cells: Cell, details: Iterable[Detail] = ()) -> Row:
    return {"cells": list(cells), "details": list(details), "isOpen": False}


def stack_details(frames: Sequence[Frame]) -> list[Detail]:
    """Innermost first."""
    shown = [part for frame in frames for part in (frame, *inlined_frames(frame))][::-1]
    details = [
        Detail(
            "← " if position else "",
            frame["name"],
            "type" if frame["category"] == "type" else "user" if frame["user"] else "library",
            lines_text(frame["lines"]),
        )
        for position, frame in enumerate(shown[:_MOST_FRAMES])
    ]
    rest = len(shown) - len(details)
    return details + [Detail("← ", f"{rest:,} more", "library")] * bool(rest)


def leaks_section(view: View) -> Section:
    found = leaks.build(view.select(metric="live"), _MOST_LEAKS)
    columns = "Site:name, Heap:text, Growth:curve, Rate:rate, Live:bytes, Blocks:count"
    doubts = dict.fromkeys(f"They grew {one['reason']}. {one['advice']}" for one in found["unjudged"])
    tables = [
        table("Still growing", _more(found["more"]), columns, map(_leak_row, found["leaks"])),
        table(
            "Grew, but could not be judged",
            " ".join([*doubts, _more(found["more_unjudged"])]),
            columns,
            map(_leak_row, found["unjudged"]),
        ),
        table(
            "The process grows",
            "by more than any stack accounts for",
            "What:text, Growth:curve, Change:text, Last:text",
            (
                row(
                    f"{one['name']}: {one['meaning']}",
                    one["curve"],
                    figures.change(one["growth"], one["unit"]),
                    figures.amount(one["last"], one["unit"]),
                )
                for one in found["process_growth"] or ()
            ),
        ),
        table(
            "Native memory that only a finalizer freed",
            "a missing Dispose",
            "Site:name, Freed:bytes, Blocks:count",
            (
                row(_culprit_text(one), one["bytes"], one["count"], details=stack_details(one["frames"]))
                for one in found["finalized"]
            ),
        ),
    ]
    return {
        "id": "leaks",
        "title": "Leaks",
        "remark": scope_text(found),
        "paragraphs": [*found["notes"], *filter(None, [leaks_screen.all_clear(found)])],
        "tables": tables,
    }


def _more(count: int) -> str:
    return f"{count:,} smaller ones are left out." if count else ""


def _leak_row(leak: leaks.LeakRow) -> Row:
    remarks = f", from {leak['sites']:,} sites" if leak["sites"] > 1 else ""
    remarks += ", released at exit" if leak["released_at_exit"] else ""
    cells = leak["heap"], leak["curve"], leak["rate"], leak["live"], leak["count"]
    return row(_culprit_text(leak) + remarks, *cells, details=stack_details(leak["frames"]))


def _culprit_text(culprit: leaks.Culprit) -> str:
    lines = next(
        (frame["lines"] for frame in culprit["frames"][::-1] if frame["name"] == culprit["name"]), []
    )
    return " ".join(filter(None, (culprit["name"], lines_text(lines), culprit["what"])))


def gc_section(view: View) -> Section | None:
    """None if there was no GC, or the trace has no history of them."""
    try:
        found = gc.gc_report(view.select(heap=None, metric="live", at=view.selection.at or "end"), _MOST_GCS)
    except MixedtraceError:
        return None
    if not found["count"]:
        return None
    by_cause = table(
        "By cause",
        "",
        "Cause:text, Pause:pause, Longest:pause, GCs:count, Background:count, Compacting:count",
        (
            row(
                gc_screen.kind_text(k), k["pause"], k["longest"], k["count"], k["background"], k["compacting"]
            )
            for k in found["kinds"]
        ),
    )
    by_site = [
        table(
            title,
            remark,
            f"Site:name, Pause:pause, {gcs}:count, {size.capitalize()}:bytes, Objects:count",
            (
                row(blame_text(c, _SITE_ROOM).plain, c["pause"], round(c["gcs"], 1), c["bytes"], c["objects"])
                for c in culprits
            ),
        )
        for title, remark, culprits, gcs, size in gc_screen.culprit_tables(found)
    ]
    longest = table(
        "Longest pauses",
        "with the heap's size before and after",
        "GC:text, At:seconds, Pause:pause, Before:bytes, After:bytes, gen0:bytes, gen1:bytes, gen2:bytes, "
        "LOH:bytes, POH:bytes",
        (
            row(
                f"#{one['number']} {gc_screen.gc_text(one)}",
                *(one["time"], one["pause"], one["before"], sum(one["after"].values())),
                *(one["after"][part] for part in gc.HEAP_PARTS),
            )
            for one in found["gcs"]
        ),
    )
    return {
        "id": "gcs",
        "title": "GCs",
        "remark": scope_text(found),
        "paragraphs": [f"{gc_screen.cost_text(found)}. {gc_screen.pauses_text(found)}."],
        "tables": [by_cause, *by_site, longest],
    }
