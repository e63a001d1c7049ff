"""RSS and the heaps over time, with the moment shown. A click picks a moment, and a drag a range."""

import numpy as np
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from mixedtrace.arrays import Ints, largest
from mixedtrace.query.moments import starts_epoch
from mixedtrace.reports import figures as numbers
from mixedtrace.reports.timeline import BLOCKS, LINE_STYLES, resample, trace_has_history
from mixedtrace.tui.explorer import Figures

_LABEL = 18


class Timeline(Widget):
    ALLOW_SELECT = False

    class Picked(Message):
        def __init__(self, since: int | None, at: int) -> None:
            super().__init__()
            self.since, self.at = since, at

    def __init__(self) -> None:
        super().__init__()
        self._figures: Figures | None = None
        self._pressed: int | None = None

    def show(self, figures: Figures) -> None:
        self._figures = figures
        self.refresh(layout=True)

    def neighbour(self, moment: int, direction: int) -> int:
        """The next moment that is in another column, so that each key press shows."""
        columns = self._columns()
        beyond = np.flatnonzero((columns - columns[moment]) * direction > 0)
        last = len(columns) - 1
        return int(beyond[0] if direction > 0 else beyond[-1]) if beyond.size else last * (direction > 0)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self._figures:
            self._pressed = self._moment_at(event.x)
            self.capture_mouse()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if self._pressed is not None:
            first, last = sorted((self._pressed, self._moment_at(event.x)))
            self.post_message(self.Picked(first if first < last else None, last))
        self._pressed = None

    def render(self) -> Text:
        if self._figures is None or not trace_has_history(self._figures.view.profile.trace):
            return Text()
        view, columns, width = self._figures.view, self._columns(), self._width()
        first, last = int(columns[view.since.number if view.since else 0]), int(columns[view.at.number])
        rows = []
        for name, line in self._figures.series.items():
            if line.any():
                values = resample(line.tolist(), columns, width).clip(0)
                plot = Text(
                    "".join(BLOCKS[n] for n in np.ceil(values / max(values.max(), 1) * 7).astype(int))
                )
                plot.stylize(f"dim {LINE_STYLES[name]}")
                plot.stylize("not dim", first, last + 1)
                label = "RSS" if name == "rss" else name
                rows.append(Text.assemble(f" {label:8}{numbers.size(line[view.at.number]):>8} ", plot))

        axis = Text("─" * first + "━" * (last - first) + "▲" + "─" * (width - last - 1), "dim")
        marks = {columns[moment.number] for moment in view.profile.moments if starts_epoch(moment)} - {last}
        axis.plain = "".join("◆" if column in marks else c for column, c in enumerate(axis.plain))
        axis.stylize("not dim bold", first, last + 1)
        times = " of ".join(numbers.duration(m.time / 1e6) for m in (view.at, view.profile.moments[-1]))
        rows.append(Text.assemble((f" {times:{_LABEL - 1}.{_LABEL - 1}}", "dim"), axis))
        if split := self._figures.resident:
            names, sizes = list(split.parts), np.array(list(split.parts.values()))
            rows.append(Text.assemble((" RSS is", "dim")))
            for part in largest(sizes).tolist():
                text = Text.assemble(f"  {numbers.size(sizes[part])} ", (names[part], "dim"))
                if rows[-1].cell_len + text.cell_len >= self.size.width:
                    break
                rows[-1] += text
        return Text("\n", no_wrap=True).join(rows)

    def _width(self) -> int:
        return max(self.size.width - _LABEL - 1, 2)

    def _columns(self) -> Ints:
        assert self._figures
        times = np.array([moment.time for moment in self._figures.view.profile.moments])
        return np.array(np.rint(times / max(times[-1], 1) * (self._width() - 1)), np.int64)

    def _moment_at(self, x: int) -> int:
        distances = np.abs(self._columns() - (x - _LABEL))
        return int(np.flatnonzero(distances == distances.min())[-1])
