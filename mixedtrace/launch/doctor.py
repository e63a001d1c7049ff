"""Checks ahead of time what `run` would find out later."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.child import spawn
from mixedtrace.launch.environment import recording_environment
from mixedtrace.launch.output import check_folder
from mixedtrace.launch.session import Session
from mixedtrace.launch.target import (
    OLDEST_RUNTIME,
    CommandNotFound,
    check_target,
    find_executable,
    recorder_for_command,
)
from mixedtrace.recorder.files import library_path


class Finding(NamedTuple):
    verdict: str  # ok, note or problem
    subject: str
    text: str


_Findings = list[tuple[str, str]]


def _recorder() -> _Findings:
    command = ["/bin/sh", "-c", ":"]
    with tempfile.TemporaryDirectory() as folder, Session(command, Path(folder, "t.mxt"), {}, {}) as session:
        trial = spawn(session.executable, command, session.environment, stderr=subprocess.PIPE)
        complaint = trial.communicate()[1].decode(errors="replace").strip()
        if trial.returncode or complaint:
            return [("problem", f"a trial run failed with status {trial.returncode}: {complaint}")]
        session.finish(0)
    return [("ok", f"{library_path()} loads and records")]


def _variables(output: Path, inherited: Mapping[str, str]) -> _Findings:
    recording = recording_environment({}, output, inherited)
    findings = [("note", note) for note in recording.notes]
    findings += [("problem", obstacle) for obstacle in recording.obstacles]
    return findings or [("ok", "none stands in the way")]


def _output(output: Path) -> _Findings:
    check_folder(output)
    return [("ok", f"{output.absolute().parent} is writable")]


def _runtimes(command: Sequence[str], inherited: Mapping[str, str]) -> _Findings:
    try:
        name = command[0] if command and Path(command[0]).name == "dotnet" else "dotnet"
        root = find_executable(name, inherited, Path()).resolve().parent
    except CommandNotFound:
        root = Path(inherited.get("DOTNET_ROOT", "/usr/share/dotnet"))
    folders = (root / "shared/Microsoft.NETCore.App").glob("[0-9]*.*")
    versions = sorted((int(folder.name.partition(".")[0]), folder.name) for folder in folders)
    if not versions:
        return [("note", "none found; self-contained applications and native programs need none")]
    findings = []
    if supported := [name for major, name in versions if major >= OLDEST_RUNTIME]:
        findings.append(("ok", f"{', '.join(supported)} in {root}"))
    if old := [name for major, name in versions if major < OLDEST_RUNTIME]:
        text = f"on {', '.join(old)} only the native heap is traced; use .NET {OLDEST_RUNTIME} or later"
        findings.append(("note" if supported else "problem", text))
    return findings


def _command(command: Sequence[str], inherited: Mapping[str, str]) -> _Findings:
    executable = find_executable(command[0], inherited, Path())
    obstacles = check_target(executable, command[1:], Path())
    recorder_for_command(executable, command[1:], inherited, Path())
    if obstacles:
        return [("problem", obstacle) for obstacle in obstacles]
    if executable.name == "dotnet" and not any(word.lower().endswith((".dll", ".exe")) for word in command):
        text = "an SDK command is traced only if it builds, formats, or runs a program, tests or a script"
        return [("note", text)]
    return [("ok", f"{executable} can be traced")]


def examine(command: Sequence[str], output: Path, inherited: Mapping[str, str]) -> Iterator[Finding]:
    """`command` may be empty. It is never started."""
    checks: dict[str, Callable[[], _Findings]] = {
        "recorder": _recorder,
        "variables": lambda: _variables(output, inherited),
        "output": lambda: _output(output),
        "runtimes": lambda: _runtimes(command, inherited),
    }
    if command:
        checks["command"] = lambda: _command(command, inherited)
    for subject, check in checks.items():
        try:
            findings = check()
        except MixedtraceError as error:
            findings = [("problem", str(error))]
        yield from (Finding(verdict, subject, text) for verdict, text in findings)
