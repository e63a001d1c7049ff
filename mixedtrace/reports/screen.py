"""Prints lines and tables with rich. Everything goes out as Text, so no name is ever read as markup."""

import io
import os
from collections.abc import Sequence
from typing import TextIO, TypedDict

from rich.console import Console
from rich.text import Text

from mixedtrace.reports.names import shorten

STYLES = {
    "managed": "",
    "native": "yellow",
    "runtime": "dim",
    "marker": "magenta",
    "type": "cyan",
    "thread": "green",
    "line": "blue",
}
_UNLIMITED = 1 << 20
_NARROWEST_NAME = 24


class Warned(TypedDict):
    warnings: list[str]


class Screen:
    def __init__(self, file: TextIO) -> None:
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="replace")
        # A pipe gets whole names, for grep.
        self.limited = file.isatty() or os.environ.get("COLUMNS", "").isdigit()
        self._console = Console(file=file, highlight=False, width=None if self.limited else _UNLIMITED)
        self._file = file
        self.width = max(self._console.width, 40)

    def line(self, *parts: str | Text | tuple[str, str]) -> None:
        """One line, which the caller has made to fit."""
        text = Text.assemble(*parts)
        text.rstrip()
        if self._console.is_terminal:
            self._console.print(text, soft_wrap=True)
        else:
            self._file.write(text.plain + "\n")

    def paragraph(self, text: str, style: str = "", indent: str = "") -> None:
        for line in Text(text, style).wrap(self._console, self.width - len(indent)):
            self.line(indent, line)
            indent = " " * len(indent)

    def heading(self, title: str, remark: str = "") -> None:
        self.line()
        text = Text.assemble((title, "bold"), (f"  {remark}", "dim"))
        for line in text.wrap(self._console, self.width):
            self.line(line)

    def header(self, document: Warned, title: str) -> None:
        self.paragraph(title, "bold")
        for warning in document["warnings"]:
            self.paragraph(warning, "yellow", "! ")

    def columns(self, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> tuple[list[str], int]:
        """Aligns figures, dropping empty columns. Gives the headers' and rows' text, and the room left."""
        kept = [column for column in zip(headers, *rows, strict=True) if any(column[1:])]
        widths = [max(map(len, column)) for column in kept]
        cells = [[cell.rjust(width) for cell in column] for column, width in zip(kept, widths, strict=True)]
        lines = ["  ".join(row) + "  " for row in zip(*cells, strict=True)] or [""] * (len(rows) + 1)
        return lines, max(self.width - len(lines[0]), _NARROWEST_NAME)

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[str]], style: str = "") -> None:
        """Figures on the left and, in the last column, a name that is shortened to fit."""
        lines, room = self.columns(headers[:-1], [row[:-1] for row in rows])
        self.line((lines[0] + headers[-1], "dim"))
        for figures, row in zip(lines[1:], rows, strict=True):
            self.line(figures, (shorten(row[-1], room), style))
