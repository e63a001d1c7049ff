"""What /proc says of another process, which may be in a container and may be hostile."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from mixedtrace.errors import MixedtraceError
from mixedtrace.rooted import path_of, pinned_inside

# Positions in /proc/PID/stat, counted from the field after the name.
_PARENT, _START_TIME, _EXIT_CODE = 1, 19, 49


def _stat_fields(folder: Path) -> list[bytes]:
    """Empty if the process is gone."""
    try:
        return (folder / "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.folder = Path(f"/proc/{pid}")
        if not self.is_running():
            raise MixedtraceError(
                f"{self} has ended" if self.folder.exists() else f"there is no process {pid}"
            )
        if (leader := self._numbers("Tgid")[0]) != pid:
            raise MixedtraceError(f"{pid} is a thread of process {leader}; give that number")
        # Kept, because its files are cleared away with its rights after it has ended.
        users, groups = self._numbers("Uid"), self._numbers("Gid")
        # While it runs a setuid program, it must not pass for root.
        self.owner = users[-1] or users[0], groups[-1] or groups[0]
        self._groups = [int(word) for word in self._status("Groups").split()]

    def __str__(self) -> str:
        return f"process {self.pid}"

    def _status(self, field: str) -> str:
        try:
            status = (self.folder / "status").read_text(errors="replace")
        except OSError:
            return ""
        match = re.search(rf"^{field}:[ \t]*(.*)", status, re.MULTILINE)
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
    def age(self) -> float:
        """In seconds."""
        if not (fields := _stat_fields(self.folder)):
            raise MixedtraceError(f"{self} has ended")
        return time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[_START_TIME]) / os.sysconf("SC_CLK_TCK")

    def status_until_reaped(self) -> int | None:
        """The wait status of a process that has ended, for as long as its parent has not asked for it."""
        fields = _stat_fields(self.folder)
        return int(fields[_EXIT_CODE]) if fields[:1] == [b"Z"] else None

    @property
    def own_pid(self) -> int:
        """The number that it has in its own PID namespace."""
        return self._numbers("NSpid")[-1]

    @contextlib.contextmanager
    def rights(self) -> Iterator[None]:
        """Root acts as the process's user in this block, so it cannot be tricked into doing more."""
        user, group = self.owner
        with contextlib.ExitStack() as restore:
            if os.geteuid() == 0 and user != 0:
                if self._groups != (own_groups := os.getgroups()):
                    os.setgroups(self._groups)
                    restore.callback(os.setgroups, own_groups)
                restore.callback(os.setegid, os.getegid())
                os.setegid(group)
                restore.callback(os.seteuid, 0)
                os.seteuid(user)
            yield

    def check_access(self) -> None:
        try:
            (self.folder / "root").readlink()
        except (FileNotFoundError, ProcessLookupError):
            raise MixedtraceError(f"{self} has ended") from None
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

    @property
    def temporary_folder(self) -> str:
        return self.environment.get("TMPDIR") or "/tmp"

    def threads(self) -> Iterator[tuple[Path, bytes]]:
        """Their folders in /proc, and their names."""
        with contextlib.suppress(OSError):
            for thread in (self.folder / "task").iterdir():
                with contextlib.suppress(OSError):
                    yield thread, (thread / "comm").read_bytes().removesuffix(b"\n")

    def threads_named(self, name: str) -> Iterator[Path]:
        return (thread for thread, its_name in self.threads() if its_name == name.encode())

    def runs_dotnet(self) -> bool:
        """Also while its host still looks for a runtime, and if that is inside a single-file program."""
        with contextlib.suppress(OSError, MixedtraceError):
            return (
                any(map(self.mapped_file, ("libcoreclr.so", "libhostfxr.so")))
                or any(self.threads_named(".NET Finalizer"))
                or (self.folder / "exe").readlink().name == "dotnet"
            )
        return False

    def has_bound_socket(self, prefix: str) -> bool:
        """Whether a Unix socket was given a file name that starts so, even if that file is gone."""
        return f"/{prefix}" in self._read("net/unix")

    def mapped_files(self, pattern: str) -> list[str]:
        """The paths of the loaded libraries whose file names match, as the process sees them."""
        paths = re.findall(rf" (/.*/(?:{pattern}))(?: \(deleted\))?$", self._read("maps"), re.MULTILINE)
        return list(dict.fromkeys(paths))

    def mapped_file(self, name: str) -> str | None:
        return next(iter(self.mapped_files(re.escape(name))), None)

    def pinned(self, path: str) -> contextlib.AbstractContextManager[int]:
        """The file that the process would find at this path, and never one outside its root."""
        if not path.startswith("/"):
            path = f"{(self.folder / 'cwd').readlink()}/{path}"
        return pinned_inside(self.folder / "root", path)

    @property
    def sysroot(self) -> Path | None:
        """Where its libraries and PDBs are, if it is still running and sees other files than we do."""
        with contextlib.suppress(OSError):
            same_mounts = (self.folder / "ns/mnt").readlink() == Path("/proc/self/ns/mnt").readlink()
            if not (same_mounts and (self.folder / "root").samefile("/")):
                return self.folder / "root"
        return None

    def is_our_peer(self) -> bool:
        """Whether it has our user and our files, so that a path of ours gives it nothing new."""
        return self.owner[0] == os.geteuid() and self.sysroot is None

    def can_read(self, path: Path) -> bool:
        """Whether it finds this very file at the same path, and may read it."""
        try:
            with self.pinned(str(path)) as found:
                if not path.samefile(path_of(found)):
                    return False
            with self.rights():
                return os.access(path, os.R_OK, effective_ids=True)
        except OSError:
            return False

    def descendants(self) -> list["Process"]:
        children: dict[int, list[int]] = {}
        for entry in Path("/proc").glob("[0-9]*"):
            if fields := _stat_fields(entry):
                children.setdefault(int(fields[_PARENT]), []).append(int(entry.name))
        found, waiting = [], [self.pid]
        while waiting:
            for pid in children.pop(waiting.pop(), []):
                waiting.append(pid)
                with contextlib.suppress(MixedtraceError):
                    found.append(Process(pid))
        return found
