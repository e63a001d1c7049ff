"""An open trace with its symbols: what `mixedtrace.load` returns."""

import dataclasses
import errno
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mixedtrace.query.audit import audit_at
from mixedtrace.query.cut_stacks import cut_stack_warnings
from mixedtrace.query.moments import default_moment
from mixedtrace.query.patterns import choose, matcher
from mixedtrace.query.stacks import Stacks
from mixedtrace.query.tabular import Tabular
from mixedtrace.query.view import View
from mixedtrace.selection import Selection
from mixedtrace.symbols import Symbols
from mixedtrace.symbols.search import Search, file_name, sysroot_beside
from mixedtrace.trace import FrameKind, Moment, Progress, Trace

_PATTERNS = ("thread", "label", "focus", "ignore")


class Profile(Tabular):
    is_up_to_date = False  # Its process is running, and has just collected and written all that it has.

    def __init__(
        self,
        path: str | os.PathLike[str] | Trace,
        progress: Progress | None = None,
        search: Search | None = None,
        mine: Sequence[str] = (),
    ) -> None:
        self.trace = path if isinstance(path, Trace) else Trace(path, progress)
        self.mine = (mine,) if isinstance(mine, str) else tuple(mine)
        self.search = search or Search()
        if not self.search.sysroot and os.path.isdir(beside := sysroot_beside(self.trace.path)):  # noqa: PTH112
            self.search = dataclasses.replace(self.search, sysroot=beside)

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.trace, self.search, self._my_files() if self.mine else ())

    def _my_files(self) -> set[str]:
        """The modules that `mine` picks. An assembly's name is whole with or without `.dll`."""
        files = {file_name(self.trace.strings[path]) for path in self.trace.table("modules")["path"]}
        patterns = [f"{pattern}.dll" if f"{pattern}.dll" in files else pattern for pattern in self.mine]
        if not self.trace.ended:  # The assembly may yet be loaded.
            patterns = [pattern for pattern in patterns if any(map(matcher([pattern]), files))]
        return choose("assembly or library", patterns, files)

    @cached_property
    def stacks(self) -> Stacks:
        return Stacks(self.trace, self.symbols)

    @property
    def moments(self) -> Sequence[Moment]:
        return self.trace.moments

    @property
    def process_name(self) -> str:
        """Such as `App.dll (1234)`."""
        words = [word.rpartition("/")[2] for word in self.trace.command] or ["process"]
        assemblies = [word for word in words if word.endswith(".dll")] if words[0] == "dotnet" else []
        pid = self.trace.properties.get("pid")
        return (assemblies or words)[0] + (f" ({pid})" if pid else "")

    def select(self, selection: Selection | None = None, **selectors: Any) -> View:
        """Takes the fields of Selection, as in `select(heap="native", metric="peak", focus="Shop.Cart")`."""
        selection = replace(selection or Selection(), **selectors)
        single: dict[str, Any] = {
            name: (pattern,) for name in _PATTERNS if isinstance(pattern := getattr(selection, name), str)
        }
        return View(self, replace(selection, **single))

    def context_names(self, column: str) -> list[str]:
        """Each context's `thread`, `label` or `process`."""
        return [self.trace.strings[number] for number in self.trace.table("contexts")[column].tolist()]

    def warnings(self) -> list[str]:
        """What the user must know to trust the figures. Ask after naming frames, to hear of lost files."""
        trace = self.trace
        found = [text or code for code, text in trace.notices]
        if not trace.ended and (trace.write_error or not self.is_up_to_date):
            cause = "The file was cut short" if trace.cut else "The run ended early or is still going"
            if trace.write_error == errno.EFBIG:
                cause = "The file reached its size cap"
            elif trace.write_error:
                cause = f"Writing the file failed ({os.strerror(trace.write_error & 0xFFFF)})"
            found.append(f"{cause}: the trace stops at {trace.moments[-1].time / 1e6:.2f} s.")
            if "runtime_version" in trace.properties:
                found[-1] += " Objects allocated since the last full GC are unconfirmed."
        gauges = trace.gauges(len(trace.moments) - 1)
        if lost := [
            f"{n[5:].replace('_', ' ')}: {v:,}" for n, v in gauges.items() if n.startswith("lost.") and v
        ]:
            found.append(f"Not everything was recorded. Lost {'; '.join(lost)}.")
        if self._overflowed():
            found.append("The recorder reached its memory cap; stacks first seen later are under <overflow>.")
        if trace.gauge_series("paused").any():
            found.append("Recording was paused for part of the run; what was allocated then is not counted.")
        moment = default_moment(trace)
        if audit := audit_at(trace, moment):
            found += audit.warnings()
        found += cut_stack_warnings(trace, moment)
        unusable = [f"{path} {reason}" for path, reason in self.symbols.unusable.items()]
        for lack, reasons in (
            ("Some native frames have no names", unusable),
            ("Some frames have no source lines", self.symbols.sources.problems),
        ):
            if reasons:
                more = f", and {len(reasons) - 3} more" if len(reasons) > 3 else ""
                found.append(f"{lack}: {'; '.join(reasons[:3])}{more}.")
        return found

    def _overflowed(self) -> bool:
        trace, frames = self.trace, self.trace.table("frames")
        marker = (frames["kind"] == FrameKind.MARKER) & np.isin(
            frames["name"], trace.strings.numbers("overflow")
        )
        counters = marker[trace.table("nodes")["frame"][trace.counters["node"]]]
        return bool(
            counters.any() and trace.measure("allocated", len(trace.moments) - 1).blocks[counters].any()
        )


def load(
    path: str | os.PathLike[str],
    sysroot: str | os.PathLike[str] | None = None,
    symbols: Sequence[str | os.PathLike[str]] = (),
    mine: Sequence[str] = (),
    physical: bool = False,
) -> Profile:
    """Opens a trace, also one that is still being written. Raises MixedtraceError if it cannot be read."""
    search = Search(Path(sysroot) if sysroot else None, tuple(map(Path, symbols)))
    profile = Profile(path, search=search, mine=mine)
    profile.trace.physical = physical
    return profile
