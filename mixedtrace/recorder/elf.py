"""The few facts about an ELF file that decide which recorder can be loaded into it.

Every `run` needs them before its command starts, and importing pyelftools would double that delay.
"""

import os
import re
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

X86_64, AARCH64, ARM = "x86-64", "AArch64", "32-bit ARM"

_PT_INTERP = 3
_SHT_DYNSYM = 11
_EF_ARM_ABI_FLOAT_HARD = 0x400
_LONGEST_TEXT = 1 << 20
_CPUS = {3: "32-bit x86", 40: ARM, 62: X86_64, 183: AARCH64, 243: "RISC-V"}
# By ELF class: the file header from e_machine on, (p_type, p_offset, p_filesz), and
# (sh_type, sh_offset, sh_size, sh_link).
_LAYOUTS = {
    1: ("18xH8xIII2xHHHHH", "II8xI", "4xI8xIII"),
    2: ("18xH12xQQI2xHHHHH", "I4xQ16xQ", "4xI16xQQI"),
}


class ElfFacts(NamedTuple):
    cpu: str
    hard_float: bool  # On 32-bit ARM: whether arguments are passed in floating-point registers.
    loader: str | None  # None for a static executable, and for most libraries.
    sections: list[bytes]
    glibc: int | None  # N of the newest GLIBC_2.N that it uses or, if it is glibc itself, offers.

    @property
    def uses_musl(self) -> bool:
        """Meaningless for a static executable."""
        return "musl" in self.loader if self.loader else self.glibc is None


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

    machine, segments_at, sections_at, flags, segment_size, segments, section_size, count, names = unpack(
        header, 0
    )
    loader = None
    for index in range(segments):
        kind, offset, size = unpack(segment, segments_at + index * segment_size)
        if kind == _PT_INTERP:
            loader = os.fsdecode(_read(file, offset, size).rstrip(b"\0"))
    sections = [unpack(section, sections_at + index * section_size) for index in range(count)]

    def strings(index: int) -> bytes:
        return _read(file, *sections[index][1:3]) if 0 < index < count else b""

    dynamic_names = strings(next((link for kind, _, _, link in sections if kind == _SHT_DYNSYM), 0))
    # On AArch64, libgcc defines GLIBC_2.0, so a file for musl can name that too.
    versions = map(int, re.findall(rb"\0GLIBC_2\.([1-9]\d{0,2})", dynamic_names))
    cpu = _CPUS.get(machine, f"ELF machine {machine}")
    hard_float = cpu == ARM and bool(flags & _EF_ARM_ABI_FLOAT_HARD)
    return ElfFacts(cpu, hard_float, loader, strings(names).split(b"\0"), max(versions, default=None))


def elf_facts(path: Path) -> ElfFacts | None:
    """None for anything but a readable, well-formed ELF file."""
    try:
        with path.open("rb") as file:
            return _parse(file)
    except (OSError, OverflowError, struct.error):
        return None
