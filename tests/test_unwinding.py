"""Stacks found by unwinding, against planted answers and against the runtime's own walk."""

import signal
from collections import Counter

import pytest

from benchmarks import workloads
from mixedtrace.trace.reader import Trace
from tests.harness import Folded

VERIFY = {"MIXEDTRACE_VERIFY_STACKS": 1}
ROUNDS = 50
CUT = "<cut>"

# For each type, the methods between Main and its allocation.
CALLERS = {
    "BelowFrameless": ["Frameless", "Make"],
    "BelowStackalloc": ["Stackalloc"],
    "InCatch": ["Catch"],
    "InNestedCatch": ["Catch"],
    "InFinally": ["Filter", "Finally"],
    "InFilter": ["Filter", "Finally", "ThrowDeep", "Throw", "Filter"],
    "AfterFault": ["Fault"],
    "InFaultFilter": ["Fault", "Length", "Fault"],
    "InReplaced": ["Replaced"],
    "InReplacedCatch": ["Replaced"],
    "InCallback": ["CallNative", "Callback"],
}


def checks(traced):
    """The results of comparing each stack with the runtime's."""
    recorded = Trace(traced.path)
    gauges = recorded.gauges(len(recorded.moments) - 1)
    return Counter({name.removeprefix("verify."): value for name, value in gauges.items()})


def verified(traced):
    found = checks(traced)
    return found["compared"], found["different"]


def without(prefix, stacks):
    kept = Folded()
    for stack, value in stacks.items():
        frames = tuple(frame for frame in stack if not frame.startswith(prefix))
        kept[frames] = kept.get(frames, 0) + value
    return kept


def methods(*names):
    return tuple(f"Unwinding.{name}" for name in ("Main", *names))


def only(stacks):
    assert len(stacks) == 1, stacks
    return next(iter(stacks))


@pytest.fixture(scope="module")
def shapes(program):
    return program("Unwinding.cs", "unwinding.c")


@pytest.fixture(scope="module")
def unwound(shapes, trace, runtime):
    # .NET 6 replaces running methods only when asked.
    replace = {"DOTNET_TC_QuickJitForLoops": 1, "DOTNET_TC_OnStackReplacement": 1}
    return trace(shapes, runtime=runtime, env=VERIFY | replace)


@pytest.fixture(scope="module")
def objects(unwound):
    # Exports keep the exception dispatcher of .NET 9 and later, as stubs.
    return without("<stub", unwound.folded(heap="managed", metric="allocations"))


@pytest.mark.everywhere
def test_each_kind_of_frame_gives_its_callers(objects):
    for name, callers in CALLERS.items():
        assert objects.through(f"[{name}]") == {(*methods(*callers), f"[{name}]"): ROUNDS}


@pytest.mark.everywhere
def test_dynamic_and_precompiled_methods_are_crossed(objects):
    stack = ("Unwinding.Main", "<dynamic Emitted>", "Unwinding.FromDynamic", "[BelowDynamic]")
    assert objects.through("[BelowDynamic]") == {stack: ROUNDS}
    path = (*methods("Precompiled"), "System.Threading.ExecutionContext.RunInternal", "[BelowPrecompiled]")
    assert objects.total(*path) == ROUNDS


@pytest.mark.everywhere
def test_a_dynamic_method_at_a_reused_address_has_its_own_name_and_frame(objects):
    assert objects.through("[BelowReused]") == {
        (*methods("Reuse"), f"<dynamic Reused{number}>", "Unwinding.FromReused", "[BelowReused]"): 1
        for number in range(ROUNDS)
    }


@pytest.mark.everywhere
def test_collections_do_not_disturb_the_walk(objects):
    stack = (*methods("Suspended", "Busy"), "[WhileSuspending]")
    assert objects.through("[WhileSuspending]") == {stack: ROUNDS * 10_000}


@pytest.mark.everywhere
def test_only_the_stack_past_the_depth_limit_differs_from_the_runtime(unwound, objects):
    compared, different = verified(unwound)
    assert compared > ROUNDS * 10_000
    assert different == 1
    stack = only(objects.through(CUT))
    assert stack[0] == CUT
    assert stack[-2:] == ("Unwinding.Recurse", "[Deep]")


