"""The time of the commands and functions that start or steer a recording, with Python's start-up."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.markdown import print_table
from benchmarks.measure import MIXEDTRACE, cost, fresh_trace, median_cost, running
from benchmarks.tracers import recorder_variables
from benchmarks.workloads import WORKLOADS, many_stacks

_STACKS = {"small": 100, "large": 200_000}
_PROGRAMS = {"small": "hello", "large": "csc"}
_VERBS = ("pause", "resume", "snapshot", "dump")
_TRACKER = """
import sys, mixedtrace, pythonnet
pythonnet.load("coreclr", runtime_version=sys.argv[1])
from System.Runtime.InteropServices import Marshal
"""
_CALLS = "[Marshal.AllocHGlobal(100) for _ in range(int(sys.argv[2]))]"


def _commands(size: str, runtime: int) -> Iterator[tuple[str, list[str]]]:
    """A process that a command needs runs until the next is asked for."""
    trace = fresh_trace("commands", size)
    output = ["--force", "-o", str(trace)]
    program, python = WORKLOADS[_PROGRAMS[size]].command(runtime), [sys.executable, "-c"]
    yield "The program, untraced", program
    yield "`run --quiet`", [*MIXEDTRACE, "run", "--quiet", *output, "--", *program]
    yield "`run`", [*MIXEDTRACE, "run", *output, "--", *program]
    record = "import sys, mixedtrace; mixedtrace.record(sys.argv[2:], sys.argv[1], force=True)"
    yield "API: `record`", [*python, record, str(trace), *program]
    yield "`env`", [*MIXEDTRACE, "env", "-o", str(trace.with_name("unused.mxt"))]
    yield "`doctor`", [*MIXEDTRACE, "doctor", "--", *program]

    endless = many_stacks(_STACKS[size], 10**6, runtime)
    with running(endless, {}) as (pid, _):
        yield "`attach --duration 0.1`", [*MIXEDTRACE, "attach", str(pid), "--duration=0.1", *output]
    with running(endless, recorder_variables(fresh_trace("ctl", size))) as (pid, _):
        yield from ((f"`ctl {verb}`", [*MIXEDTRACE, "ctl", str(pid), verb]) for verb in _VERBS)

    arguments = [f"{runtime}.0", str(_STACKS[size])]
    yield "Calls through pythonnet, untraced", [*python, _TRACKER + _CALLS, *arguments]
    yield (
        "API: the same in a `Tracker`",
        [*python, f"{_TRACKER}with mixedtrace.Tracker(): {_CALLS}", *arguments],
    )


def print_command_table(runtime: int, runs: int) -> None:
    rows: dict[str, list[str]] = {}
    for size in _STACKS:
        for row, command in _commands(size, runtime):
            rows.setdefault(row, []).append(f"{median_cost(partial(cost, command), runs).seconds:.2f}")
    print_table("Recording commands, seconds", list(_STACKS), rows)
