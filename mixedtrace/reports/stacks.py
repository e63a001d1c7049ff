"""Rankings whose rows are whole stacks."""

from rich.text import Text

from mixedtrace.query import Tree
from mixedtrace.reports.common import Document
from mixedtrace.reports.names import shorten
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.symbols import Category


def describe_frames(tree: Tree, row: int) -> list[Document]:
    """Root first."""
    path = [tree[step] for step in tree.path(row)]
    return [symbol._asdict() | {"user": tree.symbols.is_users(symbol)} for symbol in path]


def show_ranking(
    by: str, headers: list[str], cells: list[list[str]], rows: list[Document], screen: Screen, depth: int
) -> None:
    """A row's name follows its figures; a stack goes on the lines below them."""
    if by != "stack":
        screen.table([*headers, by], [[*c, row["name"]] for c, row in zip(cells, rows, strict=True)])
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
        name = Text(shorten(frame["name"], screen.width - 6 - len(gap)), STYLES[frame["category"]])
        screen.line(("    ← " if position else "    ", "dim"), name, (gap, "dim"))
