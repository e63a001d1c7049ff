"""Paths and dominators against their definitions, on graphs written from docs/format.md."""

import random

import pytest

import mixedtrace
from mixedtrace.reports.why import HeapGraph
from mixedtrace.retention import analysis, cache
from tests.graph_reference import distances
from tests.trace_builder import TraceBuilder

COLUMNS = {
    "graphs": "objects references",
    "graph_objects": "address~ type size references",
    "graph_references": "target~ offset",
    "graph_roots": "target kind field",
    "graph_hashes": "object~ hash",
}
STATIC, FINALIZER = 1, 6


def write_graph(folder, types, edges, roots, extra_references=0, hashes=(), size=None):
    """Object N has the size N + 1, unless all have one `size`. `roots` maps objects to kinds."""
    builder = TraceBuilder(columns=COLUMNS, heap_graph=1)
    builder.row("graphs", objects=len(types), references=sum(map(len, edges)) + extra_references)
    for number, (name, targets) in enumerate(zip(types, edges, strict=True)):
        type = builder.define("types", name=name)
        builder.row(
            "graph_objects", address=-64 * number, type=type, size=size or number + 1, references=len(targets)
        )
        for target in targets:
            builder.row("graph_references", target=-64 * target)
    for target, kind in roots.items():
        builder.row("graph_roots", target=-64 * target, kind=kind, field=builder.string(f"root{target}"))
    for number in hashes:
        builder.row("graph_hashes", object=number, hash=hashes[number])
    builder.moment(1, "exit")
    return builder.save(folder)


def explain(path, pattern):
    graph = HeapGraph(mixedtrace.load(path).select())
    return graph.explain(pattern, 1000) if pattern else graph.overview(1000)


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


@pytest.mark.parametrize("seed", range(20))
def test_holders_share_out_the_heap_by_closest_owner(tmp_path, seed):
    chance = random.Random(seed)
    parents = [chance.randrange(max(node - 6, 0), node) for node in range(1, 60)]
    owners = {0, *chance.sample(range(60), 8)}
    types = [f"Owner{node}" if node in owners else "System.Object" for node in range(60)]
    edges = [[child for child, parent in enumerate(parents, 1) if parent == node] for node in range(60)]
    retained, expected = list(range(1, 61)), {"static field root0": 1}
    for node in reversed(range(1, 60)):
        retained[parents[node - 1]] += retained[node]
    for node in range(1, 60):
        owner = parents[node - 1]
        while owner not in owners or retained[owner] <= retained[0] / 100:
            owner = parents[owner - 1]
        expected[types[owner]] = expected.get(types[owner], 0) + node + 1
    found = dict.fromkeys(expected, 0)
    for row in explain(write_graph(tmp_path, types, edges, {0: STATIC}), None)["holders"]:
        found[row["name"]] += row["retained"]
    assert found == expected


def test_trees_are_cached_privately_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "LEAST_OBJECTS", 1)
    path = write_graph(tmp_path, "ABC", [[1], [2], []], {0: STATIC})
    first = explain(path, "B")
    cache.finish_storing()
    [stored] = (tmp_path / "mixedtrace-graphs").iterdir()
    assert stored.stat().st_mode & 0o777 == 0o600
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "read_graph", None)
        assert explain(path, "B") == first

    for damaged in (b"", stored.read_bytes()[:-9], stored.read_bytes().replace(b"\2\0\0\0", b"\1\0\0\0")):
        cache.finish_storing()
        stored.write_bytes(damaged)
        assert explain(path, "B") == first

    monkeypatch.setattr(cache, "MOST_BYTES", stored.stat().st_size)
    assert explain(write_graph(tmp_path, "ABC", [[1, 2], [], []], {0: STATIC}), "B")["retained"] == 2
    cache.finish_storing()
    assert [other != stored for other in stored.parent.iterdir()] == [True]


def test_duplicates_are_charged_to_the_field_outside_the_collection(tmp_path):
    types = ["Row", "System.String[]", *["System.String"] * 4, "System.Byte[]"]
    edges = [[1, 5, 6], [2, 3, 4], [], [], [], [], []]
    path = write_graph(tmp_path, types, edges, {0: STATIC}, hashes={2: 7, 3: 7, 4: 8, 5: 9, 6: 7}, size=10)
    document = HeapGraph(mixedtrace.load(path).select()).duplicates()
    assert (document["compared"], document["copies"], document["wasted"]) == (5, 1, 10)
    assert document["fields"] == [
        {"name": "Row", "type": "System.String", "count": 4, "values": 3, "bytes": 40, "wasted": 10}
    ]
