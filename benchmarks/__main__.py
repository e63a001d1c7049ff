"""The benchmark command. Tables go to standard output, and progress to standard error."""

import argparse
import os
import platform

from benchmarks import reading, snapshots
from benchmarks.commands import print_command_table
from benchmarks.measure import compile_bytecode
from benchmarks.recording import print_recording_tables
from benchmarks.service import print_service_table
from benchmarks.tracers import TRACERS
from benchmarks.workloads import READ_WORKLOADS, WORKLOADS
from devtools.dotnet import NEWEST, RUNTIMES, every_runtime

_TABLES = ("recording", "service", "commands", "reading", "snapshots")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure what tracing costs.")
    parser.add_argument("--only", choices=_TABLES, help="print only these tables")
    parser.add_argument("--rows", nargs="+", choices=TRACERS, metavar="ROW", help="any of %(choices)s")
    parser.add_argument(
        "--columns", nargs="+", choices=READ_WORKLOADS, metavar="COLUMN", help="any of %(choices)s"
    )
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each cell (default: 3)")
    parser.add_argument("--runtime", type=int, choices=RUNTIMES, default=NEWEST, help="the version of .NET")
    parser.add_argument("--seconds", type=int, default=10, help="of load on the service (default: 10)")
    for flag, choices, default in (
        ("--shapes", snapshots.SHAPES, snapshots.USUAL_SHAPES),
        ("--flavours", snapshots.FLAVOURS, snapshots.FLAVOURS),
    ):
        parser.add_argument(flag, nargs="+", choices=choices, default=default, help="of the snapshots' heaps")
    text = "of objects in the snapshots' heaps (default: 1 10 50)"
    parser.add_argument("--millions", nargs="+", type=int, default=snapshots.MILLIONS, metavar="N", help=text)
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    version = every_runtime().frameworks()[args.runtime].name
    print(f".NET {version}, {platform.machine()}, {len(os.sched_getaffinity(0))} cores, runs: {args.runs}\n")
    compile_bytecode()
    succeeded = True
    if args.only in (None, "recording"):
        rows, columns = (
            args.rows or list(TRACERS),
            [name for name in args.columns or WORKLOADS if name in WORKLOADS],
        )
        succeeded &= print_recording_tables(rows, columns, args.runtime, args.runs)
    is_whole = not (args.only or args.rows or args.columns)
    if args.only == "service" or is_whole:
        print_service_table(args.rows, args.runs, args.seconds)
    if args.only == "commands" or is_whole:
        print_command_table(args.runtime, args.runs)
    if args.only == "reading" or not (args.only or args.rows):
        succeeded &= reading.print_reading_tables(args.columns or reading.COLUMNS, args.runtime, args.runs)
    if args.only == "snapshots" or is_whole:
        snapshots.print_snapshot_tables(args.shapes, args.millions, args.flavours, args.runtime, args.runs)
    return 0 if succeeded else 1


raise SystemExit(main())
