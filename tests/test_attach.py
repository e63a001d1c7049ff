import contextlib
import errno
import os
import select
import signal
import tempfile
from pathlib import Path

import pytest

import mixedtrace
from mixedtrace.control import attachment
from mixedtrace.control.attachment import load_recorder
from mixedtrace.control.channel import Gone, Refused
from mixedtrace.control.ending import Ending
from mixedtrace.control.process import Process
from mixedtrace.launch.environment import library_path
from tests import harness, puppets, system
from tests.harness import folded, wait_until
from tests.puppets import SIZE, attached, blocks, kept
from tests.recordings import plugin_builds


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.mxt"


@pytest.mark.everywhere
def test_both_heaps_are_recorded_twice_and_the_process_runs_on(tmp_path, cli, runtime):
    first, second = tmp_path / "first.mxt", tmp_path / "second.mxt"
    with puppets.started(puppets.app(), runtime=runtime) as puppet:
        malloc = puppet("keep 1", "malloc")
        with attached(puppet.pid, first, "--native") as client:
            puppet("keep 2", "release", "keep 3", "late 2")
            cli("ctl", puppet.pid, "snapshot", "middle")
            puppet("keep 1")
        assert "Puppet.KeepObject" in client.report
        assert puppet("malloc") == malloc
        assert "not recording now" in cli("ctl", puppet.pid, "pause", status=1).stderr
        puppet("keep 1")
        with attached(puppet.pid, second):
            puppet("release", "keep 1")
            cli("ctl", puppet.pid, "snapshot", "middle")
            puppet("keep 2", "late 1")
        puppet("release", "keep 1")
        puppet.finish()

    assert (kept(first), kept(first, since="middle"), kept(first, metric="allocated")) == (
        (4, 4),
        (1, 1),
        (6, 6),
    )
    assert (
        folded(first, heap="native").total("Puppet.Main", "Puppet.KeepLateBlock", "late_allocate") == 2 * SIZE
    )
    assert (kept(second), kept(second, since="middle")) == ((3, 3), (2, 2))
    assert kept(second, metric="allocated") == kept(second, metric="peak") == (3, 3)
    assert blocks(second, "KeepLateBlock") == 1
    for path in (first, second):
        assert mixedtrace.load(path).trace.ended
        assert not puppets.losses(path)


@pytest.mark.parametrize("server", [0, 1], ids=["workstation", "server"])
def test_the_heap_may_grow_before_the_first_gc(path, runtime, server):
    size = 300_000_000  # More than one of .NET 6's segments has room for.
    with puppets.started(puppets.app(), runtime=runtime, env={"DOTNET_gcServer": server}) as puppet:
        with attached(puppet.pid, path):
            puppet(f"grow {size}", "keep 1", "release", f"grow {size}", "keep 2")
        puppet.finish()
    assert kept(path) == (2, 2)
    assert mixedtrace.load(path).select(heap="managed").total == pytest.approx(size + 2 * SIZE, rel=0.01)
    assert not puppets.losses(path)


def test_a_no_gc_region_may_come_before_the_first_gc(path):
    with puppets.started(puppets.app(), runtime=6) as puppet:
        with attached(puppet.pid, path):
            assert puppet("reserve 200000000") == "True"
            puppet("keep 2", "unreserve")
        puppet.finish()
    assert kept(path) == (2, 2)


def test_a_duration_ends_it_and_files_are_not_replaced(path, cli):
    with puppets.started(puppets.app()) as puppet:
        command = ["attach", puppet.pid, "--duration=0.2", "-q", "-o", path]
        cli(*command)
        assert mixedtrace.load(path).moments[-1].time >= 200_000
        assert "--force" in cli(*command, status=1).stderr
        with attached(puppet.pid, path, "--force"):
            assert "recorded already" in cli(*command, "--force", status=1).stderr
            puppet("keep 1")
    assert kept(path) == (1, 1)


def test_the_process_may_end_first(path):
    with puppets.started(puppets.app()) as puppet, attached(puppet.pid, path) as client:
        puppet("keep 1", "release", "keep 2")
        puppet.finish()
        assert "has ended" in client.stderr.read()
        assert client.wait() == 0
    assert mixedtrace.load(path).trace.ended
    assert kept(path) == (2, 2)


