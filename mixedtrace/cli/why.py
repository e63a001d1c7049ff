"""`mixedtrace why`."""

import argparse
from functools import partial

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace why app.mxt
mixedtrace why app.mxt Shop.Order
mixedtrace why app.mxt 'byte[]' --at loaded --since warm
mixedtrace why app.mxt --strings
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    text = "a type's name or a pattern; without it, the fields and roots that hold most are ranked"
    parser.add_argument("type", nargs="?", metavar="TYPE", help=text)
    subject = parser.add_mutually_exclusive_group()
    text = "find strings and arrays with equal contents, by the field that holds them"
    subject.add_argument("--strings", action="store_true", help=text)
    text = "count the suspended async methods by await chain"
    subject.add_argument("--async", dest="awaits", action="store_true", help=text)
    views.add_depth(parser)
    views.add_output(parser, 5, "rows of each list")
    views.add_selectors(parser, without=["heap", "metric"])
    parser.set_defaults(heap="managed")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import why_screen as screens
    from mixedtrace.reports.why import HeapGraph

    with views.working():
        graph = HeapGraph(views.open_view(args))
        if args.strings:
            present = partial(
                views.present, args, graph.duplicates(args.type, args.top), screens.show_duplicates
            )
        elif args.awaits:
            show_awaits = partial(screens.show_awaits, depth=args.depth)
            present = partial(views.present, args, graph.awaits(args.type, args.top), show_awaits)
        elif args.type is None:
            show_overview = partial(screens.show_overview, depth=args.depth)
            present = partial(views.present, args, graph.overview(args.top), show_overview)
        else:
            show = partial(screens.show_explanation, depth=args.depth)
            present = partial(views.present, args, graph.explain(args.type, args.top), show)
    return present()
