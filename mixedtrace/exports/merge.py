"""Sums traces into one, each as it was at one moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from mixedtrace.arrays import Ints, zeros
from mixedtrace.exports.samples import time_shown
from mixedtrace.query import View
from mixedtrace.query.forest import Ancestry, merge
from mixedtrace.query.generations import has_generations
from mixedtrace.query.metrics import SAMPLED_COUNT_SCALE
from mixedtrace.trace import Heap
from mixedtrace.trace.schema import MEASURES, NUMBERED, REFERENCES
from mixedtrace.trace.writer import write_trace

# Equal rows of these tables become one.
_SHARED = {
    "modules": ("managed", "path", "build_id", "pdb_id", "pdb_path", "strong_name", "has_pdb"),
    "dependency_files": ("path", "text"),
    "types": ("name", "module", "boxed"),
    "frames": ("kind", "address", *REFERENCES["frames"], "token", "il_offset", "il_length"),
    "call_sites": ("site", "callee", "heap", "detail", "size_class"),
    "contexts": ("thread", "label", "process", "sample_interval"),
    "notices": ("code", "text"),
}
_SUMMED_GAUGES = ("tracer.bytes", "gc.", "lost.")
_PROPERTIES = ("executable", "host", "cpu", "runtime_version", "runtime_directory", "stacks", "native")


class Merger:
    """Takes one view at a time, so that only one trace is open."""

    def __init__(self) -> None:
        self._strings: dict[bytes, int] = defaultdict(lambda: len(self._strings), {b"": 0})
        self._shared: dict[str, dict[tuple[int, ...], int]] = {name: {} for name in _SHARED}
        self._pieces: dict[str, list[dict[str, Ints]]] = defaultdict(list)
        self._gauges: Counter[str] = Counter()
        self._properties: dict[str, set[str]] = defaultdict(set)
        self._times: list[int] = []
        self._latest_time_shown = 0
        self._nodes = self._counters = 0
        self._has_generations = True

    def add(self, view: View) -> None:
        trace = view.profile.trace
        new = self._add_definitions(view)
        counters = np.flatnonzero(view.mask)
        old = {column: trace.counters[column][counters] for column in ("node", "heap", "detail", "context")}

        nodes = Ancestry(trace.parents).of(old["node"])[1:]
        node = zeros(len(trace.parents))
        node[nodes] = self._nodes + np.arange(1, len(nodes) + 1)
        frame = new["frames"][trace.table("nodes")["frame"][nodes]]
        self._pieces["nodes"].append({"parent": node[trace.parents[nodes]], "frame": frame})
        self._pieces["counters"].append(
            {
                "node": node[old["node"]],
                "heap": old["heap"],
                "detail": _details(old["heap"], old["detail"], new),
                "context": new["contexts"][old["context"]],
                "size_class": trace.counters["size_class"][counters],
                "area": trace.counters["area"][counters],
            }
        )
        for name in MEASURES:
            count, size = (column[counters] for column in trace.measure(name, view.at.number))
            rows = np.flatnonzero(count | size)
            self._pieces[name].append(
                {"counter~": self._counters + rows + 1, "count": count[rows], "bytes": size[rows]}
            )
        census, _ = trace.latest("census", view.at.number)
        kept = {column: census[column] for column in ("generation", "count", "bytes")}
        if trace.properties.get("sample") == "1":  # Exact and sampled rows must be in one unit.
            kept["count"] = -(-kept["count"] // SAMPLED_COUNT_SCALE)
        self._pieces["census"].append({"type": new["types"][census["type"]]} | kept)
        self._has_generations &= has_generations(trace)
        self._nodes += len(nodes)
        self._counters += len(counters)
        self._times.append(view.at.time)
        self._latest_time_shown = max(self._latest_time_shown, time_shown(view) or 0)
        self._add_facts(view)

    def write(self, output: BinaryIO) -> None:
        end, count = max(self._times), len(self._times)
        for births, time in zip(self._pieces["births"], self._times, strict=True):
            births["bytes"] += births["count"] * (end // 1000 - time // 1000)  # Ages stay as they were.
        self._notice("merged", f"This is the sum of {count:,} traces, each at one moment; it has no history.")
        tables = {
            name: dict(zip(columns, _columns(self._shared[name], len(columns)), strict=True))
            for name, columns in _SHARED.items()
        }
        for name, pieces in self._pieces.items():
            tables[name] = {
                column: np.concatenate([piece[column] for piece in pieces]) for column in pieces[0]
            }

        row, parent, frame, _ = merge(*(np.append(0, tables["nodes"][c]) for c in ("parent", "frame")))
        tables["nodes"] = {"parent_distance~": (np.arange(len(parent)) - parent)[1:], "frame": frame[1:]}
        tables["counters"]["node"] = row[tables["counters"]["node"]]
        if not self._has_generations:
            del tables["counters"]["area"]

        properties = {key: " and ".join(sorted(values)) for key, values in self._properties.items()}
        properties = {
            k: v for k, v in properties.items() if k == "runtime_version" or len(self._properties[k]) == 1
        }
        properties["command"] = f"{count:,} traces"
        if self._latest_time_shown:  # Exports then date the sum by its newest part.
            properties["start_time"] = str(self._latest_time_shown - end)
        tables["properties"] = {"key": self._numbers(properties), "value": self._numbers(properties.values())}
        tables["gauges"] = {
            "name": self._numbers(self._gauges),
            "value": np.array([*self._gauges.values()], int),
        }
        tables["moments"] = {"time": np.array([end]), "name": zeros(1), "kind": self._numbers(["exit"])}
        write_trace(output, list(self._strings)[1:], tables)

    def _add_definitions(self, view: View) -> dict[str, Ints]:
        """Returns, for each table, the new number of each old row."""
        profile, trace, symbols = view.profile, view.profile.trace, view.profile.symbols
        new = {"strings": np.array([self._strings[trace.strings.raw(n)] for n in range(len(trace.strings))])}
        for name, wanted in _SHARED.items():
            table, targets = trace.table(name), REFERENCES[name]
            columns = {c: new[targets[c]][table[c]] if c in targets else table[c].copy() for c in wanted}
            if name == "frames":  # No one machine has the libraries of them all, so names are kept.
                native = np.flatnonzero(symbols.is_native)
                names = [symbols[number].name for number in symbols.of_frames(native).tolist()]
                columns["name"][native] = self._numbers("" if "+0x" in text else text for text in names)
            elif name == "call_sites":
                columns["detail"] = _details(table["heap"], table["detail"], new)
            elif name == "contexts":
                host = trace.properties.get("host")
                own_name = profile.process_name + (f" on {host}" if host else "")
                columns["process"][columns["process"] == 0] = self._strings[own_name.encode()]
            elif name == "notices":
                columns = {c: v[columns["code"] != self._strings[b"merged"]] for c, v in columns.items()}
            first = int(name in NUMBERED)  # There, row 0 means none.
            rows = zip(*(column[first:].tolist() for column in columns.values()), strict=True)
            known = self._shared[name]
            new[name] = np.array([0] + [known.setdefault(row, len(known) + 1) for row in rows])
        return new

    def _add_facts(self, view: View) -> None:
        trace = view.profile.trace
        for name, value in trace.gauges(view.at.number).items():
            if name in ("rss", "vss") or name.startswith(_SUMMED_GAUGES):
                self._gauges[name] += value
            elif name.startswith("time."):
                self._gauges[name] = max(self._gauges[name], value)
        self._gauges["paused"] |= bool(trace.gauge_series("paused").any())
        for key in _PROPERTIES:
            if key in trace.properties:
                self._properties[key].add(trace.properties[key])
        if not trace.ended:
            self._notice("unfinished", "Some of the runs ended early or were still going.")

    def _notice(self, code: str, text: str) -> None:
        self._shared["notices"].setdefault(tuple(self._numbers([code, text]).tolist()), 0)

    def _numbers(self, texts: Iterable[str]) -> Ints:
        return np.array([self._strings[text.encode()] for text in texts], np.int64)


def _columns(rows: Iterable[tuple[int, ...]], width: int) -> Ints:
    return np.array(list(rows), np.int64).reshape(-1, width).T


def _details(heap: Ints, detail: Ints, new: dict[str, Ints]) -> Ints:
    types, modules = (new[name].take(detail, mode="clip") for name in ("types", "modules"))
    return np.where(heap == Heap.MANAGED, types, modules)
