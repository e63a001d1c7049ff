"""What is special on 32-bit ARM, on the real runtime."""

import math

import pytest

import mixedtrace
from devtools.compiling import compile_native
from devtools.other_runtimes import OTHER_RUNTIMES
from mixedtrace.query.audit import audit_at
from tests import harness, puppets

pytestmark = pytest.mark.nuget

ARMHF = OTHER_RUNTIMES["armhf"]
FILLER = "[<alignment filler>]"
SAMPLE_INTERVAL = 100 << 10


@pytest.fixture(scope="module")
def exact(program, trace):
    return trace(program("Narrow.cs"), runtime=ARMHF, options=["--native", "--stacks", "hooks"])


@pytest.fixture(scope="module")
def sampled(program, trace):
    return trace(program("Narrow.cs"), runtime=ARMHF, options=["--sample"])


def printed(traced):
    return {name: float(value) for name, value in map(str.split, traced.stdout.splitlines())}


def estimate_of(size):
    return pytest.approx(size, abs=5 * math.sqrt((size + SAMPLE_INTERVAL) * SAMPLE_INTERVAL))


def test_exact_counts_are_the_runtimes_with_fillers_and_past_4_gb(exact):
    counted, allocated = printed(exact), exact.folded(heap="managed", metric="allocated")
    assert counted["Huge"] > 1 << 32
    for method in ("AmongOthers", "Alone", "Huge"):
        assert allocated.total(f"Narrow.{method}") == pytest.approx(counted[method], rel=0.002)
    assert allocated.total("Narrow.Alone", "[System.Double]") == 600_000 * 16
    assert allocated.total("Narrow.AmongOthers", FILLER) > 0.15 * counted["AmongOthers"]
    assert not exact.folded(heap="managed", metric="live").through(FILLER)


@pytest.mark.parametrize("metric", ["allocated", "live"])
def test_estimates_agree_with_exact_counts_for_each_type(exact, sampled, metric):
    counts, estimates = (traced.folded(heap="managed", metric=metric) for traced in (exact, sampled))
    for method in ("Narrow.AmongOthers", "Narrow.Alone"):
        for name in ("[Wide]", "[System.Int64[]]", "[System.Double]", "[Small]", FILLER):
            assert estimates.total(method, name) == estimate_of(counts.total(method, name)), (method, name)
    assert estimates.total("Narrow.Huge") == pytest.approx(counts.total("Narrow.Huge"), rel=0.01)


def test_the_audit_agrees_and_nothing_is_lost(exact, sampled):
    for traced in (exact, sampled):
        profile = mixedtrace.load(traced.path)
        assert audit_at(profile.trace, profile.select().at).faults() == []
        assert puppets.losses(traced.path) == {}


def test_hooks_keep_floating_point_and_64_bit_arguments_and_results(exact):
    wide = 7 * 0x1_0000_0003 + 0x7_0000_0000
    others = 5 * 2 + 7 * 3 + 11 * 4 + 13 * 5 + 17 * 6 + 19 * 7
    assert printed(exact)["Computed"] == 0.75 + 2 * 1.5 + 3 * 7 + wide + others + 3.5


def test_native_stacks_cross_code_without_unwind_tables(exact):
    blocks = exact.folded(heap="native", metric="allocated")
    assert blocks.total("Narrow.Main") > 100_000
    assert blocks.total("<cut>") < 0.01 * blocks.total()


def test_a_full_address_space_costs_only_counted_losses(run, tmp_path):
    app = compile_native("full", [harness.PROGRAMS / "full_address_space.c"], [], ARMHF.target)
    output = tmp_path / "trace.mxt"
    settings = [f"LD_PRELOAD={ARMHF.recorder}", f"MIXEDTRACE_OUTPUT={output}", "MIXEDTRACE_NATIVE=1"]
    result = run([*ARMHF.emulator, "-E", ",".join(settings), app])
    assert result.stdout == "400\n"
    live, lost = harness.folded(output, heap="native", metric="live"), puppets.losses(output)
    assert (live.total("main", "keep_before"), live.total("main", "keep_after")) == (7001, 7002)
    assert lost["lost.blocks_past_memory_cap"] > 0
    assert live.total("keep_while_full") == 20 * (400 - lost["lost.blocks_past_memory_cap"])
