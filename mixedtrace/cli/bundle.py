"""`mixedtrace bundle`."""

import argparse
from pathlib import Path

from mixedtrace.cli.main import say
from mixedtrace.recorder.targets import TARGETS

EXAMPLE = """
mixedtrace bundle --target aarch64 -o recorder
recorder/mixedtrace-run -o app.mxt -- dotnet app.dll     # on the other system
"""


def configure(parser: argparse.ArgumentParser) -> None:
    text = "Tizen's 32-bit ARM is armel, a Raspberry Pi's armhf, and Alpine x86_64-musl"
    parser.add_argument("--target", required=True, choices=TARGETS, help=text)
    text = "where to write the library and its launcher"
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER", help=text)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.devices.bundle import LAUNCHER_NAME, write_bundle

    write_bundle(TARGETS[args.target], args.output, say)
    say(f"copy {args.output} to the other system, and there run `{LAUNCHER_NAME} -o app.mxt -- COMMAND`")
    return 0
