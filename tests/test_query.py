"""The selectors and the merged tree, on built traces."""

import pytest

import mixedtrace
from mixedtrace.query.series import heap_series
from tests.harness import folded
from tests.trace_builder import RUNTIME, TraceBuilder
from tests.view_traces import service

BUILDER = "System.Runtime.CompilerServices.AsyncTaskMethodBuilder"


def stacks(view, **options):
    return {";".join(stack): value for stack, value in view.tree(**options).stacks()}


def load(builder, folder):
    builder.moment(10, "exit")
    return mixedtrace.load(builder.save(folder))


def by_name(groups, values):
    return {groups.name(number): int(value) for number, value in enumerate(values) if value}


@pytest.fixture
def history(tmp_path):
    b = TraceBuilder(runtime_version="9.0.0")
    early = b.counter(["App.Main", "App.Early"], type="A")
    b.add("allocated", early, 10, 1000)
    b.add("temporary", early, 2, 200)
    b.add("confirmed peak largest_confirmed", early, 8, 800)
    b.moment(1, "snapshot", "warm")
    late = b.counter(["App.Main", "App.Late"], type="B", thread="worker-1", label="job")
    b.add("allocated", late, 5, 500)
    b.add("freed", early, 3, 300)
    b.add("allocated", b.counter(["App.Main", "App.Late"], thread="worker-10"), 1, 70)
    b.moment(2)
    b.moment(3, "stop")
    b.add("freed", early, 5, 500)
    return load(b, tmp_path)


@pytest.mark.parametrize(
    ("selectors", "total"),
    [
        ({}, 1070),
        ({"at": "exit"}, 570),
        ({"at": "warm"}, 800),
        ({"at": "snapshot:1"}, 800),
        ({"at": 1.5}, 800),
        ({"at": "500ms"}, 0),
        ({"heap": "native"}, 70),
        ({"metric": "allocations"}, 16),
        ({"metric": "live-count"}, 11),
        ({"metric": "temporary"}, 200),
        ({"metric": "peak"}, 800),
        ({"metric": "confirmed"}, 570),
        ({"metric": "unconfirmed"}, 500),
        ({"since": "warm"}, 570),
        ({"since": "1s"}, 270),
        ({"thread": "worker-1"}, 500),
        ({"thread": "worker"}, 570),
        ({"label": "job"}, 500),
        ({"focus": "App.Late"}, 570),
        ({"focus": ["Late", r"\[B\]"]}, 500),
        ({"focus": "Early|libapp"}, 570),
        ({"ignore": "Late"}, 500),
    ],
    ids=str,
)
def test_selectors(history, selectors, total):
    view = history.select(**selectors)
    assert view.total == view.tree().total[0] == total


@pytest.mark.parametrize(
    ("selectors", "message"),
    [
        ({"at": "wram"}, "no moment 'wram'.*warm, stop, exit"),
        ({"at": "snapshot:3"}, "no moment"),
        ({"at": "1s", "since": "2s"}, "later than"),
        ({"since": "1s", "metric": "peak"}, "give --since a snapshot"),
        ({"thread": "nobody"}, "no thread matches 'nobody'.*'main'"),
        ({"heap": "stack"}, "no heap"),
    ],
)
def test_bad_selectors_name_the_choices(history, selectors, message):
    with pytest.raises(mixedtrace.MixedtraceError, match=message):
        _ = history.select(**selectors).total


def test_series(history):
    series = heap_series(history.select())
    assert series["managed"].tolist() == [0, 800, 1000, 1000, 500]
    assert series["native"].tolist() == [0, 0, 70, 70, 70]


def test_folded_export(history):
    assert folded(history.trace.path) == {
        ("App.Main", "App.Early", "[A]"): 500,
        ("App.Main", "App.Late", "[B]"): 500,
        ("App.Main", "App.Late"): 70,
    }


def test_reset_hides_the_earlier_part_but_keeps_it(tmp_path):
    b = TraceBuilder()
    b.add("allocated", b.counter(["App.Main"]), 1, 100)
    b.moment(1)
    b.moment(2, "reset")
    b.add("allocated", b.counter(["App.Main"]), 1, 7)
    profile = load(b, tmp_path)
    assert (profile.select().total, profile.select(at="1s").total) == (7, 100)


def test_async_method_is_one_frame_and_recursion_stays(tmp_path):
    b = TraceBuilder()
    body = b.method("App", "MoveNext", generated="<Load>d__3")
    walk = b.method("App", "MoveNext", generated="<Walk>d__4")
    start = [f"{BUILDER}.Start", f"{BUILDER}Core.Start"]
    b.add("allocated", b.counter(["App.Main", "App.Load", *start, body], type="A"), 1, 1)
    b.add("allocated", b.counter(["App.Main", "App.Load"], type="A"), 1, 2)
    b.add("allocated", b.counter(["App.Main", walk, walk], type="A"), 1, 4)
    assert stacks(load(b, tmp_path).select()) == {
        "App.Main;App.Load;[A]": 3,
        "App.Main;App.Walk;App.Walk;[A]": 4,
    }


