"""The throughput of the sample ASP.NET Core service under wrk, on loopback."""

import contextlib
import operator
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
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
_UNTRACED = "untraced"
_WARM_UP_SECONDS = 5  # Until the hot code has been compiled again.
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


class _Service(NamedTuple):
    start_up: float  # Seconds until it listens.
    address: str


def _load(address: str, seconds: int) -> float:
    return requests_per_second(subprocess.check_output(load_command(address, seconds), text=True))


@contextlib.contextmanager
def _warm_service(row: str) -> Iterator[_Service]:
    trace = fresh_trace(row, "service")
    variables = TRACERS[row].variables(trace) if row in TRACERS else {}
    command, started = service().command(), time.perf_counter()
    with running(command, variables) as (pid, address), contextlib.ExitStack() as recording:
        start_up = time.perf_counter() - started
        _load(address, _WARM_UP_SECONDS)
        if row in ("attach", "detached"):
            process = Process(pid)
            load_recorder(process)
            recording.enter_context(attached(process, trace, {}, force=False))
        if row == "detached":
            recording.close()
        yield _Service(start_up, address)


def print_service_table(rows: Sequence[str] | None, runs: int, seconds: int) -> None:
    wanted = [_UNTRACED, *(row for row in _ROWS if not rows or row in rows)]
    rates: dict[str, list[float]] = {row: [] for row in wanted}
    start_ups: dict[str, list[float]] = {row: [] for row in wanted}
    try:
        for _ in range(runs):
            with contextlib.ExitStack() as stack:
                services = {row: stack.enter_context(_warm_service(row)) for row in wanted}
                for row, one in services.items():
                    start_ups[row].append(one.start_up)
                # They take turns of a second, so that a change in the machine's speed hits them all.
                for row in wanted * seconds:
                    rates[row].append(_load(services[row].address, 1))
    except NotInstalled as package:
        print(f"service: left out; install {package}", file=sys.stderr)
        return

    def cells(row: str) -> list[str]:
        kept = median(map(operator.truediv, rates[row], rates[_UNTRACED]))
        start_up = "" if row in ("attach", "detached") else f"{median(start_ups[row]) * 1000:.0f}"
        return [f"{median(rates[row]):,.0f}", f"{kept:.0%}", start_up]

    columns = ["requests/s", "throughput kept", "start-up, ms"]
    print_table("ASP.NET Core service", columns, {row: cells(row) for row in wanted})
