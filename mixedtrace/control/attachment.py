"""One recording of a process that is running already."""

import contextlib
import errno
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from mixedtrace.control import diagnostics
from mixedtrace.control.channel import Channel, Gone, Refused, has_channel
from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import LIBRARY_NAME, library_path
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue, option_variables
from mixedtrace.launch.output import make_room

# The others need a profiler that is there from the start.
ATTACH_OPTIONS = (
    "native",
    "paused",
    "sample_interval",
    "sample_seed",
    "snapshot_rss",
    "max_memory",
    "max_file",
)


class _Handover:
    """A folder that both we and the process can use, for one in a container or of another user.

    Its owner could swap any name in it for a link, so it is reached only by descriptor.
    """

    def __init__(self, process: Process) -> None:
        parent = diagnostics.temporary_folder(process)
        self._owner = process.owner
        self._name = f"mixedtrace-{os.urandom(6).hex()}"
        self.path = f"{parent}/{self._name}"
        try:
            self._parent = os.open(process.reach(parent), os.O_RDONLY | os.O_DIRECTORY)
            os.mkdir(self._name, 0o700, dir_fd=self._parent)
        except OSError as error:
            raise MixedtraceError(f"cannot write in {parent} of {process}: {error.strerror}") from None
        self._folder = os.open(self._name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=self._parent)
        self._give(self._folder)

    def _give(self, descriptor: int) -> None:
        if self._owner[0] != os.geteuid():
            os.fchown(descriptor, *self._owner)

    def opener(self, name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o500, dir_fd=self._folder)

    def put(self, source: Path) -> str:
        with open(source.name, "xb", opener=self.opener) as copy:
            copy.write(source.read_bytes())
            self._give(copy.fileno())
        return f"{self.path}/{source.name}"

    def close(self) -> None:
        with contextlib.suppress(OSError):
            shutil.rmtree(self._name, dir_fd=self._parent)
        os.close(self._folder)
        os.close(self._parent)


def load_recorder(process: Process, library: str | None = None) -> None:
    """Leaves the recorder loaded and listening. `library` is a path of the process's own."""
    process.check_access()
    if has_channel(process):
        return
    if process.is_stopped():
        raise MixedtraceError(f"{process} is stopped; continue it first")
    with diagnostics.connect(process) as connection, contextlib.ExitStack() as cleanup:
        # A program that calls the library's functions has loaded it already, and must not get a second copy.
        library = process.mapped_file(LIBRARY_NAME) or library
        if library is None and process.shares(library_path()):
            library = str(library_path())
        elif library is None:
            library = cleanup.enter_context(contextlib.closing(_Handover(process))).put(library_path())
        diagnostics.attach_profiler(process, connection, library)
    deadline = time.monotonic() + 30
    while not has_channel(process):
        if time.monotonic() > deadline or not process.is_running():
            raise MixedtraceError(f"the recorder was loaded into {process}, but does not answer")
        time.sleep(0.005)


def settings_for(options: Mapping[str, OptionValue], output: str | Path) -> list[str]:
    variables = option_variables(options, {}) | {OUTPUT_VARIABLE: str(output)}
    return [f"{name}={value}" for name, value in variables.items()]


def _stop(channel: Channel) -> None:
    with contextlib.suppress(Gone):
        try:
            channel.ask("stop")
        except Refused as refusal:
            if refusal.number != errno.ESRCH:
                raise
            channel.wait(lambda: False)  # The process is on its way out, and is finishing the trace itself.


@contextlib.contextmanager
def attached(
    process: Process, output: Path, options: Mapping[str, OptionValue], force: bool
) -> Iterator[Channel]:
    """Records while the block runs, or until the process ends. `load_recorder` comes first."""
    output = output.absolute()
    options = {**options, "sample": True}
    with Channel(process) as channel, contextlib.ExitStack() as cleanup:
        channel.ask("ready")  # Before a file is replaced, which may be that of the running recording.
        make_room(output, force)
        channel.stay()
        if process.shares(output.parent):
            channel.ask("start", *settings_for(options, output))
        else:
            handover = cleanup.enter_context(contextlib.closing(_Handover(process)))
            channel.ask("start", *settings_for(options, f"{handover.path}/trace.mxt"))
            # An open file can still be read when its container is gone.
            source = cleanup.enter_context(open("trace.mxt", "rb", opener=handover.opener))
            copy = cleanup.enter_context(open(output, "xb", opener=partial(os.open, mode=0o600)))
            cleanup.callback(shutil.copyfileobj, source, copy)
        try:
            yield channel
        finally:
            _stop(channel)
