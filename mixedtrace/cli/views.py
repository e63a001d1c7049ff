"""What the commands that read a trace share: their selectors, the progress bar and the warnings."""

import argparse
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

from mixedtrace.cli.main import say
from mixedtrace.selection import GENERATIONS, HEAPS, METRICS, Selection

if TYPE_CHECKING:
    from rich.progress import Progress

    from mixedtrace.query import Profile, View
    from mixedtrace.reports.screen import Screen

_Document = TypeVar("_Document")
_PATIENCE = 1.0  # Seconds of work before the progress bar appears.


def add_trace(parser: argparse.ArgumentParser, shows_stacks: bool = False) -> None:
    """A command that `shows_stacks` gets the dominator tree of a heap snapshot, which has none."""
    parser.add_argument("trace", metavar="TRACE", help="a .mxt or .gcdump file")
    parser.set_defaults(shows_stacks=shows_stacks)


def add_selectors(
    parser: argparse.ArgumentParser, without: Container[str] = (), default_heap: str | None = None
) -> None:
    """`without` names the selectors that make no sense for this command."""
    group = parser.add_argument_group("selectors")
    if "heap" not in without:
        text = f"default: {default_heap or 'managed and native together'}"
        group.add_argument("--heap", choices=HEAPS, default=default_heap, help=text)
    if "metric" not in without:
        names = "live (the default), live-count, allocated, allocations, peak, temporary"
        others = "promoted, promoted-dead, confirmed, unconfirmed, largest-confirmed, own-peak, finalized"
        text = f"{names}, {others} or resident; add -count for objects or blocks instead of bytes"
        group.add_argument("--metric", choices=METRICS, metavar="METRIC", help=text)
    if "generation" not in without:
        text = "only objects in this generation, or that died in it"
        group.add_argument("--generation", choices=GENERATIONS, type=str.lower, help=text)
    for name, text in (
        ("at", "a time (2.5s, 10m), a snapshot's name, snapshot:N, closing or end"),
        ("since", "count only what was allocated after a snapshot, or the net change since a time"),
    ):
        if name not in without:
            group.add_argument(f"--{name}", metavar="MOMENT", help=text)
    for name, text in (
        ("thread", "only threads with this name"),
        ("label", "only allocations that the program gave this label"),
        ("focus", "only stacks with a frame or type that matches (text or a regular expression)"),
        ("ignore", "leave out stacks with a frame or type that matches"),
    ):
        if name not in without:
            group.add_argument(f"--{name}", action="append", metavar="PATTERN", help=text)
    add_symbol_options(parser)


def refuse_selectors(parser: argparse.ArgumentParser, names: Iterable[str], reason: str) -> None:
    """For selectors that users may expect here. They are told why not, and the help does not list them."""

    def refuse(_: str) -> NoReturn:
        raise argparse.ArgumentTypeError(reason)

    for name in names:
        parser.add_argument(f"--{name}", type=refuse, help=argparse.SUPPRESS)


def add_symbol_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("symbols")
    text = "a copy of the traced machine's or container's files"
    group.add_argument("--sysroot", type=Path, metavar="FOLDER", help=text)
    text = "also look here, at any depth, for PDBs, libraries, debug files and sources"
    group.add_argument("--symbols", type=Path, action="append", metavar="FOLDER", help=text)
    group.add_argument("--no-lines", action="store_true", help="do not look up source lines")
    add_mine(group)
    text = "show each thread's real stack instead of the chain of awaiting methods"
    group.add_argument("--physical", action="store_true", help=text)


def add_mine(parser: argparse._ActionsContainer) -> None:
    text = "treat matching assemblies as your own code (default: the application's projects)"
    parser.add_argument("--mine", action="append", metavar="PATTERN", help=text)


def add_output(parser: argparse.ArgumentParser, top: int | None, rows: str = "rows") -> None:
    """Adds `--top` and `--json`."""
    default = "" if top is None else f" (default: {top})"
    parser.add_argument("--top", type=positive, default=top, metavar="N", help=f"show N {rows}{default}")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def add_depth(parser: argparse.ArgumentParser) -> None:
    text = "show N frames of each stack (default: 5)"
    parser.add_argument("--depth", type=positive, default=5, metavar="N", help=text)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def selection(args: argparse.Namespace) -> Selection:
    given = {field.name: getattr(args, field.name, None) for field in fields(Selection)}
    chosen = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items() if v is not None}
    return Selection(**chosen)  # type: ignore[arg-type]


def open_view(args: argparse.Namespace, path: str | None = None) -> "View":
    """Opens `args.trace`, or `path`, under the command's selectors."""
    return open_profile(path or args.trace, args).select(selection(args))


def open_profile(path: str, args: argparse.Namespace | None = None) -> "Profile":
    from mixedtrace.query import Profile
    from mixedtrace.query.graphs import is_heap_snapshot
    from mixedtrace.symbols.search import Search

    given = args is not None and "sysroot" in args
    search = Search(args.sysroot, tuple(args.symbols or ()), not args.no_lines) if args and given else None
    profile = Profile(path, _bar.update, search, getattr(args, "mine", None) or ())
    profile.trace.physical = getattr(args, "physical", False)
    if getattr(args, "shows_stacks", False) and is_heap_snapshot(profile.trace):
        from mixedtrace.retention.stand_in import with_dominators_as_stacks

        return with_dominators_as_stacks(profile)
    return profile


def print_json(document: object) -> None:
    import json

    _bar.close()
    print(json.dumps(document, indent=2))


def present(
    args: argparse.Namespace, document: _Document, show: "Callable[[_Document, Screen], None]"
) -> int:
    """Prints a report's document, as JSON if that was asked for. Returns the exit status."""
    from mixedtrace.reports.screen import Screen

    if args.json:
        print_json(document)
    else:
        show(document, Screen(sys.stdout))
    return 0


def print_warnings(profile: "Profile") -> None:
    """For commands whose output has no room for them."""
    warnings = profile.warnings()
    _bar.close()
    for warning in warnings:
        say(warning)


@contextmanager
def working() -> Iterator[None]:
    """Shows a progress bar on a terminal if reading takes long. Print only after leaving this block."""
    _bar.deadline = time.monotonic() + _PATIENCE if sys.stderr.isatty() else None
    try:
        yield
    finally:
        _bar.close()


class _Bar:
    def __init__(self) -> None:
        self.deadline: float | None = None
        self._shown: Progress | None = None

    def update(self, step: str, done: int, total: int) -> None:
        if self.deadline is None or time.monotonic() < self.deadline:
            return
        if self._shown is None:
            from rich.console import Console
            from rich.progress import Progress

            self._shown = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._shown.add_task(step)
            self._shown.start()
        self._shown.update(self._shown.task_ids[0], description=step, completed=done, total=total)

    def close(self) -> None:
        if self._shown is not None:
            self._shown.stop()
        self.deadline = self._shown = None


_bar = _Bar()
