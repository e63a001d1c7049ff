"""Folders for what is made on first use and then kept."""

import atexit
import contextlib
import hashlib
import os
import platform
import shutil
import tempfile
from pathlib import Path

from mixedtrace.recorder.files import LIBRARY_NAME
from mixedtrace.symbols.cache import cache_folder


def kept_folder(name: str) -> Path:
    """A folder in the user's cache or, if that cannot be written, one that lasts as long as this process."""
    if cache := cache_folder():
        folder = cache.with_name(f"{cache.name}-recorders") / name
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    temporary = tempfile.mkdtemp(prefix="mixedtrace-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def path_for_both(glibc: Path, musl: Path) -> Path:
    """One path that leads each C library's loader to its own recorder.

    LD_PRELOAD is inherited, and a program dies if it names a library for the other C library. glibc replaces
    $LIB in a path with its distribution's folder of libraries, and musl takes it literally.
    """
    folder = kept_folder(f"both-{hashlib.sha256(bytes(glibc) + bytes(musl)).hexdigest()[:32]}")
    replacements = ("lib", "lib64", f"lib/{platform.machine()}-linux-gnu")
    for name, library in {**dict.fromkeys(replacements, glibc), "$LIB": musl}.items():
        (folder / name).mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError):
            (folder / name / LIBRARY_NAME).symlink_to(library)
    return folder / "$LIB" / LIBRARY_NAME
