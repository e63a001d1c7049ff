"""Holders, their growth and await chains, on real runtimes."""

import json

import pytest

import mixedtrace

ROW = 40 + 40 + 56 + 64  # A Row, its two strings and its flags.


@pytest.fixture(scope="module")
def recorded(program, trace, runtime):
    return trace(program("Holders.cs"), options=["--heap-graph"], runtime=runtime)


def graph(recorded, **selectors):
    return mixedtrace.HeapGraph(mixedtrace.load(recorded.path).select(**selectors))


def test_a_cache_inside_a_singleton_is_the_first_holder(recorded):
    rows = graph(recorded, at="before").holders(top=3)
    assert [row["name"] for row in rows] == [
        "Shop.PriceCache.state",
        "Shop.PriceCache.Log",
        "static field Shop.Holders.buffers",
    ]
    assert rows[0]["elements"] == {"name": "Shop.Row", "count": 10_000, "bytes": 10_000 * ROW}
    assert rows[0]["path"]["root"]["name"] == "Shop.Holders.services"
    assert rows[1]["contents"][0] == {"name": "System.String", "count": 1000, "bytes": 224_000}


def test_only_what_came_after_a_snapshot_is_charged(recorded):
    [row] = graph(recorded, since="before", at="after").holders(top=1)
    assert (row["name"], row["elements"]["count"]) == ("Shop.PriceCache.state", 5000)


def test_growth_is_ranked_by_holder(recorded, cli):
    arguments = ("diff", recorded.path, "--since=before", "--at=after", "--by=holder")
    document = json.loads(cli(*arguments, "--json").stdout)
    grown, emptied = document["rows"][:2]
    assert document["change"] == document["new"]["bytes"] - document["old"]["bytes"]
    assert grown["name"] == "Shop.PriceCache.state"
    assert {"name": "System.String", "count": 10_000, "bytes": 5000 * (40 + 56)} in grown["contents"]
    assert emptied["name"] == "static field Shop.Holders.buffers"
    assert emptied["change"] == -sum(11_024 + 8 * number for number in range(20))
    assert "Shop.PriceCache.state → " in cli(*arguments).stdout


def test_a_suspended_method_holds_its_locals(recorded):
    rows = {
        row["name"]: row
        for row in graph(recorded, at="before").holders(top=20)
        if row["type"] == "System.Int64[]"
    }
    assert rows["local of async Shop.Requests.Hoard"]["retained"] == 3 * 20_024


def test_suspended_methods_are_counted_by_await_chain(recorded, cli):
    document = graph(recorded, at="before").awaits(top=10)
    chains = [
        [(method["name"].removeprefix("Shop.Requests."), method["count"]) for method in chain["methods"]]
        for chain in document["chains"]
    ]
    assert chains == [
        [("Fetch", 300), ("Load", 300), ("Handle", 300)],
        [("Fetch", 200), ("Gather", 1)],
        [("Fetch", 100), ("Impatient", 100)],
        [("Fetch", 6), ("Pooled", 6), ("Thrifty", 6)],
        [("Fetch", 5), ("Pooled", 5), ("Converted", 5)],
        [("Fetch", 4), ("Pages", 4), ("Browse", 4)],
        [("Fetch", 3), ("Hoard", 3)],
        [("Fetch", 2), ("Descend", 100)],
        [("Fetch", 1), ("Linger", 1)],
    ]
    assert document["suspended"] == sum(count for chain in chains for _, count in chain)
    screen = cli("why", recorded.path, "--async", "--at=before").stdout
    assert "← Shop.Requests.Handle\n    static field Shop.Requests.unanswered\n" in screen
