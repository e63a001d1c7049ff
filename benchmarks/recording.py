"""What each way of tracing costs on each workload."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import print_table
from benchmarks.measure import MIXEDTRACE, RunFailed, cost, fresh_trace, median_cost
from benchmarks.tracers import MODES, TRACERS, NotInstalled
from benchmarks.workloads import WORKLOADS

_FLOOR = "floor-no-hooks"


class Comparison(NamedTuple):
    """Medians over the pairs of runs."""

    untraced_seconds: float
    ratio: float
    extra_seconds: float
    extra_memory: float
    trace_size: int
    report_seconds: float | None


def _compare(tracer: str, workload: str, runtime: int, runs: int) -> Comparison:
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
    report = partial(cost, [*MIXEDTRACE, "report", str(trace)])
    return Comparison(
        untraced_seconds=median(plain.seconds for plain, _ in pairs),
        ratio=median(traced.seconds / plain.seconds for plain, traced in pairs),
        extra_seconds=median(traced.seconds - plain.seconds for plain, traced in pairs),
        extra_memory=median(traced.memory - plain.memory for plain, traced in pairs),
        trace_size=size,
        report_seconds=median_cost(report, runs).seconds if tracer in MODES else None,
    )


def _time(workload: str, result: Comparison) -> str:
    # A ratio says little about a program that does nothing.
    return f"{result.extra_seconds * 1000:+.0f} ms" if workload == "hello" else f"{result.ratio:.2f}"


_VIEWS: dict[str, Callable[[str, Comparison], str]] = {
    "Time, over untraced": _time,
    "Extra memory, MB": lambda _, result: f"{result.extra_memory / 1e6:.1f}",
    "Trace size, MB": lambda _, result: f"{result.trace_size / 1e6:.2f}" if result.trace_size else "",
    "`report`, seconds": lambda _, result: f"{result.report_seconds:.2f}" if result.report_seconds else "",
}


def _print_over_floor(results: Mapping[tuple[str, str], Comparison], workloads: Sequence[str]) -> None:
    """The recorder's own cost: the floor is what the runtime charges for reporting every object."""
    columns = [name for name in workloads if name != "hello" and (_FLOOR, name) in results]
    rows = {
        mode: [
            f"{results[mode, name].ratio / results[_FLOOR, name].ratio:.2f}"
            if (mode, name) in results
            else ""
            for name in columns
        ]
        for mode in ("default", "native", "hooks", "unwind")
    }
    if any(map(any, rows.values())):
        print_table(f"Time, over `{_FLOOR}`", columns, rows)


def _applies(tracer: str, workload: str) -> bool:
    return TRACERS[tracer].managed if WORKLOADS[workload].managed else TRACERS[tracer].native


def print_recording_tables(tracers: Sequence[str], workloads: Sequence[str], runtime: int, runs: int) -> bool:
    """Returns whether every run succeeded."""
    results: dict[tuple[str, str], Comparison] = {}
    failed = set()
    for workload in workloads:
        for tracer in filter(lambda tracer: _applies(tracer, workload), tracers):
            try:
                results[tracer, workload] = _compare(tracer, workload, runtime, runs)
                outcome = _time(workload, results[tracer, workload])
            except NotInstalled as package:
                outcome = f"left out; install {package}"
            except RunFailed as error:
                failed.add((tracer, workload))
                outcome = f"failed with {error}"
            print(f"{workload}, {tracer}: {outcome}", file=sys.stderr)

    def untraced(workload: str) -> str:
        times = [result.untraced_seconds for (_, name), result in results.items() if name == workload]
        return f"{median(times):.2f}" if times else ""

    for title, view in _VIEWS.items():
        rows = {"untraced, seconds": list(map(untraced, workloads))} if view is _time else {}
        for tracer in tracers:
            rows[tracer] = [
                view(name, results[tracer, name]) if (tracer, name) in results
                else "failed" if (tracer, name) in failed else ""
                for name in workloads
            ]  # fmt: skip
        print_table(title, workloads, rows)
    _print_over_floor(results, workloads)
    return not failed
