"""Rules for load contexts that do not unload, and for assemblies that pile up."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mixedtrace.arrays import Ints
from mixedtrace.reports import figures
from mixedtrace.reports.common import Blamed
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.finding import Finding
from mixedtrace.reports.holder_advice import attach_command, holder_command

if TYPE_CHECKING:
    from mixedtrace.retention.paths import PathDocument

# Each type and object of a collectible context refers to this, and the context unloads once nothing does.
ALLOCATOR = "System.Reflection.LoaderAllocator"
_DELEGATE = re.compile(r"System\.(Action|Func|EventHandler)\b")  # Others are known by their field.
_LEAST_STUCK = 3  # One or two may still be finishing their work.
_MANY_CONTEXTS = 100
_MANY_EMITTED = 200
_MANY_ASSEMBLIES = 2000


def not_unloaded(case: Case) -> Iterator[Finding]:
    count = case.gauges.get("load_contexts.unloading", 0)
    if count < _LEAST_STUCK or "managed" not in case.view.selection.heaps:
        return
    site, size = _loader(case, "collectible_assemblies")
    evidence = f"{figures.count(count)} load contexts were asked to unload and did not"
    holder, counters, cure = None, None, "Drop every reference to their objects, types and assemblies."
    if case.graph and (held := case.graph.held_without_handle(ALLOCATOR)):
        holder, cure = _holder_and_cure(held.path)
        size, counters = size + held.bytes, case.mostly(held.by_counter)
    yield Finding(
        "load-contexts",
        size,
        f"{evidence}: {holder} holds them." if holder else f"{evidence}.",
        cure,
        holder_command(case.view, ALLOCATOR),
        site=site,
        holder=holder,
        counters=counters,
    )


def _holder_and_cure(path: "PathDocument") -> tuple[str, str]:
    from mixedtrace.retention.roots import Root

    root, steps = Root(**path["root"]), path["steps"]
    holder = root.text
    if not root.name and len(steps) > 1 and steps[1]["field"]:
        holder = f"{steps[0]['type']}.{steps[1]['field']}"
    if root.name.startswith("Microsoft.CSharp."):
        return holder, "`dynamic` caches their types for good: call them through an interface."
    if any(step["field"] == "_target" or _DELEGATE.match(step["type"]) for step in steps):
        return holder, "Remove their delegates, such as event handlers, before Unload."
    return holder, "Drop that reference before Unload."


def piling_up(case: Case) -> Iterator[Finding]:
    gauges, growing = case.gauges, case.growing_parts
    if "managed" not in case.view.selection.heaps:
        return
    fixed, collectible = (gauges.get(f"assemblies.{kind}", 0) for kind in ("fixed", "collectible"))
    emitted, all_contexts = gauges.get("assemblies.emitted", 0), gauges.get("load_contexts", 0)
    contexts = all_contexts - gauges.get("load_contexts.unloading", 0)
    if contexts >= _MANY_CONTEXTS or ("load contexts" in growing and contexts * 2 > all_contexts):
        evidence = f"{figures.count(contexts)} load contexts were never asked to unload."
        measure, cure = "collectible_assemblies", "Call Unload on each after use, or reuse one."
        if collectible * 2 < contexts:
            measure = "fixed_assemblies"
            cure = "Load each assembly once, or into a collectible AssemblyLoadContext that you unload."
    elif emitted >= _MANY_EMITTED or fixed >= _MANY_ASSEMBLIES or "assemblies" in growing:
        evidence = f"{figures.count(fixed)} assemblies are loaded for good"
        evidence += f", {figures.count(emitted)} of them emitted." if emitted else "."
        measure, cure = "fixed_assemblies", "Make each serializer, proxy or script once, and reuse it."
    else:
        return
    site, size = _loader(case, measure)
    command = case.tree_command(None, "managed", "assemblies") if site else attach_command(case.trace)
    yield Finding("assemblies", size, evidence, cure, command, site=site)


def _loader(case: Case, measure: str) -> tuple[Blamed | None, int]:
    """The site that loaded the most, and the runtime's memory that it caused.

    Where no stacks tell, that is these assemblies' share of all the runtime's memory.
    """
    gauges, loaded = case.gauges, case.counts(measure)
    count = gauges.get(f"assemblies.{measure.removesuffix('_assemblies')}", 0)
    everything = gauges.get("assemblies.fixed", 0) + gauges.get("assemblies.collectible", 0)
    share = gauges.get("rss.runtime", 0) * count // max(everything, 1)
    counters, _ = next(case.sites(loaded, max(count // 4, 1)), (None, 0))
    if counters is None:
        return None, share
    return {**case.blame(counters, loaded), "what": ""}, _caused_at(case, counters) or share


def _caused_at(case: Case, of_site: Ints) -> int:
    caused, stacks = case.runtime_bytes, case.view.profile.stacks
    counters = np.flatnonzero(caused)
    return int(caused[counters[stacks.sites(counters) == stacks.sites(of_site[:1])[0]]].sum())
