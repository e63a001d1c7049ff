"""`gc`, the metric `promoted` and `--generation`, against the runtime's own figures."""

import functools
import json

import pytest

import mixedtrace
from tests import harness, in_process
from tests.puppets import attached

SMALL_GEN0 = {"DOTNET_GCgen0size": "400000", "DOTNET_GCgen0MaxBudget": "400000"}
SERVER = {"DOTNET_gcServer": 1, "DOTNET_GCHeapCount": 2, "DOTNET_GCDynamicAdaptationMode": 0}
MODES = {"exact": [], "sampled": ["--sample"]}


def figures_in(output):
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def short_names(rows):
    return [row["name"].removeprefix("GcCauses.") for row in rows]


@pytest.fixture(scope="module")
def caused(program, trace):
    @functools.cache
    def caused(words, mode="sampled", runtime=None, server=False):
        env = SMALL_GEN0 | (SERVER if server else {})
        traced = trace(program("GcCauses.cs"), *words.split(), options=MODES[mode], runtime=runtime, env=env)
        view = mixedtrace.load(traced.path).select()
        return mixedtrace.gc_report(view, every_gc=True), figures_in(traced.stdout), view

    return caused


EVERY_CAUSE = "large window induce tokens"


def check_against_runtime(report, truth, size_tolerance=0):
    assert report["count"] == truth["count"] and report["ours"]["count"] == 1
    assert not any("Lost" in warning for warning in report["warnings"])
    assert report["pause"] * 1e6 == pytest.approx(truth["pause"], rel=0.01)
    *gcs, ours = report["gcs"]
    assert [gc["number"] for gc in gcs] == list(range(1, truth["count"] + 1))
    assert sum(gc["generation"] == 2 for gc in gcs) == truth["gen2"]
    assert (ours["cause"], ours["generation"], ours["background"]) == ("mixedtrace", 2, False)
    last = gcs[-1]
    assert (last["reason"], last["caller"]) == ("InducedCompacting", "GcCauses.PrintFigures")
    assert last["compacting"] and round(last["pause"] * 1e6) == truth["last_pause"]
    assert sum(last["after"].values()) == pytest.approx(truth["last_size"], abs=size_tolerance)
    assert last["after"]["loh"] == truth["last_loh"]
    assert all(gc["before"] for gc in gcs)
    assert report["longest"] == max(gc["pause"] for gc in gcs)


def check_culprits(report, has_young_gcs=True):
    induced = dict(zip(short_names(report["induced"]), report["induced"], strict=True))
    assert induced["Tidy"]["gcs"] == 10 and induced["Tidy"]["lines"][0]["path"].endswith("GcCauses.cs")
    # An attach starts the runtime's event sources, and their static fields lie on the POH.
    assert [name for name in short_names(report["large_objects"]) if name != "<static ctor>"] == ["Render"]
    if has_young_gcs:
        assert short_names(report["promotion"])[0] == "Slide"
        assert short_names(report["allocation"])[:2] == ["Tokenize", "Slide"]


@pytest.mark.everywhere(mode=["sampled"])
@pytest.mark.parametrize("mode", MODES)
def test_figures_are_the_runtimes_and_each_cause_has_its_culprit(caused, mode, runtime):
    report, truth, _ = caused(EVERY_CAUSE, mode, runtime)
    # On 32-bit ARM, the runtime's events and GCMemoryInfo differ by about 2 kB.
    check_against_runtime(report, truth, 8192 if str(runtime) == "armhf" else 0)
    check_culprits(report)


def test_server_gc_runs_gcs_on_its_own_threads_but_the_callers_are_known(caused):
    report, truth, _ = caused(EVERY_CAUSE, server=True)
    check_against_runtime(report, truth)
    check_culprits(report, has_young_gcs=False)


def test_large_objects_cause_the_gen2_gcs_though_small_ones_allocate_more(caused):
    report, truth, _ = caused("large tokens")
    (culprit,) = report["large_objects"]
    assert culprit["gcs"] == pytest.approx(truth["gen2"] - 1, rel=0.05) and truth["gen2"] > 10
    assert not report["promotion"] and short_names(report["induced"]) == ["PrintFigures"]


def test_gen2_gcs_that_promotion_causes_are_not_blamed_on_large_objects(caused):
    report, truth, _ = caused("window tokens")
    assert truth["gen2"] > 2 and not report["large_objects"]
    full = {kind["cause"] for kind in report["kinds"] if kind["generation"] == 2}
    assert "promotion" in full and "large objects" not in full


@pytest.mark.parametrize("mode", MODES)
def test_what_is_promoted_is_what_the_program_keeps_through_gcs(caused, mode):
    slide = caused(EVERY_CAUSE, mode, 10)[2].select(focus="Slide", metric="promoted")
    buffers, in_window = 200_000 * 320, 30_000 * 320
    assert slide.total == pytest.approx(buffers, abs=3 * slide.margin(slide.variance().sum()))
    dead = slide.select(metric="promoted-dead")
    assert dead.total == pytest.approx(buffers - in_window, abs=3 * dead.margin(dead.variance().sum()))
    tokens = slide.select(focus="Tokenize")
    assert tokens.total < tokens.select(metric="allocated").total / 50


