"""`mixedtrace export`."""

import argparse
import sys
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mixedtrace.cli import views
from mixedtrace.cli.files import replacing
from mixedtrace.errors import MixedtraceError, UsageError

if TYPE_CHECKING:
    from mixedtrace.query import View

EXAMPLE = """
mixedtrace export app.mxt --format folded --metric allocated | flamegraph.pl > app.svg
mixedtrace export app.mxt --format pprof -o app.pb.gz
mixedtrace export app.mxt --format heaptrack -o heaptrack.app.gz
"""

# Each is a module of mixedtrace.exports with `write(view, output, top)`.
FORMATS = ("folded", "pprof", "speedscope", "heaptrack", "parquet", "gcdump")
_BINARY = ("pprof", "parquet", "gcdump")
_MOST_PLAIN_ALLOCATIONS = 50_000_000  # heaptrack's format has lines for each: about 1 GB.


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    parser.add_argument("--format", choices=FORMATS, required=True)
    text = "default: standard output; a text format is compressed if FILE ends in .gz"
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=text)
    parser.add_argument("--top", type=views.positive, metavar="N", help="only the N largest stacks")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    if args.output is None and args.format in _BINARY and sys.stdout.isatty():
        raise UsageError(f"{args.format} is a binary format; name a file with -o")
    if args.output is not None and args.output.suffix == ".zst":
        raise UsageError("exports are compressed only with gzip; end the file's name in .gz")
    if args.format == "parquet" and not find_spec("pyarrow"):
        raise MixedtraceError(
            "Parquet needs pyarrow, which is not installed. Add it with `pip install pyarrow`, "
            "`pipx inject mixedtrace pyarrow` or uvx's `--with pyarrow`"
        )
    args.shows_stacks = args.format != "gcdump"
    view = views.open_view(args)
    if args.output is None:
        _write(args, view, sys.stdout.buffer)
    else:
        with views.working(), replacing(args.output, [args.trace]) as output:
            _write(args, view, output)
    views.print_warnings(view.profile)
    return 0


def _write(args: argparse.Namespace, view: "View", output: BinaryIO) -> None:
    asks_for_gzip = args.output is not None and args.output.suffix == ".gz"
    with ExitStack() as stack:
        if args.format == "pprof" or (asks_for_gzip and args.format not in _BINARY):
            view.column(view.selection.metric)  # If a selector is refused, no header must be out yet.
            gzip = import_module("zlib_ng.gzip_ng")  # Several times as fast as Python's own.
            output = stack.enter_context(gzip.GzipNGFile("", "wb", 2, output, mtime=0))
        elif args.format == "heaptrack" and view.column("allocations").sum() > _MOST_PLAIN_ALLOCATIONS:
            raise UsageError("as plain text, this many allocations take a gigabyte or more; give -o FILE.gz")
        import_module(f"mixedtrace.exports.{args.format}").write(view, output, args.top)
