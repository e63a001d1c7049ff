"""`mixedtrace env`."""

import argparse
import os
import shlex
from pathlib import Path

from mixedtrace.cli.main import say
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import recording_environment
from mixedtrace.launch.options import OUTPUT_VARIABLE, add_recording_options, chosen_options

EXAMPLE = """
mixedtrace env -o /var/lib/app/app.mxt --sample > app.env
(eval "$(mixedtrace env --shell -o app.mxt)"; dotnet app.dll)
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="the trace (default: mixedtrace.mxt); if it exists by then, a numbered sibling is used",
    )
    parser.add_argument(
        "--library",
        type=Path,
        metavar="FILE",
        help="where the program will find libmixedtrace.so, if elsewhere",
    )
    parser.add_argument("--shell", action="store_true", help="print quoted `export` commands")
    add_recording_options(parser)


def run(args: argparse.Namespace) -> int:
    output = Path(args.output or os.environ.get(OUTPUT_VARIABLE) or "mixedtrace.mxt")
    library = args.library and args.library.absolute()
    recording = recording_environment(chosen_options(args), output, os.environ, library)
    if not args.shell:
        for name, value in recording.variables.items():
            if not value.isprintable():
                raise MixedtraceError(f"{name}={value!r} does not fit a NAME=value line; use --shell")
    for warning in (*recording.notes, *recording.obstacles):
        say(warning)
    for name, value in recording.variables.items():
        print(f"export {name}={shlex.quote(value)}" if args.shell else f"{name}={value}")
    return 0
