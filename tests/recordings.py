"""Records with the library alone and reads traces in this process, which spares two Python start-ups."""

import platform
import re

from mixedtrace.launch.environment import recording_environment
from tests import harness

MODES = {
    "default": {},
    "native": {"native": True},
    "unwind": {"native": True, "stacks": "unwind"},
    "sample": {"native": True, "sample": True, "sample_interval": 4096},
}


def variables(folder, target, env=None, **options):
    """The variables that record `target` to trace.mxt in `folder`."""
    given = {name: str(value) for name, value in (env or {}).items() if value is not None}
    recording = recording_environment(options, folder / "trace.mxt", given).variables
    recording["MIXEDTRACE_PROCESSES"] = "dotnet" if getattr(target, "dotnet", None) else "all"
    return recording | given | {"LD_PRELOAD": recording["LD_PRELOAD"]}


def record(folder, target, *arguments, env=None, runtime=None, status=0, umask=-1, **options):
    env = variables(folder, target, env, **options)
    result = harness.run(target, *arguments, env=env, runtime=runtime, status=status, umask=umask, cwd=folder)
    return harness.Traced(folder / "trace.mxt", result.returncode, result.stdout, result.stderr)


def total(profile, focus, metric="live", heap="native", **selectors):
    return profile.select(heap=heap, metric=metric, focus=f"^{re.escape(focus)}$", **selectors).total


def warnings(profile):
    # An emulator's smaps has its own addresses, and not the program's.
    is_emulated = profile.trace.properties.get("cpu", platform.machine()) != platform.machine()
    return " ".join(text for text in profile.warnings() if not (is_emulated and "the parts of RSS" in text))


def plugin_builds():
    """Two libraries that can take each other's place in memory: `first` keeps 11 bytes, `other` 13."""
    builds = [("first", 11), ("other", 13)]
    return [harness.library("habits_plugin.c", flags=[f"-DNAME={n}", f"-DSIZE={size}"]) for n, size in builds]
