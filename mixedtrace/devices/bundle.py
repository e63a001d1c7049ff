"""A folder with all that another system needs to record: the library and a launcher."""

import os
import re
import shlex
import string
from collections.abc import Callable
from pathlib import Path

from mixedtrace.drafts import draft_file
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import PROFILER_ID, RIVALS
from mixedtrace.launch.option_table import TABLE, Option, usable_signals
from mixedtrace.launch.options import OPTIONS, SAMPLE_WITH_HOOKS
from mixedtrace.recorder.choice import recorder_for
from mixedtrace.recorder.files import LIBRARY_NAME
from mixedtrace.recorder.targets import Target

LAUNCHER_NAME = "mixedtrace-run"


def _filled(template: str, **parts: str) -> str:
    text = Path(__file__).with_name(template).read_text()
    return re.sub(r"@([A-Z_]+)@", lambda match: parts[match[1]], text)


def _setter(option: Option) -> str:
    """A shell function that takes the name to blame, and a value."""
    least, most = option.bounds
    check = {
        "SIZE": f"is_size {least} {most} {shlex.quote(option.default)}",
        "NUMBER": f"is_number {most}",
        "SIGNAL": "is_signal",
    }.get(option.kind, " ".join(["is_listed", *(f"{word.upper()}={word}" for word in option.words)]))
    expected = shlex.quote(option.expected)
    return f'set_{option.name}() {{ set_option "$1" {option.variable} "$2" {expected} {check}; }}'


def option_functions() -> str:
    """The part of the launcher that checks values."""
    return _filled(
        "values.sh",
        SIGNALS=" ".join(f"{name}={number}" for name, number in usable_signals().items()),
        CAPITALS=" ".join(f"{letter}) mxt_letter={letter.upper()} ;;" for letter in string.ascii_lowercase),
        SETTERS="\n".join(map(_setter, TABLE.values())),
        CHECKS="\n".join(
            f'    [ -z "${{{o.variable}-}}" ] || set_{o.name} {o.variable} "${o.variable}"'
            for o in TABLE.values()
        ),
        SAMPLE_WITH_HOOKS=SAMPLE_WITH_HOOKS,
    )


def _case(option: Option) -> str:
    action = f"mxt_setter=set_{option.name}" if option.metavar else f"export {option.variable}=1"
    return f"        {option.flag}) {action} ;;"


def launcher_script() -> str:
    return _filled(
        "launcher.sh",
        HELP="\n".join(f"  {o.flag + ' ' + (o.metavar or ''):26}{o.description}" for o in OPTIONS),
        FUNCTIONS=option_functions(),
        OPTIONS="\n".join(map(_case, OPTIONS)),
        LIBRARY=LIBRARY_NAME,
        PROFILER=PROFILER_ID,
        **{f"RIVALS_OF_{name}": " ".join(rivals) for name, rivals in RIVALS.items()},
    )


def write_bundle(target: Target, folder: Path, say: Callable[[str], None]) -> None:
    """Replaces an earlier bundle's two files, and leaves the rest of the folder alone."""
    if folder.exists() and not folder.is_dir():
        raise MixedtraceError(f"{folder} is not a folder")
    files = {LIBRARY_NAME: recorder_for(target, say).read_bytes(), LAUNCHER_NAME: launcher_script().encode()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        # Writing in place would crash a process that has the old library loaded.
        with draft_file(folder / name) as file:
            file.write(content)
            os.fchmod(file.fileno(), 0o755)
