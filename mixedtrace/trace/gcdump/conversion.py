"""Turns a `.gcdump` file into the trace that `mixedtrace snapshot` would have written."""

import re
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from mixedtrace.arrays import Ints, Mask, sum_by, zeros
from mixedtrace.trace.gcdump.parsing import Dump
from mixedtrace.trace.schema import RootKind
from mixedtrace.trace.writer import Columns, write_trace

_MOST_OBJECTS = 10_000_000  # dotnet-gcdump drops the rest without a word.
_LEAST_MISSING = 10_000  # Every dump lacks some string literals.
_MOSTLY = 0.8
_SIZE_CLASS = re.compile(r" \((?:Bytes > |NoPtrs|Ptrs)[^()]*\)$")
_STATIC = re.compile(r"\[(?:thread ?)?static var (.*)\]", re.IGNORECASE)
_FRAME = re.compile(r"\[local var (.*)\]")
# The first of these words in a root's name, or else in its group's, gives its kind.
_KINDS = {
    "thread": RootKind.THREAD_STATIC,
    "static": RootKind.STATIC,
    "local": RootKind.STACK,
    "finalizer": RootKind.FINALIZER,
    "pinn": RootKind.PINNED,
    "strong": RootKind.HANDLE,
    "not reachable": RootKind.UNREPORTED,
}


class _Root(NamedTuple):
    kind: RootKind
    name: str
    objects: Ints


class _Strings(dict[str, int]):
    def numbers(self, texts: Iterable[str]) -> Ints:
        """Adds those that are new."""
        cleaned = (text.replace("\0", "") for text in texts)
        return np.array([self.setdefault(text, len(self) + 1) if text else 0 for text in cleaned], np.int64)


def convert(dump: Dump, name: str, output: BinaryIO) -> None:
    """`name` stands for the process if the dump names none."""
    is_label = np.array([t.name.startswith("[") and t.name.endswith("]") for t in dump.types])
    is_missing = np.array([t.name == "UNDEFINED" for t in dump.types])[dump.type]
    is_group = is_label[dump.type] & (dump.size == 0)
    is_group[dump.root] = True
    is_object = ~is_group & ~is_missing

    strings = _Strings()
    properties = {"command": name, **dump.properties, "snapshot": "1", "heap_graph": "1", "source": "gcdump"}
    notices = dict(_notices(dump, int(np.count_nonzero(is_missing))))
    tables: dict[str, Columns] = {
        "properties": {"key": strings.numbers(properties), "value": strings.numbers(properties.values())},
        "notices": {"code": strings.numbers(notices), "text": strings.numbers(notices.values())},
        **_type_tables(dump, is_object, strings),
        **_graph_tables(dump, is_object, is_group, strings),
        "moments": {"time": zeros(1), "kind": strings.numbers(["snapshot"])},
    }
    write_trace(output, [text.encode(errors="replace") for text in strings], tables)


def _type_tables(dump: Dump, is_object: Mask, strings: _Strings) -> dict[str, Columns]:
    """The types, each with a counter of its objects."""
    paths = [t.module.replace("\\", "/") for t in dump.types]
    modules = {path: number for number, path in enumerate(dict.fromkeys(filter(None, paths)), 1)}
    kind = dump.type[is_object].astype(np.int64)
    count = np.bincount(kind, minlength=len(paths))
    size = sum_by(kind, dump.size[is_object].astype(np.int64), len(paths))
    present = np.flatnonzero(count)
    totals = {"counter": np.arange(1, len(present) + 1), "count": count[present], "bytes": size[present]}
    return {
        "modules": {"managed": np.ones(len(modules), np.int64), "path": strings.numbers(modules)},
        "types": {
            "name": strings.numbers(_type_name(t.name) for t in dump.types),
            "module": np.array([modules.get(path, 0) for path in paths]),
        },
        "contexts": {"thread": zeros(1)},
        "counters": {"detail": present + 1, "context": np.ones_like(present)},
        "allocated": totals,
        "confirmed": totals,
    }


