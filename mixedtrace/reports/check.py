"""`check`: budgets, and the stacks that exceed them."""

from decimal import Decimal

import numpy as np

from mixedtrace.arrays import Ints, largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.query import Tree, View
from mixedtrace.query.compare import compare
from mixedtrace.reports import figures
from mixedtrace.reports.common import Document, describe, scope_text
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.stacks import describe_frames, show_ranking


def build(
    view: View, limits: dict[str, int], baseline: View | None, growth: int | Decimal | None, top: int
) -> Document:
    budgets = []
    for metric, limit in limits.items():
        measured = view.select(metric=metric)
        budgets.append(_budget(measured, limit))
        if not budgets[-1]["passed"]:
            tree = measured.tree()
            budgets[-1]["stacks"] = _stacks(tree, tree.own, top)
    if baseline and growth is not None:
        budgets.append(_growth(view, baseline, growth, top))

    passed = all(budget["passed"] for budget in budgets)
    if passed:
        for used in filter(None, (view, baseline)):
            _require_whole(used)
    document: Document = describe(view) | {"passed": passed, "budgets": budgets}
    if not view.mask.any():
        document["warnings"].append("No allocation matches the selectors.")
    return document


def _require_whole(view: View) -> None:
    """A run that crashed early uses little memory, which must not pass for success."""
    trace = view.profile.trace
    if not trace.ended and view.selection.at is None and view.at.name != "stop":
        raise MixedtraceError(
            f"{trace.path} is within its budgets, but its run ended early or is still going; "
            "give --at end to accept that"
        )


def _budget(view: View, limit: int) -> Document:
    return {
        "metric": view.selection.metric,
        "unit": view.unit,
        "value": view.total,
        "margin": view.margin(view.variance().sum()),
        "limit": limit,
        "baseline": None,
        "passed": view.total <= limit,
        "stacks": [],
    }


def _growth(view: View, baseline: View, growth: int | Decimal, top: int) -> Document:
    allowed = int(abs(baseline.total) * growth / 100) if isinstance(growth, Decimal) else growth
    budget = _budget(view, baseline.total + allowed) | {"baseline": baseline.total}
    if not budget["passed"]:
        joint, tree = compare(baseline, view, "stack", [view.selection.metric]).tree, view.tree()
        assert joint is not None
        # The joint tree ends with this view's counters; its own tree knows their lines.
        gains = np.zeros(len(tree), np.int64)
        gains[tree.counter_row] = joint.own[joint.counter_row[len(joint.counters) - len(tree.counters) :]]
        budget["stacks"] = _stacks(tree, gains, top)
    return budget


def _stacks(tree: Tree, values: Ints, top: int) -> list[Document]:
    rows = largest(np.maximum(values, 0), top).tolist()
    return [{"value": int(values[row]), "frames": describe_frames(tree, row)} for row in rows]


def show(document: Document, screen: Screen, depth: int) -> None:
    screen.header(document, f"{document['process']}: {document['heap']}, {scope_text(document)}")
    for budget in document["budgets"]:
        value, limit, unit, baseline = (budget[key] for key in ("value", "limit", "unit", "baseline"))
        parts = [budget["metric"], figures.amount(value, unit), figures.margin(budget["margin"], value)]
        relation = "is within" if budget["passed"] else f"is {figures.amount(value - limit, unit)} over"
        parts.append(f"{relation} {figures.amount(limit, unit)}")
        if baseline is not None:
            parts.append(f"(baseline {figures.amount(baseline, unit)})")
        screen.line()
        verdict = ("ok   ", "green") if budget["passed"] else ("FAIL ", "bold red")
        screen.line(verdict, " ".join(filter(None, parts)))
        if stacks := budget["stacks"]:
            header, spell = (
                (budget["metric"], figures.amount) if baseline is None else ("growth", figures.change)
            )
            show_ranking(
                "stack", [header], [[spell(s["value"], unit)] for s in stacks], stacks, screen, depth
            )
