"""For each view, how what it gives must agree with the API's `View` under the same selectors."""

import base64
import gzip
import json
import os
import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import mixedtrace
from mixedtrace.cli import views
from mixedtrace.query.generations import NUMBERS
from mixedtrace.query.graphs import is_heap_snapshot
from mixedtrace.trace.varints import decode_blocks
from tests.harness import Folded

HEAPS = ("managed", "native", "mapped")


def in_heap(view, heap, metric=None):
    return int(view.column(metric or view.selection.metric)[view.in_heap(heap)].sum())


def by_name(view, grouping, metric=None):
    groups = view.group(grouping)
    sums, found = groups.own(view.column(metric or view.selection.metric)), Counter()
    for group in np.flatnonzero(sums).tolist():
        found[groups.name(group)] += int(sums[group])
    return found


def scope(document, view):
    assert document["total"] == view.total
    assert document["margin"] == view.margin(view.variance().sum())
    assert (document["metric"], document["at"]["time"]) == (view.selection.metric, view.at.time / 1e6)


def rows_by_name(rows, key):
    found = Counter()
    for row in rows:
        found[row["name"]] += row[key]
    return found


def are_largest(rows, expected, count):
    """`rows` has the `count` values of `expected` that are furthest from zero, each under its name."""
    values = [row["value"] for row in rows]
    assert list(map(abs, values)) == sorted(map(abs, filter(None, expected.values())), reverse=True)[:count]
    assert values == [expected[row["name"]] for row in rows]


def report(document, view, args):
    if document["heap"] == "all":  # A finding can call for the mapped heap.
        view = view.select(heap="all")
    scope(document, view)
    assert list(document["heaps"]) == view.selection.heaps
    for name, heap in document["heaps"].items():
        assert heap["total"] == in_heap(view, name)
        for metric in ("live", "live-count", "unconfirmed", "peak", "allocated", "allocations", "temporary"):
            assert heap[metric.replace("-", "_")] == in_heap(view, name, metric)
        if not view.is_change:
            assert sum(site["value"] for site in heap["sites"]) + heap["runtime"]["value"] <= heap["total"]
    if "managed" in document["heaps"]:
        sites, types = (by_name(view.select(heap="managed"), grouping) for grouping in ("site", "type"))
        shown = document["heaps"]["managed"]["sites"]
        are_largest(shown, sites, len(shown))
        are_largest(document["types"], types, len(document["types"]))


def tree(document, view, args):
    scope(document, view)
    rows, below = document["rows"], Counter()
    assert rows[0]["total"] == view.total
    for row in rows[1:]:
        below[row["parent"]] += row["total"]
    if args.min_percent == 0 and not args.top and not args.depth:
        assert all(row["total"] == row["self"] + below[position] for position, row in enumerate(rows))
    if args.inverted and view.selection.heap == "managed":
        types = by_name(view, "type")
        assert all(row["total"] == types[row["name"][1:-1]] for row in rows if row["category"] == "type")


def top(document, view, args):
    scope(document, view)
    if function := args.callers or args.callees:
        through = view.select(focus=(*view.selection.focus, function)).total
        assert sum(row["value"] for row in document["rows"]) == through or len(document["rows"]) == args.top
    elif document["sort"].startswith("own-peak") or view.selection.metric.startswith("own-peak"):
        # A row's own peak is a lower bound, where the total adds up peaks of different times.
        assert all(row["live"] <= row["own_peak"] for row in document["rows"])
    else:
        expected = by_name(view, args.by)
        assert expected.total() == view.total
        if args.sort:
            assert all(row["value"] == expected[row["name"]] for row in document["rows"])
        else:
            are_largest(document["rows"], expected, args.top)


def types(document, view, args):
    scope(document, view)
    are_largest(document["rows"], by_name(view, "type"), args.top)
    in_histogram = sum(row["bytes" if view.unit == "bytes" else "count"] for row in document["sizes"])
    assert in_histogram == (0 if is_heap_snapshot(view.profile.trace) else view.total)


def timeline(document, view, args):
    scope(document, view)
    assert document["time"][-1] == view.at.time / 1e6
    for heap in view.selection.heaps:
        line = document["series"][heap]
        assert line[-1] - line[0] * view.is_change == in_heap(view, heap)
    if "confirmed" in document["series"] and not view.is_change:
        assert document["series"]["confirmed"][-1] == in_heap(view, "managed", "confirmed")


def gc(document, view, args):
    trace, start = view.profile.trace, view.since or view.profile.moments[0]
    numbers = (
        range(3) if args.generation is None else [int(args.generation) if args.generation.isdigit() else 2]
    )
    counts = sum(trace.gauge_series(f"gc.gen{number}") for number in numbers)
    total = document["count"] + document["ours"]["count"]
    assert total == sum(kind["count"] for kind in document["kinds"])
    assert abs(total - (counts[view.at.number] - counts[start.number])) <= 1  # A tick can fall inside a GC.
    assert len(document["gcs"]) == (total if args.list else min(document["count"], args.top))
    assert document["p50"] <= document["p99"] <= document["longest"] <= document["pause"]


def rss(document, view, args):
    assert sum(document["parts"].values()) == document["rss"]
    then = view.profile.select(heap="all", at=document["at"]["time"])
    assert sum(document["native"][who]["malloc"] for who in ("runtime", "application")) == in_heap(
        then, "native"
    )
    assert document["parts"]["gc_live"] <= in_heap(then, "managed")


