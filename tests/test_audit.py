"""Every trace holds the runtime's own figures. A healthy one agrees with them, and a gap is named."""

import pytest

import mixedtrace
from devtools.paths import CHECKOUT
from mixedtrace.launch.environment import library_path
from mixedtrace.query.audit import audit_at
from mixedtrace.query.resident import split_resident
from tests import harness, puppets
from tests.recordings import record, warnings

MB = 10**6
KEPT = 40 * MB  # By the step `keep`, besides its list.
PICTURES = 100 * (2 << 20)
SMALL_BUDGET = {"DOTNET_GCgen0size": "800000"}
# The steps of Audited.cs.
EVERY_HABIT = (
    "first churn reset churn second idle brief third pins large fourth background fifth"
    " pause churn resume churn sixth busy"
)


@pytest.fixture(scope="module")
def app():
    return harness.program("Audited.cs", CHECKOUT / "samples/control/Mixedtrace.cs")


@pytest.fixture(
    scope="module",
    params=[(0, False), (1, False), (1, True)],
    ids=["workstation-exact", "server-exact", "server-sampled"],
)
def healthy(request, app, runtime, tmp_path_factory):
    """The trace of every habit, and what its program was told."""
    server, sample = request.param
    env = SMALL_BUDGET | {"DOTNET_gcServer": server}
    folder = tmp_path_factory.mktemp("healthy")
    traced = record(folder, app, *EVERY_HABIT.split(), runtime=runtime, env=env, sample=sample)
    return mixedtrace.load(traced.path), told_by_snapshot(traced)


def told_by_snapshot(traced):
    """What the runtime told the program: the bytes allocated, the heap's size, and the gaps in it."""
    return {name: tuple(map(int, figures)) for name, *figures in map(str.split, traced.stdout.splitlines())}


def audit(profile, at=None):
    return audit_at(profile.trace, profile.select(at=at).at)


def test_the_runtimes_heap_figures_are_those_that_the_program_is_told(healthy):
    profile, told = healthy
    for name, (_, heap_size, gaps) in told.items():
        found = audit(profile, name)
        assert (found.heap_size, found.live.runtime) == (heap_size, heap_size - gaps)


@pytest.mark.parametrize("server", [0, 1], ids=["workstation", "server"])
def test_the_runtimes_allocated_bytes_are_those_that_the_program_is_told(app, tmp_path, runtime, server):
    # These would leave stretches without a figure.
    env = SMALL_BUDGET | {
        "DOTNET_gcServer": server,
        "DOTNET_gcConcurrent": 0,
        "DOTNET_GCDynamicAdaptationMode": 0,
    }
    traced = record(tmp_path, app, "churn", "large", "end", runtime=runtime, env=env, sample=True)
    allocated, _, _ = told_by_snapshot(traced)["end"]
    assert audit(mixedtrace.load(traced.path), "end").allocated.runtime == pytest.approx(allocated, rel=0.003)


def test_a_healthy_trace_agrees_at_every_moment(healthy):
    profile, _ = healthy
    audits = [found for moment in profile.moments if (found := audit_at(profile.trace, moment))]
    assert len(audits) > 6
    assert [fault for found in audits for fault in found.faults()] == []
    assert audit(profile, "fifth").unseen == 0
    assert audits[-1].allocated.runtime > 100 * MB
    assert "gc-memory-not-found" not in dict(profile.trace.notices)


def test_a_small_program_gets_no_warning(program, tmp_path, runtime):
    profile = mixedtrace.load(record(tmp_path, program("Hello.cs"), runtime=runtime).path)
    assert audit(profile).live.runtime > 0
    assert profile.warnings() == []


def test_many_threads_on_a_small_budget_get_no_warning(app, tmp_path):
    env = {"DOTNET_GCgen0size": "40000", "DOTNET_GCgen0MaxBudget": "40000"}
    assert mixedtrace.load(record(tmp_path, app, "idle", env=env).path).warnings() == []


def test_uninitialized_buffers_get_no_warning(app, tmp_path):
    profile = mixedtrace.load(record(tmp_path, app, "buffers", env={"DOTNET_GCgen0size": "1000000"}).path)
    allocated = audit(profile).allocated
    assert allocated.missed > allocated.tolerance and profile.warnings() == []


def test_objects_past_the_memory_cap_are_a_part_of_their_own(app, tmp_path, cli):
    traced = record(tmp_path, app, "keep", "keep", "keep", env=SMALL_BUDGET, max_memory="8M")
    document = traced.json("rss")
    parts = document["parts"]
    objects = document["audit"]["live"]["runtime"]
    assert parts["gc_live"] + parts["gc_unseen"] == pytest.approx(objects, rel=0.001)
    assert objects > 3 * KEPT
    assert parts["gc_unseen"] > parts["gc_live"] + parts["gc_held"]
    assert not document["audit"]["live"]["agrees"]
    assert document["findings"][0]["kind"] == "unseen"
    text = " ".join(cli("report", traced.path).stdout.split())
    assert "! The runtime counts" in text and "--max-memory" in text and "no leak" not in text


@pytest.mark.parametrize("sample", [False, True], ids=["exact", "sampled"])
def test_objects_of_a_pause_are_unseen_but_no_fault(app, tmp_path, sample):
    traced = record(tmp_path, app, "pause", "keep", "resume", env=SMALL_BUDGET, sample=sample)
    profile = mixedtrace.load(traced.path)
    assert not audit(profile).is_beyond_tolerance
    assert "while recording was off" in warnings(profile)
    document = traced.json("rss")
    assert KEPT < document["parts"]["gc_unseen"] < 1.1 * KEPT
    assert document["findings"][0]["cure"] == "To see who allocates them, record without the pause."


@pytest.mark.parametrize("runtime", [8, 10])
def test_each_attach_is_audited_from_its_own_start(app, tmp_path, runtime):
    env = SMALL_BUDGET | {"LD_LIBRARY_PATH": library_path().parent}
    steps = ["wait", "keep", "wait"] * 2
    with harness.started(app, *steps, runtime=runtime, env=env) as process:
        program = puppets.Puppet(process)
        process.stdout.readline()
        for older in (0, KEPT):
            path = tmp_path / f"{older}.mxt"
            with puppets.attached(process.pid, path):
                program("")
            found = audit(mixedtrace.load(path))
            assert not found.is_beyond_tolerance
            assert 0.5 * KEPT < found.allocated.runtime < 1.2 * KEPT
            assert found.unseen == pytest.approx(older, abs=found.live.tolerance)
            if not older:
                program("")


def check_one_instant(profile, at=None):
    """The pictures' blocks have all been written to, so those that are live are resident."""
    view = profile.select(heap="native", at=at)
    split = split_resident(profile, view.at)
    assert split.moment == view.at
    assert split.parts["malloc_live"] == pytest.approx(view.total, abs=10 * MB)
    return split


def test_finalizers_do_not_tear_the_figures_of_a_snapshot_or_of_the_exit(app, tmp_path):
    profile = mixedtrace.load(record(tmp_path, app, "pictures", "after", "pictures").path)
    check_one_instant(profile, "after")
    assert check_one_instant(profile).rss > PICTURES


def test_finalizers_do_not_tear_the_figures_of_a_detach(app, tmp_path, cli):
    with harness.started(app, "wait", "pictures", "wait") as process:
        process.stdout.readline()
        with puppets.attached(process.pid, tmp_path / "trace.mxt"):
            puppets.Puppet(process)("")
    assert check_one_instant(mixedtrace.load(tmp_path / "trace.mxt")).rss > PICTURES
    assert "no leak" not in cli("rss", tmp_path / "trace.mxt").stdout
