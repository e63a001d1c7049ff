"""A folder with all that another system needs to record: the library and a launcher."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from mixedtrace.devices.cross import library_for
from mixedtrace.devices.targets import Target
from mixedtrace.drafts import draft_file
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import LIBRARY_NAME, PATHS_BY_CPU, PROFILER_ID
from mixedtrace.launch.options import OPTIONS, Option

LAUNCHER_NAME = "mixedtrace-run"


def _case(option: Option) -> str:
    action = f"mxt_variable={option.variable}" if option.metavar else f"export {option.variable}=1"
    return f"        {option.flag}) {action} ;;"


def _launcher() -> str:
    parts = {
        "HELP": "\n".join(f"  {o.flag + ' ' + (o.metavar or ''):26}{o.help}" for o in OPTIONS),
        "OPTIONS": "\n".join(map(_case, OPTIONS)),
        "LIBRARY": LIBRARY_NAME,
        "PROFILER": PROFILER_ID,
        "PATHS_BY_CPU": " ".join(PATHS_BY_CPU),
    }
    template = Path(__file__).with_name("launcher.sh").read_text()
    return re.sub(r"@([A-Z_]+)@", lambda match: parts[match[1]], template)


def write_bundle(target: Target, folder: Path, say: Callable[[str], None]) -> None:
    """Replaces an earlier bundle's two files, and leaves the rest of the folder alone."""
    if folder.exists() and not folder.is_dir():
        raise MixedtraceError(f"{folder} is not a folder")
    files = {LIBRARY_NAME: library_for(target, say), LAUNCHER_NAME: _launcher().encode()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        # Writing in place would crash a process that has the old library loaded.
        with draft_file(folder / name) as file:
            file.write(content)
            os.fchmod(file.fileno(), 0o755)
