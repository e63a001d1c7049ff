"""On real runtimes: GC handles, load contexts, pins and the finalizer queue get their findings and cures."""

import contextlib
import functools
from typing import NamedTuple

import pytest

import mixedtrace
from devtools.paths import CHECKOUT
from mixedtrace.query.resident import split_resident
from tests import harness, puppets, recordings

MB = 10**6
HANDLES = 1_000_000
HANDLES_ERROR = 0.35  # Five standard errors, however the handles fall among the recorder's moments.
SITUATIONS = ("handles", "unload", "emit", "pins", "memory")
OUR_KINDS = {"handles", "load-contexts", "assemblies", "pins", "gc-gaps", "finalizer", "finalizer-blocked"}
MODES = ("exact", "sample", "attach", "snapshot")


class Outcome(NamedTuple):
    view: mixedtrace.View
    answers: dict[str, str]
    findings: dict[str, dict]

    @property
    def gauges(self):
        return self.view.profile.trace.gauges(self.view.at.number)

    @property
    def split(self):
        return split_resident(self.view.profile, self.view.at)

    def site(self, kind):
        return (self.findings[kind]["site"] or {}).get("name")


@contextlib.contextmanager
def running(folder, mode, *arguments, runtime=None, env=None, **options):
    """The program, recorded in that mode to trace.mxt. Launched ones end with the snapshot `done`."""
    app = harness.program("Owned.cs", CHECKOUT / "samples/control/Mixedtrace.cs")
    path = folder / "trace.mxt"
    env = {"DOTNET_GCgen0size": "800000", **(env or {})}
    if mode in ("exact", "sample"):
        env = recordings.variables(folder, app, env, sample=mode == "sample", **options)
    with puppets.started(app.command(*arguments, runtime=runtime), env=env) as program:
        with puppets.attached(program.pid, path) if mode == "attach" else contextlib.nullcontext():
            yield program
        if mode == "snapshot":
            harness.cli("snapshot", program.pid, "-o", path)
        elif mode != "attach":
            program("done")
        program("release")
        program.finish()


def outcome(folder, mode, answers):
    view = mixedtrace.load(folder / "trace.mxt").select(at="done" if mode in ("exact", "sample") else None)
    found = {one["kind"]: one for one in reversed(mixedtrace.findings(view))}
    return Outcome(view, answers, found)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    @functools.cache
    def recorded(mode, runtime=None, *arguments, situations=SITUATIONS, server=False, heap_graph=True):
        folder = tmp_path_factory.mktemp(mode)
        env = {"DOTNET_gcServer": 1, "DOTNET_GCDynamicAdaptationMode": 0} if server else {}
        with running(folder, mode, *arguments, runtime=runtime, env=env, heap_graph=heap_graph) as program:
            answers = {situation: program(situation) for situation in situations}
        return outcome(folder, mode, answers)

    return recorded


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.mark.everywhere(mode=["sample"])
@pytest.mark.not_on("emulated", reason="Its RSS is the emulator's")
def test_handles_are_counted_and_lead_to_their_line(recorded, mode, runtime):
    faulty = recorded(mode, runtime)
    assert HANDLES <= faulty.gauges["handles.weak"] < HANDLES + 1000
    assert 200 <= faulty.gauges["handles.pinned"] < 220
    assert 8 * MB <= faulty.split.parts["handles"] < 9 * MB
    assert faulty.findings["handles"]["bytes"] >= 8 * MB
    if mode != "snapshot":
        assert faulty.site("handles") == "Owned.Subscribe"
        assert "Free each GCHandle" in faulty.findings["handles"]["cure"]
        made = faulty.view.select(metric="handles")
        assert made.select(focus="Owned.Subscribe").total == pytest.approx(HANDLES, rel=HANDLES_ERROR)
        assert made.select(focus="Owned.Borrow").total == 0
        assert made.select(metric="pinned-handles", focus="Owned.BeginReceive").total == 200


def test_contexts_that_did_not_unload_are_counted_with_their_holder(recorded, mode, runtime):
    faulty = recorded(mode, runtime)
    assert faulty.gauges["load_contexts.unloading"] == int(faulty.answers["unload"]) == 12
    finding = faulty.findings["load-contexts"]
    assert (finding["holder"], "event handlers" in finding["cure"]) == ("static field Owned.Changed", True)
    assert finding["bytes"] >= 12 * 300_000
    assert faulty.site("load-contexts") == (None if mode == "snapshot" else "Owned.RunPlugin")


def test_assemblies_are_counted_as_the_runtime_lists_them(recorded, mode, runtime):
    faulty = recorded(mode, runtime)
    loaded = faulty.gauges["assemblies.fixed"] + faulty.gauges["assemblies.collectible"]
    assert 0 <= loaded - int(faulty.answers["emit"]) <= 3  # The later situations load a few.
    assert (faulty.gauges["assemblies.emitted"], faulty.gauges["assemblies.collectible"]) == (300, 12)
    assert faulty.site("assemblies") == (None if mode == "snapshot" else "Owned.EmitProxy")


