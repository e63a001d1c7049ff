"""Has a running .NET runtime load the recorder, through its diagnostics socket."""

import contextlib
import os
import socket
import stat
import struct
import uuid
from pathlib import Path

from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import PROFILER_ID, is_zero
from mixedtrace.rooted import path_of, pinned

_HEADER = struct.Struct("<14sHBBH")  # Magic, size, command set, command, reserved.
_MAGIC = b"DOTNET_IPC_V1\0"
_ATTACH_PROFILER = (0x03, 0x01)
_PATIENCE = 60
_SWITCHES = [
    f"{prefix}EnableDiagnostics{part}"
    for prefix in ("DOTNET_", "COMPlus_")
    for part in ("", "_IPC", "_Profiler")
]
_STILL_STARTING, _LOADED_ALREADY = 0x8013135B, 0x800704DF
_FAILURES = {
    0x80004001: "its runtime is older than .NET 6",
    0x8013136A: "another profiler is loaded, and this runtime has room for only one",
    0x8007007E: "it could not load the recorder. If its temporary folder is mounted noexec, put the library "
    "from `mixedtrace bundle` where it can load it, and name that with --library",
}


class NotNow(MixedtraceError):
    """A failure that a process also shows for a moment as it starts or ends."""


class NotYet(NotNow):
    """One that can last for as long as a runtime takes to start."""


def _respect_switches(process: Process) -> None:
    # They may be a policy, so they count even where a runtime would let us in.
    environment = process.environment
    for name in _SWITCHES:
        if is_zero(environment.get(name, "")):
            raise MixedtraceError(f"{process} has diagnostics off, by {name}=0; restart it without that")


def _connect(process: Process, folder: int, name: str) -> socket.socket | None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as held:
        found = held.enter_context(pinned(name, folder, follow=False))
        if stat.S_ISSOCK(os.fstat(found).st_mode):  # A link could lead to any socket of the host.
            connection = socket.socket(socket.AF_UNIX)
            with connection:
                connection.settimeout(_PATIENCE)
                connection.connect(path_of(found))
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
                if struct.unpack("3i", peer)[0] == process.pid:
                    return connection.dup()
    return None


def connect(process: Process) -> socket.socket:
    _respect_switches(process)
    temporary = process.temporary_folder
    # The rest of the name is a start time by its own clock. Sockets of killed processes stay behind.
    prefix = f"dotnet-diagnostic-{process.own_pid}-"
    with contextlib.suppress(OSError), process.pinned(temporary) as folder:
        for path in Path(path_of(folder)).glob(f"{prefix}*-socket"):
            if connection := _connect(process, folder, path.name):
                return connection
    if process.runs_dotnet():
        if process.has_bound_socket(prefix):
            raise NotNow(
                f"the diagnostics socket of {process} has been removed from {temporary}: its runtime is "
                "shutting down, or that folder has been cleaned"
            )
        raise NotYet(
            f"{process} has no diagnostics socket in {temporary}: diagnostics are turned off, or that folder "
            "was missing or read-only. Restart it under `mixedtrace run`"
        )
    if below := [str(found.pid) for found in process.descendants() if found.runs_dotnet()]:
        raise MixedtraceError(f"{process} is not a .NET process; did you mean {' or '.join(below)}?")
    raise NotNow(f"{process} is not a .NET process; `mixedtrace run` traces any program")


def attach_profiler(process: Process, connection: socket.socket, library: str) -> None:
    """`library` is a path of the process's own."""
    path = (library + "\0").encode("utf-16-le", "replace")
    payload = struct.pack("<I16sI", _PATIENCE * 1000, uuid.UUID(PROFILER_ID).bytes_le, len(path) // 2)
    # .NET 6 refuses a request without any data for the profiler.
    payload += path + struct.pack("<IB", 1, 0)
    try:
        connection.sendall(_HEADER.pack(_MAGIC, _HEADER.size + len(payload), *_ATTACH_PROFILER, 0) + payload)
        with connection.makefile("rb") as stream:
            (result,) = struct.unpack("<I", stream.read(_HEADER.size + 4)[_HEADER.size :])
    except (OSError, struct.error):
        raise NotNow(f"{process} did not answer on its diagnostics socket") from None
    if result == _STILL_STARTING:
        raise NotYet(
            f"the runtime of {process} has not finished starting. It may be waiting for a tool, as "
            "DOTNET_DiagnosticPorts and DOTNET_DefaultDiagnosticPortSuspend make it do"
        )
    if result == _LOADED_ALREADY:
        raise NotNow(
            f"{process} was started with the recorder, which is not recording: the process is shutting down, "
            "or its standard error has the reason"
        )
    if result:
        cause = _FAILURES.get(result, f"its runtime refused the profiler with error 0x{result:08X}")
        raise MixedtraceError(f"cannot attach to {process}: {cause}")
