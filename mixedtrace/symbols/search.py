"""Where to look for the files that a trace names."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mixedtrace.errors import UsageError
from mixedtrace.rooted import has_content, pinned, pinned_inside, read_pinned

MISSING = "is missing"
OTHER_BUILD = "is not the build that was traced"


class UnusableFile(Exception):
    """The message says why, as in "is missing"."""


class File(NamedTuple):
    """One that a trace names. Each use finds it anew, since a running process can swap it for anything."""

    path: str
    root: Path | None = None  # The path is taken inside this folder, and no link leads out of it.

    def _pinned(self) -> AbstractContextManager[int]:
        return pinned_inside(self.root, self.path) if self.root else pinned(self.path)

    def exists(self) -> bool:
        """A name that is too long or forbidden counts as absent."""
        try:
            with self._pinned() as found:
                return has_content(found)
        except (OSError, ValueError):
            return False

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Raises UnusableFile, as do `start` and `read`."""
        try:
            with self._pinned() as found, read_pinned(found) as file:
                yield file
        except OSError as error:
            raise UnusableFile(f"cannot be read ({error.strerror})") from None

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def read(self, largest: int) -> bytes:
        with self.open() as file:
            if (size := os.fstat(file.fileno()).st_size) > largest:
                raise UnusableFile(f"is larger than {largest >> 20} MiB")
            return file.read(size)


@dataclass(frozen=True)
class Search:
    sysroot: Path | None = None  # A copy of the traced machine's files.
    folders: tuple[Path, ...] = ()  # Searched by file name, at any depth.
    lines: bool = True  # False leaves PDBs and DWARF unread.

    def __post_init__(self) -> None:
        for folder in filter(None, (self.sysroot, *self.folders)):
            if not folder.is_dir():
                raise UsageError(f"{folder} is not a folder; --sysroot and --symbols take folders")

    def at(self, path: str, local: bool = True) -> Iterator[File]:
        """The files at this path of the traced machine. `local` also tries this one despite a sysroot."""
        places = [File(path, self.sysroot)] if self.sysroot else []
        if local or not places:
            places.append(File(path))
        return filter(File.exists, places)

    def named(self, name: str) -> Iterator[File]:
        """The files of this name in the symbol folders."""
        return filter(File.exists, (File(f"{folder}/{name}") for folder in self._holders.get(name, ())))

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


def as_built(assembly: str) -> str:
    """Gives bin/App.dll for bin/.native_image/App.ni.dll, the precompiled copy that Tizen loads."""
    return re.sub(r"/\.native_image/([^/]+)\.ni(\.\w+)$", r"/\1\2", assembly)


def pdb_beside(assembly: str) -> str:
    return f"{posixpath.splitext(as_built(assembly))[0]}.pdb"


def file_name(path: str) -> str:
    """Also of a path that a compiler recorded on Windows."""
    return path.replace("\\", "/").rpartition("/")[2]
