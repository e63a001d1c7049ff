"""One line that says where most of RSS is, and what to do about that."""

from typing import NamedTuple, TypedDict

import numpy as np

from mixedtrace.query import View
from mixedtrace.query.graphs import graph_moments, is_heap_snapshot
from mixedtrace.query.resident import Gap, Split
from mixedtrace.reports import figures
from mixedtrace.reports.common import quoted_path
from mixedtrace.reports.holder_advice import holder_command
from mixedtrace.reports.screen import Screen
from mixedtrace.trace import Trace


class Verdict(TypedDict):
    part: str  # The part of RSS that matters most.
    bytes: int
    text: str
    next: str


class Finding(NamedTuple):
    phrase: str
    step: str  # {trace} stands for the file, and {holders} for the command that finds holders.
    weight: float = 1  # How much a byte of it counts towards the verdict.


_FINDINGS = {
    "gc_live": Finding("live objects", "see which objects pile up: mixedtrace leaks {trace} --heap managed"),
    "gc_unseen": Finding("objects that were not seen", ""),  # The step depends on the reason.
    # Every process has its young generation's budget here, which does not grow with time.
    "gc_held": Finding(
        "free space that the GC keeps",
        "free space is no leak: cap it with DOTNET_GCgen0size, DOTNET_GCConserveMemory"
        " or DOTNET_GCHeapHardLimit",
        0.5,
    ),
    "malloc_live": Finding(
        "live native blocks", "see which blocks pile up: mixedtrace leaks {trace} --heap native"
    ),
    "malloc_unseen": Finding("native blocks that were not seen", ""),
    "malloc_held": Finding(
        "freed but kept by malloc",
        "freed memory is no leak: call malloc_trim(0), or set MALLOC_ARENA_MAX=2"
        " and MALLOC_TRIM_THRESHOLD_=131072",
    ),
    "runtime": Finding(
        "the runtime's code and types", "see what makes the runtime grow: mixedtrace rss {trace}"
    ),
    "stacks": Finding("thread stacks", "look for threads that never end, or that go very deep"),
    # Mostly shared with other processes, and the kernel can take them back.
    "files": Finding("libraries and mapped files", "see which files: mixedtrace rss {trace}", 0.25),
    "other_mapped": Finding(
        "mapped directly", "see who mapped it: mixedtrace top {trace} --heap mapped --metric resident"
    ),
    "unexplained": Finding("of no known owner", "see its addresses: mixedtrace rss {trace} --by mapping"),
}
_GARBAGE = Finding(
    "objects that may be garbage", "take a snapshot, whose full collection tells which are live"
)
_TO_SEE_THEM = {
    Gap.ATTACHED: "they are older than the attach: to see who allocates them, start it with mixedtrace run",
    Gap.PAUSED: "to see who allocates them, record without the pause",
    Gap.MEMORY_CAP: "to see who allocates them, raise --max-memory, or use --sample",
    Gap.NOT_LOADED: "find out why they were not recorded: mixedtrace doctor",
    Gap.UNKNOWN: "see what holds them: record with --heap-graph, and run mixedtrace why",
}
_TO_SEE_HOLDERS = "see what holds them: {holders}"
_TO_SAMPLE_BLOCKS = "a snapshot has no native stacks; see who allocates more of them: mixedtrace attach PID"
_MAY_BE_UNSEEN = {"gc": "free space or unseen objects", "malloc": "free space or unseen native blocks"}
_TO_TELL = "take a snapshot, which tells the two apart"
_OTHER_ALLOCATOR = "freed memory is no leak: see the allocator's settings for purging or releasing free pages"
_SECOND_SHARE = 0.1
_SHORTEST_FOR_LEAKS = 2_000_000
_HIGHER_BEFORE = 1.5


