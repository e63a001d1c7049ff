"""Writes the file that -o names."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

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
    target = path.resolve()
    draft = target.with_name(f".mixedtrace-{os.getpid()}")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as output:
            yield output
        draft.replace(target)
    except OSError as error:
        raise MixedtraceError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if os.path.lexists(draft):
            draft.unlink()
