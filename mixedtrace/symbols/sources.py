"""Gives frames their source lines, opening each module's PDB or DWARF only when one of them is asked for."""

from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from mixedtrace.arrays import Ints, Mask, distinct
from mixedtrace.symbols.cache import Cache
from mixedtrace.symbols.line import Inlined, Line
from mixedtrace.symbols.modules import Role
from mixedtrace.symbols.pdb import Pdb, find_pdb
from mixedtrace.symbols.search import MISSING, OTHER_BUILD, File, UnusableFile, file_name
from mixedtrace.trace import FrameKind

if TYPE_CHECKING:
    from mixedtrace.symbols.table import Symbols

_LARGEST_SOURCE = 4 << 20
_SYSTEM_FOLDERS = ("/usr/lib", "/lib")


class Sources:
    def __init__(self, symbols: "Symbols") -> None:
        self._symbols, self._trace = symbols, symbols.trace
        self._frames, self._modules = self._trace.table("frames"), self._trace.table("modules")
        self.is_method: Mask = self._frames["kind"] == FrameKind.MANAGED
        self._files: dict[int, Pdb | File | None] = {0: None}
        self._lines: dict[int, list[Line]] = {}
        self._problems: dict[int, str] = {}
        self._asked: set[int] = set()

    @property
    def problems(self) -> list[str]:
        """Why modules that were asked about gave no lines."""
        return list(dict.fromkeys(text for module, text in self._problems.items() if module in self._asked))

    def available(self, frames: Ints) -> Mask:
        """Whether each frame's module has lines to give."""
        symbols, found = self._symbols, np.zeros(len(self._modules), np.bool_)
        module_of = self._frames["module"] * (self.is_method | symbols.is_native & ~symbols.is_runtime)
        modules = module_of[frames]
        for module in distinct(modules, len(found)).tolist():
            self._asked.add(module)
            found[module] = self._file(module) is not None
        return found[modules]

    def lines(self, frames: Ints) -> list[list[Line]]:
        """The lines that each can be at. A whole method gets its first line, marked as inexact."""
        wanted = distinct(frames, len(self._frames))
        wanted = np.array([f for f in wanted[self.available(wanted)].tolist() if f not in self._lines], int)
        modules = self._frames["module"][wanted]
        for module in set(modules.tolist()):
            members, file = wanted[modules == module], self._files[module]
            assert file is not None
            try:
                if isinstance(file, Pdb):
                    found = self._managed_lines(file, members)
                else:
                    found = self._native_lines(module, file, members)
                self._lines.update(zip(members.tolist(), found, strict=True))
            except UnusableFile as error:
                self._files[module] = None
                self._complain(module, str(error))
        return [self._lines.get(frame, []) for frame in frames.tolist()]

    def source_text(self, path: str) -> str | None:
        """The file of a line, if this machine has it: at its own path, in the sysroot or a symbol folder."""
        search, wanted = self._symbols.search, path.replace("\\", "/").split("/")[::-1]

        def shared_ending(candidate: File) -> list[bool]:
            return [a == b for a, b in zip(wanted, candidate.path.split("/")[::-1], strict=False)]

        best = sorted(search.named(file_name(path)), key=shared_ending, reverse=True)
        for file in chain(search.at(path), best):
            with suppress(UnusableFile):
                return file.read(_LARGEST_SOURCE).decode("utf-8-sig", "replace")
        return None

    def _text(self, module: int, column: str) -> str:
        return self._trace.strings.path(self._modules[column][module])

    def _complain(self, module: int, reason: str) -> None:
        kind = "PDB" if self._modules["managed"][module] else "debug information"
        self._problems[module] = f"the {kind} of {self._symbols.module_names[module]} {reason}"

    def _file(self, module: int) -> Pdb | File | None:
        if module not in self._files:
            self._files[module] = None
            if self._symbols.search.lines:
                find = self._find_pdb if self._modules["managed"][module] else self._find_dwarf
                try:
                    self._files[module] = find(module)
                except UnusableFile as error:
                    is_package = self._symbols.module_roles[module] == Role.PACKAGE
                    if self._expects_lines(module) or (str(error) != MISSING and not is_package):
                        self._complain(module, str(error))
        return self._files[module]

    def _expects_lines(self, module: int) -> bool:
        path, properties = self._text(module, "path"), self._trace.properties
        is_host = "runtime_version" in properties and path == properties.get("executable")
        is_users = self._symbols.module_roles[module] == Role.USER and not is_host
        return bool(is_users and self._modules["build_id"][module] and not path.startswith(_SYSTEM_FOLDERS))

    def _find_pdb(self, module: int) -> Pdb:
        path, recorded, pdb_id = (self._text(module, column) for column in ("path", "pdb_path", "pdb_id"))
        if not pdb_id:
            raise UnusableFile(MISSING)
        may_embed = self._symbols.module_roles[module] != Role.FRAMEWORK
        executable = self._trace.properties.get("executable", "")
        return find_pdb(self._symbols.search, path, recorded, pdb_id, may_embed, executable)

    def _find_dwarf(self, module: int) -> File | None:
        files = self._symbols.elf_files(module)
        if isinstance(files, UnusableFile):
            if self._trace.strings[self._modules["path"][module]] in self._symbols.unusable:
                return None  # Its lack of names is reported already.
            raise files
        if not files.dwarf:
            raise UnusableFile(OTHER_BUILD if files.rejected else MISSING)
        return files.dwarf

    def _managed_lines(self, pdb: Pdb, frames: Ints) -> list[list[Line]]:
        tokens, offsets, lengths = (
            self._frames[c][frames].tolist() for c in ("token", "il_offset", "il_length")
        )
        return [
            pdb.lines(token, offset - 1, offset - 1 + length)
            for token, offset, length in zip(tokens, offsets, lengths, strict=True)
        ]

    def _native_lines(self, module: int, file: File, frames: Ints) -> list[list[Line]]:
        from mixedtrace.symbols.dwarf import locate

        cache = Cache("addresses", self._text(module, "build_id"))
        addresses = (self._frames["address"][frames] - 1).tolist()
        if unread := sorted(set(addresses) - cache.answers.keys()):
            cache.add(dict(zip(unread, locate(file, unread), strict=True)))
        found = [[Inlined(*level) for level in cache.answers[address]] for address in addresses]
        return [
            [Line(levels[0].path, levels[0].number, True, tuple(levels[1:]))]
            if levels and levels[0].number
            else []
            for levels in found
        ]
