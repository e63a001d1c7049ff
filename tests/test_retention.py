"""`--heap-graph` and `why`, on real runtimes."""

import re

import pytest

import mixedtrace
from mixedtrace.query.graphs import graph_moments
from mixedtrace.reports.why import HeapGraph
from tests import harness

SERVER = {"DOTNET_gcServer": 1, "DOTNET_GCHeapCount": 2, "DOTNET_GCDynamicAdaptationMode": 0}
ORDERS = ("static", "Retention.store", [("", "Store"), ("Orders", "Order[]"), ("", "Order")])


@pytest.fixture(scope="module")
def app(program):
    return program("Retention.cs")


@pytest.fixture(scope="module")
def planted(app, trace):
    return trace(app, "roots", options=["--heap-graph"])


def explain(traced, pattern, **selectors):
    return HeapGraph(mixedtrace.load(traced.path).select(**selectors)).explain(pattern)


def only_path(document):
    [path] = document["paths"]
    return (
        path["root"]["kind"],
        path["root"]["name"],
        [(step["field"], step["type"]) for step in path["steps"]],
    )


@pytest.mark.parametrize("env", [{}, SERVER], ids=["workstation", "server"])
def test_each_kind_of_root_is_named(app, trace, runtime, env):
    traced = trace(app, "roots", options=["--heap-graph"], runtime=runtime, env=env)

    def path_to(name):
        return only_path(explain(traced, name, at="first"))

    assert path_to("Order") == ORDERS
    assert path_to("Local") == ("stack", "Retention.Hold", [("", "Local")])
    assert path_to("Handled") == ("handle", "", [("", "Handled")])
    assert path_to("PerThread") == ("thread-static", "Retention.perThread", [("", "PerThread")])
    assert path_to("InStruct") == ("static", "Retention.pair", [("", "Pair"), ("Value", "InStruct")])
    assert path_to("InGeneric") == ("static", "Generic<System.String>.Value", [("", "InGeneric")])
    assert explain(traced, "Handled")["paths"][0]["first_allocated_by"] == "Retention.Plant"
    assert path_to("Attached")[1:] == (
        "Retention.shared",
        [("", "Shared"), ("<dependent handle>", "Attached")],
    )
    with pytest.raises(mixedtrace.MixedtraceError, match="no live object"):
        path_to("^Weak$")

    at_exit = explain(traced, "Order")
    assert (at_exit["at"]["kind"], at_exit["warnings"]) == ("exit", [])
    assert (at_exit["count"], at_exit["bytes"], at_exit["retained"]) == (1000, 32_000, 1_056_000)
    assert [(row["name"], row["count"]) for row in at_exit["keeps"]] == [
        ("System.Byte[]", 1000),
        ("Order", 1000),
    ]
    assert at_exit["dominators"] == [{"name": "Order[]", "root": None, "count": 1000, "retained": 1_056_000}]
    assert [row["count"] for row in at_exit["stacks"]] == [700, 300]


@pytest.mark.parametrize("options", ["--native", "--stacks=unwind", "--paused", "--sample"])
@pytest.mark.parametrize("major", [6, 10])
def test_graphs_are_exact_in_every_mode(app, trace, options, major):
    document = explain(trace(app, "roots", options=["--heap-graph", options], runtime=major), "Order")
    assert (only_path(document), document["retained"]) == (ORDERS, 1_056_000)
    if options != "--sample":
        assert document["without_stack"] == (1000 if options == "--paused" else 0)


def test_sampled_stacks_are_estimates(app, trace):
    traced = trace(app, "list", 1_000_000, options=["--heap-graph", "--sample"])
    document = explain(traced, "Node")
    assert document["stacks_sampled"] and document["count"] == 1_000_000
    # The stacks are made of the very samples that the trace counts as live.
    nodes = mixedtrace.load(traced.path).select(focus=r"^\[Node\]$")
    assert sum(row["bytes"] for row in document["stacks"]) == pytest.approx(nodes.total, rel=0.001)
    assert abs(nodes.total - 24e6) < 5 * nodes.variance().sum() ** 0.5


def test_selectors_pick_objects_by_their_allocation(planted):
    assert planted.json("why", "Order", "--at=first")["count"] == 700
    assert planted.json("why", "Order", "--since=first")["retained"] == 300 * 1056
    assert planted.json("why", "Order", "--thread=worker")["count"] == 300
    assert planted.json("why", "byte[]", "--focus=Retention.Plant")["count"] == 700
    assert planted.json("why", "[Order]", "--ignore=Retention.Plant")["count"] == 300


def test_since_a_snapshot_is_named_on_the_screen(planted, cli):
    for pattern in (["Order"], []):
        assert "since first" in cli("why", planted.path, *pattern, "--since=first").stdout


def test_without_a_type_roots_and_types_are_ranked(planted):
    document = planted.json("why")
    assert document["roots"][0] == {
        "kind": "static",
        "name": "Retention.store",
        "holds": "",
        "retained": 1_064_056,
    }
    assert {"kind": "handle", "name": "", "holds": "Handled", "retained": 24} in planted.json(
        "why", "--top=999"
    )["roots"]
    assert [row["name"] for row in document["types"][:4]] == ["Store", "Order[]", "Order", "System.Byte[]"]


def test_the_screen_fits_and_names_the_path(planted, cli):
    for pattern in (["Order"], ["System"], []):
        lines = cli("why", planted.path, *pattern, env={"COLUMNS": 60}).stdout.splitlines()
        assert max(map(len, lines)) <= 60
    assert (
        "static field Retention.store\n    → Store\n    .Orders → Order[]\n"
        in cli("why", planted.path, "Order").stdout
    )


