"""`timeline`: RSS, the heaps, collections and snapshots over time."""

import numpy as np
from rich.text import Text

from mixedtrace.arrays import Floats, Ints
from mixedtrace.query import View
from mixedtrace.query.moments import moment_labels
from mixedtrace.query.series import heap_series
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe
from mixedtrace.reports.screen import Screen

BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT = 5
_MARGIN = 10
_PIPED_WIDTH = 100
LINE_STYLES = {"rss": "magenta", "managed": "cyan", "native": "yellow", "mapped": "green"}
_GENERATIONS = ("gen0", "gen1", "gen2")


def build(view: View) -> Document:
    """Every list has an element for each moment."""
    trace, selection = view.profile.trace, view.selection
    first = (view.since or view.reset or trace.moments[0]).number
    shown = slice(first, view.at.number + 1)
    lines = {"rss": trace.gauge_series("rss")}
    lines |= {
        name: line for name, line in heap_series(view, selection.metric).items() if name in selection.heaps
    }
    if "managed" in lines and selection.metric == "live":
        lines["confirmed"] = np.minimum(heap_series(view, "confirmed")["managed"], lines["managed"])
    marks = [
        {"time": trace.moments[number].time / 1e6, "kind": trace.moments[number].kind, "name": label}
        for number, label in moment_labels(trace.moments).items()
        if first <= number <= view.at.number and trace.moments[number].kind in ("snapshot", "reset")
    ]
    return describe(view) | {
        "time": [moment.time / 1e6 for moment in trace.moments[shown]],
        "series": {name: line[shown].tolist() for name, line in lines.items()},
        "collections": {name: trace.gauge_series(f"gc.{name}")[shown].tolist() for name in _GENERATIONS},
        "marks": marks,
    }


def show(document: Document, screen: Screen) -> None:
    times = np.array(document["time"])
    start, end = figures.duration(times[0]), figures.duration(times[-1])
    screen.header(document, f"{document['process']}: from {start} to {end}")
    width = (screen.width if screen.limited else _PIPED_WIDTH) - _MARGIN - 1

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
            _plot(screen, values, resample(lines["confirmed"], columns, width) if split else values, style)

    screen.line()
    for name, counts in document["collections"].items():
        if total := counts[-1] - counts[0]:
            marked = set(columns[np.diff(counts, prepend=counts[0]) > 0].tolist())
            label = f"{total} {name}"[-_MARGIN + 1 :].rjust(_MARGIN - 1)
            screen.line(
                (f"{label} │", "dim"), "".join("•" if column in marked else " " for column in range(width))
            )
    axis, marks = ["─"] * width, document["marks"]
    for column in column_of(np.array([mark["time"] for mark in marks])):
        axis[column] = "▲"
    screen.line((" " * _MARGIN + "└" + "".join(axis), "dim"))
    screen.line((" " * (_MARGIN + 1) + start + end.rjust(width - len(start)), "dim"))
    if marks:
        screen.paragraph(
            ", ".join(f"{mark['name']} at {figures.duration(mark['time'])}" for mark in marks), indent="▲ "
        )


def resample(values: list[int], columns: Ints, width: int) -> Ints:
    """Joins sparse moments with straight lines. Where they are dense, a column shows its highest."""
    resampled: Ints = np.interp(np.arange(width), columns, np.clip(values, 0, 2**62)).astype(np.int64)
    np.maximum.at(resampled, columns, values)
    return resampled


def _plot(screen: Screen, values: Ints, solid: Ints, style: str) -> None:
    most = max(int(values.max()), 1)
    eighths, solid_eighths = (np.ceil(line / most * _HEIGHT * 8).astype(np.int64) for line in (values, solid))
    for level in reversed(range(_HEIGHT)):
        cells = Text()
        for whole, firm in zip(
            *(np.clip(e - level * 8, 0, 8) for e in (eighths, solid_eighths)), strict=True
        ):
            cells.append(*((BLOCKS[firm], style) if firm * 2 >= whole else ("░", f"dim {style}")))
        label = figures.size(most) if level == _HEIGHT - 1 else "" if level else "0"
        screen.line((f"{label:>{_MARGIN - 1}} │", "dim"), cells)
