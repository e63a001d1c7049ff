"""`mixedtrace leaks`."""

import argparse
from functools import partial
from pathlib import Path

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace leaks app.mxt
mixedtrace leaks app.mxt --since 5m --suppressions known.supp
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    add_suppressions(parser)
    views.add_depth(parser)
    views.add_output(parser, 10, "stacks")
    views.add_selectors(parser, without=["metric"])


def add_suppressions(parser: argparse.ArgumentParser) -> None:
    text = "leave out leaks that match a line of FILE: `leak:PATTERN` as for LeakSanitizer, or a substring"
    parser.add_argument("--suppressions", type=Path, action="append", default=[], metavar="FILE", help=text)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.query.suppressions import read_suppressions
    from mixedtrace.reports import leaks, leaks_screen

    suppressions = read_suppressions(args.suppressions)
    with views.working():
        document = leaks.build(views.open_view(args), args.top, suppressions)
    return views.present(args, document, partial(leaks_screen.show, depth=args.depth))
