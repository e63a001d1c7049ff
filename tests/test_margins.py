"""A 95% interval holds the truth in about 95% of trials. Each of a seeded run's 512 caches is one trial."""

import json
from statistics import mean

import numpy as np
import pytest

import mixedtrace
from tests import harness

CACHES, ENTRIES, SIZE = 512, 500, 200
# The snapshot taken after each command.
STEPS = {"full": "replace 500", "partly": "replace 200", "thrice": "replace 1500", "churned": "churn 1000"}
# Three standard deviations of the share that is covered.
ABOUT_95_PERCENT = pytest.approx(0.95, abs=0.03)


def record(folder, seed):
    path = folder / f"{seed}.mxt"
    options = ["--native", "--sample", "--sample-interval=2K", f"--sample-seed={seed}"]
    command = harness.traced_command(path, harness.program("turnover.c"), options=options)
    with harness.started(command) as process:
        for name, step in STEPS.items():
            print(step, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
            pid = harness.wait_until(lambda: mixedtrace.load(path).trace.properties.get("pid"))
            harness.cli("ctl", pid, "snapshot", name)
        process.communicate("", harness.TIMEOUT)
    return mixedtrace.load(path)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turnover")
    return [record(folder, seed) for seed in (1, 2)]


def as_time(profile, snapshot):
    """Named by its number, a snapshot gives the net change, as a time does."""
    return next(f"moment:{moment.number}" for moment in profile.moments if moment.name == snapshot)


def coverage(view, truth):
    groups = view.group("stack")
    variances = np.bincount(groups.group, view.variance()[groups.counters], groups.size)
    estimates, caches = groups.own(view.values), np.unique(groups.group)
    assert len(caches) == CACHES
    return mean(bool(abs(estimates[cache] - truth) <= view.margin(variances[cache])) for cache in caches)


@pytest.mark.parametrize(
    ("metric", "truth"),
    [("live", ENTRIES * SIZE), ("live-count", ENTRIES), ("allocated", 3200 * SIZE), ("allocations", 3200)],
)
def test_totals(runs, metric, truth):
    assert coverage(runs[0].select(metric=metric, focus="update_cache"), truth) == ABOUT_95_PERCENT


@pytest.mark.parametrize(
    ("since", "at", "metric", "truth"),
    [
        ("full", "partly", "live", 0),
        ("partly", "thrice", "live", 0),
        ("full", "churned", "live-count", 0),
        ("full", "thrice", "allocated", 1700 * SIZE),
    ],
)
def test_net_changes_of_a_level_cache(runs, since, at, metric, truth):
    view = runs[0].select(since=as_time(runs[0], since), at=at, metric=metric, focus="update_cache")
    assert coverage(view, truth) == ABOUT_95_PERCENT


def test_what_stayed_live_adds_no_margin_to_a_change(runs):
    view = runs[0].select(since=as_time(runs[0], "thrice"), at="churned", focus="update_cache")
    assert (view.total, view.margin(view.variance().sum())) == (0, 0)


@pytest.mark.parametrize("kind", ["two moments", "two runs"])
def test_diff(runs, kind):
    first, second = (run.trace.path for run in runs)
    traces = [first, second] if kind == "two runs" else [first, "--since=full", "--at=partly"]
    options = ["--focus=update_cache", "--by=stack", "--top=1000", "--no-lines"]
    document = json.loads(harness.cli("diff", *traces, *options, "--json").stdout)
    missed = sum(abs(row["change"]) > row["margin"] for row in document["rows"])
    assert 1 - missed / CACHES == ABOUT_95_PERCENT
    assert abs(document["change"]) < 2 * document["margin"] < CACHES * ENTRIES * SIZE / 20
    assert " ±" in harness.cli("diff", *traces).stdout.partition("Change:")[2].splitlines()[0]
