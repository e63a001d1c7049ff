"""Rankings whose rows are whole stacks."""

from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict

from rich.cells import cell_len
from rich.text import Text

from mixedtrace.query import Tree
from mixedtrace.query.lines import stack_lines
from mixedtrace.reports.names import shorten
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.symbols import Category, Symbol, Symbols
from mixedtrace.symbols.line import Line, LineDocument, lines_text

_NARROWEST_NAME = 12


class Frame(TypedDict):
    name: str
    category: str
    module: str
    user: bool
    lines: list[LineDocument]


class StackRow(TypedDict):
    """A row of `show_stacks`."""

    frames: list[Frame]


class RankedRow(TypedDict):
    """A row of `show_ranking`."""

    name: str
    frames: NotRequired[list[Frame]]  # When grouped by stack.
    lines: NotRequired[list[LineDocument]]  # When grouped by site.
    package: NotRequired[str | None]  # The one that allocated for the site.


def describe_frame(symbols: Symbols, symbol: Symbol, lines: Iterable[Line] = ()) -> Frame:
    return {
        "name": symbol.name,
        "category": symbol.category,
        "module": symbol.module,
        "user": symbols.is_users(symbol),
        "lines": [line.document() for line in lines],
    }


def describe_frames(tree: Tree, row: int) -> list[Frame]:
    """Root first."""
    return [
        describe_frame(tree.symbols, tree[step], lines)
        for step, lines in zip(tree.path(row), stack_lines(tree, row), strict=True)
    ]


def name_text(name: str, style: str, lines: Sequence[LineDocument], room: int) -> Text:
    """A name and its lines. The name gives way first."""
    place = lines_text(lines)
    place = f"  {place}" if 0 < cell_len(place) < room - _NARROWEST_NAME else ""
    return Text.assemble((shorten(name, room - cell_len(place)), style), (place, STYLES["line"]))


def frame_text(frame: Frame, room: int) -> Text:
    return name_text(frame["name"], STYLES[frame["category"]], frame["lines"], room)


def inlined_frames(frame: Frame) -> list[Frame]:
    """The functions that were compiled into a frame's main line, outermost first."""
    return [
        {
            **frame,
            "name": f"{inlined['name']} (inlined)",
            "lines": [Line(inlined["path"], inlined["line"]).document()],
        }
        for line in frame["lines"][:1]
        for inlined in line["inlined"]
    ]


def show_ranking(
    by: str, headers: list[str], cells: list[list[str]], rows: Sequence[RankedRow], screen: Screen, depth: int
) -> None:
    """A row's name follows its figures, unless the rows are stacks."""
    if by == "stack":
        show_stacks(headers, cells, [{"frames": row["frames"]} for row in rows], screen, depth)
        return
    lines, room = screen.columns(headers, cells)
    screen.line((lines[0] + by, "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        text = name_text(row["name"], "", row.get("lines", []), room)
        via = f"  via {package}" if (package := row.get("package")) else ""
        screen.line(line, text, (via if text.cell_len + cell_len(via) <= room else "", "dim"))


def show_stacks(
    headers: list[str], cells: list[list[str]], rows: Sequence[StackRow], screen: Screen, depth: int
) -> None:
    """Each stack goes on the lines below its figures."""
    lines, _ = screen.columns(headers, cells)
    screen.line((lines[0], "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        screen.line((line, "bold"))
        _show_stack(row["frames"], screen, depth)


def _show_stack(frames: list[Frame], screen: Screen, depth: int) -> None:
    """Innermost first. Library frames give way, so that the user's own are among the `depth` shown."""
    frames = frames[::-1]
    own = [position for position, frame in enumerate(frames) if frame["user"]]
    managed = [position for position in own if frames[position]["category"] == Category.MANAGED]
    preferred = [
        0,
        *managed[:1],
        1,
        *(position - 1 for position in own[:1] if position),
        *own,
        *range(len(frames)),
    ]
    shown = sorted([position for position in dict.fromkeys(preferred) if position < len(frames)][:depth])
    for position, following in zip(shown, [*shown[1:], len(frames)], strict=True):
        frame, skipped = frames[position], following - position - 1
        gap = f" ← {skipped} more" if skipped else ""
        for level, part in enumerate([*reversed(inlined_frames(frame)), frame]):
            name = frame_text(part, screen.width - 6 - len(gap))
            ending = gap if part is frame else ""
            screen.line(("    ← " if position or level else "    ", "dim"), name, (ending, "dim"))
