"""`mixedtrace attach`."""

import argparse
import math
import signal
import time
from pathlib import Path

from mixedtrace.cli import views
from mixedtrace.cli.main import say
from mixedtrace.cli.report import print_after_run
from mixedtrace.cli.run import add_recording_output
from mixedtrace.control.attachment import attached, load_recorder
from mixedtrace.control.channel import Channel, has_channel
from mixedtrace.control.ending import Ending, signal_name
from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.oom_kills import OomKills
from mixedtrace.launch.options import ATTACH_OPTIONS, add_recording_options, chosen_options, option_variables
from mixedtrace.launch.output import check_room, default_output

EXAMPLE = """
mixedtrace attach 1234 --duration 60
mixedtrace attach 1234 --native -o service.mxt
"""
_ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def add_process_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pid", type=views.positive, metavar="PID", help="a running .NET process")
    add_recording_output(parser)
    text = "the libmixedtrace.so to load, as the process sees its path (default: chosen automatically)"
    parser.add_argument("--library", metavar="PATH", help=text)


def configure(parser: argparse.ArgumentParser) -> None:
    add_process_arguments(parser)
    text = "stop after this long (default: at Ctrl-C)"
    parser.add_argument("--duration", type=_seconds, default=math.inf, metavar="SECONDS", help=text)
    add_recording_options(parser, only=ATTACH_OPTIONS)


def _record(channel: Channel, duration: float) -> None:
    until = "Ctrl-C" if duration == math.inf else f"{duration:g} s have passed"
    say(f"sampling {channel.process} until {until}")
    deadline = time.monotonic() + duration
    while channel.is_open() and (left := deadline - time.monotonic()) > 0:
        if signal.sigtimedwait(_ENDINGS, min(left, 0.1)):
            break


def _death(process: Process, status: int | None, output: Path) -> str | None:
    """What to say if the process did not end by itself."""
    if status is not None:
        return f"{process} was killed by {signal_name(-status)}" if status < 0 else None
    from mixedtrace.trace import Trace

    return None if Trace(output).ended else f"{process} was killed, or crashed"


def run(args: argparse.Namespace) -> int:
    options = chosen_options(args)
    option_variables(options, {})  # A wrong value must not cost the process anything.
    process = Process(args.pid)
    process.check_access()
    output = args.output or default_output(process.command)
    check_room(output, args.force)
    load_recorder(process, args.library)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
    oom_kills = OomKills(process.pid)
    with Ending(process) as ending:
        with attached(process, output, options, args.force) as channel:
            _record(channel, args.duration)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        has_ended = not has_channel(process) and ending.wait()
        death = _death(process, ending.status(), output) if has_ended else None
        if death and oom_kills.note_in(output, ending.status()):
            death = f"{process} was killed for lack of memory"
    if has_ended and not death:
        say(f"{process} has ended")
    if not args.quiet:
        print_after_run(output, args.mine, process.sysroot)
    say(f"the trace is in {output}")
    if death:
        raise MixedtraceError(f"{death} while it was being recorded")
    return 0
