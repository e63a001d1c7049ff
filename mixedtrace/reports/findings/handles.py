"""The rule for GC handles that pile up."""

from collections.abc import Iterator
from typing import NamedTuple

from mixedtrace.arrays import Ints
from mixedtrace.query.patterns import matcher
from mixedtrace.reports import figures
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import attach_command

_MANY = 100_000
_FREE = "Free each GCHandle after use."


class Kind(NamedTuple):
    watched: str  # The figure of `leaks` that includes it.
    slots: int = 1  # Of the handle table, for one handle.
    maker: str = ""  # A pattern for the library's class that makes such handles,
    cure: str = ""  # and the cure if it made them.


_KINDS = {
    "weak": Kind(
        "weak handles",
        1,
        r"^System\.WeakReference\b",
        "Each WeakReference has one: drop those whose targets are gone.",
    ),
    "dependent": Kind(
        "weak handles",
        2,
        r"\.ConditionalWeakTable\b",
        "Each entry of a ConditionalWeakTable has one: remove those that are done.",
    ),
    "strong": Kind("strong handles"),
    "pinned": Kind(
        "strong handles",
        1,
        r"^System\.(ReadOnly)?Memory<.*\.Pin$",
        "Dispose each MemoryHandle that Pin returns.",
    ),
}


def piling_up(case: Case) -> Iterator[Finding]:
    if "managed" not in case.view.selection.heaps:
        return
    counts = {kind: case.gauges.get(f"handles.{kind}", 0) for kind in _KINDS}
    slot_size = 4 if case.trace.properties.get("cpu") == "arm" else 8
    for kind, (watched, slots, *_) in _KINDS.items():
        rise = case.growing_parts.get(watched)
        grows = rise and counts[kind] * 2 > rise.last
        if not (grows or counts[kind] >= _MANY):
            continue
        made = case.counts(f"{kind}_handles")
        counters, of_site = next(case.sites(made, max(counts[kind] // 10, 1)), (None, 0))
        evidence = f"{figures.count(counts[kind])} {kind} GC handles are in use"
        evidence += f", {figures.count(round(rise.rate))} more each second." if rise and grows else "."
        if 0 < of_site < counts[kind] * 0.9:
            evidence += f" About {figures.share(of_site, counts[kind])} were made here."
        yield Finding(
            "handles",
            counts[kind] * slots * slot_size,
            evidence,
            _cure(case, kind, counters),
            case.tree_command(None, "managed", "handles") if made.any() else attach_command(case.trace),
            site=None if counters is None else case.blame(counters, made),
        )


def _cure(case: Case, kind: str, of_site: Ints | None) -> str:
    """One stack through the class is enough, as the JIT may have inlined it in the site's others."""
    pattern, cure = _KINDS[kind].maker, _KINDS[kind].cure
    if of_site is None:
        return cure if kind == "dependent" else f"{_FREE} {cure}".strip()
    if pattern and case.view.profile.stacks.matching(of_site, matcher([pattern])).any():
        return cure
    return "Dispose each DependentHandle." if kind == "dependent" else _FREE
