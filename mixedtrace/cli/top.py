"""`mixedtrace top`."""

import argparse
from functools import partial

from mixedtrace.cli import views
from mixedtrace.selection import GROUPINGS, METRICS

EXAMPLE = """
mixedtrace top app.mxt --sort age
mixedtrace top app.mxt --by function --sort total --metric allocated
mixedtrace top app.mxt --callers Shop.Cart.Add
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser, shows_stacks=True)
    rows = parser.add_mutually_exclusive_group()
    text = "how to group the rows (default: stack); a site is the innermost method in your own code"
    rows.add_argument("--by", choices=GROUPINGS, default="stack", help=text)
    rows.add_argument("--callers", metavar="FUNCTION", help="a row for each caller of FUNCTION")
    rows.add_argument("--callees", metavar="FUNCTION", help="a row for each function that FUNCTION calls")
    text = "any metric, age, or total (with what a function or module called); default: the metric"
    parser.add_argument("--sort", choices=[*METRICS, "age", "total"], metavar="COLUMN", help=text)
    views.add_depth(parser)
    views.add_output(parser, 10)
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.reports import top

    with views.working():
        document = top.build(
            views.open_view(args),
            args.by,
            args.sort,
            args.top,
            args.callers,
            args.callees,
        )
    return views.present(args, document, partial(top.show, depth=args.depth))
