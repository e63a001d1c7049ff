"""Our own GCs change nothing that the program can see, and a stop counts only if it ends the run."""

import contextlib
import signal
import subprocess
import time

import pytest

from mixedtrace import load
from tests import puppets
from tests.harness import TIMEOUT, started
from tests.recordings import record, total, variables, warnings

# What each state prints untraced.
OUTPUTS = {
    "finalizer-prints": "end\n",
    "finalizer-throws": "end\n",
    "finalizer-needs-lock": "",
    "unobserved-task": "end\n",
    "handler-ends-region": "end\nregion ended\n",
    "handler-reads-weak-reference": "end\nalive: True\n",
    "handler-needs-timer": "end\nticking: True\n",
}


@pytest.fixture(scope="module")
def app(program):
    return program("Exits.cs")


def objects(profile, name, metric="confirmed-count"):
    return total(profile, f"[{name}]", metric, heap="managed")


@pytest.mark.parametrize("state", OUTPUTS)
def test_the_last_gc_does_not_show_in_the_program(app, run, runtime, tmp_path, state):
    plain = run(app, state, runtime=runtime, status=7)
    traced = record(tmp_path, app, state, runtime=runtime, status=7)
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr) == (OUTPUTS[state], "")
    profile = load(traced.path)
    assert (objects(profile, "Early"), warnings(profile)) == (1000, "")


@pytest.mark.everywhere(server_gc=[0])
@pytest.mark.parametrize("server_gc", [0, 1], ids=["workstation", "server"])
def test_what_exit_handlers_allocate_and_release_is_counted(app, runtime, tmp_path, server_gc):
    env = {"DOTNET_gcServer": server_gc}
    profile = load(record(tmp_path, app, "handler-collects", runtime=runtime, status=7, env=env).path)
    assert (objects(profile, "Early"), objects(profile, "Late"), warnings(profile)) == (600, 300_000, "")


def test_sampling_goes_on_through_exit_handlers(app, runtime, tmp_path):
    profile = load(record(tmp_path, app, "handler-collects", runtime=runtime, status=7, sample=True).path)
    assert objects(profile, "Late") == pytest.approx(300_000, rel=0.4)  # Five standard deviations.
    assert "No full GC" not in warnings(profile)


def test_a_thread_that_cannot_be_suspended_does_not_hang_the_exit(app, runtime, tmp_path):
    traced = record(tmp_path, app, "never-suspends", runtime=runtime, status=7)
    profile = load(traced.path)
    assert traced.stdout == "end\n" and objects(profile, "Early", "allocations") == 1000
    assert profile.trace.ended
    # Where the runtime interrupts the call instead, the GC takes place.
    assert "could not suspend" in warnings(profile) or objects(profile, "Early") == 1000


def test_no_gc_is_forced_inside_a_no_gc_region(app, cli, runtime, tmp_path):
    with started(app, "in-region", runtime=runtime) as process:
        assert process.stdout.readline() == "ready\n"
        with puppets.attached(process.pid, tmp_path / "t.mxt") as client:
            cli("ctl", process.pid, "snapshot")
        assert (process.communicate("\n", TIMEOUT), process.returncode) == (("end\n", ""), 7)
    assert "at detach" in client.report
    notices = [text for _, text in load(tmp_path / "t.mxt").trace.notices if "no-GC region" in text]
    assert len(notices) == 2


def test_a_cancelled_ctrl_c_is_not_the_end(app, cli, tmp_path):
    with started(app, "cancels-ctrl-c", env=variables(tmp_path, app)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 7
    profile = load(tmp_path / "trace.mxt")
    assert [moment.name for moment in profile.moments if moment.is_stop] == ["stop"]
    assert (profile.select().at.kind, objects(profile, "Late")) == ("exit", 300_000)
    cli("check", tmp_path / "trace.mxt", "--max-live", "10M", status=3)


def test_a_snapshot_that_the_user_names_stop_is_like_any_other(cli, tmp_path):
    with puppets.recorded(tmp_path / "t.mxt") as puppet:
        puppet("keep 2")
        cli("ctl", puppet.pid, "snapshot", "stop")
        puppet("release", "keep 1")
        puppet.finish()
    assert (puppets.kept(tmp_path / "t.mxt"), puppets.kept(tmp_path / "t.mxt", at="stop")) == ((1, 1), (2, 2))


def test_sigterm_during_start_up_leaves_freed_memory_alone(app, library, tmp_path):
    """.NET 6 then stops EventPipe on another thread, while the session's provider name is still misspelt."""
    env = variables(tmp_path, app, {"LD_PRELOAD": library("freed_name.c")})
    for milliseconds in range(10, 70, 5):
        with started(app, "in-region", runtime=6, env=env) as process:
            time.sleep(milliseconds / 1000)
            while process.poll() is None:  # Traced or not, the runtime drops one that comes too early.
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2)
            assert process.returncode in (143, -signal.SIGTERM)
