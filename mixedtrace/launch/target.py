"""Finds a command's executable, and what would keep the recorder from working inside it."""

import contextlib
import os
import re
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.choice import recorder_matching
from mixedtrace.recorder.elf import ElfFacts, elf_facts
from mixedtrace.recorder.files import library_path

OLDEST_RUNTIME = 6
# Programs that run the command among their arguments.
_WRAPPERS = ("chrt", "env", "ionice", "nice", "nohup", "setsid", "taskset", "time", "timeout")


class CommandNotFound(MixedtraceError):
    exit_status = 127  # As in a shell.


class CommandNotExecutable(MixedtraceError):
    exit_status = 126


def find_executable(name: str, environment: Mapping[str, str], folder: Path) -> Path:
    """Searches as a shell would whose working directory is `folder`."""
    local = folder.absolute() / name
    found = shutil.which(local if "/" in name else name, path=environment.get("PATH", os.defpath))
    if found:
        return Path(found)
    if name.endswith(".dll") and local.is_file():
        raise CommandNotExecutable(f"{name} is an assembly; start it with `-- dotnet {name}`")
    if "/" in name and local.exists():
        raise CommandNotExecutable(f"{name} is not an executable file")
    hint = f"; did you mean ./{name}?" if local.is_file() else ""
    raise CommandNotFound(f"{name}: command not found{hint}")


def _interpreter(path: Path) -> Path | None:
    if not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        match = re.match(rb"#![ \t]*([^ \t\n\0]+)", file.readline(256))
    return Path(os.fsdecode(match[1])) if match else None


def _gains_privileges(path: Path) -> str | None:
    status = path.stat()
    if os.statvfs(path).f_flag & os.ST_NOSUID:
        return None
    if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
        return "is setuid"
    if status.st_mode & stat.S_ISGID and status.st_gid != os.getgid():
        return "is setgid"
    try:
        return "has file capabilities" if os.getuid() and os.getxattr(path, "security.capability") else None
    except OSError:
        return None


def _is_static(path: Path, program: ElfFacts) -> bool:
    return program.loader is None and not path.name.startswith("ld-")


def _behind_wrapper(
    executable: Path, arguments: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Path:
    if executable.name in _WRAPPERS:
        for word in arguments:
            with contextlib.suppress(MixedtraceError, OSError):
                if (found := find_executable(word, environment, folder)).name not in _WRAPPERS:
                    return found
    return executable


def recorder_for_command(
    executable: Path, arguments: Sequence[str], environment: Mapping[str, str], folder: Path
) -> Path:
    """The path to preload."""
    command = _behind_wrapper(executable, arguments, environment, folder)
    path = _interpreter(command) or command
    program, own = elf_facts(path), elf_facts(library_path())
    if program is None or own is None or _is_static(path, program):
        return library_path()
    library = recorder_matching(program, str(path))
    if program.cpu == own.cpu and program.uses_musl and not own.uses_musl:
        from mixedtrace.recorder.folders import path_for_both

        return path_for_both(library_path(), library)
    return library


def _old_runtime(executable: Path, arguments: Sequence[str], folder: Path) -> list[str]:
    assemblies = [folder / word for word in arguments if word.endswith(".dll")]
    application = assemblies[0].with_suffix("") if executable.name == "dotnet" and assemblies else executable
    try:
        settings = Path(f"{application}.runtimeconfig.json").read_bytes()
    except OSError:
        return []
    # A pattern, because the runtime accepts comments that a JSON parser would not.
    version = re.search(rb'"version"\s*:\s*"((\d{1,3})\.\d+)', settings)
    if not version or int(version[2]) >= OLDEST_RUNTIME or re.search(rb'"(?i:(Latest)?Major)"', settings):
        return []
    return [
        f"{application.name} asks for .NET {version[1].decode()}. On a runtime older than {OLDEST_RUNTIME}, "
        "only the native heap is traced. Set DOTNET_ROLL_FORWARD=LatestMajor to run it on a newer one."
    ]


def check_target(executable: Path, arguments: Sequence[str], folder: Path) -> list[str]:
    """Raises if nothing can be traced. Otherwise returns what may be missing from the trace, with cures."""
    path = _interpreter(executable) or executable
    if not path.is_file():
        raise CommandNotFound(f"{executable} needs the interpreter {path}, which does not exist")
    if reason := _gains_privileges(path):
        raise MixedtraceError(
            f"{path} {reason}, so the loader will not preload the recorder. Trace a plain copy of it, or "
            "gain the privileges first, as in `sudo mixedtrace run -- COMMAND`"
        )
    program = elf_facts(path)
    if program is None:
        return []
    if _is_static(path, program):
        # Not an error yet: a static shell or init program can start a .NET application.
        return [
            f"{path} is statically linked, so the recorder cannot be loaded into it; only the programs "
            "that it starts can be traced. Link it dynamically to trace it."
        ]
    if b"__managedcode" in program.sections:
        return [
            f"{path} is compiled with NativeAOT, which has no profiler interface, so only the native heap "
            "is traced (add --native for stacks). Publish it without PublishAot to trace managed memory."
        ]
    return _old_runtime(executable, arguments, folder)
