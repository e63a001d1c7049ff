"""One recording on a Tizen device, from pushing the bundle to removing it."""

import contextlib
import os
import posixpath
import re
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from mixedtrace.devices.bundle import LAUNCHER_NAME, write_bundle
from mixedtrace.devices.sdb import Device
from mixedtrace.devices.tizen import find_assembly, find_platform
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.option_table import TABLE
from mixedtrace.symbols.search import pdb_beside, sysroot_beside

_TOOL_FOLDER = "/home/owner/share/tmp/sdk_tools"
_APP_USER = "owner"
# An app normally enters a process that the system started in advance. This is what it would find there.
_SESSION = {
    "HOME": f"/opt/usr/home/{_APP_USER}",
    "XDG_RUNTIME_DIR": "/run/user/5001",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/5001/dbus/user_bus_socket",
    "ELM_ENGINE": "wayland_shm",
    "ECORE_EVAS_ENGINE": "wayland_shm",
}
_POLL_SECONDS = 0.3
_STOP_SECONDS = 60


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects them in a list, so that none can cut the cleaning up short."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _files_for_symbols(trace_path: Path) -> list[str]:
    from mixedtrace.symbols.modules import Role, module_role
    from mixedtrace.trace import Trace

    trace = Trace(trace_path)
    modules = trace.table("modules")
    paths = []
    for module in sorted(set(trace.table("frames")["module"].tolist())):
        # Normalising an absolute path leaves no `..` that could lead out of the folder for the copies.
        path = posixpath.normpath(trace.strings.path(modules["path"][module]))
        if not path.startswith("/") or "\0" in path:
            continue
        if not modules["managed"][module]:
            paths.append(path)
        elif module_role(path) == Role.USER:  # Methods are named in the trace; these give their lines.
            paths += [path, pdb_beside(path)]
    return paths


