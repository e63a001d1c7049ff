"""Tizen's device bridge, `sdb`."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from mixedtrace.drafts import draft_path
from mixedtrace.errors import MixedtraceError

_COMMAND_SECONDS = 120
_TRANSFER_SECONDS = 3600
_STATUS_MARK = "mixedtrace-status:"
_MOST_STARTS = 5


class Listed(NamedTuple):
    serial: str
    state: str  # "device" if it can be used.
    name: str


def _sdb(*arguments: str, seconds: int = _COMMAND_SECONDS) -> tuple[int, str]:
    studio = os.path.expanduser("~/tizen-studio/tools")  # noqa: PTH111
    executable = shutil.which("sdb") or shutil.which("sdb", path=studio)
    if not executable:
        raise MixedtraceError("sdb was not found; install Tizen Studio, and add its tools folder to PATH")
    for _ in range(_MOST_STARTS):
        result = _run_apart([executable, *arguments], seconds)
        # The terminal's signals reach it only in the instant before it has its own session, and has not run.
        if -result.returncode not in (signal.SIGINT, signal.SIGHUP):
            break
    return result.returncode, result.stdout


def _run_apart(command: list[str], seconds: int) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="surrogateescape",
            timeout=seconds,
            start_new_session=True,  # Ctrl-C is for us, and must not break off a transfer.
        )
    except subprocess.TimeoutExpired:
        raise MixedtraceError(f"sdb gave no answer in {seconds} seconds; check the connection") from None


def list_devices() -> list[Listed]:
    status, output = _sdb("devices")
    if status:
        raise MixedtraceError(f"`sdb devices` failed: {output.strip()}")
    rows = re.findall(r"^(\S+)[ \t]+(\w+)[ \t]*(.*)$", output.partition("attached")[2], re.MULTILINE)
    return [Listed(serial, state, name.strip()) for serial, state, name in rows]


class Device:
    def __init__(self, serial: str) -> None:
        self.serial = serial

    @classmethod
    def choose(cls, serial: str | None) -> Self:
        """The device with this serial number, or the only one."""
        listed = list_devices()
        serials = ", ".join(device.serial for device in listed)
        if not listed:
            raise MixedtraceError("no device is connected; plug one in, or use `sdb connect ADDRESS`")
        matches = [device for device in listed if serial in (None, device.serial)]
        if not matches:
            raise MixedtraceError(f"there is no device {serial}; connected: {serials}")
        if len(matches) > 1:
            raise MixedtraceError(f"several devices are connected; choose one with --serial: {serials}")
        if matches[0].state != "device":
            raise MixedtraceError(
                f"{matches[0].serial} is {matches[0].state}; unlock it, and allow debugging on its screen"
            )
        device = cls(matches[0].serial)
        if device.capabilities.get("intershell_support") == "disabled":
            raise MixedtraceError(
                f"{device.serial} offers no shell, like retail TVs; use a development board or an emulator"
            )
        return device

    def _run(self, *arguments: str, seconds: int = _COMMAND_SECONDS) -> tuple[int, str]:
        return _sdb("-s", self.serial, *arguments, seconds=seconds)

    @cached_property
    def capabilities(self) -> dict[str, str]:
        return dict(re.findall(r"^(\w+):(.*)$", self._run("capability")[1], re.MULTILINE))

    def attempt(self, script: str) -> tuple[int, str]:
        """The status and output of a shell script. `sdb shell` drops the status, so it is printed."""
        _, output = self._run("shell", f"({script}) 2>&1; echo {_STATUS_MARK}$?")
        printed, mark, status = output.rpartition(_STATUS_MARK)
        if not mark or not status.strip().isdecimal():
            raise MixedtraceError(f"the connection to {self.serial} was lost: {output.strip()}")
        return int(status), printed.strip()

    def run(self, *words: str) -> str:
        """The output of a command that must succeed."""
        status, output = self.attempt(shlex.join(words))
        if status:
            raise MixedtraceError(f"`{shlex.join(words)}` failed on {self.serial} ({status}): {output}")
        return output

    def push(self, local: Path, remote: str) -> None:
        _, output = self._run("push", str(local), remote, seconds=_TRANSFER_SECONDS)
        if self._size(remote) != local.stat().st_size:
            raise MixedtraceError(f"cannot copy {local.name} to {self.serial}: {output.strip()}")

    def pull(self, remote: str, local: Path) -> bool:
        """Returns False if there is no such file. `local` never holds a part of one."""
        size = self._size(remote)
        if size is None:
            return False
        with draft_path(local) as draft:
            _, output = self._run("pull", remote, str(draft), seconds=_TRANSFER_SECONDS)
            if not draft.is_file() or draft.stat().st_size < size:
                raise MixedtraceError(f"cannot copy {remote} from {self.serial}: {output.strip()}")
            draft.chmod(0o600)
        return True

    def _size(self, remote: str) -> int | None:
        # Not every version of sdb fails when a transfer does.
        status, output = self.attempt(f"test -f {shlex.quote(remote)} && wc -c < {shlex.quote(remote)}")
        return int(output) if status == 0 and output.isdecimal() else None

    @contextlib.contextmanager
    def as_root(self) -> Iterator[None]:
        if self.run("id", "-u") == "0":
            yield
            return
        _, answer = self._run("root", "on")
        try:
            if self.run("id", "-u") != "0":
                raise MixedtraceError(
                    f"{self.serial} refused `sdb root on` ({answer.strip()}). Starting an app under a "
                    "profiler needs root; use a development image or an emulator"
                )
            yield
        finally:
            self._run("root", "off")
