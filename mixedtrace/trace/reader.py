"""A trace's tables, moments, gauges and measures. Each table is decoded when it is first asked for."""

import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, distinct, zeros
from mixedtrace.trace.blocks import BlockFile, Progress, TableIndex, TraceError
from mixedtrace.trace.decoding import Decoder
from mixedtrace.trace.inlining import Inlining
from mixedtrace.trace.opening import open_trace
from mixedtrace.trace.schema import NUMBERED, REFERENCES, FrameKind, Heap
from mixedtrace.trace.strings import Strings, printable
from mixedtrace.trace.table import Table

# Limits on what is held whole, far above real use: a small file can inflate a thousandfold.
MAX_TABLE_VALUES = 1 << 27
MAX_STRING_BYTES = 1 << 28
MAX_STRINGS = 1 << 25
MAX_MOMENTS = 1 << 21
CACHED_MEASURES = 16
_CACHED_COUNTERS = 5_000_000  # In all cached measures together, so a very large trace keeps fewer.


class Batch(NamedTuple):
    rows: Table
    moment: Ints  # For each row, the number of the moment that closes it.


class Measure(NamedTuple):
    """A value for each counter."""

    blocks: Ints
    bytes: Ints


class Moment(NamedTuple):
    number: int  # Moment 0, of kind "start", is not in the file: nothing has happened yet.
    time: int  # Microseconds since the start.
    kind: str
    name: str
    is_stop: bool = False  # The snapshot that a request to stop the program caused.

    @property
    def is_shutdown(self) -> bool:
        """A detach ends a trace too, but the program runs on."""
        return self.kind == "exit" and self.name != "detach"


