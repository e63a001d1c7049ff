"""Source lines of an assembly, from its portable PDB."""

import mmap
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from mixedtrace.symbols.cache import Cache
from mixedtrace.symbols.line import Line
from mixedtrace.symbols.search import MISSING, OTHER_BUILD, Search, UnusableFile, file_name
from mixedtrace.trace.strings import printable

if TYPE_CHECKING:
    from mixedtrace.symbols.pdb_reader import PdbReader

_EMBEDDED_ENTRY = b"\x00\x01\x11\x00\x00\x00"  # In the debug directory: minor version 1.0, then type 17.
_GUID_BYTES = 16


def _holds(path: Path, wanted: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return data.find(wanted) >= 0
    except (OSError, ValueError):  # An empty file cannot be mapped.
        return False


def find_pdb(search: Search, assembly: str, recorded: str, pdb_id: str, embeds: bool) -> tuple[Path, bool]:
    """The file, and whether it is the assembly itself. Raises UnusableFile.

    A search for the ID's bytes spares starting .NET for files that cannot be right; the reader checks again.
    """
    try:
        wanted = bytes.fromhex(pdb_id)
    except ValueError:
        raise UnusableFile("has a malformed ID in the trace") from None
    folder, _, name = assembly.rpartition("/")
    names = dict.fromkeys((f"{name.rpartition('.')[0]}.pdb", file_name(recorded)))
    reason = MISSING
    for path in chain(
        *(search.at(f"{folder}/{name}") for name in names), search.at(recorded), *map(search.named, names)
    ):
        if _holds(path, wanted):
            return path, False
        reason = OTHER_BUILD
    for path in chain(search.at(assembly) if embeds else (), search.named(name)):
        if _holds(path, _EMBEDDED_ENTRY) and _holds(path, b"MPDB"):
            if _holds(path, wanted[:_GUID_BYTES]):
                return path, True
            reason = OTHER_BUILD
    raise UnusableFile(reason)


class Pdb:
    def __init__(self, path: Path, embedded: bool, pdb_id: str) -> None:
        self._source = path, embedded, pdb_id
        self._cache = Cache("methods", pdb_id)

    def unread(self, tokens: Iterable[int]) -> list[int]:
        return sorted(set(tokens) - self._cache.answers.keys())

    def read(self, reader: "PdbReader", tokens: list[int]) -> None:
        self._cache.add(dict(zip(tokens, reader.read(*self._source, tokens), strict=True)))

    def lines(self, token: int, first: int, last: int) -> list[Line]:
        """Between two IL offsets of a method that was read. Generated code belongs to the line before it."""
        points = self._cache.answers[token]
        start, stop = (bisect_right(points, offset, key=lambda point: point[0]) for offset in (first, last))
        return [
            Line(printable(path.encode(errors="replace")), number, exact=stop > 0)
            for _, path, number in points[max(start - 1, 0) : max(stop, 1)]
        ]
