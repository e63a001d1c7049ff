"""What stands around the tree: callers, callees, the source, and the notes that keys open."""

import io
from textwrap import dedent
from typing import ClassVar

from rich.syntax import Syntax
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import OptionList, Static

from mixedtrace.reports import figures as numbers
from mixedtrace.reports.findings import screen as wording
from mixedtrace.reports.findings.finding import FindingDocument
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.reports.stacks import name_text
from mixedtrace.reports.why_document import Explanation
from mixedtrace.reports.why_screen import show_explanation
from mixedtrace.symbols import Symbol
from mixedtrace.symbols.line import lines_text
from mixedtrace.text import escaped
from mixedtrace.tui.explorer import Source

NOTE_WIDTH = 120  # As in app.tcss.
_NOTE_MARGINS = 6
_STACK_DEPTH = 5
_LONGEST_LINE = 300
_KEYS = {
    "↑ ↓ ← → Enter": "move, close and open",
    "e": "open the heaviest way down from here",
    "/  n  N": "search; next and previous match, largest first",
    "h  m": "next heap, next metric",
    "s": "sort by the next column; or click on a heading",
    "i": "invert: start from what was allocated",
    "f  x  u": "focus on this frame; leave it out; undo",
    "[  ]": "an earlier or later moment; or click on the timeline",
    "{  }": "the previous or next snapshot",
    "b": "show changes from this moment on, or stop; or drag on the timeline",
    "Tab": "to callers and callees, where Enter goes to that function",
    "t  d": "hide or show the timeline, and the panels",
    "r": "show the findings of the report",
    "p": "show the root paths that keep this row's objects alive, if the trace has a heap graph",
    "w": "show the warnings in full",
    "o": "run --live: the program's output and input",
    "q": "close; under run --live, the program goes on",
    "Ctrl-C": "close; under run --live, also interrupt the program",
}


class Neighbours(OptionList):
    def __init__(self, title: str) -> None:
        super().__init__(id=title.lower())
        self.border_title = title
        self.rows: list[tuple[Symbol, int]] = []
        self._unit = "bytes"

    def show(self, rows: list[tuple[Symbol, int]], unit: str) -> None:
        self.rows, self._unit = rows, unit
        room, highlighted = max(self.size.width - 12, 8), self.highlighted
        self.clear_options().add_options(
            Text.assemble(
                f"{numbers.amount(value, unit):>9}  ",
                name_text(symbol.name, STYLES[symbol.category], [], room),
            )
            for symbol, value in rows
        )
        self.highlighted = highlighted if self.has_focus else None

    def on_resize(self) -> None:
        self.show(self.rows, self._unit)

    def on_focus(self) -> None:
        self.highlighted = 0

    def on_blur(self) -> None:
        self.highlighted = None


class SourcePreview(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.border_title = "Source"
        self._source: Source | None = None

    def show(self, source: Source | None) -> None:
        self._source = source
        self.border_title = Text(lines_text([source.line.document()]) if source else "Source")
        self.refresh()

    def render(self) -> Text:
        if self._source is None:
            return Text("No source line is known on this stack.", "dim")
        line, text = self._source
        if text is None:
            return Text(f"{line.path} is not on this machine; --symbols FOLDER says where to look.", "dim")
        first = max(line.number - self.size.height // 2, 1)
        shown = text.split("\n")[first - 1 : first - 1 + self.size.height]
        code = dedent("\n".join(escaped(row[:_LONGEST_LINE].expandtabs(4)) for row in shown))
        coloured = Syntax("", Syntax.guess_lexer(line.path), theme="ansi_dark").highlight(code)
        rows = []
        for number, row in enumerate(coloured.split(allow_blank=True)[: len(shown)], first):
            is_it = number == line.number
            rows.append(
                Text.assemble((f"{number:>5}{'▶' if is_it else ' '} ", "bold red" if is_it else "dim"), row)
            )
            rows[-1].stylize("bold" if is_it else "")
            rows[-1].truncate(self.size.width, overflow="ellipsis")
        return Text("\n").join(rows)


class Note(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [("escape,q,question_mark,p,r,w,enter", "dismiss")]

    def __init__(self, text: Text) -> None:
        super().__init__()
        self._text = text

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(self._text))


def _finding_title(finding: FindingDocument) -> Text:
    return Text.assemble((f"{wording.heading(finding)}  ", "bold red"), wording.site_text(finding))


def headline(findings: list[FindingDocument]) -> Text:
    if not findings:
        return Text()
    return Text.assemble((f"Finding 1 of {len(findings)} (r): ", "dim"), _finding_title(findings[0]))


def findings_text(findings: list[FindingDocument]) -> Text:
    paragraphs = [
        _finding_title(finding) + f"\n{wording.explanation(finding)}\n→ {finding['command']}"
        for finding in findings
    ]
    return Text("\n\n").join(paragraphs or [Text(wording.NOTHING)])


class _Page(Screen):
    """Keeps what a report prints."""

    def __init__(self, width: int) -> None:
        super().__init__(io.StringIO())
        self.width = width
        self.lines: list[Text] = []

    def line(self, *parts: str | Text | tuple[str, str]) -> None:
        self.lines.append(Text.assemble(*parts))


def root_paths_text(found: Explanation, width: int) -> Text:
    """As `why TYPE` prints it, for a note that is this wide."""
    page = _Page(max(width - _NOTE_MARGINS, 40))
    show_explanation(found, page, _STACK_DEPTH)
    return Text("\n").join(page.lines)


def keys_text() -> Text:
    return Text("\n").join(Text.assemble((f"{keys:15}", "bold"), meaning) for keys, meaning in _KEYS.items())
