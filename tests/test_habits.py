"""The usual ways to leak in .NET get their own cures, and those help."""

import numpy as np
import pytest

import mixedtrace
from mixedtrace.reports.findings.case import Case
from mixedtrace.reports.findings.habits import cure_for_holder, usual_cure
from tests import harness
from tests.recordings import record

MB = 10**6


@pytest.fixture(scope="module")
def views(program, tmp_path_factory):
    """The leaking program and the cured one."""
    paths = (
        record(
            tmp_path_factory.mktemp("habits"), program("Habits.cs", aspnet=True), *words, heap_graph=True
        ).path
        for words in ([], ["cured"])
    )
    return [mixedtrace.load(path).select(at="done", heap="managed") for path in paths]


@pytest.mark.parametrize(
    ("method", "advice"),
    [
        ("Subscribe", "unsubscribe"),
        ("StartHeartbeat", "running timer"),
        ("Register", "each registration"),
        ("Enqueue", "CreateBounded"),
        ("SetDeadline", "Task.Delay"),
        ("Resolve", "short scope"),
        ("Cache", "SizeLimit"),
        ("Fetch", "share one"),
        ("Archive", None),
        ("Remember", None),
    ],
)
def test_the_cure_fits_and_helps(views, method, advice):
    before, after = (view.select(focus=f"Habits.{method}") for view in views)
    case, counters = Case(views[0]), np.flatnonzero(before.values)
    cure = usual_cure(case, counters, case.view.values, case.holder_of(counters))
    assert advice in cure if advice else cure is None
    if method in ("Fetch", "Archive"):
        assert usual_cure(case, counters, case.view.values, holder=None) == cure
    assert before.total > 4 * MB and after.total < before.total / 10


def test_a_snapshot_knows_them_by_their_holders(program, cli, tmp_path):
    with harness.started(program("Habits.cs", aspnet=True), "wait") as process:
        process.stdout.readline()
        cli("snapshot", process.pid, "-o", tmp_path / "a.mxt")
    holders = Case(mixedtrace.load(tmp_path / "a.mxt").select(), most_holders=12).holders
    cures = {holder["name"].rpartition(".")[2]: cure_for_holder(holder) for holder in holders}
    assert "short scope" in cures["_disposables"] and "SizeLimit" in cures["_coherentState"]
    assert "each registration" in cures["shutdown"] and cures["log"] is None
