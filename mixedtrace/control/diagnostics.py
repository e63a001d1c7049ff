"""Has a running .NET runtime load the recorder, through its diagnostics socket."""

import contextlib
import os
import socket
import struct
import uuid
from pathlib import Path

from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import PROFILER_ID, is_zero

_HEADER = struct.Struct("<14sHBBH")  # Magic, size, command set, command, reserved.
_MAGIC = b"DOTNET_IPC_V1\0"
_ATTACH_PROFILER = (0x03, 0x01)
_PATIENCE = 60
_SWITCHES = [
    f"{prefix}EnableDiagnostics{part}"
    for prefix in ("DOTNET_", "COMPlus_")
    for part in ("", "_IPC", "_Profiler")
]
_FAILURES = {
    0x800704DF: "it was started with the recorder, which is not recording; restart it to record it",
    0x80004001: "its runtime is older than .NET 6",
    0x8013136A: "another profiler is loaded, and this runtime has room for only one",
    0x8013135B: "its runtime is still starting; try again",
    0x8007007E: "it could not load the recorder. If it uses another C library, such as musl, or its "
    "temporary folder is mounted noexec, put the library from `mixedtrace bundle` where it can load it, and "
    "name that with --library",
}


def temporary_folder(process: Process) -> str:
    return process.environment.get("TMPDIR") or "/tmp"


def _respect_switches(process: Process) -> None:
    # They may be a policy, so they count even where a runtime would let us in.
    environment = process.environment
    for name in _SWITCHES:
        if is_zero(environment.get(name, "")):
            raise MixedtraceError(f"{process} has diagnostics off, by {name}=0; restart it without that")


def _connect(process: Process, folder: Path, name: str) -> socket.socket | None:
    # A socket's path can have only about a hundred bytes.
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE)
    with contextlib.suppress(OSError):
        connection.connect(f"/proc/self/fd/{descriptor}/{name}")
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
        if struct.unpack("3i", peer)[0] == process.pid:
            os.close(descriptor)
            return connection
    os.close(descriptor)
    connection.close()
    return None


def connect(process: Process) -> socket.socket:
    _respect_switches(process)
    folder = process.reach(temporary_folder(process))
    # The rest of the name is a start time by its own clock. Sockets of killed processes stay behind.
    for path in folder.glob(f"dotnet-diagnostic-{process.own_pid}-*-socket"):
        if connection := _connect(process, folder, path.name):
            return connection
    if not process.mapped_file("libcoreclr.so"):
        below = [str(found.pid) for found in process.descendants() if _runs_dotnet(found)]
        hint = f"; did you mean {' or '.join(below)}?" if below else "; `mixedtrace run` traces any program"
        raise MixedtraceError(f"{process} is not a .NET process{hint}")
    raise MixedtraceError(
        f"{process} has no diagnostics socket in {temporary_folder(process)}: diagnostics are turned off, or "
        "that folder was read-only or has been cleaned. Restart it under `mixedtrace run`"
    )


def _runs_dotnet(process: Process) -> bool:
    with contextlib.suppress(OSError, MixedtraceError):
        return bool(process.mapped_file("libcoreclr.so"))
    return False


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
        raise MixedtraceError(f"{process} did not answer on its diagnostics socket") from None
    if result:
        cause = _FAILURES.get(result, f"its runtime refused the profiler with error 0x{result:08X}")
        raise MixedtraceError(f"cannot attach to {process}: {cause}")