class Trace:
    """A trace as it was when opened. Open it again to see more of one that is still being written."""

    physical = False  # Whether stacks are the threads' own, and not await chains. Set it before any use.

    def __init__(
        self, path: str | os.PathLike[str], progress: Progress | None = None, descriptor: int | None = None
    ) -> None:
        """Given a `descriptor`, it reads that and closes it, and `path` is only a name."""
        self.path = Path(path)
        self._progress: Progress = progress or (lambda *_: None)
        self._file = BlockFile(
            self.path, open_trace(self.path) if descriptor is None else descriptor, self._progress
        )
        self._decoder = Decoder(self._file)
        self._stored_tables: dict[str, Table] = {}
        self._measures: dict[tuple[str, int], Measure] = {}
        self._last_gauges: tuple[int, dict[str, int]] = (0, {})  # Reports ask for one moment many times.
        self.strings = self._read_strings()
        self.moments = [Moment(0, 0, "start", "")]
        self._moment_offsets = [0]
        self._read_moments()
        self._closers = np.array(self._moment_offsets)

    @property
    def ended(self) -> bool:
        """False if the process was killed or is still running, or the file was cut."""
        if self.properties.get("snapshot") == "1":
            return len(self.moments) > 1
        return self.moments[-1].kind == "exec" or any(m.kind == "exit" for m in reversed(self.moments))

    @property
    def cut(self) -> bool:
        return self._file.cut

    @property
    def write_error(self) -> int:
        """The `errno` value that stopped the recorder from writing, or 0."""
        return self._file.write_error

    def corrupt(self, reason: str) -> TraceError:
        return self._file.corrupt(reason)

    def digest(self, moment: int) -> bytes:
        """A hash of all that the file holds up to a moment."""
        return self._file.digest(self._moment_offsets[moment])

    def table(self, name: str) -> Table:
        """A whole table, empty if the file has none. A numbered table starts with a row of zeros.

        `frames` and `nodes` include the inlined methods, and references to nodes are numbered to match.
        """
        return self._with_inlined[name] if name in ("frames", "nodes") else self._stored(name)

    def batches(self, name: str, first: int = 1, last: int | None = None) -> Iterator[Batch]:
        """Streams the rows that the moments `first` to `last` close, holding few at a time."""
        offsets = self._index(name).offsets
        start = bisect_left(offsets, self._moment_offsets[max(first, 1) - 1])
        stop = bisect_left(offsets, self._moment_offsets[-1 if last is None else last] + 1)
        for table, block_offsets, rows in self._decode(name, start, stop):
            self._check_references(name, table)
            for column, target in REFERENCES.get(name, {}).items():
                if target == "nodes" and self._inlining:
                    table.columns[column] = self._inlining.innermost_node[table[column]]
            yield Batch(table, np.repeat(np.searchsorted(self._closers, block_offsets), rows))

    def latest(self, name: str, moment: int) -> tuple[Table, int]:
        """For a table that each moment replaces: its rows as of `moment`, and the moment that wrote them."""
        offsets = self._index(name).offsets
        blocks = bisect_left(offsets, self._moment_offsets[moment])
        written = bisect_left(self._moment_offsets, offsets[blocks - 1]) if blocks else 0
        return self._join(name, self.batches(name, written, written)), written

    def measure(self, name: str, moment: int) -> Measure:
        """A measure's value at a moment, as stored. Do not change the arrays."""
        if (name, moment) not in self._measures:
            # Goes forwards or backwards from the nearest moment whose value is known.
            known = [0, *(number for measure, number in self._measures if measure == name)]
            start = min(known, key=lambda number: abs(number - moment))
            at_start = self._measures.get((name, start)) or [zeros(len(self.counters))] * 2
            sums = Measure(*(column.copy() for column in at_start))
            change = np.add.at if start < moment else np.subtract.at
            for rows, _ in self.batches(name, min(start, moment) + 1, max(start, moment)):
                change(sums.blocks, rows["counter"], rows["count"])
                change(sums.bytes, rows["counter"], rows["bytes"])
            if len(self._measures) >= min(CACHED_MEASURES, max(_CACHED_COUNTERS // len(self.counters), 4)):
                del self._measures[next(iter(self._measures))]
            self._measures[name, moment] = sums
        return self._measures[name, moment]

    def gauges(self, moment: int) -> dict[str, int]:
        """Every gauge that has been set by that moment."""
        if self._last_gauges[0] == moment:
            return dict(self._last_gauges[1])
        values: dict[str, int] = {}
        for rows, _ in self.batches("gauges", last=moment):
            names, from_end = np.unique(rows["name"][::-1], return_index=True)
            for position in np.argsort(-from_end):
                values[self.strings[names[position]]] = int(rows["value"][-1 - from_end[position]])
        self._last_gauges = moment, values
        return dict(values)

    def gauge_series(self, name: str) -> Ints:
        """A gauge's value at each moment."""
        values, set_at = zeros(len(self.moments)), zeros(len(self.moments))
        numbers = self._gauge_names.get(name, [])
        for rows, moment in self.batches("gauges") if numbers else ():
            wanted = (rows["name"][:, None] == numbers).any(axis=1)
            values[moment[wanted]] = rows["value"][wanted]
            set_at[moment[wanted]] = moment[wanted]
        return values[np.maximum.accumulate(set_at)]

    @cached_property
    def _gauge_names(self) -> dict[str, list[int]]:
        """The numbers of their strings, which would take far longer to find among all strings."""
        is_name = np.zeros(len(self.strings), np.bool_)
        for rows, _ in self.batches("gauges"):
            is_name[rows["name"]] = True
        names: dict[str, list[int]] = {}
        for number in np.flatnonzero(is_name).tolist():
            names.setdefault(self.strings[number], []).append(number)
        return names

    @cached_property
    def properties(self) -> dict[str, str]:
        return {key: printable(value) for key, value in self._raw_properties.items()}

    @cached_property
    def command(self) -> list[str]:
        words = self._raw_properties.get("command")
        return [printable(word) for word in words.split(b"\x1f")] if words else []

    @cached_property
    def notices(self) -> list[tuple[str, str]]:
        """Each notice's code and text, once."""
        pairs = self._string_pairs("notices", "code", "text")
        return list(dict.fromkeys((code, printable(text)) for code, text in pairs))

    @cached_property
    def parents(self) -> Ints:
        """Each node's caller, which has a lower number. Node 0 is its own."""
        return self._across_awaits(self._parents_in(self.table("nodes")))

    @cached_property
    def counters(self) -> Table:
        counters = self.table("counters")
        heap, detail = counters["heap"], counters["detail"]
        limit = np.where(heap == Heap.MANAGED, len(self.table("types")), len(self.table("modules")))
        if ((heap < 0) | (heap > max(Heap)) | (detail < 0) | (detail >= limit)).any():
            raise self.corrupt("a counter refers to a heap, type or module that does not exist")
        return counters

    @cached_property
    def _raw_properties(self) -> dict[str, bytes]:
        return dict(self._string_pairs("properties", "key", "value"))

    def _across_awaits(self, stored: Ints) -> Ints:
        joints, resumers = (self.table("resumptions")[column] for column in ("node", "resumer"))
        if (resumers >= joints).any():
            raise self.corrupt("what resumed a method does not precede it")
        callers = np.arange(len(stored))
        callers[joints] = resumers if self.physical else stored[joints]
        if not len(joints):
            return stored
        return callers[stored] if self.physical else self._without_task_makers(callers[stored])

    def _without_task_makers(self, parents: Ints) -> Ints:
        """The recorder leaves Task.Run and the like out of a chain, but cannot see where they are inlined."""
        if not self._inlining:
            return parents
        frames, frame = self.table("frames"), self.table("nodes")["frame"]
        paths = [self.strings[path] for path in self.table("modules")["path"]]
        in_core = np.array([path.endswith("System.Private.CoreLib.dll") for path in paths])[frames["module"]]
        owners = distinct(frames["owner"][in_core], len(self.strings)).tolist()
        of_tasks = [owner for owner in owners if self.strings[owner].startswith("System.Threading.Tasks.")]
        is_kept = ~(self._inlining.is_inlined() & in_core[frame])
        kept = np.maximum.accumulate(np.arange(len(frame)) * is_kept)[parents]
        calls_user = (frames["kind"] == FrameKind.MANAGED)[frame] & ~in_core[frame]
        makes_task = np.isin(frames["owner"], of_tasks)[frame[np.minimum(kept + 1, parents)]]
        return np.where(calls_user & makes_task, kept, parents)

    @cached_property
    def _inlining(self) -> Inlining | None:
        if not len(self._stored("inlined")):
            return None
        try:
            inlined, frames, nodes = map(self._stored, ("inlined", "frames", "nodes"))
            inlining = Inlining(inlined, frames, nodes["frame"], self._parents_in(nodes))
        except ValueError as error:
            raise self.corrupt(str(error)) from None
        if 2 * inlining.innermost_node[-1] > MAX_TABLE_VALUES:
            raise self._too_large("nodes")
        return inlining

    @cached_property
    def _with_inlined(self) -> dict[str, Table]:
        frames, nodes = self._stored("frames"), self._stored("nodes")
        if self._inlining:
            frames, nodes = self._inlining.frames(), self._inlining.nodes()
            del self._stored_tables["nodes"]
        return {"frames": frames, "nodes": nodes}

    def _stored(self, name: str) -> Table:
        if name not in self._stored_tables:
            self._stored_tables[name] = self._join(name, self.batches(name), padding=int(name in NUMBERED))
        return self._stored_tables[name]

    def _parents_in(self, nodes: Table) -> Ints:
        distance = nodes["parent_distance"]
        parents = np.arange(len(distance)) - distance
        if (distance[1:] < 1).any() or (parents < 0).any():
            raise self.corrupt("a node's caller does not precede it")
        return parents

    def _string_pairs(self, name: str, first: str, second: str) -> Iterator[tuple[str, bytes]]:
        """These rows need no moment to close them, but the strings of the last ones may be cut off."""
        offsets = self._index(name).offsets
        closed = self.table(name)
        unclosed = self._decode(name, bisect_left(offsets, self._moment_offsets[-1]), len(offsets))
        for table in (closed, *(table for table, _, _ in unclosed)):
            for key, value in zip(table[first].tolist(), table[second].tolist(), strict=True):
                if 0 <= key < len(self.strings) and 0 <= value < len(self.strings):
                    yield self.strings[key], self.strings.raw(value)

    def _index(self, name: str) -> TableIndex:
        return self._file.tables.get(name) or TableIndex()

    def _too_large(self, name: str) -> TraceError:
        return TraceError(f"{self.path} is corrupt or too large: its table of {name} is past the limit")

    def _read_strings(self) -> Strings:
        payloads, size, count = [], 0, 0
        for offset in self._index("strings").offsets:
            payloads.append(self._file.payload(offset))
            size += len(payloads[-1])
            count += payloads[-1].count(0)
            if size > MAX_STRING_BYTES or count > MAX_STRINGS:
                raise self._too_large("strings")
        return Strings(b"".join(payloads))

    def _read_moments(self) -> None:
        for table, offsets, rows in self._decode("moments", 0, len(self._index("moments").offsets)):
            if len(self.moments) + len(table) > MAX_MOMENTS:
                raise self._too_large("moments")
            self._check_references("moments", table)
            self._moment_offsets += np.repeat(offsets, rows).tolist()
            for time, kind, name in zip(*(table[c].tolist() for c in ("time", "kind", "name")), strict=True):
                self._add_moment(time, self.strings[kind], self.strings[name])

    def _add_moment(self, time: int, kind: str, name: str) -> None:
        # Version 1 had no kind for a stop, and wrote it as a snapshot with that name.
        is_stop = kind == "stop" or (self._file.version == 1 and (kind, name) == ("snapshot", "stop"))
        if is_stop:
            kind, name = "snapshot", "stop"
        self.moments.append(Moment(len(self.moments), max(time, self.moments[-1].time), kind, name, is_stop))

    def _decode(self, name: str, start: int, stop: int) -> Iterator[tuple[Table, Ints, Ints]]:
        """Decodes a range of a table's blocks. Gives each batch with its blocks' offsets and row counts."""
        index = self._index(name)
        done = start
        try:
            for columns, rows in self._decoder.batches(index, start, stop):
                yield Table(columns, int(rows.sum())), np.array(index.offsets[done : done + len(rows)]), rows
                done += len(rows)
                self._progress(f"Reading {name}", done - start, stop - start)
        except ValueError as error:
            raise self.corrupt(f"in its table of {name}, {error}") from None

    def _join(self, name: str, batches: Iterator[Batch], padding: int = 0) -> Table:
        parts = {column.removesuffix("~"): [zeros(padding)] for column in self._index(name).columns}
        rows = padding
        for table, _ in batches:
            rows += len(table)
            if rows * len(parts) > MAX_TABLE_VALUES:
                raise self._too_large(name)
            for column, pieces in parts.items():
                pieces.append(table[column])
        return Table({column: np.concatenate(pieces) for column, pieces in parts.items()}, rows)

    def _check_references(self, name: str, table: Table) -> None:
        for column, target in REFERENCES.get(name, {}).items():
            if len(table) and column in table.columns:
                limit = len(self.strings if target == "strings" else self._stored(target))
                if table[column].min() < 0 or table[column].max() >= limit:
                    raise self.corrupt(f"{name}.{column} refers to a missing row of {target}")
