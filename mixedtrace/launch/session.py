"""One recorded run of a command: what happens before it starts and after it ends."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.launch.environment import recording_environment
from mixedtrace.launch.oom_kills import OomKills
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue, option_variables
from mixedtrace.launch.output import Fallback, default_output, make_room, siblings
from mixedtrace.launch.target import check_target, find_executable, recorder_for_command


class Traces(NamedTuple):
    main: Path
    others: list[Path]
    found_dotnet: bool


class Session:
    """Checks all that can be checked first, so that a refused run changes nothing.

    Inside `with`, the caller starts `executable` with `environment` as its direct child, waits for it, and
    calls `finish` with its status.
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
        option_variables(options, inherited)  # A wrong value is refused before a recorder is built.
        self.executable = find_executable(command[0], inherited, folder).absolute()
        obstacles = check_target(self.executable, command[1:], folder)
        library = recorder_for_command(self.executable, command[1:], inherited, folder)
        recording = recording_environment(options, self.output, inherited, library)
        self.warnings = [*recording.notes, *recording.obstacles, *obstacles]
        make_room(self.output, force)

        self._earlier_siblings = set(siblings(self.output))
        self._fallback = Fallback(self.output)
        self._oom_kills = OomKills()
        self.environment = {
            **inherited,
            **recording.variables,
            "MIXEDTRACE_LAUNCHER": str(os.getpid()),
            "MIXEDTRACE_FALLBACK": str(self._fallback.path),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._fallback.settle()

    def finish(self, status: int) -> Traces:
        used_fallback = self._fallback.settle()
        if not self.output.exists():
            cause = (
                "no application started, and the SDK's own processes are left untraced"
                if self.executable.name == "dotnet"
                else "the recorder was not loaded, or could not write"
            )
            raise MixedtraceError(f"nothing was recorded in {self.output}: {cause}")
        self._oom_kills.note_in(self.output, status)
        others = [path for path in siblings(self.output) if path not in self._earlier_siblings]
        return Traces(self.output, others, found_dotnet=not used_fallback)
