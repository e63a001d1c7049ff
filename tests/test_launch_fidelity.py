"""Under `mixedtrace run`, a program and whoever started it see what they would see without it."""

import os
import pty
import signal
from pathlib import Path

import pytest

from tests.harness import started, traced_command, wait_until


@pytest.fixture
def probe(program):
    return program("launch_probe.c")


@pytest.mark.parametrize("status", [0, 1, 42, 255])
def test_exit_status(trace, probe, status):
    assert trace(probe, "exit", status, status=status).stderr == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGPIPE])
def test_death_by_signal(trace, probe, number):
    assert trace(probe, "raise", int(number), status=-number).path.exists()


def test_standard_streams_and_arguments(trace):
    script = 'cat; printf "[%s]" "$@" >&2'
    traced = trace(["sh", "-c", script, "sh", "a b", "", "--", "--quiet", "é"], input="line\n")
    assert (traced.stdout, traced.stderr) == ("line\n", "[a b][][--][--quiet][é]")


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_a_closed_stream_stays_closed(cli, tmp_path, descriptor):
    command = ["sh", "-c", f"test -e /proc/$$/fd/{descriptor} || exit 3"]
    cli("run", "--", *command, status=3, cwd=tmp_path, preexec_fn=lambda: os.close(descriptor))


def test_the_status_survives_a_report_that_nobody_reads(cli, probe, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    cli("run", "--", probe.path, "exit", 3, status=3, cwd=tmp_path, stderr=writer)
    os.close(writer)


def test_other_descriptors_are_inherited(trace, tmp_path):
    with (tmp_path / "log").open("w") as log:
        trace(["bash", "-c", f"echo kept >&{log.fileno()}"], pass_fds=[log.fileno()])
    assert (tmp_path / "log").read_text() == "kept\n"


def test_only_recording_variables_are_added(run, trace):
    # In the C locale, Python adds LC_CTYPE to its own environment.
    env = {"LANG": None, "LC_ALL": None, "LC_CTYPE": None}
    changed = set(run(["env"], env=env).stdout.split("\n")) ^ set(trace(["env"], env=env).stdout.split("\n"))
    assert changed
    assert all(line.startswith(("MIXEDTRACE_", "CORECLR_", "LD_PRELOAD=")) for line in changed)


def test_ignored_and_blocked_signals_are_inherited(run, trace):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    assert trace(command, preexec_fn=prepare).stdout == run(command, preexec_fn=prepare).stdout


def test_a_script_without_an_interpreter_line_runs_in_a_shell(trace, tmp_path):
    script = tmp_path / "start"
    script.write_text('echo "started $1"\n')
    script.chmod(0o755)
    assert trace([script, "now"]).stdout == "started now\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to run", "to the group"])
def test_each_signal_arrives_once(probe, tmp_path, send):
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN + 5]
    with started(traced_command(tmp_path / "t.mxt", probe, "signals")) as launcher:
        launcher.stdout.readline()
        for number in numbers:
            send(launcher.pid, number)
            assert int(launcher.stdout.readline()) == number
        os.kill(launcher.pid, signal.SIGRTMAX)
        assert launcher.stdout.read() == ""
        assert launcher.wait() == 0


def test_killing_run_kills_the_program(probe, tmp_path):
    with started(traced_command(tmp_path / "t.mxt", probe, "signals")) as launcher:
        assert Path(f"/proc/{int(launcher.stdout.readline())}").exists()
        launcher.kill()
        assert launcher.stdout.read() == ""  # Ends only when the program is gone too.


def test_the_program_has_the_terminal_and_gets_one_ctrl_c(probe, tmp_path):
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def shows(text):
        try:
            screen.extend(os.read(keyboard, 4096))
        except BlockingIOError:
            return text in screen
        return False

    command = traced_command(tmp_path / "t.mxt", probe, "terminal")
    with started(command, start_new_session=False, preexec_fn=lambda: os.login_tty(terminal)) as launcher:
        wait_until(lambda: shows(b"foreground=1"))
        os.write(keyboard, b"world\n")
        wait_until(lambda: shows(b"hello world\r\n") and screen.count(b"\n") == 4)
        os.write(keyboard, b"\x03")
        wait_until(lambda: shows(b"\n") and screen.count(b"\n") == 5)
        launcher.send_signal(signal.SIGRTMAX)
        assert launcher.wait() == 0
        wait_until(lambda: shows(b"\n"))
    os.close(keyboard)
    os.close(terminal)
    assert screen.replace(b"^C", b"").split(b"\r\n")[4:] == [b"2", b""]
