"""`mixedtrace run --live`, in a real terminal."""

import os
import re
import shlex
import signal
import tempfile
from pathlib import Path

import pytest

from tests import harness, system


class Terminal:
    """A tmux server of its own, whose shell runs one command and then tells its status and the modes left."""

    def __init__(self, socket):
        self._tmux = [system.tool("tmux"), "-u", "-f", "/dev/null", "-S", socket]

    def tmux(self, *arguments, **options):
        return harness.run(self._tmux, *arguments, **options).stdout

    def start(self, command):
        script = f"trap : INT; m=$(stty -g); {command}; s=$?; [ $(stty -g) = $m ] && echo status $s; cat"
        settings = ["set", "-g", "history-limit", "20000", ";"]
        self.tmux(
            *settings,
            "new-session",
            "-d",
            "-x",
            "120",
            "-y",
            "40",
            "sh",
            "-c",
            script,
            env={"TERM": "xterm", "COLUMNS": None, "LINES": None},
        )

    def sees(self, pattern, keys=""):
        if keys:
            self.tmux("send-keys", *keys.split())
        try:
            return harness.wait_until(lambda: re.search(pattern, self.text, re.S))
        except AssertionError:
            pytest.fail(f"{pattern} is not in:\n{self.text}")

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        terminal = Terminal(Path(folder, "socket"))
        yield terminal
        terminal.tmux("kill-server", status=None)


def live(output, target):
    return shlex.join(map(str, harness.traced_command(output, target, options=["--live"])))


def test_input_and_output_pass_through_the_view_and_go_on_after_it(terminal, program, tmp_path):
    terminal.start(live(tmp_path / "t.mxt", program("Prompted.cs")))
    terminal.sees("running .*o: ready; redirected: False False")
    terminal.sees(r"10.0 MB[^\n]*Prompted.Keep.*line 9000.*kept 1", "o 9000 Enter")
    terminal.sees("Callers", "Escape")
    terminal.sees(r"ready.*\nline 1\n.*kept 1\n", "q")
    terminal.sees("kept 2", "500 Enter")
    terminal.sees("status 7", "stop Enter")
    assert re.findall(r"^line (\d+)", terminal.text, re.M) == [str(n) for n in range(1, 9501)]


def test_redirected_streams_are_left_alone_and_the_view_outlasts_the_program(terminal, program, tmp_path):
    terminal.start(f"echo 2 | {live(tmp_path / 't.mxt', program('Prompted.cs'))} > {tmp_path}/out")
    terminal.sees("exited with 7 .* at exit.*Prompted.Main")
    terminal.sees("kept 1\nstatus 7", "q")
    assert "redirected: True True\nline 1\nline 2\n" in (tmp_path / "out").read_text()


def test_ctrl_c_interrupts_the_program(terminal, tmp_path):
    script = "trap 'echo interrupted; exit 3' INT; echo started; read line"
    terminal.start(live(tmp_path / "t.mxt", ["sh", "-c", script]))
    terminal.sees("running .*o: started")
    terminal.sees("started\ninterrupted\nstatus 3", "C-c")


def test_a_request_to_stop_closes_the_view(terminal, tmp_path):
    script = "trap 'echo stopped; exit 4' TERM; echo launcher $PPID.; read line"
    terminal.start(live(tmp_path / "t.mxt", ["sh", "-c", script]))
    os.kill(int(terminal.sees(r"o: launcher (\d+)\.")[1]), signal.SIGTERM)
    terminal.sees(r"launcher \d+.\nstopped\nstatus 4")


def test_without_a_terminal_nothing_is_started(cli, tmp_path):
    result = cli("run", "--live", "-o", tmp_path / "t.mxt", "--", "touch", tmp_path / "ran", status=2)
    assert "--live needs a terminal" in result.stderr
    assert not list(tmp_path.iterdir())
