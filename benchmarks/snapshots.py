"""`mixedtrace snapshot` beside dotnet-gcdump, on heaps of several shapes and sizes."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.measure import MIXEDTRACE, RunFailed, cost, fresh_trace
from benchmarks.workloads import PROGRAMS
from devtools.consumers import dotnet_gcdump
from devtools.dotnet import every_runtime
from devtools.programs import build

MILLIONS = (1, 10, 50)
SHAPES = ("wide", "list", "linked")
USUAL_SHAPES = SHAPES[:2]
FLAVOURS = ("workstation", "server")

Figures = dict[str, float]


@contextlib.contextmanager
def _heap(
    shape: str, millions: int, flavour: str, runtime: int
) -> Iterator[tuple[str, Callable[[str], float]]]:
    """Yields the PID, and a function that sends a request and returns the longest stall since the last."""
    command = build(PROGRAMS / "BigHeap.cs").command(shape, millions * 1_000_000, runtime=runtime)
    environment = {
        **os.environ,
        **every_runtime().environment,
        "DOTNET_gcServer": str(int(flavour == "server")),
    }
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout
        answers = process.stdout

        def ask(request: str) -> float:
            print(request, file=process.stdin, flush=True)
            return float(answers.readline())

        try:
            answers.readline()
            yield str(process.pid), ask
        finally:
            process.kill()


def _time_snapshot(pid: str, path: Path, variables: dict[str, str]) -> Figures:
    """The command prints its table of types before it looks for the holders, so one run times both."""
    command = [*MIXEDTRACE, "snapshot", pid, "-o", str(path)]
    figures, start = {}, time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        line = ""
        for line in process.stdout:
            if line.startswith("Types"):
                figures["types"] = time.perf_counter() - start
    if process.returncode:
        raise RunFailed(f"status {process.returncode}: {line}")
    return figures | {"holders": time.perf_counter() - start}


def _measure_ours(pid: str, ask: Callable[[str], float], with_why: bool) -> Figures:
    path = fresh_trace("snapshot", "heap")
    filled, empty = ({"XDG_CACHE_HOME": str(path.with_name(name))} for name in ("filled", "empty"))
    figures = {"gc": median(ask("collect") for _ in range(3)), **_time_snapshot(pid, path, filled)}
    figures |= {"pause": ask(""), "file": path.stat().st_size}
    if with_why:
        figures["why again"] = cost([*MIXEDTRACE, "why", str(path)], filled).seconds
        shutil.rmtree(filled["XDG_CACHE_HOME"])
        figures["why"], figures["why memory"] = cost([*MIXEDTRACE, "why", str(path)], empty)
    shutil.rmtree(path.parent)  # Or the kernel would write it all to disk during the next timing.
    return figures


def _measure_peer(peer: Sequence[str], pid: str, ask: Callable[[str], float]) -> Figures:
    path = fresh_trace("gcdump", "heap").with_suffix(".gcdump")
    ask("")
    seconds = cost([*peer, "collect", "--process-id", pid, "--timeout", "60", "--output", str(path)]).seconds
    seconds += cost([*peer, "report", str(path)]).seconds
    return {"peer pause": ask(""), "peer types": seconds, "peer file": path.stat().st_size}


def _cells(of: Figures) -> list[str]:
    def share(figure: str, peers: str) -> str:
        return f"{of[figure] / of[peers]:.2f}" if peers in of else "-"

    def shown(figure: str, scale: float, unit: str, digits: int = 0) -> str:
        return f"{of[figure] * scale:,.{digits}f} {unit}" if figure in of else "-"

    return [
        *(shown(figure, 1e3, "ms") for figure in ("gc", "pause", "peer pause")),
        share("pause", "gc"),
        share("pause", "peer pause"),
        *(shown(figure, 1, "s", 1) for figure in ("types", "holders", "peer types")),
        share("types", "peer types"),
        share("holders", "peer types"),
        *(shown(figure, 1e-6, "MB") for figure in ("file", "peer file")),
        *(shown(figure, 1, "s", 1) for figure in ("why", "why again")),
        shown("why memory", 1e-6, "MB"),
    ]


def print_snapshot_tables(
    shapes: Sequence[str], sizes: Sequence[int], flavours: Sequence[str], runtime: int, runs: int
) -> None:
    peer = [found] if (found := shutil.which("dotnet-gcdump")) else dotnet_gcdump()
    rows = {}
    for shape, millions, flavour in product(shapes, sizes, flavours):
        name = f"{shape}, {millions} million, {flavour}"
        print(f"snapshots: {name}", file=sys.stderr)
        results = []
        for _ in range(runs):
            # The peer goes last, because it leaves its buffers in the process.
            with _heap(shape, millions, flavour, runtime) as (pid, ask):
                # The graph, and so the work of `why`, is the same with either GC.
                results.append(_measure_ours(pid, ask, with_why=flavour == flavours[0]))
                try:
                    results[-1] |= _measure_peer(peer, pid, ask)
                except RunFailed as failure:
                    print(f"dotnet-gcdump has failed with {failure}", file=sys.stderr)
        figures = {figure for result in results for figure in result}
        rows[name] = _cells({f: median(result[f] for result in results if f in result) for f in figures})
    for title, columns, part in (
        ("The pause", ["plain GC", "snapshot", "gcdump", "over a GC", "over gcdump"], slice(5)),
        (
            "Time to a table",
            ["types", "holders", "gcdump", "types over gcdump", "holders over gcdump"],
            slice(5, 10),
        ),
        ("The file", ["snapshot", "gcdump"], slice(10, 12)),
        ("`why`", ["first", "again", "memory"], slice(12, None)),
    ):
        print_table(title, columns, {name: cells[part] for name, cells in rows.items()})
