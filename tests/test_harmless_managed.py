""".NET programs end as they do untraced, and the trace survives every end and every unload."""

import signal
import socket
import struct

import pytest

from devtools.other_runtimes import major
from mixedtrace import MixedtraceError, load
from tests import system
from tests.harness import TIMEOUT, run, started, wait_until
from tests.recordings import MODES, plugin_builds, record, total, variables, warnings

ORDERLY = ["return", "exit", "exit-on-thread"]
ABRUPT = ["native-exit", "abort", "throw", "throw-on-thread", "fail-fast", "overflow", "out-of-memory"]
SIGNALS = ["SIGKILL", "SIGTERM", "SIGINT"]


def objects(profile, name, metric="live-count"):
    return total(profile, f"[{name}]", metric, heap="managed")


def tell(process, line):
    print(line, file=process.stdin, flush=True)


def end(process, ending):
    if ending in SIGNALS:
        process.send_signal(signal.Signals[ending])
        process.wait(TIMEOUT)
    output, _ = process.communicate(None if ending in SIGNALS else f"{ending}\n", TIMEOUT)
    return process.returncode, output


def shows_kept_objects(path):
    try:
        return objects(load(path), "Kept", "allocations") == 2000
    except MixedtraceError:
        return False


@pytest.mark.everywhere(ending=["return", "exit-on-thread", "native-exit", "throw", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("ending", ORDERLY + ABRUPT + SIGNALS)
def test_every_end(program, runtime, tmp_path, ending):
    app, path = program("Endings.cs"), tmp_path / "trace.mxt"
    options = {"runtime": runtime, "cwd": tmp_path}
    env = {"DOTNET_GCHeapHardLimit": hex(64 << 20)}
    with (
        started(app, env=env, **options) as plain,
        started(app, env=variables(tmp_path, app, env), **options) as traced,
    ):
        assert plain.stdout.readline() == traced.stdout.readline() == "done\n"
        if ending not in ORDERLY:
            wait_until(lambda: shows_kept_objects(path))
        assert end(traced, ending) == end(plain, ending)
    profile = load(path)
    assert total(profile, "Endings.Keep", "allocations", heap="managed") >= 2000
    # Before .NET 10, SIGTERM makes the runtime shut down in good order.
    if ending in ORDERLY or (ending == "SIGTERM" and major(runtime) < 10):
        assert (objects(profile, "Kept"), warnings(profile)) == (1000, "")
    else:
        assert "ended early" in warnings(profile)
        assert "unconfirmed" in warnings(profile)


def converse(folder, app, lines, status=0, env=None, runtime=None, **options):
    result = run(
        app,
        input=lines,
        status=status,
        runtime=runtime,
        env=variables(folder, app, env, **options),
        cwd=folder,
    )
    return result.stdout, load(folder / "trace.mxt")


@pytest.mark.parametrize(("ending", "status"), [("return", 3), ("exit", 4), ("native-exit", 6)])
def test_an_exit_while_other_threads_are_busy(program, runtime, tmp_path, ending, status):
    _, profile = converse(
        tmp_path,
        program("Endings.cs"),
        f"bustle\ncollect\nkeep\n{ending}\n",
        status,
        runtime=runtime,
        native=True,
    )
    assert objects(profile, "Kept", "allocations") == 4000
    assert ending == "native-exit" or objects(profile, "Kept") == 2000


def test_collections_during_a_shutdown_by_sigterm_are_no_loss(program, runtime, tmp_path):
    app = program("Endings.cs")
    with started(app, runtime=runtime, env=variables(tmp_path, app)) as process:
        tell(process, "collect-at-exit")
        assert process.stdout.readline() == process.stdout.readline() == "done\n"
        wait_until(lambda: shows_kept_objects(tmp_path / "trace.mxt"))
        end(process, "SIGTERM")
    assert "Lost" not in warnings(load(tmp_path / "trace.mxt"))


def test_finalizers_started_by_the_last_collection_hide_no_leak(program, tmp_path):
    _, profile = converse(tmp_path, program("Endings.cs"), "abandon\n", no_inline=True)
    assert total(profile, "System.Runtime.InteropServices.Marshal.AllocHGlobal", ignore="<runtime") == 1000


def test_another_profiler_works_beside_this_one(program, library, runtime, tmp_path):
    env = {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": library("other_profiler.c"),
    }
    output, profile = converse(tmp_path, program("Endings.cs"), "", env=env, runtime=runtime)
    assert output == "other profiler started\ndone\nother profiler ended\n"
    assert (objects(profile, "Kept"), warnings(profile)) == (1000, "")


def test_the_runtimes_own_trace_file_is_written_too(program, runtime, tmp_path):
    env = {"DOTNET_EnableEventPipe": 1, "DOTNET_EventPipeOutputPath": "own.nettrace"}
    _, profile = converse(tmp_path, program("Endings.cs"), "collect\nkeep\n", env=env, runtime=runtime)
    assert (objects(profile, "Kept"), warnings(profile)) == (2000, "")
    assert "Endings".encode("utf-16-le") in (tmp_path / "own.nettrace").read_bytes()


def ask_runtime(folder, command, payload):
    """Sends an EventPipe command to the diagnostics socket in `folder`. Gives a connection and a session."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(next(folder.glob("dotnet-diagnostic-*-socket"))))
    connection.sendall(struct.pack("<14sHBBH", b"DOTNET_IPC_V1", 20 + len(payload), 2, command, 0) + payload)
    reply = connection.recv(28, socket.MSG_WAITALL)
    assert reply[16:18] == b"\xff\0"
    return connection, reply[20:]


def run_a_clients_session(process, folder):
    name = "Microsoft-Windows-DotNETRuntime\0"
    provider = struct.pack("<QII", 1, 5, len(name)) + name.encode("utf-16-le") + bytes(4)
    stream, session = ask_runtime(folder, 3, struct.pack("<II?I", 16, 1, False, 1) + provider)
    with stream:
        tell(process, "collect")
        process.stdout.readline()
        ask_runtime(folder, 1, session)[0].close()
        while stream.recv(65536):
            pass


def test_sessions_of_others_do_not_end_the_recording(program, runtime, tmp_path_factory):
    app, folder = program("Endings.cs"), tmp_path_factory.mktemp("s")
    with started(app, runtime=runtime, env=variables(folder, app, {"TMPDIR": folder})) as process:
        process.stdout.readline()
        run_a_clients_session(process, folder)
        process.communicate("keep\nlisten\nkeep\n", TIMEOUT)
    profile = load(folder / "trace.mxt")
    assert (process.returncode, objects(profile, "Kept"), warnings(profile)) == (0, 3000, "")


@pytest.mark.parametrize("stacks", [None, "hooks"], ids=["default", "hooks"])
def test_unloaded_code_keeps_its_names(program, runtime, tmp_path, stacks):
    profile = load(record(tmp_path, program("Unloading.cs"), runtime=runtime, stacks=stacks).path)
    counts = list(profile.select(heap="managed", metric="allocations").tree().stacks())

    def made(*innermost):
        return sum(count for stack, count in counts if tuple(stack[-2:]) == innermost)

    assert [made(f"Made{n}.Make", f"[Made{n}]") for n in range(12)] == list(range(1, 13))
    assert made("Plugin.Use", "[System.Collections.Generic.List<Plugin>]") == 12
    assert [made(f"<dynamic Dynamic{n}>", "[Plugin]") for n in range(12)] == list(range(1, 13))
    assert len(profile.trace.table("unloads")) >= 24
    assert not warnings(profile)


def stress(program, folder, rounds, **options):
    app = program("Stress.cs", "Unloading.cs", "stress.c", csflags=["-main:Stress"])
    traced = record(folder, app, rounds, *plugin_builds(), **options)
    profile = load(traced.path)
    assert (traced.stdout, traced.stderr) == (f"{9 * rounds}\n", "")
    assert profile.trace.ended and "Lost" not in warnings(profile)
    if not options.get("sample"):
        assert (objects(profile, "Marker"), warnings(profile)) == (9 * rounds, "")


@pytest.mark.parametrize("mode", MODES)
def test_everything_at_once(program, runtime, tmp_path, mode):
    stress(program, tmp_path, 30, runtime=runtime, **MODES[mode])


def test_everything_at_once_with_300_children_and_server_gc(program, tmp_path):
    stress(program, tmp_path, 300, env={"DOTNET_gcServer": 1}, native=True)


def test_everything_at_once_with_heap_graphs(program, runtime, tmp_path):
    stress(program, tmp_path, 30, runtime=runtime, heap_graph=True)


def test_everything_at_once_with_another_allocator(program, tmp_path):
    stress(program, tmp_path, 30, env={"LD_PRELOAD": system.library("jemalloc")}, native=True)
