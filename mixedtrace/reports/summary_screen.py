"""Prints the document of `report`."""

from mixedtrace.reports import figures
from mixedtrace.reports.common import blame_text, scope_text
from mixedtrace.reports.findings import screen as findings_screen
from mixedtrace.reports.names import shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.reports.summary_document import HeapSummary, Part, Site, Summary

_RELEASED = {
    "largest-confirmed": ("{heap} heap at its largest confirmed, {when}", "released since"),
    "peak": ("{heap} heap at its peak, {when}", "released since"),
    "closing": ("{heap} heap just before exit", "unconfirmed: garbage, or released by shutdown"),
}


def show(document: Summary, screen: Screen, top: int) -> None:
    show_title(document, screen)
    show_findings(document, screen, top)
    show_tables(document, screen)
    show_holders(document, screen)


def show_title(document: Summary, screen: Screen) -> None:
    version = f" on .NET {document['runtime_version']}" if document["runtime_version"] else ""
    rss = f", RSS {figures.size(document['rss'])}" if document["rss"] else ""
    estimates = "; sampled, with 95% margins" if document["sampled"] else ""
    screen.header(document, f"{document['process']}{version}, {scope_text(document)}{rss}{estimates}")


def show_findings(document: Summary, screen: Screen, top: int) -> None:
    """A finding takes several lines, so fewer are shown than rows of a table."""
    graph = document["heap_graph"]
    if document["findings"] or not (graph and graph["is_snapshot"]):  # A snapshot's holders are its answer.
        findings_screen.show(document["findings"], screen, (top + 1) // 2)


def show_tables(document: Summary, screen: Screen) -> None:
    if not (heaps := _used_heaps(document)):
        screen.paragraph("Nothing was allocated in this selection.")
        return
    graph = document["heap_graph"]
    if not (graph and graph["is_snapshot"]):
        screen.line()
        _show_totals(heaps, screen)
    for name, heap in heaps.items():
        _show_heap(document, name, heap, screen)
    if document["types"]:
        screen.heading(f"Types, {document['metric']}")
        cells = [_figures(row, document["unit"], row["margin"]) for row in document["types"]]
        lines, room = screen.columns([""] * 4, cells)
        for line, row in zip(lines[1:], document["types"], strict=True):
            screen.line(line, (shorten_type(row["name"], room), STYLES["type"]))


def show_holders(document: Summary, screen: Screen) -> None:
    graph = document["heap_graph"]
    if graph and graph["holding"]:
        from mixedtrace.reports import summary_holders

        summary_holders.show(graph["holding"], screen)
        if graph["command"] and not any(finding["holder"] for finding in document["findings"]):
            summary_holders.show_command(graph["command"], screen)
    elif graph and graph["problem"]:
        screen.line()
        screen.paragraph(graph["problem"], "yellow", "! ")


def _used_heaps(document: Summary) -> dict[str, HeapSummary]:
    return {name: heap for name, heap in document["heaps"].items() if heap["allocations"] or heap["live"]}


def _show_totals(heaps: dict[str, HeapSummary], screen: Screen) -> None:
    headers = ("", "live", "", "unconfirmed", "blocks", "peak", "allocated", "allocations", "temporary")
    rows = [
        [
            name.ljust(7),
            figures.size(heap["live"]),
            figures.margin(heap["live_margin"], heap["live"]),
            figures.size(heap["unconfirmed"]) if heap["unconfirmed"] else "",
            figures.count(heap["live_count"]),
            figures.size(heap["peak"]),
            figures.size(heap["allocated"]),
            figures.count(heap["allocations"]),
            figures.size(heap["temporary"]),
        ]
        for name, heap in heaps.items()
    ]
    lines, _ = screen.columns(headers, rows)
    if len(lines[0].rstrip()) > screen.width:
        lines, _ = screen.columns(headers[:-1], [row[:-1] for row in rows])
    for position, line in enumerate(lines):
        screen.line((line, "" if position else "dim"))


def _show_heap(document: Summary, name: str, heap: HeapSummary, screen: Screen) -> None:
    unit, runtime = document["unit"], heap["runtime"]
    if heap["sites"] or runtime["value"]:
        remark = "~ marks mostly unconfirmed bytes" if any(map(_is_unconfirmed, heap["sites"])) else ""
        screen.heading(f"{name.capitalize()} heap, {document['metric']}", remark)
        rows = [_site_figures(site, unit) for site in heap["sites"]]
        if name == "mapped" and document["metric"] == "live":
            for row, site in zip(rows, heap["sites"], strict=True):
                row[-1] = f"{figures.size(site['resident'])} resident"
        if runtime["value"]:
            rows.append(_figures(runtime, unit))
        lines, room = screen.columns([""] * 4, rows)
        for line, site in zip(lines[1:], heap["sites"], strict=False):
            screen.line(line, blame_text(site, room))
        if runtime["value"]:
            purposes = "code, loader heaps, assemblies" if name == "mapped" else "JIT, type loading"
            screen.line(lines[-1], (f"the runtime's own ({purposes})", "dim"))
    if released := heap["released"]:
        heading, remark = _RELEASED[released["basis"]]
        when = f"{figures.size(released['total'])} at {figures.duration(released['time'])}"
        screen.heading(heading.format(heap=name.capitalize(), when=when), remark)
        lines, room = screen.columns([""] * 4, [_site_figures(site, "bytes") for site in released["sites"]])
        for line, site in zip(lines[1:], released["sites"], strict=True):
            screen.line(line, blame_text(site, room))


def _is_unconfirmed(site: Site) -> bool:
    return site["unconfirmed"] * 2 > abs(site["value"])


def _site_figures(site: Site, unit: str) -> list[str]:
    return _figures(site, unit, site["margin"], mark="~" * _is_unconfirmed(site))


def _figures(row: Part, unit: str, margin: int = 0, mark: str = "") -> list[str]:
    return [
        (mark + figures.amount(row["value"], unit)).rjust(9),
        figures.margin(margin, row["value"]),
        figures.share(row["share"], 1).rjust(4),
        f"{figures.count(row['count'])} ×".rjust(9) if unit == "bytes" else "",
    ]
