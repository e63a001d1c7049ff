"""What a rule yields."""

from dataclasses import KW_ONLY, dataclass
from typing import TypedDict

from mixedtrace.arrays import Ints
from mixedtrace.reports.common import Blamed


class FindingDocument(TypedDict):
    kind: str
    bytes: int
    pause: float
    heap: str | None
    site: Blamed | None
    holder: str | None
    evidence: str
    cure: str
    command: str


@dataclass(frozen=True)
class Finding:
    kind: str
    size: int  # Bytes.
    evidence: str  # Whole sentences, like the cure.
    cure: str
    command: str  # It goes one step deeper.
    _: KW_ONLY
    heap: str | None = None
    site: Blamed | None = None  # The user's line.
    holder: str | None = None  # The field or root that keeps the objects alive.
    counters: Ints | None = None  # Those whose live memory it explains, if they can be of several sites.
    pause: float = 0  # Seconds, for a finding that is about time.
    is_urgent: bool = False  # It can end the process, so it comes first whatever its size.
    is_benign: bool = False  # It does no harm, so it comes last whatever its size.

    def document(self) -> FindingDocument:
        return {
            "kind": self.kind,
            "bytes": self.size,
            "pause": self.pause,
            "heap": self.heap,
            "site": self.site,
            "holder": self.holder,
            "evidence": self.evidence,
            "cure": self.cure,
            "command": self.command,
        }
