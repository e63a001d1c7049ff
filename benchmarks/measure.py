"""Times commands, and compares traced runs with untraced ones."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.tracers import MODES, TRACERS
from benchmarks.workloads import PROGRAMS, SCRATCH, WORKLOADS
from devtools.dotnet import every_runtime
from devtools.programs import native_program

MIXEDTRACE = [str(Path(sys.executable).with_name("mixedtrace"))]


class RunFailed(Exception):
    pass


class Cost(NamedTuple):
    seconds: float
    memory: int


class Comparison(NamedTuple):
    """Medians over the pairs of runs."""

    untraced_seconds: float
    ratio: float
    extra_seconds: float
    extra_memory: float
    trace_size: int
    report_seconds: float | None


def cost(command: Sequence[str], variables: Mapping[str, str] | None = None) -> Cost:
    environment = {**every_runtime().environment, **(variables or {})}
    settings = [f"{name}={value}" for name, value in environment.items()]
    timed = native_program(PROGRAMS / "stopwatch.c").command("env", *settings, *command)
    result = subprocess.run(timed, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise RunFailed(f"status {result.returncode}: {result.stderr.strip()[-300:]}")
    seconds, memory = result.stdout.split()
    return Cost(float(seconds), int(memory))


def median_seconds(command: Sequence[str], runs: int, writes: Path | None = None) -> float:
    times = []
    for _ in range(runs):
        if writes:
            writes.unlink(missing_ok=True)
        times.append(cost(command).seconds)
    return median(times)


def fresh_trace(tracer: str, workload: str) -> Path:
    """A path in an empty folder."""
    folder = SCRATCH / f"{workload}-{tracer}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder / "trace.mxt"


def compare(tracer: str, workload: str, runtime: int, runs: int) -> Comparison:
    command = WORKLOADS[workload].command(runtime)
    pairs = []
    for _ in range(runs):
        trace = fresh_trace(tracer, workload)
        variables = TRACERS[tracer].variables(trace)
        # Each traced run follows its own untraced one, so that a change in the machine's load hits both.
        pairs.append((cost(command, TRACERS[tracer].baseline()), cost(command, variables)))
    size = sum(path.stat().st_size for path in trace.parent.iterdir())
    if tracer not in MODES:
        shutil.rmtree(trace.parent)  # A peer's output can be gigabytes.
    return Comparison(
        untraced_seconds=median(plain.seconds for plain, _ in pairs),
        ratio=median(traced.seconds / plain.seconds for plain, traced in pairs),
        extra_seconds=median(traced.seconds - plain.seconds for plain, traced in pairs),
        extra_memory=median(traced.memory - plain.memory for plain, traced in pairs),
        trace_size=size,
        report_seconds=median_seconds([*MIXEDTRACE, "report", str(trace)], runs) if tracer in MODES else None,
    )
