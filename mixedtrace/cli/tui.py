"""`mixedtrace tui`."""

import argparse
import os
from functools import partial
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.errors import UsageError

EXAMPLE = """
mixedtrace tui app.mxt
mixedtrace tui app.mxt --heap native --since warm
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    views.add_selectors(parser)
    parser.add_argument("--link", type=int, nargs=3, help=argparse.SUPPRESS)  # From `run --live`.


def run(args: argparse.Namespace) -> int:
    import asyncio

    from mixedtrace.launch.live import Link
    from mixedtrace.tui.app import TraceApp
    from mixedtrace.tui.explorer import Explorer

    explorer = Explorer(Path(args.trace), partial(views.open_profile, args.trace, args))
    if not args.link:
        with views.working():  # A bad trace or selector is better told here than on a screen that closes.
            explorer.check(views.selection(args))
        if not all(map(os.isatty, range(3))):
            raise UsageError(
                "tui needs a terminal; `mixedtrace tree` prints the tree, and `html` writes a page"
            )
    app = TraceApp(explorer, views.selection(args), args.link and Link(*args.link))
    asyncio.run(app.serve())
    return app.return_code or 0
