"""Rules for the time that GCs take, each with the code that causes it."""

from collections.abc import Iterator

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.query import gc_causes
from mixedtrace.query.gcs import Gcs
from mixedtrace.query.generations import has_generations
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import MB, Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.habits import cure_for_large_objects
from mixedtrace.reports.gc import Culprit, culprits

_MOST_SITES = 2
_LEAST_FULL_GCS = 4
_LEAST_PROMOTED = 20 * MB
_LEAST_PAUSE = 0.02  # Seconds.
# Of the run. A background GC works far longer than it pauses, so large objects matter sooner.
_LEAST_SHARE, _LEAST_SHARE_FOR_LARGE = 0.01, 0.001


def large_objects(case: Case) -> Iterator[Finding]:
    for row, counters, sizes in _costly(case, gc_causes.large_objects, _LEAST_SHARE_FOR_LARGE):
        if row["gcs"] >= _LEAST_FULL_GCS:
            evidence = (
                f"Its {figures.size(row['bytes'])} of large or pinned objects caused "
                f"{figures.count(round(row['gcs']))} gen2 GCs."
            )
            yield _finding(
                case, "large-objects", row, evidence, cure_for_large_objects(case, counters, sizes)
            )


def promotion(case: Case) -> Iterator[Finding]:
    for row, *_ in _costly(case, gc_causes.promotion, _LEAST_SHARE):
        if row["bytes"] >= _LEAST_PROMOTED:
            evidence = f"GCs promoted {figures.size(row['bytes'])} of its objects, which then died."
            yield _finding(case, "promotion", row, evidence, "Reuse these objects, or drop them sooner.")


def induced(case: Case) -> Iterator[Finding]:
    for row, *_ in _costly(case, gc_causes.induced, _LEAST_SHARE):
        if row["gcs"] >= _LEAST_FULL_GCS:
            evidence = f"It asked for {figures.count(round(row['gcs']))} GCs."
            yield _finding(
                case, "induced", row, evidence, "Leave it to the runtime to decide when to collect."
            )


def _costly(case: Case, charge: gc_causes.Charger, share: float) -> list[tuple[Culprit, Ints, Ints]]:
    """Each site with its counters, and the bytes that every counter is charged for."""
    if "managed" not in case.view.selection.heaps or not has_generations(case.trace):
        return []
    gcs = Gcs(case.view)
    least = max(_LEAST_PAUSE, gcs.microseconds / 1e6 * share)
    if gcs.pause / 1e6 < least:
        return []
    charges = charge(case.view, gcs)
    # Describing a site reads its PDB, so first find out cheaply whether any can have so much.
    if not case.view.profile.stacks.in_large_classes(
        np.ceil(charges.pause).astype(np.int64), least * 1e6
    ).any():
        return []
    found = culprits(case.view, charges, _MOST_SITES)
    return [(row, counters, charges.bytes) for row, counters in found if row["pause"] >= least]


def _finding(case: Case, kind: str, row: Culprit, evidence: str, cure: str) -> Finding:
    return Finding(kind, 0, evidence, cure, case.process_command("gc"), site=row, pause=row["pause"])
