"""`mixedtrace run`."""

import argparse
import sys
from pathlib import Path

from mixedtrace.cli.main import discard, say
from mixedtrace.cli.report import prepare_after_run, print_after_run
from mixedtrace.cli.views import add_mine
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.child import Child, die_by
from mixedtrace.launch.environment import original_environment
from mixedtrace.launch.live import Live
from mixedtrace.launch.options import add_recording_options, chosen_options
from mixedtrace.launch.session import Session, Traces

EXAMPLE = """
mixedtrace run -- dotnet app.dll
mixedtrace run --live -- dotnet server.dll
mixedtrace run -o leak.mxt --native -- ./start.sh --port 8080
"""


def add_command_argument(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...", help=help)


def command_of(args: argparse.Namespace) -> list[str]:
    words: list[str] = args.command
    return words[1:] if words[:1] == ["--"] else words


def add_recording_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the trace (default: APP-TIME.mxt)")
    parser.add_argument("-f", "--force", action="store_true", help="replace FILE if it exists")
    parser.add_argument("-q", "--quiet", action="store_true", help="print no report at the end")
    add_mine(parser)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-o FILE] [options] -- COMMAND..."
    add_recording_output(parser)
    parser.add_argument("--live", action="store_true", help="watch it in the interactive view while it runs")
    add_recording_options(parser)
    add_command_argument(parser, "the program and its arguments; `run` exits with its status")


def _snapshot(pid: int) -> None:
    from mixedtrace.control.channel import snapshot_before_stop

    snapshot_before_stop(pid)


def _conclude(traces: Traces, quiet: bool, mine: list[str] | None) -> None:
    if not quiet:
        print_after_run(traces.main, mine)
        say(f"the trace is in {traces.main}")
        if not traces.found_dotnet:
            say(
                "no .NET process was found, so this is the native heap of the command's own process. "
                "If the command starts one, it must pass its environment on."
            )
    for path in traces.others:
        say(f"another .NET process was traced in {path}")


def run(args: argparse.Namespace) -> int:
    command = command_of(args)
    inherited = original_environment()
    live = Live() if args.live else None
    with Session(command, args.output, chosen_options(args), inherited, force=args.force) as session:
        for warning in session.warnings:
            say(warning)
        child = Child(session.executable, command, session.environment, **(live.streams if live else {}))
        if live:
            live.open(session.output, args.mine or [])
        if not args.quiet:
            prepare_after_run()
        status = child.wait(lambda: _snapshot(child.pid))
        if live:
            live.close(status, child.asked_to_stop)
        child.release_signals()
        try:
            _conclude(session.finish(status), args.quiet, args.mine)
        except BrokenPipeError:
            discard(sys.stderr)
        except MixedtraceError as error:
            say(str(error))
            status = status or error.exit_status  # The command's own failure matters more.
    if status < 0:
        sys.stderr.flush()
        die_by(-status)
    return status
