"""What the views say about the files of `mixedtrace snapshot`, which have a graph but no stacks."""

import json
import shlex

import pytest

import mixedtrace
from mixedtrace.reports.findings import case
from mixedtrace.retention import room
from tests import harness, in_process
from tests.test_live import terminal  # noqa: F401


@pytest.fixture(scope="module")
def snapshots(program, tmp_path_factory):
    """Two files, and what the command printed for the second."""
    folder = tmp_path_factory.mktemp("snapshots")
    with harness.started(program("Holders.cs"), "wait") as process:
        for stage in ("before", "after"):
            assert process.stdout.readline() == f"{stage}\n"
            printed = harness.cli("snapshot", process.pid, "-o", folder / f"{stage}.mxt").stdout
            print(file=process.stdin, flush=True)
    return folder / "before.mxt", folder / "after.mxt", printed


def document(*arguments):
    return json.loads(in_process.cli(*arguments, "--json").stdout)


def test_the_command_prints_types_then_holders(snapshots):
    printed = snapshots[2]
    parts = ["RSS ", "\nTypes", "\nHolders", "Shop.PriceCache.state", "static field Shop.Holders.services"]
    parts += ["\nSuspended async methods"]
    assert [printed.index(part) for part in parts] == sorted(map(printed.index, parts))
    assert "! " not in printed and "unnamed thread" not in printed


@pytest.mark.parametrize("quick_graph", [0, 10**6])
def test_findings_name_holders_and_do_not_hold_the_tables_up(snapshots, monkeypatch, quick_graph):
    monkeypatch.setattr(case.Case, "least", lambda *_, **__: 2_000_000)
    monkeypatch.setattr(case, "_QUICK_GRAPH", quick_graph)
    [found] = [one for one in document("report", snapshots[1])["findings"] if one["kind"] == "live"]
    assert (found["holder"], shlex.split(found["command"])[3:]) == ("Shop.PriceCache.state", ["Shop.Row"])
    text = in_process.cli("report", snapshots[1], "--top=20").stdout
    assert (text.index(found["command"]) < text.index("\nTypes")) == bool(quick_graph)


def test_a_heap_too_small_for_a_finding_ends_with_the_next_command(snapshots):
    *_, last = in_process.cli("report", snapshots[0]).stdout.splitlines()
    assert shlex.split(last) == ["→", "mixedtrace", "why", str(snapshots[0]), "Shop.Row"]


def test_types_do_not_wait_for_a_graph_that_does_not_fit(snapshots, monkeypatch):
    monkeypatch.setattr(room, "free_memory", lambda: [(0, "the cgroup's memory limit")])
    assert "Shop.Row" in in_process.cli("types", snapshots[0]).stdout
    report = in_process.cli("report", snapshots[0]).stdout
    assert report.index("Shop.Row") < report.index("The holders are unknown")


def test_every_object_is_seen(snapshots):
    parts, heap = document("rss", snapshots[0])["parts"], document("why", snapshots[0])["heap"]
    assert parts["gc_unseen"] == 0 and parts["gc_live"] == heap["bytes"]


def test_two_snapshots_are_compared_by_holder(snapshots):
    by_holder, by_type = (document("diff", *snapshots[:2], *options) for options in ([], ["--by=type"]))
    assert by_holder["change"] == by_type["change"]
    assert by_holder["rows"][0]["name"] == "Shop.PriceCache.state"


def test_duplicates_are_found_by_field(snapshots):
    rows = {row["name"]: row for row in document("why", snapshots[0], "--strings", "--top=50")["fields"]}
    found = {name: (row["count"], row["values"], row["wasted"]) for name, row in rows.items()}
    assert found["Shop.Row.Category"] == (10_000, 8, 9992 * 56)
    assert found["Shop.Row.Flags"] == (10_000, 1, 9999 * 64)
    assert found["Shop.PriceCache.Log"] == (1000, 1, 999 * 224)
    assert "Shop.Row.Id" not in found
    assert "8  Shop.Row.Category → System.String" in in_process.cli("why", snapshots[0], "--strings").stdout


def test_the_dominator_tree_stands_in_for_stacks(snapshots, tmp_path):
    stacks = harness.folded(snapshots[0])
    assert stacks.total() == mixedtrace.load(snapshots[0]).select().total
    path = ("static field Shop.Holders.services", "Shop.PriceCache.state", "Shop.Row.Category")
    assert stacks.total(*path, "[System.String]") == 10_000 * 56
    assert "no allocation stacks" in in_process.cli("html", snapshots[0], "-o", tmp_path / "page").stderr


def test_the_terminal_view_opens_one(snapshots, terminal):  # noqa: F811
    terminal.start(shlex.join([*harness.MIXEDTRACE, "tui", str(snapshots[0])]))
    terminal.sees("static field Shop.Holders.services")
    terminal.sees("status 0", keys="q")


def test_the_report_of_an_attach_has_the_holders_of_older_objects(program, tmp_path):
    with harness.started(program("Holders.cs"), "wait") as process:
        assert process.stdout.readline() == "before\n"
        report = harness.cli("attach", process.pid, "--duration=0.1", "-o", tmp_path / "trace.mxt").stderr
    assert report.index("\nHolders") < report.rindex("Shop.PriceCache.state")


def test_objects_cannot_be_picked_by_allocation(snapshots):
    assert "pick objects by TYPE" in in_process.cli("why", snapshots[0], "--focus=Shop", status=2).stderr
