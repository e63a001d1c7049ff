"""The entry point, and the one place where an error becomes a message and an exit status."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from mixedtrace.cli.parser import build_parser
from mixedtrace.errors import MixedtraceError
from mixedtrace.text import escaped


def say(message: str) -> None:
    """A message may quote a traced program, so control characters are spelt out."""
    print("mixedtrace:", escaped(message, kept="\n"), file=sys.stderr)


def discard(stream: TextIO) -> None:
    """For a pipe that has lost its reader: Python would fail again when it flushes on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # NumPy would start a thread for each core, for linear algebra that nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # A daemon may be started with it closed.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    try:
        args = build_parser(arguments[:1]).parse_args(arguments or ["--help"])
        status: int = args.run_command(args)
        sys.stdout.flush()
    except MixedtraceError as error:
        say(str(error))
        return error.exit_status
    except BrokenPipeError:
        discard(sys.stdout)
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
