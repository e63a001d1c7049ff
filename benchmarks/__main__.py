"""The benchmark command. Tables go to standard output, and progress to standard error."""

import argparse
import os
import platform

from benchmarks.tables import print_reading_table, print_recording_tables, print_service_table
from benchmarks.tracers import TRACERS
from benchmarks.workloads import WORKLOADS
from devtools.dotnet import NEWEST, RUNTIMES, every_runtime


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure what tracing costs.")
    parser.add_argument("--only", choices=("recording", "service", "reading"), help="print only these tables")
    parser.add_argument("--rows", nargs="+", choices=TRACERS, metavar="ROW", help="any of %(choices)s")
    parser.add_argument(
        "--columns", nargs="+", choices=WORKLOADS, metavar="COLUMN", help="any of %(choices)s"
    )
    parser.add_argument("--runs", type=int, default=3, help="pairs of runs for each cell (default: 3)")
    parser.add_argument("--runtime", type=int, choices=RUNTIMES, default=NEWEST, help="the version of .NET")
    parser.add_argument("--seconds", type=int, default=10, help="of load on the service (default: 10)")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    version = every_runtime().frameworks()[args.runtime].name
    print(f".NET {version}, {platform.machine()}, {len(os.sched_getaffinity(0))} cores, runs: {args.runs}\n")
    succeeded = True
    if args.only in (None, "recording"):
        rows, columns = args.rows or list(TRACERS), args.columns or list(WORKLOADS)
        succeeded &= print_recording_tables(rows, columns, args.runtime, args.runs)
    if args.only == "service" or not (args.only or args.rows or args.columns):
        print_service_table(args.runs, args.seconds)
    if args.only == "reading" or not (args.only or args.rows):
        succeeded &= print_reading_table(args.columns or ["hello", "csc"], args.runtime, args.runs)
    return 0 if succeeded else 1


raise SystemExit(main())
