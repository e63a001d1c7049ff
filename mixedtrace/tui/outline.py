"""Which rows of the tree are open, and in what order. That survives a change of metric, moment or trace."""

from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Mask
from mixedtrace.tui.explorer import Figures

_GUIDE_KEPT = 200  # Characters; whole guides would take memory by the square of the depth.
_HEAVY = 0.1  # Shares of the whole.
_NOTABLE = 0.02
_SMALL = 0.01
_SMALL_OF_PARENT = 0.05


class Entry(NamedTuple):
    row: int
    key: int  # Stands for the names from the root to here, so it is the same in the next tree.
    parent: int  # A position among the entries, or -1.
    guide_end: str
    guide_width: int
    is_open: bool | None  # None if it has no children.
    hidden: int  # Its small children, which are left out until the user opens it.

    @property
    def guide(self) -> str:
        """The lines that join it to its parent and siblings."""
        return self.guide_end.rjust(self.guide_width)


class Outline:
    def __init__(self) -> None:
        self.sort: str | None = None  # A column, "name", or None for the metric.
        self.hidden_at_top = 0  # Like an entry's `hidden`, as of the last `entries`.
        self._chosen: dict[int, bool] = {}
        self._revealed: set[int] = set()  # Rows that are shown however small they are,
        self._leading: set[int] = set()  # and their parents.

    def set_open(self, entry: Entry, is_open: bool) -> None:
        self._chosen[entry.key] = is_open

    def open_top(self, figures: Figures) -> None:
        self._chosen[_root_key(figures)] = True

    def reveal(self, figures: Figures, row: int) -> int:
        """Opens the way to a row, and returns its key."""
        key = _root_key(figures)
        for step in figures.tree.path(row):
            if self._chosen.get(key) is False:
                del self._chosen[key]
            self._leading.add(key)
            key = hash((key, figures.tree[step]))
            self._revealed.add(key)
        return key

    def entries(self, figures: Figures) -> list[Entry]:
        """An only child stays in its parent's column, and opens with it, so that deep stacks are workable."""
        tree, weight = figures.tree, figures.weight
        sizes = np.abs(figures.columns[self.sort].values) if self.sort in figures.columns else weight
        shown = np.flatnonzero(tree.accumulate(np.maximum(weight, sizes).clip(0, 1))[1:]) + 1
        first_child = np.searchsorted(tree.parent[shown], np.arange(len(tree) + 1))
        starts_open = _starts_open(figures)
        entries: list[Entry] = []
        waiting: list[tuple[int, int, int, str, str, int]] = []

        def children(row: int) -> list[int]:
            rows: list[int] = shown[first_child[row] : first_child[row + 1]].tolist()
            if self.sort == "name":
                return sorted(rows, key=lambda child: tree[child].name.casefold())
            return sorted(rows, key=lambda child: (-sizes[child], -weight[child]))

        def shown_children(row: int, key: int) -> tuple[list[int], int]:
            """With how many small ones are left out."""
            rows, least = children(row), min(weight[0] * _SMALL, weight[row] * _SMALL_OF_PARENT)
            if key in self._chosen or self.sort:
                return rows, 0
            kept = [one for one in rows if weight[one] >= least or hash((key, tree[one])) in self._revealed]
            return (kept, len(rows) - len(kept)) if kept else (rows, 0)

        def add(rows: list[int], key: int, parent: int, indent: str, width: int) -> None:
            indent = indent[-_GUIDE_KEPT:]
            for row in reversed(rows):
                branch, below = ("└", " ") if row == rows[-1] else ("├", "│")
                if len(rows) == 1 and parent >= 0:
                    branch = below = ""
                guides = indent + branch, indent + below, width + len(branch)
                waiting.append((row, hash((key, tree[row])), parent, *guides))

        top, self.hidden_at_top = shown_children(0, _root_key(figures))
        add(top, _root_key(figures), -1, "", 0)
        while waiting:
            row, key, parent, guide, indent, width = waiting.pop()
            (rows, hidden), is_only_child = shown_children(row, key), not guide.endswith(("└", "├"))
            follows_parent = is_only_child and not entries[parent].hidden
            is_open = self._chosen.get(key, follows_parent or key in self._leading or bool(starts_open[row]))
            entries.append(Entry(row, key, parent, guide, width, is_open if rows else None, hidden * is_open))
            if entries[-1].is_open:
                add(
                    rows,
                    key,
                    len(entries) - 1,
                    indent + " " * (not is_only_child),
                    width + (not is_only_child),
                )
        return entries


def _starts_open(figures: Figures) -> Mask:
    """The ways to the user's own functions, so that the first screen is about those."""
    tree, weight = figures.tree, figures.weight
    is_heavy: Mask = weight >= weight[0] * _HEAVY
    notable = np.flatnonzero(weight >= max(weight[0] * _NOTABLE, 1))
    is_users = np.zeros(len(tree), np.int64)
    is_users[notable] = [tree.symbols.is_users(tree[row]) for row in notable]
    if tree.upright or not is_users.any():
        return is_heavy
    found: Mask = tree.accumulate(is_users) > is_users
    # A function of the user's also shows what it allocates itself, if that is much.
    callers = tree.parent[is_heavy & (np.abs(tree.own) == weight)]
    found[callers] |= is_users[callers] > 0
    return found


def _root_key(figures: Figures) -> int:
    return int(figures.tree.upright is None)


def hottest(figures: Figures) -> int:
    """The innermost of the user's functions on the heaviest way down, while it is heavy."""
    tree, rows = figures.tree, figures.heaviest_way(0)
    heavy = [row for row in rows if figures.weight[row] >= figures.weight[0] * _HEAVY]
    users = [row for row in heavy if tree.symbols.is_users(tree[row])]
    return rows[:2][-1] if tree.upright or len(heavy) < 2 else (users or heavy)[-1]
