"""Estimates before .NET 10, where AllocationTick also counts the unused parts of allocation contexts."""

import pytest

import mixedtrace
from devtools.dotnet import RUNTIMES
from tests import harness, puppets

CASES = [(major, mode) for major in RUNTIMES if major < 10 for mode in ("sample", "attach")] + [(8, "server")]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "net{}-{}".format(*case))
def path(request, program, tmp_path_factory):
    runtime, mode = request.param
    path = tmp_path_factory.mktemp("contexts") / "trace.mxt"
    command = program("Contexts.cs").command(runtime=runtime)
    if mode == "attach":
        puppets.attach_between_pauses(command, path)
    else:
        env = {"DOTNET_gcServer": 1, "DOTNET_GCHeapCount": 2} if mode == "server" else None
        harness.record(path, command, options=["--sample"], input="", env=env)
    return path


def test_a_threads_first_object_does_not_stand_for_a_whole_context(path):
    live = harness.folded(path, heap="managed", metric="live")
    # A tick's amount is over 300 times too much for each of these.
    assert live.total("[BriefNote]") == pytest.approx(2000 * 24, rel=0.2)
    assert live.total("[IdleNote]") == pytest.approx(40 * 200 * 24, rel=0.2)
    # It gets few samples, and fixed steps can favour it. One context in 13 is sampled.
    assert live.total("[BusyNote]") <= 500 * 24 * 14


def test_such_samples_have_a_margin_to_match(path):
    profile = mixedtrace.load(path)
    view = profile.select(heap="managed", focus="[IdleNote]")
    assert 0.05 < view.margin(view.variance().sum()) / view.total < 0.2
    assert ["coarser" in warning for warning in profile.warnings()] == [True]


def test_the_unused_ends_of_contexts_are_not_counted(path):
    allocated = harness.folded(path, heap="managed", metric="allocated")
    assert allocated.total("[System.Int32[]]") == pytest.approx(8 * 5000 * 5000, rel=0.03)


def test_short_and_concurrent_threads_keep_their_bytes(path):
    allocated = harness.folded(path, heap="managed", metric="allocated")
    assert allocated.total("[System.Int16[]]") == pytest.approx(500 * 100 * 1000, rel=0.15)
    assert allocated.total("[System.Int64[]]") == pytest.approx(200 * 300 * 1000, rel=0.2)
    assert allocated.total("Contexts.WakeBetweenCollections") == pytest.approx(40 * 500 * 1000, rel=0.15)
