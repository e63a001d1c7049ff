"""The part of `report` for memory without allocation stacks: in a snapshot, or older than an attach."""

from mixedtrace.query import View
from mixedtrace.reports import figures
from mixedtrace.reports.holder_advice import holder_command
from mixedtrace.reports.screen import Screen
from mixedtrace.reports.why_document import Holding
from mixedtrace.reports.why_screen import show_holder_ranking, show_many_chains

_LEAST_SHARE = 0.02  # Of the heap, for a holder to be worth its lines.
_DEPTH = 3


def build(found: Holding, top: int) -> Holding:
    rows = found["holders"]
    large = [row for row in rows[1:top] if row["retained"] >= found["bytes"] * _LEAST_SHARE]
    return {**found, "holders": rows[:1] + large}


def command(view: View, holding: Holding) -> str:
    types = [row["elements"] or row["contents"][0] for row in holding["holders"][:1]]
    return holder_command(view, *(row["name"] for row in types))


def show_command(command: str, screen: Screen) -> None:
    screen.heading("Next", "the paths to a type's objects; to see what grows, diff two snapshots")
    screen.line("    → ", (command, "bold"))


def show(holding: Holding, screen: Screen) -> None:
    whole = f"of all {figures.count(holding['count'])} live objects, {figures.size(holding['bytes'])}"
    screen.heading("Holders", whole)
    show_holder_ranking(holding["holders"], holding["bytes"], screen, _DEPTH)
    show_many_chains(holding["awaits"]["chains"], screen, _DEPTH)
