"""The time and memory of every way to read a trace, as traces grow."""

import os
import pty
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.measure import MIXEDTRACE, Cost, RunFailed, cost, fresh_trace, median_cost
from benchmarks.tracers import recorder_variables
from benchmarks.workloads import READ_WORKLOADS, SCRATCH

COLUMNS = ("hello", "csc", "stacks", "stacks-x10", "rounds-x10")
_COMMANDS = (
    "--help",
    "report TRACE",
    "tree TRACE",
    "top TRACE",
    "types TRACE",
    "rss TRACE",
    "timeline TRACE",
    "leaks TRACE",
    "why GRAPH",
    "check TRACE --max-live 100G",
    "diff TRACE TRACE",
    "merge TRACE TRACE -o OUTPUT",
    "html TRACE -o OUTPUT",
    *(
        f"export TRACE --format {name} -o OUTPUT"
        for name in ("folded", "pprof", "speedscope", "heaptrack", "parquet")
    ),
)
# Each follows `mixedtrace.load(path).select(metric="allocated")`.
_QUERIES = (".total", ".tree()", '.group("site")', '.select(focus="Main").total')


def _command(command: str, trace: Path, graph: Path) -> Cost:
    output = SCRATCH / "output"
    output.unlink(missing_ok=True)
    paths = {"TRACE": trace, "GRAPH": graph, "OUTPUT": output}
    return cost([*MIXEDTRACE, *(str(paths.get(word, word)) for word in command.split())])


def _query(query: str, trace: Path, _graph: Path) -> Cost:
    script = f"import sys, mixedtrace; mixedtrace.load(sys.argv[1]).select(metric='allocated'){query}"
    return cost([sys.executable, "-c", script, str(trace)])


def _first_screen(trace: Path, _graph: Path) -> Cost:
    """Until `tui` shows its figures."""
    screen, terminal = pty.openpty()
    start, shown = time.monotonic(), b""
    with subprocess.Popen(
        [*MIXEDTRACE, "tui", trace], stdin=terminal, stdout=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        try:
            while b" live, " not in shown:
                shown += os.read(screen, 1 << 16)
            seconds = time.monotonic() - start
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        except OSError:
            raise RunFailed(repr(shown[-300:])) from None
        finally:
            process.kill()
            os.close(screen)
    return Cost(seconds, int(peak[0]) * 1024)


def _label(command: str) -> str:
    return f"`{re.sub(' (TRACE|GRAPH|-o OUTPUT)', '', command)}`"


_ROWS: dict[str, Callable[[Path, Path], Cost]] = {
    **{_label(command): partial(_command, command) for command in _COMMANDS},
    "`tui`": _first_screen,
    **{f"API: `{query}`": partial(_query, query) for query in _QUERIES},
}


def _record(workload: str, runtime: int, heap_graph: bool) -> Path:
    trace = fresh_trace("graph" if heap_graph else "default", workload)
    cost(READ_WORKLOADS[workload].command(runtime), recorder_variables(trace, heap_graph=heap_graph))
    return trace


def print_reading_tables(workloads: Sequence[str], runtime: int, runs: int) -> bool:
    """Returns whether every run succeeded."""
    costs: dict[str, list[Cost | None]] = {row: [] for row in _ROWS}
    sizes = []
    for workload in workloads:
        trace, graph = (_record(workload, runtime, heap_graph) for heap_graph in (False, True))
        sizes.append(f"{trace.stat().st_size / 1e6:.2f}")
        for row, read in _ROWS.items():
            try:
                costs[row].append(median_cost(partial(read, trace, graph), runs))
            except RunFailed as error:
                print(f"{workload}, {row}: failed with {error}", file=sys.stderr)
                costs[row].append(None)
    cells = {
        row: [f"{c.seconds:.2f} ({c.memory / 1e6:.0f})" if c else "failed" for c in found]
        for row, found in costs.items()
    }
    print_table("Reading, seconds (MB)", workloads, {"trace, MB": sizes} | cells)
    return all(map(all, costs.values()))
