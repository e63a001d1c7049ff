"""Lets a result print as a short table, in a terminal or a notebook, and give its rows to other tools."""

from html import escape
from importlib import import_module
from typing import Any, NamedTuple

from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.text import escaped

Cell = str | int | None
Columns = dict[str, list[Cell]]

_LONGEST_NAME = 120


class Preview(NamedTuple):
    """The start of a table, as text. The last column has names, and the others have figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]

    def _safe_rows(self) -> list[list[str]]:
        rows = []
        for *figures, name in (self.header, *self.rows):
            name, half = escaped(name), _LONGEST_NAME // 2
            rows.append([*figures, f"{name[:half]}…{name[-half:]}" if len(name) > _LONGEST_NAME else name])
        return rows if self.rows else []

    def text(self) -> str:
        rows = self._safe_rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]
        return "\n".join([escaped(self.title), *lines, *map(escaped, self.notes)])

    def html(self) -> str:
        lines = []
        for number, (*figures, name) in enumerate(self._safe_rows()):
            tag = "td" if number else "th"
            cells = [f'<{tag} style="text-align:right">{escape(figure)}</{tag}>' for figure in figures]
            cells.append(f'<{tag} style="text-align:left;white-space:pre">{escape(name)}</{tag}>')
            lines.append(f"<tr>{''.join(cells)}</tr>")
        title, *notes = (f"<p>{escape(escaped(text))}</p>" for text in (self.title, *self.notes))
        # Without these classes, Jupyter sets the text between two names such as <Main>$ as a formula.
        return (
            f'<div class="mathjax_ignore tex2jax_ignore">{title}'
            f"<table>{''.join(lines)}</table>{''.join(notes)}</div>"
        )


class Tabular:
    """For each subclass, `tables.py` has the columns and `previews.py` what is printed."""

    def rows(self, top: int | None = None) -> list[dict[str, Cell]]:
        """A dictionary of plain values for each row, or for the `top` largest."""
        columns = self._table(top)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def to_pandas(self, top: int | None = None) -> Any:
        """The rows as a pandas DataFrame."""
        return self._data_frame("pandas", top)

    def to_polars(self, top: int | None = None) -> Any:
        """The rows as a Polars DataFrame."""
        return self._data_frame("polars", top)

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()

    def _data_frame(self, library: str, top: int | None) -> Any:
        try:
            module = import_module(library)
        except ModuleNotFoundError:
            raise MixedtraceError(f"{library} is not installed; install it, or use rows()") from None
        return module.DataFrame(self._table(top))

    def _table(self, top: int | None) -> Columns:
        from mixedtrace.query.tables import columns_of

        if top is not None and top < 0:
            raise UsageError(f"top must be 0 or more, not {top}")
        return columns_of(self, top)

    def _preview(self) -> Preview:
        from mixedtrace.query.previews import preview_of

        return preview_of(self)
