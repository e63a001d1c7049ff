"""`check`: budgets, and the stacks that exceed them. It never passes what it could not measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypedDict

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.errors import MixedtraceError, UsageError
from mixedtrace.query import Tree, View, gaps
from mixedtrace.query.compare import compare
from mixedtrace.query.leak import Doubt
from mixedtrace.query.patterns import choose
from mixedtrace.query.suppressions import Suppression
from mixedtrace.reports import figures, leaks, leaks_screen
from mixedtrace.reports.common import (
    MomentDocument,
    Scope,
    describe,
    describe_moment,
    moment_text,
    scope_text,
)
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import StackRow, describe_frames, show_stacks


@dataclass(frozen=True)
class Rules:
    limits: dict[str, int] = field(default_factory=dict)  # By metric.
    baseline: View | None = None
    growth: int | Decimal = 0  # Over the baseline: an amount, or a percentage as a Decimal.
    no_leaks: bool = False
    suppressions: Sequence[Suppression] = ()


class Stack(StackRow):
    value: int


class Budget(TypedDict):
    metric: str
    unit: str
    at: MomentDocument
    value: int
    margin: int
    limit: int
    baseline: int | None
    passed: bool
    stacks: list[Stack]


class Check(Scope):
    passed: bool
    budgets: list[Budget]
    leaks: leaks.Leaks | None  # With --no-leaks.


def build(view: View, rules: Rules, top: int) -> Check:
    """Raises MixedtraceError if no rule is broken, but one could not be measured."""
    baselines = [rules.baseline] if rules.baseline else []
    for used in (view, *baselines):
        _refuse(used, _unknown_contexts(used))
    measured = [view.select(metric=metric) for metric in rules.limits]
    budgets = [_limit(one, rules.limits[one.selection.metric], top) for one in measured]
    if rules.baseline:
        budgets.append(_growth(view, rules.baseline, rules.growth, top))
        measured.append(view)
    # A program can cancel Ctrl-C and work on, and a little of that looks like its shutdown.
    for number, one in enumerate(measured.copy()):
        if budgets[number]["passed"] and (end := _at_end(one)) is not one:
            measured.append(end)
            if rules.baseline and one is view:
                later = _growth(end, _at_end(rules.baseline), rules.growth, top)
            else:
                later = _limit(end, budgets[number]["limit"], top)
            budgets[number] = budgets[number] if later["passed"] else later
    found = leaks.build(view.select(metric="live"), top, rules.suppressions) if rules.no_leaks else None

    passed = all(budget["passed"] for budget in budgets) and not (found and _leak_count(found))
    if passed:
        unjudged = _unjudged(found) if found else []
        _refuse(view, [*_blind_spots(view, measured), *unjudged, *_unknown_focus(view)])
        for baseline in baselines:  # The method in focus may be newer than the baseline.
            _refuse(baseline, _blind_spots(baseline, [baseline]))
    document: Check = {**describe(view), "passed": passed, "budgets": budgets, "leaks": found}
    if not view.mask.any():
        document["warnings"].append("No allocation matches the selectors.")
    if found:
        document["warnings"] += found["unused_suppressions"]
    return document


def _at_end(view: View) -> View:
    """The view itself, unless it is at a request to stop only by default."""
    if view.selection.at is not None or not view.at.is_stop:
        return view
    metric = view.selection.metric
    if not view.profile.trace.ended:  # With no last GC, the garbage of the last moments would pass for live.
        metric = metric.replace("live", "confirmed")
    return view.select(at="end", metric=metric)


def _growing_figures(found: leaks.Leaks, is_steady: bool) -> list[leaks.FigureRow]:
    return [row for row in found["process_growth"] or [] if row["is_leak"] and row["is_steady"] == is_steady]


def _leak_count(found: leaks.Leaks) -> int:
    return len(found["leaks"]) + found["more"] + len(_growing_figures(found, is_steady=True))


def _unjudged(found: leaks.Leaks) -> list[str]:
    stacks = [
        f"{figures.size(row['growth'])} from {row['name']} grew {row['reason']}. {row['advice']}"
        for row in found["unjudged"]
    ]
    late = [
        f"The process's {row['name']} grew by {figures.amount(row['growth'], row['unit'])}, too late in the "
        f"run to tell from warm-up. {Doubt.LATE.advice}"
        for row in _growing_figures(found, is_steady=False)
    ]
    return [*found["notes"], *stacks, *late, *found["unrecorded"]]


def _refuse(view: View, reasons: list[str]) -> None:
    if reasons:
        listed = "".join(f"\n  {reason}" for reason in dict.fromkeys(reasons))
        raise MixedtraceError(f"cannot tell whether {view.profile.trace.path} passes:{listed}")


def _blind_spots(view: View, measured: list[View]) -> list[str]:
    """`measured` is the view under the metric of each budget."""
    reasons = [*gaps.without_runtime(view), *gaps.early_end(view)]
    for one in measured:
        reasons += [*gaps.unrecorded(one), *gaps.before_attach(one)]
    return reasons


def _unknown_contexts(view: View) -> list[str]:
    try:
        for column, patterns in (("thread", view.selection.thread), ("label", view.selection.label)):
            choose(column, patterns, view.profile.context_names(column))
    except UsageError as error:
        return [str(error)]
    return []


def _unknown_focus(view: View) -> Iterator[str]:
    if view.selection.focus and not view.mask.any():
        from mixedtrace.query.program_names import unknown_focus  # Its libraries are slow to import.

        yield from filter(None, (unknown_focus(view.profile, pattern) for pattern in view.selection.focus))


def _budget(view: View, limit: int, baseline: int | None = None) -> Budget:
    return {
        "metric": view.selection.metric,
        "unit": view.unit,
        "at": describe_moment(view, view.at),
        "value": view.total,
        "margin": view.margin(view.variance().sum()),
        "limit": limit,
        "baseline": baseline,
        "passed": view.total <= limit,
        "stacks": [],
    }


def _limit(view: View, limit: int, top: int) -> Budget:
    budget = _budget(view, limit)
    if not budget["passed"]:
        tree = view.tree()
        budget["stacks"] = _stacks(tree, tree.own, top)
    return budget


def _growth(view: View, baseline: View, growth: int | Decimal, top: int) -> Budget:
    allowed = int(abs(baseline.total) * growth / 100) if isinstance(growth, Decimal) else growth
    budget = _budget(view, baseline.total + allowed, baseline.total)
    if not budget["passed"]:
        joint, tree = compare(baseline, view, "stack", [view.selection.metric]).tree, view.tree()
        assert joint is not None
        # The joint tree ends with this view's counters. Only the view's own tree knows their lines.
        gains = np.zeros(len(tree), np.int64)
        gains[tree.counter_row] = joint.own[joint.counter_row[len(joint.counters) - len(tree.counters) :]]
        budget["stacks"] = _stacks(tree, gains, top)
    return budget


def _stacks(tree: Tree, values: Ints, top: int) -> list[Stack]:
    rows = largest(np.maximum(values, 0), top).tolist()
    return [{"value": int(values[row]), "frames": describe_frames(tree, row)} for row in rows]


def show(document: Check, screen: Screen, depth: int) -> None:
    screen.header(document, f"{document['process']}: {document['heap']}, {scope_text(document)}")
    for budget in document["budgets"]:
        _show_budget(budget, document["at"], screen, depth)
    if found := document["leaks"]:
        count = _leak_count(found)
        if count or not _unjudged(found):
            _show_verdict(not count, f"leaks: {count or 'none'}", screen)
        leaks_screen.show_rows(found["leaks"], found["more"], screen, depth)
        leaks_screen.show_remarks(found, screen)
        if rows := _growing_figures(found, is_steady=True):
            leaks_screen.show_figures(rows, screen)


def _show_budget(budget: Budget, usual_moment: MomentDocument, screen: Screen, depth: int) -> None:
    value, limit, unit, baseline = budget["value"], budget["limit"], budget["unit"], budget["baseline"]
    parts = [budget["metric"], figures.amount(value, unit), figures.margin(budget["margin"], value)]
    relation = "is within" if budget["passed"] else f"is {figures.amount(value - limit, unit)} over"
    parts.append(f"{relation} {figures.amount(limit, unit)}")
    if baseline is not None:
        parts.append(f"(baseline {figures.amount(baseline, unit)})")
    if budget["at"] != usual_moment:
        parts.append(f"at {moment_text(budget['at'])}")
    _show_verdict(budget["passed"], " ".join(filter(None, parts)), screen)
    if stacks := budget["stacks"]:
        header, spell = (budget["metric"], figures.amount) if baseline is None else ("growth", figures.change)
        show_stacks([header], [[spell(stack["value"], unit)] for stack in stacks], stacks, screen, depth)


def _show_verdict(passed: bool, text: str, screen: Screen) -> None:
    screen.line()
    screen.line(("ok   ", "green") if passed else ("FAIL ", "bold red"), text)
