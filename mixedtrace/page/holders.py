"""The documents of `why` and the dominator tree, as tables for the page."""

from collections.abc import Iterator

from mixedtrace.arrays import largest
from mixedtrace.errors import MixedtraceError
from mixedtrace.page.data import Detail, Row, Section, Table
from mixedtrace.page.sections import row, table
from mixedtrace.query import Profile, View
from mixedtrace.query.graphs import find_graph, graph_moments
from mixedtrace.reports import figures
from mixedtrace.reports.common import scope_text
from mixedtrace.reports.why import HeapGraph
from mixedtrace.reports.why_document import Overview
from mixedtrace.reports.why_paths import field_lead, root_text, step_remark, type_text
from mixedtrace.retention.holders import HolderDocument
from mixedtrace.retention.paths import PathDocument
from mixedtrace.retention.stand_in import with_dominators_as_stacks

_MOST_HOLDERS = 15
_MOST_TYPES = 15
_MOST_PATHS = 3
_MOST_DOMINATORS = 3000
_OPEN_SHARE, _OPEN_DEPTH = 0.2, 20  # Of the rows of the dominator tree that start open.
_MOST_VISITS = 20_000_000  # Objects times types whose paths are sought, as each is a pass over the graph.
_TYPE_ROOM = 100
_WHOLE = 10_000  # Room in which no name is shortened.


def holders_section(view: View, dominators: Profile | None) -> Section | None:
    """None without a heap graph. `dominators` is the trace's dominator tree, if that is at hand."""
    if not graph_moments(view.profile.trace):
        return None
    section: Section = {"id": "holders", "title": "Holders", "remark": "", "paragraphs": [], "tables": []}
    view = view.select(heap="managed", metric="live", since=None if view.is_change else view.selection.since)
    try:
        graph = HeapGraph(view)
        found = graph.overview(max(_MOST_HOLDERS, _MOST_TYPES))
        tables = [_holders(found), _types(graph, found), _awaits(found)]
        del graph  # The dominator tree has its own copy.
        tables.insert(
            1, _dominator_tree(dominators or with_dominators_as_stacks(view.profile, find_graph(view)))
        )
    except MixedtraceError as error:  # A lack of memory must not take the rest of the page away.
        reason = str(error).replace(str(view.profile.trace.path), view.profile.trace.path.name)
        return {**section, "paragraphs": [f"The holders are unknown: {reason}."]}
    amounts = f"{figures.count(found['count'])} objects, {figures.size(found['bytes'])}"
    return {**section, "remark": f"{amounts}, {scope_text(found)}", "tables": tables}


def _holders(found: Overview) -> Table:
    return table(
        "Fields and roots",
        "no byte is counted twice; open a row for its root path",
        "Holder:name, Retained:bytes, Share:share",
        (
            row(
                _holder_text(holder),
                holder["retained"],
                holder["retained"] / max(found["bytes"], 1),
                details=[*_path(holder["path"]), *_contents(holder)],
            )
            for holder in found["holders"][:_MOST_HOLDERS]
        ),
    )


def _holder_text(holder: HolderDocument) -> str:
    many = f" × {figures.count(holder['count'])}" if holder["count"] > 1 else ""
    return f"{holder['name']} → {holder['type']}{many}"


def _contents(holder: HolderDocument) -> Iterator[Detail]:
    for part in holder["contents"]:
        yield Detail(
            f"holds {figures.size(part['bytes'])} in {figures.count(part['count'])} ", part["name"], "type"
        )


def _path(path: PathDocument, remark: str = "") -> Iterator[Detail]:
    if path["first_allocated_by"] and not path["root"]["name"]:
        remark = f"to an object made by {path['first_allocated_by']} {remark}"
    yield Detail("", root_text(path["root"], _WHOLE, with_type=False), "root", remark)
    for step in path["steps"]:
        repeats = f"× {figures.count(step['repeats'])}" if step["repeats"] > 1 else ""
        yield Detail(
            "    " + field_lead(step["field"], _WHOLE),
            type_text(step["type"], _TYPE_ROOM),
            "type",
            repeats + step_remark(step),
        )


def _types(graph: HeapGraph, found: Overview) -> Table:
    explained = max(_MOST_VISITS // max(found["heap"]["count"], 1), 1)
    rows = []
    for position, kind in enumerate(found["types"][:_MOST_TYPES]):
        paths = graph.explain(f"[{kind['name']}]", _MOST_PATHS)["paths"] if position < explained else []
        details = [
            detail
            for path in paths
            for detail in _path(
                path, f"to {figures.count(path['count'])} of them, {figures.size(path['bytes'])}"
            )
        ]
        rows.append(row(kind["name"], kind["retained"], kind["bytes"], kind["count"], details=details))
    remark = "with what only they keep alive; open a row for its root paths"
    return table("Types", remark, "Type:name, Retained:bytes, Own size:bytes, Objects:count", rows)


def _awaits(found: Overview) -> Table:
    return table(
        "Suspended async methods",
        "open a row for who awaits it, and its root path",
        "Method:name, Chains:count, Retained:bytes",
        (
            row(
                chain["methods"][0]["name"],
                chain["count"],
                chain["retained"],
                details=[
                    *(Detail("awaited by ", method["name"], "library") for method in chain["methods"][1:]),
                    *_path(chain["path"]),
                ],
            )
            for chain in found["awaits"]["chains"]
        ),
    )


def _dominator_tree(profile: Profile) -> Table:
    """The largest rows, each after its parent."""
    objects, sizes = profile.trace.measure("allocated", len(profile.moments) - 1)
    tree = profile.select().tree(values=sizes)
    counts = tree.accumulate(tree.own_of(objects))
    kept = largest(tree.total, _MOST_DOMINATORS + 1)[1:].tolist()  # No row ranks above its parent.
    position = {number: place for place, number in enumerate(kept)}
    rows: list[Row] = []
    for number in kept:
        retained = tree.total.item(number)
        rows.append(row(tree[number].name, retained, retained / tree.total.item(0), counts.item(number)))
        rows[-1]["isOpen"] = (
            retained >= tree.total.item(0) * _OPEN_SHARE and tree.depth.item(number) <= _OPEN_DEPTH
        )
        if parent := tree.parent.item(number):
            rows[-1]["parent"] = position[parent]
    remark = "of the whole heap: all root paths to a row pass through the rows above it"
    if len(tree) > len(kept) + 1:
        remark += f"; its {len(kept):,} largest rows"
    return table(
        "Dominator tree", remark, "Field or [type]:name, Retained:bytes, Share:share, Objects:count", rows
    )
