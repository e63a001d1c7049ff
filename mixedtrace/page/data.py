"""The data that the page's scripts read. stacks.py explains nodes, cells and kinds."""

from typing import Literal, NamedTuple, NotRequired, TypedDict

from mixedtrace.reports.common import MomentDocument, Scope

Packed = str  # Whole numbers; see packing.py.


class Name(NamedTuple):
    name: str
    category: str
    module: str
    brief: str
    is_users: bool


class Kind(NamedTuple):
    """What the blocks of a cell have in common, apart from their stack."""

    heap: int
    site: int  # These two are positions in `names`,
    type: int
    line: int  # and these two in `texts`. The line is that of the stack's last frame.
    package: int
    bytes_variance: int  # Of a sampled figure, for each thousand bytes or blocks in it.
    count_variance: int


class Batch(TypedDict):
    rises: Packed  # For each node: by how many levels its parent is above the node before it.
    calls: Packed  # For each node: a position in the `calls` of its parent's name.
    nodeSteps: Packed  # For each cell: its node, less that of the cell before it.
    kinds: Packed


class Stacks(TypedDict):
    names: list[Name]
    texts: list[str]
    calls: dict[int, list[tuple[int, int]]]  # By the caller's name: its line and the callee's name.
    kinds: list[Kind]
    batches: list[Batch]


class Changes(TypedDict):
    cellSteps: Packed  # The cells in which any of `metrics` changed,
    amounts: Packed  # and for each of them, an amount for each metric.
    metrics: list[str]


class Stop(MomentDocument):
    """A moment that the reader can pick."""

    changes: Changes  # Since the stop before.


class Baseline(TypedDict):
    name: str
    figures: Changes  # Its cells follow those of the trace.


class Timeline(TypedDict):
    time: list[float]
    series: dict[str, list[int]]
    stops: list[int]  # Positions in `time`.


class Reading(MomentDocument):
    parts: dict[str, int]


class Resident(TypedDict):
    meanings: dict[str, str]
    readings: list[Reading]


class Choice(TypedDict):
    """A view of the stacks. `at` and `since` are positions in `stops`."""

    heap: str
    metric: str
    at: int
    since: int | None
    note: str  # Why the page opens on it, unless it is what was asked for.


class FoundSite(TypedDict):
    """Where to see a finding among the stacks."""

    name: str
    heap: str
    metric: str
    bytes: int


class Finding(TypedDict):
    """As the report words it."""

    heading: str
    site: str
    evidence: str
    cure: str
    command: str
    stacks: FoundSite | None


class Column(NamedTuple):
    title: str
    format: Literal["name", "text", "bytes", "count", "share", "pause", "seconds", "rate", "curve"]


class Detail(NamedTuple):
    """One line of a stack or of a root path."""

    lead: str
    name: str
    style: Literal["user", "library", "type", "root"]
    remark: str = ""


Cell = str | float | list[int] | None


class Row(TypedDict):
    cells: list[Cell]
    details: list[Detail]  # The row opens to show them,
    parent: NotRequired[int]  # or the rows that have its position here.
    isOpen: bool


class Table(TypedDict):
    title: str
    remark: str
    columns: list[Column]
    rows: list[Row]


class Section(TypedDict):
    """A command's report."""

    id: str
    title: str
    remark: str
    paragraphs: list[str]
    tables: list[Table]


class Page(TypedDict):
    about: Scope
    runtime: str | None
    isSnapshot: bool  # Then the stacks are those of the dominator tree.
    findings: list[Finding]
    sections: list[Section]
    stacks: Stacks
    stops: list[Stop]
    home: int  # The stop of the findings, of `untimed` and of the sections.
    untimed: Changes  # The metrics that are taken at an instant of their own, such as peak.
    baseline: Baseline | None
    metrics: dict[str, str]  # Each one's unit.
    start: Choice
    timeline: Timeline
    resident: Resident
