"""`report`, `leaks`, `timeline` and `diff` on real programs."""

import json

import pytest

from tests import harness
from tests.trace_builder import TraceBuilder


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


def built_leaks(folder, *options):
    """One site keeps two types for good, holds a third level, and drops a fourth."""
    b = TraceBuilder(runtime_version="9.0.0")
    order, text, level, garbage = (
        b.counter(["Shop.Cache.Put"], type=name) for name in ("Order", "Text", "L", "G")
    )
    thin = [b.counter([f"Shop.Page.Part{n}"], type="Note") for n in range(60)]
    b.add("allocated confirmed", level, 5, 50_000)
    for second in range(1, 21):
        b.add("allocated confirmed", order, 1, 30_000)
        b.add("allocated confirmed", text, 2, 10_000)
        b.add("allocated temporary", garbage, 9, 90_000)
        for counter in thin:
            b.add("allocated confirmed", counter, 1, 100)
        b.gauge("time.confirmed", second * 10**6)
        b.moment(second)
    return json.loads(harness.cli("leaks", b.save(folder), *options, "--json").stdout)


def test_a_leaks_figures_are_those_of_its_type(tmp_path):
    columns = ("what", "rate", "live", "count", "sites")
    assert [tuple(leak[column] for column in columns) for leak in built_leaks(tmp_path)["leaks"]] == [
        ("[Order]", 30_000, 600_000, 20, 1),
        ("[Text]", 10_000, 200_000, 40, 1),
        ("[Note]", 6_000, 120_000, 1200, 60),
    ]


@pytest.mark.parametrize(
    "line", ["leak:Shop.Cache # note", "Shop.Cache\t#12", 'leak:"Shop.Cache"', "'leak:^Shop.Cache.Put$'"]
)
def test_a_suppression_may_have_a_comment_or_quotes(tmp_path, line):
    (tmp_path / "known").write_text(line)
    found = built_leaks(tmp_path, "--suppressions", tmp_path / "known")
    assert (found["suppressed"], found["unused_suppressions"]) == ({"stacks": 2, "live": 800_000}, [])


def test_suppressions_that_match_nothing_are_named(tmp_path):
    known = tmp_path / "known"
    known.write_text("leak:[Text]\n\nleak:shop.cache\nShop.Gone\n")
    found = built_leaks(tmp_path, "--suppressions", known)
    assert [leak["what"] for leak in found["leaks"]] == ["[Order]", "[Note]"]
    assert found["unused_suppressions"] == [
        f"{known}, line 3: `leak:shop.cache` matches no leak; its letter case differs from Shop.Cache.Put.",
        f"{known}, line 4: `Shop.Gone` matches no leak.",
    ]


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
    assert [row["name"] for row in rows] == ["Growth.ForgetToDispose"]
    assert sum(row["bytes"] for row in rows) > 300 * 100_000


def test_report_shows_a_local_that_was_gone_at_exit(app, trace):
    released = trace(app, "local").json("report")["heaps"]["managed"]["released"]
    assert released["sites"][0]["name"] == "Growth.Remember"
    assert released["sites"][0]["value"] >= 3000 * 1024


def test_only_a_leak_of_a_megabyte_is_a_finding(grown):
    found = {one["site"]["name"]: one for one in grown.json("report")["findings"] if one["kind"] == "leak"}
    assert [(one["heap"], one["bytes"]) for one in found.values()] == [("native", 400 * 3000)]


def test_linked_tokens_and_views_that_are_never_disposed(app, trace):
    found = trace(app, "forget", options=["--heap-graph"]).json("report")["findings"]
    mapped, managed = (one for one in found if one["kind"] in ("leak", "growth"))
    assert (mapped["heap"], "Growth.MapAndKeep" in [mapped["site"]["name"], *mapped["site"]["callers"]]) == (
        "mapped",
        True,
    )
    assert mapped["bytes"] == pytest.approx(200 * 50_000, rel=0.1)
    assert (managed["site"]["name"], managed["holder"]) == ("Growth.Read", "static field Growth.shutdown")
