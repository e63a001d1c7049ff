"""Finds an assembly's portable PDB, and gives its source lines."""

import re
import zlib
from bisect import bisect_right
from contextlib import suppress
from functools import cache
from itertools import chain

from mixedtrace.symbols.line import Line
from mixedtrace.symbols.portable_pdb import PortablePdb, pdb_id
from mixedtrace.symbols.search import MISSING, OTHER_BUILD, File, Search, UnusableFile, as_built, file_name
from mixedtrace.symbols.single_file import bundled_assemblies
from mixedtrace.trace.strings import printable

_HEADER = 4096  # The compilers put a PDB's ID before its tables. The trimmer puts it last.
_LARGEST = 1 << 30
_EMBEDDED = re.compile(rb"MPDB....", re.DOTALL)  # Then comes a deflated PDB of that size.


class Pdb:
    def __init__(self, content: bytes) -> None:
        self._points = cache(PortablePdb(content).sequence_points)

    def lines(self, token: int, first: int, last: int) -> list[Line]:
        """Between two IL offsets of a method. Generated code belongs to the line before it."""
        points = self._points(token)
        start, stop = (bisect_right(points, offset, key=lambda point: point[0]) for offset in (first, last))
        return [
            Line(printable(path), number, exact=stop > 0)
            for _, path, number in points[max(start - 1, 0) : max(stop, 1)]
        ]


def _embedded(assembly: bytes, wanted: bytes) -> bytes | None:
    """The PDB with this ID. Raises UnusableFile if the assembly holds only another."""
    has_other = False
    for match in _EMBEDDED.finditer(assembly):
        packed = memoryview(assembly)[match.end() :]
        with suppress(zlib.error):
            found = pdb_id(zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed[: 2 * _HEADER], _HEADER))
            if found == wanted:
                return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, _LARGEST)
            has_other |= found is not None
    if has_other:
        raise UnusableFile(OTHER_BUILD)
    return None


def _separate(file: File, wanted: bytes) -> bytes:
    found = pdb_id(file.start(_HEADER))
    if found is not None and len(found) < len(wanted):
        found = pdb_id(file.read(_LARGEST))
    if found != wanted:
        raise UnusableFile(OTHER_BUILD)
    return file.read(_LARGEST)


def find_pdb(
    search: Search, assembly: str, recorded: str, hexadecimal_id: str, embeds: bool, executable: str
) -> Pdb:
    """`recorded` is the path that the compiler gave the PDB. Raises UnusableFile."""
    try:
        wanted = bytes.fromhex(hexadecimal_id)
    except ValueError:
        raise UnusableFile("has a malformed ID in the trace") from None
    folder, _, name = as_built(assembly).rpartition("/")
    bundles: list[File] = []
    if not folder:  # It may lie inside a single-file application.
        folder = executable.rpartition("/")[0]
        bundles = [*search.at(executable), *search.named(file_name(executable))] if embeds else []
    names = dict.fromkeys((f"{name.rpartition('.')[0]}.pdb", file_name(recorded)))
    failure = UnusableFile(MISSING)
    for file in chain(
        *(search.at(f"{folder}/{name}") for name in names), search.at(recorded), *map(search.named, names)
    ):
        try:
            return Pdb(_separate(file, wanted))
        except UnusableFile as error:
            failure = error
    for file in chain(search.at(assembly) if embeds else (), search.named(name)):
        try:
            if content := _embedded(file.read(_LARGEST), wanted):
                return Pdb(content)
        except UnusableFile as error:
            failure = error
    for file in bundles:
        with suppress(UnusableFile, zlib.error):
            bundled = bundled_assemblies(file).get(name)
            if content := bundled and _embedded(bundled.read(_LARGEST), wanted):
                return Pdb(content)
    raise failure
