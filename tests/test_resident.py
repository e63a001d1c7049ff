"""Where the memory went, in .NET programs: `rss`, and what the runtime asked for."""

import json

import pytest

import mixedtrace
from benchmarks.workloads import compiler_command
from devtools.paths import CHECKOUT
from mixedtrace.launch.environment import library_path
from mixedtrace.query.cut_stacks import cut_stack_warnings
from mixedtrace.query.resident import PARTS, split_resident
from tests import harness, system
from tests.recordings import MODES, record, total, variables
from tests.trace_builder import TraceBuilder

MIB = 1 << 20


@pytest.fixture(scope="module")
def app():
    return harness.program("Resident.cs", "mappings.c")


@pytest.fixture
def traced(app, tmp_path):
    return lambda case, **options: record(tmp_path, app, case, **options)


def split_at(profile, moment):
    return split_resident(profile, profile.select(at=moment).at)


def growth(traced):
    profile = mixedtrace.load(traced.path)
    before, after = (split_at(profile, moment).parts for moment in ("before", "after"))
    return {part: (after[part] - before[part]) / MIB for part in PARTS}


def check_known_amounts(traced):
    grown = growth(traced)
    assert grown["gc_live"] == pytest.approx(39.2, abs=9 if traced.json("rss")["sampled"] else 0.5)
    assert grown["gc_live"] + grown["gc_held"] == pytest.approx(41, abs=6)
    expected = {"malloc_live": 50.5, "malloc_held": 0, "other_mapped": 32, "stacks": 16}
    assert {part: grown[part] for part in expected} == pytest.approx(expected, abs=2.5)
    # The runtime's libraries are paged in meanwhile, by as much as the kernel sees fit to map at once.
    assert 23.5 < grown["files"] < 36

    document = traced.json("rss", "--at", "after")
    assert list(document["parts"]) == list(PARTS)
    assert sum(document["parts"].values()) == document["rss"] == pytest.approx(int(traced.stdout), rel=0.03)
    assert document["parts"]["unexplained"] < document["rss"] / 100
    return document


@pytest.mark.everywhere(runtime=["net11"])
def test_known_amounts_land_in_their_parts_on_each_runtime(traced, runtime):
    document = check_known_amounts(traced("known", runtime=runtime))
    [file] = [row for row in document["rows"] if row["name"].endswith("/data.bin")]
    assert file["rss"] == file["pss"] == file["private_dirty"] + file["private_clean"] == 24 * MIB
    assert document["allocator"]["in_use"] == pytest.approx(232 * MIB, rel=0.03)
    assert document["vss"] > document["rss"] + 350 * MIB


@pytest.mark.parametrize("mode", ["unwind", "sample"])
def test_known_amounts_land_in_their_parts_in_other_modes(traced, mode):
    check_known_amounts(traced("known", env={"DOTNET_gcServer": 1}, **MODES[mode]))


@pytest.mark.parametrize("mode", ["default", "unwind", "sample"])
def test_little_is_unexplained_at_any_moment_of_the_compiler(tmp_path, mode):
    path = record(tmp_path, compiler_command(tmp_path, classes=20), **MODES[mode]).path
    profile = mixedtrace.load(path)
    for moment in profile.moments[1:]:
        split = split_resident(profile, moment)
        assert split.parts["unexplained"] < split.rss / 20
        assert not (split.audit and split.audit.faults())
    assert split.audit and split.parts["gc_unseen"] == 0
    assert not cut_stack_warnings(profile.trace, split.moment)
    assert split.moment.kind == "exit"
    assert split.rss == pytest.approx(profile.trace.gauge_series("rss")[-1], rel=0.03)


def test_the_gcs_reservation_and_heap_are_not_on_the_mapped_heap(program, tmp_path, runtime):
    shop = program(CHECKOUT / "samples/shop/Shop.cs", CHECKOUT / "samples/shop/thumbnail.c")
    profile = mixedtrace.load(record(tmp_path, shop, runtime=runtime).path)
    assert profile.select(heap="mapped", metric="peak", ignore="<thread stack>").total < 100 * MIB
    assert total(profile, "Shop.Checkout.SendReceipt", heap="mapped") < MIB
    assert total(profile, "<mmap in libthumbnail.so>", heap="mapped") > 0
    split = split_resident(profile)
    assert split.parts["unexplained"] < split.rss / 20


