"""`mixedtrace report`."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from mixedtrace.cli import views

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
        from mixedtrace.reports import summary, summary_screen

        document = summary.build(view, args.top)
    return views.present(args, document, summary_screen.show)


def prepare_after_run() -> None:
    """Does the slow imports of `print_after_run`, while the traced program is still running."""
    for name in ("summary", "summary_screen", "screen"):
        import_module(f"mixedtrace.reports.{name}")


def print_after_run(path: Path, sysroot: Path | None = None) -> None:
    """The report with no selectors, on standard error: standard output is the traced program's."""
    from mixedtrace.reports import summary, summary_screen
    from mixedtrace.reports.screen import Screen

    with views.working():
        profile = views.open_profile(
            str(path), argparse.Namespace(sysroot=sysroot, symbols=(), no_lines=False)
        )
        document = summary.build(profile.select(), _TOP)
    print(file=sys.stderr)
    summary_screen.show(document, Screen(sys.stderr))
