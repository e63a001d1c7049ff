"""Prints a table of results."""

from collections.abc import Mapping, Sequence


def print_table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    lines = [[title, *columns], *([name, *cells] for name, cells in rows.items() if any(cells))]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    for name, *cells in lines:
        print(f"| {name.ljust(first)} | {' | '.join(map(str.rjust, cells, widths))} |")
    print(flush=True)
