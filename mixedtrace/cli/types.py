"""`mixedtrace types`."""

import argparse

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace types app.mxt
mixedtrace types app.mxt --metric allocations --focus Shop.Checkout
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    views.add_output(parser, 15, "types")
    views.add_selectors(parser, default_heap="managed")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import types

    with views.working():
        document = types.build(views.open_view(args), args.top)
    return views.present(args, document, types.show)
