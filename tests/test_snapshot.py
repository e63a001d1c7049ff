"""`mixedtrace snapshot` on real processes that were started without the recorder."""

import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest

import mixedtrace
from devtools.other_runtimes import is_emulated, major
from mixedtrace.control import snapshot
from mixedtrace.control.channel import Channel
from mixedtrace.control.process import Process
from tests import harness, puppets, system
from tests.harness import wait_until
from tests.snapshots import FLAVOURS, census, graph_row, grown, roots_of, walkers
from tests.test_attach import contained

ROOTS = {
    "InStatic": ("static", "Grown.plain"),
    "Holder<InStruct>": ("static", "Grown.holder"),
    "InGeneric": ("static", "Cache<System.String>.Value"),
    "InValueGeneric": ("static", "Cache<System.Int64>.Value"),
    "OnThread": ("thread-static", "Grown.onThread"),
    "OnThreadInGeneric": ("thread-static", "Cache<System.String>.Current"),
    "Holder<OnThreadInStruct>": ("thread-static", "Scratch.Slot"),
    "OnStack": ("stack", "Grown.Keep"),
    "InHandle": ("handle", ""),
}
LINKS = 300_000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "snapshot.mxt"


@pytest.fixture(scope="module")
def taken(tmp_path_factory):
    """The path of one snapshot, and what the command printed."""
    path = tmp_path_factory.mktemp("snapshot") / "snapshot.mxt"
    with grown() as app:
        app(f"links {LINKS}")
        return path, harness.cli("snapshot", app.pid, "-o", path)


@pytest.mark.everywhere(flavour=["workstation"])
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_every_object_and_root_twice_and_background_gc_stays_on(path, runtime, flavour):
    with grown(runtime=runtime, env=FLAVOURS[flavour]) as app:
        for number in (1, 2):
            app(f"links {LINKS}")
            trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path, force=True)).trace
            counts = census(trace)
            assert (counts["Link"], counts["Item"], counts["Attached"]) == (number * LINKS, 10_000, 1)
            assert "Garbage" not in counts
            assert {name: roots_of(trace, name) for name in ROOTS} == {n: [root] for n, root in ROOTS.items()}
            rows = trace.table("graph_census")
            collected = rows["bytes"][rows["generation"] != 5].sum()
            # Without regions, the runtime also counts the gaps with which each heap's generations start.
            has_regions = major(runtime) > 6 and str(runtime) != "armhf"
            assert collected == pytest.approx(int(app("survivors")), abs=0 if has_regions else 200)
            assert graph_row(trace)["in_place"] == is_emulated(runtime)  # qemu refuses to make the copy.
        assert not walkers(app.pid)
        assert app("background") == str(str(runtime) != "armhf")  # That runtime has no background GC.
        app.finish()


# Roots are then asked for in the course of the GC, and one with few survivors can be over first.
@pytest.mark.parametrize("links", [0, 2_000_000])
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_gen0_full_of_garbage(path, runtime, flavour, links):
    with grown(runtime=runtime, env=FLAVOURS[flavour] | {"DOTNET_GCgen0size": "8000000"}) as app:
        app(f"links {links}")
        for _ in range(3):
            app("garbage 1500000")
            trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path, force=True)).trace
            assert census(trace)["Link"] == links
            assert {name: roots_of(trace, name) for name in ROOTS} == {n: [root] for n, root in ROOTS.items()}
        app.finish()


def test_the_report_names_the_holder(taken):
    path, printed = taken
    assert "Grown.head" in printed.stdout
    assert printed.stderr == f"mixedtrace: the snapshot is in {path}\n"
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_census_is_the_sum_of_the_objects_in_each_generation(taken):
    trace = mixedtrace.load(taken[0]).trace
    objects, ranges, rows = map(trace.table, ("graph_objects", "graph_generations", "graph_census"))
    index = np.searchsorted(ranges["start"], objects["address"], "right") - 1
    is_inside = (index >= 0) & (objects["address"] < (ranges["start"] + ranges["size"])[index])
    keys = objects["type"] * 6 + np.where(is_inside, ranges["generation"][index], 5)
    listed = rows["type"] * 6 + rows["generation"]
    assert np.bincount(keys)[listed].tolist() == rows["count"].tolist()
    assert np.bincount(keys, objects["size"])[listed].tolist() == rows["bytes"].tolist()
    assert rows["count"].sum() == len(objects) == graph_row(trace)["objects"]
    generation_of = dict(zip(objects["size"].tolist(), (keys % 6).tolist(), strict=True))
    assert (generation_of[24 + 20_000 * 8], generation_of[24 + 12_352]) == (3, 4)


