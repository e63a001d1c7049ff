"""Rules for stacks that keep growing."""

from collections.abc import Iterator, Sequence

import numpy as np

from mixedtrace.query.leak import Leak
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.findings.habits import usual_cure
from mixedtrace.reports.findings.holding import CONTENTS, held_by, holders_command
from mixedtrace.reports.holder_advice import snapshot_command

_CURES = {
    "managed": "Remove them from their holder after use, or give it a limit.",
    "native": "Free each block, or dispose its owner.",
    "mapped": "Unmap each, or dispose its view.",
}


def leaks(case: Case) -> Iterator[Finding]:
    return _findings(case, case.growth.leaks)


def unjudged(case: Case) -> Iterator[Finding]:
    return _findings(case, case.growth.unjudged)


def _findings(case: Case, rows: Sequence[Leak]) -> Iterator[Finding]:
    """One for each site that leads some rows. The runtime's memory and threads have rules of their own."""
    by_site: dict[tuple[str, int], list[Leak]] = {}
    for row in sorted(rows, key=lambda row: -row.live):
        heaviest = row.counters[[np.argmax(row.values[row.counters])]]
        if not case.has_own_rule[heaviest[0]]:
            by_site.setdefault((row.heap, int(case.view.profile.stacks.sites(heaviest)[0])), []).append(row)
    for (heap, _), parts in by_site.items():
        size = sum(part.live for part in parts)
        if heap == "mapped":  # Addresses cost nothing until they are touched.
            size = sum(int(case.view.column("resident")[part.counters].sum()) for part in parts)
        if size >= case.least_leak:
            yield _finding(case, parts, size)


def _finding(case: Case, parts: list[Leak], size: int) -> Finding:
    first, counters = parts[0], np.concatenate([part.counters for part in parts])
    heap, site = first.heap, case.blame(counters, first.values)
    holder, command = None, case.tree_command(site, heap)
    if heap == "managed" and first.released_at_exit:
        command = snapshot_command(case.trace)
    elif heap == "managed":
        holder, command = case.holder_of(counters), holders_command(case, site)

    sites = len(np.unique(case.view.profile.stacks.sites(counters[first.values[counters] > 0])))
    subject = f"Its {CONTENTS[heap]}" if sites == 1 else f"The {CONTENTS[heap]} of {sites:,} sites"
    subject += f"{held_by(holder)}," if holder else ""
    rate = figures.size(round(sum(part.rate for part in parts)))
    evidence = f"{subject} keep growing by {rate}/s{' until the exit frees them' * first.released_at_exit}."
    kind, cure = "leak", _CURES[heap]
    if first.doubt:
        kind, evidence, cure = "growth", f"{subject} grew {first.doubt.reason}.", first.doubt.advice
    if heap == "managed" and (usual := usual_cure(case, counters, first.values, holder)):
        cure = f"{cure} {usual}" if first.doubt else usual
    name = holder["name"] if holder else None
    return Finding(kind, size, evidence, cure, command, heap=heap, site=site, holder=name, counters=counters)
