"""Keeps what was read from DWARF on disk, under the ID of its build."""

import contextlib
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from mixedtrace.drafts import draft_file

_MOST_FILES = 500


def cache_folder() -> Path | None:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(home, "mixedtrace") if home.startswith("/") else None


def store(path: Path, content: bytes) -> None:
    """Puts a file into the cache folder, if that can be written, and drops the oldest."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with draft_file(path) as file:
            file.write(content)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
            old.unlink()


class Cache:
    """Answers by number. A cache that cannot be read or written only costs time."""

    def __init__(self, kind: str, build: str) -> None:
        folder = cache_folder()
        self._path = (
            folder / f"{build}.{kind}" if folder and re.fullmatch(r"[0-9a-f]{16,128}", build) else None
        )
        self.answers: dict[int, Any] = {}
        if self._path:
            with contextlib.suppress(OSError, zlib.error):  # zlib's checksum notices a damaged file.
                self.answers = dict(json.loads(zlib.decompress(self._path.read_bytes())))

    def add(self, answers: dict[int, Any]) -> None:
        self.answers |= answers
        if self._path:
            store(self._path, zlib.compress(json.dumps(list(self.answers.items())).encode(), 1))
