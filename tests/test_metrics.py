"""Every view of a metric gives the same figures."""

import json
import random

import numpy as np
import pytest

import mixedtrace
from mixedtrace.query.series import series
from tests.trace_builder import TraceBuilder


def random_history(seed, moments=300):
    """Some stacks grow while others shrink below what the last full GC confirmed."""
    dice, b = random.Random(seed), TraceBuilder(runtime_version="9.0.0")
    counters = [b.counter([f"App.Make{n}"], type="A" if n % 3 else None) for n in range(6)]
    live, confirmed = dict.fromkeys(counters, 0), dict.fromkeys(counters, 0)
    for second in range(1, moments + 1):
        for counter in dice.sample(counters, 3):
            born, dead = dice.randrange(20), dice.randrange(live[counter] + 1)
            b.add("allocated", counter, born, born * 100)
            b.add(dice.choice(["freed", "temporary"]), counter, dead, dead * 100)
            live[counter] += born - dead
        if dice.random() < 0.1:
            for counter in (counter for n, counter in enumerate(counters) if n % 3):
                change, confirmed[counter] = live[counter] - confirmed[counter], live[counter]
                b.add("confirmed", counter, change, change * 100)
        b.moment(second)
    return b


@pytest.mark.parametrize("metric", ["live", "confirmed", "allocated", "temporary"])
def test_a_series_is_the_views_at_its_moments(tmp_path, metric):
    profile = mixedtrace.load(random_history(1).save(tmp_path))
    views = [profile.select(metric=metric, at=f"moment:{n}") for n in range(1, len(profile.moments))]
    each = np.arange(len(views[0].values))
    assert series(views[-1], metric, each, len(each))[:, 1:].T.tolist() == [v.values.tolist() for v in views]
    few = np.arange(1, len(views), 17)
    assert series(views[-1], metric, each, len(each), few).T.tolist() == [
        views[n - 1].values.tolist() for n in few
    ]


def test_the_timeline_confirms_what_the_views_do(cli, tmp_path):
    b = TraceBuilder(runtime_version="9.0.0")
    shrinks, grows = (b.counter([f"App.{name}"], type="A") for name in ("Shrinks", "Grows"))
    b.add("allocated confirmed", shrinks, 10, 1000)
    b.moment(1)
    b.add("freed", shrinks, 6, 600)
    b.add("allocated", grows, 9, 900)
    b.moment(2)
    timeline = json.loads(cli("timeline", b.save(tmp_path), "--json").stdout)
    assert (timeline["series"]["managed"], timeline["series"]["confirmed"]) == (
        [0, 1000, 1300],
        [0, 1000, 400],
    )
    assert timeline["unconfirmed"] == 900


def test_the_timeline_has_room_for_many_collections(cli, tmp_path):
    b = TraceBuilder()
    b.gauge("rss", 1000)
    b.moment(0.5)
    b.gauge("gc.gen0", 12_345)
    b.gauge("gc.gen2", 7)
    b.moment(1, "exit")
    lines = cli("timeline", b.save(tmp_path), env={"COLUMNS": 60}).stdout.splitlines()
    plotted = [line for line in lines if "│" in line]
    assert [line.partition(" │")[0] for line in plotted[-2:]] == ["12,345 gen0", "     7 gen2"]
    assert {line.index("│") for line in plotted} == {12}
    assert max(map(len, lines)) == 60


def test_sampled_generations_add_up_to_their_types(program, trace):
    types = trace(program("Sampling.cs"), "survival", options=["--sample"]).json("types", "--top=100")
    for row in types["rows"]:
        assert sum(part["count"] for part in row["generations"].values()) == row["live_count"]
    [kept] = [row for row in types["rows"] if row["name"] == "Kept"]
    assert kept["generations"]["gen2"]["count"] == pytest.approx(
        kept["generations"]["gen2"]["bytes"] / 64, rel=0.01
    )
    assert sum(part["count"] for part in types["generations"].values()) == sum(
        row["live_count"] for row in types["rows"]
    )
