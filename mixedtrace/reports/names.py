"""Makes long names fit a line."""

import re

from rich.cells import cell_len

_NAMESPACES = re.compile(r"(?:\w{1,99}\.){1,20}(?=\w)")
_MEMBER_SUFFIX = re.compile(r"<(?!(static )?ctor)|[gs]et$")
_LIBRARY = re.compile(r"\.so\b")
_LONGEST = 2000


def shorten(name: str, room: int) -> str:
    """Gives up namespaces first, then generic arguments and parameters, and only then the middle."""
    if cell_len(name) <= room:
        return name
    if len(name) <= _LONGEST:
        parts = _split_outside_brackets(name)
        for shorter in (brief(name), _joined(name, [_without_arguments(part) for part in parts])):
            if cell_len(shorter) <= room:
                return shorter
        name = shorter
    head, tail = name[: room // 3], name[room // 3 :][-max(room - room // 3 - 1, 1) :]
    while cell_len(head + tail) >= room and head + tail:
        head, tail = head[:-1], tail[1:]
    return f"{head}…{tail}"


def shorten_type(name: str, room: int) -> str:
    """For a type's name without the brackets that it has in a stack."""
    return shorten(f"[{name}]", room + 2)[1:-1]


def brief(name: str) -> str:
    """Of `A.B.Type<C.D>.Method`, keeps `Type<D>.Method`; of `[A.B.Type]`, `[Type]`."""
    if len(name) > _LONGEST or _LIBRARY.search(name) or name.startswith("<"):
        return name
    parts = _split_outside_brackets(name)
    return _joined(name, [_NAMESPACES.sub("", part) for part in parts])


def _joined(name: str, parts: list[str]) -> str:
    if _LIBRARY.search(name):
        return ".".join(parts)
    is_type = name.startswith("[")
    # Parts such as `<lambda>` and `get` belong to the member before them.
    wanted = (1 if is_type else 2) + sum(bool(_MEMBER_SUFFIX.match(part)) for part in parts[-2:])
    # What has generic arguments is a type, not a namespace.
    wanted = max(wanted, *(len(parts) - n if part.find("<") > 0 else 0 for n, part in enumerate(parts)))
    return "[" * (is_type and len(parts) > wanted) + ".".join(parts[-wanted:])


def _split_outside_brackets(name: str) -> list[str]:
    parts, depth = [""], 0
    for character in name:
        depth += (character in "<(") - (character in ">)")
        if character == "." and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _without_arguments(part: str) -> str:
    if part.startswith("<"):
        return part
    kept, depth = "", 0
    for character in part:
        depth -= character in ">)" and depth > 0
        if depth == 0:
            kept += character + "…" * (character in "<(")
        depth += character in "<("
    return kept
