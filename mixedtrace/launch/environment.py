"""The variables that load the recorder into a process, both as a preloaded library and as a profiler."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue, option_variables
from mixedtrace.recorder.files import LIBRARY_NAME, library_path

PROFILER_ID = "{6D697865-6474-4261-8365-2D6D78740001}"

# .NET 11 reads each profiler setting with either prefix, and the first wins. Earlier versions know only the
# second. So that one is always set, and the first only where it has been inherited.
_PREFIXES = ("DOTNET_", "CORECLR_")
_CPUS = ("", "_64", "_32", "_ARM64", "_ARM32")  # A setting with the CPU's suffix wins over the plain one.


def _spellings(setting: str, suffixes: Sequence[str] = ("",)) -> list[str]:
    """The variables that would win over CORECLR_`setting`."""
    names = (f"{prefix}{setting}{suffix}" for prefix in _PREFIXES for suffix in suffixes)
    return [name for name in names if name != f"CORECLR_{setting}"]


RIVALS = {
    "CORECLR_ENABLE_PROFILING": _spellings("ENABLE_PROFILING"),
    "CORECLR_PROFILER": _spellings("PROFILER"),
    "CORECLR_PROFILER_PATH": _spellings("PROFILER_PATH", _CPUS),
    "CORECLR_ENABLE_NOTIFICATION_PROFILERS": _spellings("ENABLE_NOTIFICATION_PROFILERS"),
    "CORECLR_NOTIFICATION_PROFILERS": _spellings("NOTIFICATION_PROFILERS", _CPUS),
}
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
    """The variable that names one which some version of .NET would load."""
    for prefixes in (_PREFIXES, _PREFIXES[1:]):
        profiler, switch = (
            next((prefix + setting for prefix in prefixes if inherited.get(prefix + setting)), None)
            for setting in ("PROFILER", "ENABLE_PROFILING")
        )
        if (
            profiler
            and switch
            and not is_zero(inherited[switch])
            and inherited[profiler].upper() != PROFILER_ID
        ):
            return profiler
    return None


def _in_force(name: str, inherited: Mapping[str, str]) -> list[str]:
    return [name, *(rival for rival in RIVALS[name] if inherited.get(rival))]


def _notification_variables(library: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    variables = dict.fromkeys(_in_force("CORECLR_ENABLE_NOTIFICATION_PROFILERS", inherited), "1")
    for name in _in_force("CORECLR_NOTIFICATION_PROFILERS", inherited):
        entries = inherited.get(name, "").split(";")
        others = [entry for entry in entries if entry and PROFILER_ID not in entry.upper()]
        # Older runtimes ignore an entry that no semicolon follows.
        variables[name] = ";".join([*others, f"{library}={PROFILER_ID}", ""])
    return variables | {"MIXEDTRACE_STACKS": "unwind"}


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
            f"{other} names another profiler, {inherited[other]}. It stays loaded, and mixedtrace joins it "
            "as a notification profiler, with --stacks unwind."
        )
    else:
        ours = {
            "CORECLR_ENABLE_PROFILING": "1",
            "CORECLR_PROFILER": PROFILER_ID,
            "CORECLR_PROFILER_PATH": str(library),
        }
        variables |= ours
        for name, value in ours.items():
            for rival in RIVALS[name]:
                if (inherited.get(rival) or value) != value:
                    variables[rival] = value
                    notes.append(f"{rival} would have won over mixedtrace's {name}, so it is overridden.")

    # Someone may have turned diagnostics off as a policy, so it is not ours to turn them on.
    obstacles = [
        f"{name}={inherited[name]} keeps .NET 8 and later from loading any profiler, so only the native "
        f"heap can be traced. Unset {name} to trace managed memory."
        for name in _DIAGNOSTICS_SWITCHES
        if is_zero(inherited.get(name, ""))
    ]
    return RecordingEnvironment(variables, notes, obstacles)
