"""Holds the user's choices, and keeps the screen in step with them and with the trace."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Footer, Input, OptionList, Static

from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.child import ENDINGS
from mixedtrace.launch.live import INTERRUPTED, Link
from mixedtrace.query import Selection
from mixedtrace.query.lines import row_lines
from mixedtrace.query.moments import default_moment, starts_epoch
from mixedtrace.reports.common import title
from mixedtrace.selection import MAIN_METRICS
from mixedtrace.tui.call_tree import CallTree
from mixedtrace.tui.explorer import Explorer, Figures, details, search, whole_name
from mixedtrace.tui.outline import Entry
from mixedtrace.tui.panels import (
    NOTE_WIDTH,
    Neighbours,
    Note,
    SourcePreview,
    findings_text,
    headline,
    keys_text,
    root_paths_text,
)
from mixedtrace.tui.program import Program
from mixedtrace.tui.timeline import Timeline

Result = TypeVar("Result")
_HEAPS = (None, "managed", "native", "mapped", "all")
_PAUSE = 0.5  # Seconds between looks at the trace.
_REST = 4  # Following a large trace takes at most a fifth of a core.
_HEADLINE_DELAY = 0.3  # The source and the lines come first.
_SETTLING = 0.05  # So that a held key does not ask for the details of every row.


class TraceApp(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "CallTree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", "Quit"),
        Binding("question_mark", "keys", "Keys"),
        # With priority, these take effect before the keys that are typed right after them.
        Binding("o", "program", "Program", priority=True),
        Binding("slash", "search", "Search", priority=True),
        Binding("r", "findings", "Findings"),
        Binding("p", "root_paths", "Root paths"),
        Binding("h", "next_heap", "Heap"),
        Binding("m", "next_metric", "Metric"),
        Binding("s", "sort", "Sort"),
        Binding("i", "invert", "Invert"),
        Binding("f", "filter('focus')", "Focus"),
        Binding("x", "filter('ignore')", "Ignore"),
        Binding("u", "undo_filter", "Undo"),
        Binding("left_square_bracket", "step(-1)", "Time", key_display="[ ]"),
        Binding("b", "base", "Since"),
        Binding("ctrl+c", "interrupt", show=False, priority=True),
        *(
            Binding(key, action, show=False)
            for key, action in {
                "right_square_bracket": "step(1)",
                "left_curly_bracket": "snapshot(-1)",
                "right_curly_bracket": "snapshot(1)",
                "n": "match(1)",
                "N": "match(-1)",
                "t": "toggle_part('Timeline')",
                "d": "toggle_part('#panels')",
                "w": "warnings",
                "escape": "leave",
            }.items()
        ),
    ]

    def __init__(self, explorer: Explorer, selection: Selection, link: Link | None = None) -> None:
        super().__init__()
        self.selection, self.inverted = selection, False
        self.calls, self._timeline = CallTree(), Timeline()
        self._explorer, self._program = explorer, Program(link) if link else None
        self._heading, self._notice = Static("Waiting for the trace…", id="heading"), Static(id="notice")
        self._search = Input(placeholder="Search: text or a regular expression", id="search", compact=True)
        self._callers, self._callees, self._source = (
            Neighbours("Callers"),
            Neighbours("Callees"),
            SourcePreview(),
        )
        self._thread = ThreadPoolExecutor(1)
        self._earlier_filters: list[dict[str, tuple[str, ...]]] = []
        self._matches: list[int] = []
        self._with_lines: set[int] = set()
        self._trouble = ""
        self._headline = Static(id="headline")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._notice, self._headline, self._timeline, self.calls, self._search)
        yield Horizontal(self._callers, self._source, self._callees, id="panels")
        if self._program:
            yield self._program
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._update()
        self._follow()

    async def serve(self) -> None:
        """Like `run_async`, but a signal also puts the terminal back as it was."""
        for number in ENDINGS:
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # `run --live` starts us with them blocked.
        await self.run_async()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("program", "search") and (
            isinstance(self.focused, Input) or len(self.screen_stack) > 1
        ):
            return False
        return bool({"program": self._program, "undo_filter": self._earlier_filters}.get(action, True))

    # Queries

    async def _ask(self, question: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, question, *arguments)

    @work
    async def _follow(self) -> None:
        while True:
            started, trouble = time.process_time(), self._trouble
            try:
                if await self._ask(self._explorer.reload):
                    self._update()
                self._trouble = ""
            except MixedtraceError as error:
                self._trouble = str(error)
            if trouble != self._trouble:
                self._show_status()
            await asyncio.sleep(_PAUSE)
            await self._ask(int)  # Waits for the update, so that its cost is known.
            await asyncio.sleep((time.process_time() - started) * _REST if self.calls.figures else 0)

    @work(exclusive=True, group="figures")
    async def _update(self) -> None:
        try:
            figures = await self._ask(self._explorer.figures, self.selection, self.inverted)
        except MixedtraceError as error:
            self.notify(str(error), severity="warning", markup=False)
            shown = self.calls.figures.view.selection if self.calls.figures else Selection()
            if self.selection != Selection():
                self.selection = Selection() if self.selection == shown else shown
                self._update()
            return
        if figures:
            self._show_matches(await self._find(figures))
            self._with_lines.clear()
            self.calls.show(figures)
            self._timeline.show(figures)
            self._show_status()
            await asyncio.sleep(_HEADLINE_DELAY)
            with contextlib.suppress(MixedtraceError):  # `r` tells why.
                found = await self._ask(self._explorer.quick_findings, figures.view.selection)
                self._headline.update(headline(found))
                self._headline.display = bool(found)

    async def _find(self, figures: Figures | None) -> list[int]:
        return await self._ask(search, figures, self._search.value) if figures and self._search.value else []

    def _show_matches(self, matches: list[int]) -> None:
        self._matches, self.calls.matches = matches, set(matches)
        self._search.set_class(not matches, "unmatched")
        self.calls.refresh()

    @on(CallTree.Changed)
    @work(exclusive=True, group="details")
    async def _show_details(self) -> None:
        await asyncio.sleep(_SETTLING)
        try:
            if self.calls.figures:
                await self._fill_in(self.calls.figures, self.calls.current)
        except MixedtraceError as error:
            self.notify(str(error), severity="error", markup=False)

    async def _fill_in(self, figures: Figures, current: Entry | None) -> None:
        unasked = [entry for entry in self.calls.entries if entry.key not in self._with_lines]
        found = await self._ask(details, figures, current.row) if current else None
        self._callers.show(found.callers if found else [], figures.view.unit)
        self._callees.show(found.callees if found else [], figures.view.unit)
        self._source.show(found and found.source)
        if unasked:
            lines = await self._ask(row_lines, figures.tree, [entry.row for entry in unasked])
            for entry, of_row in zip(unasked, lines, strict=True):
                self.calls.lines[entry.key] = [line.document() for line in of_row]
                self._with_lines.add(entry.key)
            self.calls.refresh()
            figures.about["warnings"] = await self._ask(figures.view.profile.warnings)
            self._show_status()

    @on(Program.Changed)
    def _show_status(self) -> None:
        figures, notices = self.calls.figures, [self._trouble] if self._trouble else []
        heading = Text(title(figures.about) if figures else "Waiting for the trace…")
        is_running = self._program and not self._program.ending
        if figures:
            # That a running program has not ended yet is no news.
            notices += [
                text for text in figures.about["warnings"] if not (is_running and "still going" in text)
            ]
        more = f"({len(notices)}; w shows all) " * (len(notices) > 1)
        rows = [Text(f"! {more}{notice}", "yellow") for notice in notices[:1]]
        if self._program:
            state = Text.assemble(
                (f" {self._program.ending or 'running'} ", "reverse green" if is_running else "reverse")
            )
            heading = Text.assemble(state, " ", heading)
            rows += [Text(f"o: {self._program.last_line}", "dim")] if self._program.last_line else []
        self._heading.update(heading)
        self._notice.update(Text("\n").join(rows))
        self._notice.display = bool(rows)

    # Choices

    def _choose(self, **selectors: Any) -> None:
        self.selection = replace(self.selection, **selectors)
        self._update()

    def action_next_heap(self) -> None:
        self._choose(heap=_HEAPS[(_HEAPS.index(self.selection.heap) + 1) % len(_HEAPS)])

    def action_next_metric(self) -> None:
        is_change = self.calls.figures and self.calls.figures.view.is_change
        metrics = [metric for metric in MAIN_METRICS if not (is_change and metric == "peak")]
        position = metrics.index(self.selection.metric) if self.selection.metric in metrics else -1
        self._choose(metric=metrics[(position + 1) % len(metrics)])

    def action_invert(self) -> None:
        self.inverted = not self.inverted
        self._update()

    def action_sort(self) -> None:
        self.calls.next_sort()

    def action_filter(self, kind: str) -> None:
        if self.calls.figures and self.calls.current:
            name = self.calls.figures.tree[self.calls.current.row].name
            self._earlier_filters.append({kind: getattr(self.selection, kind)})
            self._choose(**{kind: (*getattr(self.selection, kind), whole_name(name))})
            self.refresh_bindings()

    def action_undo_filter(self) -> None:
        self._choose(**self._earlier_filters.pop())
        self.refresh_bindings()

    def action_step(self, direction: int) -> None:
        if figures := self.calls.figures:
            self._go_to_moment(self._timeline.neighbour(figures.view.at.number, direction))

    def action_snapshot(self, direction: int) -> None:
        if figures := self.calls.figures:
            moments, at = figures.view.profile.moments, figures.view.at.number
            beyond = moments[at + 1 :] if direction > 0 else moments[:at][::-1]
            if beyond:
                self._go_to_moment(next(filter(starts_epoch, beyond), beyond[-1]).number)

    def action_base(self) -> None:
        if self.selection.since is not None:
            self._choose(since=None)
        elif figures := self.calls.figures:
            self._choose(
                since=f"moment:{figures.view.at.number}", at=None if self.selection.at is None else "end"
            )

    @on(Timeline.Picked)
    def _pick(self, picked: Timeline.Picked) -> None:
        self._show_range(None if picked.since is None else f"moment:{picked.since}", picked.at)

    def _go_to_moment(self, number: int) -> None:
        since = self.calls.figures and self.calls.figures.view.since
        self._show_range(None if since and since.number > number else self.selection.since, number)

    def _show_range(self, since: str | float | None, number: int) -> None:
        """At the last moment, the view follows the trace again."""
        assert self.calls.figures
        is_default = number == default_moment(self.calls.figures.view.profile.trace).number
        self._choose(at=None if is_default else f"moment:{number}", since=since)

    # Search and panels

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    @on(Input.Changed, "#search")
    @work(exclusive=True, group="search")
    async def _search_as_typed(self) -> None:
        figures = None
        while figures is not self.calls.figures:  # Newer ones can come meanwhile.
            figures = self.calls.figures
            matches = await self._find(figures)
        if figures:
            self._show_matches(matches)
            if matches:
                self.calls.go_to(matches[0])

    @on(Input.Submitted, "#search")
    def _leave_search(self) -> None:
        self.calls.focus()

    def action_match(self, direction: int) -> None:
        if self._matches and self.calls.current:
            row = self.calls.current.row
            position = self._matches.index(row) + direction if row in self.calls.matches else 0
            self.calls.go_to(self._matches[position % len(self._matches)])

    @on(OptionList.OptionSelected)
    def _go_to_neighbour(self, selected: OptionList.OptionSelected) -> None:
        assert isinstance(selected.option_list, Neighbours) and self.calls.figures
        if row := self.calls.figures.heaviest_row(selected.option_list.rows[selected.option_index][0]):
            self.calls.go_to(row)
            self.calls.focus()

    def action_toggle_part(self, selector: str) -> None:
        self.query_one(selector).display ^= True

    def action_program(self) -> None:
        assert self._program
        self.screen.add_class("program")
        self.set_focus(self._program.query_one(Input))

    def action_leave(self) -> None:
        if not self.screen.has_class("program"):
            self._search.clear()
            self._search.display = False
        self.screen.remove_class("program")
        self.calls.focus()

    def action_keys(self) -> None:
        self.push_screen(Note(keys_text()))

    def action_findings(self) -> None:
        if figures := self.calls.figures:
            self._show_note(lambda: findings_text(self._explorer.findings(figures.view.selection)))

    def action_root_paths(self) -> None:
        if (figures := self.calls.figures) and (entry := self.calls.current):
            width = min(self.size.width, NOTE_WIDTH)
            self._show_note(lambda: root_paths_text(self._explorer.root_paths(figures, entry.row), width))

    @work(exclusive=True, group="note")
    async def _show_note(self, make: Callable[[], Text]) -> None:
        try:
            self.push_screen(Note(await self._ask(make)))
        except MixedtraceError as error:
            self.notify(str(error), severity="error", markup=False)

    def action_warnings(self) -> None:
        warnings = self.calls.figures.about["warnings"] if self.calls.figures else []
        self.push_screen(Note(Text("\n\n".join(warnings) or "There are no warnings.")))

    def action_interrupt(self) -> None:
        self.exit(return_code=INTERRUPTED)
