"""Runs each example of `--help` and of the manual, on tests/programs/Market.cs and its traces.

test_walkthroughs.py runs the `console` examples.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import duckdb
import pytest

from devtools import consumers
from devtools.dotnet import own_root
from devtools.paths import CHECKOUT
from tests import harness, in_process, market, puppets, system
from tests.examples import EXAMPLES, mixedtrace_arguments
from tests.test_live import terminal  # noqa: F401
from tests.view_matrix import PARSER, VIEWS

# The examples that are not run, and why. Their arguments to mixedtrace are still parsed.
NOT_RUN = {
    r"\bdocker ": "needs a Docker daemon",
    r"^sudo install ": "changes the system's folders, or gives one to another user",
    r"^kubectl ": "needs a Kubernetes cluster",
    r"^mixedtrace tizen ": "needs a Tizen device; test_tizen.py has an imitation",
    r"^(scp|ssh) ": "needs another machine",
    r"^profilecli ": "needs a Pyroscope server",
    r"samples/service|build/service|^curl ": "needs a load on a server; test_service.py runs this sample",
    r"^(mixedtrace bundle |recorder/mixedtrace-run )": "cross-compiles, as test_bundle.py does once",
    r"^pipx? install ": "would change this environment; test_install.py installs into another",
    r"^(make|\.venv/bin/pytest) ": "builds this checkout, or runs these tests or the benchmarks",
    r"-m devtools dotnet": "downloads; the tests that need .NET call the same code",
}
NOT_PROGRAMS = {
    "": "output, or a file's contents",
    "text": "output, or a file's contents",
    "c": "a fragment of a program",
    "csharp": "a fragment of a program",
    "dockerfile": "needs a Docker daemon",
    "yaml": "needs a Kubernetes cluster",
    "ini": "needs systemd",
}
# What a line that is run may begin with. Anything else needs a decision here.
PROGRAMS = (
    "mixedtrace ",
    '(eval "$(mixedtrace ',
    "go tool pprof ",
    "heaptrack_print ",
    ".venv/bin/python -m devtools ",
)
CHECK_FAILED = 3
READERS = {view.command for view in VIEWS.values()} - {"tui"}


def why_not(text):
    return next((reason for pattern, reason in NOT_RUN.items() if re.search(pattern, text)), None)


def written_in(*languages):
    return pytest.mark.parametrize(
        "example", [e for e in EXAMPLES if e.language in languages], ids=lambda example: example.place
    )


@pytest.fixture(scope="module")
def processes(tmp_path_factory, cli):
    """The PIDs of a process that is not recorded, and of one that is."""
    path = tmp_path_factory.mktemp("running") / "trace.mxt"
    with puppets.started(puppets.app()) as plain, puppets.recorded(path, "--sample") as recorded:
        recorded("snapshot warm", "keep 1")
        yield plain.pid, recorded.pid


class Folder:
    """A folder that holds whatever an example takes for granted."""

    def __init__(self, path, trace, dotnet):
        self.path, self._trace = path, trace
        for folder in ("bin", "var/tmp", "etc/app", "container-root", "bin/Release", "traces"):
            (path / folder).mkdir(parents=True, exist_ok=True)
        (path / ".local/share/bash-completion/completions").mkdir(parents=True)
        (path / ".venv").symlink_to(sys.prefix)
        (path / "known.supp").write_text("leak:Shop.Cart.Add\n")
        (path / "App.cs").write_text("class App { static void Main() { } }\n")
        for name in ("native.c", "plugin.c"):
            (path / name).write_text("int answer(void) { return 42; }\n")
        for name in ("start.sh", "app"):
            self.script(name, f"exec {shlex.join(market.app().command())}")
        self.script("bin/flamegraph.pl", "cat")  # Only what mixedtrace gives it is under test.
        folders = [path / "bin", Path(sys.executable).parent, dotnet.root, harness.environment()["PATH"]]
        self.env = {
            "PATH": ":".join(map(str, folders)),
            "PYTHONPATH": CHECKOUT,
            "MIXEDTRACE_DOTNET": own_root(),
        }

    def script(self, name, text):
        (self.path / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.path / name).chmod(0o755)

    def provide(self, text, outputs=()):
        """Makes the programs, traces and exports that `text` reads."""
        for word in set(re.findall(r"[\w*./-]+\.(?:dll|mxt|pb\.gz|parquet|gcdump)\b", text)) - set(outputs):
            for name in {word.replace("*", number) for number in "12"}:
                if not (self.path / name).exists() and "/" not in name.removeprefix("traces/"):
                    self._make(self.path / name)

    def _make(self, path):
        if path.suffix == ".dll":
            for suffix in (".dll", ".runtimeconfig.json"):
                shutil.copy(market.app().apphost.with_suffix(suffix), path.with_suffix(suffix))
        elif path.suffix == ".mxt":
            shutil.copy(self._trace, path)
        else:
            name = "pprof" if path.suffix == ".gz" else path.suffix[1:]
            in_process.cli("export", self._trace, "--format", name, "-o", path)

    def localised(self, line):
        """With this folder in place of the system's and the user's own."""
        line = re.sub(r"(?<= )(?=/var/tmp/|/etc/app/)|~(?=/)|\$\{fpath\[1\]\}", str(self.path), line)
        for target in re.findall(r" >+ *\"?(\S+)", line):
            assert target.startswith(str(self.path)) or re.fullmatch(r"[\w.-]+", target), line
        return line


@pytest.fixture
def folder(tmp_path, market_trace, dotnet, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder(tmp_path, market_trace("graph"), dotnet)


def with_real_process(line, request):
    if not re.search(r" (1234|PID)\b", line):
        return line
    plain, recorded = request.getfixturevalue("processes")
    line = re.sub(r"(?<= )(1234|PID)\b", str(recorded if " ctl " in line else plain), line)
    return re.sub(r" --duration \d+", "", line) + " --duration 0.2" * line.startswith("mixedtrace attach ")


def run_line(line, folder, request):
    assert line.startswith(PROGRAMS), f"add this to PROGRAMS or to NOT_RUN: {line}"
    folder.provide(line, outputs=re.findall(r" -q?o (\S+)", line))
    line = with_real_process(folder.localised(line), request)
    command = line.split()[1]
    if line.startswith("go "):
        folder.script("bin/go", f'shift 2; exec {consumers.pprof()} "$@"')
    elif line.startswith("heaptrack_print "):
        system.tool("heaptrack_print")

    if command == "tui" or " --live " in line:
        screen = request.getfixturevalue("terminal")
        screen.start(f"cd {folder.path} && PATH={shlex.quote(folder.env['PATH'])} {line}")
        screen.sees(r" live, .*q Quit")
        screen.sees("status 0", keys="q")
    elif command in READERS and not re.search(r"[|>*$]", line):
        result = in_process.cli(*shlex.split(line)[1:], status=None)
        is_too_short = "--no-leaks" in line and "Record for longer" in result.stderr
        assert result.returncode in (0, CHECK_FAILED) or is_too_short, result.stderr
    else:
        harness.run(["bash", "-e", "-o", "pipefail", "-c", line], cwd=folder.path, env=folder.env)


@written_in("sh")
def test_shell(example, folder, request):
    for line in example.lines:
        for arguments in mixedtrace_arguments(line.replace(" PID", " 1234")):
            assert PARSER.parse_args(arguments).run_command
        if not why_not(line):
            run_line(line, folder, request)


def test_the_python_api(folder, dotnet):
    """Later examples go on from the earlier ones."""
    blocks = [e.text for e in EXAMPLES if e.language == "python" and e.place.startswith("api.md")]
    folder.provide("app.dll app.mxt")
    script = "\n".join(
        # The trace that was read must make way for the one that is recorded.
        "import os; os.remove('app.mxt')\n" * ("mixedtrace.record(" in block) + block
        for block in blocks
    )
    printed = harness.run([sys.executable, "-c", script], cwd=folder.path, env=folder.env).stdout
    assert "Shop.Catalog.Load" in printed and "System.Byte[]" in printed
    assert int(printed.split()[-1]) == pytest.approx(1000 * 100, rel=0.05)  # The tracker's blocks.


def test_the_example_of_a_test(folder, program, trace):
    (example,) = (e for e in EXAMPLES if e.language == "python" and e.place.startswith("development.md"))
    (folder.path / "Leak.cs").write_text(
        "class Leak {\n"
        '    [System.Runtime.InteropServices.DllImport("leak")] static extern nint leak_block();\n'
        "    static void Main() => leak_block();\n"
        "}\n"
    )
    (folder.path / "leak.c").write_text(
        "#include <stdlib.h>\nvoid* volatile kept;\nvoid* leak_block(void) { return kept = malloc(4096); }\n"
    )
    defined = {}
    exec(example.text, defined)
    (test,) = (value for name, value in defined.items() if name.startswith("test_"))
    test(lambda *names: program(*(folder.path / name for name in names)), trace, runtime=None)


@written_in("sql")
def test_sql(example, folder):
    folder.provide(example.text)
    assert "Shop.Cart.Add" in str(duckdb.execute(example.text).fetchall())


def test_no_example_is_overlooked():
    for example in EXAMPLES:
        if example.language == "python":
            assert example.place.startswith(("api.md", "development.md")), example
        elif example.language == "console":
            assert example.place.startswith("walkthroughs.md"), example
        elif example.language not in ("sh", "sql"):
            assert example.language in NOT_PROGRAMS, example
            assert not any(line.startswith(PROGRAMS) for line in example.lines), f"mark as sh: {example}"


def test_every_reason_not_to_run_an_example_is_still_needed():
    lines = [line for example in EXAMPLES for line in example.lines]
    assert [pattern for pattern in NOT_RUN if not any(re.search(pattern, line) for line in lines)] == []
