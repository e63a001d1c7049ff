"""`mixedtrace diff`."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.errors import UsageError
from mixedtrace.selection import GROUPINGS

EXAMPLE = """
mixedtrace diff before.mxt after.mxt --metric allocated
mixedtrace diff app.mxt --since snapshot:1 --at snapshot:2
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a .mxt file")
    text = "a later trace; without it, --since and --at pick two moments of OLD"
    parser.add_argument("new", metavar="NEW", nargs="?", help=text)
    text = "how to group the rows (default: site, or holder for two heap snapshots)"
    parser.add_argument("--by", choices=(*GROUPINGS, "holder"), help=text)
    views.add_depth(parser)
    views.add_output(parser, 15)
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.query.graphs import is_heap_snapshot
    from mixedtrace.reports import diff

    if args.new is None and args.since is None:
        raise UsageError("give a second trace, or --since with the moment to compare with")
    selection = views.selection(args)
    with views.working():
        profile = views.open_profile(args.old, args)
        if args.since is not None and Path(args.old).samefile(args.new or args.old):
            old = profile.select(replace(selection, at=args.since, since=None))
            new = profile.select(replace(selection, since=None))
        else:
            old, new = profile.select(selection), views.open_view(args, args.new)
        has_stacks = not all(is_heap_snapshot(side.profile.trace) for side in (old, new))
        if (by := args.by or ("site" if has_stacks else "holder")) == "holder":
            from mixedtrace.reports.why import HeapGraph
            from mixedtrace.reports.why_screen import show_growth

            growth = HeapGraph(new).growth_since(HeapGraph(old), args.top)
            present = partial(views.present, args, growth, partial(show_growth, depth=args.depth))
        else:
            document = diff.build(old, new, by, args.top)
            present = partial(views.present, args, document, partial(diff.show, depth=args.depth))
    return present()
