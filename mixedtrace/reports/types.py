"""`types`: a ranking of managed types, where in the heap they lie, and a histogram of sizes."""

from functools import cache
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, largest, sum_by
from mixedtrace.query import Groups, View
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.reports import figures
from mixedtrace.reports.common import MainMetrics, Scope, describe, title
from mixedtrace.reports.names import shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.selection import bytes_metric, count_metric

GENERATIONS = ("gen0", "gen1", "gen2", "large", "pinned", "frozen")
_SIZE_CLASSES = 64
_BAR = 30


class Part(TypedDict):
    bytes: int
    count: int


class SizeClass(Part):
    up_to: int


class Row(MainMetrics):
    name: str
    boxed: bool
    margin: int
    value: int
    count: int
    generations: dict[str, Part] | None


class Types(Scope):
    whole: int
    rows: list[Row]
    generations: dict[str, Part] | None
    census_time: float
    sizes: list[SizeClass]


def build(view: View, top: int) -> Types:
    groups = view.group("type")
    variance = np.bincount(groups.group, view.variance()[groups.counters], groups.size)
    own = cache(lambda metric: groups.own(view.column(metric)))
    census = _census(view, groups)

    def generations(types: slice) -> dict[str, Part] | None:
        if census is None:
            return None
        sizes, counts = (table[types].sum(axis=0).tolist() for table in census)
        return {name: {"bytes": sizes[g], "count": counts[g]} for g, name in enumerate(GENERATIONS)}

    rows: list[Row] = [
        {
            "name": groups.name(group),
            "boxed": group in view.profile.symbols.boxed,
            "margin": view.margin(variance[group]),
            "live": int(own("live")[group]),
            "live_count": int(own("live-count")[group]),
            "unconfirmed": int(own("unconfirmed")[group]),
            "allocated": int(own("allocated")[group]),
            "allocations": int(own("allocations")[group]),
            "peak": int(own("peak")[group]),
            "temporary": int(own("temporary")[group]),
            "value": int(own(view.selection.metric)[group]),
            "count": int(own(count_metric(view.selection.metric))[group]),
            "generations": generations(slice(group, group + 1)),
        }
        for group in largest(own(view.selection.metric), top).tolist()
    ]
    return {
        **describe(view),
        "whole": int(np.abs(view.values).sum()),
        "rows": rows,
        "generations": generations(slice(None)),
        "census_time": view.profile.trace.gauges(view.at.number).get("time.confirmed", 0) / 1e6,
        "sizes": [] if is_heap_snapshot(view.profile.trace) else _histogram(view),
    }


def _census(view: View, groups: Groups) -> tuple[Ints, Ints] | None:
    """The bytes and the objects that the last full GC left, by type and generation.

    The census knows only types, so it cannot follow a selection of threads, stacks or times.
    """
    trace, symbols = view.profile.trace, view.profile.symbols
    census, _ = trace.latest("census", view.at.number)
    if not len(census) or view.is_change or not view.mask[1:][view.in_heap("managed")[1:]].all():
        return None
    cell = symbols.of_types(census["type"]) * len(GENERATIONS)
    cell += np.clip(census["generation"], 0, len(GENERATIONS) - 1)
    sizes, counts = (
        sum_by(cell, census[column], len(symbols) * len(GENERATIONS)).reshape(len(symbols), -1)
        for column in ("bytes", "count")
    )
    if view.sampled:
        # Sampled counts are fractions. Sharing out each type's rounded count keeps the parts adding up to it.
        whole = groups.own(view.whole_blocks(trace.measure("confirmed", view.at.number).blocks))
        whole = np.pad(whole, (0, len(symbols) - len(whole)))
        running = np.cumsum(counts, axis=1)
        shares = running / np.maximum(running[:, -1:], 1)
        return sizes, np.array(np.diff(np.rint(shares * whole[:, None]), axis=1, prepend=0), np.int64)
    return sizes, counts


def _histogram(view: View) -> list[SizeClass]:
    size_class = np.clip(view.profile.trace.counters["size_class"], 0, _SIZE_CLASSES - 1)
    metrics = bytes_metric(view.selection.metric), count_metric(view.selection.metric)
    sizes, counts = (sum_by(size_class, view.column(metric), _SIZE_CLASSES) for metric in metrics)
    present = np.flatnonzero(sizes | counts).tolist()
    return [{"up_to": 1 << n, "bytes": int(sizes[n]), "count": int(counts[n])} for n in present]


def show(document: Types, screen: Screen) -> None:
    screen.header(document, title(document))
    if document["rows"]:
        screen.line()
        _show_types(document, screen)
    if census := document["generations"]:
        screen.heading("Generations", f"after the full GC at {figures.duration(document['census_time'])}")
        cells = [
            [figures.size(part["bytes"]), figures.count(part["count"]), name] for name, part in census.items()
        ]
        screen.table(["bytes", "count", ""], [row for row in cells if row[1] != "0"])
    if sizes := document["sizes"]:
        screen.heading("Sizes")
        values = [row["bytes"] if document["unit"] == "bytes" else row["count"] for row in sizes]
        most = max(map(abs, values)) or 1
        cells = [
            [
                _binary_size(row["up_to"]),
                figures.size(row["bytes"]),
                figures.count(row["count"]),
                _bar(value, most),
            ]
            for row, value in zip(sizes, values, strict=True)
        ]
        screen.table(["up to", "bytes", "count", ""], cells, STYLES["type"])


def _show_types(document: Types, screen: Screen) -> None:
    metric, unit, wide = document["metric"], document["unit"], screen.width >= 120
    spread = GENERATIONS if wide and screen.limited and screen.width >= 160 else ()
    headers = [metric, "", "", "count", "unconfirmed", "allocated", "allocations", *spread, "mostly"]
    cells = []
    has_history = bool(document["sizes"])  # A snapshot has neither sizes nor what was allocated.
    # Generations are those of the survivors. Beside another metric they would read as its parts.
    is_about_survivors = bytes_metric(metric) in ("live", "confirmed")
    for row in document["rows"]:
        census = (row["generations"] or {}) if is_about_survivors else {}
        parts = {name: part["bytes"] for name, part in census.items() if part["bytes"]}
        cells.append(
            [
                figures.amount(row["value"], unit),
                figures.margin(row["margin"], row["value"]),
                figures.share(row["value"], document["whole"]),
                figures.count(row["count"]) if unit == "bytes" else "",
                figures.size(row["unconfirmed"]) if metric == "live" and row["unconfirmed"] else "",
                figures.size(row["allocated"]) if has_history and metric != "allocated" else "",
                figures.count(row["allocations"])
                if has_history and wide and not metric.startswith("alloc")
                else "",
                *(figures.size(parts[name]) if name in parts else "" for name in spread),
                max(parts, key=parts.__getitem__) if parts and not spread else "",
            ]
        )
    lines, room = screen.columns(headers, cells)
    screen.line((lines[0] + "type", "dim"))
    for line, row in zip(lines[1:], document["rows"], strict=True):
        mark = " (boxed)" * row["boxed"]
        screen.line(line, shorten_type(row["name"], room - len(mark)), (mark, "dim"))


def _binary_size(power_of_two: int) -> str:
    unit, bits = divmod(power_of_two.bit_length() - 1, 10)
    return f"{1 << bits} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[unit]}"


def _bar(value: int, most: int) -> str:
    return "█" * round(_BAR * abs(value) / most) or "▏"
