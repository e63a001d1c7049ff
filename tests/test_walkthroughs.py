"""Runs the commands of docs/walkthroughs.md, and compares their words and figures with the page's."""

import os
import re
import sys
from pathlib import Path

import pytest

from devtools.dotnet import own_root
from devtools.paths import CHECKOUT

PAGE = (CHECKOUT / "docs/walkthroughs.md").read_text()
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
FIGURE = re.compile(r"(?<![\w:=(])[+<~]?(\d[\d,]*(?:\.\d+)?)(?: ([kMG]?)(B(?:/s)?)|(%))?(?![\w(])")
BARS = re.compile(r"[▁-█]+")
SCALES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}
END = "end of a command's output"
# Lines about the whole process, which depend on the machine and on the runtime's build. All others are about
# what the sample itself allocates.
WHOLE_PROCESS = re.compile(r"^Allocator |the runtime's own|^ *\S+ \S*B +\S+%  [a-z_]+  ")


def words(line):
    return " ".join(BARS.sub("", FIGURE.sub("", line)).split())


def figures(line):
    return [
        (float(number.replace(",", "")) * SCALES[prefix], size or percent)
        for number, prefix, size, percent in FIGURE.findall(line)
    ]


def is_close(shown, printed, unit, of_whole_process):
    if unit == "B/s":  # The sample sleeps between allocations, so a busy machine can only slow it down.
        return shown / 20 < printed < shown * 1.1
    if unit == "%":  # Of a whole that includes the runtime's memory.
        return abs(printed - shown) <= (12 if of_whole_process else 4)
    if not of_whole_process:
        return printed == pytest.approx(shown, rel=0.01)  # Only rounding.
    if unit == "B":  # The libraries' pages, and the recorder's own, differ by some megabytes.
        return printed == pytest.approx(shown, rel=0.15, abs=8e6 if shown > 5e6 else 2e6)
    return shown / 2 < printed < shown * 2  # The runtime's blocks: a slower run recompiles more methods.


def agrees(shown, printed):
    """The page may leave out the end of a line, and columns."""
    if "±" in shown:  # A sample of a few seconds: its figures follow the speed of the machine.
        return words(shown) in words(printed)
    rest, of_whole_process = iter(figures(printed)), bool(WHOLE_PROCESS.search(shown))
    return words(shown) in words(printed) and all(
        any(unit == its_unit and is_close(value, its, unit, of_whole_process) for its, its_unit in rest)
        for value, unit in figures(shown)
    )


@pytest.mark.parametrize("title", SECTIONS)
def test_the_commands_print_what_the_page_shows(run, tmp_path, title):
    session = "".join(re.findall(r"```console\n(.*?)```", SECTIONS[title], re.DOTALL))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]
    (tmp_path / "samples").symlink_to(CHECKOUT / "samples")
    script = "".join(f'{command} 2>&1\necho "{END}"\n' for command, _ in steps)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "PYTHONPATH": CHECKOUT, "MIXEDTRACE_DOTNET": own_root(), "COLUMNS": None}
    # The GC's budget follows the processor's cache, and a large one would be a finding.
    env["DOTNET_GCgen0size"] = "800000"
    outputs = run(["sh", "-ec", script], cwd=tmp_path, env=env).stdout.split(END)

    assert len(steps) > 2
    for (command, shown), output in zip(steps, outputs, strict=False):
        for line in shown.splitlines():
            is_printed = line == "..." or any(agrees(line, printed) for printed in output.splitlines())
            assert is_printed, f"{command}\ndid not print\n{line}\nbut\n{output}"


@pytest.mark.parametrize(
    ("shown", "printed", "expected"),
    [
        ("32.8 MB  96%  2,000 ×  Show Shop.cs:49", "32.8 MB  94%  2,000 ×  Show Shop.cs:49 ← Main", True),
        ("32.8 MB  96%  2,000 ×  Show Shop.cs:49", "16.4 MB  96%  2,000 ×  Show Shop.cs:49", False),
        ("32.8 MB  96%  2,000 ×  Show Shop.cs:49", "32.8 kB  96%  2,000 ×  Show Shop.cs:49", False),
        ("32.8 MB  96%  2,000 ×  Show Shop.cs:49", "32.8 MB  96%  2,100 ×  Show Shop.cs:49", False),
        ("32.8 MB  96%  2,000 ×  Show Shop.cs:49", "32.8 MB  96%  2,000 ×  Show Shop.cs:50", False),
        ("201 MB  84%  malloc_held  freed", "211 MB  80%  malloc_held  freed", True),
        ("201 MB  84%  malloc_held  freed", "101 MB  84%  malloc_held  freed", False),
        ("201 MB  84%  malloc_held  freed", "201 MB  48%  malloc_held  freed", False),
        ("29.0 MB  ±11%  Fetch Quotes.cs:15", "9.10 MB  ±20%  Fetch Quotes.cs:15 ← Main", True),
        ("29.0 MB  ±11%  Fetch Quotes.cs:15", "29.0 MB  ±11%  Fetch Quotes.cs:18", False),
    ],
)
def test_a_wrong_figure_is_noticed(shown, printed, expected):
    assert agrees(shown, printed) == expected
