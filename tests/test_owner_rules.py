"""The rules for GC handles, assemblies, pins and the finalizer queue, on built traces with their twins."""

import pytest

import mixedtrace
from mixedtrace.query.resident import split_resident
from tests.test_finding_rules import MB, Process, command, findings, found, listed  # noqa: F401

# ruff: noqa: F811


def with_gauges(process=None, **gauges):
    process = process or Process()
    for name, value in gauges.items():
        process.gauge(name.replace("__", "."), value)
    return process


def make(process, measure, count, *methods):
    process.add(measure, process.counter(["App.Main", *methods], type="A"), count, 0)


@pytest.mark.parametrize(("count", "expected"), [(2_000_000, [("handles", 16, "Watch")]), (20_000, [])])
def test_many_handles_lead_to_their_creator(found, count, expected):
    process = with_gauges(handles__weak=count)
    make(process, "weak_handles", count, "App.Watch")
    make(process, "weak_handles", 100, "App.Other")
    assert found(process.level(handles=count * 8 / MB)) == expected


@pytest.mark.parametrize(
    ("kind", "maker", "cure"),
    [
        ("weak", "System.Runtime.InteropServices.GCHandle.Alloc", "Free each GCHandle"),
        ("weak", "System.WeakReference<T>.Create", "Each WeakReference has one: drop"),
        ("dependent", "System.Runtime.CompilerServices.ConditionalWeakTable<TKey, TValue>.Add", "Each entry"),
        ("pinned", "System.Memory<T>.Pin", "Dispose each MemoryHandle"),
    ],
)
def test_the_cure_for_handles_fits_their_maker(findings, kind, maker, cure):
    process = with_gauges(**{f"handles__{kind}": 500_000})
    make(process, f"{kind}_handles", 500_000, "App.Watch", maker)
    [finding] = findings(process.level(handles=4))
    assert finding["cure"].startswith(cure)


@pytest.mark.parametrize(
    ("gauge", "step", "watched", "kind"),
    [
        ("handles.weak", 2400, "weak handles", "handles"),
        ("handles.strong", 100, "strong handles", "handles"),
        ("assemblies.fixed", 10, "assemblies", "assemblies"),
        ("load_contexts", 1, "load contexts", "assemblies"),
    ],
)
@pytest.mark.parametrize("until", [40, 8])
def test_leaks_watches_the_counts(found, listed, command, gauge, step, watched, kind, until):
    process, grows = Process(), until == 40
    for second in process.seconds():
        process.gauge(gauge, min(second, until) * step)
    assert listed(process) == ([], [], [watched] * grows)
    assert [name for name, *_ in found(process)] == [kind] * grows
    assert command("check", process, "--no-leaks", "--at=end").returncode == 3 * grows


@pytest.mark.parametrize(("stuck", "expected"), [(50, [("load-contexts", 5, "RunPlugin")]), (1, [])])
def test_contexts_that_do_not_unload(found, stuck, expected):
    process = with_gauges(load_contexts=stuck + 1, load_contexts__unloading=stuck)
    with_gauges(process, assemblies__fixed=50, assemblies__collectible=stuck)
    make(process, "collectible_assemblies", stuck, "App.RunPlugin")
    assert found(process.level(runtime=10)) == expected


@pytest.mark.parametrize(
    ("pins", "large_gaps", "expected"),
    [(200, 0, ("pins", 100, "Receive")), (2, 0, ("gc-gaps", 100, None)), (200, 95, ("gc-gaps", 100, None))],
)
def test_gaps_are_blamed_on_pins_only_if_those_can_hold_them(found, pins, large_gaps, expected):
    process = with_gauges(heap__size=100 * MB, heap__large_gaps=large_gaps * MB, handles__pinned=pins)
    make(process, "pinned_handles", pins, "App.Receive")
    assert found(process.level(gc=100)) == [expected]


@pytest.mark.parametrize(("young", "expected"), [(0, [10, 30, 20]), (25, [10, 5, 20])])
def test_what_the_gc_holds_is_split(tmp_path, young, expected):
    process = with_gauges(heap__size=10 * MB, heap__budget=30 * MB)
    process.allocate("Work", young, type="A")
    split = split_resident(mixedtrace.load(process.level(gc=60).save(tmp_path)))
    assert [size // MB for size in split.held_by_gc.parts.values()] == expected


@pytest.mark.parametrize(("waiting", "kind"), [(40, "finalizer"), (0, "live")])
def test_objects_that_await_finalization_are_not_called_live(found, waiting, kind):
    process = with_gauges(heap__finalizing=waiting * MB)
    process.allocate("Open", 40, "allocated confirmed", type="A")
    assert found(process.level(gc=40)) == [(kind, 40, "Open")]


@pytest.mark.parametrize(("since", "expected"), [(10, [("finalizer-blocked", 2, None)]), (39, [])])
def test_a_finalizer_thread_that_stays_behind(found, since, expected):
    process = Process()
    for second in process.seconds():
        if second == since:
            with_gauges(
                process, finalizer__queued=5000, finalizer__bytes=2 * MB, time__finalizer_behind=since * 10**6
            )
    assert found(process) == expected
