"""Opens the file that the user names. A `.gcdump` file is converted into a trace, in memory."""

import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from mixedtrace.trace.blocks import TraceError
from mixedtrace.trace.gcdump import MAGIC as GCDUMP_MAGIC


def open_trace(path: Path) -> int:
    """Returns a descriptor, which the caller must close."""
    try:
        # Not blocking, so that a named pipe is refused instead of waited for.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        raise TraceError(f"cannot open {path}: {error.strerror}") from None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise TraceError(f"{path} is not a regular file; name a .mxt trace")
        is_gcdump = os.pread(descriptor, len(GCDUMP_MAGIC), 0) == GCDUMP_MAGIC
        return _converted(path, descriptor) if is_gcdump else os.dup(descriptor)
    finally:
        os.close(descriptor)


def in_memory(write: Callable[[BinaryIO], None]) -> int:
    """The descriptor of a file without a name, which `write` has filled."""
    with os.fdopen(os.memfd_create("mixedtrace"), "wb") as file:
        write(file)
        file.seek(0)
        return os.dup(file.fileno())


def _converted(path: Path, descriptor: int) -> int:
    from mixedtrace.trace.gcdump.conversion import convert
    from mixedtrace.trace.gcdump.parsing import parse

    try:
        with open(descriptor, "rb", closefd=False) as file:
            dump = parse(file.read())
        return in_memory(lambda output: convert(dump, path.name, output))
    except ValueError as error:
        raise TraceError(f"{path} cannot be read as a .gcdump file: {error}") from None
    except MemoryError:
        raise TraceError(f"memory ran out while reading {path}; copy it to a larger machine") from None