def test_equal_strings_have_equal_hashes_and_the_file_has_no_contents(tmp_path):
    hashes = []
    with grown() as app:
        for name in "ab":
            trace = mixedtrace.load(mixedtrace.snapshot(app.pid, tmp_path / name)).trace
            values, counts = np.unique(trace.table("graph_hashes")["hash"], return_counts=True)
            hashes.append(set(values[counts == 1000].tolist()))
            assert not any("secret" in trace.strings[number] for number in range(len(trace.strings)))
    assert (len(hashes[0]), len(hashes[1])) == (10, 10)
    assert not hashes[0] & hashes[1]


def test_threads_and_their_thread_static_roots(taken):
    trace = mixedtrace.load(taken[0]).trace
    threads, roots = trace.table("graph_threads"), trace.table("graph_roots")
    names = [trace.strings[name] for name in threads["name"]]
    is_managed = dict(zip(names, threads["managed"].tolist(), strict=True))
    assert (is_managed["keeper"], is_managed[".NET Finalizer"], is_managed[".NET EventPipe"]) == (1, 1, 0)
    assert not [name for name in names if name.startswith("mixedtrace")]
    holders = roots["thread"][np.isin(roots["field"], trace.strings.numbers("onThread"))]
    assert holders.tolist() == [threads["id"][names.index("keeper")]]


def test_the_views_of_live_memory_read_it(taken):
    traced = harness.Traced(taken[0], 0, "", "")
    assert traced.folded(heap="managed", metric="live").total("[Link]") == LINKS * 24
    gauges = mixedtrace.load(taken[0]).trace.gauges(1)
    parts = [value for name, value in gauges.items() if name.startswith("rss.") and name != "rss.when_read"]
    assert sum(parts) == pytest.approx(gauges["rss"], rel=0.05)
    assert gauges["rss.gc"] > LINKS * 24
    assert gauges["malloc.in_use"] > 0
    assert "Link" in harness.cli("types", taken[0]).stdout


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_snapshots_are_whole_while_the_program_collects_and_unloads(path, runtime, flavour):
    with grown(runtime=runtime, env=FLAVOURS[flavour]) as app:
        app(f"links {LINKS}", "churn")
        for _ in range(5):
            trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path, force=True)).trace
            assert census(trace)["Link"] == LINKS
            assert roots_of(trace, "OnThreadInGeneric") == [ROOTS["OnThreadInGeneric"]]
        rounds = app("rounds")
        wait_until(lambda: app("rounds") != rounds)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_a_background_gc_that_the_program_asks_for_is_not_the_snapshots(path, runtime, flavour):
    with grown(runtime=runtime, env=FLAVOURS[flavour]) as app:
        app(f"links {LINKS}", "nudge")
        for _ in range(10):
            trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path, force=True)).trace
            assert census(trace)["Link"] == LINKS


def test_an_assembly_outlasts_the_copy_that_reads_its_types(path, monkeypatch):
    """The runtime clears an unloaded assembly's types in memory that a copy of the process shares."""
    framed, dropped = snapshot._framed, []

    def drop_plugin_during_walk(table, payload, resting):
        if len(payload) > 30_000 and not dropped:  # The first objects. The rest do not fit in the pipe.
            dropped.append(app("drop-plugin"))
        return framed(table, payload, resting)

    monkeypatch.setattr(snapshot, "_framed", drop_plugin_during_walk)
    with grown() as app:
        app("plugin")
        trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path)).trace
        app("finalize")
    assert dropped and not graph_row(trace)["in_place"]
    assert graph_row(trace)["references"] > census(trace)["PluginLink"] == 1_500_000


def test_a_process_that_uses_direct_io_is_not_copied(path, tmp_path):
    (file := tmp_path / "pages").touch()
    with grown() as app:
        if app(f"open {file} {os.O_DIRECT}") != "True":
            pytest.skip("needs a file system with O_DIRECT")
        assert graph_row(mixedtrace.load(mixedtrace.snapshot(app.pid, path)).trace)["in_place"]


