"""Methods that the JIT inlined keep their frames and lines."""

import functools
import os

import numpy as np
import pytest

import mixedtrace
from devtools.other_runtimes import OTHER_RUNTIMES
from mixedtrace.trace import Trace
from mixedtrace.trace.inlining import Inlining
from mixedtrace.trace.table import Table
from tests.test_lines import marked, numbers, stacks

ROUNDS = 10
OPTIMISED = {"DOTNET_TieredCompilation": 0}
ROUND = "Inlined.Round"

# For each type: the program's frames below Main, with the marks of their lines.
STACKS = {
    "Order": {ROUND: "calls Returned", "Small.Returned": "Returned"},
    "System.Int16[]": {ROUND: "calls ReturnedArray", "Small.ReturnedArray": "ReturnedArray"},
    "System.Double": {ROUND: "calls Boxed", "Small.Boxed": "Boxed"},
    "System.Single[]": {ROUND: "calls Outer", "Small.Outer": "Outer", "Small.Inner": "Inner"},
    "System.Int64[]": {ROUND: "calls TwoStatements", "Small.TwoStatements": "first statement"},
    "System.UInt32[]": {ROUND: "calls TwoStatements", "Small.TwoStatements": "second statement"},
    "System.Boolean[]": {ROUND: "allocates an argument"},
    "System.UInt16[]": {ROUND: "calls Calls", "Small.Calls": "Calls", "Large.Allocate": "Allocate"},
    "System.Decimal[]": {ROUND: "calls Grows", "Small.Grows": "Grows"},
    "Basket": {ROUND: "makes a Basket"},
    "Parcel": {ROUND: "makes a Basket", "Basket.<ctor>": "Basket"},
    "Order[]": {ROUND: "calls Shared", "Small.Shared<T>": "Shared"},
    "System.UInt64[]": {
        ROUND: "calls EndsInATailCall",
        "Large.EndsInATailCall": "EndsInATailCall",
        "Large.AllocateToo": "AllocateToo",
    },
}


@pytest.fixture(scope="module")
def optimised(program, trace):
    @functools.cache
    def optimised(runtime=None, setting=None):
        env = OPTIMISED | {"DOTNET_RichDebugInfo": setting}
        return trace(program("Inlined.cs"), ROUNDS, runtime=runtime, env=env)

    return optimised


def own_frames(stack):
    return {name: numbers(lines) for name, lines in stack.items() if lines and name != "Inlined.Main"}


def at_marks(frames):
    return {name: marked(mark, "Inlined.cs") for name, mark in frames.items()}


def check_stacks(path):
    found, _ = stacks(path, "--heap=managed", "--metric=allocations", f"--focus={ROUND}")
    for name, expected in STACKS.items():
        assert own_frames(next(stack for stack in found if f"[{name}]" in stack)) == at_marks(expected), name
    repeated = next(stack for stack in found if "[System.SByte[]]" in stack)
    assert {name: sorted(lines) for name, lines in own_frames(repeated).items()} == {
        ROUND: marked("calls Repeated first", "Inlined.cs") + marked("calls Repeated again", "Inlined.cs"),
        **at_marks({"Small.Repeated": "Repeated"}),
    }


def inlined_names(path):
    trace = Trace(path)
    return {trace.strings[name] for name in trace.table("inlined")["name"]}


def test_inlined_methods_have_frames_and_lines(optimised, runtime):
    path = optimised(runtime).path
    assert {"Returned", "ReturnedArray", "Boxed", "Inner", "Calls", "Grows"} <= inlined_names(path)
    check_stacks(path)


def test_the_il_alone_finds_methods_of_the_same_assembly(optimised):
    traced = optimised(setting=0)
    assert traced.stdout == "0\n"
    assert "Returned" in inlined_names(traced.path) and "Add" not in inlined_names(traced.path)
    check_stacks(traced.path)


