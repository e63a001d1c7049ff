"""Times commands."""

import compileall
import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import median, median_low
from typing import NamedTuple

from benchmarks.workloads import PROGRAMS, SCRATCH
from devtools.dotnet import every_runtime
from devtools.programs import native_program

MIXEDTRACE = [str(Path(sys.executable).with_name("mixedtrace"))]


class RunFailed(Exception):
    pass


class Cost(NamedTuple):
    seconds: float
    memory: int


def compile_bytecode() -> None:
    """As `pip install` does. Otherwise PYTHONDONTWRITEBYTECODE makes each command compile all it imports."""
    for package in ("mixedtrace", "numpy", "rich", "elftools", "dnfile"):
        spec = find_spec(package)
        assert spec and spec.origin
        compileall.compile_dir(Path(spec.origin).parent, rx=re.compile("/tests/"), quiet=1)


def cost(command: Sequence[str], variables: Mapping[str, str] | None = None) -> Cost:
    environment = {**every_runtime().environment, **(variables or {})}
    settings = [f"{name}={value}" for name, value in environment.items()]
    timed = native_program(PROGRAMS / "stopwatch.c").command("env", *settings, *command)
    result = subprocess.run(timed, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise RunFailed(f"status {result.returncode}: {result.stderr.strip()[-300:]}")
    seconds, memory = result.stdout.split()
    return Cost(float(seconds), int(memory))


def median_cost(run: Callable[[], Cost], runs: int) -> Cost:
    costs = [run() for _ in range(runs)]
    return Cost(median(c.seconds for c in costs), median_low(c.memory for c in costs))


@contextlib.contextmanager
def running(command: Sequence[str], variables: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Yields the PID and the first line of output, by which the program says that it is ready."""
    environment = {**os.environ, **every_runtime().environment, **variables}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.pid, process.stdout.readline().strip()
        finally:
            process.terminate()


def fresh_trace(tracer: str, workload: str) -> Path:
    """A path in an empty folder."""
    folder = SCRATCH / f"{workload}-{tracer}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder / "trace.mxt"
