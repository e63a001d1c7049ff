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
    views.add_trace(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: TRACE, ending in .html")
    parser.add_argument("--baseline", metavar="OLD", help="also show what changed since this trace")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.page import document, render

    with views.working():
        view = views.open_view(args)
        output = args.output or Path(args.trace.removesuffix(".mxt").removesuffix(".gcdump") + ".html")
        baseline = views.open_view(args, args.baseline) if args.baseline else None
        may_choose = not (args.metric or args.at or args.since or baseline)
        with replacing(output, filter(None, (args.trace, args.baseline))) as page:
            built = document.build(view, baseline, may_choose)
            page.write(render.render(built))
    for warning in built["about"]["warnings"]:
        say(warning)
    say(f"the page is in {output}")
    return 0
