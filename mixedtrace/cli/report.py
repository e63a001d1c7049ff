"""`mixedtrace report`."""

import argparse
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mixedtrace.cli import views
from mixedtrace.cli.main import say
from mixedtrace.errors import UsageError

if TYPE_CHECKING:
    from mixedtrace.query import View

EXAMPLE = """
mixedtrace report app.mxt
mixedtrace report app.mxt --since warm --heap native
"""
_TOP = 5


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    views.add_output(parser, _TOP, "methods of each heap")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    with views.working():
        view = views.open_view(args)
    return present_report(args, view)


def present_report(args: argparse.Namespace, view: "View") -> int:
    """For a command that has `--top` and `--json`."""
    from mixedtrace.reports import summary, summary_screen
    from mixedtrace.reports.findings.case import Case

    if not args.json:
        _print(view, args.top, sys.stdout)
        return 0
    with views.working():
        case = Case(view, args.top)
        document = summary.build(case, args.top)
        summary.conclude(document, case, args.top)
    return views.present(args, document, partial(summary_screen.show, top=args.top))


def _print(view: "View", top: int, stream: TextIO) -> None:
    """The tables do not wait for the analysis of a large heap graph, so the findings then come last."""
    from mixedtrace.reports import summary, summary_screen
    from mixedtrace.reports.findings.case import Case
    from mixedtrace.reports.screen import Screen

    screen = Screen(stream)
    with views.working():
        case = Case(view, top)
        document = summary.build(case, top)
    summary_screen.show_title(document, screen)
    if not case.is_slow:
        summary_screen.show_findings(document, screen, top)
    summary_screen.show_tables(document, screen)
    stream.flush()
    with views.working():
        summary.conclude(document, case, top)
    summary_screen.show_holders(document, screen)
    if case.is_slow:
        summary_screen.show_findings(document, screen, top)


def prepare_after_run() -> None:
    """Does the slow imports of `print_after_run`, while the traced program is still running."""
    for name in ("summary", "summary_screen", "screen"):
        import_module(f"mixedtrace.reports.{name}")


def print_after_run(path: Path, mine: list[str] | None, sysroot: Path | None = None) -> None:
    """The report with no selectors, on standard error: standard output is the traced program's."""
    with views.working():
        options = argparse.Namespace(sysroot=sysroot, symbols=(), no_lines=False, mine=mine)
        view = views.open_profile(str(path), options).select()
    print(file=sys.stderr)
    try:
        _print(view, _TOP, sys.stderr)
    except UsageError as error:  # A wrong --mine must not hide where the trace is, or change the exit status.
        say(str(error))
