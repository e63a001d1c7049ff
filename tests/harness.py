"""Runs real processes for the tests. conftest.py offers all of this as fixtures."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from devtools import compiling, programs
from devtools.dotnet import every_runtime
from devtools.paths import BUILD

PROGRAMS = Path(__file__).parent / "programs"
MIXEDTRACE = [sys.executable, "-m", "mixedtrace"]
TIMEOUT = 180  # Only a guard against hangs: far above what any test takes on a loaded machine.


def program(*names, **options):
    """Compiles files of tests/programs/ (or absolute paths); `devtools.programs.build` has the options."""
    return programs.build(*(PROGRAMS / name for name in names), **options)


def library(*names, flags=()):
    """Compiles C or C++ files of tests/programs/ into one shared library, and returns its path."""
    return compiling.native_library(*(PROGRAMS / name for name in names), flags=flags)


def environment(extra=None):
    """The tests' environment, without the developer's own tracing settings. A value of None unsets."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MIXEDTRACE_", "CORECLR_"))}
    merged = inherited | every_runtime().environment | {"XDG_CACHE_HOME": BUILD / "cache"} | (extra or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def command_line(target, arguments=(), runtime=None):
    """`target` is a compiled program or a list of words."""
    if isinstance(target, programs.Program):
        return target.command(*arguments, runtime=runtime)
    return [str(word) for word in (*target, *arguments)]


@contextlib.contextmanager
def started(target, *arguments, runtime=None, env=None, **popen_options):
    """Yields a running process with text pipes. Whatever is left of it and its children is then killed."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command_line(target, arguments, runtime),
        **{"env": environment(env), "text": True, "start_new_session": True, **pipes, **popen_options},
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(target, *arguments, status=0, input=None, timeout=TIMEOUT, **options):
    """Runs to the end and asserts the exit status (negative for a signal), unless `status` is None."""
    with started(target, *arguments, **options) as process:
        stdout, stderr = process.communicate(input, timeout)
    if status is not None:
        assert process.returncode == status, f"{process.args}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def cli(*arguments, **options):
    """Runs `mixedtrace ARGUMENTS`, with the options of `run`."""
    return run(MIXEDTRACE, *arguments, **options)


def traced_command(output, target, *arguments, options=(), runtime=None):
    """The words of `mixedtrace run` for a program, to pass to `run` or `started`."""
    command = command_line(target, arguments, runtime)
    return [*MIXEDTRACE, "run", "--quiet", "-o", output, *options, "--", *command]


def wait_until(condition, timeout=TIMEOUT):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Folded(dict):
    """Folded stacks: {(root, ..., leaf): value}."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in text.splitlines():
            frames, _, value = line.rpartition(" ")
            stack = tuple(frames.split(";"))
            stacks[stack] = stacks.get(stack, 0) + int(value)
        return stacks

    def through(self, *frames):
        """The stacks that hold these exact frames in this order, next to each other or not."""

        def matches(stack):
            rest = iter(stack)
            return all(frame in rest for frame in frames)

        return Folded({stack: value for stack, value in self.items() if matches(stack)})

    def total(self, *frames):
        return sum(self.through(*frames).values())


def folded(path, *selectors, **named):
    """Exports a trace: `folded(path, heap="native", metric="live")`."""
    selectors += tuple(f"--{name}={value}" for name, value in named.items())
    return Folded.parse(cli("export", path, "--format", "folded", *selectors).stdout)


@dataclass
class Traced:
    """A finished `mixedtrace run`."""

    path: Path
    returncode: int
    stdout: str
    stderr: str

    def folded(self, *selectors, **named):
        return folded(self.path, *selectors, **named)

    def json(self, view, *arguments):
        return json.loads(cli(view, self.path, *arguments, "--json").stdout)


def record(output, target, *arguments, options=(), runtime=None, **run_options):
    result = run(traced_command(output, target, *arguments, options=options, runtime=runtime), **run_options)
    return Traced(output, result.returncode, result.stdout, result.stderr)