@pytest.mark.everywhere(runtime=[OTHER_RUNTIMES["net11"]])
def test_the_inline_tree_adds_other_assemblies_and_native_calls(optimised, runtime):
    if runtime == 6:
        pytest.skip(".NET 6 keeps no inline tree")
    traced = optimised(runtime)
    arrays = traced.folded(heap="managed", metric="allocations").through("[System.Decimal[]]")
    add = "System.Collections.Generic.List<System.Decimal>.Add"
    assert arrays.total(ROUND, "Small.Grows", add, f"{add}WithResize") == ROUNDS
    native = traced.folded(heap="native", metric="allocated").total(ROUND, "Small.Native")
    assert native >= ROUNDS * 4321


def test_the_program_does_not_see_the_setting(optimised, runtime):
    assert optimised(runtime).stdout == "not set\n"


def test_counts_do_not_depend_on_when_methods_are_optimised(program, trace, runtime):
    rounds = 50_000
    traced = trace(program("Inlined.cs"), rounds, runtime=runtime, env={"DOTNET_TC_CallCountingDelayMs": 0})
    objects = traced.folded(heap="managed", metric="allocations")
    for name, frames in STACKS.items():
        assert objects.total(*frames, f"[{name}]") == rounds, name
    # Only the time before it was optimised tells which method this virtual call reaches.
    assert objects.total("Inlined.Restock", "Bakery.Supply", "Bakery.Bake", "[Loaf]") == rounds
    assert objects.total("Inlined.Greet", "System.String.Concat") == rounds


def test_multicore_jit_works_while_sampling(program, trace, runtime, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("the runtime needs two processors for it")
    traced = trace(program("Inlined.cs"), 1, tmp_path, runtime=runtime, options=["--sample"])
    assert traced.stdout == "not set\n"
    assert (tmp_path / "start-up").stat().st_size > 0


def test_a_merged_trace_keeps_inlined_methods(optimised, cli, tmp_path):
    cli("merge", optimised().path, optimised(setting=0).path, "-o", tmp_path / "sum.mxt")
    merged = mixedtrace.load(tmp_path / "sum.mxt").select(heap="managed", metric="allocations")
    assert merged.select(focus="Small.Inner").total == 2 * ROUNDS


def table(**columns):
    return Table(
        {name: np.array(values) for name, values in columns.items()}, len(next(iter(columns.values())))
    )


def test_the_latest_rows_of_a_frame_replace_it():
    inlined = table(frame=[1, 1, 1, 1, 1], height=[0, 1, 0, 1, 2], name=[11, 12, 13, 14, 15])
    inlining = Inlining(inlined, table(name=[0, 1, 2]), np.array([0, 1, 2, 2]), np.array([0, 0, 1, 0]))
    nodes = inlining.nodes()
    assert inlining.frames()["name"][nodes["frame"]].tolist() == [0, 15, 14, 13, 2, 2]
    assert nodes["parent_distance"].tolist() == [0, 1, 1, 1, 1, 5]
    assert inlining.innermost_node.tolist() == [0, 3, 4, 5]


def test_a_tail_call_is_put_back_only_under_its_caller():
    inlined = table(frame=[2, 2, 2, 2], caller=[1, 1, 0, 0], height=[0, 1, 0, 1], name=[11, 12, 13, 14])
    inlining = Inlining(
        inlined, table(name=[0, 1, 2, 3]), np.array([0, 1, 2, 3, 2]), np.array([0, 0, 1, 1, 3])
    )
    nodes = inlining.nodes()
    assert inlining.frames()["name"][nodes["frame"]].tolist() == [0, 1, 12, 11, 14, 13, 3, 14, 13]
    assert nodes["parent_distance"].tolist() == [0, 1, 1, 1, 1, 1, 5, 1, 1]


@pytest.mark.parametrize("frame, height", [([1], [1]), ([1, 2], [0, 1]), ([1, 1], [0, -1]), ([0], [0])])
def test_rows_out_of_order_are_refused(frame, height):
    with pytest.raises(ValueError, match="out of order"):
        Inlining(table(frame=frame, height=height), table(name=[0, 1, 2]), np.array([0]), np.array([0]))
