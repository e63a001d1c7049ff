"""Finds the files of one native module: the binary, and its separate debug information."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from mixedtrace.symbols.search import MISSING, OTHER_BUILD, File, Search, UnusableFile

_DEBUG_ROOT = "/usr/lib/debug"


class ElfFiles(NamedTuple):
    names: File  # The one with the fullest symbol table.
    dwarf: File | None
    rejected: File | None  # Debug information that was found, but is of another build.


class _Contents(NamedTuple):
    file: File
    build_id: str
    has_symbols: bool
    has_dwarf: bool
    link: bytes  # The .gnu_debuglink section: a file name, padding and a CRC-32.
    little_endian: bool


@contextmanager
def open_elf(file: File) -> Iterator[Any]:
    """Whatever goes wrong in the block is the file's fault, and raises UnusableFile."""
    with file.open() as stream:
        try:
            yield ELFFile(stream)
        except Exception:  # pyelftools lets many kinds of exception escape on a damaged file.
            raise UnusableFile("is not a valid ELF file") from None


def read_build_id(elf: Any) -> str:
    """In hexadecimal; empty if the file has none."""
    for notes in chain(elf.iter_sections("SHT_NOTE"), elf.iter_segments("PT_NOTE")):
        for note in notes.iter_notes():
            # Other owners use the same number, such as the probes in .NET 6.
            if (note["n_name"], note["n_type"]) == ("GNU", "NT_GNU_BUILD_ID"):
                return str(note["n_desc"])
    return ""


def _inspect(file: File) -> _Contents:
    with open_elf(file) as elf:
        sections = {s.name: s for s in elf.iter_sections() if s["sh_type"] != "SHT_NOBITS"}
        link = sections[".gnu_debuglink"].data() if ".gnu_debuglink" in sections else b""
        has_dwarf = ".debug_line" in sections or ".zdebug_line" in sections
        return _Contents(file, read_build_id(elf), ".symtab" in sections, has_dwarf, link, elf.little_endian)


def _debug_candidates(search: Search, path: str, build_id: str, binary: _Contents | None) -> Iterator[File]:
    folder, _, name = path.rpartition("/")
    if build_id:
        by_id = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
        yield from search.at(f"{_DEBUG_ROOT}/{by_id}")
        yield from search.named(f"{build_id[2:]}.debug")
    linked = (
        [binary.link.partition(b"\0")[0].decode(errors="surrogateescape")] if binary and binary.link else []
    )
    for debug_name in dict.fromkeys([*linked, f"{name}.debug", f"{name}.dbg"]):
        for place in (folder, f"{folder}/.debug", f"{_DEBUG_ROOT}{folder}"):
            yield from search.at(f"{place}/{debug_name}")
        yield from search.named(debug_name)
    yield from search.named(name)  # An unstripped copy.


def _belongs(debug: _Contents, build_id: str, binary: _Contents | None) -> bool:
    if build_id or debug.build_id or binary is None:
        return bool(build_id) and debug.build_id == build_id
    checksum = int.from_bytes(binary.link[-4:], "little" if binary.little_endian else "big")
    found = 0
    with suppress(UnusableFile), debug.file.open() as stream:
        while piece := stream.read(1 << 20):
            found = zlib.crc32(piece, found)
    return found == checksum


def find_elf(search: Search, path: str, build_id: str) -> ElfFiles:
    """Raises UnusableFile if nothing of that build is found."""
    binary, reason, build_id = None, MISSING, build_id.lower()
    # Without an ID, nothing could tell this machine's file from the traced machine's.
    for candidate in chain(search.at(path, local=bool(build_id)), search.named(path.rpartition("/")[2])):
        try:
            if (found := _inspect(candidate)).build_id == build_id:
                binary = found
                break
            reason = OTHER_BUILD
        except UnusableFile as error:
            reason = str(error)

    usable, rejected = [binary] if binary else [], None
    if not (binary and binary.has_dwarf):
        for candidate in _debug_candidates(search, path, build_id, binary):
            try:
                found = _inspect(candidate)
            except UnusableFile:
                continue
            if _belongs(found, build_id, binary):
                usable.append(found)
                if found.has_dwarf:
                    break
            elif found.has_dwarf:
                rejected = candidate
    if not usable:
        raise UnusableFile(reason)
    names = max(usable, key=lambda contents: contents.has_symbols).file
    return ElfFiles(names, usable[-1].file if usable[-1].has_dwarf else None, rejected)
