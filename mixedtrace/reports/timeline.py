"""`timeline`: RSS, the heaps, collections and snapshots over time."""

from typing import TypedDict

import numpy as np
from rich.text import Text

from mixedtrace.arrays import Floats, Ints
from mixedtrace.query import View
from mixedtrace.query.gcs import Gcs
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.series import heap_series
from mixedtrace.reports import figures
from mixedtrace.reports.common import Scope, describe
from mixedtrace.reports.screen import Screen
from mixedtrace.trace import Trace

BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 5
_PAUSES_HEIGHT = 2
_LEAST_LABEL_WIDTH = 9
_PIPED_WIDTH = 100
LINE_STYLES = {"rss": "magenta", "managed": "cyan", "native": "yellow", "mapped": "green"}
_GENERATIONS = ("gen0", "gen1", "gen2")


class Mark(TypedDict):
    time: float
    kind: str
    name: str


class Timeline(Scope):
    """`time`, and `paused` and each list in `series` and `collections`, has an element for each moment."""

    has_history: bool
    time: list[float]
    series: dict[str, list[int]]
    collections: dict[str, list[int]]
    paused: list[float]  # Seconds of GC pauses since the previous moment, without the GCs that we forced.
    marks: list[Mark]


def trace_has_history(trace: Trace) -> bool:
    """A merged trace or a snapshot has only the empty start and one moment."""
    return len(trace.moments) > 2


def build(view: View) -> Timeline:
    trace, selection = view.profile.trace, view.selection
    first = (view.since or view.reset or trace.moments[0]).number
    shown = slice(first, view.at.number + 1)
    lines = {"rss": trace.gauge_series("rss")}
    lines |= {
        name: line for name, line in heap_series(view, selection.metric).items() if name in selection.heaps
    }
    if "managed" in lines and selection.metric == "live":
        lines["confirmed"] = heap_series(view, "confirmed")["managed"]
    marks: list[Mark] = [
        {"time": trace.moments[number].time / 1e6, "kind": trace.moments[number].kind, "name": label}
        for number, label in moment_labels(trace.moments).items()
        if first <= number <= view.at.number and trace.moments[number].kind in ("snapshot", "reset")
    ]
    gcs = Gcs(view)
    return {
        **describe(view),
        "has_history": trace_has_history(trace),
        "time": [moment.time / 1e6 for moment in trace.moments[shown]],
        "series": {name: line[shown].tolist() for name, line in lines.items()},
        "collections": {name: trace.gauge_series(f"gc.{name}")[shown].tolist() for name in _GENERATIONS},
        "paused": (gcs.by_moment("pause", gcs.of_program)[shown] / 1e6).tolist(),
        "marks": marks,
    }


def show(document: Timeline, screen: Screen) -> None:
    times = np.array(document["time"])
    start, end = figures.duration(times[0]), figures.duration(times[-1])
    if not document["has_history"]:
        screen.header(document, f"{document['process']}: one moment, so there is nothing to draw")
        last = {name: line[-1] for name, line in document["series"].items() if name in LINE_STYLES}
        screen.table(["", ""], [[figures.size(size), name] for name, size in last.items() if size])
        return
    screen.header(document, f"{document['process']}: from {start} to {end}")
    collections = {
        f"{figures.count(counts[-1] - counts[0])} {name}": counts
        for name, counts in document["collections"].items()
        if counts[-1] != counts[0]
    }
    label_width = max([_LEAST_LABEL_WIDTH, *map(len, collections)])
    width = (screen.width if screen.limited else _PIPED_WIDTH) - label_width - 2

    def column_of(time: Floats) -> Ints:
        return np.array(np.rint((time - times[0]) / (times[-1] - times[0] or 1) * (width - 1)), np.int64)

    columns, lines = column_of(times), document["series"]
    for name, style in LINE_STYLES.items():
        if any(lines.get(name, ())):
            values = resample(lines[name], columns, width)
            split = name == "managed" and "confirmed" in lines
            remark = f"most {figures.size(max(lines[name]))}, last {figures.size(lines[name][-1])}"
            title = "RSS" if name == "rss" else f"{name.capitalize()} heap, {document['metric']}"
            screen.heading(title, remark + ("; ░ is unconfirmed" if split else ""))
            solid = resample(lines["confirmed"], columns, width) if split else values
            _plot(screen, values, solid, style, label_width, figures.size(max(int(values.max()), 1)))

    if any(document["paused"]):
        _show_pauses(document, screen, width, label_width)

    screen.line()
    for label, counts in collections.items():
        marked = set(columns[np.diff(counts, prepend=counts[0]) > 0].tolist())
        dots = "".join("•" if column in marked else " " for column in range(width))
        screen.line((f"{label:>{label_width}} │", "dim"), dots)
    axis, marks = ["─"] * width, document["marks"]
    for column in column_of(np.array([mark["time"] for mark in marks])):
        axis[column] = "▲"
    screen.line((" " * label_width + " └" + "".join(axis), "dim"))
    screen.line((" " * (label_width + 2) + start + end.rjust(width - len(start)), "dim"))
    if marks:
        screen.paragraph(
            ", ".join(f"{mark['name']} at {figures.duration(mark['time'])}" for mark in marks), indent="▲ "
        )


def resample(values: list[int], columns: Ints, width: int) -> Ints:
    """Joins sparse moments with straight lines. Where they are dense, a column shows its highest."""
    resampled: Ints = np.interp(np.arange(width), columns, np.clip(values, 0, 2**62)).astype(np.int64)
    np.maximum.at(resampled, columns, values)
    return resampled


def _show_pauses(document: Timeline, screen: Screen, width: int, label_width: int) -> None:
    """Each column shows the share of its own stretch of time."""
    times, paused = document["time"], np.cumsum(document["paused"])
    edges = np.linspace(times[0], times[-1], width + 1)
    shares = np.minimum(np.diff(np.interp(edges, times, paused)) / max(edges[1] - edges[0], 1e-9), 1)
    whole = paused[-1] / max(times[-1] - times[0], 1e-6)
    screen.heading("Paused for GCs", f"{figures.pause(paused[-1])}, {whole:.1%} of the time")
    millionths = np.array(shares * 1e6, np.int64)
    _plot(screen, millionths, millionths, "red", label_width, f"{shares.max():.1%}", _PAUSES_HEIGHT)


def _plot(
    screen: Screen, values: Ints, solid: Ints, style: str, label_width: int, top: str, height: int = _HEIGHT
) -> None:
    most = max(int(values.max()), 1)
    eighths, solid_eighths = (np.ceil(line / most * height * 8).astype(np.int64) for line in (values, solid))
    for level in reversed(range(height)):
        cells = Text()
        for whole, firm in zip(
            *(np.clip(e - level * 8, 0, 8) for e in (eighths, solid_eighths)), strict=True
        ):
            cells.append(*((BLOCKS[firm], style) if firm * 2 >= whole else ("░", f"dim {style}")))
        label = top if level == height - 1 else "" if level else "0"
        screen.line((f"{label:>{label_width}} │", "dim"), cells)
