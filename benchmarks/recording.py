"""What each way of tracing costs on each workload."""

import shutil
import sys
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import print_table
from benchmarks.measure import MIXEDTRACE, Cost, RunFailed, cost, fresh_trace
from benchmarks.tracers import MODES, TRACERS, NotInstalled
from benchmarks.workloads import WORKLOADS

_FLOOR = "floor-no-hooks"


class Comparison(NamedTuple):
    """Medians over the pairs of runs."""

    untraced_seconds: float
    ratio: float
    over_floor: float | None  # The floor is what the runtime charges for reporting every object.
    extra_seconds: float
    extra_memory: float
    trace_size: int
    report_seconds: float | None


class _Pair(NamedTuple):
    plain: Cost
    traced: Cost
    trace_size: int
    report_seconds: float | None


def _pair(tracer: str, workload: str, command: list[str], untraced: Cost) -> _Pair:
    trace = fresh_trace(tracer, workload)
    variables, baseline = TRACERS[tracer].variables(trace), TRACERS[tracer].baseline()
    plain, traced = cost(command, baseline) if baseline else untraced, cost(command, variables)
    size = sum(path.stat().st_size for path in trace.parent.iterdir())
    if tracer in MODES:
        return _Pair(plain, traced, size, cost([*MIXEDTRACE, "report", str(trace)]).seconds)
    shutil.rmtree(trace.parent)  # A peer's output can be gigabytes.
    return _Pair(plain, traced, size, None)


def _medians(pairs: Sequence[_Pair], floors: Sequence[_Pair]) -> Comparison:
    over_floor = [
        pair.traced.seconds / floor.traced.seconds for pair, floor in zip(pairs, floors, strict=False)
    ]
    reports = [pair.report_seconds for pair in pairs if pair.report_seconds]
    return Comparison(
        untraced_seconds=median(pair.plain.seconds for pair in pairs),
        ratio=median(pair.traced.seconds / pair.plain.seconds for pair in pairs),
        over_floor=median(over_floor) if over_floor else None,
        extra_seconds=median(pair.traced.seconds - pair.plain.seconds for pair in pairs),
        extra_memory=median(pair.traced.memory - pair.plain.memory for pair in pairs),
        trace_size=pairs[-1].trace_size,
        report_seconds=median(reports) if reports else None,
    )


def _compare(tracers: Sequence[str], workload: str, runtime: int, runs: int) -> dict[str, Comparison | None]:
    """None for a tracer that failed. One that is not installed is left out."""
    command = WORKLOADS[workload].command(runtime)
    pairs: dict[str, list[_Pair]] = {tracer: [] for tracer in tracers}
    failed = []
    # Each round has an untraced run and one with each tracer, so a change in load hits them all.
    for _ in range(runs if pairs else 0):
        untraced = cost(command)
        for tracer in list(pairs):
            try:
                pairs[tracer].append(_pair(tracer, workload, command, untraced))
            except NotInstalled as package:
                print(f"{workload}, {tracer}: left out; install {package}", file=sys.stderr)
                del pairs[tracer]
            except RunFailed as error:
                print(f"{workload}, {tracer}: failed with {error}", file=sys.stderr)
                del pairs[tracer]
                failed.append(tracer)
    results = {tracer: _medians(own, pairs.get(_FLOOR, [])) for tracer, own in pairs.items()}
    print(
        f"{workload}:", *(f"{name} {_time(workload, one)};" for name, one in results.items()), file=sys.stderr
    )
    return {**results, **dict.fromkeys(failed)}


def _time(workload: str, result: Comparison) -> str:
    # A ratio says little about a program that does nothing.
    return f"{result.extra_seconds * 1000:+.0f} ms" if workload == "hello" else f"{result.ratio:.2f}"


_VIEWS: dict[str, Callable[[str, Comparison], str]] = {
    "Time, over untraced": _time,
    f"Time, over `{_FLOOR}`": lambda _, result: f"{result.over_floor:.2f}" if result.over_floor else "",
    "Extra memory, MB": lambda _, result: f"{result.extra_memory / 1e6:.1f}",
    "Trace size, MB": lambda _, result: f"{result.trace_size / 1e6:.2f}" if result.trace_size else "",
    "`report`, seconds": lambda _, result: f"{result.report_seconds:.2f}" if result.report_seconds else "",
}


def _applies(tracer: str, workload: str) -> bool:
    return TRACERS[tracer].managed if WORKLOADS[workload].managed else TRACERS[tracer].native


def print_recording_tables(tracers: Sequence[str], workloads: Sequence[str], runtime: int, runs: int) -> bool:
    """Returns whether every run succeeded."""
    results = {
        name: _compare([tracer for tracer in tracers if _applies(tracer, name)], name, runtime, runs)
        for name in workloads
    }

    def untraced(workload: str) -> str:
        times = [result.untraced_seconds for result in results[workload].values() if result]
        return f"{median(times):.2f}" if times else ""

    def cell(view: Callable[[str, Comparison], str], tracer: str, workload: str) -> str:
        result = results[workload].get(tracer)
        return view(workload, result) if result else "failed" * (tracer in results[workload])

    for title, view in _VIEWS.items():
        rows = {"untraced, seconds": list(map(untraced, workloads))} if view is _time else {}
        rows |= {tracer: [cell(view, tracer, name) for name in workloads] for tracer in tracers}
        if any(map(any, rows.values())):
            print_table(title, workloads, rows)
    return all(all(column.values()) for column in results.values())
