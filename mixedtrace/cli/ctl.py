"""`mixedtrace ctl`."""

import argparse
import contextlib
from functools import partial
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.control.channel import Channel, find_recorded
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.launch.option_table import TABLE
from mixedtrace.rooted import path_of, read_pinned

EXAMPLE = """
mixedtrace ctl 1234 snapshot warm
mixedtrace ctl 1234 dump --by count --since warm
mixedtrace ctl 1234 interval 16K
"""


def _interval(text: str) -> str:
    try:
        return TABLE["sample_interval"].parse(text)
    except ValueError as expected:
        raise UsageError(f"the interval must be {expected}, not {text!r}") from None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", type=views.positive, metavar="PID", help="a recorded process, or its launcher")
    parser.set_defaults(argument="")
    verbs = parser.add_subparsers(title="verbs", dest="verb", metavar="VERB", required=True)

    def add(name: str, text: str) -> argparse.ArgumentParser:
        return verbs.add_parser(name, help=text, description=f"{text.capitalize()}.", allow_abbrev=False)

    snapshot = add("snapshot", "run a full GC, then mark a moment for --at and --since")
    snapshot.add_argument("argument", nargs="?", default="", metavar="NAME")
    dump = add("dump", "run a full GC, then print the stacks that hold the most")
    dump.add_argument("--by", choices=("size", "count"), default="size", help="default: size")
    dump.add_argument("--no-collection", action="store_true", help="run no GC; garbage then shows as live")
    views.add_depth(dump)
    views.add_output(dump, 10, "stacks")
    views.add_selectors(dump, without=("metric", "at"))
    add("pause", "stop counting new allocations; frees are still tracked")
    add("resume", "count new allocations again")
    add("reset", "reset the totals and peaks to zero")
    add("native", "turn native frames on or off").add_argument("argument", choices=("on", "off"))
    add("interval", "set the mean bytes between native samples").add_argument("argument", metavar="SIZE")
    label = add("label", "label every thread that has no label of its own; no text removes it")
    label.add_argument("argument", nargs="?", default="", metavar="TEXT")


def _dump(channel: Channel, args: argparse.Namespace) -> int:
    from mixedtrace.reports import top

    process = channel.process
    path = channel.ask("flush", "" if args.no_collection else "collect")
    args.metric, args.at = "live" if args.by == "size" else "live-count", "end"
    args.sysroot = args.sysroot or process.sysroot
    with contextlib.ExitStack() as held, views.working():
        try:
            file = held.enter_context(read_pinned(held.enter_context(process.pinned(path))))
        except OSError as error:
            raise MixedtraceError(f"cannot read the trace of {process}, {path}: {error.strerror}") from None
        view = views.open_view(args, path_of(file.fileno()))
        view.profile.trace.path = Path(f"{process.sysroot or ''}{path}")  # For the commands that it suggests.
        view.profile.is_up_to_date = not args.no_collection
        document = top.build(view, "stack", None, args.top, None, None)
    return views.present(args, document, partial(top.show, depth=args.depth))


def run(args: argparse.Namespace) -> int:
    argument = _interval(args.argument) if args.verb == "interval" else args.argument
    with Channel(find_recorded(args.pid)) as channel:
        if args.verb == "dump":
            return _dump(channel, args)
        channel.ask(args.verb, argument)
    return 0
