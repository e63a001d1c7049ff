"""Rows of a trace, by column."""

from mixedtrace.arrays import Ints, zeros


class Table:
    """`table["column"]` is an array. A column that the file lacks reads as zeros."""

    def __init__(self, columns: dict[str, Ints], rows: int) -> None:
        self.columns = columns
        self._rows = rows

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, column: str) -> Ints:
        return self.columns[column] if column in self.columns else zeros(self._rows)
