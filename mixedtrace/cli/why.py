"""`mixedtrace why`."""

import argparse
from functools import partial

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace run --heap-graph -o app.mxt -- dotnet App.dll
mixedtrace why app.mxt
mixedtrace why app.mxt Shop.Order
mixedtrace why app.mxt 'byte[]' --at loaded --since warm
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    text = "a type's name or a pattern; without it, types and roots are ranked by what they retain"
    parser.add_argument("type", nargs="?", metavar="TYPE", help=text)
    views.add_depth(parser)
    views.add_output(parser, 5, "rows of each list")
    views.add_selectors(parser, without=["heap", "metric"])
    parser.set_defaults(heap="managed")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import why, why_screen

    with views.working():
        document = why.build(views.open_view(args), args.type, args.top)
    return views.present(args, document, partial(why_screen.show, depth=args.depth))
