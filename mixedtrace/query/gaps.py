"""Says why a view may lack memory that the program used. A gate must not pass such a view."""

from collections.abc import Iterator

from mixedtrace.query.audit import audit_at
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.query.view import View
from mixedtrace.selection import bytes_metric

_UNMANAGED = {"native", "mapped"}
# What each loss can falsify: a heap, or what a selector picks. One that is not listed can falsify anything.
_LOSSES = {
    "blocks_past_memory_cap": _UNMANAGED,
    "calls_in_signal_handlers": _UNMANAGED,
    "imports_not_redirected": _UNMANAGED,
    "frees_not_seen": {"native"},
    "objects_past_memory_cap": {"managed"},
    "unreadable_samples": {"managed"},
    "collections_not_followed": {"managed"},
    "stacks_past_memory_cap": {"focus", "thread", "label"},
    "calls_past_memory_cap": {"focus"},
    "names_of_unloaded_code": {"focus"},
    "labels_past_limit": {"label"},
    "names_past_limit": {"thread"},
    "heap_graphs": set(),
}
_LOSSES_OF_FREES = ("frees_not_seen", "collections_not_followed")
_NOTICES = {
    "no-profiler": {"managed"},
    "old-runtime": {"managed"},
    "profiler-refused": {"managed"},
    "no-interposer": _UNMANAGED,
}
_EARLY_ENDS = ("unfinished", "main-thread-ended", "namespace", "forked-child")


def unrecorded(view: View) -> Iterator[str]:
    """What the recorder missed, as far as it bears on the view's heaps, metric and selectors."""
    trace, selection = view.profile.trace, view.selection
    used = {*selection.heaps, *(name for name in ("focus", "thread", "label") if getattr(selection, name))}
    yield from (text or code for code, text in trace.notices if used & _NOTICES.get(code, set()))
    is_live = bytes_metric(selection.metric) in ("live", "confirmed")
    if is_heap_snapshot(trace) and not (is_live and used == {"managed"}):
        yield "A snapshot has only live objects, without stacks. Give --heap managed and a budget for those."
    for gauge, count in trace.gauges(view.at.number).items():
        kind, _, loss = gauge.partition(".")
        is_harmless = loss in _LOSSES_OF_FREES and _counts_allocations(view)
        if kind == "lost" and count and used & _LOSSES.get(loss, used) and not is_harmless:
            yield f"The recorder lost {loss.replace('_', ' ')}: {count:,}."
    audit = audit_at(trace, view.at) if "managed" in used else None
    # Garbage that was missed leaves the live figures right.
    if audit and (audit.live.is_beyond_tolerance if is_live else audit.is_beyond_tolerance):
        yield from audit.faults()
    # To pause is to choose which allocations count, but what they left is still in memory.
    first = (view.since or view.reset or trace.moments[0]).number
    if not _counts_allocations(view) and trace.gauge_series("paused")[first : view.at.number + 1].any():
        yield "What was allocated during a pause was not seen. Give --since a moment after the pause."


def before_attach(view: View) -> Iterator[str]:
    is_attached = view.profile.trace.properties.get("attached") == "1"
    if is_attached and not (view.since or view.reset or _counts_allocations(view)):
        yield "What was allocated before the attach was not seen. Give --since start to judge only the rest."


def without_runtime(view: View) -> Iterator[str]:
    """The wrong process may have been traced, such as the script that should have started the program."""
    trace = view.profile.trace
    objects = trace.measure("allocated", view.at.number).blocks[view.in_heap("managed")]
    has_runtime = "runtime_version" in trace.properties or objects.any()
    is_explained = any("managed" in _NOTICES.get(code, ()) for code, _ in trace.notices)
    if "managed" in view.selection.heaps and not has_runtime and not is_explained:
        yield "No .NET runtime loaded the profiler. For a program without .NET, give --heap native."


def early_end(view: View) -> Iterator[str]:
    """A run that crashed early uses little memory, which must not pass for success."""
    trace, wanted = view.profile.trace, view.selection.at
    reaches_end = view.at == trace.moments[-1] and not (wanted and view.at.kind in ("snapshot", "reset"))
    if wanted == "end" or (wanted is not None and not reaches_end):
        return
    reasons = [text or code for code, text in trace.notices if code in _EARLY_ENDS]
    if not trace.ended and not view.at.is_stop:
        reasons.append("The run ended early or is still going.")
    yield from (f"{reason} Give --at end to accept that." for reason in reasons)


def _counts_allocations(view: View) -> bool:
    return bytes_metric(view.selection.metric) == "allocated"
