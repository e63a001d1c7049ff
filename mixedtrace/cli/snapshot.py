"""`mixedtrace snapshot`."""

import argparse

from mixedtrace.cli import views
from mixedtrace.cli.attach import add_process_arguments
from mixedtrace.cli.main import say
from mixedtrace.cli.report import present_report

EXAMPLE = """
mixedtrace snapshot 1234
mixedtrace snapshot 1234 --quiet -o before.mxt
"""
_TOP = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add_process_arguments(parser)
    views.add_output(parser, _TOP, "rows of each list")


def run(args: argparse.Namespace) -> int:
    from mixedtrace.control.snapshot import snapshot

    path = snapshot(args.pid, args.output, force=args.force, library=args.library)
    # Before the report, which takes far more memory and can be interrupted.
    say(f"the snapshot is in {path}")
    if args.quiet:
        return 0
    return present_report(args, views.open_profile(str(path)).select())