def _graph_tables(dump: Dump, is_object: Mask, is_group: Mask, strings: _Strings) -> dict[str, Columns]:
    """An object's address is the number of its node."""
    first = np.cumsum(dump.degree, dtype=np.int64) - dump.degree
    roots = _without_wrong_classes(dump, list(_roots(dump, first, is_group)))
    counts = [len(root.objects) for root in roots]
    targets = np.concatenate([zeros(0), *(root.objects for root in roots)])
    kinds = np.repeat(np.array([root.kind for root in roots], np.int64), counts)
    names = np.repeat(strings.numbers(root.name for root in roots), counts)
    _unlink_static_arrays(dump, first, targets, kinds)
    references = dump.child[np.repeat(is_object, dump.degree)]
    is_reported = kinds != RootKind.UNREPORTED
    return {
        "graphs": {
            "objects": np.array([np.count_nonzero(is_object)]),
            "references": np.array([len(references)]),
            "waiting_for_finalizer": np.array([np.count_nonzero(kinds == RootKind.FINALIZER)]),
        },
        "graph_objects*": {
            "address": np.flatnonzero(is_object).astype(np.int32),
            "type": dump.type[is_object] + 1,
            "size": dump.size[is_object],
            "references": dump.degree[is_object],
        },
        "graph_references*": {"target": references},
        "graph_roots": {
            "target": targets[is_reported],
            "kind": kinds[is_reported],
            "field": names[is_reported],
        },
    }


def _roots(dump: Dump, first: Ints, is_group: Mask) -> Iterator[_Root]:
    """The nodes in the tree of roots that have objects as children."""
    waiting, seen = [(dump.root, RootKind.OTHER)], {dump.root}
    for node, inherited in waiting:
        label = dump.types[dump.type[node]].name
        named = _STATIC.fullmatch(label) or _FRAME.fullmatch(label)
        words = (label[: named.start(1)] if named else label).lower()
        kind = next((kind for word, kind in _KINDS.items() if word in words), inherited)
        kind = inherited if inherited == RootKind.THREAD_STATIC else kind
        children = dump.child[first[node] :][: dump.degree[node]].astype(np.int64)
        groups = [
            child for child in dict.fromkeys(children[is_group[children]].tolist()) if child not in seen
        ]
        seen.update(groups)
        waiting += [(group, kind) for group in groups]
        if (objects := children[~is_group[children]]).size:
            yield _Root(kind, _type_name(named[1]) if named else "", objects)


def _without_wrong_classes(dump: Dump, roots: list[_Root]) -> list[_Root]:
    """Unlike PerfView, dotnet-gcdump puts the type of a static field's value where its class belongs."""
    held = (_type_name(dump.types[dump.type[root.objects[0]]].name) for root in roots)
    bare = [
        root._replace(name=root.name.removeprefix(f"{name}.")) for root, name in zip(roots, held, strict=True)
    ]
    changed = sum(new.name != old.name for new, old in zip(bare, roots, strict=True))
    return bare if changed > _MOSTLY * sum(bool(root.name) for root in roots) else roots


def _unlink_static_arrays(dump: Dump, first: Ints, targets: Ints, kinds: Ints) -> None:
    """The runtime keeps static fields in arrays behind handles, which would seem to be second roots."""
    is_static = np.zeros(len(dump.type), np.bool_)
    is_static[targets[np.isin(kinds, (RootKind.STATIC, RootKind.THREAD_STATIC))]] = True
    is_array = np.array([_type_name(t.name) == "System.Object[]" for t in dump.types])
    handled = targets[np.isin(kinds, (RootKind.HANDLE, RootKind.PINNED))]
    for array in handled[is_array[dump.type[handled]]].tolist():
        elements = dump.child[first[array] :][: dump.degree[array]]
        elements[is_static[elements]] = array


def _notices(dump: Dump, missing: int) -> Iterator[tuple[str, str]]:
    cure = "`mixedtrace snapshot PID` records every object."
    if dump.sampling > 1:
        yield (
            "gcdump-sampled",
            f"This dump has only one object in {dump.sampling:,.1f}, and figures are not scaled up. {cure}",
        )
    elif missing >= _LEAST_MISSING or len(dump.type) - missing >= _MOST_OBJECTS:
        cause = "dotnet-gcdump stops at ten million objects, and can lose events"
        yield "gcdump-incomplete", f"This dump is incomplete, so holders can be missing: {cause}. {cure}"


def _type_name(name: str) -> str:
    """As traces spell it, as far as the dump tells: it has no outer type for a nested one."""
    name = re.sub(r"<(,+)>", r"[\1]", _SIZE_CLASS.sub("", name)).replace("+", ".")
    return re.sub(r",(?=[^ ,\]])", ", ", re.sub(r"\[\](?=\w)", "<>", name))
