"""`mixedtrace export`."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.errors import UsageError

EXAMPLE = "mixedtrace export app.mxt --format folded --metric allocated | flamegraph.pl > app.svg"

# Each is a module of mixedtrace.exports with `write(view, output, top)`.
FORMATS = ("folded",)


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    parser.add_argument("--format", choices=FORMATS, required=True)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument("--top", type=views.positive, metavar="N", help="only the N largest stacks")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    write = import_module(f"mixedtrace.exports.{args.format}").write
    view = views.open_view(args)
    if args.output is None:
        write(view, sys.stdout.buffer, args.top)
    elif args.output.exists() and args.output.samefile(args.trace):
        raise UsageError(f"{args.output} is the trace itself; give -o another file")
    else:
        with views.working():
            _ = view.values  # A bad selector must not cost the user the file that -o names.
            with args.output.open("wb") as output:
                write(view, output, args.top)
    views.print_warnings(view.profile)
    return 0
