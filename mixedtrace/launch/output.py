"""The files of one recording: the trace at the chosen path, and its numbered siblings."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from mixedtrace.errors import MixedtraceError


def default_output(command: Sequence[str]) -> Path:
    """A path that does not exist yet, named after the application and the time."""
    application = next((word for word in command if word.endswith(".dll")), command[0])
    name = re.sub(r"[^\w.-]", "_", Path(application).name.removesuffix(".dll"))
    path = Path(f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.mxt")
    return path.with_stem(f"{path.stem}-{os.getpid()}") if os.path.lexists(path) else path


def check_folder(output: Path) -> None:
    folder = output.absolute().parent
    if not folder.is_dir():
        raise MixedtraceError(f"cannot write {output}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise MixedtraceError(f"cannot write {output}: {folder} is not writable; choose another path with -o")


def make_room(output: Path, force: bool) -> None:
    check_folder(output)
    if not os.path.lexists(output):
        return
    if not output.is_file():
        raise MixedtraceError(f"{output} is not a regular file; give -o the name of a file")
    if not force:
        raise MixedtraceError(f"{output} exists; choose another path with -o, or replace it with --force")
    output.unlink()


def siblings(output: Path) -> list[Path]:
    """NAME.1.mxt, NAME.2.mxt and so on, in order."""
    pattern = re.compile(rf"{re.escape(output.stem)}\.([0-9]+){re.escape(output.suffix)}")
    found = {
        int(match[1]): path for path in output.parent.iterdir() if (match := pattern.fullmatch(path.name))
    }
    return [found[number] for number in sorted(found)]
