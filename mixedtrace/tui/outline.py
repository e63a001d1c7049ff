"""Which rows of the tree are open, and in what order. That survives a change of metric, moment or trace."""

from typing import NamedTuple

import numpy as np

from mixedtrace.tui.explorer import Figures

_GUIDE_KEPT = 200  # Characters; whole guides would take memory by the square of the depth.
_OPEN_SHARE = 10  # Rows with a tenth of the whole start open.


class Entry(NamedTuple):
    row: int
    key: int  # Stands for the names from the root to here, so it is the same in the next tree.
    parent: int  # A position among the entries, or -1.
    guide_end: str
    guide_width: int
    is_open: bool | None  # None if it has no children.

    @property
    def guide(self) -> str:
        """The lines that join it to its parent and siblings."""
        return self.guide_end.rjust(self.guide_width)


class Outline:
    def __init__(self) -> None:
        self.sort: str | None = None  # A column, "name", or None for the metric.
        self._chosen: dict[int, bool] = {}

    def set_open(self, entry: Entry, is_open: bool) -> None:
        self._chosen[entry.key] = is_open

    def reveal(self, figures: Figures, row: int) -> int:
        """Opens the way to a row, and returns its key."""
        key = _root_key(figures)
        for step in figures.tree.path(row):
            self._chosen[key] = True
            key = hash((key, figures.tree[step]))
        return key

    def entries(self, figures: Figures) -> list[Entry]:
        """An only child stays in its parent's column, and opens with it, so that deep stacks are workable."""
        tree, weight = figures.tree, figures.weight
        sizes = np.abs(figures.columns[self.sort].values) if self.sort in figures.columns else weight
        shown = np.flatnonzero(tree.accumulate(np.maximum(weight, sizes).clip(0, 1))[1:]) + 1
        first_child = np.searchsorted(tree.parent[shown], np.arange(len(tree) + 1))
        entries: list[Entry] = []
        waiting: list[tuple[int, int, int, str, str, int]] = []

        def children(row: int) -> list[int]:
            rows: list[int] = shown[first_child[row] : first_child[row + 1]].tolist()
            if self.sort == "name":
                return sorted(rows, key=lambda child: tree[child].name.casefold())
            return sorted(rows, key=lambda child: (-sizes[child], -weight[child]))

        def add(rows: list[int], key: int, parent: int, indent: str, width: int) -> None:
            indent = indent[-_GUIDE_KEPT:]
            for row in reversed(rows):
                branch, below = ("└", " ") if row == rows[-1] else ("├", "│")
                if len(rows) == 1 and parent >= 0:
                    branch = below = ""
                guides = indent + branch, indent + below, width + len(branch)
                waiting.append((row, hash((key, tree[row])), parent, *guides))

        add(children(0), _root_key(figures), -1, "", 0)
        while waiting:
            row, key, parent, guide, indent, width = waiting.pop()
            rows, is_only_child = children(row), not guide.endswith(("└", "├"))
            by_default = is_only_child or bool(weight[row] * _OPEN_SHARE >= weight[0])
            entries.append(
                Entry(row, key, parent, guide, width, self._chosen.get(key, by_default) if rows else None)
            )
            if entries[-1].is_open:
                add(
                    rows,
                    key,
                    len(entries) - 1,
                    indent + " " * (not is_only_child),
                    width + (not is_only_child),
                )
        return entries


def _root_key(figures: Figures) -> int:
    return int(figures.tree.upright is None)


def hottest(figures: Figures) -> int:
    """The innermost of the user's functions on the heaviest way down, while it is heavy."""
    tree, rows = figures.tree, figures.heaviest_way(0)
    heavy = [row for row in rows if figures.weight[row] * _OPEN_SHARE >= figures.weight[0]]
    users = [row for row in heavy if tree.symbols.is_users(tree[row])]
    return rows[:2][-1] if tree.upright or len(heavy) < 2 else (users or heavy)[-1]
