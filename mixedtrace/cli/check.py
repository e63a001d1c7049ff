"""`mixedtrace check`."""

import argparse
import re
from decimal import Decimal
from functools import partial

from mixedtrace.cli import views
from mixedtrace.cli.leaks import add_suppressions
from mixedtrace.errors import UsageError
from mixedtrace.selection import METRICS

EXAMPLE = """
mixedtrace check app.mxt --max-live 20MB --max-peak 1GiB
mixedtrace check app.mxt --focus Shop.Parser --max-allocated 0
mixedtrace check app.mxt --baseline main.mxt --max-growth 5% --metric allocated
mixedtrace check app.mxt --no-leaks
"""
OVER_BUDGET = 3
_BUDGETS = ("live", "peak", "allocated", "allocations")
_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{1,9})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE | re.ASCII)


def _amount(text: str) -> int:
    if not (found := _AMOUNT.fullmatch(text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount such as 4096, 1.5MB or 2GiB")
    power = " kmgt".index((found[2] or " ").lower())
    return int(Decimal(found[1]) * (1024 if found[3] else 1000) ** power)


def _growth(text: str) -> int | Decimal:
    """An amount, or a percentage as a Decimal."""
    return Decimal(text[:-1]) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?%", text) else _amount(text)


def configure(parser: argparse.ArgumentParser) -> None:
    views.add_trace(parser)
    text = f"The exit status is {OVER_BUDGET} if a budget is exceeded, and 1 if it could not be measured."
    group = parser.add_argument_group("budgets", text)
    for metric in _BUDGETS:
        kind = "SIZE" if METRICS[metric] == "bytes" else "COUNT"
        group.add_argument(f"--max-{metric}", type=_amount, metavar=kind, help=f"for the total of {metric}")
    group.add_argument("--baseline", metavar="TRACE", help="an earlier trace, for --max-growth")
    text = "by how much --metric may exceed the baseline's: an amount or a percentage"
    group.add_argument("--max-growth", type=_growth, metavar="AMOUNT", help=text)
    group.add_argument("--no-leaks", action="store_true", help="fail if `mixedtrace leaks` finds any")
    add_suppressions(parser)
    views.add_depth(parser)
    views.add_output(parser, 3, "stacks for each budget exceeded")
    views.add_selectors(parser)


def run(args: argparse.Namespace) -> int:
    from mixedtrace.query.suppressions import read_suppressions
    from mixedtrace.reports import check

    limits = {metric: limit for metric in _BUDGETS if (limit := getattr(args, f"max_{metric}")) is not None}
    if (args.baseline is None) != (args.max_growth is None):
        raise UsageError("--baseline and --max-growth go together")
    if not limits and args.baseline is None and not args.no_leaks:
        raise UsageError(
            "give a budget, such as --max-live 20MB, --no-leaks, or --baseline with --max-growth"
        )
    if args.suppressions and not args.no_leaks:
        raise UsageError("--suppressions is for --no-leaks; --ignore leaves stacks out of the other budgets")
    if args.metric and args.baseline is None:
        raise UsageError("--metric is for --max-growth; the other budgets name their own")
    suppressions = read_suppressions(args.suppressions)
    with views.working():
        view = views.open_view(args)
        baseline = views.open_view(args, args.baseline) if args.baseline else None
        rules = check.Rules(limits, baseline, args.max_growth or 0, args.no_leaks, suppressions)
        document = check.build(view, rules, args.top)
    views.present(args, document, partial(check.show, depth=args.depth))
    return 0 if document["passed"] else OVER_BUDGET
