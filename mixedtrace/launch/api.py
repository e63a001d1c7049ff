"""`mixedtrace.record`."""

import contextlib
import os
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mixedtrace.errors import UsageError
from mixedtrace.launch.child import spawn
from mixedtrace.launch.options import OptionValue
from mixedtrace.launch.session import Session


@dataclass(frozen=True)
class Recording:
    """A finished run. It can be passed wherever the path of its trace can."""

    path: Path
    returncode: int
    """The command's exit status, or minus the signal that ended it."""
    others: tuple[Path, ...]
    """The traces of further .NET processes that the command started."""

    def __fspath__(self) -> str:
        return str(self.path)


def record(
    command: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    **options: OptionValue,
) -> Recording:
    """Runs `command` to its end and records it, as `mixedtrace run` does.

    `options` are the recording options, such as `native=True` or `sample_interval="64K"`. `env` and `cwd`
    are as in `subprocess`. After `timeout` seconds the command is killed, and its trace so far is returned.
    Raises `MixedtraceError` if nothing can be recorded, and warns of anything missing from the trace.
    """
    if isinstance(command, str):
        raise UsageError(f"the command must be a list of words, such as {command.split()}")
    words = [os.fspath(word) for word in command]
    inherited = os.environ if env is None else env
    path = None if output is None else Path(output)
    with Session(words, path, options, inherited, force=force, folder=Path(cwd or ".")) as session:
        for warning in session.warnings:
            warnings.warn(warning, stacklevel=2)
        with spawn(session.executable, words, session.environment, cwd=cwd) as process:
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(timeout)
            finally:
                process.kill()
        traces = session.finish(process.returncode)
    return Recording(traces.main, process.returncode, tuple(traces.others))
