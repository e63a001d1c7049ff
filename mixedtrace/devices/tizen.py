"""What a Tizen device has: its apps, its CPU and its runtime."""

import posixpath
import re
import shlex
import tempfile
from pathlib import Path
from typing import NamedTuple

from mixedtrace.devices.sdb import Device
from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.elf import elf_facts
from mixedtrace.recorder.targets import TARGETS, Target, abi_of, target_for

_OLDEST_RUNTIME = 6


class Platform(NamedTuple):
    launcher: str  # The path of dotnet-launcher.
    target: Target
    runtime: str | None


def list_apps(device: Device) -> dict[str, str]:
    """Names by app ID."""
    rows = re.findall(r"^[ \t]*'(.*)'[ \t]+'(.*)'[ \t]*$", device.run("app_launcher", "-l"), re.MULTILINE)
    return {app: name for name, app in rows}


def find_assembly(device: Device, app: str) -> str:
    """The path of an app's main assembly."""
    apps = list_apps(device)
    if app not in apps:
        from difflib import get_close_matches

        near = get_close_matches(app, apps, 1)
        hint = f"did you mean {near[0]}?" if near else "`mixedtrace tizen apps` lists them"
        raise MixedtraceError(f"there is no app {app} on {device.serial}; {hint}")
    found = re.search(r"^\s*Exec\s*:\s*(/.*\S)", device.run("pkginfo", "--app", app), re.MULTILINE)
    if not found:
        raise MixedtraceError(f"`pkginfo --app` on {device.serial} does not say which file {app} runs")
    if not found[1].lower().endswith((".dll", ".exe")):
        raise MixedtraceError(f"{app} is not a .NET app: it runs {found[1]}")
    return found[1]


def _target_of(device: Device, executable: str) -> Target:
    # `uname` would not do: a 64-bit kernel often runs a 32-bit system.
    with tempfile.TemporaryDirectory(prefix="mixedtrace-") as folder:
        device.pull(executable, Path(folder, "launcher"))
        facts = elf_facts(Path(folder, "launcher"))
    if not facts:
        raise MixedtraceError(f"cannot tell the CPU of {device.serial}: {executable} is not an ELF file")
    if all(target.abi.cpu != facts.cpu for target in TARGETS.values()):
        raise MixedtraceError(
            f"{device.serial} runs {facts.cpu} programs, which mixedtrace cannot record; "
            "use an x86-64 emulator image or an ARM device"
        )
    return target_for(abi_of(facts), device.serial)


def find_platform(device: Device) -> Platform:
    status, launcher = device.attempt("command -v dotnet-launcher")
    if status:
        raise MixedtraceError(f"{device.serial} has no .NET: dotnet-launcher was not found")
    frameworks = posixpath.dirname(launcher) + "/../share/dotnet/shared/Microsoft.NETCore.App"
    _, listing = device.attempt(f"ls -1 {shlex.quote(frameworks)}/ | cat")
    # Older versions are links to the one that is installed.
    versions = re.findall(r"^(([0-9]+)\.\S+)$", listing, re.MULTILINE)
    runtime, major = max(versions, key=lambda version: int(version[1]), default=(None, _OLDEST_RUNTIME))
    if int(major) < _OLDEST_RUNTIME:
        raise MixedtraceError(
            f"{device.serial} has .NET {runtime}; mixedtrace needs .NET 6 or later, which came with Tizen 7"
        )
    return Platform(launcher, _target_of(device, launcher), runtime)
