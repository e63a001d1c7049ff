"""One recording of a process that is running already."""

import contextlib
import errno
import os
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO

from mixedtrace.control import diagnostics
from mixedtrace.control.channel import Channel, Gone, Refused, has_channel, try_lock
from mixedtrace.control.handover import handover
from mixedtrace.control.matching import recorder_for_process
from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.option_table import TABLE
from mixedtrace.launch.options import OUTPUT_VARIABLE, OptionValue, option_variables
from mixedtrace.launch.output import make_room
from mixedtrace.recorder.files import LIBRARY_NAME

_START_UP = 10.0  # Seconds after its start in which a .NET process may not be ready yet.
_GRACE = 1.0  # Seconds for any other process to get past a change, such as its end.
_LOADING_PATIENCE = 90.0
_TRACE_NAME = "trace.mxt"


@contextlib.contextmanager
def _sole_loader(process: Process) -> Iterator[None]:
    """Two commands at once could each load a copy of the recorder. Only the owner can lock this file."""
    deadline = time.monotonic() + _LOADING_PATIENCE
    with contextlib.ExitStack() as held:
        try:
            lock = held.enter_context((process.folder / "environ").open("rb"))
        except (FileNotFoundError, ProcessLookupError):
            raise Gone(f"{process} has ended") from None
        while not try_lock(lock.fileno()):
            if time.monotonic() > deadline:
                raise MixedtraceError(f"another command is attaching to {process}, and has not finished")
            time.sleep(0.005)
        yield


def _load(process: Process, library: str | None) -> None:
    if process.is_stopped():
        raise MixedtraceError(f"{process} is stopped; continue it first")
    with diagnostics.connect(process) as connection, contextlib.ExitStack() as cleanup:
        # A program that calls the library's functions has loaded it already, and must not get a second copy.
        library = process.mapped_file(LIBRARY_NAME) or library
        if library is None:
            ours = recorder_for_process(process)
            is_readable = process.can_read(ours)
            library = str(ours) if is_readable else cleanup.enter_context(handover(process)).put(ours)
        diagnostics.attach_profiler(process, connection, library)
    deadline = time.monotonic() + 30
    while not has_channel(process):
        if time.monotonic() > deadline or not process.is_running():
            raise MixedtraceError(f"the recorder was loaded into {process}, but does not answer")
        time.sleep(0.005)


def load_recorder(process: Process, library: str | None = None) -> None:
    """Leaves the recorder loaded and listening. `library` is a path of the process's own.

    A process that is starting is waited for.
    """
    process.check_access()
    with _sole_loader(process):
        deadline = time.monotonic() + _GRACE
        while not has_channel(process):
            try:
                return _load(process, library)
            except (MixedtraceError, OSError) as error:
                if not process.is_running():
                    raise Gone(f"{process} has ended") from None
                if not isinstance(error, diagnostics.NotNow):
                    raise
                may_be_starting = isinstance(error, diagnostics.NotYet) and process.age < _START_UP
                if time.monotonic() > deadline and not may_be_starting:
                    raise
            time.sleep(0.02)
    return None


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


def _copy(source: BinaryIO, copy: BinaryIO, most: int) -> None:
    """The process owns the file, and could make it endless."""
    while most > 0 and (piece := source.read(min(most, 1 << 20))):
        most -= copy.write(piece)


def _ask_to_start(channel: Channel, settings: list[str]) -> None:
    try:
        channel.ask("start", *settings)
    except Refused as refusal:
        # A runtime that is shutting down refuses the profiler's requests.
        deadline = time.monotonic() + _GRACE * (refusal.number == errno.EPERM)
        channel.wait(lambda: time.monotonic() >= deadline)
        raise


def _start(
    channel: Channel, output: Path, options: Mapping[str, OptionValue], cleanup: contextlib.ExitStack
) -> None:
    if channel.process.is_our_peer():
        _ask_to_start(channel, settings_for(options, output))
        return
    folder = cleanup.enter_context(handover(channel.process))
    _ask_to_start(channel, settings_for(options, f"{folder.path}/{_TRACE_NAME}"))
    source = cleanup.enter_context(folder.take(_TRACE_NAME))
    copy = cleanup.enter_context(open(output, "xb", opener=partial(os.open, mode=0o600)))  # noqa: SIM115
    max_file = TABLE["max_file"]
    cap = int(max_file.parse(str(options.get(max_file.name) or max_file.default)))
    cleanup.callback(_copy, source, copy, 2 * cap)


@contextlib.contextmanager
def attached(
    process: Process, output: Path, options: Mapping[str, OptionValue], force: bool
) -> Iterator[Channel]:
    """Records while the block runs, or until the process ends. `load_recorder` comes first."""
    output = output.absolute()
    options = {**options, "sample": True}
    with Channel(process) as channel, contextlib.ExitStack() as cleanup:
        with channel.turn():
            channel.ask("ready")  # Before a file is replaced, which may be that of the running recording.
            make_room(output, force)
            channel.stay()
            _start(channel, output, options, cleanup)
        try:
            yield channel
        finally:
            _stop(channel)
