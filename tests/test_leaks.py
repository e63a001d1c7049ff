"""`report`, `leaks`, `timeline` and `diff` on real programs."""

import json

import pytest

from tests import harness


@pytest.fixture(scope="module")
def app():
    return harness.program("Growth.cs")


@pytest.fixture(scope="module")
def grown(app, trace):
    return trace(app, "grow")


def own_frames(row):
    return [frame["name"] for frame in row["frames"] if frame["user"]]


def test_only_what_grows_for_ever_is_a_leak(grown):
    leaks = [leak for leak in grown.json("leaks")["leaks"] if leak["what"] != "<runtime>"]
    assert {(leak["heap"], *(name for name in own_frames(leak) if ".Leak" in name)) for leak in leaks} == {
        ("managed", "Growth.LeakManaged"),
        ("native", "Growth.LeakNative"),
    }
    [native] = [leak for leak in leaks if leak["heap"] == "native"]
    assert (native["live"], native["count"]) == (400 * 3000, 400)


def test_a_suppressed_leak_is_counted_but_not_listed(grown, tmp_path):
    (tmp_path / "known.supp").write_text("leak:Growth.LeakNative\n")
    found = grown.json(
        "leaks", "--heap", "native", "--ignore", "<runtime>", "--suppressions", tmp_path / "known.supp"
    )
    assert (found["leaks"], found["suppressed"]) == ([], {"stacks": 1, "live": 400 * 3000})


def test_timeline_follows_one_stack(grown):
    timeline = grown.json("timeline", "--focus", "LeakNative", "--ignore", "<runtime>")
    native = timeline["series"]["native"]
    assert native == sorted(native)
    assert (native[0], native[-1]) == (0, 400 * 3000)
    assert len(set(native)) > 5
    assert timeline["series"]["rss"][-1] > native[-1]


def test_diff_matches_two_runs_by_name(app, trace, grown):
    other = trace(app, "local")
    options = ["--heap", "managed", "--metric", "allocations", "--top", "100", "--json"]
    rows = json.loads(harness.cli("diff", other.path, grown.path, *options).stdout)["rows"]
    changes = {row["name"]: row["change"] for row in rows}
    assert changes["Growth.Churn"] == 400
    assert changes["Growth.Remember"] < -3000


def test_a_missing_dispose_is_blamed_on_the_creator(app, trace):
    rows = trace(app, "finalized").json("leaks")["finalized"]
    assert {row["name"] for row in rows} == {"Growth.ForgetToDispose"}
    assert sum(row["bytes"] for row in rows) > 300 * 100_000


def test_report_shows_a_local_that_was_gone_at_exit(app, trace):
    released = trace(app, "local").json("report")["heaps"]["managed"]["released"]
    assert released["sites"][0]["name"] == "Growth.Remember"
    assert released["sites"][0]["value"] >= 3000 * 1024
