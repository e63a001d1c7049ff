"""Keeps the trees of large graphs on disk, under a hash of the trace's contents.

The files are private, like traces. A cache that is damaged, or cannot be read or written, only costs time.
"""

import atexit
import contextlib
import hashlib
import json
import mmap
import os
import shutil
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from mixedtrace.drafts import draft_file
from mixedtrace.query.graphs import GraphPlace
from mixedtrace.retention.roots import Root
from mixedtrace.retention.trees import Trees
from mixedtrace.symbols.cache import cache_folder
from mixedtrace.trace import Trace

LEAST_OBJECTS = 200_000
MOST_BYTES = 4 << 30
_MOST_OF_FREE_SPACE = 0.25
_ALIGNMENT = 64

_writers: list[Thread] = []


def cache_path(trace: Trace, place: GraphPlace) -> Path | None:
    if place.objects < LEAST_OBJECTS or not (folder := cache_folder()):
        return None
    key = hashlib.sha256(trace.digest(place.closing_moment))
    # Another version of the analysis may store or decide things differently.
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    return folder.with_name(f"{folder.name}-graphs") / key.hexdigest()


def load(path: Path) -> tuple[list[Root], Trees] | None:
    """The arrays are mapped, and read-only."""
    finish_storing()
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        if crc32(memoryview(content)[:-4]) != int.from_bytes(content[-4:], "little"):
            return None
        roots, layout = json.loads(content.readline())
        arrays: list[Any] = []
        start = content.tell()
        for kind, length in layout:
            arrays.append(np.frombuffer(content, kind, length, start := start + -start % _ALIGNMENT))
            start += arrays[-1].nbytes
        os.utime(path)
        return [Root(*root) for root in roots], Trees(*arrays)
    return None


def start_storing(path: Path, roots: list[Root], trees: Trees) -> None:
    """On another thread, so that the answer does not wait for the disk."""
    writer = Thread(target=_store, args=(path, roots, trees), daemon=True)
    with contextlib.suppress(RuntimeError):  # At a limit on threads.
        writer.start()
        _writers.append(writer)


def finish_storing() -> None:
    while _writers:
        _writers.pop().join()


@atexit.register
def _finish_unless_interrupted() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        finish_storing()


def _store(path: Path, roots: list[Root], trees: Trees) -> None:
    """Makes room by dropping the files that were used longest ago."""
    arrays: tuple[NDArray[Any], ...] = trees
    size = sum(array.nbytes for array in arrays)
    with contextlib.suppress(OSError, MemoryError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if size > min(MOST_BYTES, shutil.disk_usage(path.parent).free * _MOST_OF_FREE_SPACE):
            return
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime, reverse=True):
            if (size := size + old.stat().st_size) > MOST_BYTES:
                old.unlink()
        with draft_file(path, 0o600) as file:
            checksum = 0
            header = json.dumps([roots, [(array.dtype.str, len(array)) for array in arrays]]).encode() + b"\n"
            for part in (memoryview(header), *(array.data for array in arrays)):
                for content in (memoryview(bytes(-file.tell() % _ALIGNMENT)), part):
                    file.write(content)
                    checksum = crc32(content, checksum)
            file.write(checksum.to_bytes(4, "little"))
