"""Summing traces, and budgets."""

import json
import shutil
from collections import Counter

import pytest

from tests.harness import folded
from tests.test_lines import marked, numbers, stacks
from tests.trace_builder import TraceBuilder


def build(folder, name, cache=3_000, end="exit", seconds=2, **properties):
    b = TraceBuilder(**properties)
    kept = b.counter(["App.Main", "App.Cache"], "System.String")
    b.add("allocated peak confirmed", kept, 1, cache)
    b.add("births", kept, 1, 1000)
    b.add("allocated peak", b.counter(["App.Main", "App.Steady"]), 1, 7_000)
    b.add("allocated temporary", b.counter(["App.Main", "App.Parse"]), 100, 50_000)
    b.moment(seconds, end)
    return b.save(folder, name)


def test_merge_sums_real_traces_by_name(program, trace, cli, tmp_path):
    app = program("Lines.cs", "lines.c")
    binary = shutil.copy(program("lines.c").path, tmp_path / "gone")
    modes = (["--native"], ["--stacks=unwind"], ["--sample"])
    paths = [trace(app, options=mode).path for mode in modes] + [trace([binary], options=["--native"]).path]
    merged = tmp_path / "all.mxt"
    cli("merge", *paths, "-o", merged)
    metrics = ("live", "allocations", "peak", "temporary")
    sums = {metric: sum((Counter(folded(p, metric=metric)) for p in paths), Counter()) for metric in metrics}
    binary.unlink()
    for metric, expected in sums.items():
        assert folded(merged, metric=metric) == expected
    found, warnings = stacks(merged, "--focus=InLoop")
    assert numbers(found[0]["Lines.Loop"]) == marked("InLoop")
    assert not any("no names" in warning for warning in warnings)
    assert len(json.loads(cli("top", merged, "--by=process", "--json").stdout)["rows"]) == 4
    for view in ("report", "tree", "types", "leaks", "timeline"):
        assert "sum of 4 traces" in cli(view, merged).stdout
    assert not set("▁▄█") & set(cli("timeline", merged).stdout)


def test_merge_keeps_ages_processes_and_gaps(cli, tmp_path):
    first = build(tmp_path, "a.mxt", seconds=2, host="a")
    second = build(tmp_path, "b.mxt", cache=5_000, seconds=11, end="tick", host="b")
    cli("merge", first, second, "-o", tmp_path / "ab.mxt")
    cli("merge", tmp_path / "ab.mxt", build(tmp_path, "c.mxt", cache=1, host="c"), "-o", tmp_path / "abc.mxt")
    document = json.loads(cli("top", tmp_path / "abc.mxt", "--by=process", "--heap=managed", "--json").stdout)
    assert [(row["name"], row["live"], row["age"]) for row in document["rows"]] == [
        ("App.dll (42) on b", 5_000, 10),
        ("App.dll (42) on a", 3_000, 1),
        ("App.dll (42) on c", 1, 1),
    ]
    assert "ended early" in " ".join(document["warnings"])


def test_merge_loses_no_trace(cli, tmp_path):
    first, second = build(tmp_path, "a.mxt"), build(tmp_path, "b.mxt")
    before = second.read_bytes()
    assert "exists" in cli("merge", first, "-o", second, status=2).stderr
    assert "the trace itself" in cli("merge", first, second, "-fo", second, status=2).stderr
    assert "a.mxt: this trace has no moment" in cli("merge", first, "-fo", second, "--at=x", status=2).stderr
    assert second.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--max-live 10kB", 0),
        ("--max-live 9999", 3),
        ("--max-live 9.77KiB --max-peak 10k --max-allocated 0.06mb --max-allocations 102", 0),
        ("--max-live 1GB --max-allocations 101", 3),
        ("--max-peak 9.7KiB", 3),
        ("--focus App.Parse --max-live 0", 0),
        ("--focus App.Parse --max-allocated 0", 3),
        ("--heap managed --max-live 3000", 0),
        ("", 2),
        ("--max-live lots", 2),
        ("--max-growth 5%", 2),
    ],
)
def test_budgets(cli, tmp_path, arguments, status):
    result = cli("check", build(tmp_path, "a.mxt"), *arguments.split(), status=status)
    assert ("FAIL" in result.stdout) == (status == 3)


def test_growth_blames_what_grew(cli, tmp_path):
    arguments = "check", build(tmp_path, "new.mxt", cache=4_000), "--baseline", build(tmp_path, "old.mxt")
    for allowed in ("10%", "1kB"):
        cli(*arguments, "--max-growth", allowed)
    cli(*arguments, "--max-growth=2%", "--metric=allocated")
    (budget,) = json.loads(cli(*arguments, "--max-growth=9.9%", "--json", status=3).stdout)["budgets"]
    assert (budget["baseline"], budget["limit"], budget["value"]) == (10_000, 10_990, 11_000)
    assert [(s["value"], s["frames"][1]["name"]) for s in budget["stacks"]] == [(1_000, "App.Cache")]


def test_an_unfinished_run_cannot_pass(cli, tmp_path):
    path = build(tmp_path, "a.mxt", end="tick")
    assert "ended early" in cli("check", path, "--max-live=1MB", status=1).stderr
    cli("check", path, "--max-live=1MB", "--at=end")
    cli("check", path, "--max-live=1", status=3)


def test_a_failure_shows_the_line(program, trace, cli):
    path = trace(program("Lines.cs", "lines.c")).path
    shown = cli("check", path, "--focus=InLoop", "--max-live=1MB", status=3).stdout
    assert f"Lines.Loop  Lines.cs:{marked('InLoop')[0]}" in shown
