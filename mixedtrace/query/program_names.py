"""Tells a pattern whose methods allocated nothing from one that matches nothing in the program."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mixedtrace.query.patterns import matcher
from mixedtrace.query.profile import Profile
from mixedtrace.query.stacks import JIT, RUNTIME
from mixedtrace.symbols.assemblies import declared_names
from mixedtrace.symbols.elf import ElfSymbols
from mixedtrace.symbols.modules import Role
from mixedtrace.symbols.search import File, UnusableFile, file_name
from mixedtrace.symbols.single_file import BundledFile, bundled_assemblies
from mixedtrace.trace import FrameKind
from mixedtrace.trace.strings import printable

_MOST_FILES_NAMED = 3


def unknown_focus(profile: Profile, pattern: str) -> str | None:
    """Why `--focus` cannot be trusted with this pattern, or None if something in the program matches it."""
    program = _Program(profile)
    if any(map(matcher([pattern]), program.names())):
        return None
    reason, unread = f"--focus {pattern!r} matches no method or type", list(dict.fromkeys(program.unread))
    if not unread:
        native = "" if program.has_native_frames else " Native functions are recorded only with --native."
        return f"{reason} that the program loaded.{native}"
    more = f", and {len(unread) - _MOST_FILES_NAMED} more" if len(unread) > _MOST_FILES_NAMED else ""
    return (
        f"{reason} in the trace. It may match one that allocated nothing, but the program's files are needed"
        f" to tell: {'; '.join(unread[:_MOST_FILES_NAMED])}{more}. Give --symbols or --sysroot a copy."
    )


class _Program:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._trace, self._symbols = profile, profile.trace, profile.symbols
        self._modules, self._frames = profile.trace.table("modules"), profile.trace.table("frames")
        self.has_native_frames = profile.trace.properties.get("native") == "1"
        self.unread: list[str] = []  # The files that `names` has had to skip, and why.

    def names(self) -> Iterator[str]:
        """Every name that a stack could have had. The likeliest and the cheapest come first."""
        yield from self._recorded()
        symbols = self._symbols
        # The user's come first. Of .NET's, the earliest to load is by far the largest.
        for module in sorted(range(1, len(self._modules)), key=lambda n: (symbols.module_roles[n], -n)):
            try:
                yield from self._managed(module) if self._modules["managed"][module] else self._native(module)
            except UnusableFile as error:
                if symbols.module_roles[module] != Role.UNKNOWN:  # Such a module has no file anywhere.
                    self.unread.append(f"{symbols.module_names[module]} {error}")
        # A runtime that is bundled too lets the recorder list only the assemblies that it met on a stack.
        for name in sorted(self._bundled.keys() - symbols.module_names):
            try:
                yield from declared_names([self._bundled[name]], None).values()
            except UnusableFile as error:
                self.unread.append(f"{printable(name.encode())} {error}")

    def _recorded(self) -> Iterator[str]:
        symbols = self._symbols
        numbers = (
            symbols.of_frames(np.arange(len(self._frames))),
            symbols.of_types(np.arange(len(self._trace.table("types")))),
            self._profile.stacks.details(np.arange(1, len(self._trace.counters))),
        )
        yield from (symbols[number].name for number in np.unique(np.concatenate(numbers)).tolist())
        yield from (symbols[symbols.of_thread(name)].name for name in self._profile.context_names("thread"))
        yield from (RUNTIME.name, JIT.name)

    def _managed(self, module: int) -> Iterator[str]:
        name, mvid = (
            self._symbols.module_names[module],
            self._trace.strings[self._modules["build_id"][module]],
        )
        files: list[File | BundledFile] = [*self._copies(self._path(module))]
        if name in self._bundled:
            files.append(self._bundled[name])
        # The trace has the true names of these. `Cache<T>.Add` must not pass for `Cache<System.Int32>.Add`.
        is_own = (self._frames["module"] == module) & (self._frames["kind"] == FrameKind.MANAGED)
        recorded = set(self._frames["token"][is_own].tolist())
        for token, declared in declared_names(files, mvid).items():
            if token not in recorded:
                yield declared
            if declared.startswith("["):
                yield f"{declared[:-1]}[]]"

    def _native(self, module: int) -> Iterator[str]:
        if self._symbols.module_roles[module] >= Role.RUNTIME:
            return
        yield from (f"<{call} in {self._symbols.module_names[module]}>" for call in ("malloc", "mmap"))
        if self.has_native_frames and self._path(module).startswith("/"):
            files = self._symbols.elf_files(module)
            if isinstance(files, UnusableFile):
                raise files
            yield from ElfSymbols(files.names, self._symbols.module_names[module]).every_name()

    @cached_property
    def _bundled(self) -> dict[str, BundledFile]:
        executable = self._trace.properties.get("executable", "")
        for file in self._copies(executable):
            try:
                return bundled_assemblies(file)
            except UnusableFile as error:
                self.unread.append(f"{file_name(executable)} {error}")
        return {}

    def _path(self, module: int) -> str:
        return self._trace.strings.path(self._modules["path"][module])

    def _copies(self, path: str) -> list[File]:
        return [*self._profile.search.at(path), *self._profile.search.named(file_name(path))]
