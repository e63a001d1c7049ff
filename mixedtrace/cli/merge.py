"""`mixedtrace merge`."""

import argparse
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.cli.files import replacing
from mixedtrace.cli.main import say
from mixedtrace.errors import UsageError

EXAMPLE = """
mixedtrace merge worker*.mxt -o all.mxt
mixedtrace top all.mxt --by process
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("traces", metavar="TRACE", nargs="+", help=".mxt files")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=True, help="the new trace")
    parser.add_argument("-f", "--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument(
        "--at", metavar="MOMENT", help="the moment to take from each (default: as for report)"
    )
    views.add_symbol_options(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.exports.merge import Merger

    if args.output.is_file() and not args.force:
        raise UsageError(f"{args.output} exists; choose another path with -o, or replace it with --force")
    merger, unusable = Merger(), dict[str, str]()
    with views.working():
        for path in args.traces:
            profile = views.open_profile(path, args)
            try:
                merger.add(profile.select(heap="all", at=args.at))
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from None
            unusable |= profile.symbols.unusable
        with replacing(args.output, args.traces, 0o600) as output:  # As private as the traces that it sums.
            merger.write(output)
    for path, reason in unusable.items():
        say(f"{path} {reason}, so its frames keep their addresses")
    return 0
