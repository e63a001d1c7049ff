"""The throughput of the sample ASP.NET Core service under wrk, on loopback."""

import contextlib
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import print_table
from benchmarks.measure import fresh_trace, running
from benchmarks.tracers import TRACERS, NotInstalled
from devtools.paths import CHECKOUT
from devtools.programs import Program, sdk_project
from mixedtrace.control.attachment import attached, load_recorder
from mixedtrace.control.process import Process

_ROWS = ("default", "floor-no-hooks", "sample", "sample-native", "attach", "detached")
_SAMPLE = CHECKOUT / "samples/service"


def service() -> Program:
    files = [*_SAMPLE.glob("*.props"), *_SAMPLE.glob("*/*.cs*"), CHECKOUT / "samples/control/Mixedtrace.cs"]
    return sdk_project(_SAMPLE / "Tickets.Api/Tickets.Api.csproj", sorted(files))


def load_command(address: str, seconds: int) -> list[str]:
    if not shutil.which("wrk"):
        raise NotInstalled("wrk")
    return [
        "wrk",
        "--threads=1",
        "--connections=16",
        "--timeout=60s",
        f"--duration={seconds}s",
        f"{address}/ticket",
    ]


def requests_per_second(output: str) -> float:
    """Reads what wrk has printed."""
    rate = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not rate or re.search(r"Non-2xx|Socket errors", output):
        raise ValueError(f"requests have failed:\n{output}")
    return float(rate[1])


class _Run(NamedTuple):
    start_up: float  # Seconds until it listens.
    requests_per_second: float


def _run(row: str | None, seconds: int) -> _Run:
    trace = fresh_trace(row or "untraced", "service")
    variables = TRACERS[row].variables(trace) if row in TRACERS else {}
    command, started = service().command(), time.perf_counter()
    with running(command, variables) as (pid, address), contextlib.ExitStack() as recording:
        start_up = time.perf_counter() - started

        def load() -> float:
            return requests_per_second(subprocess.check_output(load_command(address, seconds), text=True))

        load()  # Until the hot code has been compiled again.
        if row in ("attach", "detached"):
            process = Process(pid)
            load_recorder(process)
            recording.enter_context(attached(process, trace, {}, force=False))
        if row == "detached":
            recording.close()
        return _Run(start_up, load())


def _medians(pairs: Sequence[tuple[_Run, _Run]], row: str) -> list[str]:
    return [
        f"{median(plain.requests_per_second for plain, _ in pairs):,.0f}",
        f"{median(traced.requests_per_second / plain.requests_per_second for plain, traced in pairs):.1%}",
        f"{median(plain.start_up for plain, _ in pairs) * 1000:.0f}",
        f"{median(traced.start_up - plain.start_up for plain, traced in pairs) * 1000:+.0f}"
        * (row in TRACERS),
    ]


def print_service_table(rows: Sequence[str] | None, runs: int, seconds: int) -> None:
    wanted = [row for row in _ROWS if not rows or row in rows]
    try:
        rounds = [{row: _run(row, seconds) for row in (None, *wanted)} for _ in range(runs)]
    except NotInstalled as package:
        print(f"service: left out; install {package}", file=sys.stderr)
        return
    results = {row: _medians([(one[None], one[row]) for one in rounds], row) for row in wanted}
    columns = ["untraced requests/s", "throughput kept", "untraced start-up, ms", "added start-up, ms"]
    print_table("ASP.NET Core service", columns, results)