@pytest.mark.everywhere
def test_malloc_is_charged_to_the_managed_caller(unwound):
    blocks = unwound.folded(heap="native", metric="live")
    assert blocks.total(*methods("CallNative", "Callback")) >= ROUNDS * 7001
    assert not blocks.through("call_through")


@pytest.mark.parametrize("stacks", [[], ["--stacks", "hooks"]], ids=["default", "hooks"])
def test_native_and_managed_frames_are_in_call_order(shapes, trace, runtime, stacks):
    traced = trace(shapes, runtime=runtime, options=["--native", *stacks])
    path = (*methods("CallNative"), "call_through", "Unwinding.Callback")
    native = without("<stub", traced.folded(heap="native", metric="allocated"))
    on_thread = ("native_thread", "call_through", "Unwinding.CatchOnNativeThread", "allocate_in_catch")
    assert only(native.through("allocate_in_catch"))[-4:] == on_thread
    assert all("Unwinding.Recurse" in stack for stack in native.through(CUT))
    blocks = native.through("allocate_block")
    assert {stack[-5:]: size for stack, size in blocks.items()} == {(*path, "allocate_block"): ROUNDS * 7001}
    objects = traced.folded(heap="managed", metric="allocations").through("[InCallback]")
    assert {stack[-5:]: count for stack, count in objects.items()} == {(*path, "[InCallback]"): ROUNDS}


def test_the_json_workload_agrees_with_the_runtime(program, trace, runtime):
    app = program(workloads.PROGRAMS / "Workloads.cs")
    compared, different = verified(trace(app, "json", 3000, runtime=runtime, env=VERIFY))
    assert compared > 400_000
    assert different <= compared / 1000


def test_the_compiler_agrees_with_the_runtime(trace, tmp_path):
    compared, different = verified(trace(workloads.compiler_command(tmp_path, 20), env=VERIFY))
    assert compared > 200_000
    assert different <= compared / 1000


@pytest.fixture(scope="module")
def untabled(library):
    return library("untabled.c", flags=["-g0", "-fno-asynchronous-unwind-tables"])


def test_a_pinvoke_into_code_without_tables_keeps_its_callers(program, untabled, trace, runtime):
    blocks = trace(program("Untabled.cs"), untabled, runtime=runtime).folded(heap="native", metric="live")
    largest, size = max(without("<stub", blocks).items(), key=lambda item: item[1])
    assert largest[:2] == ("Untabled.Main", "Untabled.Call") and CUT not in largest
    assert size >= 7_000_000


@pytest.fixture(scope="module")
def stack_of(program, untabled, trace):
    """The one stack of a C program that allocated a given size."""
    blocks = trace(program("stack_shapes.c"), untabled, options=["--native"]).folded(
        heap="native", metric="live"
    )
    return lambda size: only([stack for stack, found in without("<thread", blocks).items() if found == size])


def test_callers_far_above_one_allocation_stay_apart(stack_of):
    for size, caller in ((7001, "first_caller"), (7002, "second_caller")):
        assert stack_of(size)[-103:] == ("main", caller, *["recurse"] * 101)
        assert CUT not in stack_of(size)


@pytest.mark.parametrize(
    ("number", "caller"), [(signal.SIGUSR1, "on_own_stack"), (signal.SIGUSR2, "on_alternate_stack")]
)
def test_a_signal_handler_leads_to_the_interrupted_code(stack_of, number, caller):
    named = [frame for frame in stack_of(7000 + number) if frame in (CUT, "main", caller, "handler")]
    assert named == ["main", caller, "handler"]


def test_small_stacks_and_coroutines_are_unwound(stack_of):
    assert stack_of(7003)[-102:] == ("on_small_stack", *["recurse"] * 101)
    assert stack_of(7004)[-5:] == ("coroutine", *["recurse"] * 4)


def test_unknown_callers_are_marked(stack_of):
    assert stack_of(7005) == (CUT, "with_junk_frame_register")
    assert stack_of(7007) == (CUT, "allocate_without_tables")
    assert stack_of(7006)[0] == CUT
    assert set(stack_of(7006)[1:]) == {"recurse"}