def test_reports_fold_the_runtime_and_exports_keep_it(tmp_path):
    b = TraceBuilder(runtime_version="9.0.0", executable="/app/App")
    clr, jit = b.native(f"{RUNTIME}/libcoreclr.so", 0x10), b.native(f"{RUNTIME}/libclrjit.so", 0x20)
    libc, own = b.native("/none/libc.so.6", 0x30), b.native("/app/libapp.so", 0x40)
    stub = b.define("frames", kind=5)
    host = [b.native("/app/App", 0x50), libc, clr, clr]
    b.add("allocated", b.counter([*host, "App.Main", clr, jit, clr]), 1, 1)
    b.add("allocated", b.counter([*host, "App.Main", stub, own]), 1, 2)
    b.add("allocated", b.counter([libc, own, stub, "App.Callback"], thread="c"), 1, 4)
    b.add("allocated", b.counter([libc, clr, clr], thread="finalizer"), 1, 8)
    b.add("allocated", b.counter([libc, clr, clr], thread="tiered"), 1, 16)
    b.add("allocated", b.counter([], thread="tiered", by=f"{RUNTIME}/libcoreclr.so"), 1, 32)
    b.add("allocated", b.counter([*host, "App.Main", clr], type="A"), 1, 64)
    view = load(b, tmp_path).select()
    assert stacks(view) == {
        "App.Main;[A]": 64,
        "App.Main;<runtime: JIT>": 1,
        "App.Main;libapp.so+0x40": 2,
        "libc.so.6+0x30;libapp.so+0x40;App.Callback;<malloc in libapp.so>": 4,
        "<thread finalizer>;libc.so.6+0x30;<runtime>": 8,
        "<thread tiered>;libc.so.6+0x30;<runtime>": 16,
        "<thread tiered>;<runtime>": 32,
    }
    whole = "App+0x50;libc.so.6+0x30;libcoreclr.so+0x10;libcoreclr.so+0x10;App.Main;<stub>;libapp.so+0x40"
    assert stacks(view, fold=False)[whole] == 2
    sites = view.group("site")
    assert by_name(sites, sites.own(view.values)) == {
        "App.Main": 67,
        "App.Callback": 4,
        "<thread finalizer>": 8,
        "<thread tiered>": 48,
    }
    # The runtime's frames above Main, and stubs, do not make a block the runtime's.
    assert view.select(ignore="<runtime").total == 2 + 4 + 64
    assert view.select(focus="<runtime: JIT>").total == 1


def test_groups_and_inversion_count_recursion_once(tmp_path):
    b = TraceBuilder()
    b.add("allocated", b.counter(["App.Main", "App.F", "App.G", "App.F"], type="A"), 1, 1)
    b.add("allocated", b.counter(["App.Main", "App.F", "System.List.Add"], type="B"), 1, 2)
    b.add("allocated", b.counter(["App.Main", "App.G", "System.List.Add"], type="B"), 1, 4)
    view = load(b, tmp_path).select()
    functions, modules, sites = (view.group(by) for by in ("function", "module", "site"))
    assert by_name(functions, functions.own(view.values)) == {"App.F": 1, "System.List.Add": 6}
    totals = {"App.Main": 7, "App.F": 3, "App.G": 5, "System.List.Add": 6}
    assert by_name(functions, functions.total(view.values)) == totals
    assert by_name(modules, modules.total(view.values)) == {"App.dll": 7, "System.Private.CoreLib.dll": 6}
    assert by_name(sites, sites.own(view.values)) == {"App.F": 3, "App.G": 4}
    inverted = view.tree(leaves=False).inverted(least=2)
    assert {";".join(stack): value for stack, value in inverted.stacks()} == {
        "App.F": 1,
        "System.List.Add;App.F;App.Main": 2,
        "System.List.Add;App.G;App.Main": 4,
    }


def test_sampled_counts_and_margin(tmp_path):
    b = TraceBuilder()
    # 100 samples of 100-byte objects at an interval of 100,000 bytes: the margin is 1.96 / sqrt(100).
    b.add("allocated", b.counter(["App.Main"], type="A", interval=100_000), 100_050 * 256, 10_005_000)
    view = load(b, tmp_path).select()
    assert view.column("live-count").sum() == 100_050
    assert view.margin(view.variance().sum()) == pytest.approx(0.196 * view.total, rel=0.01)


@pytest.mark.parametrize("rows_at_once", [1, 8, 1000])
def test_the_series_of_confirmed_bytes_is_the_same_in_any_batches(tmp_path, monkeypatch, rows_at_once):
    monkeypatch.setattr("mixedtrace.query.series._ROWS_AT_ONCE", rows_at_once)
    monkeypatch.setattr("mixedtrace.query.series._MOMENTS_AT_ONCE", 4)
    b = service(seconds=9)
    b.add("freed", 1, 50, 5_000_000)  # Objects die with no full GC.
    b.moment(10)
    profile = mixedtrace.load(b.save(tmp_path))
    for heap, line in heap_series(profile.select(), "confirmed").items():
        views = (profile.select(heap=heap, metric="confirmed", at=second) for second in range(11))
        assert line.tolist() == [view.total for view in views]
