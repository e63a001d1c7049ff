"""Rankings whose rows are whole stacks."""

from rich.cells import cell_len
from rich.text import Text

from mixedtrace.query import Tree
from mixedtrace.query.lines import stack_lines
from mixedtrace.reports.common import Document
from mixedtrace.reports.names import shorten
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.symbols import Category
from mixedtrace.symbols.line import lines_text

_NARROWEST_NAME = 12


def describe_frames(tree: Tree, row: int) -> list[Document]:
    """Root first."""
    path = [tree[step] for step in tree.path(row)]
    return [
        symbol._asdict() | {"user": tree.symbols.is_users(symbol), "lines": [n.document() for n in lines]}
        for symbol, lines in zip(path, stack_lines(tree, row), strict=True)
    ]


def frame_text(frame: Document, room: int, style: str | None = None) -> Text:
    """A name and its lines. The name gives way first."""
    place = lines_text(frame.get("lines", []))
    place = f"  {place}" if 0 < cell_len(place) < room - _NARROWEST_NAME else ""
    name = shorten(frame["name"], room - cell_len(place))
    return Text.assemble(
        (name, STYLES[frame["category"]] if style is None else style), (place, STYLES["line"])
    )


def inlined_frames(frame: Document) -> list[Document]:
    """The functions that were compiled into a frame's main line, outermost first."""
    return [
        frame | {"name": f"{inlined['name']} (inlined)", "lines": [inlined]}
        for line in frame["lines"][:1]
        for inlined in line["inlined"]
    ]


def show_ranking(
    by: str, headers: list[str], cells: list[list[str]], rows: list[Document], screen: Screen, depth: int
) -> None:
    """A row's name follows its figures; a stack goes on the lines below them."""
    if by != "stack":
        lines, room = screen.columns(headers, cells)
        screen.line((lines[0] + by, "dim"))
        for line, row in zip(lines[1:], rows, strict=True):
            screen.line(line, frame_text(row, room, ""))
        return
    lines, _ = screen.columns(headers, cells)
    screen.line((lines[0], "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        screen.line((line, "bold"))
        _show_stack(row["frames"], screen, depth)


def _show_stack(frames: list[Document], screen: Screen, depth: int) -> None:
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
