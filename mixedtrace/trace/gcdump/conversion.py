"""Turns a `.gcdump` file into the trace that `mixedtrace snapshot` would have written."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixedtrace.arrays import Ints, Mask, sum_by, zeros
from mixedtrace.trace.gcdump.parsing import Dump
from mixedtrace.trace.schema import RootKind
from mixedtrace.trace.writer import write_trace

_MOST_OBJECTS = 10_000_000  # dotnet-gcdump drops the rest without a word.
_LEAST_MISSING = 10_000  # Every dump lacks some string literals.
_MOSTLY = 0.8
_SPACING = 8  # Between the addresses that objects are given.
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
_Columns = dict[str, NDArray[np.integer[Any]]]


class _Root(NamedTuple):
    kind: RootKind
    name: str
    objects: Ints


def convert(dump: Dump, name: str, output: BinaryIO) -> None:
    """`name` stands for the process if the dump names none."""
    strings: dict[str, int] = defaultdict(lambda: len(strings), {"": 0})

    def numbers(texts: Iterable[str]) -> Ints:
        return np.array([strings[text.replace("\0", "")] for text in texts], np.int64)

    is_label = np.array([t.name.startswith("[") and t.name.endswith("]") for t in dump.types])
    is_missing = np.array([t.name == "UNDEFINED" for t in dump.types])[dump.type]
    is_group = is_label[dump.type] & (dump.size == 0)
    is_group[dump.root] = True
    is_object = ~is_group & ~is_missing
    first = np.cumsum(dump.degree, dtype=np.int64) - dump.degree

    found = _without_wrong_classes(dump, list(_roots(dump, first, is_group)))
    targets = np.concatenate([zeros(0), *(targets for _, _, targets in found)])
    counts = [len(targets) for _, _, targets in found]
    kinds = np.repeat(np.array([kind for kind, _, _ in found], np.int64), counts)
    roots = {
        "target": targets * _SPACING,
        "kind": kinds,
        "field": np.repeat(numbers(n for _, n, _ in found), counts),
    }
    _unlink_static_arrays(dump, first, targets, kinds)

    modules = {
        path: number for number, path in enumerate(dict.fromkeys(("", *(t.module for t in dump.types))))
    }
    kind = dump.type[is_object]
    count, size = (
        np.bincount(kind, minlength=len(dump.types)),
        sum_by(kind.astype(np.int64), dump.size[is_object].astype(np.int64), len(dump.types)),
    )
    present = np.flatnonzero(count)
    totals: _Columns = {
        "counter": np.arange(1, len(present) + 1),
        "count": count[present],
        "bytes": size[present],
    }
    references = dump.child[np.repeat(is_object, dump.degree)]
    properties = {"command": name, **dump.properties, "snapshot": "1", "heap_graph": "1", "source": "gcdump"}
    notices = dict(_notices(dump, int(np.count_nonzero(is_missing))))
    tables: dict[str, _Columns] = {
        "properties": {"key": numbers(properties), "value": numbers(properties.values())},
        "notices": {"code": numbers(notices), "text": numbers(notices.values())},
        "modules": {
            "managed": np.ones(len(modules) - 1, np.int64),
            "path": numbers(map(_path, list(modules)[1:])),
        },
        "types": {
            "name": numbers(_type_name(t.name) for t in dump.types),
            "module": np.array([modules[t.module] for t in dump.types]),
        },
        "contexts": {"thread": zeros(1)},
        "counters": {"detail": present + 1, "context": np.ones_like(present)},
        "allocated": totals,
        "confirmed": totals,
        "graphs": {
            "objects": np.array([len(kind)]),
            "references": np.array([len(references)]),
            "waiting_for_finalizer": np.array([np.count_nonzero(kinds == RootKind.FINALIZER)]),
        },
        "graph_objects": {
            "address": np.flatnonzero(is_object) * _SPACING,
            "type": kind + 1,
            "size": dump.size[is_object],
            "references": dump.degree[is_object],
        },
        "graph_references": {"target": references * np.int64(_SPACING)},
        "graph_roots": {column: values[kinds != RootKind.UNREPORTED] for column, values in roots.items()},
        "moments": {"time": zeros(1), "kind": numbers(["snapshot"])},
    }
    write_trace(
        output,
        [text.encode(errors="replace") for text in strings][1:],
        {n: {c: v.astype(np.int64) for c, v in t.items()} for n, t in tables.items()},
    )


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


def _path(module: str) -> str:
    return module.replace("\\", "/")
