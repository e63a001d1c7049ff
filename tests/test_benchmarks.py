"""The benchmark command works. Nothing here judges a time."""

import sys

from devtools.paths import CHECKOUT


def test_the_recording_tables_have_a_figure_for_each_row(run, dotnet):
    rows = ["default", "floor"]
    command = [sys.executable, "-m", "benchmarks", "--runs=1", "--columns=hello", "--rows", *rows]
    tables = run(command, cwd=CHECKOUT, env={"MIXEDTRACE_DOTNET": dotnet.root}).stdout.split("\n\n")
    times = dict([cell.strip() for cell in line.split("|")[1:3]] for line in tables[1].splitlines())
    assert all(times[row].endswith(" ms") for row in rows)
