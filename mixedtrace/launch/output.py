"""The files of one recording: the trace at the chosen path, and its numbered siblings."""

import contextlib
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from mixedtrace.errors import MixedtraceError


def default_output(command: Sequence[str]) -> Path:
    """A path that does not exist yet, named after the application and the time."""
    application = next((word for word in command if word.endswith(".dll")), command[0])
    name = re.sub(r"[^\w.-]", "_", Path(application).name.removesuffix(".dll"))[:50].lstrip("-")
    path = Path(f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.mxt")
    return path.with_stem(f"{path.stem}-{os.getpid()}") if os.path.lexists(path) else path


def check_folder(output: Path) -> None:
    folder = output.absolute().parent
    if not folder.is_dir():
        raise MixedtraceError(f"cannot write {output}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise MixedtraceError(f"cannot write {output}: {folder} is not writable; choose another path with -o")


def check_room(output: Path, force: bool) -> None:
    check_folder(output)
    if not os.path.lexists(output):
        return
    if output.exists() and not output.is_file():
        raise MixedtraceError(f"{output} is not a regular file; give -o the name of a file")
    if not force:
        raise MixedtraceError(f"{output} exists; choose another path with -o, or replace it with --force")


def make_room(output: Path, force: bool) -> None:
    check_room(output, force)
    output.unlink(missing_ok=True)


def siblings(output: Path) -> list[Path]:
    """NAME.1.mxt, NAME.2.mxt and so on, in order."""
    stem = output.name.removesuffix(".mxt")
    pattern = re.compile(rf"{re.escape(stem)}\.([0-9]+){re.escape(output.name[len(stem) :])}")
    found = {
        int(match[1]): path for path in output.parent.iterdir() if (match := pattern.fullmatch(path.name))
    }
    return [found[number] for number in sorted(found)]


class Fallback:
    """Where the command's own process records, in case it starts no .NET application.

    Meanwhile the output path is a link to it. The first .NET process takes the ticket, and with it the right
    to replace that link: see `vacate_output` in the library.
    """

    def __init__(self, output: Path) -> None:
        self._output = output
        self.path = output.absolute().with_name(f".mixedtrace-{os.urandom(6).hex()}")
        self._ticket = self.path.with_suffix(".ticket")
        self._ticket.touch(0o600)
        with contextlib.suppress(OSError):  # Not every file system has links.
            output.symlink_to(self.path.name)

    def settle(self) -> bool:
        """Leaves a plain file or nothing at the output path. Returns whether that file is the fallback."""
        with contextlib.suppress(FileNotFoundError):
            self._ticket.unlink()
            if self._output.is_symlink() or not self._output.exists():
                if self.path.exists():
                    self.path.replace(self._output)
                    return True
                self._output.unlink()
        self.path.unlink(missing_ok=True)
        return False
