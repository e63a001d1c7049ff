import subprocess
import sys

import pytest

from mixedtrace.cli.commands import COMMANDS

NAMES = [command.name for command in COMMANDS]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


@pytest.mark.parametrize("name", NAMES)
def test_help_has_an_example_and_imports_nothing_slow(name):
    result = python("-X", "importtime", "-m", "mixedtrace", name, "--help")
    assert f"mixedtrace {name}" in result.stdout.partition("example:")[2]
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert not imported & {"numpy", "rich", "elftools", "textual", "cffi", "pyarrow"}


def test_no_arguments_lists_the_commands():
    assert set(NAMES) <= set(python("-m", "mixedtrace").stdout.split())


def test_version():
    assert python("-m", "mixedtrace", "--version").stdout.startswith("mixedtrace 0.")


def test_bash_completes_commands_options_and_files(tmp_path):
    (tmp_path / "app.mxt").touch()
    (tmp_path / "artifacts").mkdir()
    expected = {
        "compl": "completion",
        "tui --hea": "--heap",
        "tui --heap na": "native",
        "html ap": "app.mxt",
        "html app.mxt --baseline ap": "app.mxt",
        "top app.mxt --symbols a": "artifacts",
        "run -- dotnet ap": "app.mxt",
    }
    script = python("-m", "mixedtrace", "completion", "bash").stdout
    for line in expected:
        script += f"COMP_WORDS=(mixedtrace {line}); COMP_CWORD={len(line.split())}; _shtab_mixedtrace\n"
        script += 'echo "${COMPREPLY[@]}"\n'
    completed = subprocess.check_output(["bash"], input=script, text=True, cwd=tmp_path).splitlines()
    assert completed == list(expected.values())