@pytest.mark.parametrize("options", [[], ["--sample"]], ids=["exact", "sampled"])
def test_a_process_that_is_being_recorded_goes_on_being_recorded(path, tmp_path, options):
    recording = tmp_path / "recording.mxt"
    with puppets.recorded(recording, *options) as puppet:
        puppet("keep 2")
        profile = mixedtrace.load(mixedtrace.snapshot(puppet.pid, path))
        puppet("keep 1")
        puppet.finish()
    assert puppets.kept(recording) == (3, 3)
    assert [moment.kind for moment in profile.moments] == ["start", "snapshot"]
    assert profile.select(heap="managed").total // puppets.SIZE == 2
    assert not profile.select(heap="native").total
    assert not profile.warnings()


def test_between_and_during_attachments(path, tmp_path):
    recording = tmp_path / "recording.mxt"
    with puppets.started(puppets.app()) as puppet:

        def kept():
            profile = mixedtrace.load(mixedtrace.snapshot(puppet.pid, path, force=True))
            return profile.select(heap="managed").total // puppets.SIZE

        puppet("keep 1")
        assert kept() == 1
        with puppets.attached(puppet.pid, recording):
            puppet("keep 1")
            assert kept() == 2
            puppet("keep 1")
        assert kept() == 3
        puppet.finish()
    assert puppets.kept(recording) == (2, 2)


def test_beside_another_profiler(path, runtime, library):
    env = {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": library("other_profiler.c"),
    }
    with grown(runtime=runtime, env=env) as app:
        trace = mixedtrace.load(mixedtrace.snapshot(app.pid, path)).trace
        assert app.process.communicate()[0] == "other profiler ended\n"
    assert roots_of(trace, "OnStack") == [ROOTS["OnStack"]]


def test_a_process_in_a_container(path):
    with (
        tempfile.TemporaryDirectory() as private,  # A socket's path must be short.
        grown(contained(), env={"TMPDIR": private}) as app,
    ):
        (process,) = Process(app.process.pid).descendants()
        trace = mixedtrace.load(mixedtrace.snapshot(process.pid, path)).trace
        assert not list((process.folder / "root" / private[1:]).glob("mixedtrace*"))
        app.finish()
    assert roots_of(trace, "InStatic") == [ROOTS["InStatic"]]


def test_a_no_gc_region_is_left_alone(path, cli):
    with grown() as app:
        assert app("no-gc") == "True"
        assert "no-GC region" in cli("snapshot", app.pid, "-o", path, status=1).stderr
        assert not list(path.parent.iterdir())
        assert app("end-no-gc") == "ended"
        cli("snapshot", app.pid, "-qo", path)


def test_an_existing_file_costs_the_process_nothing(path, cli):
    path.write_text("mine")
    with grown() as app:
        assert "--force" in cli("snapshot", app.pid, "-o", path, status=1).stderr
        assert (app("collections"), path.read_text()) == ("0", "mine")


def test_a_full_disk(tmp_path, path, cli):
    system.user_namespaces()
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=16k none "$0" && exec "$@"'
    with grown(["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]) as app:
        app(f"links {LINKS}")
        disk = Path(f"/proc/{app.pid}/root{disk}")
        assert "No space left" in cli("snapshot", app.pid, "-o", disk / "a.mxt", status=1).stderr
        assert not list(disk.iterdir())
        assert census(mixedtrace.load(mixedtrace.snapshot(app.pid, path)).trace)["Link"] == LINKS
        app.finish()


def test_the_command_or_the_walker_is_killed_halfway(path):
    with grown() as app:
        app("links 2000000")
        mixedtrace.snapshot(app.pid, path)
        path.unlink()
        command = [*harness.MIXEDTRACE, "snapshot", app.pid, "-qo", path]
        with harness.started(command) as client:
            wait_until(lambda: walkers(app.pid) or client.poll() is not None)
            client.kill()
        assert [found.name for found in path.parent.iterdir()] in ([], [path.name])
        wait_until(lambda: not walkers(app.pid))

        # Nobody reads the pipe, so the walk cannot end before it is killed.
        with (
            pytest.raises(mixedtrace.MixedtraceError, match="was killed"),
            Channel(Process(app.pid)) as channel,
            channel.stream("graph") as pipe,
        ):
            (walker,) = wait_until(lambda: walkers(app.pid))
            assert app("pid") == str(app.pid)
            os.kill(walker, signal.SIGKILL)
            os.set_blocking(pipe.fileno(), True)
            pipe.read()

        assert (
            census(mixedtrace.load(mixedtrace.snapshot(app.pid, path, force=True)).trace)["Link"] == 2_000_000
        )
        assert app("background") == "True"
        app.finish()
