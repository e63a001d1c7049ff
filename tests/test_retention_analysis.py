"""Paths and dominators against their definitions, on graphs written from docs/format.md."""

import random

import pytest

import mixedtrace
from mixedtrace.reports import why
from tests.trace_builder import TraceBuilder

COLUMNS = {
    "graphs": "objects references",
    "graph_objects": "address~ type size references",
    "graph_references": "target~ offset",
    "graph_roots": "target kind field",
}
STATIC, FINALIZER = 1, 6


def write_graph(folder, types, edges, roots, extra_references=0):
    """Object N has the size N + 1. `roots` maps objects to kinds."""
    builder = TraceBuilder(columns=COLUMNS, heap_graph=1)
    builder.row("graphs", objects=len(types), references=sum(map(len, edges)) + extra_references)
    for number, (name, targets) in enumerate(zip(types, edges, strict=True)):
        type = builder.define("types", name=name)
        builder.row(
            "graph_objects", address=-64 * number, type=type, size=number + 1, references=len(targets)
        )
        for target in targets:
            builder.row("graph_references", target=-64 * target)
    for target, kind in roots.items():
        builder.row("graph_roots", target=-64 * target, kind=kind, field=builder.string(f"root{target}"))
    builder.moment(1, "exit")
    return builder.save(folder)


def explain(path, pattern):
    return why.build(mixedtrace.load(path).select(), pattern, 1000)


def distances(edges, roots, without=None):
    found = {root: 1 for root in roots if root != without}
    queue = list(found)
    for node in queue:
        for target in edges[node]:
            if target not in found and target != without:
                found[target] = found[node] + 1
                queue.append(target)
    return found


@pytest.mark.parametrize("seed", range(60))
def test_retained_sizes_and_paths_follow_their_definitions(tmp_path, seed):
    chance = random.Random(seed)
    count = chance.randint(1, 40)
    roots = dict.fromkeys([0, chance.randrange(count)], STATIC)
    edges = [[] for _ in range(count)]
    for node in range(1, count):
        edges[chance.randrange(max(node - 4, 0), node)].append(node)
    for _ in range(chance.choice([1, count // 4, count])):
        chance.choice(edges).append(chance.randrange(count))
    freed = [set(range(count)) - set(distances(edges, roots, node)) for node in range(count)]

    types = [chance.choice("ABC") for _ in range(count)]
    path = write_graph(tmp_path, types, edges, roots)
    for row in explain(path, None)["types"]:
        lost = set().union(*(freed[node] for node in range(count) if types[node] == row["name"]))
        document = explain(path, row["name"])
        assert row["retained"] == document["retained"] == sum(node + 1 for node in lost)
        assert sum(kept["count"] for kept in document["keeps"]) == len(lost)
        assert sum(group["count"] for group in document["paths"]) == types.count(row["name"])

    path = write_graph(tmp_path, [f"T{node}" for node in range(count)], edges, roots)
    found = {int(group["steps"][-1]["type"][1:]): group for group in explain(path, "^T")["paths"]}
    assert {node: len(group["steps"]) for node, group in found.items()} == distances(edges, roots)


def test_the_finalizer_queue_explains_only_what_nothing_else_does(tmp_path):
    path = write_graph(tmp_path, "ABCDE", [[1], [2], [], [2, 4], []], {0: STATIC, 3: FINALIZER})
    assert [explain(path, name)["paths"][0]["root"]["kind"] for name in "CE"] == ["static", "finalizer"]


def test_what_two_roots_hold_is_counted_apart(tmp_path):
    document = explain(write_graph(tmp_path, "ABCD", [[2], [2], [3], []], {0: STATIC, 1: STATIC}), None)
    assert [(row["name"], row["retained"]) for row in document["roots"]] == [("root1", 2), ("root0", 1)]
    assert document["held_by_several_roots"] == 3 + 4


def test_objects_without_a_root_are_kept_in_sight(tmp_path):
    path = write_graph(tmp_path, "ABCDE", [[1], [], [3], [2, 4], []], {})
    assert {explain(path, name)["paths"][0]["root"]["kind"] for name in "ABCDE"} == {"unreported"}


def test_a_chain_of_alternating_types_is_folded(tmp_path):
    path = write_graph(tmp_path, "AB" * 50 + "C", [*([n + 1] for n in range(100)), []], {0: STATIC})
    [group] = explain(path, "A")["paths"]
    assert [(step["type"], step["repeats"], step["through"]) for step in group["steps"]] == [("A", 50, ["B"])]
    assert sum(step["repeats"] > 1 for step in explain(path, "C")["paths"][0]["steps"]) == 1


def test_a_graph_that_does_not_add_up_is_refused(tmp_path):
    with pytest.raises(mixedtrace.MixedtraceError, match="do not add up"):
        explain(write_graph(tmp_path, "AB", [[1], []], {0: STATIC}, extra_references=1), "A")


def test_only_why_reads_a_graphs_blocks(tmp_path):
    path = write_graph(tmp_path, "A" * 200, [[] for _ in range(200)], {0: STATIC})
    data = bytearray(path.read_bytes())
    data[data.index(b"\x7f" * 100)] ^= 1  # Among the addresses.
    path.write_bytes(data)
    assert mixedtrace.load(path).select().total == 0
    with pytest.raises(mixedtrace.MixedtraceError, match="corrupt"):
        explain(path, "A")
