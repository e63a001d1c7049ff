"""`mixedtrace timeline`."""

import argparse

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace timeline app.mxt
mixedtrace timeline app.mxt --heap native --focus Shop.Catalog --since 10s
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    parser.add_argument(
        "--metric", choices=("live", "allocated", "temporary", "promoted", "finalized"), help="default: live"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    views.add_selectors(parser, without=["metric"])
    parser.set_defaults(at="end")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import timeline

    with views.working():
        document = timeline.build(views.open_view(args))
    return views.present(args, document, timeline.show)
