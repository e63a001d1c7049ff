"""Drives tests/programs/Puppet.cs, which allocates on request."""

import contextlib
import signal
from dataclasses import dataclass
from subprocess import Popen

import pytest

import mixedtrace
from devtools.paths import CHECKOUT
from tests import harness

SIZE = 8 << 20


def app():
    return harness.program(
        "Puppet.cs", CHECKOUT / "samples/control/Mixedtrace.cs", "puppet.c", "puppet_late.c"
    )


@dataclass
class Puppet:
    process: Popen

    def __call__(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline().strip()
            assert answer, self.process.stderr.read()
        return answer

    def finish(self):
        _, errors = self.process.communicate(timeout=harness.TIMEOUT)
        assert (self.process.returncode, errors) == (0, "")


@contextlib.contextmanager
def started(command, **options):
    with harness.started(command, **options) as process:
        puppet = Puppet(process)
        answer = puppet("pid")
        puppet.pid = int(
            answer if answer.isdigit() else process.stdout.readline()
        )  # After a profiler's greeting.
        yield puppet


def recorded(output, *options, runtime=None, **start_options):
    return started(harness.traced_command(output, app(), options=options, runtime=runtime), **start_options)


@contextlib.contextmanager
def attached(pid, output, *options, **start_options):
    """Records while the block runs, and then presses Ctrl-C."""
    with harness.started(
        harness.MIXEDTRACE, "attach", pid, "-o", output, *options, **start_options
    ) as client:
        greeting = client.stderr.readline()
        assert f"sampling process {pid}" in greeting, greeting + client.stderr.read()
        yield client
        if client.poll() is None:
            client.send_signal(signal.SIGINT)
            client.report = client.stderr.read()
            assert client.wait(harness.TIMEOUT) == 0, client.report


def attach_between_pauses(command, output, *options):
    """Records a program that waits for a line after "ready" and after "done". Returns the lines between."""
    with harness.started(command) as process:
        assert process.stdout.readline() == "ready\n"
        with attached(process.pid, output, *options):
            print(file=process.stdin, flush=True)
            lines = []
            while (line := process.stdout.readline()) != "done\n":
                assert line, f"status {process.wait()}: {process.stderr.read()}"
                lines.append(line)
    return lines


def blocks(path, function, **selectors):
    """The bytes under a function, in the puppet's large blocks."""
    total = mixedtrace.load(path).select(focus=function, **selectors).total
    assert total / SIZE == pytest.approx(round(total / SIZE), abs=0.1)
    return round(total / SIZE)


def kept(path, **selectors):
    """How many objects and how many native blocks `keep` is charged with."""
    objects = blocks(path, "KeepObject", heap="managed", **selectors)
    return objects, blocks(path, "KeepBlock", heap="native", **selectors)


def losses(path):
    profile = mixedtrace.load(path)
    gauges = profile.trace.gauges(len(profile.moments) - 1)
    return {name: value for name, value in gauges.items() if name.startswith("lost.") and value}
