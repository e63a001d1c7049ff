"""Compares what was recorded with the runtime's own figures, which owe nothing to the recorder's counting."""

from dataclasses import dataclass
from typing import TypedDict

from mixedtrace.trace import Moment, Trace
from mixedtrace.units import size

_EXACT_SHARE = 0.005
_LEAST_TOLERANCE = 1 << 16  # The runtime allocates a few objects before it reports any.
_SAMPLE_INTERVAL = 100 << 10  # Fixed by the runtime.
# A 95% margin would accuse one healthy trace in twenty. This accuses fewer than one in 10,000.
_STANDARD_ERRORS = 4


class ComparisonDocument(TypedDict):
    runtime: int
    recorded: int
    tolerance: int
    agrees: bool


class AuditDocument(TypedDict):
    heap_size: int
    unseen: int
    live: ComparisonDocument
    allocated: ComparisonDocument


@dataclass(frozen=True)
class Comparison:
    """One total of the managed heap, in bytes, from both sources at the same instant."""

    runtime: int
    recorded: int
    excused: int  # The most that can be missing for a known reason, such as a pause.
    is_sampled: bool
    undercount: int = 0  # The most by which the runtime's own figure can be too low.

    @property
    def missed(self) -> int:
        """Negative if too much was recorded."""
        return self.runtime - self.recorded

    @property
    def tolerance(self) -> int:
        allowed = max(self.runtime * _EXACT_SHARE, _LEAST_TOLERANCE)
        if self.is_sampled:
            standard_error = (max(self.runtime, 0) * _SAMPLE_INTERVAL) ** 0.5
            # A count of only a few samples strays further than a normal distribution would.
            allowed += _STANDARD_ERRORS * (standard_error + _SAMPLE_INTERVAL)
        return int(allowed)

    @property
    def is_beyond_tolerance(self) -> bool:
        return not -self.tolerance - self.undercount <= self.missed <= self.tolerance + self.excused

    def sentence(self, opening: str, what: str) -> str:
        return (
            f"{opening} {size(self.runtime)} of {what} objects, but {size(self.recorded)} were recorded:"
            f" {size(abs(self.missed))} {'are in no report' if self.missed > 0 else 'too many'}."
        )

    def document(self) -> ComparisonDocument:
        return {
            "runtime": self.runtime,
            "recorded": self.recorded,
            "tolerance": self.tolerance,
            "agrees": not self.is_beyond_tolerance,
        }


@dataclass(frozen=True)
class Audit:
    """The whole process, whatever the selectors, as of the latest blocking GC before a moment."""

    live: Comparison  # The objects that the GC left.
    allocated: Comparison  # Over the stretches between GCs for which the runtime has a figure.
    heap_size: int  # The objects that the GC left, and the gaps between them.
    skipped_since: int  # Allocated after that GC, during a pause.
    is_attached: bool

    @property
    def unseen(self) -> int:
        """Bytes of objects that are on the heap and in no report, for any reason."""
        is_real = self.is_attached or self.live.missed > self.live.tolerance
        return (max(self.live.missed, 0) if is_real else 0) + self.skipped_since

    @property
    def is_beyond_tolerance(self) -> bool:
        """Whether the trace is wrong. What a pause or a late attach leaves out does not make it so."""
        return self.live.is_beyond_tolerance or self.allocated.is_beyond_tolerance

    def faults(self) -> list[str]:
        """A sentence for each total that is beyond its tolerance, unless the other one says it all."""
        found = []
        if self.live.is_beyond_tolerance:
            found.append(self.live.sentence("The runtime counts", "live"))
        is_told = found and abs(self.allocated.missed) <= abs(self.live.missed) + self.allocated.tolerance
        if self.allocated.is_beyond_tolerance and not is_told:
            found.append(self.allocated.sentence("Where it can tell, the runtime counts", "allocated"))
        return found

    def warnings(self) -> list[str]:
        found = self.faults()
        if self.unseen > self.live.tolerance and not self.live.is_beyond_tolerance:
            when = "before the attach" if self.is_attached else "while recording was off"
            found.append(f"{size(self.unseen)} of objects were allocated {when}, so no stack has them.")
        return found

    def document(self) -> AuditDocument:
        return {
            "heap_size": self.heap_size,
            "unseen": self.unseen,
            "live": self.live.document(),
            "allocated": self.allocated.document(),
        }


def audit_at(trace: Trace, moment: Moment) -> Audit | None:
    """None before the first blocking GC, without .NET, and in merged and version 1 traces."""
    gauges = trace.gauges(moment.number)
    if not gauges.get("heap.objects"):
        return None
    is_sampled, is_attached = (trace.properties.get(name) == "1" for name in ("sample", "attached"))
    live_excused = gauges["heap.objects"] if is_attached else gauges.get("audit.skipped", 0)
    # On 32-bit ARM, the runtime can count the filler before an aligned survivor twice among its gaps.
    gaps = gauges.get("heap.size", 0) - gauges["heap.objects"]
    undercount = gaps // 2 if trace.properties.get("cpu") == "arm" else 0
    undercount = max(undercount, gauges.get("heap.survivors", 0) - gauges["heap.objects"])
    return Audit(
        live=Comparison(
            gauges["heap.objects"], gauges.get("audit.live", 0), live_excused, is_sampled, undercount
        ),
        allocated=Comparison(
            gauges.get("heap.allocated", 0),
            gauges.get("audit.allocated", 0),
            gauges.get("heap.filler", 0),
            is_sampled,
        ),
        heap_size=gauges.get("heap.size", 0),
        skipped_since=gauges.get("audit.skipped_since", 0),
        is_attached=is_attached,
    )
