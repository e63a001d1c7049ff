"""`mixedtrace.Tracker`."""

import os
import re
import tempfile
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mixedtrace.control.attachment import load_recorder, settings_for
from mixedtrace.control.channel import Channel, Refused
from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.launch.options import ATTACH_OPTIONS, OptionValue
from mixedtrace.launch.output import make_room
from mixedtrace.recorder.files import LIBRARY_NAME, library_path

if TYPE_CHECKING:
    from mixedtrace.query import Profile


@cache
def _recorder() -> tuple[Any, Any]:
    process = Process(os.getpid())
    if not process.mapped_file("libcoreclr.so"):
        raise MixedtraceError('.NET is not loaded; call pythonnet.load("coreclr") before entering a Tracker')
    from cffi import FFI  # It comes with pythonnet.

    load_recorder(process)
    header = library_path().with_name("mixedtrace.h").read_text()
    ffi = FFI()
    ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?^#endif|^#[^\n]*", "", header))
    return ffi, ffi.dlopen(LIBRARY_NAME)  # By its plain name, to get the copy that is loaded.


def _call(function: str, *arguments: object) -> None:
    if error := getattr(_recorder()[1], f"mixedtrace_{function}")(*arguments):
        raise Refused("this process", error)


class Tracker:
    """Records both heaps while a block of Python calls .NET through pythonnet.

    Native blocks are counted exactly, unless `sample=True`. Managed objects are always sampled, because the
    runtime is running already. Without `output`, the trace lasts as long as the tracker.
    """

    def __init__(
        self, output: str | os.PathLike[str] | None = None, *, force: bool = False, **options: OptionValue
    ) -> None:
        if unknown := options.keys() - {"sample", *ATTACH_OPTIONS}:
            raise UsageError(f"a Tracker has no option {min(unknown)!r}")
        if output is None:
            self._folder = tempfile.TemporaryDirectory(prefix="mixedtrace-")
            output = Path(self._folder.name, "trace.mxt")
        self.path = Path(output).absolute()
        self._force = force
        self._settings = settings_for(options, self.path)

    def __enter__(self) -> Self:
        ffi, _ = _recorder()
        with Channel(Process(os.getpid())) as channel:
            channel.ask("ready")
        make_room(self.path, self._force)
        self.__dict__.pop("profile", None)
        settings = [ffi.new("char[]", os.fsencode(setting)) for setting in self._settings]
        _call("start", [*settings, ffi.NULL])
        return self

    def __exit__(self, *_: object) -> None:
        _call("stop")

    def __fspath__(self) -> str:
        return str(self.path)

    @cached_property
    def profile(self) -> "Profile":
        """The trace, once the block has ended."""
        from mixedtrace.query import load

        return load(self.path)

    def snapshot(self, name: str = "") -> None:
        """Runs a full GC, then marks a moment for `at=` and `since=`."""
        _call("snapshot", name.encode())

    def label(self, label: str = "") -> None:
        """Labels what this thread allocates from now on."""
        _call("set_label", label.encode())

    def pause(self) -> None:
        _call("pause")

    def resume(self) -> None:
        _call("resume")
