"""A method that calls itself from two lines has exact lines until they would fill the call tree."""

import pytest

import mixedtrace
from mixedtrace.query.lines import row_lines
from tests.test_lines import in_process_settings, marked  # noqa: F401
from tests.test_unwinding import VERIFY, checks


@pytest.fixture(scope="module")
def app(program):
    return program("Branching.cs")


def lines_of_build(view):
    tree = view.tree()
    rows = [row for row in range(len(tree)) if tree[row].name == "Branching.Build"]
    return [{line.number for line in lines if line.exact} for lines in row_lines(tree, rows)]


def lines(*marks):
    return {marked(mark, "Branching.cs")[0] for mark in marks}


def test_a_small_tree_has_every_line(app, trace):
    leaves = mixedtrace.load(trace(app, 6).path).select(focus="^.Leaf.$")
    assert lines_of_build(leaves) == [lines("Left", "Right")] * 6 + [lines("Leaf")]


def test_a_large_tree_keeps_its_methods_and_the_line_that_allocates(app, trace, runtime):
    depth = 17
    traced = trace(app, depth, runtime=runtime, env=VERIFY)
    assert checks(traced)["different"] == 0
    profile = mixedtrace.load(traced.path)
    assert len(profile.trace.counters["node"]) < 2**depth / 4
    leaves = profile.select(focus="^.Leaf.$", metric="allocations")
    assert leaves.total == 2**depth
    *outer, innermost = lines_of_build(leaves)
    assert (len(outer), innermost) == (depth, lines("Leaf"))
    assert set().union(*outer) <= lines("Left", "Right")