def build(view: View, split: Split) -> Verdict:
    trace = view.profile.trace
    sizes = {name: size for name, size in split.parts.items() if name in _FINDINGS}
    findings = _findings(trace, split)
    # What the runtime has from malloc is no more the application's than its code is.
    by_runtime = view.in_heap("native") & view.profile.stacks.by_runtime(np.arange(len(view.mask)))
    whole = view.profile.select(at=f"moment:{split.moment.number}")
    for_runtime = min(int(whole.values[by_runtime].sum()), sizes["malloc_live"])
    sizes["malloc_live"] -= for_runtime
    sizes["runtime"] += for_runtime

    first, second = sorted(sizes, key=lambda name: -sizes[name] * findings[name].weight)[:2]
    named = [first] + [second] * (sizes[second] >= split.rss * _SECOND_SHARE and second != "files")
    text = f"RSS {figures.size(split.rss)}"
    usage, limit = (split.gauges.get(f"cgroup.{name}", 0) for name in ("usage", "limit"))
    if 0 < limit < usage * 2:
        text += f" (its cgroup is at {figures.share(usage, limit)} of {figures.size(limit)})"
    if split.moment != view.at:
        text += f" at {figures.duration(split.moment.time / 1e6)}"
    text += ": " + ", ".join(f"{figures.share(sizes[n], split.rss)} is {findings[n].phrase}" for n in named)
    earlier = trace.gauge_series("rss")[: split.moment.number + 1]
    if earlier.max() > split.rss * _HIGHER_BEFORE:
        when = figures.duration(trace.moments[earlier.argmax()].time / 1e6)
        text += f". It was {figures.size(int(earlier.max()))} at {when}"
    step = findings[first].step.format(trace=quoted_path(str(trace.path)), holders=holder_command(view))
    return {"part": first, "bytes": sizes[first], "text": f"{text}.", "next": step}


def _findings(trace: Trace, split: Split) -> dict[str, Finding]:
    findings = dict(_FINDINGS)
    if split.moment.time < _SHORTEST_FOR_LEAKS:
        for name, option in (("gc_live", "managed"), ("malloc_live", "native")):
            step = f"see who holds them: mixedtrace top {{trace}} --heap {option}"
            findings[name] = findings[name]._replace(step=step)
    if split.unconfirmed * 2 > split.parts["gc_live"]:
        findings["gc_live"] = _GARBAGE
    if trace.properties.get("allocator") != "glibc":
        findings["malloc_held"] = findings["malloc_held"]._replace(step=_OTHER_ALLOCATOR)
    has_own_figure = {"gc": split.audit is not None, "malloc": "malloc.in_use" in split.gauges}
    for name, heap in split.heaps.items():
        unseen, held = f"{name}_unseen", f"{name}_held"
        if heap.gap:
            phrase = findings[unseen].phrase if has_own_figure[name] else _MAY_BE_UNSEEN[name]
            findings[unseen] = Finding(phrase, _TO_SEE_THEM[heap.gap])
        if not heap.is_held_free:
            findings[held] = findings[held]._replace(phrase=_MAY_BE_UNSEEN[name], step=_TO_TELL)
    if is_heap_snapshot(trace):
        findings["gc_live"] = findings["gc_live"]._replace(step=_TO_SEE_HOLDERS)
        findings["malloc_unseen"] = Finding("native blocks", _TO_SAMPLE_BLOCKS)
    elif split.heaps["gc"].gap == Gap.ATTACHED:
        step = f"they are older than the attach; {_TO_SEE_HOLDERS}"
        findings["gc_unseen"] = findings["gc_unseen"]._replace(step=step)
    elif split.heaps["gc"].gap and graph_moments(trace):
        findings["gc_unseen"] = findings["gc_unseen"]._replace(step=_TO_SEE_HOLDERS)
    return findings


def show(verdict: Verdict, screen: Screen) -> None:
    screen.paragraph(verdict["text"], "bold")
    screen.paragraph(verdict["next"], indent="→ ")
