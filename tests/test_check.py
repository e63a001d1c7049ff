"""`check` passes only what it could measure, and `--no-leaks`."""

import json
import re
import shutil

import pytest

import mixedtrace
from mixedtrace.cli.main import main
from mixedtrace.query.program_names import unknown_focus
from mixedtrace.symbols.assemblies import declared_names
from mixedtrace.trace import FrameKind
from tests import harness
from tests.single_files import bundle_of
from tests.trace_builder import TraceBuilder

MODES = {"default": [], "unwind": ["--stacks=unwind"], "sample": ["--sample"]}
QUIET = [
    "Gated.Program.Inlined",
    "Gated.Program.Quiet.Local",
    "Gated.Program.Total.get",
    "Gated.Cache<.*>.Stats<.*>.Count",
    "[Gated.NeverMade]",
    "[Gated.NeverMade[]]",
    "System.Numerics.Complex.Abs",
]


@pytest.fixture
def check(capsys):
    """Runs in this process, and gives the status and all that was printed."""

    def check(*arguments):
        status = main(["check", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return check


@pytest.fixture(scope="module", params=MODES)
def gated(request, program, trace):
    return trace(program("Gated.cs"), options=MODES[request.param]).path


def built(folder, *, gauges=(), notice=None, leak=0, end="exit", name="built.mxt", **properties):
    """Twenty seconds with a full GC in each, and a snapshot at ten. App.Keep leaks `leak` bytes a second."""
    b = TraceBuilder(**{"runtime_version": "9.0.0"} | properties)
    b.add("allocated confirmed", b.counter(["App.Load"], type="A", label="job"), 1, 100)
    if notice:
        b.row("notices", code=b.string(notice), text=b.string(f"Notice {notice}."))
    for second in range(1, 21):
        b.add("allocated confirmed", b.counter(["App.Keep"], type="B"), 1, leak)
        b.gauge("time.confirmed", second * 10**6)
        for gauge, value in dict(gauges).items():
            b.gauge(gauge, value * (second < 5) if gauge == "paused" else value)
        b.moment(second, *{10: ("snapshot", "warm"), 20: (end,)}.get(second, ()))
    return b.save(folder, name)


def test_what_ran_and_allocated_nothing_passes(gated, check):
    for pattern in QUIET:
        status, said = check(gated, "--heap=managed", "--max-allocated=0", "--focus", pattern)
        assert status == 0, said
    assert check(gated, "--heap=managed", "--max-allocated=0", "--thread=idler")[0] == 0
    assert check(gated, "--max-allocated=1MB", "--focus=Cache<System.Int32>.Fill")[0] == 3


@pytest.mark.parametrize("gated", ["sample"], indirect=True)
def test_a_pattern_that_matches_nothing_fails(gated, check):
    # The declared name of a generic method is not what its stacks show.
    patterns = "Gated.Program.Qiuet", "Cache<T>.Fill", "Cache.Fill"
    status, said = check(
        gated, "--max-allocated=0", "--focus=Gated.Program.Quiet", "--focus", "|".join(patterns)
    )
    assert status == 1
    assert said.count("matches no method or type that the program loaded") == 1


def test_declared_names_are_the_recorders(program, trace):
    profile = mixedtrace.load(trace(program("Lines.cs", "lines.c")).path)
    frames, modules, symbols = profile.trace.table("frames"), profile.trace.table("modules"), profile.symbols
    compared = 0
    for module in set(frames["module"][frames["kind"] == FrameKind.MANAGED].tolist()):
        path, mvid = (profile.trace.strings[modules[column][module]] for column in ("path", "build_id"))
        declared = declared_names(profile.search.at(path), mvid)
        own = ((frames["module"] == module) & (frames["kind"] == FrameKind.MANAGED)).nonzero()[0]
        for token, number in zip(frames["token"][own].tolist(), symbols.of_frames(own), strict=True):
            if not re.search(r"\w<", name := symbols[number].name):  # Generic arguments are not declared.
                assert declared[token] == name
                compared += 1
    assert compared > 30


def test_a_trace_that_travelled_says_what_it_lacks(program, trace, check, tmp_path):
    app = program("Gated.cs")
    folder = shutil.copytree(app.path.parent, tmp_path / "app")
    path = trace(
        [str(word).replace(str(app.path.parent), str(folder)) for word in app.command()], options=["--sample"]
    ).path
    moved = folder.rename(tmp_path / "moved")
    arguments = path, "--max-allocated=0", "--focus=Gated.Program.Inlined"
    status, said = check(*arguments)
    assert status == 1
    assert "Gated.dll is missing. Give --symbols" in said
    assert check(*arguments, "--symbols", moved)[0] == 0


@pytest.mark.parametrize("compressed", [False, True])
def test_methods_are_found_in_a_single_file_application(program, tmp_path, compressed):
    (tmp_path / "app").write_bytes(bundle_of(program("Gated.cs").path, compressed))
    b = TraceBuilder(executable=tmp_path / "app")
    b.moment(1, "exit")
    profile = mixedtrace.load(b.save(tmp_path))
    assert unknown_focus(profile, "Program.Quiet") is None
    assert "that the program loaded" in unknown_focus(profile, "Program.Loud")


def test_a_program_without_dotnet(program, trace, check):
    native, plain = (trace(program("turnover.c"), options=options).path for options in (["--native"], []))
    assert "give --heap native" in check(native, "--max-live=1MB")[1]
    for path, pattern, status in (
        (native, "update_cache", 0),
        (native, "update_cash", 1),
        (plain, "update_cache", 1),
    ):
        assert check(path, "--heap=native", "--max-allocated=0", "--focus", pattern)[0] == status


def test_a_runtime_that_loaded_no_profiler(program, trace, check):
    path = trace(["env", "CORECLR_ENABLE_PROFILING=0", *program("Gated.cs").command()]).path
    status, said = check(path, "--max-live=1GB")
    assert (status, "CORECLR_ENABLE_PROFILING" in said) == (1, True)
    assert check(path, "--max-live=1GB", "--heap=native")[0] == 0


def test_objects_lost_to_the_memory_cap(program, trace, check):
    path = trace(program("Sampling.cs"), "survival", options=["--max-memory=8M"]).path
    status, said = check(path, "--max-live=1GB", "--heap=managed")
    assert (status, "lost objects past memory cap" in said) == (1, True)


@pytest.mark.parametrize(
    ("loss", "fails", "passes"),
    [
        ("objects_past_memory_cap", "--max-allocated=1MB", "--max-live=1MB --heap=native"),
        ("blocks_past_memory_cap", "--max-live=1MB", "--max-live=1MB --heap=managed"),
        ("frees_not_seen", "--max-peak=1MB", "--max-allocations=100"),
        ("collections_not_followed", "--no-leaks", "--max-allocated=1MB"),
        ("stacks_past_memory_cap", "--max-live=1MB --focus=Load", "--max-live=1MB --ignore=Load"),
        ("labels_past_limit", "--max-live=1MB --label=job", "--max-live=1MB"),
        ("heap_graphs", None, "--max-live=1MB --no-leaks"),
        ("of_a_later_version", "--max-allocated=1MB --heap=mapped", None),
    ],
)
def test_only_relevant_losses_fail(check, tmp_path, loss, fails, passes):
    path = built(tmp_path, gauges={f"lost.{loss}": 2})
    if fails:
        status, said = check(path, *fails.split())
        assert (status, f"lost {loss.replace('_', ' ')}: 2" in said) == (1, True)
    if passes:
        assert check(path, *passes.split())[0] == 0


MISSED_LIVE = {"heap.objects": 80_000_000, "audit.live": 100}
MISSED_GARBAGE = {
    "heap.objects": 100,
    "audit.live": 100,
    "heap.allocated": 80_000_000,
    "audit.allocated": 100,
}


@pytest.mark.parametrize(
    ("trace_has", "arguments", "reason"),
    [
        ({"gauges": MISSED_LIVE}, "--max-live=1MB", "in no report"),
        ({"gauges": MISSED_LIVE}, "--no-leaks", "in no report"),
        ({"gauges": MISSED_LIVE}, "--max-live=1MB --heap=native", None),
        ({"gauges": MISSED_GARBAGE}, "--max-allocations=99", "in no report"),
        ({"gauges": MISSED_GARBAGE}, "--max-live=1MB", None),
        ({"notice": "no-interposer"}, "--max-live=1MB", "Notice no-interposer"),
        ({"notice": "no-interposer"}, "--max-live=1MB --heap=managed", None),
        ({"notice": "coarse-sampling"}, "--max-live=1MB", None),
        ({"attached": 1}, "--max-live=1MB", "before the attach"),
        ({"attached": 1}, "--max-live=1MB --max-peak=1MB --since=start", None),
        ({"attached": 1}, "--max-allocated=1MB --no-leaks", None),
        ({"gauges": {"paused": 1}}, "--max-live=1MB", "during a pause"),
        ({"gauges": {"paused": 1}}, "--max-live=1MB --since=warm", None),
        ({"end": "tick"}, "--max-live=1MB --at=1h", "ended early"),
        ({"end": "tick"}, "--max-live=1MB --at=warm", None),
        ({"notice": "unfinished"}, "--max-live=1MB", "Give --at end"),
        ({"notice": "unfinished"}, "--max-live=1MB --at=end", None),
        ({}, "--max-live=1MB --thread=nobody", "no thread matches 'nobody'"),
        ({}, "--max-live=1MB --label=nothing", "no label matches 'nothing'"),
        ({}, "--no-leaks --at=2s", "too short a time"),
    ],
)
def test_memory_that_was_not_seen(check, tmp_path, trace_has, arguments, reason):
    status, said = check(built(tmp_path, **trace_has), *arguments.split())
    assert status == (1 if reason else 0), said
    assert (reason or "ok ") in said


def test_a_baseline_must_have_been_measured_too(check, tmp_path):
    baseline = built(tmp_path, notice="no-profiler", name="old.mxt")
    status, said = check(built(tmp_path), "--baseline", baseline, "--max-growth=1MB")
    assert (status, "old.mxt" in said) == (1, True)


def test_an_exceeded_budget_outranks_a_loss(check, tmp_path):
    assert check(built(tmp_path, gauges={"lost.objects_past_memory_cap": 1}), "--max-live=1")[0] == 3


def test_no_leaks(check, tmp_path):
    assert "ok   leaks: none" in check(built(tmp_path), "--no-leaks")[1]
    path = built(tmp_path, leak=10_000)
    status, said = check(path, "--no-leaks", "--max-live=1MB")
    assert (status, "FAIL leaks: 1" in said, "App.Keep" in said) == (3, True, True)
    document = json.loads(check(path, "--no-leaks", "--json")[1])
    assert (document["passed"], document["leaks"]["leaks"][0]["live"]) == (False, 200_000)
    (tmp_path / "known").write_text("leak:App.Keep\n")
    assert check(path, "--no-leaks", "--suppressions", tmp_path / "known")[0] == 0


def test_growth_after_a_slow_start_is_not_passed(check, tmp_path):
    b = TraceBuilder(runtime_version="9.0.0")
    for second in range(1, 41):
        b.add("allocated temporary", b.counter(["App.Start"]), 1, 100)
        b.add("allocated", b.counter(["App.Serve"]), 1, 500_000 * (second > 20))
        b.moment(second, "exit" if second == 40 else "tick")
    arguments = b.save(tmp_path), "--no-leaks", "--heap=native"
    status, said = check(*arguments)
    assert (status, "MB from App.Serve grew too late" in said) == (1, True)
    assert check(*arguments, "--since=20s")[0] == 3


def test_leaks_does_not_vouch_for_what_it_did_not_see(tmp_path):
    assert "Nothing keeps growing." in harness.cli("leaks", built(tmp_path)).stdout
    assert "some memory was not seen" in harness.cli("leaks", built(tmp_path, gauges=MISSED_LIVE)).stdout


@pytest.mark.parametrize("budget", ["--max-live=1MB", "--max-allocated=1MB", "--max-growth=500kB"])
def test_work_after_a_cancelled_request_to_stop_is_checked(check, tmp_path, budget):
    def stopped(name, later):
        b = TraceBuilder(runtime_version="9.0.0")
        b.add("allocated", b.counter(["App.Load"]), 1, 400_000)
        b.moment(1, "stop")
        b.add("allocated", b.counter(["App.Late"]), 1, later)
        b.moment(4, "exit")
        return b.save(tmp_path, name)

    worked, idle = stopped("worked.mxt", 900_000), stopped("idle.mxt", 100)
    options = [budget, *[f"--baseline={idle}"] * ("growth" in budget)]
    status, said = check(worked, *options)
    assert (status, "at exit" in said, "App.Late" in said) == (3, True, True)
    assert check(worked, *options, "--at=stop")[0] == check(idle, *options)[0] == 0
