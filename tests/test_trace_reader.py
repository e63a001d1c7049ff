"""The reader against a simple model, and against damaged files."""

import contextlib
import errno
import io
import os
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mixedtrace
from mixedtrace.cli.main import main
from mixedtrace.query import forest
from mixedtrace.query.series import heap_series
from mixedtrace.trace import Trace, TraceError
from mixedtrace.trace.varints import decode_blocks
from tests import harness
from tests.trace_builder import RUNTIME, TraceBuilder, block, header, varint

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
int64 = st.integers(-(2**63), 2**63 - 1)
stacks = st.lists(st.sampled_from(["A.F", "A.G", "A.H"]), min_size=1, max_size=5).map(tuple)
changes = st.tuples(stacks, st.sampled_from(["allocated", "temporary", "freed"]), st.integers(1, 2**40))
histories = st.lists(st.lists(changes, max_size=6), min_size=1, max_size=6)


def build(history, **options):
    """Returns the builder, and each stack's live bytes at each moment."""
    builder, live, expected = TraceBuilder(**options), Counter(), [{}]
    for second, moment in enumerate(history, 1):
        for stack, measure, size in moment:
            # Two frames for each name, as overloads and call sites give, to be merged.
            frames = [builder.method(*name.split("."), token=size % 2) for name in stack]
            builder.add(measure, builder.counter(frames), 1, size)
            live[stack] += size if measure == "allocated" else -size
        builder.moment(second)
        expected.append({stack: size for stack, size in live.items() if size})
    return builder, expected


def live_stacks(profile, at="end"):
    return {tuple(stack): size for stack, size in profile.select(at=at).tree(leaves=False).stacks()}


def load(folder, data):
    (folder / "t.mxt").write_bytes(data)
    return mixedtrace.load(folder / "t.mxt")


@seeded
@given(st.lists(st.lists(st.tuples(int64, st.integers(-(2**61), 2**61))), min_size=1))
def test_columns_decode(blocks):
    payloads = []
    for rows in blocks:
        steps = [row[1] - before[1] for row, before in zip(rows, [(0, 0), *rows], strict=False)]
        payloads.append(b"".join(map(varint, [row[0] for row in rows] + steps)))
    columns, counts = decode_blocks(payloads, ["plain", "running~"])
    assert list(zip(columns["plain"], columns["running"], strict=True)) == [
        row for rows in blocks for row in rows
    ]
    assert counts.tolist() == [len(rows) for rows in blocks]


@seeded
@given(histories, st.booleans())
def test_every_moment_matches_the_model(tmp_path, history, compress):
    builder, expected = build(history, compress=compress)
    profile = load(tmp_path, builder.data())
    assert [live_stacks(profile, second) for second in range(len(expected))] == expected


@seeded
@given(histories, st.lists(st.integers(0, 6), max_size=12), st.sampled_from([1, 100, 200]))
def test_answers_do_not_depend_on_what_was_asked_before(tmp_path, monkeypatch, history, seconds, batch):
    monkeypatch.setattr("mixedtrace.trace.decoding.BATCH_BYTES", batch)
    monkeypatch.setattr("mixedtrace.trace.decoding.MOST_KEPT_BYTES", 100)
    builder, expected = build(history)
    profile = load(tmp_path, builder.data())
    totals = [sum(stacks.values()) for stacks in expected]
    for second in (second % len(expected) for second in seconds):
        assert live_stacks(profile, second) == expected[second]
        assert heap_series(profile.select())["native"].tolist() == totals


@seeded
@given(histories)
def test_inverted_tree_and_folded_export_match_the_model(tmp_path, capsysbinary, history):
    builder, expected = build(history)
    profile = load(tmp_path, builder.data())
    inverted = profile.select().tree(leaves=False).inverted()
    assert {tuple(stack[::-1]): size for stack, size in inverted.stacks()} == expected[-1]
    main(["export", str(tmp_path / "t.mxt"), "--format", "folded"])
    assert harness.Folded.parse(capsysbinary.readouterr().out.decode()) == expected[-1]