def test_retention_is_no_leak_and_trimming_ends_it(traced, cli):
    result = traced("fragment")
    freed, trimmed = (result.json("rss", "--at", moment) for moment in ("freed", "trimmed"))
    assert freed["parts"]["malloc_held"] > 190_000_000 > 5_000_000 > freed["parts"]["malloc_live"]
    assert trimmed["parts"]["malloc_held"] < 10_000_000
    assert [found["kind"] for found in result.json("report", "--at", "trimmed")["findings"]] == ["peak"]

    opening = " ".join(cli("report", result.path, "--at", "freed").stdout.splitlines()[:5])
    for words in ("malloc-free", "Resident.Fragment", "no leak", "malloc_trim"):
        assert words in opening

    series = result.json("timeline", "--since", "0", "--ignore", "<runtime>", "--at", "trimmed")["series"]
    at_freed = mixedtrace.load(result.path).select(at="freed").at.number
    assert series["rss"][at_freed] - series["rss"][-1] > 180_000_000
    assert series["native"][at_freed] == pytest.approx(series["native"][-1], abs=10_000)


def test_blocks_allocated_while_paused_are_not_taken_for_retention(traced):
    parts = traced("known", paused=True).json("rss", "--at", "after")["parts"]
    assert parts["malloc_held"] < 5 * MIB < 48 * MIB < parts["malloc_unseen"]
    assert parts["gc_unseen"] == pytest.approx(39.2 * MIB, rel=0.02)
    assert parts["other_mapped"] == pytest.approx(32 * MIB, rel=0.1)


@pytest.mark.parametrize("server", [0, 1])
def test_the_gcs_memory_is_found_without_the_interposer(app, tmp_path, runtime, server):
    env = variables(tmp_path, app, {"DOTNET_gcServer": server}, sample=True)
    env |= {"LD_PRELOAD": None, "LD_LIBRARY_PATH": library_path().parent}
    harness.run(app, "known", env=env, cwd=tmp_path, runtime=runtime)
    profile = mixedtrace.load(tmp_path / "trace.mxt")
    assert "gc-memory-not-found" not in dict(profile.trace.notices)
    parts = split_resident(profile).parts
    assert parts["gc_live"] + parts["gc_held"] == pytest.approx(41 * MIB, rel=0.1)
    assert parts["malloc_unseen"] == pytest.approx(53 * MIB, rel=0.1)
    assert parts["unexplained"] == pytest.approx(32 * MIB, rel=0.1)


def test_an_attached_process_is_split_too(app, tmp_path, cli):
    with harness.started(
        app, "known", "wait", env={"LD_LIBRARY_PATH": library_path().parent}, cwd=tmp_path
    ) as process:
        process.stdout.readline()
        cli("attach", process.pid, "--duration=0.1", "-q", "-o", tmp_path / "trace.mxt")
    document = json.loads(cli("rss", tmp_path / "trace.mxt", "--json").stdout)
    parts = document["parts"]
    assert parts["gc_unseen"] == pytest.approx(39.2 * MIB, rel=0.03)
    assert parts["malloc_held"] < 5 * MIB < 48 * MIB < parts["malloc_unseen"]
    assert any("of objects were allocated before the attach" in line for line in document["warnings"])
    unseen = {one["heap"]: one["evidence"] for one in document["findings"] if one["kind"] == "unseen"}
    assert all("older than the attach" in unseen[heap] for heap in ("managed", "native"))


def test_a_runtime_that_keeps_its_heap_elsewhere_gets_a_notice(app, library, tmp_path):
    env = variables(tmp_path, app, sample=True)
    env |= {"LD_PRELOAD": library("dump_everything.c"), "LD_LIBRARY_PATH": library_path().parent}
    harness.run(app, "known", env=env, cwd=tmp_path)
    assert "gc-memory-not-found" in dict(mixedtrace.load(tmp_path / "trace.mxt").trace.notices)


def test_openssls_blocks_are_under_the_csharp_callers(traced):
    system.library("ssl")
    live = traced("tls", native=True).folded(heap="native", metric="live")

    def in_openssl(method):
        stacks = live.through(f"Resident.{method}", "Resident.Connect")
        return sum(size for stack, size in stacks.items() if any("SSL_" in frame for frame in stack))

    assert in_openssl("ConnectAndKeep") > 10 * 3000
    assert in_openssl("ConnectAndKeep") > 3 * in_openssl("ConnectAndDispose")


