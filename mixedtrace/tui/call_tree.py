"""The tree, as a table. Only the lines on the screen are ever formatted."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from mixedtrace.reports import figures as numbers
from mixedtrace.reports.screen import STYLES
from mixedtrace.reports.stacks import name_text
from mixedtrace.selection import METRICS
from mixedtrace.symbols.line import LineDocument
from mixedtrace.tui.explorer import Figures
from mixedtrace.tui.outline import Entry, Outline, hottest

_CELL = 11
_SHARE = 5
_ROOM_FOR_NAMES = 56
_MARKS = {True: "▾ ", False: "▸ ", None: "· "}


class CallTree(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"call-tree--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, action, show=False)
        for keys, action in {
            "up,k": "move(-1)",
            "down,j": "move(1)",
            "pageup": "page(-1)",
            "pagedown": "page(1)",
            "home": "page(-1000000)",
            "end": "page(1000000)",
            "left": "close",
            "right": "open",
            "enter,space": "toggle_open",
            "e": "descend",
        }.items()
    ]

    class Changed(Message):
        """The cursor has moved, or other rows are open."""

    def __init__(self) -> None:
        super().__init__()
        self.outline = Outline()
        self.figures: Figures | None = None
        self.entries: list[Entry] = []
        self.cursor = 0
        # By key, so that they do not blink when the trace grows.
        self.lines: dict[int, list[LineDocument]] = {}
        self.matches: set[int] = set()
        self._follows_hottest = True

    @property
    def current(self) -> Entry | None:
        return self.entries[self.cursor] if self.entries else None

    def show(self, figures: Figures) -> None:
        is_turned = self.figures and (self.figures.tree.upright is None) != (figures.tree.upright is None)
        self.figures = figures
        if self._follows_hottest or is_turned:
            self._lay_out(self.outline.reveal(figures, hottest(figures)))
        else:
            self._lay_out()

    def go_to(self, row: int) -> None:
        assert self.figures
        self._follows_hottest = False
        self._lay_out(self.outline.reveal(self.figures, row))

    def sort_by(self, column: str) -> None:
        self.outline.sort = column if self.figures and column != self.figures.about["metric"] else None
        self._lay_out()

    def next_sort(self) -> None:
        choices = [*self._columns(), "name"]
        self.sort_by(choices[(choices.index(self._sort()) + 1) % len(choices)])

    def action_move(self, lines: int) -> None:
        self._follows_hottest = False
        if self.figures and self.outline.hidden_at_top and self.cursor + lines >= len(self.entries):
            self.outline.open_top(self.figures)
            self._lay_out()
        self._place(self.cursor + lines)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1))

    def action_open(self) -> None:
        if self.current and (self.current.is_open is False or self.current.hidden):
            self.action_toggle_open()
        elif self.current and self.current.is_open:
            self.action_move(1)

    def action_close(self) -> None:
        if self.current and self.current.is_open:
            self._set_open(self.current, False)
        elif self.current and self.current.parent >= 0:
            self.action_move(self.current.parent - self.cursor)

    def action_toggle_open(self) -> None:
        if self.current and self.current.is_open is not None:
            self._set_open(self.current, not self.current.is_open or self.current.hidden > 0)

    def _set_open(self, entry: Entry, is_open: bool) -> None:
        self._follows_hottest = False
        self.outline.set_open(entry, is_open)
        self._lay_out()

    def action_descend(self) -> None:
        if self.figures and self.current:
            self.go_to(self.figures.heaviest_way(self.current.row)[-1])

    def on_click(self, event: events.Click) -> None:
        position = event.y - 1 + self.scroll_offset.y
        if event.y == 0 and self.figures:
            columns = [*self._columns(), "name"]
            self.sort_by(columns[min(max(event.x - _SHARE, 0) // _CELL, len(columns) - 1)])
        elif position == self.cursor:
            self.action_toggle_open()
        elif position <= len(self.entries):
            self.action_move(position - self.cursor)

    def on_resize(self) -> None:
        self._place(self.cursor)

    def render_line(self, y: int) -> Strip:
        position, width, style = (
            y - 1 + self.scroll_offset.y,
            self.scrollable_content_region.width,
            self.rich_style,
        )
        if self.figures is None:
            text = Text()
        elif y == 0:
            text = self._header()
        elif position < len(self.entries):
            text = self._row(self.figures, self.entries[position], width)
            if position == self.cursor:
                style = self.get_component_rich_style("call-tree--cursor")
        elif position == len(self.entries) and self.outline.hidden_at_top:
            text = Text(f"  +{self.outline.hidden_at_top:,} small; go down to see them", "dim")
        else:
            text = Text("  Nothing here. h and m choose another heap or metric." * (position == 0), "dim")
        return Strip(text.render(self.app.console)).adjust_cell_length(width).apply_style(style)

    def _sort(self) -> str:
        columns = list(self.figures.columns) if self.figures else ["name"]
        return (
            self.outline.sort if self.outline.sort in (*columns, "name") and self.outline.sort else columns[0]
        )

    def _columns(self) -> list[str]:
        names = list(self.figures.columns) if self.figures else []
        fitting = max((self.size.width - _ROOM_FOR_NAMES) // _CELL, 2)
        return [name for number, name in enumerate(names) if number < fitting or name == self._sort()]

    def _header(self) -> Text:
        def label(name: str, is_first: bool = False) -> str:
            is_count = not is_first and METRICS.get(name) == "count"
            return "↓" * (name == self._sort()) + ("count" if is_count else name)

        first, *others = self._columns()
        labels = f"{label(first, True):>{_CELL}}".ljust(_CELL + _SHARE)[: _CELL + _SHARE]
        labels += "".join(f"{label(name):>{_CELL}.{_CELL - 1}}" for name in others)
        remark = "; each row is called by the next" if self.figures and self.figures.tree.upright else ""
        return Text.assemble((f"{labels}  {label('name')}{remark}", "bold dim"))

    def _fitted(self, guide: str, room: int) -> str:
        """Deep down, all guides shift left together, so that those near the cursor keep their shape."""
        step = max(room // 4 * 2, 2)
        shift = max(self.entries[self.cursor].guide_width // step - 1, 0) * step
        guide = "…" + guide[shift + 1 :] if shift else guide
        return guide if len(guide) <= room else guide[: room - 1] + "…"

    def _row(self, figures: Figures, entry: Entry, width: int) -> Text:
        spell = numbers.change if figures.view.is_change else numbers.amount
        columns = [figures.columns[name] for name in self._columns()]
        first, *others = (
            (spell(v, unit) if (v := values.item(entry.row)) else "") for unit, values in columns
        )
        part, whole = figures.weight.item(entry.row), figures.weight.item(0)
        heat = "bold red" if part * 2 > whole else "yellow" if part * 10 > whole else ""
        text = Text.assemble(
            (first.rjust(_CELL) + numbers.share(part, whole).rjust(_SHARE), heat),
            ("".join(cell.rjust(_CELL) for cell in others) + "  ", "dim"),
        )
        text.append(
            self._fitted(entry.guide, max((width - text.cell_len) // 3, 2)) + _MARKS[entry.is_open], "dim"
        )
        symbol = figures.tree[entry.row]
        name = name_text(
            symbol.name, STYLES[symbol.category], self.lines.get(entry.key, []), max(width - text.cell_len, 8)
        )
        if figures.tree.symbols.is_users(symbol):
            name.stylize(
                "bold", 0, name.spans[-1].start if self.lines.get(entry.key) and name.spans else None
            )
        if entry.row in self.matches:
            name.stylize("black on yellow")
        return text + name + Text(f"  +{entry.hidden:,} small" if entry.hidden else "", "dim")

    def _lay_out(self, key: int | None = None) -> None:
        """Puts the cursor on `key`. By default it stays on its row, or else on the nearest caller left."""
        if self.figures is None:
            return
        keys, position = [key], self.cursor if self.entries else -1
        while position >= 0:
            keys.append(self.entries[position].key)
            position = self.entries[position].parent
        self.entries = self.outline.entries(self.figures)
        self.virtual_size = Size(0, len(self.entries) + 1 + bool(self.outline.hidden_at_top))
        positions: dict[int | None, int] = {entry.key: n for n, entry in enumerate(self.entries)}
        self._place(next((positions[key] for key in keys if key in positions), 0))

    def _place(self, cursor: int) -> None:
        self.cursor = max(min(cursor, len(self.entries) - 1), 0)
        context = self.size.height // 4
        around = Region(0, self.cursor - context, 1, 2 * context + 2)
        self.call_after_refresh(self.scroll_to_region, around, animate=False, force=True, immediate=True)
        self.refresh()
        self.post_message(self.Changed())