@seeded
@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), max_size=60))
def test_forest_operations_match_walking_up(nodes):
    parent = np.array([0] + [max(number - step, 0) for number, (step, _) in enumerate(nodes, 1)])
    marked = np.array([False] + [mark for _, mark in nodes])
    paths = [[]]
    for number in range(1, len(parent)):
        paths.append([number, *paths[parent[number]]])
    assert forest.path_sums(parent, marked).tolist() == [sum(marked[path]) for path in paths]
    assert forest.nearest(parent, marked).tolist() == [next((n for n in p if marked[n]), 0) for p in paths]
    ancestors = {0}.union(*(paths[number] for number in np.flatnonzero(marked)))
    assert forest.Ancestry(parent).of(np.flatnonzero(marked)).tolist() == sorted(ancestors)


HISTORY = [[(("A.F",), "allocated", 5)], [(("A.F", "A.G"), "allocated", 7)], [(("A.F",), "freed", 5)]]


def test_a_file_cut_at_any_byte_gives_what_precedes_the_cut(tmp_path):
    builder, expected = build(HISTORY)
    data = builder.data()
    for length in range(24, len(data)):
        profile = load(tmp_path, data[:length])
        assert live_stacks(profile) == expected[sum(end <= length for end in builder.moment_ends)]
        assert "cut short" in profile.warnings()[0]
    for length in range(24):
        with pytest.raises(TraceError, match=r"empty|inside its header"):
            load(tmp_path, data[:length])


def test_any_changed_byte_of_a_block_is_found(tmp_path):
    data = build(HISTORY)[0].data()
    for position in range(24, len(data)):
        with pytest.raises(TraceError, match="is corrupt"):
            load(tmp_path, data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :])


def test_only_one_moment_is_read_past_the_committed_length(tmp_path):
    builder, expected = build(HISTORY)
    first, second, _ = builder.moment_ends
    data = builder.data(committed=first)
    profile = load(tmp_path, data)
    with (tmp_path / "t.mxt").open("r+b") as file:  # As the recorder does with its next moment.
        file.seek(first)
        file.write(bytes(second - first))
    assert live_stacks(profile) == expected[2]
    assert live_stacks(mixedtrace.load(tmp_path / "t.mxt")) == expected[1]


def test_unknown_tables_and_columns_are_skipped_and_missing_ones_are_zero(tmp_path):
    b = TraceBuilder(columns={"allocated": "novel bytes counter~", "future": "x y~"})
    b.row("allocated", novel=9, bytes=5, counter=b.counter(["A.F"]))
    b.row("future", x=1, y=2)
    b.moment(1)
    profile = load(tmp_path, b.data())
    assert (profile.select().total, profile.select(metric="allocations").total) == (5, 0)
    assert profile.trace.table("future")["y"].tolist() == [2]


@pytest.mark.parametrize(("code", "words"), [(errno.ENOSPC, "No space left"), (errno.EFBIG, "size cap")])
def test_a_failed_write_is_named(tmp_path, code, words):
    data = build(HISTORY)[0].data()
    assert words in load(tmp_path, data[:12] + bytes([code]) + data[13:]).warnings()[0]


def test_a_notice_needs_no_moment(tmp_path):
    b = TraceBuilder()
    b.row("notices", code=b.string("full"), text=b.string("The disk is full."))
    b.flush()
    assert load(tmp_path, b.data()).warnings()[0] == "The disk is full."


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("allocated", {"counter": 9}),
        ("freed", {"counter": -1}),
        ("counters", {"node": 9}),
        ("counters", {"heap": 3}),
        ("counters", {"heap": 0, "detail": 1}),
        ("nodes", {"parent_distance": 0}),
        ("nodes", {"parent_distance": 9}),
        ("frames", {"name": 999}),
    ],
    ids=str,
)
def test_references_are_checked(tmp_path, table, row):
    builder, _ = build(HISTORY[:1])
    builder.row(table, **row)
    builder.moment(2)
    with pytest.raises(TraceError, match="is corrupt"):
        live_stacks(load(tmp_path, builder.data()))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"v 10400 3\nX demo --flag\nI 1000 100000\n", "not a mixedtrace trace"),
        (header(24, version=99), "upgrade mixedtrace"),
        (header(0) + block(1, bytes(17 << 20), compress=True), "does not inflate"),
        (header(0) + block(1, bytes(16 << 20), compress=True) * 500, "past the limit"),
    ],
    ids=["foreign", "newer", "large block", "many large blocks"],
)
def test_bad_files_get_one_line(tmp_path, data, message):
    (tmp_path / "t.mxt").write_bytes(data)
    [line] = harness.cli("report", tmp_path / "t.mxt", status=1).stderr.splitlines()
    assert message in line


