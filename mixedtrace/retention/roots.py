"""What keeps objects alive from outside the heap."""

from typing import NamedTuple, TypedDict

from mixedtrace.trace.schema import RootKind

ROOT_KINDS = [kind.name.lower().replace("_", "-") for kind in RootKind]
# With a name, and without one.
_TEXTS = {
    "static": ("static field ", "unnamed static field"),
    "thread-static": ("thread-static field ", "unnamed thread-static field"),
    "stack": ("stack frame ", "unnamed stack frame"),
    "handle": ("", "strong handle"),
    "pinned": ("", "pinned handle"),
    "finalizer": ("", "finalizer queue (waiting for finalization)"),
    "other": ("", "root of the runtime"),
    "unreported": ("", "no reported root (a constant, or held by the runtime)"),
}


class RootDocument(TypedDict):
    kind: str
    name: str
    holds: str


class Root(NamedTuple):
    kind: str  # One of ROOT_KINDS.
    name: str  # The field or method, where that is known.
    holds: str = ""  # Otherwise the type of its objects.

    @property
    def introduction(self) -> str:
        """The words before its name, or in place of one."""
        return _TEXTS[self.kind][not self.name]

    @property
    def text(self) -> str:
        return self.introduction + self.name

    def document(self) -> RootDocument:
        return {"kind": self.kind, "name": self.name, "holds": self.holds}
