"""A recursion that allocates at every level costs each view in proportion to its depth, not to the square."""

import json
import tracemalloc

import pytest

import mixedtrace
from mixedtrace.query import lines
from mixedtrace.tui.explorer import Explorer
from mixedtrace.tui.outline import Outline
from tests import in_process
from tests.trace_builder import TraceBuilder


def recursion(folder, depth, methods=1, deepest=24):
    """Each level keeps 24 bytes, and the last keeps `deepest`. The calls go round `methods` methods."""
    b = TraceBuilder()
    node, counter = b.node(["App.Main"]), {"heap": 0, "detail": b.define("types", name="App.Node")}
    counter["context"] = b.define("contexts", thread="main")
    for level in range(1, depth + 1):
        b.row("nodes", parent_distance=1, frame=b.method("App", f"Build{level % methods}"))
        size = deepest if level == depth else 24
        b.add("allocated confirmed", b.define("counters", node=node + level, **counter), 1, size)
    b.moment(1, "exit")
    return b.save(folder, f"{depth}.mxt")


def peak_memory(action, *arguments):
    tracemalloc.start()
    try:
        action(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def open_in_tui(path, inverted):
    explorer = Explorer(path, lambda: mixedtrace.load(path))
    explorer.reload()
    return Outline().entries(explorer.figures(mixedtrace.Selection(), inverted))


VIEWS = {
    "tree": lambda path: in_process.cli("tree", path, "--min-percent", 0),
    "inverted tree": lambda path: in_process.cli("tree", path, "--inverted"),
    "html": lambda path: in_process.cli("html", path),
    "tui": lambda path: open_in_tui(path, inverted=False),
    "inverted tui": lambda path: open_in_tui(path, inverted=True),
    **{
        name: lambda path, name=name: in_process.cli("export", path, "--format", name, "-o", f"{path}.out")
        for name in ("folded", "pprof", "speedscope", "heaptrack")
    },
}


@pytest.mark.parametrize("view", VIEWS)
def test_memory_follows_the_depth(tmp_path, view):
    VIEWS[view](recursion(tmp_path, 1))  # Imports.
    shallow, deep = (peak_memory(VIEWS[view], recursion(tmp_path, n, methods=3)) for n in (500, 2000))
    assert deep < shallow * 6


@pytest.mark.parametrize("methods", [1, 3, 4000])
def test_inversion_keeps_every_byte_and_follows_the_largest_stack_to_the_root(tmp_path, methods):
    upright = mixedtrace.load(recursion(tmp_path, 4000, methods, deepest=1_000_000)).select().tree()
    tree = upright.inverted()
    assert tree.total[0] == 3999 * 24 + 1_000_000
    assert next(tree.stacks()) == (next(upright.stacks())[0][::-1], 1_000_000)
    assert {tree[row].name for row in tree.counter_row} == {"App.Main", "<more callers>"}
    steps = tree.depth[tree.counter_row].sum()
    assert steps < 200 * len(upright)  # In full it would be 1,000 for each row.


def test_a_recursion_of_ordinary_depth_is_inverted_in_full(tmp_path):
    path = recursion(tmp_path, 126)
    rows = json.loads(in_process.cli("tree", path, "--inverted", "--min-percent", 0, "--json").stdout)["rows"]
    assert [(row["name"], row["self"]) for row in rows if row["self"]] == [("App.Main", 24)] * 126


def test_a_real_recursion_has_its_lines_in_little_memory(program, trace, monkeypatch):
    path = trace(program("Recursion.cs"), 3000).path
    monkeypatch.setattr(lines, "_USES_AT_ONCE", 10_000)
    tree = mixedtrace.load(path).select(heap="managed", focus="[Node]").tree().inverted()
    found = []
    assert peak_memory(lambda: found.extend(lines.row_lines(tree, range(len(tree))))) < 20_000_000
    numbers = {}
    for row, of_row in enumerate(found):
        numbers.setdefault(tree[row].name, []).append([line.number for line in of_row])
    allocates, *calls = numbers["Recursion.Build"]
    assert allocates == [19] and calls == [[20]] * 2999
    assert numbers["<more callers>"] == [[]]
