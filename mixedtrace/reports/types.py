"""`types`: a ranking of managed types, where in the heap they lie, and a histogram of sizes."""

import numpy as np

from mixedtrace.arrays import Mask, largest, sum_by
from mixedtrace.query import View
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe, title
from mixedtrace.reports.names import shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.selection import bytes_metric, count_metric

GENERATIONS = ("gen0", "gen1", "gen2", "large", "pinned", "frozen")
_COLUMNS = ("live", "live-count", "unconfirmed", "allocated", "allocations", "peak", "temporary")
_SIZE_CLASSES = 64
_BAR = 30


def build(view: View, top: int) -> Document:
    metric = view.selection.metric
    groups = view.group("type")
    columns = {name.replace("-", "_"): groups.own(view.column(name)) for name in _COLUMNS}
    columns |= {"value": groups.own(view.values), "count": groups.own(view.column(count_metric(metric)))}
    variance = np.bincount(groups.group, view.variance()[groups.counters], groups.size)

    # The census knows only types, so it cannot follow a selection of threads, stacks or times.
    trace, managed = view.profile.trace, view.in_heap("managed")
    census, _ = trace.latest("census", view.at.number)
    has_census = len(census) > 0 and view.mask[1:][managed[1:]].all() and not view.is_change
    symbol = view.profile.symbols.of_types(census["type"])
    generation = np.clip(census["generation"], 0, len(GENERATIONS) - 1)

    def generations(rows: Mask) -> Document | None:
        if not has_census:
            return None
        sizes, counts = (
            sum_by(generation[rows], census[c][rows], len(GENERATIONS)) for c in ("bytes", "count")
        )
        return {name: {"bytes": int(sizes[g]), "count": int(counts[g])} for g, name in enumerate(GENERATIONS)}

    rows = [
        {"name": groups.name(group), "margin": view.margin(variance[group])}
        | {name: int(column[group]) for name, column in columns.items()}
        | {"generations": generations(symbol == group)}
        for group in largest(columns["value"], top).tolist()
    ]
    return describe(view) | {
        "whole": int(np.abs(view.values).sum()),
        "rows": rows,
        "generations": generations(symbol >= 0),
        "census_time": trace.gauges(view.at.number).get("time.confirmed", 0) / 1e6,
        "sizes": _histogram(view),
    }


def _histogram(view: View) -> list[Document]:
    size_class = np.clip(view.profile.trace.counters["size_class"], 0, _SIZE_CLASSES - 1)
    metrics = bytes_metric(view.selection.metric), count_metric(view.selection.metric)
    sizes, counts = (sum_by(size_class, view.column(metric), _SIZE_CLASSES) for metric in metrics)
    present = np.flatnonzero(sizes | counts).tolist()
    return [{"up_to": 1 << n, "bytes": int(sizes[n]), "count": int(counts[n])} for n in present]


def show(document: Document, screen: Screen) -> None:
    screen.header(document, title(document))
    if document["rows"]:
        screen.line()
        _show_types(document, screen)
    if census := document["generations"]:
        screen.heading(
            "Generations", f"after the full collection at {figures.duration(document['census_time'])}"
        )
        cells = [
            [figures.size(part["bytes"]), figures.count(part["count"]), name] for name, part in census.items()
        ]
        screen.table(["bytes", "count", ""], [row for row in cells if row[1] != "0"])
    if sizes := document["sizes"]:
        screen.heading("Sizes")
        key = "bytes" if document["unit"] == "bytes" else "count"
        most = max(abs(row[key]) for row in sizes) or 1
        cells = [
            [
                _binary_size(row["up_to"]),
                figures.size(row["bytes"]),
                figures.count(row["count"]),
                _bar(row[key], most),
            ]
            for row in sizes
        ]
        screen.table(["up to", "bytes", "count", ""], cells, STYLES["type"])


def _show_types(document: Document, screen: Screen) -> None:
    metric, unit, wide = document["metric"], document["unit"], screen.width >= 120
    spread = GENERATIONS if wide and screen.limited and screen.width >= 160 else ()
    headers = [metric, "", "", "count", "unconfirmed", "allocated", "allocations", *spread, "mostly"]
    cells = []
    for row in document["rows"]:
        parts = {name: part["bytes"] for name, part in (row["generations"] or {}).items() if part["bytes"]}
        cells.append(
            [
                figures.amount(row["value"], unit),
                figures.margin(row["margin"], row["value"]),
                figures.share(row["value"], document["whole"]),
                figures.count(row["count"]) if unit == "bytes" else "",
                figures.size(row["unconfirmed"]) if metric == "live" and row["unconfirmed"] else "",
                figures.size(row["allocated"]) if metric != "allocated" else "",
                figures.count(row["allocations"]) if wide and not metric.startswith("alloc") else "",
                *(figures.size(parts[name]) if name in parts else "" for name in spread),
                max(parts, key=parts.__getitem__) if parts and not spread else "",
            ]
        )
    lines, room = screen.columns(headers, cells)
    screen.line((lines[0] + "type", "dim"))
    for line, row in zip(lines[1:], document["rows"], strict=True):
        screen.line(line, shorten_type(row["name"], room))


def _binary_size(power_of_two: int) -> str:
    unit, bits = divmod(power_of_two.bit_length() - 1, 10)
    return f"{1 << bits} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[unit]}"


def _bar(value: int, most: int) -> str:
    return "█" * round(_BAR * abs(value) / most) or "▏"
