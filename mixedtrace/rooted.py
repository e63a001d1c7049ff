"""Opens the files that a traced process or a trace names. Either may be hostile, and we may be root."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

_MOST_LINKS = 40  # The kernel's own limit.


@contextmanager
def pinned(path: str | Path, folder: int | None = None, *, follow: bool = True) -> Iterator[int]:
    """A descriptor that holds on to a file without opening it, since opening a device can be an action."""
    descriptor = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW), dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def path_of(descriptor: int) -> str:
    """Leads to the descriptor's own file, whatever has become of its name."""
    return f"/proc/self/fd/{descriptor}"


@contextmanager
def pinned_inside(root: Path, path: str) -> Iterator[int]:
    """Like `pinned`, as if `root` were `/`: neither a link nor `..` leads out of it.

    Each step starts from the descriptor of the one before, so swapping a name meanwhile changes nothing.
    """
    if "\0" in path:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    with ExitStack() as held:
        trail = [held.enter_context(pinned(root))]
        names, links = path.split("/")[::-1], 0
        while names:
            name = names.pop()
            if name == "..":
                del trail[max(len(trail) - 1, 1) :]
            elif name not in ("", "."):
                found = held.enter_context(pinned(name, trail[-1], follow=False))
                if not stat.S_ISLNK(os.fstat(found).st_mode):
                    trail.append(found)
                    continue
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                target = os.readlink("", dir_fd=found)
                if target.startswith("/"):
                    del trail[1:]
                names += target.split("/")[::-1]
        yield trail[-1]


def has_content(descriptor: int) -> bool:
    """Whether it is a regular file, and not empty. Files in /proc that block a reader claim to be empty."""
    status = os.fstat(descriptor)
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def read_pinned(descriptor: int) -> BinaryIO:
    if not has_content(descriptor):
        raise OSError(errno.EINVAL, "it is empty, or not a regular file")
    return Path(path_of(descriptor)).open("rb")
