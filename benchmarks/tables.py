"""Takes the measurements and prints them as Markdown tables."""

import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from benchmarks import service
from benchmarks.measure import MIXEDTRACE, Comparison, RunFailed, compare, cost, fresh_trace, median_seconds
from benchmarks.tracers import TRACERS, NotInstalled
from benchmarks.workloads import SCRATCH, WORKLOADS

READING_COMMANDS = (
    "--help",
    "report TRACE",
    "tree TRACE",
    "top TRACE",
    "types TRACE",
    "rss TRACE",
    "timeline TRACE",
    "leaks TRACE",
    "check TRACE --max-live 100G",
    "diff TRACE TRACE",
    "merge TRACE TRACE -o OUTPUT",
    "html TRACE -o OUTPUT",
    *(
        f"export TRACE --format {name} -o OUTPUT"
        for name in ("folded", "pprof", "speedscope", "heaptrack", "parquet")
    ),
)


def _print_table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    lines = [[title, *columns], *([name, *cells] for name, cells in rows.items() if any(cells))]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    for name, *cells in lines:
        print(f"| {name.ljust(first)} | {' | '.join(map(str.rjust, cells, widths))} |")
    print(flush=True)


def _time(workload: str, result: Comparison) -> str:
    # A ratio says little about a program that does nothing.
    return f"{result.extra_seconds * 1000:+.0f} ms" if workload == "hello" else f"{result.ratio:.2f}"


_VIEWS: dict[str, Callable[[str, Comparison], str]] = {
    "Time, over untraced": _time,
    "Extra memory, MB": lambda _, result: f"{result.extra_memory / 1e6:.1f}",
    "Trace size, MB": lambda _, result: f"{result.trace_size / 1e6:.2f}" if result.trace_size else "",
    "`report`, seconds": lambda _, result: f"{result.report_seconds:.2f}" if result.report_seconds else "",
}


def _applies(tracer: str, workload: str) -> bool:
    return TRACERS[tracer].managed if WORKLOADS[workload].managed else TRACERS[tracer].native


def print_recording_tables(tracers: Sequence[str], workloads: Sequence[str], runtime: int, runs: int) -> bool:
    """Returns whether every run succeeded."""
    results: dict[tuple[str, str], Comparison] = {}
    failed = set()
    for workload in workloads:
        for tracer in filter(lambda tracer: _applies(tracer, workload), tracers):
            try:
                results[tracer, workload] = compare(tracer, workload, runtime, runs)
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
        _print_table(title, workloads, rows)
    return not failed


def print_service_table(runs: int, seconds: int) -> None:
    try:
        results = {row: service.measure(row, runs, seconds) for row in service.ROWS}
    except NotInstalled as package:
        print(f"service: left out; install {package}", file=sys.stderr)
        return
    rows = {row: [f"{plain:,.0f}", f"{kept:.1%}"] for row, (plain, kept) in results.items()}
    _print_table("ASP.NET Core service", ["untraced requests/s", "throughput kept"], rows)


def print_reading_table(workloads: Sequence[str], runtime: int, runs: int) -> bool:
    """Times each command on a default trace of each workload. Returns whether every run succeeded."""
    rows: dict[str, list[str]] = {}
    output = SCRATCH / "output"
    for workload in workloads:
        trace = fresh_trace("default", workload)
        cost(WORKLOADS[workload].command(runtime), TRACERS["default"].variables(trace))
        for command in READING_COMMANDS:
            words = [str({"TRACE": trace, "OUTPUT": output}.get(word, word)) for word in command.split()]
            try:
                cell = f"{median_seconds([*MIXEDTRACE, *words], runs, writes=output):.2f}"
            except RunFailed as error:
                print(f"{workload}, {command}: failed with {error}", file=sys.stderr)
                cell = "failed"
            rows.setdefault(f"`{command.replace(' TRACE', '').removesuffix(' -o OUTPUT')}`", []).append(cell)
    _print_table("Reading, seconds", workloads, rows)
    return not any("failed" in cells for cells in rows.values())
