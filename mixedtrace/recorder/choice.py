"""Picks the recorder for a target, a program or a process."""

import sys
from collections.abc import Callable
from pathlib import Path

from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.elf import ElfFacts, elf_facts
from mixedtrace.recorder.files import LIBRARY_FOLDER, LIBRARY_NAME, library_path
from mixedtrace.recorder.targets import OLDEST_GLIBC, Abi, Target, abi_of, target_for


def _to_stderr(message: str) -> None:
    print("mixedtrace:", message, file=sys.stderr)


def _fits(library: Path, abi: Abi, glibc: int | None) -> bool:
    facts = elf_facts(library)
    return facts is not None and abi_of(facts) == abi and (glibc is None or (facts.glibc or 0) <= glibc)


def recorder_for(target: Target, say: Callable[[str], None] = _to_stderr) -> Path:
    """A library for every system of `target`, however old. `say` is told if it has to be built first."""
    for folder in (LIBRARY_FOLDER, LIBRARY_FOLDER / target.name):
        if _fits(folder / LIBRARY_NAME, target.abi, OLDEST_GLIBC):
            return folder / LIBRARY_NAME
    from mixedtrace.recorder.cross import built_recorder

    return built_recorder(target, say)


def recorder_matching(file: ElfFacts, subject: str, glibc: int | None = None) -> Path:
    """A library that can be loaded beside `file`, a dynamically linked program or library.

    `subject` names it, for errors. `glibc` is N of the glibc 2.N there, if that is not this machine's.
    """
    abi = abi_of(file)
    if _fits(library_path(), abi, glibc):
        return library_path()
    if glibc is not None and glibc < OLDEST_GLIBC:
        raise MixedtraceError(f"{subject} has glibc 2.{glibc}; the recorder needs 2.{OLDEST_GLIBC} or later")
    return recorder_for(target_for(abi, subject))
