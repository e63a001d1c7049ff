"""Objects are counted exactly, and followed through every kind of collection."""

import re

import pytest

from benchmarks.workloads import compiler_command

SERVER = {"DOTNET_gcServer": 1, "DOTNET_GCDynamicAdaptationMode": 0}
COLLECTORS = pytest.mark.parametrize("collector", [{}, SERVER], ids=["workstation", "server"])


@pytest.fixture(scope="module")
def objects(program):
    return program("Objects.cs")


@COLLECTORS
def test_planted_objects_are_counted_exactly(objects, trace, runtime, collector):
    traced = trace(objects, "planted", runtime=runtime, env=collector)
    allocated, count, live, temporary = (
        traced.folded(heap="managed", metric=metric)
        for metric in ("allocated", "allocations", "live", "temporary")
    )

    assert count.total("Objects.Keep", "[Kept]") == 1000
    assert live.total("Objects.Keep", "[Kept]") == 1000 * 40
    assert allocated.total("Objects.Drop", "[Garbage]") == 300_000 * 24
    assert live.total("[Garbage]") == 0
    # The object in flight survives each collection that the loop itself causes.
    assert temporary.total("[Garbage]") == pytest.approx(300_000 * 24, rel=0.001)
    assert live.total("Objects.KeepText", "[System.Char[]]") == 100 * 232  # 226, aligned
    assert allocated.total("[Large[]]") == 6 * 160_024
    assert live.total("[Large[]]") == 3 * 160_024
    assert live.total("[Pinned[]]") == 10 * 104
    assert (live.total("[Aged]"), temporary.total("[Aged]")) == (0, 0)
    assert traced.folded(heap="managed", metric="peak").total("[Aged]") == 500_000 * 32

    worker = traced.folded(heap="managed", metric="allocations", thread="a worker with a long name ✓")
    assert (worker.total("[Worked]"), worker.total("[Kept]")) == (700, 0)


@COLLECTORS
def test_survivors_are_exact_under_background_collections(objects, trace, runtime, collector):
    traced = trace(objects, "churn", runtime=runtime, env=collector)

    assert traced.stdout == "background=True\n"
    live = traced.folded(heap="managed", metric="live-count")
    assert live.total("Objects.Replace", "[Churned]") == 3 * 50_000
    assert live.total("Objects.Replace", "[Big[]]") == 3 * 10
    assert traced.folded(heap="managed", metric="allocations").total("[Churned]") == 3 * 600_000
    assert traced.json("report")["warnings"] == []


def test_a_list_of_a_million_nodes(objects, trace):
    live = trace(objects, "chain").folded(heap="managed", metric="live-count")
    assert live.total("Objects.Chain", "[Link]") == 1_000_000


@pytest.mark.parametrize("case", ["local", "collected-local"])
def test_a_local_of_main_shows_in_the_report(objects, trace, cli, case):
    traced = trace(objects, case)
    assert traced.folded(heap="managed", metric="live").total("[Local]") == 0
    assert "Objects.FillLocal" in cli("report", traced.path).stdout


@pytest.mark.everywhere(runtime=["net11"])
def test_the_profiler_does_not_switch_on_the_runtimes_event_source(objects, trace, runtime):
    allocated = trace(objects, "chain", runtime=runtime).folded(metric="allocated")
    assert not [stack for stack in allocated if any("ManifestBuilder" in frame for frame in stack)]


def test_the_compilers_total_matches_the_runtimes_counter(program, trace, tmp_path):
    hook = {"DOTNET_STARTUP_HOOKS": program("PrintAllocated.cs").path}
    traced = trace(compiler_command(tmp_path, classes=200), env=hook)

    allocated = traced.folded(heap="managed", metric="allocated")
    total = sum(allocated.values())
    assert total == pytest.approx(int(re.search(r"allocated=(\d+)", traced.stdout)[1]), rel=0.01)
    unnamed = re.compile(r"^\[\]$|0x[0-9a-f]+$|unknown|^<(cut|overflow)>$")
    assert sum(size for stack, size in allocated.items() if any(map(unnamed.search, stack))) < total / 1000
