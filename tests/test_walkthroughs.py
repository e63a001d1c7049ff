"""Runs the commands of docs/walkthroughs.md, and checks that they print what the page shows."""

import os
import re
import sys
from pathlib import Path

import pytest

from devtools.paths import CHECKOUT

PAGE = (CHECKOUT / "docs/walkthroughs.md").read_text()
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
FIGURES = re.compile(r"(?<![\w:=(])[+<~]?\d[\d.,]*( ?[kMG]?B(/s)?|%)?|[▁-█]+")
END = "end of a command's output"


def words(text):
    return FIGURES.sub("", text).split()


@pytest.mark.parametrize("title", SECTIONS)
def test_the_commands_print_what_the_page_shows(run, tmp_path, title):
    session = "".join(re.findall(r"```console\n(.*?)```", SECTIONS[title], re.DOTALL))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
    (tmp_path / "samples").symlink_to(CHECKOUT / "samples")
    script = "".join(f'{command} 2>&1\necho "{END}"\n' for command, _ in steps)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # The GC's budget follows the processor's cache, and a large one would take over the verdict.
    env = {"PATH": path, "PYTHONPATH": CHECKOUT, "COLUMNS": None, "DOTNET_GCgen0size": "800000"}
    outputs = run(["sh", "-ec", script], cwd=tmp_path, env=env).stdout.split(END)

    assert len(steps) > 2
    for (command, shown), output in zip(steps, outputs, strict=False):
        printed = " ".join(words(output))
        for line in shown.splitlines():
            assert line == "..." or " ".join(words(line)) in printed, f"{command}\n{output}"