class TizenRecording:
    """Checks all that can be checked first. The device must be in root mode throughout."""

    def __init__(self, device: Device, app: str, as_root: bool, say: Callable[[str], None]) -> None:
        self._device, self._app, self._say = device, app, say
        self._assembly = find_assembly(device, app)
        self._platform = find_platform(device)
        # An app's data folder depends on its user, so as root it would start without its data.
        self._user = "root" if as_root else _APP_USER
        if (refusal := device.attempt(self._as_user("true")))[0]:
            raise MixedtraceError(
                f"cannot run programs as {self._user} on {device.serial} ({refusal[1]}). --as-root runs the "
                "app as root, with root's data folder"
            )
        tools = device.capabilities.get("sdk_toolpath") or _TOOL_FOLDER
        self._folder = f"{tools}/mixedtrace-{os.urandom(4).hex()}"
        self._has_unfetched_trace = False

    def record(self, output: Path, variables: Mapping[str, str], seconds: float | None) -> int:
        """Returns the app's exit status, or 0 if it was told to stop."""
        with tempfile.TemporaryDirectory(prefix="mixedtrace-") as bundle:
            write_bundle(self._platform.target, Path(bundle), self._say)
            with (
                _stop_requests() as requests,
                self._installed(Path(bundle), variables),
                self._app_set_aside(),
            ):
                status = self._run_app(requests, seconds)
                self._fetch_trace(output, status)
        self._fetch_symbols(output)
        return status

    def _in_folder(self, script: str) -> tuple[int, str]:
        return self._device.attempt(f"cd {shlex.quote(self._folder)} && {{ {script}; }}")

    def _as_user(self, script: str) -> str:
        return (
            script if self._user == "root" else shlex.join(["su", "-s", "/bin/sh", "-c", script, self._user])
        )

    def _file_cap(self) -> dict[str, str]:
        """The variable that keeps the trace to half of the free space, if the default would not."""
        option = TABLE["max_file"]
        free = re.search(r"([0-9]+) +[0-9]+% ", self._in_folder("df -Pk .")[1])
        half = int(free[1]) * 1024 // 2 if free else None
        if half is None or half >= int(option.parse(option.default)):
            return {}
        return {option.variable: str(max(half, option.bounds[0]))}

    def _start_script(self, variables: Mapping[str, str]) -> str:
        settings = {**_SESSION, "AUL_APPID": self._app, **self._file_cap(), **variables}
        command = [f"./{LAUNCHER_NAME}", "-o", "trace.mxt", self._platform.launcher, "--standalone"]
        return (
            f"export {shlex.join(f'{name}={value}' for name, value in settings.items())}\n"
            f"{shlex.join([*command, self._assembly])} &\n"
            "echo $! >pid\n"
            "wait $!\n"
            "echo $? >ending && mv ending status\n"
        )

    @contextlib.contextmanager
    def _installed(self, bundle: Path, variables: Mapping[str, str]) -> Iterator[None]:
        self._device.run("mkdir", "-p", self._folder)
        try:
            (bundle / "start").write_bytes(os.fsencode(self._start_script(variables)))
            for path in bundle.iterdir():
                self._device.push(path, f"{self._folder}/{path.name}")
            self._device.run("chmod", "-R", "755", self._folder)
            self._device.run("chown", self._user, self._folder)
            self._in_folder("chsmack -a _ *")  # Not every image has Smack.
            yield
        finally:
            if self._has_unfetched_trace:
                self._say(f"the trace, and perhaps the running app, are left on the device: {self._folder}")
            else:
                self._device.run("rm", "-rf", self._folder)

    @contextlib.contextmanager
    def _app_set_aside(self) -> Iterator[None]:
        """Two instances of an app would fight over its ID."""

        def is_running() -> bool:
            answer = self._device.attempt(shlex.join(["app_launcher", "-r", self._app]))[1]
            return answer.endswith("running") and not answer.endswith("not running")

        if not is_running():
            yield
            return
        self._say(f"{self._app} is running; it is closed now, and started again afterwards")
        self._device.run("app_launcher", "-t", self._app)
        deadline = time.monotonic() + _STOP_SECONDS
        while is_running():
            if time.monotonic() > deadline:
                raise MixedtraceError(f"{self._app} does not close; close it on the device, and try again")
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            with contextlib.suppress(MixedtraceError):
                self._device.run("app_launcher", "-s", self._app)

    def _wait(self, give_up: Callable[[], bool]) -> int | None:
        while (ending := self._in_folder("cat status"))[0]:
            if give_up():
                return None
            time.sleep(_POLL_SECONDS)
        return int(ending[1]) if ending[1].isdecimal() else 1

    def _run_app(self, requests: list[int], seconds: float | None) -> int:
        if requests:
            raise KeyboardInterrupt
        self._has_unfetched_trace = True
        # The app must outlive this shell, and a dropped connection.
        self._in_folder(
            f"trap '' HUP; $(command -v setsid) {self._as_user('sh start')} </dev/null >log 2>&1 & "
            "until [ -s pid ] || ! kill -0 $!; do sleep 0.1; done"
        )
        runtime = f", .NET {self._platform.runtime}" if self._platform.runtime else ""
        self._say(
            f"recording {self._app} on {self._device.serial} ({self._platform.target.name}{runtime}); "
            "Ctrl-C stops it"
        )
        deadline = time.monotonic() + (seconds or float("inf"))
        if (status := self._wait(lambda: bool(requests) or time.monotonic() > deadline)) is not None:
            return status
        for name in ("TERM", "KILL"):
            requests.clear()
            deadline = time.monotonic() + _STOP_SECONDS
            self._in_folder(f"[ -e status ] || kill -s {name} $(cat pid)")
            self._say("stopping the app; Ctrl-C again kills it" if name == "TERM" else "killed the app")
            if self._wait(lambda: bool(requests) or time.monotonic() > deadline) is not None:  # noqa: B023
                break
        return 0

    def _fetch_trace(self, output: Path, status: int) -> None:
        found = self._in_folder("test -s trace.mxt")[0] == 0
        if found:
            self._device.pull(f"{self._folder}/trace.mxt", output)
        number, stem = 1, output.name.removesuffix(".mxt")
        while found and self._in_folder(f"test -f trace.{number}.mxt")[0] == 0:
            sibling = output.with_name(f"{stem}.{number}.mxt")
            if sibling.exists():
                sibling = sibling.with_name(f"{stem}.{number}-{os.urandom(4).hex()}.mxt")
            self._device.pull(f"{self._folder}/trace.{number}.mxt", sibling)
            self._say(f"another .NET process was traced in {sibling}")
            number += 1
        self._has_unfetched_trace = False
        if status or not found:
            log = self._in_folder("tail -n 20 log")[1]
            ending = f"{self._app} ended with status {status}. Its last output:\n{log}"
            if not found:
                raise MixedtraceError(f"nothing was recorded: {ending}")
            self._say(ending)

    def _fetch_symbols(self, output: Path) -> None:
        for path in _files_for_symbols(output):
            copy = sysroot_beside(output) / path.lstrip("/")
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                self._device.pull(path, copy)
            except (MixedtraceError, OSError) as error:
                self._say(f"some frames will lack names or lines: {error}")
