"""`mixedtrace doctor`."""

import argparse
import json
import os
from pathlib import Path

from mixedtrace.cli.run import add_command_argument, command_of
from mixedtrace.launch.doctor import examine
from mixedtrace.launch.options import OUTPUT_VARIABLE
from mixedtrace.text import escaped

EXAMPLE = """
mixedtrace doctor
mixedtrace doctor -o /var/tmp/app.mxt -- ./app
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-o FILE] [--json] [-- COMMAND...]"
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="where the trace is to go")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    add_command_argument(parser, "a command to check as well; it is not started")


def run(args: argparse.Namespace) -> int:
    output = Path(args.output or os.environ.get(OUTPUT_VARIABLE) or "trace.mxt")
    findings = list(examine(command_of(args), output, os.environ))
    if args.json:
        print(json.dumps([finding._asdict() for finding in findings], indent=2))
    else:
        for verdict, subject, text in findings:
            print(f"{verdict:8}{subject:10}{escaped(text)}")
    return int(any(finding.verdict == "problem" for finding in findings))
