"""Starts pdb_helper.py when it is first needed, and talks to it."""

import json
import os
import select
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mixedtrace.symbols.search import UnusableFile
from mixedtrace.trace.strings import printable

_PATIENCE = 120  # Seconds for one answer.
_USUAL_ROOTS = ("/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet", "/usr/local/share/dotnet")
# The helper must not be traced, nor take the settings meant for the user's program.
_NOT_INHERITED = ("LD_PRELOAD", "MIXEDTRACE_", "CORECLR_", "DOTNET_", "COMPlus_", "COREHOST_", "PYTHONNET_")
_SETTINGS = {
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_EnableWriteXorExecute": "0",  # Slows the start.
    "DOTNET_ROLL_FORWARD_TO_PRERELEASE": "1",
}


def _installations(properties: Mapping[str, str]) -> Iterator[Path]:
    if root := os.environ.get("DOTNET_ROOT"):
        yield Path(root)
    if host := shutil.which("dotnet"):
        yield Path(host).resolve().parent
    yield from map(Path, (*_USUAL_ROOTS, os.path.expanduser("~/.dotnet")))  # noqa: PTH111
    # A trace from elsewhere must not choose code to run here, and neither must another user.
    folder = properties.get("runtime_directory", "")
    if properties.get("host") == os.uname().nodename and os.path.isdir(folder):  # noqa: PTH112
        traced = Path(folder).parent.parent.parent
        if traced == traced.resolve() and traced.stat().st_uid in (0, os.getuid()):
            yield traced


def _can_host(root: Path) -> bool:
    frameworks = root.glob("shared/Microsoft.NETCore.App/*")
    majors = [int(major) for folder in frameworks if (major := folder.name.partition(".")[0]).isdecimal()]
    return max(majors, default=0) >= 6 and any(root.glob("host/fxr/*/libhostfxr.so"))


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()


class PdbReader:
    """`properties` are the trace's: the runtime that it names is the last one tried."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self._properties = properties
        self._process: subprocess.Popen[bytes] | None = None
        self._failure = ""
        self._lock = threading.Lock()

    def start(self) -> None:
        """Returns at once; the runtime loads meanwhile."""
        if self._process or self._failure:
            return
        root = next(filter(_can_host, _installations(self._properties)), None)
        if root is None:
            self._failure = "needs .NET 6 or later to be read (install it, or set DOTNET_ROOT)"
            return
        self._failure = f"cannot be read, because the .NET in {root} did not answer (set DOTNET_ROOT)"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("pdb_helper.py"), root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=inherited | _SETTINGS,
        )
        self._stop = weakref.finalize(self, _stop, self._process)

    def read(self, path: Path, embedded: bool, pdb_id: str, tokens: list[int]) -> list[Any]:
        """See `pdb_helper.read_methods`. Raises UnusableFile."""
        request = {"path": str(path), "embedded": embedded, "pdb_id": pdb_id, "tokens": tokens}
        with self._lock:
            self.start()
            reply = self._exchange(json.dumps(request).encode() + b"\n")
        if not reply:
            raise UnusableFile(self._failure)
        answer = json.loads(reply)
        if "error" in answer:
            raise UnusableFile(f"cannot be read ({printable(answer['error'].encode(errors='replace'))})")
        return list(answer["methods"])

    def _exchange(self, request: bytes) -> bytes:
        if not (self._process and self._process.stdin and self._process.stdout):
            return b""
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
        except BrokenPipeError:
            reply = b""
        else:
            ready = select.select([self._process.stdout], [], [], _PATIENCE)[0]
            reply = self._process.stdout.readline() if ready else b""
        if reply.endswith(b"\n"):
            return reply
        self._stop()
        self._process = None
        return b""
