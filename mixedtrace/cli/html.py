"""`mixedtrace html`."""

import argparse
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.cli.files import replacing
from mixedtrace.cli.main import say

EXAMPLE = """
mixedtrace html app.mxt
mixedtrace html after.mxt --baseline before.mxt --metric allocated -o change.html
"""


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser, shows_stacks=True)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: TRACE, ending in .html")
    parser.add_argument("--baseline", metavar="OLD", help="also show what changed since this trace")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.page import document, render

    with views.working():
        view = views.open_view(args)
        output = args.output or Path(args.trace.removesuffix(".mxt").removesuffix(".gcdump") + ".html")
        baseline = views.open_view(args, args.baseline) if args.baseline else None
        with replacing(output, filter(None, (args.trace, args.baseline))) as page:
            page.write(render.render(document.build(view, baseline)))
    views.print_warnings(view.profile)
    say(f"the page is in {output}")
    return 0
