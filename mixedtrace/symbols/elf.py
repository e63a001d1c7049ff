"""Function names from ELF files. Imported only when a native frame is shown."""

from typing import Any

import numpy as np
import pycxxfilt

from mixedtrace.arrays import Ints, Mask
from mixedtrace.symbols import native_aot
from mixedtrace.symbols.elf_files import open_elf
from mixedtrace.symbols.search import File
from mixedtrace.trace.strings import printable

_LAYOUTS = {
    32: [("name", "u4"), ("value", "u4"), ("size", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2")],
    64: [("name", "u4"), ("info", "u1"), ("other", "u1"), ("section", "u2"), ("value", "u8"), ("size", "u8")],
}
_FUNCTION = 2


class ElfSymbols:
    """Names only addresses inside a function's stated extent: in a stripped file, the nearest is wrong."""

    def __init__(self, file: File, module_name: str) -> None:
        self._program = module_name.removesuffix(".so")
        with open_elf(file) as elf:
            self._read_table(elf)
            section = elf.get_section_by_name(native_aot.SECTION)
            self._managed = (
                range(section["sh_addr"], section["sh_addr"] + section["sh_size"]) if section else range(0)
            )

    @property
    def is_native_aot(self) -> bool:
        return bool(self._managed)

    def is_managed(self, addresses: Ints) -> Mask:
        """Whether NativeAOT compiled the code there from a method."""
        return (addresses >= self._managed.start) & (addresses < self._managed.stop)

    def names(self, addresses: Ints) -> list[str | None]:
        if not len(self._start):
            return [None] * len(addresses)
        found = np.searchsorted(self._start, addresses, "right") - 1
        inside = (found >= 0) & (addresses < self._end[found])
        names = {position: self._name(position) for position in set(found[inside].tolist())}
        return [names.get(position) for position in np.where(inside, found, -1).tolist()]

    def every_name(self) -> list[str]:
        return list(filter(None, self.names(self._start)))

    def _read_table(self, elf: Any) -> None:
        tables = [*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")]
        data = tables[0].data() if tables else b""
        self._names: bytes = tables[0].stringtable.data() if tables else b""
        layout = np.dtype(_LAYOUTS[elf.elfclass]).newbyteorder("<" if elf.little_endian else ">")
        symbols = np.frombuffer(data, layout, len(data) // layout.itemsize)
        symbols = symbols[
            (symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0) & (symbols["section"] > 0)
        ]
        start = symbols["value"].astype(np.int64)
        if elf["e_machine"] == "EM_ARM":
            start &= ~1  # The lowest bit marks Thumb code.
        order = np.argsort(start, kind="stable")
        self._start = start[order]
        self._end = self._start + symbols["size"][order].astype(np.int64)
        self._name_offsets = symbols["name"][order]

    def _name(self, position: int) -> str | None:
        first = np.searchsorted(self._start, self._start[position])
        offsets = self._name_offsets[first : position + 1].tolist()
        aliases = [self._names[offset : self._names.find(b"\0", offset)] for offset in offsets]
        # Of `strdup` and `__strdup`, the user knows the first.
        alias = min(aliases, key=lambda name: (len(name) - len(name.lstrip(b"_")), len(name), name))
        name = printable(alias.partition(b"@")[0])
        if int(self._start[position]) in self._managed:
            return native_aot.managed_name(name, self._program) or None
        return demangle(name) or None


def demangle(name: str) -> str:
    """Also drops the suffix of a part that the compiler split off, such as `.cold` or `.isra.0`."""
    stem = name.partition(".")[0]
    if any(f"{name}.".startswith(f"{stem}.{part}.") for part in ("cold", "part", "isra", "constprop")):
        name = stem
    if not name.startswith("_Z"):  # The demangler would read a C function `f` as the type `float`.
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name
