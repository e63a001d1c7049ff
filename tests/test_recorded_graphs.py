"""When a recording takes a heap graph, and what that leaves of the program's GC."""

import time

import pytest

import mixedtrace
from mixedtrace.query.graphs import graph_moments
from tests import harness, puppets
from tests.snapshots import census, grown, roots_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.mxt"


def launched(path, *options, runtime=None):
    return grown(harness.traced_command(path, [], options=options), runtime=runtime)


def test_attach_ends_with_a_graph_of_what_was_there_before(path, runtime):
    with grown(runtime=runtime) as app:
        app("links 1200000")
        with puppets.attached(app.pid, path, "--quiet"):
            app("links 300000")
        assert app("background") == "True"
    trace = mixedtrace.load(path).trace
    assert census(trace)["Link"] == 1_500_000
    assert roots_of(trace, "InGeneric") == [("static", "Cache<System.String>.Value")]
    # Some 70 samples stand for the new links alone.
    assert trace.table("graph_origins")["estimate"].sum() == pytest.approx(300_000 * 24, rel=0.6)
    assert not puppets.losses(path)


@pytest.mark.parametrize(("option", "collections"), [("--no-heap-graph", "2"), ("--no-gc", "0")])
def test_attach_without_a_graph_or_a_gc(path, cli, option, collections):
    with grown() as app:
        with puppets.attached(app.pid, path, option):
            cli("ctl", app.pid, "snapshot")
        assert app("collections") == collections
    profile = mixedtrace.load(path)
    assert not graph_moments(profile.trace)
    assert any("--no-gc was given" in warning for warning in profile.warnings()) == (option == "--no-gc")


@pytest.mark.parametrize(
    ("options", "links", "kinds"),
    [
        ([], 1000, ["exit"]),
        (["--sample"], 1_100_000, []),
        (["--no-heap-graph"], 1000, []),
        (["--sample", "--heap-graph"], 1_100_000, ["snapshot", "exit"]),
    ],
)
def test_a_launched_recording_takes_the_graphs_that_are_cheap_or_asked_for(path, cli, options, links, kinds):
    with launched(path, *options) as app:
        app(f"links {links}")
        cli("ctl", app.pid, "snapshot")
        app.finish()
    profile = mixedtrace.load(path)
    assert [place.moment.kind for place in graph_moments(profile.trace)] == kinds
    assert not puppets.losses(path)
    if kinds:
        assert census(profile.trace)["Link"] == links


@pytest.mark.long
@pytest.mark.parametrize(
    ("options", "assemblies", "seconds", "has_graph"),
    [
        (["--sample"], 10, 0, True),
        (["--sample"], 70, 0, False),
        (["--sample"], 70, 10, True),
        (["--sample", "--heap-graph"], 70, 0, True),
        ([], 70, 0, True),
    ],
)
def test_sampling_spares_a_short_run_of_a_large_program_its_graph(
    path, options, assemblies, seconds, has_graph
):
    with launched(path, *options) as app:
        app(f"assemblies {assemblies}")
        time.sleep(seconds)
        app.finish()
    profile = mixedtrace.load(path)
    if has_graph:
        assert graph_moments(profile.trace)
    elif profile.trace.moments[-1].time < 10_000_000:  # Unless the machine has stalled.
        assert not graph_moments(profile.trace)
    assert not puppets.losses(path)


@pytest.mark.parametrize("options", [[], ["--sample"]])
def test_a_gen0_full_of_garbage_takes_one_gc(path, cli, runtime, options):
    command = harness.traced_command(path, [], options=[*options, "--heap-graph"])
    with grown(command, runtime=runtime, env={"DOTNET_GCgen0size": "8000000"}) as app:
        before = int(app("links 1000", "garbage 1500000", "collections"))
        cli("ctl", app.pid, "snapshot")
        assert int(app("collections")) == before + 1
        app("garbage 1500000")
        app.finish()
    trace = mixedtrace.load(path).trace
    assert [place.moment.kind for place in graph_moments(trace)] == ["snapshot", "exit"]
    assert census(trace)["Link"] == 1000


def test_background_gc_stays_on_with_heap_graphs(path, cli, runtime):
    with launched(path, "--heap-graph", runtime=runtime) as app:
        app("links 300000")
        cli("ctl", app.pid, "snapshot")
        assert app("background") == "True"
        app.finish()
    trace = mixedtrace.load(path).trace
    assert roots_of(trace, "OnThreadInGeneric") == [("thread-static", "Cache<System.String>.Current")]
