"""Each export is read by the tool that it is for, and must agree with the folded stacks."""

import gzip
import json
import random
import re
from collections import Counter

import duckdb
import jsonschema
import pytest

from devtools import consumers
from tests import harness, system
from tests.harness import Folded, folded
from tests.test_lines import marked
from tests.trace_builder import TraceBuilder

GO_TYPES = {
    "alloc_objects": "allocations",
    "alloc_space": "allocated",
    "inuse_objects": "live-count",
    "inuse_space": "live",
}
ODD_NAME = 'Odd<"q", é>\\ 100%'


def export(path, format, *selectors, suffix="out"):
    output = path.with_name(f"{format}.{suffix}")
    harness.cli("export", path, "--format", format, "-o", output, *selectors)
    return output


@pytest.fixture(scope="module")
def real(program, trace):
    return trace(program("Lines.cs", "lines.c"), options=["--native"]).path


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Blocks of uneven sizes that come and go around one peak."""
    b, chance = TraceBuilder(host="web-1", start_time=1_800_000_000_000_000), random.Random(7)
    for _ in range(300):
        stack = [f"App.M{chance.randrange(4)}" for _ in range(chance.randrange(1, 7))]
        kind = chance.choice([None, "System.String", ODD_NAME])
        counter = b.counter(stack, kind, thread=chance.choice("ab"), size_class=chance.randrange(99))
        for measures in ("temporary", "freed", "peak freed", "peak", ""):
            count = chance.choice([0, 0, 1, 1, 2, 7, 100] if measures else [0, 0, 1, 2])
            b.add(
                f"allocated {measures}", counter, count, sum(chance.randrange(65, 129) for _ in range(count))
            )
    b.add("allocated temporary", b.counter(["App.Busy"]), 100_000, 800_000)
    b.moment(2, "exit")
    return b.save(tmp_path_factory.mktemp("built"))


def pprof(path, *options):
    return harness.run([consumers.pprof(), "-symbolize=none", *options, path]).stdout


def pprof_stacks(path, sample_type):
    unit = ["-unit=B"] if sample_type.endswith("space") else []
    stacks = Counter()
    for sample in pprof(path, "-traces", f"-sample_index={sample_type}", *unit).split("-----------+")[1:-1]:
        value, *frames = re.search(r"^ *(-?\d+)B?   (.*)", sample, re.M | re.S).groups()
        names = [line.strip() for line in frames[0].splitlines() if not line.endswith("(inline)")]
        stacks[tuple(names[::-1])] += int(value)
    return {stack: value for stack, value in stacks.items() if value}


def heaptrack_stacks(path, cost):
    output = path.with_name("flames")
    summary = harness.run(
        [
            system.tool("heaptrack_print"),
            "-f",
            path,
            "-t0",
            "--flamegraph-cost-type",
            cost,
            "--disable-builtin-suppressions",
            "-F",
            output,
        ]
    )
    assert not summary.stderr
    stacks = Folded.parse(output.read_text().replace("; ", " "))
    return {stack: value for stack, value in stacks.items() if value}


def speedscope_stacks(document):
    system.tool("npm")
    jsonschema.validate(document, json.loads(consumers.speedscope_schema().read_text()))
    (profile,), names = document["profiles"], [frame["name"] for frame in document["shared"]["frames"]]
    stacks, stack, at = Counter(), [], 0
    for event in profile["events"]:
        assert event["at"] >= at
        stacks[tuple(stack)] += event["at"] - at
        at = event["at"]
        if event["type"] == "O":
            stack.append(names[event["frame"]])
        else:
            assert stack.pop() == names[event["frame"]]
    assert not stack and at == profile["endValue"]
    return dict(+stacks)


def sql(path, query):
    return duckdb.execute(query.replace("FILE", "read_parquet($1)"), [str(path)]).fetchall()


def parquet_stacks(path, column):
    rows = sql(path, f"select stack, sum({column}) as total from FILE group by all having total <> 0")
    return {tuple(stack): total for stack, total in rows}


def test_pprof_has_gos_sample_types(built):
    path = export(built, "pprof", "--metric=peak")
    for sample_type, metric in (GO_TYPES | {"peak_space": "peak"}).items():
        assert pprof_stacks(path, sample_type) == folded(built, metric=metric)
    assert "Type: inuse_space" in pprof(export(built, "pprof", suffix="default"), "-top")
    shown = pprof(path, "-top", "-unit=B", "-nodefraction=0", "-tagfocus=thread=^a$")
    assert f"accounting for {folded(built, metric='peak', thread='a').total()}B" in shown


def test_pprof_is_dated_by_the_moment_shown(tmp_path):
    b = TraceBuilder(start_time=1_800_000_000_000_000)  # 2027-01-15 08:00:00 UTC.
    b.add("allocated", b.counter(["App.Main"]), 1, 100)
    b.moment(3600, "snapshot", "warm")
    b.moment(7200, "exit")
    path, merged = b.save(tmp_path), tmp_path / "merged.mxt"
    harness.cli("merge", path, path, "-o", merged)
    for trace, at, time in ((path, "end", "10:00"), (path, "warm", "09:00"), (merged, "end", "10:00")):
        command = [consumers.pprof(), "-raw", export(trace, "pprof", "--at", at)]
        assert f"Time: 2027-01-15 {time}:00" in harness.run(command, env={"TZ": "UTC"}).stdout


def test_pprof_of_a_real_run_has_lines_and_inlining(real):
    path = export(real, "pprof")
    assert pprof_stacks(export(real, "pprof", "--no-lines", suffix="bare"), "inuse_space") == folded(real)
    table = pprof(path, "-top", "-lines", "-unit=B", "-nodefraction=0", r"-focus=^leak$|^\[System.Int64")
    totals = {m[2]: int(m[1]) for m in re.finditer(r"(\d+)B +\S+% +\S+ \S+/(\w+\.cs?:\d+)", table)}
    assert totals[f"Lines.cs:{marked('much')[0]}"] == 300_000
    assert totals[f"Lines.cs:{marked('little')[0]}"] == 30_000
    assert totals[f"Lines.cs:{marked('large')[0]}"] == 800_024
    assert totals[f"lines.c:{marked('inner', 'lines.c')[0]}"] == 330_000
    assert f"{folded(real).total()}B total" in table


def test_speedscope(built):
    for metric in ("live", "allocations"):
        text = harness.cli("export", built, "--format=speedscope", "--metric", metric).stdout
        assert speedscope_stacks(json.loads(text)) == folded(built, metric=metric)
    assert json.loads(gzip.decompress(export(built, "speedscope", suffix="gz").read_bytes()))["profiles"]


@pytest.mark.parametrize("suffix", ["txt", "gz"])
def test_heaptrack_agrees_on_every_stack(built, suffix):
    path = export(built, "heaptrack", suffix=suffix)
    costs = {"allocations": "allocations", "leaked": "live", "peak": "peak", "temporary": "temporary-count"}
    for cost, metric in costs.items():
        assert heaptrack_stacks(path, cost) == folded(built, metric=metric), cost


def test_heaptrack_of_a_real_run(real):
    path = export(real, "heaptrack", suffix="gz")
    for cost, metric in (("allocations", "allocations"), ("leaked", "live")):
        assert sum(heaptrack_stacks(path, cost).values()) == folded(real, metric=metric).total()
    assert f"Lines.cs:{marked('InLoop')[0]}" in harness.run(["heaptrack_print", "-f", path]).stdout


def test_parquet(built):
    path = export(built, "parquet")
    for metric in ("live", "live-count", "allocated", "allocations", "peak", "temporary"):
        assert parquet_stacks(path, metric.replace("-", "_")) == folded(built, metric=metric)
    assert sql(path, "select distinct host, process, epoch(time) from FILE") == [
        ("web-1", "App.dll (42)", 1_800_000_002)
    ]
    assert set(sql(path, "select heap, type from FILE")) == {
        ("native", None),
        ("managed", "System.String"),
        ("managed", ODD_NAME),
    }


def test_parquet_of_a_real_run_names_the_guilty_line(real):
    path = export(real, "parquet")
    assert parquet_stacks(path, "live") == folded(real)
    query = """select site, parse_filename(file), line, sum(live) from FILE
        where list_contains(stack, 'leak') group by all order by line"""
    assert sql(path, query) == [
        ("Lines.Native", "Lines.cs", marked("little")[0], 30_000),
        ("Lines.Native", "Lines.cs", marked("much")[0], 300_000),
    ]


@pytest.mark.parametrize("selector", ["--top=3", "--focus=M1", "--focus=nothing"])
def test_selectors_apply_to_every_format(built, selector):
    expected = folded(built, selector)
    assert pprof_stacks(export(built, "pprof", selector), "inuse_space") == expected
    assert speedscope_stacks(json.loads(export(built, "speedscope", selector).read_text())) == expected
    assert heaptrack_stacks(export(built, "heaptrack", selector), "leaked") == expected
    assert parquet_stacks(export(built, "parquet", selector), "live") == expected


def test_losses_are_kept_or_refused_without_harming_the_output(cli, tmp_path):
    b = TraceBuilder()
    counter = b.counter(["App.Main"])
    b.add("allocated", counter, 60_000_000, 60_000_000)
    b.moment(1)
    b.add("freed", counter, 5, 5)
    b.moment(2, "exit")
    path, output = b.save(tmp_path), tmp_path / "kept"
    assert pprof_stacks(export(path, "pprof", "--since=1s"), "inuse_space") == {("App.Main",): -5}
    output.write_text("kept")
    for format, selectors, message in (
        ("speedscope", ["--since=1s"], "negative changes"),
        ("heaptrack", ["--since=1s"], "negative changes"),
        ("heaptrack", [], "give -o FILE.gz"),
    ):
        assert message in cli("export", path, "--format", format, "-o", output, *selectors, status=2).stderr
    assert output.read_text() == "kept"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["built.mxt", "kept", "pprof.out"]
    assert "cannot write" in cli("export", path, "--format=pprof", "-o", tmp_path / "no/x", status=1).stderr
