"""The part of `report` for memory without allocation stacks: in a snapshot, or older than an attach."""

from mixedtrace.query import View
from mixedtrace.reports import figures
from mixedtrace.reports.holder_advice import holder_command
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.why import HeapGraph
from mixedtrace.reports.why_document import Holding
from mixedtrace.reports.why_screen import show_holder_ranking, show_many_chains

_LEAST_SHARE = 0.02  # Of the heap, for a holder to be worth its lines.
_LEAST_STRINGS = 0.2
_DEPTH = 3


def build(view: View, top: int) -> Holding:
    found = HeapGraph(view).holding(top)
    rows = found["holders"]
    found["holders"] = rows[:1] + [
        row for row in rows[1:] if row["retained"] >= found["bytes"] * _LEAST_SHARE
    ]
    return found


def next_steps(view: View, holding: Holding) -> list[tuple[str, str]]:
    trace, first = view.profile.trace, holding["holders"][:1]
    steps = [
        (holder_command(view, (row["elements"] or row["contents"][0])["name"]), "every path to them")
        for row in first
    ]
    strings = sum(
        c["bytes"] for row in holding["holders"] for c in row["contents"] if c["name"] == "System.String"
    )
    if strings >= holding["bytes"] * _LEAST_STRINGS and trace.properties.get("source") != "gcdump":
        steps.append((f"{holder_command(view)} --strings", "whether the strings are duplicates"))
    return steps


def show(holding: Holding, screen: Screen) -> None:
    whole = f"of all {figures.count(holding['count'])} live objects, {figures.size(holding['bytes'])}"
    screen.heading("Holders", whole)
    show_holder_ranking(holding["holders"], holding["bytes"], screen, _DEPTH)
    show_many_chains(holding["awaits"]["chains"], screen, _DEPTH)
