"""The throughput of the sample ASP.NET Core service under wrk, on loopback."""

import contextlib
import re
import shutil
import subprocess
import sys
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.measure import fresh_trace, running
from benchmarks.tracers import TRACERS, NotInstalled
from devtools.paths import CHECKOUT
from devtools.programs import Program, build
from mixedtrace.control.attachment import attached, load_recorder
from mixedtrace.control.process import Process

_ROWS = ("sample", "sample-native", "attach", "detached")
_SOURCES = ("service/Service.cs", "control/Mixedtrace.cs", "service/signer.c")


def service() -> Program:
    return build(*(CHECKOUT / "samples" / name for name in _SOURCES), aspnet=True)


def load_command(address: str, seconds: int) -> list[str]:
    if not shutil.which("wrk"):
        raise NotInstalled("wrk")
    return [
        "wrk",
        "--threads=1",
        "--connections=16",
        "--timeout=60s",
        f"--duration={seconds}s",
        f"{address}/order",
    ]


def requests_per_second(output: str) -> float:
    """Reads what wrk has printed."""
    rate = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not rate or re.search(r"Non-2xx|Socket errors", output):
        raise ValueError(f"requests have failed:\n{output}")
    return float(rate[1])


def _throughput(row: str | None, seconds: int) -> float:
    trace = fresh_trace(row or "untraced", "service")
    variables = TRACERS[row].variables(trace) if row in TRACERS else {}
    with running(service().command(), variables) as (pid, address), contextlib.ExitStack() as recording:

        def load() -> float:
            return requests_per_second(subprocess.check_output(load_command(address, seconds), text=True))

        load()  # Until the hot code has been compiled again.
        if row in ("attach", "detached"):
            process = Process(pid)
            load_recorder(process)
            recording.enter_context(attached(process, trace, {}, force=False))
        if row == "detached":
            recording.close()
        return load()


def _measure(row: str, runs: int, seconds: int) -> tuple[float, float]:
    """The medians of the untraced requests a second, and of the share of them that `row` keeps."""
    pairs = [(_throughput(None, seconds), _throughput(row, seconds)) for _ in range(runs)]
    return median(plain for plain, _ in pairs), median(traced / plain for plain, traced in pairs)


def print_service_table(runs: int, seconds: int) -> None:
    try:
        results = {row: _measure(row, runs, seconds) for row in _ROWS}
    except NotInstalled as package:
        print(f"service: left out; install {package}", file=sys.stderr)
        return
    rows = {row: [f"{plain:,.0f}", f"{kept:.1%}"] for row, (plain, kept) in results.items()}
    print_table("ASP.NET Core service", ["untraced requests/s", "throughput kept"], rows)
