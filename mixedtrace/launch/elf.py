"""The few facts about an ELF file that decide whether the recorder can be preloaded into it.

Every `run` needs them before its command starts, and importing pyelftools would double that delay.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

_PT_INTERP = 3
_LONGEST_TEXT = 1 << 16
_CPUS = {3: "32-bit x86", 40: "32-bit ARM", 62: "x86-64", 183: "AArch64", 243: "RISC-V"}
# By ELF class: the file header from e_machine on, (p_type, p_offset, p_filesz) and (sh_offset, sh_size).
_LAYOUTS = {
    1: ("18xH8xII6xHHHHH", "II8xI", "16xII"),
    2: ("18xH12xQQ6xHHHHH", "I4xQ16xQ", "24xQQ"),
}


class ElfFacts(NamedTuple):
    cpu: str
    loader: str | None  # None for a static executable, and for a library.
    sections: list[bytes]


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    return os.pread(file.fileno(), min(size, _LONGEST_TEXT), offset)


def _parse(file: BinaryIO) -> ElfFacts | None:
    identity = _read(file, 0, 6).ljust(6, b"\0")
    if identity[:4] != b"\x7fELF" or identity[4] not in _LAYOUTS:
        return None
    header, segment, section = _LAYOUTS[identity[4]]

    def unpack(layout: str, offset: int) -> tuple[int, ...]:
        layout = ("<" if identity[5] == 1 else ">") + layout
        return struct.unpack(layout, _read(file, offset, struct.calcsize(layout)))

    machine, segments_at, sections_at, segment_size, segments, section_size, _, names = unpack(header, 0)
    loader = None
    for index in range(segments):
        kind, offset, size = unpack(segment, segments_at + index * segment_size)
        if kind == _PT_INTERP:
            loader = os.fsdecode(_read(file, offset, size).rstrip(b"\0"))
    sections = _read(file, *unpack(section, sections_at + names * section_size)) if names else b""
    return ElfFacts(_CPUS.get(machine, f"ELF machine {machine}"), loader, sections.split(b"\0"))


def elf_facts(path: Path) -> ElfFacts | None:
    """None for anything but a readable, well-formed ELF file."""
    try:
        with path.open("rb") as file:
            return _parse(file)
    except (OSError, OverflowError, struct.error):
        return None
