"""The findings about GC cost, each with its innocent twin. test_gc.py shows that their cures help."""

import pytest

import mixedtrace
from tests.trace_builder import TraceBuilder

MB = 10**6
COLUMNS = {
    "counters": "node heap detail context area",
    "gc_totals": "counter generation reason flags count pause",
}
SMALL, INDUCED, LARGE = 0, 1, 4  # The runtime's reasons.


def findings(folder, reason, count, pause, measures="allocated", area=0, flags=0, callees=()):
    """In a run of ten seconds, one site has 100 MB of these measures, and there are such gen2 GCs."""
    built = TraceBuilder(columns=COLUMNS, runtime_version="9.0.0")
    counter = built.counter(["App.Main", "App.Work", *callees], type="A", area=area)
    built.add(measures, counter, 1000, 100 * MB)
    row = {"generation": 2, "reason": reason, "flags": flags, "count": count, "pause": int(pause * 1e6)}
    built.row("gc_totals", counter=counter * (reason == INDUCED), **row)
    built.moment(10, "exit")
    return [one for one in mixedtrace.findings(mixedtrace.load(built.save(folder)).select()) if one["pause"]]


def found(*arguments, **options):
    return [(one["kind"], one["pause"], one["site"]["name"]) for one in findings(*arguments, **options)]


@pytest.mark.parametrize(
    ("callee", "advice"),
    [
        ("System.Buffers.SharedArrayPool<System.Byte>.Rent", "Return each"),
        ("System.String.Concat", "StringBuilder"),
        ("System.IO.MemoryStream.ToArray", "as with ArrayPool"),
    ],
)
def test_the_cure_for_large_objects_fits_their_maker(tmp_path, callee, advice):
    [finding] = findings(tmp_path, LARGE, 7, 0.5, "allocated temporary", area=3, callees=[callee])
    assert advice in finding["cure"]


@pytest.mark.parametrize(("count", "expected"), [(7, [("large-objects", 0.5, "App.Work")]), (2, [])])
def test_large_objects_that_cause_many_gen2_gcs(tmp_path, count, expected):
    assert found(tmp_path, LARGE, count, 0.5, "allocated temporary", area=3) == expected


@pytest.mark.parametrize(
    ("fate", "expected"), [("freed freed_gen1", [("promotion", 2, "App.Work")]), ("", [])]
)
def test_promoted_objects_are_a_waste_only_if_they_die(tmp_path, fate, expected):
    assert found(tmp_path, SMALL, 50, 2, f"allocated promoted {fate}") == expected


@pytest.mark.parametrize(
    ("pause", "flags", "expected"), [(1, 0, [("induced", 1, "App.Work")]), (0.05, 0, []), (1, 4, [])]
)
def test_induced_gcs_that_take_time_and_are_not_ours(tmp_path, pause, flags, expected):
    assert found(tmp_path, INDUCED, 10, pause, "allocated temporary", flags=flags) == expected
