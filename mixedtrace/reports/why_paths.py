"""Prints roots, paths and holders."""

from collections.abc import Sequence

from mixedtrace.reports import figures
from mixedtrace.reports.names import brief, shorten, shorten_type
from mixedtrace.reports.screen import STYLES, Screen
from mixedtrace.retention.continuations import method_of_box
from mixedtrace.retention.holders import HolderDocument
from mixedtrace.retention.paths import PathDocument, Step
from mixedtrace.retention.roots import Root, RootDocument

_NARROWEST = 12
_INDENT = "    "


def type_text(name: str, room: int) -> str:
    """Shortened as other types are, the box of an async method would lose the method's name."""
    if (method := method_of_box(name)) and len(name) > room:
        return f"async {shorten(method, max(room - 6, 1))}"
    return shorten_type(name, room)


def _without_namespaces(name: str) -> str:
    return name if method_of_box(name) else brief(f"[{name}]")[1:-1]


def root_text(root: RootDocument, room: int, with_type: bool = True) -> str:
    lead = Root(root["kind"], root["name"]).introduction
    if root["name"]:
        return lead + shorten(root["name"], max(room - len(lead), _NARROWEST))
    if root["holds"] and with_type:
        return f"{lead} → {type_text(root['holds'], max(room - len(lead) - 3, _NARROWEST))}"
    return lead


def show_holders(
    headers: list[str],
    cells: list[list[str]],
    rows: Sequence[HolderDocument],
    screen: Screen,
    depth: int,
    signed: bool = False,
) -> None:
    """Each with its largest types, and its path unless the name says all. `depth` 0 leaves paths out."""
    lines, room = screen.columns(headers, cells)
    screen.line((lines[0] + "holder", "dim"))
    for line, row in zip(lines[1:], rows, strict=True):
        many = f" × {figures.count(row['count'])}" if row["count"] > 1 else ""
        name = root_text(row["root"], room * 2 // 3, False) if row["root"] else row["name"]
        name = shorten(name, room * 2 // 3)
        held = type_text(row["type"], max(room - len(name + many) - 3, 1))
        screen.line(line, (name, "bold"), " → ", (held, STYLES["type"]), many)
        if (elements := row["elements"]) and elements["name"] != row["type"]:
            lead = f"{_INDENT}{figures.size(elements['bytes'])} under {figures.count(elements['count'])} "
            screen.line(lead, (type_text(elements["name"], screen.width - len(lead)), STYLES["type"]))
        parts = [
            f"{figures.change(part['bytes'], 'bytes') if signed else figures.size(part['bytes'])} in "
            f"{figures.change(part['count'], 'count') if signed else figures.count(part['count'])} "
            + type_text(_without_namespaces(part["name"]), screen.width // 3)
            for part in row["contents"]
        ]
        while len(parts) > 1 and len(_INDENT + ", ".join(parts)) > screen.width:
            parts.pop()
        screen.line(_INDENT, (", ".join(parts), "dim"))
        if depth and not (row["root"] and row["root"]["name"] and len(row["path"]["steps"]) == 1):
            show_path(row["path"], screen, depth)


def show_path(path: PathDocument, screen: Screen, depth: int | None = None) -> None:
    """Of a path with more than `depth` steps, the first and the last ones."""
    room = screen.width - len(_INDENT)
    screen.line(_INDENT, (shorten(root_text(path["root"], room, False), room), STYLES["thread"]))
    if path["first_allocated_by"] and not path["root"]["name"] and path["root"]["kind"] != "finalizer":
        screen.line(
            _INDENT, (f"to an object made by {shorten(path['first_allocated_by'], room - 21)}", "dim")
        )
    steps = path["steps"]
    skipped = len(steps) - depth if depth and len(steps) > depth + 1 else 0
    for number, step in enumerate(steps):
        if number == 1 and skipped:
            screen.line(_INDENT, (f"… {skipped} more", "dim"))
        if not 1 <= number <= skipped:
            _show_step(step, screen)


def field_lead(field: str, room: int) -> str:
    """What stands before a step's type."""
    return f"{'' if field.startswith('<') else '.'}{shorten(field, room)} → " if field else "→ "


def step_remark(step: Step) -> str:
    links = f", linked by {', '.join(step['links'])}" if step["links"] else ""
    return links + (f", through {', '.join(step['through'])}" if step["through"] else "")


def _show_step(step: Step, screen: Screen) -> None:
    lead = _INDENT + field_lead(step["field"], screen.width // 3)
    fold = f" × {figures.count(step['repeats'])}" if step["repeats"] > 1 else ""
    name = type_text(step["type"], screen.width - len(lead) - len(fold))
    remark = step_remark(step)
    room = screen.width - len(lead + name + fold)
    remark = remark if len(remark) <= room else remark[: room - 1] + "…" if room > 15 else ""
    screen.line(lead, (name, STYLES["type"]), (fold, "bold"), (remark, "dim"))
