"""One recorded run of a command: what happens before it starts and after it ends."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.launch.environment import recording_environment
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue
from mixedtrace.launch.output import default_output, make_room, siblings
from mixedtrace.launch.target import check_target, find_executable


class Session:
    """Checks all that can be checked first, so that a refused run changes nothing.

    The caller then starts `executable` with `environment` as its direct child, and calls `finish` after it.
    """

    def __init__(
        self,
        command: Sequence[str],
        output: Path | None,
        options: Mapping[str, OptionValue],
        inherited: Mapping[str, str],
        *,
        force: bool = False,
        folder: Path = Path(),
    ) -> None:
        if not command:
            raise UsageError("no command to run; give one, as in `mixedtrace run -- dotnet app.dll`")
        self.output = Path(output or inherited.get(OUTPUT_VARIABLE) or default_output(command))
        recording = recording_environment(options, self.output, inherited)
        self.executable = find_executable(command[0], inherited, folder).absolute()
        obstacles = check_target(self.executable, command[1:], folder)
        self.warnings = [*recording.notes, *recording.obstacles, *obstacles]
        make_room(self.output, force)

        self._earlier_siblings = set(siblings(self.output))
        self._fallback = self.output.absolute().with_name(f".mixedtrace-{os.urandom(6).hex()}")
        self.environment = {
            **inherited,
            **recording.variables,
            "MIXEDTRACE_LAUNCHER": str(os.getpid()),
            "MIXEDTRACE_FALLBACK": str(self._fallback),
        }

    def finish(self) -> list[Path]:
        """Returns the traces of this run, the main one first."""
        if self._fallback.exists():
            if self.output.exists():
                self._fallback.unlink()
            else:
                self._fallback.rename(self.output)
        if not self.output.exists() or not self.output.stat().st_size:
            raise MixedtraceError(
                f"nothing was recorded in {self.output}: the recorder was not loaded, or could not write"
            )
        return [self.output, *(path for path in siblings(self.output) if path not in self._earlier_siblings)]
