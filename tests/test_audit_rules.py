"""What the audit concludes from given figures. test_audit.py checks the figures on real runtimes."""

import numpy as np
import pytest

import mixedtrace
from mixedtrace.query.audit import Comparison, audit_at
from tests.trace_builder import TraceBuilder

MB = 10**6
SAMPLE_INTERVAL = 100 << 10


def opened(folder, gauges, **properties):
    built = TraceBuilder(**properties)
    for name, megabytes in gauges.items():
        built.gauge(name, round(megabytes * MB))
    built.moment(1, "exit")
    return mixedtrace.load(built.save(folder))


@pytest.mark.parametrize(
    ("gauges", "properties", "unseen", "is_wrong", "words"),
    [
        ({"audit.live": 99.6}, {}, 0, False, None),
        (
            {"audit.live": 99.4},
            {},
            0.6,
            True,
            "100 MB of live objects, but 99.4 MB were recorded: 600 kB are",
        ),
        ({"audit.live": 102, "heap.survivors": 102}, {}, 0, False, None),
        ({"audit.live": 150, "heap.survivors": 102}, {}, 0, True, "50.0 MB too many"),
        (
            {"audit.live": 100, "heap.allocated": 900, "audit.allocated": 800},
            {},
            0,
            True,
            "900 MB of allocated",
        ),
        ({"audit.live": 20, "heap.allocated": 90, "audit.allocated": 20}, {}, 80, True, "100 MB of live"),
        (
            {"audit.live": 100, "heap.allocated": 9, "audit.allocated": 5, "heap.filler": 4},
            {},
            0,
            False,
            None,
        ),
        ({"audit.live": 92}, {"sample": 1}, 0, False, None),
        ({"audit.live": 70}, {"sample": 1}, 30, True, "30.0 MB are in no report"),
        (
            {"audit.live": 10},
            {"sample": 1, "attached": 1},
            90,
            False,
            "90.0 MB of objects were allocated before",
        ),
        ({"audit.live": 60, "audit.skipped": 50}, {}, 40, False, "40.0 MB of objects were allocated while"),
        ({"audit.live": 60, "audit.skipped": 10}, {}, 40, True, "40.0 MB are in no report"),
        (
            {"audit.live": 100, "audit.skipped_since": 5},
            {},
            5,
            False,
            "5.00 MB of objects were allocated while",
        ),
    ],
)
def test_a_heap_of_100_megabytes(tmp_path, gauges, properties, unseen, is_wrong, words):
    profile = opened(tmp_path, {"heap.objects": 100} | gauges, **properties)
    audit = audit_at(profile.trace, profile.moments[-1])
    assert (audit.unseen, audit.is_beyond_tolerance) == (round(unseen * MB), is_wrong)
    assert [words in warning for warning in profile.warnings()] == ([True] if words else [])


@pytest.mark.parametrize(
    ("objects", "kind", "notice", "found"),
    [
        (10, "exit", None, {"gc-budget": 90, "unseen": 10}),
        (10, "tick", None, {"unseen": 100}),
        (10, "exit", "no-final-collection", {"unseen": 100}),
        (90, "exit", None, {"unseen": 90}),
        (0, "exit", None, {"unseen": 100}),
    ],
)
def test_after_an_attach_only_what_is_known_to_be_free_is_called_free(tmp_path, objects, kind, notice, found):
    built = TraceBuilder(attached=1, sample=1, runtime_version="10.0.0")
    for name, megabytes in {"rss": 100, "rss.when_read": 100, "rss.gc": 100, "heap.objects": objects}.items():
        built.gauge(name, megabytes * MB)
    if notice:
        built.row("notices", code=built.string(notice), text=0)
    built.moment(1, kind)
    profile = mixedtrace.load(built.save(tmp_path))
    assert {one["kind"]: one["bytes"] / MB for one in mixedtrace.findings(profile.select())} == found


def test_a_trace_without_the_runtimes_figures_has_no_audit(tmp_path):
    profile = opened(tmp_path, {})
    assert audit_at(profile.trace, profile.moments[-1]) is None
    assert profile.warnings() == []


@pytest.mark.parametrize("expected_samples", [0.3, 1, 5, 30, 1000])
def test_chance_alone_hardly_ever_fails_an_estimate(expected_samples):
    truth = round(expected_samples * SAMPLE_INTERVAL)
    counts, trials = np.unique(
        np.random.default_rng(1).poisson(expected_samples, 200_000), return_counts=True
    )
    fails = [Comparison(truth, count * SAMPLE_INTERVAL, 0, True).is_beyond_tolerance for count in counts]
    assert trials[fails].sum() < 20


@pytest.mark.parametrize(
    ("stack", "megabytes", "is_named"),
    [(["<cut>", "App.Load"], 2, True), (["<cut>", "App.Load"], 1, False), (["App.Main", "<cut>"], 50, False)],
)
def test_more_than_one_percent_under_cut_stacks_is_named(tmp_path, stack, megabytes, is_named):
    built = TraceBuilder()
    stack = [built.define("frames", kind=3, name="cut") if frame == "<cut>" else frame for frame in stack]
    for frames, size in ((stack, megabytes), (["App.Main"], 100 - megabytes)):
        built.add("allocated", built.counter(frames, type="System.String"), count=1, bytes=size * MB)
    built.moment(1, "exit")
    expected = "2.00 MB (2%) of the live managed bytes are under <cut>"
    assert [expected in line for line in mixedtrace.load(built.save(tmp_path)).warnings()] == [
        True
    ] * is_named
