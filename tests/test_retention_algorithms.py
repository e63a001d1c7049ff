"""The array algorithms against plain ones, on seeded graphs of the shapes that heaps have."""

import random
import threading
from itertools import pairwise

import numpy as np
import pytest

from mixedtrace.retention import chains, dominators, parallel, pieces, search
from mixedtrace.retention.addresses import Addresses
from mixedtrace.retention.digraph import from_edges
from mixedtrace.retention.preorder import lay_out, rearranged
from tests import graph_reference

ROOTS = 3  # Vertices 1 to 3, under vertex 0.


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that small graphs cross every boundary that large ones do."""
    monkeypatch.setattr(pieces, "PIECE", 64)
    monkeypatch.setattr(pieces, "_RUN", 2)
    monkeypatch.setattr(chains, "_WALKERS", 8)
    monkeypatch.setattr(chains, "_LONGEST_WALK", 128)
    monkeypatch.setattr(search, "_WHOLE_LEVELS", 2)
    monkeypatch.setattr(search, "_WORTH_ARRAYS", 4)
    monkeypatch.setattr(dominators, "_SPREADING_STEPS", 2)


def numbers(values):
    return np.array(values, np.int32)


def random_graph(seed):
    """Lists, rings, arrays and webs that hang from each other, and some stray references."""
    chance = random.Random(seed)
    edges, count = [], 1 + ROOTS
    for _ in range(chance.randint(1, 7)):
        part = list(range(count, count + chance.randint(1, 50)))
        chance.shuffle(part)
        edges.append((chance.randrange(1, count), part[0], 0))
        count += len(part)
        shape = chance.choice(["list", "doubly linked", "ring", "array", "indexed list", "web"])
        links = list(zip(part, part[1:] + part[: shape == "ring"], strict=False))
        if shape != "array":
            edges += [(a, b, 8) for a, b in links]
        if shape in ("doubly linked", "ring", "indexed list"):
            edges += [(b, a, 16) for a, b in links]
        if shape in ("array", "indexed list"):
            edges += [(part[0], b, 0) for b in part]
        if shape == "web":
            edges += [(a, chance.choice(part), 16) for a in part]
    for _ in range(chance.choice([0, 1, 3, count // 5])):
        edges.append((chance.randrange(1, count), chance.randrange(1 + ROOTS, count), 24))
    return count, edges


def distances(count, edges, starts, without=None):
    targets = [[] for _ in range(count)]
    for source, target, _ in edges:
        targets[source].append(target)
    return graph_reference.distances(targets, starts, without)


def find_paths(count, edges, tiers):
    source, target, _ = map(numbers, zip(*edges, strict=True))
    graph, order = from_edges(count, source, target)
    parent, via = search.shortest_paths(graph, [numbers(tier) for tier in tiers], last_resort=ROOTS)
    has_edge = via >= 0
    assert (source[order[via[has_edge]]] == parent[has_edge]).all()
    assert (target[order[via[has_edge]]] == np.flatnonzero(has_edge)).all()
    return parent


def ancestors(parent, vertex):
    path = [vertex]
    while path[-1]:
        path.append(int(parent[path[-1]]))
    return path


@pytest.mark.parametrize("seed", range(60))
def test_paths_are_shortest_from_the_first_tier_that_has_one(seed):
    count, edges = random_graph(seed)
    edges = edges[seed % 3 == 0 :] or edges  # Without the first edge, a part may be out of reach.
    tiers = [[1, 2], [3]]
    parent = find_paths(count, edges, tiers)
    first, second = (distances(count, edges, tier) for tier in tiers)
    for vertex in range(1, count):
        path = ancestors(parent, vertex)
        assert len(path) - 1 == (second | first).get(vertex, 2)
        assert (path[-2] in tiers[0]) == (vertex in first)


@pytest.mark.parametrize("most_work", [0, 2, 1000], ids=["sequential", "both", "arrays"])
@pytest.mark.parametrize("seed", range(40))
def test_a_dominator_is_the_closest_vertex_without_which_there_is_no_path(seed, most_work, monkeypatch):
    monkeypatch.setattr(dominators, "_MOST_WORK", most_work)
    count, edges = random_graph(seed)
    roots = range(1, 1 + ROOTS)
    tree, node = lay_out(find_paths(count, edges, [roots]))
    source, target, field = map(numbers, zip(*edges, strict=True))
    edges_off_the_tree = dominators.Shortcuts(node[source], node[target], field)
    edges_off_the_tree.keep(tree.parent[node[target]] != node[source])
    found = dominators.immediate_dominators(tree, edges_off_the_tree)

    expected = [0] * count
    cut_off = {v: set(range(1, count)) - {v, *distances(count, edges, roots, v)} for v in range(1, count)}
    for vertex in sorted(cut_off, key=lambda v: -len(cut_off[v])):
        for other in cut_off[vertex]:
            expected[other] = vertex
    assert found[node].tolist() == node[expected].tolist()


@pytest.mark.parametrize("seed", range(20))
def test_a_tree_answers_questions_about_ancestors(seed):
    chance = random.Random(seed)
    count, reach = chance.randint(1, 300), chance.choice([1, 3, 300])
    names = [0, *chance.sample(range(1, count), count - 1)]
    parent = np.zeros(count, np.int32)
    for number in range(1, count):
        parent[names[number]] = names[chance.randrange(max(number - reach, 0), number)]
    tree, node = lay_out(parent)
    assert (tree.parent[node] == node[parent]).all()

    paths = [ancestors(tree.parent, n) for n in range(count)]
    chosen = np.array([n == count - 1 or chance.random() < 0.2 for n in range(count)])
    kind = np.array([chance.randrange(3) for _ in range(count)])
    assert [tree.path(n).tolist() for n in range(count)] == [path[::-1] for path in paths]
    assert tree.nearest(chosen).tolist() == [next(n for n in path if chosen[n] or not n) for path in paths]
    assert tree.below(chosen).tolist() == [chosen[path[1:]].any() for path in paths]
    assert set(np.flatnonzero(tree.with_ancestors(chosen))) == {n for p in paths if chosen[p[0]] for n in p}
    assert chosen[paths[tree.deepest(chosen)]].sum() == max(chosen[path].sum() for path in paths)
    tops = {n: top for found in tree.topmost(chosen, kind.take) for n, top in zip(*found, strict=True)}
    assert tops == {
        p[0]: min(n for n in p if chosen[n] and kind[n] == kind[p[0]]) for p in paths if chosen[p[0]]
    }


@pytest.mark.parametrize("seed", range(20))
def test_lifting_some_nodes_gives_a_tree_in_preorder(seed):
    chance = random.Random(seed)
    tree, _ = lay_out(numbers([0, *(chance.randrange(max(n - 9, 0), n) for n in range(1, 200))]))
    lifted = tree.parent.copy()
    for node in chance.sample(range(1, 200), seed * 5):
        lifted[node] = chance.choice(ancestors(tree.parent, node)[1:])
    moved, node = rearranged(tree, lifted)
    assert (moved.parent[node] == node[lifted]).all()
    assert [moved.path(n).tolist() for n in range(200)] == [
        ancestors(moved.parent, n)[::-1] for n in range(200)
    ]


@pytest.mark.parametrize("spread", [8, 40, 62])
@pytest.mark.parametrize("alignment", [1, 4, 8])
def test_objects_are_found_at_their_addresses_and_nowhere_else(spread, alignment):
    chance = random.Random(spread)
    present = list(
        {chance.randrange(-(1 << spread), 1 << spread) // alignment * alignment for _ in range(200)}
    )
    asked = [address + shift for address in present for shift in (0, 1, alignment, 1 << 30)]
    rows = {address: row for row, address in enumerate(present)}
    assert Addresses(np.array(present)).rows(np.array(asked)).tolist() == [rows.get(a, -1) for a in asked]


@pytest.mark.parametrize("has_helper", [True, False], ids=["two threads", "at the limit of threads"])
def test_shared_work_keeps_its_order_and_its_errors(has_helper, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    if not has_helper:
        monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(parallel.mapped(str, range(100))) == list(map(str, range(100)))
    with pytest.raises(ZeroDivisionError):
        parallel.for_each(lambda number: 1 // number, range(-50, 50))


@pytest.mark.parametrize("shape", ["list", "list with shared payloads", "ring", "ring with an index"])
def test_long_lists_need_no_step_for_each_element(shape, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(dominators, "lengauer_tarjan", None)
    visited = []
    run = search._Dijkstra.run
    monkeypatch.setattr(search._Dijkstra, "run", lambda self: visited.append(run(self).copy()) or run(self))
    links = random.Random(1).sample(range(5, 20_005), 20_000)
    edges = [(1, links[0], 0), *((a, b, 8) for a, b in pairwise(links))]
    if "ring" in shape:
        edges += [(b, a, 16) for a, b, _ in edges[1:]] + [(2, links[-1], 0)]
    if "index" in shape:
        edges += [(3, 4, 0), *((4, link, 0) for link in links)]
    if "payloads" in shape:
        edges += [(link, 20_005 + link % 1000, 16) for link in links]
    tree, node = lay_out(find_paths(21_005, edges, [[1, 2, 3]]))
    source, target, field = map(numbers, zip(*edges, strict=True))
    shortcuts = dominators.Shortcuts(node[source], node[target], field)
    shortcuts.keep(tree.parent[node[target]] != node[source])
    found = dominators.immediate_dominators(tree, shortcuts)[node[links]]
    assert found.tolist() == ([0] * len(links) if "ring" in shape else node[[1, *links[:-1]]].tolist())
    assert np.count_nonzero(visited[0][links] != pieces.NEVER) < 10
