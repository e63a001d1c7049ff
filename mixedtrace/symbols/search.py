"""Where to look for the files that a trace names."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mixedtrace.errors import UsageError

MISSING = "is missing"
OTHER_BUILD = "is not the build that was traced"


class UnusableFile(Exception):
    """The message says why, as in "is missing"."""


@dataclass(frozen=True)
class Search:
    sysroot: Path | None = None  # A copy of the traced machine's files.
    folders: tuple[Path, ...] = ()  # Searched by file name, at any depth.
    lines: bool = True  # False leaves PDBs and DWARF unread.

    def __post_init__(self) -> None:
        for folder in filter(None, (self.sysroot, *self.folders)):
            if not folder.is_dir():
                raise UsageError(f"{folder} is not a folder; --sysroot and --symbols take folders")

    def at(self, path: str, local: bool = True) -> Iterator[Path]:
        """The files at this path of the traced machine. `local` also tries this one despite a sysroot."""
        places = [self.sysroot / path.lstrip("/")] if self.sysroot else []
        if local or not places:
            places.append(Path(path))
        # Unlike Path.is_file, this takes a name that is too long or forbidden as absent.
        return filter(os.path.isfile, places)

    def named(self, name: str) -> Iterator[Path]:
        """The files of this name in the symbol folders."""
        return filter(os.path.isfile, (Path(folder, name) for folder in self._holders.get(name, ())))

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for top in self.folders:
            for folder, _, names in os.walk(top):
                for name in names:
                    holders.setdefault(name, []).append(folder)
        return holders


def sysroot_beside(trace: str | os.PathLike[str]) -> Path:
    """Where `mixedtrace tizen` puts a device's files. It serves unless another sysroot is given."""
    return Path(f"{os.fspath(trace)}.sysroot")


def file_name(path: str) -> str:
    """Also of a path that a compiler recorded on Windows."""
    return path.replace("\\", "/").rpartition("/")[2]
