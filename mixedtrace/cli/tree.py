"""`mixedtrace tree`."""

import argparse
from functools import partial

from mixedtrace.cli import views

EXAMPLE = """
mixedtrace tree app.mxt --focus Shop.Checkout
mixedtrace tree app.mxt --inverted --metric allocated --depth 4
"""


def _percent(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not 0 <= value <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not between 0 and 100")
    return value


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser, shows_stacks=True)
    parser.add_argument(
        "--inverted", action="store_true", help="start from what was allocated, then its callers"
    )
    parser.add_argument("--depth", type=views.positive, metavar="N", help="stop after N levels")
    parser.add_argument(
        "--min-percent", type=_percent, default=1, metavar="P", help="leave out smaller branches (default: 1)"
    )
    parser.add_argument("--all-frames", action="store_true", help="do not shorten chains of library frames")
    views.add_output(parser, None, "children of each frame")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.query.graphs import is_heap_snapshot
    from mixedtrace.reports import tree

    with views.working():
        view = views.open_view(args)
        document = tree.build(view, args.inverted, args.min_percent, args.depth, args.top)
    # In a dominator tree, a library's cache is as likely to be the answer as a class of the user's own.
    all_frames = args.all_frames or is_heap_snapshot(view.profile.trace)
    return views.present(args, document, partial(tree.show, all_frames=all_frames))
