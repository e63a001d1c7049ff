"""Writes a file under another name and then renames it, so that no reader ever sees a part of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def draft_path(path: Path) -> Iterator[Path]:
    """An unused name beside `path`. The file made there replaces `path`, or is removed if the block fails."""
    draft = path.absolute().with_name(f".mixedtrace-{os.urandom(6).hex()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        if os.path.lexists(draft):
            draft.unlink()


@contextmanager
def draft_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Like `draft_path`, but creates and opens the file. The umask applies to `mode`."""
    with draft_path(path) as draft:
        try:
            # It has no name until it is whole, so not even SIGKILL leaves a part behind.
            unnamed = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
        except OSError:  # Not every file system has such files.
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
            return
        with os.fdopen(unnamed, "wb") as file:
            yield file
            file.flush()
            # Only with a folder's descriptor, which an absolute path ignores, does Python follow the link.
            os.link(f"/proc/self/fd/{unnamed}", draft, src_dir_fd=unnamed)
