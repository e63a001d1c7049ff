"""Gives each frame a symbol. Frames with one name share a symbol, and are named only when asked for."""

from collections.abc import Collection
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct
from mixedtrace.symbols import fsharp
from mixedtrace.symbols.allocation_helpers import allocation_helpers
from mixedtrace.symbols.managed import method_name, type_name
from mixedtrace.symbols.modules import Role
from mixedtrace.symbols.native_aot import is_library_method
from mixedtrace.symbols.ownership import module_roles
from mixedtrace.symbols.search import File, Search, UnusableFile
from mixedtrace.trace import FrameKind, Trace

if TYPE_CHECKING:
    from mixedtrace.symbols.elf import ElfSymbols
    from mixedtrace.symbols.elf_files import ElfFiles
    from mixedtrace.symbols.sources import Sources


class Category(StrEnum):
    MANAGED = "managed"
    NATIVE = "native"
    RUNTIME = "runtime"
    MARKER = "marker"
    TYPE = "type"
    THREAD = "thread"


class Symbol(NamedTuple):
    name: str  # Printable: no control characters.
    category: Category
    module: str = ""  # The file's name, without its folder.


class Symbols:
    """`symbols[number]` is a Symbol. Symbol 0 stands for the root of a tree. Numbers never change."""

    def __init__(self, trace: Trace, search: Search | None = None, mine: Collection[str] = ()) -> None:
        """`mine` has the file names of the user's modules, if the default is not to choose them."""
        self.trace = trace
        self.search = search or Search()
        self.unusable: dict[str, str] = {}  # Path and reason, for each file that could not name its frames.
        self._symbols = [Symbol("<all>", Category.MARKER)]
        self._numbers = {self._symbols[0]: 0}
        self._elf_files: dict[tuple[str, str], ElfFiles | UnusableFile] = {}
        self._elf_tables: dict[File, ElfSymbols | None] = {}

        paths = [trace.strings[number] for number in trace.table("modules")["path"]]
        self.module_names = [path.rpartition("/")[2] for path in paths]
        self.module_roles: Ints = np.array(module_roles(trace, mine), np.int64)
        self._user_modules = {self.module_names[n] for n in np.flatnonzero(self.module_roles == Role.USER)}

        frames = trace.table("frames")
        kind = frames["kind"]
        # These have an element for each frame, and cost no naming.
        self.role: Ints = self.module_roles[frames["module"]]
        self.is_managed: Mask = np.isin(kind, (FrameKind.MANAGED, FrameKind.DYNAMIC, FrameKind.HOLDER))
        self.is_native: Mask = kind == FrameKind.NATIVE
        self.is_stub: Mask = (kind == FrameKind.STUB) | allocation_helpers(trace)
        self.is_runtime: Mask = self.is_stub | self.is_native & (self.role >= Role.RUNTIME)

        self._of_frame = np.full(len(frames), -1)
        self._of_frame[0] = self.intern(Symbol("<unknown>", Category.MARKER))
        self.boxed: set[int] = set()  # The value types among the symbols that `of_types` has given.
        self._of_type = np.full(len(trace.table("types")), -1)

    def __len__(self) -> int:
        return len(self._symbols)

    def __getitem__(self, number: int | np.int64) -> Symbol:
        return self._symbols[number]

    def intern(self, symbol: Symbol) -> int:
        number = self._numbers.setdefault(symbol, len(self._symbols))
        if number == len(self._symbols):
            self._symbols.append(symbol)
        return number

    def of_frames(self, frames: Ints) -> Ints:
        """The symbol of each of these rows of the `frames` table."""
        wanted = distinct(frames, len(self._of_frame))
        wanted = wanted[self._of_frame[wanted] < 0]
        self._name_others(wanted[~self.is_native[wanted]])
        native = wanted[self.is_native[wanted]]
        module = self.trace.table("frames")["module"][native]
        for number in set(module.tolist()):
            self._name_native(number, native[module == number])
        return self._of_frame[frames]

    def of_types(self, types: Ints) -> Ints:
        """The symbol, such as `[System.String]`, of each of these rows of the `types` table."""
        names, is_boxed = (self.trace.table("types")[column] for column in ("name", "boxed"))
        wanted = distinct(types, len(self._of_type))
        for number in wanted[self._of_type[wanted] < 0].tolist():
            name = type_name(self.trace.strings[names[number]]) or "<unknown>"
            self._of_type[number] = self.intern(Symbol(f"[{name}]", Category.TYPE))
            if is_boxed[number]:
                self.boxed.add(int(self._of_type[number]))
        return self._of_type[types]

    def of_thread(self, name: str) -> int:
        return self.intern(Symbol(f"<thread {name}>" if name else "<unnamed thread>", Category.THREAD))

    def is_users(self, symbol: Symbol) -> bool:
        """Whether it is a function in the user's own code."""
        return symbol.module in self._user_modules and not symbol.name.startswith("<")

    @cached_property
    def is_host(self) -> Mask:
        """For each frame, whether it lies in the executable of a .NET process."""
        properties = self.trace.properties
        host = (
            properties.get("executable", "").rpartition("/")[2] if "runtime_version" in properties else None
        )
        found: Mask = np.array([name == host for name in self.module_names])[
            self.trace.table("frames")["module"]
        ]
        return found

    @cached_property
    def is_aot_library(self) -> Mask:
        """For each frame, whether it is one of .NET's own, which NativeAOT links into the user's file."""
        frames, found = self.trace.table("frames"), np.zeros(len(self.role), np.bool_)
        if "runtime_version" in self.trace.properties:
            return found
        is_unnamed = self.is_native & (self.role == Role.USER) & (frames["name"] == 0)
        for module in distinct(frames["module"][is_unnamed], len(self.module_names)).tolist():
            if (file := self._elf_symbols(module)) and file.is_native_aot:
                own = np.flatnonzero(is_unnamed & (frames["module"] == module))
                found[own] = [is_library_method(self[symbol].name) for symbol in self.of_frames(own)]
                found[own] |= ~file.is_managed(frames["address"][own] - 1)
        return found

    @cached_property
    def sources(self) -> "Sources":
        from mixedtrace.symbols.sources import Sources

        return Sources(self)

    def elf_files(self, module: int) -> "ElfFiles | UnusableFile":
        from mixedtrace.symbols.elf_files import find_elf

        modules, strings = self.trace.table("modules"), self.trace.strings
        key = strings.path(modules["path"][module]), strings[modules["build_id"][module]]
        if key not in self._elf_files:
            try:
                self._elf_files[key] = find_elf(self.search, *key)
            except UnusableFile as error:
                self._elf_files[key] = error
        return self._elf_files[key]

    def _name_others(self, frames: Ints) -> None:
        table, strings = self.trace.table("frames"), self.trace.strings
        columns = ("kind", "module", "owner", "generated", "name", "arguments")
        rows = list(zip(*(table[column][frames].tolist() for column in columns), strict=True))
        numbers = {}
        for row in dict.fromkeys(rows):  # Unwound stacks have a frame for each call in a method.
            kind, module, *parts = row
            owner, generated, name, arguments = (strings[part] if part else "" for part in parts)
            if kind == FrameKind.MANAGED and (starter := self._fsharp_starters.get((module, parts[0]))):
                text, category = (
                    method_name(strings[starter[0]], "", strings[starter[1]], ""),
                    Category.MANAGED,
                )
            elif kind == FrameKind.MANAGED:
                text, category = method_name(owner, generated, name, arguments), Category.MANAGED
            elif kind == FrameKind.DYNAMIC:
                text, category = f"<dynamic {name or 'method'}>", Category.MANAGED
            elif kind == FrameKind.HOLDER:
                text, category = name, Category.MANAGED
            elif kind == FrameKind.STUB:
                text, category = f"<stub {name}>" if name else "<stub>", Category.RUNTIME
            else:
                text, category = f"<{name or 'unknown'}>", Category.MARKER
            numbers[row] = self.intern(Symbol(text or "<unknown>", category, self.module_names[module]))
        self._of_frame[frames] = [numbers[row] for row in rows]

    @cached_property
    def _fsharp_starters(self) -> dict[tuple[int, int], tuple[int, int]]:
        return fsharp.task_starters(self.trace)

    def _name_native(self, module: int, frames: Ints) -> None:
        table = self.trace.table("frames")
        addresses, stored = table["address"][frames], table["name"][frames]
        file = self._elf_symbols(module) if module and not stored.all() else None
        found = file.names(addresses - 1) if file else [None] * len(frames)
        module_name = self.module_names[module]
        category = Category.RUNTIME if self.module_roles[module] >= Role.RUNTIME else Category.NATIVE
        for frame, address, number, name in zip(frames, addresses.tolist(), stored, found, strict=True):
            fallback = f"{module_name or '<unknown>'}+{address % (1 << 64):#x}"
            symbol = Symbol(self.trace.strings[number] or name or fallback, category, module_name)
            self._of_frame[frame] = self.intern(symbol)

    def _elf_symbols(self, module: int) -> "ElfSymbols | None":
        from mixedtrace.symbols.elf import ElfSymbols

        files = self.elf_files(module)
        if isinstance(files, UnusableFile):
            self._give_up(module, files)
            return None
        if files.names not in self._elf_tables:
            try:
                self._elf_tables[files.names] = ElfSymbols(files.names, self.module_names[module])
            except UnusableFile as error:
                self._elf_tables[files.names] = None
                self._give_up(module, error)
        return self._elf_tables[files.names]

    def _give_up(self, module: int, error: UnusableFile) -> None:
        self.unusable[self.trace.strings[self.trace.table("modules")["path"][module]]] = str(error)
