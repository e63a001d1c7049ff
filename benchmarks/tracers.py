"""The ways of tracing that are compared: the rows of the tables."""

from collections.abc import Callable
from ctypes.util import find_library
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.workloads import PROGRAMS
from devtools.compiling import native_library
from mixedtrace.launch.environment import recording_environment
from mixedtrace.launch.options import OptionValue

Variables = dict[str, str]


class NotInstalled(Exception):
    """A peer is missing. The argument is its Debian package."""


class Tracer(NamedTuple):
    variables: Callable[[Path], Variables]  # Takes the file to write.
    baseline: Callable[[], Variables] = dict  # The untraced run that it is compared with.
    managed: bool = True  # Whether it applies to .NET workloads.
    native: bool = True  # Whether it applies to plain C workloads.


def recorder_variables(output: Path, **options: OptionValue) -> Variables:
    # Through the variables, so that the figure is the recorder's cost without Python's start-up.
    return recording_environment(options, output, {}).variables | {"MIXEDTRACE_PROCESSES": "all"}


def _floor(_output: Path, hooks: bool) -> Variables:
    return {
        "CORECLR_ENABLE_PROFILING": "1",
        "CORECLR_PROFILER": "{00000000-0000-0000-0000-00000000F100}",
        "CORECLR_PROFILER_PATH": str(native_library(PROGRAMS / "floor.c", flags=[f"-DHOOKS={hooks:d}"])),
    }


def _heaptrack(output: Path) -> Variables:
    # Its cheapest form: the raw stream to a file, without the script that interprets and compresses it.
    for library in Path("/usr").glob("lib*/heaptrack/libheaptrack_preload.so"):
        return {"LD_PRELOAD": str(library), "DUMP_HEAPTRACK_OUTPUT": str(output)}
    raise NotInstalled("heaptrack")


def _eventpipe(output: Path, keywords_and_level: str) -> Variables:
    return {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputPath": str(output),
        "DOTNET_EventPipeConfig": f"Microsoft-Windows-DotNETRuntime:{keywords_and_level}",
    }


def _jemalloc() -> Variables:
    if library := find_library("jemalloc"):
        return {"LD_PRELOAD": library}
    raise NotInstalled("libjemalloc2")


def _jemalloc_profiler(output: Path) -> Variables:
    # The same mean interval as --sample: 128 KiB.
    return _jemalloc() | {"MALLOC_CONF": f"prof:true,lg_prof_sample:17,prof_final:true,prof_prefix:{output}"}


MODES = {
    "default": Tracer(recorder_variables),
    "native": Tracer(partial(recorder_variables, native=True)),
    "hooks": Tracer(partial(recorder_variables, stacks="hooks"), native=False),
    "unwind": Tracer(partial(recorder_variables, stacks="unwind"), native=False),
    "sample": Tracer(partial(recorder_variables, sample=True)),
    "sample-native": Tracer(partial(recorder_variables, sample=True, native=True)),
}
TRACERS = {
    **MODES,
    "floor": Tracer(partial(_floor, hooks=True), native=False),
    "floor-no-hooks": Tracer(partial(_floor, hooks=False), native=False),
    "heaptrack": Tracer(_heaptrack),
    # AllocationTick, at the verbose level of the GC keyword, is the sampling event that every runtime has.
    "eventpipe": Tracer(partial(_eventpipe, keywords_and_level="0x1:5"), native=False),
    # AllocationSampled, from .NET 10 on.
    "eventpipe-10": Tracer(partial(_eventpipe, keywords_and_level="0x80000000000:4"), native=False),
    "jemalloc": Tracer(_jemalloc_profiler, baseline=_jemalloc, managed=False),
}
