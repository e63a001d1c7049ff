"""A place in the source."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from mixedtrace.symbols.search import file_name

_MOST_SHOWN = 4


class InlinedDocument(TypedDict):
    name: str
    path: str
    line: int


class LineDocument(TypedDict):
    path: str
    line: int
    exact: bool
    inlined: list[InlinedDocument]


class Inlined(NamedTuple):
    function: str
    path: str
    number: int


class Line(NamedTuple):
    path: str  # As the compiler recorded it, made printable.
    number: int
    exact: bool = True  # False: the method's first line, because the place inside it is unknown.
    inlined: tuple[Inlined, ...] = ()  # The functions compiled into this line, outermost first.

    def document(self) -> LineDocument:
        inlined: list[InlinedDocument] = [
            {"name": name, "path": path, "line": number} for name, path, number in self.inlined
        ]
        return {"path": self.path, "line": self.number, "exact": self.exact, "inlined": inlined}


def lines_text(lines: Sequence[LineDocument]) -> str:
    """`Cart.cs:12`, or `Cart.cs:12,40` for several, from the documents of lines."""
    exact = [line for line in lines if line["exact"]]
    places = list(dict.fromkeys((file_name(line["path"]), line["line"]) for line in exact or lines[:1]))
    by_file: dict[str, list[str]] = {}
    for name, number in places[:_MOST_SHOWN]:
        by_file.setdefault(name, []).append(str(number))
    text = " ".join(f"{name}:{','.join(numbers)}" for name, numbers in by_file.items())
    return text + ",…" * (len(places) > _MOST_SHOWN) + " (method start)" * bool(lines and not exact)