def test_recording_stops_when_the_command_is_killed(path):
    with puppets.started(puppets.app()) as puppet:
        malloc = puppet("malloc")
        with attached(puppet.pid, path) as client:
            puppet("keep 2")
            client.kill()
            client.wait()
        wait_until(lambda: puppet("malloc") == malloc)
    assert kept(path) == (2, 2)


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_a_preloaded_allocator_keeps_its_blocks(path, allocator):
    with puppets.started(puppets.app(), env={"LD_PRELOAD": system.library(allocator)}) as puppet:
        assert allocator in Path(f"/proc/{puppet.pid}/maps").read_text()
        puppet("keep 1")
        with attached(puppet.pid, path):
            puppet("keep 1", "release", "keep 2", "late 1")
        puppet("release")
        puppet.finish()
    assert kept(path) == (2, 2)


def test_a_host_without_pie(path, program, dotnet):
    host = program("fixed_host.c", cflags=["-no-pie", "-fno-pic"])
    resolver = max(dotnet.root.glob("host/fxr/*/libhostfxr.so"))
    with puppets.started(host.command(resolver, dotnet.root, puppets.app().path)) as puppet:
        puppet("keep 1")
        with attached(puppet.pid, path):
            puppet("keep 1", "release", "keep 2")
        puppet.finish()
    assert kept(path) == (2, 2)


@pytest.mark.parametrize("server", [0, 1], ids=["workstation", "server"])
def test_coming_and_going_while_code_is_loaded_unloaded_and_forked(tmp_path, program, runtime, server):
    app = program("Stress.cs", "Unloading.cs", "stress.c", csflags=["-main:Stress"])
    options = {"runtime": runtime, "env": {"DOTNET_gcServer": server}}
    with harness.started(app, 120, *plugin_builds(), **options) as stress:
        process = Process(stress.pid)
        wait_until(lambda: process.mapped_file("libstress.so"))
        load_recorder(process)
        recordings = 0
        with pytest.raises((Gone, Refused)) as end:
            while True:
                path = tmp_path / f"{recordings}.mxt"
                with attachment.attached(process, path, {"native": True}, force=False) as channel:
                    channel.ask("snapshot")
                recordings += 1
        # The only right refusal is that the runtime has shut down, and Main has then printed its line.
        assert end.type is Gone or end.value.number == errno.ESRCH
        assert select.select([stress.stdout], [], [], 0)[0]
        assert (*stress.communicate(), stress.returncode) == ("1080\n", "", 0)
    assert recordings > 1
    for number in range(recordings - 1):  # The program may have ended in the last.
        trace = mixedtrace.load(tmp_path / f"{number}.mxt").trace
        assert trace.ended
        assert [moment.kind for moment in trace.moments].count("snapshot") == 1


def test_commands_that_attach_at_once_load_one_recorder_and_one_of_them_records(path):
    with puppets.started(puppets.app()) as puppet, contextlib.ExitStack() as running:
        words = ["attach", puppet.pid, "-q", "--force", "-o", path]
        clients = [running.enter_context(harness.started(harness.MIXEDTRACE, *words)) for _ in range(3)]
        greetings = [client.stderr.readline() for client in clients]
        (winner,) = (client for client, text in zip(clients, greetings, strict=True) if "sampling" in text)
        assert sum("it is being recorded already" in text for text in greetings) == 2
        assert len(list(Process(puppet.pid).threads_named("mixedtrace ctl"))) == 1
        puppet("keep 1")
        winner.send_signal(signal.SIGINT)
        assert sorted(client.wait(harness.TIMEOUT) for client in clients) == [0, 1, 1]
    assert kept(path) == (1, 1)


def test_a_process_that_is_starting_is_waited_for(path, runtime):
    with harness.started(puppets.app(), runtime=runtime) as started:
        process, puppet = Process(started.pid), puppets.Puppet(started)
        load_recorder(process)
        with attachment.attached(process, path, {}, force=False):
            puppet("keep 2")
        puppet.finish()
    assert kept(path) == (2, 2)


@pytest.mark.parametrize("reaped", [False, True], ids=["zombie", "reaped"])
def test_a_death_by_signal_is_a_failure(path, reaped):
    with puppets.started(puppets.app()) as puppet, attached(puppet.pid, path) as client:
        puppet("keep 1")
        harness.cli("ctl", puppet.pid, "snapshot")
        puppet.process.kill()
        if reaped:
            puppet.process.wait()
        report = client.stderr.read()
        assert client.wait() == 1
    assert f"process {puppet.pid} was killed{'' if reaped else ' by SIGKILL'}" in report.splitlines()[-1]
    assert "Puppet.KeepObject" in report


def test_an_exit_status_is_not_taken_for_a_signal():
    with harness.started(["sh", "-c", "read line; exit 9"]) as shell, Ending(Process(shell.pid)) as ending:
        shell.stdin.close()
        assert ending.wait()
        assert ending.status() == 9
        shell.wait()
        assert ending.status() in (9, None)  # Older kernels forget it.