@pytest.mark.parametrize("metric", ["live", "allocated", "temporary", "confirmed", "peak", "promoted"])
def test_the_generations_add_up(caused, metric):
    view = caused(EVERY_CAUSE, "exact", 10)[2].select(heap="managed", metric=metric)
    is_frozen = view.profile.trace.counters["area"] == 5
    for at in ("closing", "end"):
        parts = [view.select(at=at, generation=name).values for name in (0, 1, 2, "loh", "poh")]
        assert min(part.min() for part in parts) >= 0
        assert (sum(parts) == view.select(at=at).values * ~is_frozen).all()


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("large", "pooled"),
        ("rented", "pooled"),
        ("joined", "built"),
        ("window", "reused"),
        ("induce", "none"),
    ],
)
def test_the_advised_cure_spares_most_gen2_gcs(caused, fault, cure):
    before, after = (caused(f"{word} tokens")[1]["gen2"] - 1 for word in (fault, cure))
    assert after * 2 <= before and before >= 4


def sites_in(view, generation, metric):
    view = view.select(generation=generation, metric=metric)
    groups = view.group("site", view.values)
    sites = {groups.name(group): n for group, n in enumerate(groups.own(view.values).tolist()) if n}
    return {
        name.removeprefix("GcCauses."): n for name, n in sites.items() if ".Keep" in name or ".Die" in name
    }


@pytest.mark.everywhere
@pytest.mark.not_on("armhf", reason="its GC moves the objects that are meant for gen1 to gen2")
def test_objects_are_in_the_generation_that_the_runtime_says(program, trace, runtime):
    traced = trace(program("GcCauses.cs"), "place", runtime=runtime, env={"DOTNET_GCgen0size": "4000000"})
    assert traced.stdout.split() == ["placed", "210"]
    view = mixedtrace.load(traced.path).select(at="closing", focus="[System.Byte[]]")
    for generation, live, dead in (
        (0, ["KeepInGen0", "KeepBelowThreshold"], []),
        (1, ["KeepInGen1"], ["DieInGen1"]),
        (2, ["KeepInGen2"], ["DieInGen2"]),
        ("loh", ["KeepAboveThreshold"], []),
        ("poh", ["KeepPinned", "KeepLargePinned"], []),
    ):
        assert sites_in(view, generation, "live-count") == dict.fromkeys(live, 10)
        assert sites_in(view, generation, "promoted-dead-count") == dict.fromkeys(dead, 10)
        assert sites_in(view, generation, "allocations") == dict.fromkeys(live + dead, 10)


@pytest.fixture(scope="module")
def with_higher_threshold(program, trace):
    env = {"DOTNET_GCLOHThreshold": "20000"}
    return trace(program("GcCauses.cs"), "place", options=["--heap-graph"], env=env).path


def test_the_split_is_at_the_threshold_that_is_in_force(with_higher_threshold):
    view = mixedtrace.load(with_higher_threshold).select()
    assert mixedtrace.gc_report(view)["loh_threshold"] == 0x20000
    assert not sites_in(view, "loh", "allocations")


def test_boxed_values_are_marked(with_higher_threshold):
    rows = in_process.cli("types", with_higher_threshold, "--focus=GcCauses.Keep").stdout.splitlines()
    assert [row.split()[-2] for row in rows if row.endswith("(boxed)")] == ["System.TimeSpan"]
    assert (
        "boxed [System.TimeSpan]"
        in in_process.cli("report", with_higher_threshold, "--focus=KeepBoxed").stdout
    )


def test_why_takes_generations_from_the_graph(with_higher_threshold):
    words = ["why", with_higher_threshold, "byte[]", "--generation=POH", "--focus=GcCauses.Keep", "--json"]
    assert json.loads(in_process.cli(*words).stdout)["count"] == 20


def test_an_attached_recording_has_the_gcs_of_its_own_time(program, tmp_path):
    path = tmp_path / "trace.mxt"
    with harness.started(program("GcCauses.cs"), "wait", *EVERY_CAUSE.split(), env=SMALL_GEN0) as process:
        assert process.stdout.readline() == "ready\n"
        with attached(process.pid, path):
            print(file=process.stdin, flush=True)
            truth = figures_in("".join(process.stdout.readline() for _ in range(6)))
    report = mixedtrace.gc_report(mixedtrace.load(path).select(), every_gc=True)
    check_against_runtime(report, truth)
    check_culprits(report)


def test_the_timeline_shows_the_pauses(caused):
    report, _, view = caused(EVERY_CAUSE, "sampled", 10)
    path = view.profile.trace.path
    assert sum(json.loads(in_process.cli("timeline", path, "--json").stdout)["paused"]) == pytest.approx(
        report["pause"]
    )
    assert "Paused for GCs" in in_process.cli("timeline", path).stdout


@pytest.mark.parametrize("words", [["gc"], ["top", "--generation=2"], ["top", "--metric=promoted"]])
def test_a_trace_from_before_these_figures_is_refused_rather_than_shown_as_zeros(words):
    result = in_process.cli(
        words[0], harness.PROGRAMS.parent / "traces/version1.mxt", *words[1:], status=None
    )
    assert result.returncode and "earlier version" in result.stderr
