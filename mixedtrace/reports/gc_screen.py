"""Prints the report of `gc`."""

from mixedtrace.query.gcs import OURS
from mixedtrace.reports import figures
from mixedtrace.reports.common import blame_text, scope_text
from mixedtrace.reports.gc import HEAP_PARTS, Culprit, Gc, GcReport, Kind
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
    screen.header(document, f"{document['process']}: {cost_text(document)}, {scope_text(document)}")
    if document["count"]:
        screen.paragraph(pauses_text(document))
    if document["kinds"]:
        screen.line()
        _show_kinds(document, screen)
    for title, remark, rows, gcs, size in culprit_tables(document):
        _show_culprits(screen, title, remark, rows, gcs, size)
    if document["gcs"]:
        unlisted = f"{figures.count(document['unlisted'])} shorter ones are only in the totals"
        if every_gc:
            screen.heading("GCs", unlisted if document["unlisted"] else "")
        else:
            screen.heading("Longest pauses", "--list shows every GC")
        _show_gcs(document["gcs"], screen)


def cost_text(document: GcReport) -> str:
    count, duration = document["count"], figures.duration(document["duration"])
    if not count:
        return f"no GCs in {duration}"
    return (
        f"{figures.count(count)} GC{'s' * (count > 1)} paused it for {figures.pause(document['pause'])}, "
        f"{document['paused_share']:.1%} of {duration}"
    )


def pauses_text(document: GcReport) -> str:
    longest, p99, median = map(figures.pause, (document["longest"], document["p99"], document["p50"]))
    return f"Pauses: longest {longest}, p99 {p99}, median {median}"


def kind_text(kind: Kind) -> str:
    return f"gen{kind['generation']}, {_CAUSES.get(kind['cause'], kind['cause'])}"


def culprit_tables(document: GcReport) -> list[tuple[str, str, list[Culprit], str, str]]:
    """Each one's title, remark and rows, and what to call their GCs and their bytes."""
    threshold = f"{figures.count(document['loh_threshold'])} bytes or more, or pinned"
    estimate = "their part of the pauses is an estimate"
    return [
        ("Large objects", threshold, document["large_objects"], "gen2 GCs", "allocated"),
        ("Promoted, then dead", estimate, document["promotion"], "gen2 GCs", "died"),
        ("Induced", "by GC.Collect or GC.AddMemoryPressure", document["induced"], "GCs", ""),
        ("Filling gen0", "", document["allocation"], "GCs", "allocated"),
    ]


def _show_kinds(document: GcReport, screen: Screen) -> None:
    rows = [
        [
            figures.pause(kind["pause"]),
            "" if kind["cause"] == OURS else figures.share(kind["pause"], document["pause"]),
            figures.pause(kind["longest"]),
            figures.count(kind["count"]),
            figures.count(kind["background"]) if kind["background"] else "",
            figures.count(kind["compacting"]) if kind["compacting"] else "",
            kind_text(kind),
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
            gc_text(gc),
        ]
        for gc in gcs
    ]
    screen.table(["GC", "at", "pause", "before", "after", *(["survived"] if parts else []), *parts, ""], rows)


def gc_text(gc: Gc) -> str:
    kind = "background" if gc["background"] else "compacting" if gc["compacting"] else "blocking"
    cause = (
        f"by {gc['caller']}"
        if gc["caller"]
        else "forced by mixedtrace"
        if gc["cause"] == OURS
        else gc["cause"]
    )
    return f"gen{gc['generation']} {kind}, {cause}"
