"""Estimates are held against known totals. Where the runtime throws the dice, 6 sigma is allowed."""

import math
from statistics import mean, stdev

import pytest

import mixedtrace
from devtools.other_runtimes import major
from tests import puppets

NATIVE_INTERVAL = 128 << 10
MANAGED_INTERVAL = 100 << 10
# By function: the size of a block, and how many.
NATIVE = {
    "tiny": (8, 10_000_000),
    "huge": (4 << 20, 100),
    "near_interval": (128 << 10, 2000),
    "small_of_pair": (1024, 100_000),
    "large_of_pair": (7168, 100_000),
    "kept": (200, 250_000),
    "grown": (5000, 40_000),
    "brief_thread": (10_000, 3000),
}
MANAGED = {
    "MakeTiny": (24, 10_000_000),
    "MakeHuge": (1 << 20, 200),
    "MakeMiddling": (100_000, 3000),
    "MakeSmallOfPair": (1024, 100_000),
    "MakeLargeOfPair": (7168, 100_000),
}


def sigma(size, count, interval):
    chance = -math.expm1(-size / interval)
    return size * math.sqrt(count * (1 - chance) / chance)


def total(profile, function, **selectors):
    return profile.select(focus=f"(^|\\.){function}$", **selectors).total


def near(size, count, interval=MANAGED_INTERVAL):
    # A huge object is seldom missed, but then by far more than a normal distribution allows.
    return pytest.approx(size * count, abs=6 * sigma(size, count, interval) + 2 * size, rel=0.001)


@pytest.fixture(scope="module")
def native_runs(program, trace):
    app = program("sampling.c")
    options = ["--sample", "--native", "--sample-seed"]
    return [mixedtrace.load(trace(app, options=[*options, seed]).path) for seed in (*range(1, 13), 1)]


@pytest.mark.parametrize("function", NATIVE)
def test_native_estimates_are_unbiased(native_runs, function):
    size, count = NATIVE[function]
    runs = native_runs[:-1]
    estimates = [total(run, function, metric="allocated") for run in runs]
    expected_sigma = sigma(size, count, NATIVE_INTERVAL)
    assert mean(estimates) == pytest.approx(size * count, abs=4 * expected_sigma / math.sqrt(len(runs)) + 1)
    assert stdev(estimates) <= 2 * expected_sigma
    if function != "grown":
        assert total(runs[0], function, metric="allocations") == pytest.approx(estimates[0] / size, rel=0.002)


def test_native_samples_are_live_until_freed(native_runs):
    run = native_runs[0]
    live = {function: total(run, function) for function in NATIVE}
    assert live == dict.fromkeys(NATIVE, 0) | {"kept": total(run, "kept", metric="allocated")}
    assert total(run, "tiny", metric="temporary") == total(run, "tiny", metric="allocated")


def test_a_seed_repeats_the_samples(native_runs):
    first, second, *_, again = (total(run, "tiny", metric="allocated") for run in native_runs)
    assert first == again != second


@pytest.mark.everywhere
@pytest.mark.not_on("emulated", reason="it allocates gigabytes; the catalogue and test_arm32.py sample less")
def test_managed_estimates_are_unbiased(program, trace, runtime):
    profile = mixedtrace.load(
        trace(program("Sampling.cs"), "sizes", options=["--sample"], runtime=runtime).path
    )
    found = {name: total(profile, name, heap="managed", metric="allocated") for name in MANAGED}
    expected = {name: near(*amounts) for name, amounts in MANAGED.items()}
    if major(runtime) < 10:
        # Fixed steps can fall in time with the pairs, so only their sum is sure.
        found["pairs"] = found.pop("MakeSmallOfPair") + found.pop("MakeLargeOfPair")
        expected = {name: expected.get(name, near(8192, 100_000)) for name in found}
    assert found == expected
    assert total(profile, "MakeTiny", heap="managed", metric="allocations") == pytest.approx(
        found["MakeTiny"] / 24, rel=0.001
    )
    assert ["coarser" in warning for warning in profile.warnings()] == [True] * (major(runtime) < 10)


@pytest.mark.everywhere(server=[0])
@pytest.mark.not_on("emulated", reason="it allocates gigabytes; the catalogue and test_arm32.py sample less")
@pytest.mark.parametrize("server", [0, 1], ids=["workstation", "server"])
def test_sampled_objects_are_followed_through_collections(program, trace, runtime, server):
    app = program("Sampling.cs")
    traced = trace(app, "survival", options=["--sample"], runtime=runtime, env={"DOTNET_gcServer": server})
    full_collections, last_background = map(int, traced.stdout.split())
    assert last_background > 0
    profile = mixedtrace.load(traced.path)
    allocated, live = (traced.folded(heap="managed", metric=metric) for metric in ("allocated", "live"))
    for kept in (("Sampling.Keep", "[Kept]"), ("Sampling.KeepLarge", "[System.Byte[]]")):
        assert live.total(*kept) == allocated.total(*kept)
    assert live.total("[Kept]") == near(64, 1_000_000)
    assert live.total("Sampling.KeepLarge") == pytest.approx(40 << 20, rel=0.06)
    assert allocated.total("[Dropped]") == near(64, 2_000_000)
    assert live.total("[Dropped]") == 0
    assert total(profile, "Drop", heap="managed", metric="peak") > 0

    gauges = profile.trace.gauges(len(profile.moments) - 1)
    assert gauges["gc.gen2"] == full_collections + 1
    assert gauges["tracer.bytes"] < 16e6
    assert not [name for name, value in gauges.items() if name.startswith("lost.") and value]


def test_a_failed_allocation_is_neither_counted_nor_lost(program, trace, runtime):
    env = {"DOTNET_GCHeapHardLimit": hex(200 << 20)}
    traced = trace(program("Sampling.cs"), "exceed", options=["--sample"], runtime=runtime, env=env)
    assert traced.stdout == "out of memory\n"
    assert not puppets.losses(traced.path)
    assert traced.folded(heap="managed", metric="allocated").total() < 1 << 30