def test_a_pipe_or_folder_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(TraceError, match="not a regular file"):
            Trace(path)


def test_memory_does_not_grow_with_the_number_of_changes(tmp_path):
    def peak(repeats):
        b = TraceBuilder()
        counter = b.counter(["A.F"])
        b.add("allocated", counter, 1, 1)
        b.flush()
        start = len(b.body)
        for _ in range(20_000):
            b.add("allocated", counter, 1, 1)
        b.flush()
        b.body += b.body[start:] * repeats
        b.moment(1)
        path = b.save(tmp_path)
        tracemalloc.start()
        with contextlib.ExitStack() as stack:
            stack.callback(tracemalloc.stop)
            assert mixedtrace.load(path).select().total == 1 + 20_000 * (repeats + 1)
            return tracemalloc.get_traced_memory()[1]

    assert peak(200) < 1.2 * peak(20)


FUZZED = [
    *(["report"], ["tree"], ["tree", "--inverted"], ["types"], ["leaks"], ["timeline"]),
    *(["top"], ["top", "--by", "module", "--sort", "age"], ["top", "--by", "thread", "--ignore", "x"]),
    *(["diff", "--since", "1", "--by", "stack"], ["export", "--format", "folded"]),
]


def varied_rows():
    """A builder that has used every table, with its rows still unwritten, as a list for each moment."""
    b, moments = TraceBuilder(runtime_version="9"), []
    runtime = b.native(f"{RUNTIME}/libcoreclr.so", 16)
    machine = b.method("A", "MoveNext", generated="<F>d__1")
    counters = [
        b.counter([runtime, "A.F", machine], type="A.<>c"),
        b.counter(["A.F", b.define("frames", kind=5), b.native("/none/liba.so", 1)], interval=1000),
    ]
    for second in range(1, 9):
        for counter in counters:
            b.add(
                "allocated peak confirmed largest_confirmed own_peak births finalized", counter, 256, 400_000
            )
            b.add("temporary freed", counter, 1, 8)
        b.gauge("time.confirmed", second)
        b.gauge("rss", second)
        b.row("census", type=1, generation=2, count=1, bytes=8)
        moments.append(b.take_rows())
    return b, moments


def check_damaged(folder, edits):
    """Edits rows before the checksums are made, so that the damage gets past them."""
    b, moments = varied_rows()
    cells = [
        (row, column.rstrip("~"))
        for m in moments
        for t, rows in m.items()
        for row in rows
        for column in b.columns_of(t)
    ]
    for position, value in edits:
        row, column = cells[position % len(cells)]
        row[column] = value
    for second, tables in enumerate(moments, 1):
        for table, rows in tables.items():
            for row in rows:
                b.row(table, **row)
        b.moment(second, {7: "closing", 8: "exit"}.get(second, "tick"))
    path = b.save(folder)
    for command, *options in FUZZED:
        with (
            contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
            contextlib.redirect_stderr(io.StringIO()) as errors,
        ):
            status = main([command, str(path), *options])
        assert status == 0 or "is corrupt" in errors.getvalue()


@settings(seeded, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(-3, 9) | int64), min_size=1, max_size=3))
def test_wrong_values_give_a_report_or_an_error_but_no_traceback(tmp_path, edits):
    check_damaged(tmp_path, edits)
