"""Source lines and inlined functions from DWARF. Only the compilation units asked about are parsed."""

import posixpath
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from mixedtrace.symbols.elf import demangle
from mixedtrace.symbols.elf_files import open_elf
from mixedtrace.symbols.search import File
from mixedtrace.trace.strings import printable

_SCOPES = ("DW_TAG_namespace", "DW_TAG_module", "DW_TAG_class_type", "DW_TAG_structure_type")
_BLOCKS = ("DW_TAG_inlined_subroutine", "DW_TAG_lexical_block", "DW_TAG_try_block", "DW_TAG_catch_block")
_LONGEST_CHAIN = 8  # From an inlined copy to its definition, and on to its declaration.


def _value(entry: Any, name: str, default: Any = None) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return default if attribute is None else attribute.value


def _function_name(entry: Any) -> str:
    name = None
    for _ in range(_LONGEST_CHAIN):
        if isinstance(linkage := _value(entry, "linkage_name"), bytes) and linkage.startswith(b"_Z"):
            return demangle(printable(linkage))
        name = name or _value(entry, "name")
        link = entry.attributes.get("DW_AT_abstract_origin") or entry.attributes.get("DW_AT_specification")
        # The last two forms point into another file, which dwz shares between packages.
        if link is None or link.form.endswith(("_alt", "_sup4", "_sup8")):
            break
        entry = entry.get_DIE_from_attribute(link.name)
    return printable(name) if isinstance(name, bytes) else "<inlined function>"


class _Intervals:
    """Finds the item whose range holds an address."""

    def __init__(self, ranges: Iterator[tuple[int, int, Any]]) -> None:
        # The linker leaves the code that it has dropped at address 0.
        self._ranges = sorted((r for r in ranges if 0 < r[0] < r[1]), key=lambda r: r[0])

    def find(self, address: int) -> Any:
        position = bisect_right(self._ranges, address, key=lambda r: r[0]) - 1
        return self._ranges[position][2] if position >= 0 and address < self._ranges[position][1] else None


class _Unit:
    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit, self._top = dwarf, unit, unit.get_top_DIE()

    def ranges(self, entry: Any = None) -> Iterator[tuple[int, int]]:
        """The addresses that an entry covers; by default, the whole unit's."""
        entry = self._top if entry is None else entry
        if (offset := _value(entry, "ranges")) is not None:
            base = _value(self._top, "low_pc", 0)
            for part in self._dwarf.range_lists().get_range_list_at_offset(offset, self._unit):
                if hasattr(part, "base_address"):
                    base = part.base_address
                else:
                    shift = 0 if part.is_absolute else base
                    yield shift + part.begin_offset, shift + part.end_offset
        elif high := entry.attributes.get("DW_AT_high_pc"):
            low = _value(entry, "low_pc", 0)
            yield low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value

    def locate(self, address: int) -> list[list[Any]]:
        row = self._rows.find(address) if self._program else None
        if row is None:
            return []
        names, places = [""], []
        scope = self._functions.find(address)
        while scope := scope and self._block_at(scope, address):
            if scope.tag == "DW_TAG_inlined_subroutine":
                names.append(_function_name(scope))
                places.append((_value(scope, "call_file", 0), _value(scope, "call_line", 0)))
        places.append((row.file, row.line))
        return [[name, self._path(file), line] for name, (file, line) in zip(names, places, strict=True)]

    def _block_at(self, scope: Any, address: int) -> Any:
        for child in scope.iter_children():
            if child.tag in _BLOCKS and any(low <= address < high for low, high in self.ranges(child)):
                return child
        return None

    @cached_property
    def _program(self) -> Any:
        return self._dwarf.line_program_for_CU(self._unit)

    @cached_property
    def _rows(self) -> _Intervals:
        def spans() -> Iterator[tuple[int, int, Any]]:
            previous, dropped = None, False
            for state in filter(None, (entry.state for entry in self._program.get_entries())):
                if previous is None:
                    dropped = state.address == 0
                elif not dropped:
                    yield previous.address, state.address, previous
                previous = None if state.end_sequence else state

        return _Intervals(spans())

    @cached_property
    def _functions(self) -> _Intervals:
        def spans() -> Iterator[tuple[int, int, Any]]:
            scopes = [self._top]
            while scopes:
                for entry in scopes.pop().iter_children():
                    if entry.tag == "DW_TAG_subprogram":
                        ranges = [(low, high, entry) for low, high in self.ranges(entry)]
                        yield from ranges
                        if ranges or "DW_AT_inline" in entry.attributes:  # Its lambdas are inside it.
                            scopes.append(entry)
                    elif entry.tag in _SCOPES or entry.tag in _BLOCKS:
                        scopes.append(entry)

        return _Intervals(spans())

    def _path(self, file: int) -> str:
        header = self._program.header
        folders = list(header["include_directory"])
        if header["version"] < 5:  # Files count from 1, and folder 0 is the compiler's.
            file, folders = file - 1, [b"", *folders]
        entry = header["file_entry"][file]
        parts = _value(self._top, "comp_dir"), folders[entry.dir_index], entry.name
        return printable(posixpath.normpath(posixpath.join(*(p for p in parts if isinstance(p, bytes)))))


def locate(file: File, addresses: list[int]) -> list[list[list[Any]]]:
    """For each address: the function, file and line of each level of inlining, outermost first.

    The outermost function's name is left empty. Raises UnusableFile.
    """
    with open_elf(file) as elf:
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        table = dwarf.get_aranges()
        entries = table.entries if table else []
        listed = _Intervals((e.begin_addr, e.begin_addr + e.length, e.info_offset) for e in entries)
        offsets = [listed.find(address) for address in addresses]
        if None in offsets:  # Clang writes no such table.
            known = {entry.info_offset for entry in entries}
            others = _Intervals(
                (low, high, unit.cu_offset)
                for unit in dwarf.iter_CUs()
                if unit.cu_offset not in known
                for low, high in _Unit(dwarf, unit).ranges()
            )
            offsets = [others.find(a) if o is None else o for a, o in zip(addresses, offsets, strict=True)]
        units = {offset: _Unit(dwarf, dwarf.get_CU_at(offset)) for offset in set(offsets) - {None}}
        return [[] if o is None else units[o].locate(a) for a, o in zip(addresses, offsets, strict=True)]
