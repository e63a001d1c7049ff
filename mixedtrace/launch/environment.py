"""The variables that load the recorder into a process, both as a preloaded library and as a profiler."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue, option_variables
from mixedtrace.recorder.files import LIBRARY_NAME, library_path

PROFILER_ID = "{6D697865-6474-4261-8365-2D6D78740001}"

# The runtime prefers these to CORECLR_PROFILER_PATH.
PATHS_BY_CPU = tuple(f"CORECLR_PROFILER_PATH_{cpu}" for cpu in ("64", "32", "ARM64", "ARM32"))
_DIAGNOSTICS_SWITCHES = tuple(
    prefix + name
    for prefix in ("DOTNET_", "COMPlus_")
    for name in ("EnableDiagnostics", "EnableDiagnostics_Profiler")
)


class RecordingEnvironment(NamedTuple):
    variables: dict[str, str]  # To set on top of the inherited ones.
    notes: list[str]  # What was done about the inherited ones.
    obstacles: list[str]  # What will be missing from the trace, and the cure.


def original_environment() -> dict[str, str]:
    """This process's environment as it was given, before Python added LC_CTYPE to it."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:])


def _preload_variables(library: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    if re.search(r"[:;]", str(library)):
        raise MixedtraceError(f"{library} cannot be preloaded; install it in a path without ':' or ';'")
    entries = re.split(r"[:\s]+", inherited.get("LD_PRELOAD", ""))
    others = [entry for entry in entries if entry and Path(entry).name != LIBRARY_NAME]
    if " " not in str(library):
        return {"LD_PRELOAD": ":".join([str(library), *others])}
    # The loader splits LD_PRELOAD at spaces, but not its search path.
    folders = filter(None, [str(library.parent), inherited.get("LD_LIBRARY_PATH")])
    return {"LD_PRELOAD": ":".join([library.name, *others]), "LD_LIBRARY_PATH": ":".join(folders)}


def is_zero(value: str) -> bool:
    return re.fullmatch(r"\s*(0x)?0+\s*", value) is not None


def _other_profiler(inherited: Mapping[str, str]) -> str | None:
    profiler = inherited.get("CORECLR_PROFILER", "")
    enabled = not is_zero(inherited.get("CORECLR_ENABLE_PROFILING") or "0")
    return profiler if enabled and profiler and profiler.upper() != PROFILER_ID else None


def _notification_variables(library: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    entries = inherited.get("CORECLR_NOTIFICATION_PROFILERS", "").split(";")
    others = [entry for entry in entries if entry and PROFILER_ID not in entry.upper()]
    return {
        "CORECLR_ENABLE_NOTIFICATION_PROFILERS": "1",
        # Older runtimes ignore an entry that no semicolon follows.
        "CORECLR_NOTIFICATION_PROFILERS": ";".join([*others, f"{library}={PROFILER_ID}", ""]),
        "MIXEDTRACE_STACKS": "unwind",
    }


def recording_environment(
    options: Mapping[str, OptionValue],
    output: Path,
    inherited: Mapping[str, str],
    library: Path | None = None,
) -> RecordingEnvironment:
    """`library` is where the traced process will find the recorder, if it is not this machine's."""
    variables = option_variables(options, inherited)
    library = library or library_path()
    variables |= _preload_variables(library, inherited)
    variables |= {OUTPUT_VARIABLE: str(output.absolute()), "MIXEDTRACE_PROCESSES": "dotnet"}

    notes = []
    if other := _other_profiler(inherited):
        variables |= _notification_variables(library, inherited)
        notes.append(
            f"CORECLR_PROFILER names another profiler, {other}. It stays loaded, and mixedtrace joins it as "
            "a notification profiler, with --stacks unwind."
        )
    else:
        variables["CORECLR_ENABLE_PROFILING"] = "1"
        variables["CORECLR_PROFILER"] = PROFILER_ID
        variables["CORECLR_PROFILER_PATH"] = str(library)
        for name in PATHS_BY_CPU:
            if inherited.get(name, str(library)) != str(library):
                variables[name] = str(library)
                notes.append(f"{name} would have won over mixedtrace's profiler path, so it is overridden.")

    # Someone may have turned diagnostics off as a policy, so it is not ours to turn them on.
    obstacles = [
        f"{name}={inherited[name]} keeps .NET 8 and later from loading any profiler, so only the native "
        f"heap can be traced. Unset {name} to trace managed memory."
        for name in _DIAGNOSTICS_SWITCHES
        if is_zero(inherited.get(name, ""))
    ]
    return RecordingEnvironment(variables, notes, obstacles)
