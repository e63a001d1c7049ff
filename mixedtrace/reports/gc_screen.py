"""Prints the report of `gc`."""

from mixedtrace.query.gcs import OURS
from mixedtrace.reports import figures
from mixedtrace.reports.common import blame_text, scope_text
from mixedtrace.reports.gc import HEAP_PARTS, Culprit, Gc, GcReport
from mixedtrace.reports.screen import Screen

_WIDE = 130
_CAUSES = {
    "allocation": "gen0 was full",
    "promotion": "promoted objects filled gen2",
    "induced": "the program asked",
    "other": "the GC's own tuning",
    OURS: "forced by mixedtrace; not counted above",
}


def show(document: GcReport, screen: Screen, every_gc: bool = False) -> None:
    screen.header(document, _title(document))
    if document["count"]:
        pauses = ", ".join(
            f"{name} {figures.pause(value)}"
            for name, value in (
                ("longest", document["longest"]),
                ("p99", document["p99"]),
                ("median", document["p50"]),
            )
        )
        screen.paragraph(f"Pauses: {pauses}")
    if document["kinds"]:
        screen.line()
        _show_kinds(document, screen)
    threshold = f"{figures.count(document['loh_threshold'])} bytes or more, or pinned"
    _show_culprits(screen, "Large objects", threshold, document["large_objects"], "gen2 GCs", "allocated")
    remark = "their part of the pauses is an estimate"
    _show_culprits(screen, "Promoted, then dead", remark, document["promotion"], "gen2 GCs", "died")
    _show_culprits(screen, "Induced", "by GC.Collect or GC.AddMemoryPressure", document["induced"], "GCs", "")
    _show_culprits(screen, "Filling gen0", "", document["allocation"], "GCs", "allocated")
    if document["gcs"]:
        unlisted = f"{figures.count(document['unlisted'])} shorter ones are only in the totals"
        if every_gc:
            screen.heading("GCs", unlisted if document["unlisted"] else "")
        else:
            screen.heading("Longest pauses", "--list shows every GC")
        _show_gcs(document["gcs"], screen)


def _title(document: GcReport) -> str:
    count, duration = document["count"], figures.duration(document["duration"])
    cost = f"no GCs in {duration}"
    if count:
        cost = (
            f"{figures.count(count)} GC{'s' * (count > 1)} paused it for {figures.pause(document['pause'])}, "
            f"{document['paused_share']:.1%} of {duration}"
        )
    return f"{document['process']}: {cost}, {scope_text(document)}"


def _show_kinds(document: GcReport, screen: Screen) -> None:
    rows = [
        [
            figures.pause(kind["pause"]),
            "" if kind["cause"] == OURS else figures.share(kind["pause"], document["pause"]),
            figures.pause(kind["longest"]),
            figures.count(kind["count"]),
            figures.count(kind["background"]) if kind["background"] else "",
            figures.count(kind["compacting"]) if kind["compacting"] else "",
            f"gen{kind['generation']}, {_CAUSES.get(kind['cause'], kind['cause'])}",
        ]
        for kind in document["kinds"]
    ]
    screen.table(["pause", "", "longest", "GCs", "background", "compacting", "cause"], rows)


def _show_culprits(screen: Screen, title: str, remark: str, rows: list[Culprit], gcs: str, size: str) -> None:
    if not rows:
        return
    screen.heading(title, remark)
    cells = [
        [
            figures.pause(row["pause"]) if row["pause"] else "",
            f"{row['gcs']:,.1f}".removesuffix(".0") if round(row["gcs"], 1) else "",
            figures.size(row["bytes"]) if row["bytes"] else "",
            figures.count(row["objects"]) if row["objects"] else "",
        ]
        for row in rows
    ]
    lines, room = screen.columns(["pause", gcs, size, "objects"], cells)
    screen.line((lines[0] + "site", "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        screen.line(line, blame_text(row, room))


def _show_gcs(gcs: list[Gc], screen: Screen) -> None:
    parts = HEAP_PARTS if screen.width >= _WIDE else ()
    rows = [
        [
            str(gc["number"]),
            figures.duration(gc["time"]),
            figures.pause(gc["pause"]),
            figures.size(gc["before"]),
            figures.size(sum(gc["after"].values())),
            *(figures.size(size) for size in ([gc["survived"]] if parts else [])),
            *(figures.size(gc["after"][part]) for part in parts),
            _description(gc),
        ]
        for gc in gcs
    ]
    screen.table(["GC", "at", "pause", "before", "after", *(["survived"] if parts else []), *parts, ""], rows)


def _description(gc: Gc) -> str:
    kind = "background" if gc["background"] else "compacting" if gc["compacting"] else "blocking"
    cause = (
        f"by {gc['caller']}"
        if gc["caller"]
        else "forced by mixedtrace"
        if gc["cause"] == OURS
        else gc["cause"]
    )
    return f"gen{gc['generation']} {kind}, {cause}"
