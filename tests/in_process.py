"""Runs a command that reads traces in this process, which spares Python's start-up."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from mixedtrace.cli.main import main


@dataclass
class Result:
    returncode: int
    output: bytes
    stderr: str

    @property
    def stdout(self):
        return self.output.decode()


def cli(*arguments, status=0):
    """Asserts the exit status, unless `status` is None."""
    words, output, errors = list(map(str, arguments)), io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(output), redirect_stderr(errors):
        try:
            returncode = main(words)
        except SystemExit as refusal:  # From the argument parser.
            returncode = refusal.code
    output.flush()
    assert status in (None, returncode), f"{words}: status {returncode}\n{errors.getvalue()}"
    return Result(returncode, output.buffer.getvalue(), errors.getvalue())