@pytest.mark.parametrize("mode", ["native", "unwind"])
def test_a_catch_block_in_a_callback_on_a_thread_made_by_c(traced, mode):
    live = traced("callback", **MODES[mode]).folded(heap="native", metric="live")
    marshal = "System.Runtime.InteropServices.Marshal"
    stacks = live.through("run_callback", "Resident.Callback", f"{marshal}.StringToHGlobalAnsi")
    stack = max(stacks, key=stacks.get)
    assert stacks[stack] == 3 * 77_777  # Room for UTF-8 and the final zero.
    assert "Resident.Fail" not in stack


def test_only_the_uncached_serializers_grow(traced):
    result = traced("serializers", env={"DOTNET_GCgen0size": "800000"})
    profile = mixedtrace.load(result.path)
    grown = {
        name: total(profile, f"Resident.{name}", heap="all", since="before", at="after")
        for name in ("WithOverrides", "Cached")
    }
    assert grown["WithOverrides"] > 300 * 20_000 > 20 * grown["Cached"]
    document = result.json("rss")
    assert document["native"]["causes"][0]["name"] == "Resident.WithOverrides"
    assert [(one["kind"], one["site"]["name"]) for one in document["findings"]] == [
        ("assemblies", "Resident.WithOverrides")
    ]


def test_one_subtree_has_both_costs_of_compiled_regexes(traced):
    profile = mixedtrace.load(traced("regexes").path)
    for heap in ("managed", "native", "mapped"):
        assert total(profile, "Resident.CacheRegex", heap=heap, since="before") > 500 * 500


@pytest.mark.parametrize(
    ("case", "method", "mode"),
    [
        ("expressions", "CompileExpression", "default"),
        ("expressions", "CompileExpression", "sample"),
        ("contexts", "LoadPlugin", "default"),
    ],
)
def test_the_runtimes_memory_is_blamed_on_the_method_that_caused_it(traced, case, method, mode):
    native = traced(case, **MODES[mode]).json("rss")["native"]
    assert native["causes"][0]["name"] == f"Resident.{method}"
    assert native["causes"][0]["bytes"] > 2 * MIB > sum(native["application"].values())


@pytest.mark.parametrize("write_xor_execute", [0, 1])
def test_compiled_code_is_counted_once(traced, write_xor_execute):
    result = traced("methods", env={"DOTNET_EnableWriteXorExecute": write_xor_execute})
    code = 5000 * 140 * 10 / MIB  # A store of a constant takes ten bytes.
    assert code < growth(result)["runtime"] < 1.7 * code
    profile = mixedtrace.load(result.path)
    for metric in ("resident", "allocated"):
        assert code < total(profile, "Resident.EmitMethod", metric, "mapped") / MIB < 1.7 * code


def test_live_large_objects_are_apart_from_their_heaps_size(traced):
    result = traced("large")
    parts = result.json("rss", "--at", "after")["parts"]
    assert parts["gc_live"] == pytest.approx(101 * 100_024, rel=0.03)
    assert parts["gc_held"] > 2_000_000
    arrays = result.json("types", "--at", "after")["rows"][0]
    assert arrays["generations"]["large"]["bytes"] == 101 * 100_024


def test_churn_is_neither_live_nor_a_leak(traced):
    result = traced("churn", env={"DOTNET_GCgen0size": "4000000"})
    report, parts = result.json("report"), result.json("rss")["parts"]
    assert report["heaps"]["managed"]["allocated"] > 1e9
    assert parts["gc_live"] == report["heaps"]["managed"]["live"] == pytest.approx(5e6, rel=0.05)
    assert parts["gc_held"] > 2 * parts["gc_live"]
    assert "gc-budget" in [one["kind"] for one in report["findings"]]
    assert "Resident.Churn" not in [leak["name"] for leak in result.json("leaks")["leaks"]]


def test_a_trace_without_mappings_is_refused_clearly(cli, tmp_path):
    path = TraceBuilder().save(tmp_path)
    assert "no figures for the mappings" in cli("rss", path, status=1).stderr
