"""What `why` and `diff --by holder` find, as their JSON has it."""

from typing import TypedDict

from mixedtrace.reports.common import Subject
from mixedtrace.reports.stacks import StackRow
from mixedtrace.retention.awaits import Awaits
from mixedtrace.retention.duplicates import Duplicates
from mixedtrace.retention.growth import Growth
from mixedtrace.retention.holders import HolderDocument, TypeRow
from mixedtrace.retention.paths import PathDocument
from mixedtrace.retention.roots import RootDocument


class Amount(TypedDict):
    count: int
    bytes: int


class GraphScope(Subject):
    heap: Amount  # The whole graph, whatever is selected.


class GraphTotals(GraphScope, Amount):
    """With the selected objects."""


class RetainingType(TypeRow):
    retained: int


class Objects(GraphTotals):
    type: str | None  # The pattern.
    retained: int
    types: list[RetainingType]


class RootRow(RootDocument):
    retained: int


class Roots(TypedDict):
    roots: list[RootRow]
    held_by_several_roots: int


class Holding(Amount):
    holders: list[HolderDocument]
    awaits: Awaits


class Overview(Objects, Holding, Roots):
    """`why` without a type."""


class PathRow(PathDocument, Amount):
    retained: int


class PathGroups(TypedDict):
    paths: list[PathRow]
    path_count: int


class DominatorRow(TypedDict):
    """The closest object or root on all paths. `name` and `root` are null if there is none."""

    name: str | None
    root: RootDocument | None
    count: int
    retained: int


class OriginRow(StackRow, Amount):
    """An allocation stack."""


class Origins(TypedDict):
    stacks: list[OriginRow]
    stacks_sampled: bool
    without_stack: int


class Explanation(Objects, PathGroups, Origins):
    matched_types: int
    dominators: list[DominatorRow]
    keeps: list[TypeRow]


class DuplicatesReport(GraphScope, Duplicates):
    """`why --strings`."""


class AwaitsReport(GraphScope, Awaits):
    """`why --async`."""


class GrowthReport(Growth):
    old: GraphTotals
    new: GraphTotals
    by: str
    warnings: list[str]
