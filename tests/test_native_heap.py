"""Native blocks are counted once each, under the right mix of managed and native frames."""

import pytest


@pytest.fixture(scope="module")
def family(program, trace):
    return trace(program("family.cpp"), options=["--native"])


@pytest.fixture(scope="module")
def mixed(program):
    return program("Mixed.cs", "mixed.c", cflags=["-O2", "-fomit-frame-pointer"])


def test_each_allocation_function_is_counted_once(family):
    live = family.folded(heap="native", metric="live")
    count = family.folded(heap="native", metric="live-count")
    for function, size in {
        "use_malloc": 1001,
        "use_calloc": 1002,
        "use_realloc": 100_003,
        "use_reallocarray": 1004,
        "use_aligned_alloc": 1024,
        "use_memalign": 1006,
        "use_valloc": 1007,
        "use_posix_memalign": 1008,
        "use_new": 1009,
        "use_new_array": 1010,
        "use_new_nothrow": 1011,
        "use_new_aligned": 1280,
        "fail_realloc": 1012,
    }.items():
        assert (live.total("main", function), count.total("main", function)) == (size, 1), function
    assert live.total("use_delete") == 0
    assert family.folded(heap="native", metric="allocated").total("use_delete") == 1330


def test_temporary_means_freed_before_the_next_allocation(family):
    temporary = family.folded(heap="native", metric="temporary")
    assert (temporary.total("churn"), temporary.total("overlap")) == (500 * 100, 300)


def test_a_short_peak_is_caught(family):
    assert family.folded(heap="native", metric="peak").total("spike") == pytest.approx(20_000_000, rel=0.01)
    assert family.folded(heap="native", metric="live").total("spike") == 0


def test_a_free_on_another_thread_counts_for_the_allocating_stack(family):
    live = family.folded(heap="native", metric="live", ignore="pthread_create")
    assert live.total("hand_over") == 100 * 77


@pytest.mark.everywhere
def test_the_default_mode_charges_blocks_to_managed_callers(mixed, trace, runtime):
    live = trace(mixed, runtime=runtime).folded(heap="native", metric="live", ignore="<runtime")

    assert not live.through("make_block")
    assert live.total("Mixed.Careless") == 100 * 9001
    assert live.total("Mixed.Tidy") == 0
    assert live.total("Mixed.Main", "Mixed.Outer", "Mixed.Callback") >= 500_001
    assert live.total("<thread pump>") == 70_001


@pytest.mark.everywhere
def test_native_mode_interleaves_frames_in_call_order(mixed, trace, runtime):
    traced = trace(mixed, runtime=runtime, options=["--native"])
    live = traced.folded(heap="native", metric="live")
    to_callback = ["Mixed.Main", "Mixed.Outer", "call_back", "inner_call", "Mixed.Callback"]

    def own_frames(stack):
        return [
            frame
            for frame in stack[stack.index("Mixed.Main") :]
            if ".so+" not in frame and "STUB" not in frame
        ]

    [(stack, size)] = live.through("Mixed.Callback", "make_block").items()
    assert (own_frames(stack), size) == ([*to_callback, "make_block"], 500_001)
    [stack] = traced.folded(heap="managed", metric="allocations").through("[InCallback]")
    assert own_frames(stack) == [*to_callback, "[InCallback]"]
    assert live.total("Mixed.Careless", "make_block") == 100 * 9001
    assert live.total("Mixed.Tidy", "make_block") == 0
    assert live.total("<thread pump>", "pump", "make_block") == 70_001
