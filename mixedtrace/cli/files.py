"""Writes the file that -o names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mixedtrace.drafts import draft_file
from mixedtrace.errors import MixedtraceError, UsageError


@contextmanager
def replacing(path: Path, traces: Iterable[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """An existing file is replaced only once the new one is whole, and never if it is one of `traces`."""
    if path.exists():
        if any(map(path.samefile, traces)):
            raise UsageError(f"{path} is the trace itself; give -o another file")
        if not path.is_file():  # A pipe or a device.
            with path.open("wb") as output:
                yield output
            return
        mode = path.stat().st_mode & 0o777
    try:
        with draft_file(path.resolve(), mode) as output:
            yield output
    except OSError as error:
        raise MixedtraceError(f"cannot write {path}: {error.strerror or error}") from None
