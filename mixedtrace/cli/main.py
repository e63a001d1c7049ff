"""The entry point, and the one place where an error becomes a message and an exit status."""

import os
import signal
import sys
from collections.abc import Sequence

from mixedtrace.cli.parser import build_parser
from mixedtrace.errors import MixedtraceError


def printable(message: str) -> str:
    """A message may quote a traced program, so control characters are spelt out."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)


def say(message: str) -> None:
    print(f"mixedtrace: {printable(message)}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # NumPy would start a thread for each core, for linear algebra that nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        args = build_parser(arguments[:1]).parse_args(arguments or ["--help"])
        status: int = args.run_command(args)
        sys.stdout.flush()
    except MixedtraceError as error:
        say(str(error))
        return error.exit_status
    except BrokenPipeError:
        # Python flushes standard output again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
