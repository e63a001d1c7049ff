"""The part of `rss` about threads: who started them, and what they are called."""

from typing import TypedDict

from mixedtrace.arrays import largest
from mixedtrace.query import View
from mixedtrace.query.blame import blame
from mixedtrace.query.threads import started_by_program, thread_count, thread_names
from mixedtrace.reports import figures
from mixedtrace.reports.common import Blamed, blame_text, describe_blame
from mixedtrace.reports.screen import Screen

_MOST_ROWS = 5
_LEAST_THREADS = 3  # Any method can happen to start the runtime's threads for tiering, GCs and signals.


class Starter(Blamed):
    count: int
    resident: int
    reserved: int


class Name(TypedDict):
    name: str
    count: int


class Threads(TypedDict):
    count: int | None
    starters: list[Starter]
    names: list[Name]


def build(view: View) -> Threads:
    trace, counts = view.profile.trace, view.column("live-count") * started_by_program(view)
    starters: list[Starter] = []
    if counts.any():
        groups = view.group("site", counts)
        sums = groups.own(counts)
        for counters in map(groups.members, largest(sums * (sums >= _LEAST_THREADS), _MOST_ROWS).tolist()):
            starters.append(
                {
                    **describe_blame(blame(view.profile, counters, counts)),
                    "count": int(counts[counters].sum()),
                    "resident": int(view.column("resident")[counters].sum()),
                    "reserved": int(view.column("live")[counters].sum()),
                }
            )
    return {
        "count": thread_count(trace, view.at) or None,
        "starters": starters,
        "names": [{"name": name, "count": count} for name, count in thread_names(trace, view.at)],
    }


def show_count(threads: Threads, screen: Screen) -> None:
    if threads["count"]:
        names = [
            f"{one['count']:,} × {one['name']}" for one in threads["names"][:_MOST_ROWS] if one["count"] > 1
        ]
        among = f"; among them {', '.join(names)}" if names else ""
        screen.paragraph(f"{threads['count']:,}{among}", indent="Threads    ")


def show_starters(threads: Threads, screen: Screen) -> None:
    if starters := threads["starters"]:
        screen.heading("Methods that started threads")
        cells = [
            [figures.count(one["count"]), figures.size(one["resident"]), figures.size(one["reserved"])]
            for one in starters
        ]
        lines, room = screen.columns(["threads", "resident", "reserved"], cells)
        screen.line((lines[0], "dim"))
        for line, starter in zip(lines[1:], starters, strict=True):
            screen.line(line, blame_text(starter, room))