def test_mistakes_are_explained(planted, app, trace, cli):
    def refusal(path, *arguments):
        result = cli("why", path, *arguments, status=None)
        assert result.returncode and "Traceback" not in result.stderr
        return result.stderr

    assert "no live object has a type that matches 'Missing'" in refusal(planted.path, "Missing")
    assert "this trace has: first, exit" in refusal(planted.path, "Order", "--at=0")
    assert "give --since a snapshot" in refusal(planted.path, "Order", "--since=0")
    assert "record it with --heap-graph" in refusal(
        trace(app, "roots", options=["--no-heap-graph"]).path, "Order"
    )


def test_a_long_list_is_one_step(app, trace, cli):
    traced = trace(app, "list", 1_000_000, options=["--heap-graph"])
    document = explain(traced, "Node")
    assert (document["count"], document["retained"]) == (1_000_000, 24_000_024)
    step = {"field": "", "type": "Node", "repeats": 1_000_000, "links": ["Next"], "through": []}
    assert [path["steps"] for path in document["paths"]] == [[step]]
    assert (
        "    → Node × 1,000,000, linked by Next\n    .Next → Tail\n" in cli("why", traced.path, "Tail").stdout
    )


def test_a_linked_list_is_held_from_both_ends(app, trace):
    document = explain(trace(app, "ring", 10_001, options=["--heap-graph"]), "LinkedListNode<int>")
    [path] = document["paths"]
    assert (path["count"], path["steps"][-1]["field"], path["steps"][-1]["repeats"]) == (10_001, "head", 5001)
    assert [(row["count"], row["retained"]) for row in document["dominators"]] == [(1, 10_001 * 48)]


def test_a_graph_past_the_cap_is_dropped_alone(app, trace):
    traced = trace(app, "tangle", 200_000, options=["--heap-graph", "--max-file=600K"])
    profile = mixedtrace.load(traced.path)
    assert profile.trace.ended and profile.warnings() == ["Not everything was recorded. Lost heap graphs: 1."]
    assert [place.moment.kind for place in graph_moments(profile.trace)] == ["snapshot", "exit"]
    assert traced.path.stat().st_size < 300_000
    assert traced.folded(heap="managed", metric="live-count", at="tangled").total("[Node]") == 200_000
    with pytest.raises(mixedtrace.MixedtraceError, match="--max-file"):
        explain(traced, "Node", at="tangled")


def test_wrappers_behind_a_blocked_finalizer_wait(app, trace, cli, runtime):
    traced = trace(app, "finalizer", options=["--heap-graph"], runtime=runtime)
    document = explain(traced, "Wrapper", at="blocked")
    assert (document["count"], only_path(document)) == (5000, ("finalizer", "", [("", "Wrapper")]))
    assert "waiting for finalization" in cli("why", traced.path, "Wrapper", "--at=blocked").stdout
    report = traced.json("report", "--at=blocked")
    assert report["heap_graph"]["waiting_for_finalizer"] >= 5000
    [found] = report["findings"]
    assert (found["kind"], found["bytes"] >= 5000 * 24) == ("finalizer", True)
    assert re.match("mixedtrace why .* Wrapper --at blocked", found["command"])
    assert "objects are waiting for finalization" in cli("report", traced.path, "--at=blocked").stdout
    assert traced.folded(heap="native", metric="live", at="blocked").total("Retention.Abandon") >= 5000 * 1234
    assert traced.folded(heap="native", metric="finalized").total("Retention.Abandon") >= 5000 * 1234


@pytest.mark.parametrize(("case", "env"), [("churn", {}), ("churn", SERVER), ("half-unload", {})])
def test_graphs_are_whole_while_the_program_collects_and_unloads(app, trace, runtime, case, env):
    traced = trace(app, case, options=["--heap-graph"], runtime=runtime, env=env)
    for number in range(4):
        document = explain(traced, "Order", at=f"busy{number}")
        assert (only_path(document), document["retained"], document["warnings"]) == (ORDERS, 700 * 1056, [])
        assert [row["count"] for row in document["stacks"]] == [700]


def test_a_plugins_static_fields_are_no_roots(app, trace, runtime):
    kind, name, steps = only_path(
        explain(trace(app, "plugin", options=["--heap-graph"], runtime=runtime), "Late")
    )
    assert (kind, name) == ("static", "Retention.late")
    assert steps[:2] == [("", "Plugin.Handle"), ("", "System.Reflection.LoaderAllocator")]


def test_beside_another_profiler_there_is_a_graph_too(app, trace, library, runtime):
    env = {
        "CORECLR_ENABLE_PROFILING": 1,
        "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
        "CORECLR_PROFILER_PATH": library("other_profiler.c"),
    }
    traced = trace(app, "roots", options=["--heap-graph"], runtime=runtime, env=env)
    assert traced.folded(heap="managed", metric="live-count").total("[Order]") == 1000
    assert only_path(explain(traced, "Order")) == ORDERS


def test_a_request_to_stop_takes_the_graph_that_is_shown(app, tmp_path):
    traced = harness.Traced(tmp_path / "stopped.mxt", 0, "", "")
    with harness.started(
        harness.traced_command(traced.path, app, "wait", options=["--heap-graph"])
    ) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        process.wait(harness.TIMEOUT)
    document = traced.json("why", "Order")
    assert (document["at"]["name"], only_path(document)) == ("stop", ORDERS)
