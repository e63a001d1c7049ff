"""Keeps what was read from a PDB or from DWARF on disk, under the ID of its build."""

import contextlib
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

_MOST_FILES = 500


class Cache:
    """Answers by number. A cache that cannot be read or written only costs time."""

    def __init__(self, kind: str, build: str) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        usable = re.fullmatch(r"[0-9a-f]{16,128}", build) and home.startswith("/")
        self._path = Path(home, "mixedtrace", f"{build}.{kind}") if usable else None
        self.answers: dict[int, Any] = {}
        if self._path:
            with contextlib.suppress(OSError, zlib.error):  # zlib's checksum notices a damaged file.
                self.answers = dict(json.loads(zlib.decompress(self._path.read_bytes())))

    def add(self, answers: dict[int, Any]) -> None:
        self.answers |= answers
        if self._path is None:
            return
        with contextlib.suppress(OSError):
            folder = self._path.parent
            folder.mkdir(0o700, parents=True, exist_ok=True)
            draft = folder / f"{self._path.name}.{os.getpid()}"
            draft.write_bytes(zlib.compress(json.dumps(list(self.answers.items())).encode(), 1))
            draft.replace(self._path)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                old.unlink()
