"""What /proc says of another process, which may be in a container."""

import contextlib
import os
import re
from pathlib import Path

from mixedtrace.errors import MixedtraceError


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.folder = Path(f"/proc/{pid}")
        if not self.is_running():
            raise MixedtraceError(f"there is no process {pid}")
        if (leader := self._numbers("Tgid")[0]) != pid:
            raise MixedtraceError(f"{pid} is a thread of process {leader}; give that number")

    def __str__(self) -> str:
        return f"process {self.pid}"

    def _status(self, field: str) -> str:
        try:
            status = (self.folder / "status").read_text(errors="replace")
        except OSError:
            return ""
        match = re.search(rf"^{field}:\s*(.*)", status, re.MULTILINE)
        return match[1] if match else ""

    def _numbers(self, field: str) -> list[int]:
        return [int(word) for word in self._status(field).split()] or [self.pid]

    def is_running(self) -> bool:
        state = self._status("State")
        # A main thread that has ended before the others is a zombie too.
        return bool(state) and (state[0] not in "ZX" or self._numbers("Threads")[0] > 1)

    def is_stopped(self) -> bool:
        return self._status("State").startswith("T")

    @property
    def own_pid(self) -> int:
        """The number that it has in its own PID namespace."""
        return self._numbers("NSpid")[-1]

    @property
    def owner(self) -> tuple[int, int]:
        return self._numbers("Uid")[-1], self._numbers("Gid")[-1]

    def check_access(self) -> None:
        try:
            (self.folder / "root").readlink()
        except PermissionError:
            if self.owner[0] != os.geteuid():
                raise MixedtraceError(
                    f"{self} belongs to another user (ID {self.owner[0]}); run this as that user, or as root"
                ) from None
            raise MixedtraceError(
                f"{self} has privileges that this command lacks, or has changed its user; run this as root"
            ) from None

    def _read(self, name: str) -> str:
        try:
            return os.fsdecode((self.folder / name).read_bytes())
        except (FileNotFoundError, ProcessLookupError):
            raise MixedtraceError(f"{self} has ended") from None

    def _words(self, name: str) -> list[str]:
        return self._read(name).removesuffix("\0").split("\0")

    @property
    def command(self) -> list[str]:
        return self._words("cmdline")

    @property
    def environment(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self._words("environ") if "=" in entry)

    def mapped_file(self, name: str) -> str | None:
        """The path of a loaded library, as the process sees it."""
        maps = self._read("maps")
        match = re.search(rf" (/.*/{re.escape(name)})(?: \(deleted\))?$", maps, re.MULTILINE)
        return match[1] if match else None

    def reach(self, path: str | Path) -> Path:
        """A path of the process's, as seen from here."""
        start = "root" if Path(path).is_absolute() else "cwd"
        return self.folder / start / str(path).lstrip("/")

    @property
    def sysroot(self) -> Path | None:
        """Where its libraries and PDBs are, if it is still running and has other mounts than we have."""
        with contextlib.suppress(OSError):
            if (self.folder / "ns/mnt").readlink() != Path("/proc/self/ns/mnt").readlink():
                return self.folder / "root"
        return None

    def shares(self, path: Path) -> bool:
        """Whether the process has the same file at the same path, with the rights that we have."""
        try:
            return self.owner[0] == os.geteuid() and self.reach(path).samefile(path)
        except OSError:
            return False

    def descendants(self) -> list["Process"]:
        children: dict[int, list[int]] = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                parent = int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1])
                children.setdefault(parent, []).append(int(entry.name))
        found, waiting = [], [self.pid]
        while waiting:
            for pid in children.pop(waiting.pop(), []):
                waiting.append(pid)
                with contextlib.suppress(MixedtraceError):
                    found.append(Process(pid))
        return found
