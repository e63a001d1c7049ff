"""The document of `report`."""

from typing import TYPE_CHECKING, TypedDict

from mixedtrace.reports.common import Blamed, MainMetrics, Scope
from mixedtrace.reports.findings.finding import FindingDocument

if TYPE_CHECKING:
    from mixedtrace.reports.why_document import Holding


class Part(TypedDict):
    """Of a heap, in the view's metric."""

    value: int
    share: float
    count: int


class Site(Blamed, Part):
    user: bool
    margin: int
    unconfirmed: int
    resident: int


class TypeRow(Part):
    name: str
    bytes: int
    margin: int


class Released(TypedDict):
    """What a heap held at an earlier time, and has let go of since."""

    basis: str  # Which time: `largest-confirmed`, `peak` or `closing`.
    time: float
    total: int
    sites: list[Site]


class HeapSummary(MainMetrics):
    largest_confirmed: int
    temporary_count: int
    finalized: int
    total: int  # In the view's metric.
    live_margin: int
    sites: list[Site]
    runtime: Part  # What the runtime allocated for itself, apart from what is in `sites`.
    released: Released | None


class HeapGraph(TypedDict):
    waiting_for_finalizer: int
    is_snapshot: bool  # Then there are no sites, and only the live figures mean anything.
    holding: "Holding | None"  # For a snapshot or an attach,
    problem: str | None  # unless this prevented it.
    command: str | None  # The `why` that explains the largest holder's objects.


class Summary(Scope):
    findings: list[FindingDocument]
    rss: int | None
    command: list[str]
    runtime_version: str | None
    duration: float
    heaps: dict[str, HeapSummary]
    types: list[TypeRow]
    heap_graph: HeapGraph | None