def contained(*command):
    """With namespaces and a temporary folder of its own, and without the recorder's folder."""
    system.user_namespaces()
    script = 'mount -t tmpfs none "$TMPDIR" && mount -t tmpfs none "$0" && exec "$@"'
    namespaces = ["--map-root-user", "--mount", "--pid", "--net", "--fork", "--mount-proc"]
    return ["unshare", *namespaces, "sh", "-c", script, library_path().parent, *command]


@pytest.mark.parametrize("killed", [False, True], ids=["detached", "killed"])
def test_a_process_in_a_container(path, cli, killed):
    with (
        tempfile.TemporaryDirectory() as private,  # A socket's path must be short.
        puppets.started(contained(*puppets.app().command()), env={"TMPDIR": private}) as puppet,
    ):
        (process,) = Process(puppet.process.pid).descendants()
        assert puppet.pid == 1
        with attached(process.pid, path) as client:
            puppet("keep 2")
            cli("ctl", process.pid, "snapshot", "inside")
            assert "Puppet.KeepBlock" in cli("ctl", process.pid, "dump").stdout
            if killed:
                os.kill(process.pid, signal.SIGKILL)
                assert client.wait() == 1
        if not killed:
            assert not list(Path(f"{process.sysroot}{private}").glob("mixedtrace*"))
            puppet.finish()
    assert kept(path, at="inside") == (2, 2)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.fixture
def other_profiler(library):
    return {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{00000000-0000-0000-0000-0000000A9E17}",
        "CORECLR_PROFILER_PATH": library("other_profiler.c"),
    }


def test_sampling_beside_another_profiler(path, other_profiler, runtime):
    with puppets.recorded(path, "--sample", runtime=runtime, env=other_profiler) as puppet:
        puppet("keep 1", "release", "keep 2")
        output, errors = puppet.process.communicate()
    assert output == "other profiler ended\n"
    assert "notification profiler" in errors
    assert kept(path) == (2, 2)
    assert mixedtrace.load(path).trace.properties["stacks"] == "unwind"


def test_attaching_beside_another_profiler(path, other_profiler, runtime):
    with puppets.started(puppets.app(), runtime=runtime, env=other_profiler) as puppet:
        with attached(puppet.pid, path):
            puppet("keep 1", "release", "keep 2")
        assert puppet.process.communicate()[0] == "other profiler ended\n"
    assert kept(path) == (2, 2)


def test_refusals_name_their_cause(path, cli):
    def refusal(pid, *options, status=1):
        result = cli("attach", pid, "-o", path, *options, status=status)
        assert not path.exists()
        return result.stderr

    assert "there is no process 99999999" in refusal(99999999)
    with harness.started(["cat"]) as plain:
        assert "is not a .NET process" in refusal(plain.pid)
    with puppets.started(["sh", "-c", '"$@"; true', "sh", *puppets.app().command()]) as puppet:
        assert f"did you mean {puppet.pid}?" in refusal(puppet.process.pid)
        thread = max(int(task.name) for task in Path(f"/proc/{puppet.pid}/task").iterdir())
        assert f"thread of process {puppet.pid}" in refusal(thread)
        assert "above 0" in refusal(puppet.pid, "--duration=nan", status=2)
        assert "could not load the recorder" in refusal(puppet.pid, "--library=/missing.so")
        puppet.finish()
    for switch in ("DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler"):
        with puppets.started(puppets.app(), env={switch: 0}) as puppet:
            assert f"{switch}=0" in refusal(puppet.pid)
    with puppets.recorded(path.with_name("run.mxt")) as puppet:
        assert "recorded already" in refusal(puppet.pid)
    with puppets.started(puppets.app()) as puppet:
        process = Process(puppet.pid)
        for socket in Path(process.temporary_folder).glob(f"dotnet-diagnostic-{puppet.pid}-*"):
            socket.unlink()
        assert "has been removed" in refusal(puppet.pid)
        puppet.process.stdin.close()
        wait_until(lambda: not process.is_running())
        assert f"process {puppet.pid} has ended" in refusal(puppet.pid)


def test_only_the_owner_has_control(path):
    # A new user namespace has no rights over the processes outside it, whoever runs this test.
    system.user_namespaces()
    with puppets.recorded(path, "--sample") as puppet:
        for words in (["ctl", puppet.pid, "pause"], ["attach", puppet.pid]):
            result = harness.run(["unshare", "--user", *harness.MIXEDTRACE], *words, status=1)
            assert "run this as" in result.stderr
        puppet("keep 1")
        puppet.finish()
    assert kept(path) == (1, 1)
