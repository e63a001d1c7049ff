"""On a real runtime, each fault gets its finding, and the cure that the finding advises helps."""

import pytest

import mixedtrace
from tests import harness, system
from tests.recordings import record

MB = 10**6
# glibc allows eight arenas for each processor, and the GC's budget follows the processor's cache.
USUAL = {"MALLOC_ARENA_MAX": None, "DOTNET_GCgen0size": "800000"}
FAULTY_SETTINGS = {
    "churn": {"DOTNET_GCgen0size": "8000000"},
    "pages": {"DOTNET_gcConcurrent": "0"},  # With background GCs, the garbage varies from run to run.
}


def at_the_end(folder, situation, *arguments, **variables):
    app, env = harness.program("Cures.cs"), USUAL | variables
    path = record(folder, app, situation, *arguments, env=env, heap_graph=situation == "strings").path
    return mixedtrace.load(path).select(at="done")


def memory(view, kind):
    """What a cure must lessen, by the kernel's or the runtime's own figures where they can tell."""
    gauges = view.profile.trace.gauges(view.at.number)
    if kind in ("gc-gaps", "pins", "duplicates"):  # The GC gives free regions back only by degrees.
        return gauges["heap.size"]
    if kind == "handles":
        return gauges["rss.handles"]
    if kind in ("undisposed", "peak"):
        return view.select(heap="native", metric="peak").total
    return resident(view)


def resident(view):
    gauges = view.profile.trace.gauges(view.at.number)
    return gauges["rss"] - gauges["rss.tracer"]


@pytest.mark.parametrize(
    ("situation", "kind", "megabytes", "advice", "setting"),
    [
        ("scattered", "malloc-free", 55, "malloc_trim(0)", {}),
        ("arenas", "malloc-free", 55, "MALLOC_ARENA_MAX=2", {"MALLOC_ARENA_MAX": 2}),
        ("buffers", "malloc-free", 35, "MALLOC_TRIM_THRESHOLD_=131072", {"MALLOC_TRIM_THRESHOLD_": 131072}),
        ("churn", "gc-budget", 100, "lower it to 800000", {"DOTNET_GCgen0size": "800000"}),
        ("pages", "gc-budget", 60, "Allocate less", {}),
        ("pins", "pins", 60, "pinned: true", {}),
        ("large", "gc-gaps", 80, "CompactOnce", {}),
        ("strings", "duplicates", 16, "HashSet<string>", {}),
        ("threads", "threads", 30, "End threads", {}),
        ("blocked", "stacks", 4, "Use await", {}),
        ("serializers", "assemblies", 8, "once, and reuse it", {}),
        ("plugins", "assemblies", 16, "Load each assembly once", {}),
        ("views", "live", 40, "dispose its view", {}),
        ("blocks", "live", 39, "free them", {}),
        ("batches", "peak", 60, "smaller batches", {}),
        ("pictures", "undisposed", 39, "Dispose", {}),
        ("observers", "handles", 3, "Each WeakReference", {}),
        ("tags", "handles", 6, "ConditionalWeakTable", {}),
        ("dependents", "handles", 6, "Dispose each DependentHandle", {}),
        ("memory", "handles", 3, "Dispose each MemoryHandle", {}),
        ("expressions", "runtime", 8, "once, and reuse it", {}),
        ("keys", "runtime", 8, "string.Intern keeps", {}),
    ],
)
def test_the_cure_helps(tmp_path_factory, situation, kind, megabytes, advice, setting):
    before = at_the_end(tmp_path_factory.mktemp("fault"), situation, **FAULTY_SETTINGS.get(situation, {}))
    after = at_the_end(tmp_path_factory.mktemp("cured"), situation, "cured", **setting)
    check_cure(before, after, kind, megabytes, advice)


@pytest.mark.parametrize(
    ("allocator", "variable", "value"),
    [
        ("jemalloc", "MALLOC_CONF", "dirty_decay_ms:0"),
        ("tcmalloc_minimal", "TCMALLOC_AGGRESSIVE_DECOMMIT", "1"),
        ("mimalloc", "MIMALLOC_RESET_DELAY", "0"),
    ],
)
def test_another_allocators_setting_helps(tmp_path_factory, allocator, variable, value):
    before, after = (
        at_the_end(
            tmp_path_factory.mktemp(allocator), "scattered", LD_PRELOAD=system.library(allocator), **more
        )
        for more in ({}, {variable: value})
    )
    check_cure(before, after, "malloc-free", 16, f"{variable}={value}")
    assert after.profile.trace.properties[f"env.{variable}"] == value


def test_smaller_batches_help_an_allocator_that_has_its_setting(tmp_path_factory):
    env = {"LD_PRELOAD": system.library("jemalloc"), "MALLOC_CONF": "dirty_decay_ms:0"}
    before, after = (
        at_the_end(tmp_path_factory.mktemp("sifted"), "sifted", *words, **env) for words in ([], ["cured"])
    )
    check_cure(before, after, "malloc-free", 45, "smaller batches")


def test_compacting_gives_the_gaps_back_at_once(tmp_path_factory):
    app = harness.program("Cures.cs")
    before, after = (
        record(tmp_path_factory.mktemp("sparse"), app, "sparse", *words, env=USUAL, no_gc=True).path
        for words in ([], ["cured"])
    )
    before, after = (mixedtrace.load(path).select() for path in (before, after))
    check_cure(before, after, "gc-gaps", 90, "GCCollectionMode.Aggressive")
    assert resident(after) < resident(before) - 90 * MB


@pytest.mark.parametrize("heap_graph", [False, True])
def test_interned_strings_are_not_said_to_have_a_holder_that_can_let_go(tmp_path, heap_graph):
    path = record(tmp_path, harness.program("Cures.cs"), "keys", env=USUAL, heap_graph=heap_graph).path
    first = mixedtrace.findings(mixedtrace.load(path).select(at="done"))[0]
    assert first["heap"] == "managed" and first["bytes"] > 45 * MB
    assert "string.Intern keeps" in first["cure"]


def check_cure(before, after, kind, megabytes, advice):
    [finding] = [one for one in mixedtrace.findings(before) if one["kind"] == kind]
    assert finding["bytes"] >= megabytes * MB
    assert advice in finding["cure"]
    assert memory(before, kind) - memory(after, kind) > finding["bytes"] / 2
    assert finding["cure"] not in [one["cure"] for one in mixedtrace.findings(after)]
