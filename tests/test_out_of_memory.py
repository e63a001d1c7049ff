"""A failed allocation leads the report, with its size, its stack and the limit that it met."""

import resource

import pytest

import mixedtrace
from tests import harness
from tests.snapshots import grown
from tests.trace_builder import TraceBuilder

MIB = 1 << 20
LIMIT = {"DOTNET_GCHeapHardLimit": f"{80 * MIB:x}"}
SERVER = {"DOTNET_gcServer": 1, "DOTNET_GCHeapCount": 2, "DOTNET_GCDynamicAdaptationMode": 0}


def findings_in(path):
    return mixedtrace.findings(mixedtrace.load(path).select())


@pytest.fixture
def starved(program, trace):
    def starved(word, env=LIMIT, **options):
        traced = trace(program("Starved.cs"), word, env=env, **options)
        return traced, findings_in(traced.path)

    return starved


def check_upload(found):
    assert (found[0]["kind"], found[0]["site"]["name"]) == ("out-of-memory", "Starved.Receive")
    assert found[0]["bytes"] == pytest.approx(64 * MIB, abs=100)
    assert "GC hard limit of 83.9 MB" in found[0]["evidence"] and "times" not in found[0]["evidence"]
    assert found[0]["site"]["lines"][0]["path"].endswith("Starved.cs")


@pytest.mark.everywhere(runtime=["musl", "net11"])
def test_a_program_that_survives(starved, runtime):
    traced, found = starved("catch", runtime=runtime, options=["--sample"])
    assert traced.stdout == "failed\n"
    check_upload(found)


def test_a_program_that_crashes(starved, cli):
    traced, found = starved("crash", status=-6)
    check_upload(found)
    assert "OutOfMemoryException" in cli("report", traced.path).stdout


def test_server_gc(starved):
    check_upload(starved("catch", env=LIMIT | SERVER)[1])


def test_a_heap_that_is_full_of_small_objects(starved):
    first = starved("small", options=["--sample"])[1][0]
    assert (first["kind"], first["site"]["name"]) == ("out-of-memory", "Starved.Hoard")
    assert first["bytes"] in (0, 8024)  # The GC may not keep a small object's size, but no other will do.


def test_a_native_block_past_the_address_space(starved):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (20 * 10**9, 20 * 10**9))

    traced, found = starved("native", preexec_fn=limit)
    assert traced.stdout == "failed\n"
    (only,) = (finding for finding in found if finding["kind"] == "out-of-memory")
    assert (only["bytes"], only["site"]["name"]) == (1 << 36, "Starved.Reserve")
    assert "address-space limit of 20.0 GB" in only["evidence"]


@pytest.mark.parametrize(("words", "status"), [([], 0), (["crash"], -6)])
def test_the_trace_goes_on_when_no_page_can_be_mapped(program, trace, words, status):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    app = program("full_address_space.c")
    traced = trace(app, *words, preexec_fn=limit, options=["--native"], status=status)
    live = traced.folded(heap="native", metric="live")
    assert not [text for text in mixedtrace.load(traced.path).warnings() if "Writing the file" in text]
    assert (live.total("keep_before"), live.total("keep_after")) == (7001, 0 if words else 7002)
    failed = [one["bytes"] for one in findings_in(traced.path) if one["kind"] == "out-of-memory"]
    assert failed == [1_000_000] * len(words)


@pytest.mark.parametrize(
    ("word", "limit", "output"), [("stream", 80, "done"), ("catch", 600, "done"), ("pretend", 80, "failed")]
)
def test_the_cures_help_and_a_mere_exception_is_no_failure(starved, word, limit, output):
    traced, found = starved(word, env={"DOTNET_GCHeapHardLimit": f"{limit * MIB:x}"}, options=["--sample"])
    assert traced.stdout.strip() == output
    assert "out-of-memory" not in [finding["kind"] for finding in found]


@pytest.mark.parametrize(("room", "output"), [(130, "failed"), (1000, "done")])
def test_a_cgroup_sets_the_gcs_limit_and_raising_it_helps(group, program, tmp_path, room, output):
    group.leave_room(room * MIB)
    command = harness.traced_command(tmp_path / "a.mxt", program("Starved.cs"), "catch", options=["--sample"])
    assert harness.run([*group.launcher, *command]).stdout.strip() == output
    cures = [one["cure"] for one in findings_in(tmp_path / "a.mxt") if one["kind"] == "out-of-memory"]
    assert [cure.endswith("raise the cgroup's limit.") for cure in cures] == [True] * (output == "failed")


@pytest.mark.parametrize(
    ("word", "limit", "is_near"), [("hold", 80, True), ("hold", 160, False), ("churn", 80, False)]
)
def test_live_objects_near_the_hard_limit_lead_the_report(starved, runtime, word, limit, is_near):
    env = {"DOTNET_GCHeapHardLimit": f"{limit * MIB:x}"}
    traced, found = starved(word, env=env, runtime=runtime, options=["--sample"])
    assert traced.stdout == "done\n"
    near = [one for one in found if one["kind"] == "limit"]
    assert near == found[:is_near]
    assert [one["bytes"] for one in near] == pytest.approx([8000 * 8024] * is_near, rel=0.01)
    assert all("of a GC hard limit of 83.9 MB" in one["evidence"] for one in near)


@pytest.mark.parametrize(("links", "is_near"), [(2_600_000, True), (1_000_000, False)])
def test_a_snapshot_knows_the_hard_limit_too(cli, tmp_path, runtime, links, is_near):
    with grown(runtime=runtime, env=LIMIT) as app:
        app(f"links {links}")
        cli("snapshot", app.pid, "-o", tmp_path / "a.mxt")
    assert [one["kind"] for one in findings_in(tmp_path / "a.mxt")] == ["limit"] * is_near + ["live"]


@pytest.mark.parametrize(
    ("used", "ending", "is_found"), [(98, "tick", True), (98, "exit", False), (60, "tick", False)]
)
def test_a_trace_that_stops_in_a_full_cgroup(tmp_path, used, ending, is_found):
    built = TraceBuilder()
    for name, size in (("rss", used), ("cgroup.usage", used), ("cgroup.limit", 100)):
        built.gauge(name, size * MIB)
    built.moment(5, ending)
    assert ([one["kind"] for one in findings_in(built.save(tmp_path))][:1] == ["oom-kill"]) == is_found