def diff(document, old, args):
    new = views.open_profile(args.new).select(old.selection)
    if args.since and args.old == args.new:  # Two moments of one trace.
        old, new = old.select(at=args.since, since=None), old.select(since=None)
    if args.by == "holder":
        assert document["change"] == document["new"]["bytes"] - document["old"]["bytes"]
        return
    scope(document["old"], old)
    scope(document["new"], new)
    assert document["change"] + document["unconfirmed"] == new.total - old.total
    if document["by"] != "stack":
        expected = by_name(old, document["by"])
        assert all(row["old"] == expected[row["name"]] for row in document["rows"])


def check(document, view, args):
    scope(document, view)
    for budget in document["budgets"]:
        assert budget["value"] == view.select(metric=budget["metric"]).total


def leaks(document, view, args):
    view = view.select(heap=view.selection.heap or "all")
    scope(document, view)


def why(document, view, args):
    """Where every object was recorded, the graph holds just those that the counters have live."""
    then, trace = view.select(at=document["at"]["name"]), view.profile.trace
    if trace.properties.get("sample") == "1":
        return
    if is_heap_snapshot(trace) and view.selection.generation:  # Only its census knows generations.
        census = trace.table("graph_census")
        in_generation = census["bytes"][census["generation"] == NUMBERS[view.selection.generation]].sum()
        assert args.type or document.get("bytes", in_generation) == in_generation
        return
    expected = by_name(then, "type")
    for row in document.get("types", []):  # The lists of strings and of async methods have none.
        assert not row["name"].startswith("Shop.") or row["bytes"] == expected[row["name"]]


def html(page, view, args):
    packed = re.search(rb">(H4sI[\w+/=]+)<", page)[1]
    data, metric = json.loads(gzip.decompress(base64.b64decode(packed))), view.selection.metric
    stacks, start = data["stacks"], data["start"]

    def numbers(text):
        return decode_blocks([zlib.decompress(base64.b64decode(text))], ["all"])[0]["all"]

    heaps = [stacks["kinds"][kind][0] for batch in stacks["batches"] for kind in numbers(batch["kinds"])]
    shown = np.isin(heaps, [HEAPS.index(heap) for heap in view.selection.heaps])

    def total(changes):
        amounts = numbers(changes["amounts"]).reshape(-1, len(changes["metrics"]))
        return amounts[
            shown[np.cumsum(numbers(changes["cellSteps"]))], changes["metrics"].index(metric)
        ].sum()

    if not start["note"]:
        assert (start["heap"] or None, start["metric"], start["at"]) == (
            view.selection.heap,
            metric,
            data["home"],
        )
    if metric in data["untimed"]["metrics"]:
        assert total(data["untimed"]) == view.total
    else:
        stops = data["stops"][0 if start["since"] is None else start["since"] + 1 : data["home"] + 1]
        # The page rounds an estimated count at each end of a range, and the view rounds the difference.
        rounding = view.mask.sum() * (view.sampled and view.unit == "count" and view.is_change)
        assert abs(sum(total(stop["changes"]) for stop in stops) - view.total) <= rounding


def tui(figures, view, args):
    scope(figures["upright"].about, view)
    assert {side.columns[view.selection.metric].values[0] for side in figures.values()} == {view.total}


def merge(content, view, args):
    merged, whole = mixedtrace.load(args.output).select(heap="all"), view.select(heap="all")
    for metric in ("live", "live-count", "confirmed", "allocated", "peak", "temporary", "resident"):
        assert by_name(merged, "type", metric) == by_name(whole, "type", metric)


def exported(view, args):
    """What an export holds of the view's metric."""
    return sum(value for _, value in view.tree(fold=False).stacks(args.top)) if args.top else view.total


def folded(content, view, args):
    assert Folded.parse(content.decode()).total() == exported(view, args)


def speedscope(content, view, args):
    assert json.loads(content)["profiles"][0]["endValue"] == exported(view, args)


def parquet(content, view, args):
    column = view.selection.metric.replace("-", "_")
    assert pq.read_table(pa.BufferReader(content), columns=[column])[column].to_numpy().sum() == exported(
        view, args
    )


def heaptrack(content, view, args):
    """Replays the events: what is never freed is what is live."""
    sizes = [int(size, 16) for size in re.findall(rb"^a (\w+)", content, re.M)]
    events = Counter(re.findall(rb"^([+-]) (\w+)", content, re.M))
    live = sum(sizes[int(kind, 16)] * (n if sign == b"+" else -n) for (sign, kind), n in events.items())
    assert live == (exported(view, args) if args.top else view.column("live").sum())


def gcdump(content, view, args):
    path = Path(args.trace).with_suffix(f".{os.getpid()}.gcdump")
    path.write_bytes(content)
    whole = mixedtrace.HeapGraph(view.select(metric="live"))
    assert mixedtrace.load(path).select().total == whole.overview()["bytes"]


def _varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    value |= data[at] << shift
    return value - (value >> 63 << 64), at + 1


def _fields(data):
    at = 0
    while at < len(data):
        key, (value, at) = data[at], _varint(data, at + 1)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        yield key >> 3, value


def pprof(content, view, args):
    """Adds up the default sample type. test_exports.py has Go's own pprof read these files."""
    profile = list(_fields(gzip.decompress(content)))
    sample_types = [dict(_fields(message))[1] for number, message in profile if number == 1]
    total, wanted = 0, sample_types.index(dict(profile)[14])
    for sample in (message for number, message in profile if number == 2):
        values, at = next(value for number, value in _fields(sample) if number == 2), 0
        for _ in range(wanted + 1):
            value, at = _varint(values, at)
        total += value
    assert total == exported(view, args)


CHECKS = {
    **{
        f.__name__: f
        for f in (report, tree, top, types, timeline, gc, rss, diff, check, leaks, why, html, tui, merge)
    },
    **{f"export {f.__name__}": f for f in (folded, speedscope, parquet, heaptrack, pprof, gcdump)},
}
