"""Stacks stay right, and names read as in C#."""

import pytest

from tests.test_unwinding import VERIFY, verified, without

TIERING = pytest.mark.parametrize("tiered", [1, 0], ids=["tiered", "optimised"])


def callers(folded, leaf):
    """The callers of the only stack that ends in `leaf`, without the runtime's stubs."""
    [stack] = without("<stub", folded.through(leaf))
    return list(stack[:-1])


@pytest.mark.everywhere(tiered=[1])
@TIERING
def test_stacks_are_exactly_the_live_frames(program, trace, runtime, tiered):
    traced = trace(program("Stacks.cs"), runtime=runtime, env={"DOTNET_TieredCompilation": tiered})
    objects = traced.folded(heap="managed", metric="allocations")

    for leaf, methods in {
        "AfterThrows": ["ManyThrows"],
        "InFinally": ["Handlers", "Finally"],
        "InCatch": ["Handlers"],
        "InFilter": ["Handlers", "Finally", *["Throw"] * 4, "Handlers", "Filter"],
        "AfterRethrow": ["Rethrows"],
        "AfterFault": ["Fault"],
        "AfterReflection": ["Reflection"],
        "AfterStaticConstructor": ["StaticConstructor"],
        "AfterTailCalls": ["TailCalls"],
        "InHotLoop": ["HotLoop"],
        "Inlined": ["Inliner", "Small"],
    }.items():
        assert callers(objects, f"[{leaf}]") == [f"Stacks.{name}" for name in ["Main", *methods]], leaf
    assert objects.total("[InHotLoop]") == 200_000
    assert callers(objects, "[AfterAwait]")[-1] == "Stacks.Awaits"

    deep = {stack[1]: len(stack) for stack in objects.through("[Deep]")}
    assert deep == {"Stacks.FirstCaller": 103, "Stacks.SecondCaller": 103, "Stacks.LongWay": 4004}
    bottomless = callers(objects, "[Bottomless]")
    assert (bottomless[0], *bottomless[-2:]) == ("<cut>", "Stacks.Plunge", "Stacks.Bottom")

    # In millions of bytes, since the runtime's own small blocks can share a stack.
    blocks = {
        size // 1_000_000: [
            frame for frame in stack if not frame.startswith(("System.", "Interop.", "<stub"))
        ]
        for stack, size in traced.folded(heap="native", metric="live", focus="Stacks.Handlers").items()
    }
    assert blocks[2] == ["Stacks.Main", "Stacks.Handlers", "Stacks.Finally"]
    assert blocks[3] == ["Stacks.Main", "Stacks.Handlers"]


def test_no_inline_shows_inlined_methods(program, trace):
    objects = trace(program("Stacks.cs"), options=["--no-inline"]).folded(
        heap="managed", metric="allocations"
    )
    assert callers(objects, "[Inlined]") == ["Stacks.Main", "Stacks.Inliner", "Stacks.Small"]


@pytest.mark.everywhere
@TIERING
def test_the_shadow_stack_agrees_with_the_runtimes_own_walk(program, trace, runtime, tiered):
    settings = VERIFY | {"DOTNET_TieredCompilation": tiered}
    compared, different = verified(trace(program("Stacks.cs"), runtime=runtime, env=settings))
    assert compared > 200_000
    assert different == 0


def test_names_read_as_in_csharp(program, trace, runtime):
    traced = trace(program("Spelling.cs"), runtime=runtime)
    objects = traced.folded(heap="managed", metric="allocations")

    for leaf, method in {
        "Shop.Cache<System.String>": "Shop.Cache<T>.Make",
        "Shop.Cache<System.Int32>": "Shop.Cache<System.Int32>.Make",
        "Shop.Cache<System.String>.Entry<Shop.Cache<System.Int32>>": "Shop.Spelling.Main",
        "Shop.Cache<System.Int64>.Plain": "Shop.Spelling.Main",
        "Shop.InLambda[][,]": "Shop.Spelling.Main",
        "Shop.Größe木": "Shop.Spelling.Übung",
        "Shop.InGeneric": "Shop.Spelling.Generic<System.Double>",
        "Shop.InLambda": "Shop.Spelling.Main.<lambda>",
        "Shop.InLocal": "Shop.Spelling.Main.Helper",
        "Shop.InAsync": "Shop.Spelling.Load",
        "Shop.InIterator": "Shop.Spelling.Items",
    }.items():
        assert callers(objects, f"[{leaf}]")[-1] == method
