"""`mixedtrace gc`."""

import argparse
from functools import partial

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace gc app.mxt
mixedtrace gc app.mxt --since 30s --generation 2 --list
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    parser.add_argument("--list", action="store_true", help="list every GC, and not only the longest")
    views.add_output(parser, 5, "rows of each table")
    views.add_selectors(parser, without=["heap", "metric"])
    parser.set_defaults(at="end")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import gc, gc_screen

    with views.working():
        document = gc.gc_report(views.open_view(args), args.top, args.list)
    return views.present(args, document, partial(gc_screen.show, every_gc=args.list))
