"""`mixedtrace report`."""

import argparse
import sys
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

    if not args.json:
        _print(view, args.top, sys.stdout)
        return 0
    with views.working():
        document = summary.build(view, args.top)
        summary.add_holders(document, view, args.top)
    return views.present(args, document, summary_screen.show)


def _print(view: "View", top: int, stream: TextIO) -> None:
    """The figures do not wait for the holders, which need the whole heap graph."""
    from mixedtrace.reports import summary, summary_screen
    from mixedtrace.reports.screen import Screen

    screen = Screen(stream)
    with views.working():
        document = summary.build(view, top)
    summary_screen.show_figures(document, screen)
    stream.flush()
    with views.working():
        summary.add_holders(document, view, top)
    summary_screen.show_conclusions(document, screen)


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
