"""The data that the page's scripts read. graphs.py explains rows and cells.

A key that ends in `Steps` holds the differences between neighbouring numbers, which compress far better.
"""

from typing import TypedDict

from mixedtrace.reports.common import MomentDocument, Scope


class Shape(TypedDict):
    parentSteps: list[int]
    symbol: list[int]  # Positions in the page's `symbols`.
    lines: dict[int, str]  # By row.
    cellSteps: list[int]
    isCut: bool


class Changes(TypedDict):
    """Where a cell's value differs from that at the stop before, in a matrix of cells by stops."""

    placeSteps: list[int]
    amounts: list[int]


class TimedGraph(Shape):
    """Each of these is by metric."""

    columns: dict[str, list[int]]
    linesOf: dict[str, dict[int, str]]
    changes: dict[str, Changes]


class ComparedGraph(Shape):
    """Each of these is by metric."""

    columns: dict[str, list[int]]
    baseline: dict[str, list[int]]


class Comparison(TypedDict):
    name: str
    graphs: dict[str, ComparedGraph]  # Upright and inverted.


class Timeline(TypedDict):
    time: list[float]
    series: dict[str, list[int]]
    stops: list[int]  # Positions in `time`.


class Reading(MomentDocument):
    parts: dict[str, int]


class Resident(TypedDict):
    meanings: dict[str, str]
    readings: list[Reading]


class Finding(TypedDict):
    """As the report words it."""

    heading: str
    site: str
    explanation: str
    command: str


class Page(TypedDict):
    graphs: dict[str, TimedGraph]  # Upright and inverted.
    comparison: Comparison | None
    findings: list[Finding]  # At the stop where the page opens.
    stops: list[MomentDocument]  # The moments at which the graphs have figures.
    home: int  # The stop at which the page opens,
    since: int | None  # and the one from which it shows the change.
    timeline: Timeline
    resident: Resident
    metrics: dict[str, str]  # Each one's unit.
    heaps: list[str]
    runtime: str | None
    symbols: list[tuple[str, str, str, str, bool]]  # Name, category, module, brief name, is the user's.
    about: Scope