def test_gaps_that_pins_hold_name_the_pins(recorded, mode, runtime):
    faulty = recorded(mode, runtime)
    assert faulty.findings["pins"]["bytes"] >= 30 * MB
    assert faulty.site("pins") == (None if mode == "snapshot" else "Owned.BeginReceive")


def test_the_gcs_memory_agrees_with_the_runtimes_figures(recorded, runtime):
    """The program's last GC is the recording's last before the snapshot, which changes little."""
    faulty = recorded("sample", runtime, situations=("pins", "memory"), heap_graph=False)
    fragmented, committed, pinned = map(int, faulty.answers["memory"].split())
    trace = faulty.view.profile.trace
    gaps = trace.gauge_series("heap.size") - trace.gauge_series("heap.objects")
    assert faulty.gauges["heap.pinned"] == pinned
    assert gaps[faulty.view.at.number] == pytest.approx(fragmented, rel=0.05)
    held = faulty.split.held_by_gc
    assert held.gaps == pytest.approx(fragmented, rel=0.1)
    assert sum(held.parts.values()) == faulty.split.parts["gc_held"] <= committed + 8 * MB
    assert (faulty.site("pins"), "can hold" in faulty.findings["pins"]["evidence"]) == (
        "Owned.BeginReceive",
        True,
    )


def test_server_gc_has_a_handle_table_for_each_processor(recorded):
    faulty = recorded("sample", situations=("handles", "unload"), server=True, heap_graph=False)
    assert HANDLES <= faulty.gauges["handles.weak"] < HANDLES + 1000
    assert faulty.site("handles") == "Owned.Subscribe"
    assert (
        faulty.findings["load-contexts"]["evidence"] == "12 load contexts were asked to unload and did not."
    )


def test_the_cures_help(recorded, runtime):
    faulty, cured = recorded("sample", runtime), recorded("sample", runtime, "cured")
    assert not OUR_KINDS & set(cured.findings)
    assert (cured.answers["unload"], cured.gauges.get("assemblies.collectible", 0)) == ("0", 0)
    assert cured.gauges["handles.weak"] < 1000
    assert cured.split.parts["handles"] < MB
    assert faulty.gauges["heap.size"] - cured.gauges["heap.size"] > faulty.findings["pins"]["bytes"] / 2
    assert cured.split.parts["runtime"] < faulty.split.parts["runtime"] - MB


@pytest.mark.parametrize(
    ("situation", "advice"), [("register", "Drop that reference"), ("dynamic", "`dynamic`")]
)
def test_other_holders_of_contexts_have_cures_that_help(recorded, situation, advice):
    faulty, cured = (recorded("sample", None, twin, situations=(situation,)) for twin in ("faulty", "cured"))
    assert [one.answers[situation] for one in (faulty, cured)] == ["12", "0"]
    assert advice in faulty.findings["load-contexts"]["cure"]
    assert not OUR_KINDS & set(cured.findings)


def test_contexts_that_were_never_asked_to_unload(recorded):
    faulty, cured = (recorded("sample", None, twin, situations=("load",)) for twin in ("faulty", "cured"))
    assert [one.gauges["load_contexts"] for one in (faulty, cured)] == [111, 1]
    assert [one.answers["load"] for one in (faulty, cured)] == ["111", "1"]
    assert (faulty.site("assemblies"), "Call Unload" in faulty.findings["assemblies"]["cure"]) == (
        "Owned.OpenContext",
        True,
    )
    assert not OUR_KINDS & set(cured.findings)


@pytest.mark.parametrize(("mode", "heap_graph"), [("exact", True), ("sample", False)])
def test_objects_that_await_finalization_are_not_live(recorded, mode, heap_graph, runtime):
    faulty = recorded(mode, runtime, situations=("documents",), heap_graph=heap_graph)
    assert faulty.findings["finalizer"]["bytes"] == pytest.approx(36 * MB, rel=0.02)
    assert (faulty.site("finalizer"), "live" in faulty.findings) == ("Owned.Filled", False)
    assert faulty.split.parts["gc_finalizing"] > 25 * MB > 2 * faulty.split.parts["gc_live"]


def test_disposed_objects_await_nothing(recorded):
    cured = recorded("exact", None, "cured", situations=("documents",))
    assert not OUR_KINDS & set(cured.findings)
    assert cured.gauges["heap.objects"] < MB


@pytest.mark.parametrize("twin", ["faulty", "cured"])
def test_a_blocked_finalizer_thread_is_told(tmp_path, twin, runtime):
    def has_waited_long_enough():
        trace = mixedtrace.load(tmp_path / "trace.mxt").trace
        since = trace.gauge_series("time.finalizer_behind")[-1]
        return since and trace.moments[-1].time - since > 3e6

    with running(tmp_path, "sample", twin, runtime=runtime, heap_graph=True) as program:
        program("block")
        if twin == "faulty":
            harness.wait_until(has_waited_long_enough)
    result = outcome(tmp_path, "sample", {})
    if twin == "cured":
        assert not OUR_KINDS & set(result.findings)
        assert not result.gauges.get("finalizer.queued")
    else:
        evidence = result.findings["finalizer-blocked"]["evidence"]
        assert ("500 objects wait" in evidence, evidence.endswith("is in Connection.Finalize.")) == (
            True,
            True,
        ), evidence
