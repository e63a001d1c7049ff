"""Passes files to and from a process that is in a container, or is another user's."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.rooted import path_of, pinned, read_pinned


class Handover:
    """A folder of ours in the process's temporary folder.

    The process chooses where that is, and can swap any name in it. So it is reached only by descriptor, and
    only with the process's own rights.
    """

    def __init__(self, process: Process, folder: int, path: str) -> None:
        self._process, self._folder = process, folder
        self.path = path  # As the process sees it.

    def put(self, source: Path) -> str:
        content = source.read_bytes()
        with self._process.rights():
            descriptor = os.open(
                source.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o500, dir_fd=self._folder
            )
        with os.fdopen(descriptor, "wb") as copy:
            copy.write(content)
        return f"{self.path}/{source.name}"

    def take(self, name: str) -> BinaryIO:
        """The open file can still be read when its container is gone."""
        try:
            with self._process.rights(), pinned(name, self._folder, follow=False) as file:
                return read_pinned(file)
        except OSError as error:
            raise MixedtraceError(
                f"cannot read {self.path}/{name} of {self._process}: {error.strerror}"
            ) from None


@contextlib.contextmanager
def handover(process: Process) -> Iterator[Handover]:
    name = f"mixedtrace-{os.urandom(6).hex()}"
    temporary = process.temporary_folder
    with contextlib.ExitStack() as held:
        try:
            parent = held.enter_context(process.pinned(temporary))
            with process.rights():
                os.mkdir(name, 0o700, dir_fd=parent)
                folder = held.enter_context(pinned(name, parent, follow=False))
        except OSError as error:
            raise MixedtraceError(f"cannot write in {temporary} of {process}: {error.strerror}") from None
        try:
            yield Handover(process, folder, f"{temporary}/{name}")
        finally:
            with contextlib.suppress(OSError), process.rights():
                for entry in os.listdir(path_of(folder)):  # noqa: PTH208
                    os.unlink(entry, dir_fd=folder)
                os.rmdir(name, dir_fd=parent)
