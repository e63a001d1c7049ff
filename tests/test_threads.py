"""Threads are counted, and each one's stack is charged to the call stack that started it."""

import functools
import json
import resource

import pytest

import mixedtrace
from tests import in_process, puppets
from tests.recordings import MODES, record, total, warnings

STACK, TOUCHED, COUNT = 512 << 10, 96 << 10, 250
GB = 10**9


def found(path):
    return mixedtrace.findings(mixedtrace.load(path).select())


def address_space_of(size):
    return functools.partial(resource.setrlimit, resource.RLIMIT_AS, (size, size))


def threads_in(path):
    return json.loads(in_process.cli("rss", path, "--json").stdout)["threads"]


@pytest.mark.parametrize(
    ("case", "starter", "running", "cure"),
    [("running", "leave_running", COUNT, "End threads"), ("unjoined", "never_join", 0, "pthread_join")],
)
def test_a_stack_counts_until_its_thread_has_ended_and_is_joined(
    program, tmp_path, case, starter, running, cure
):
    path = record(tmp_path, program("threads.c"), case, native=True).path
    profile = mixedtrace.load(path)
    assert "Lost" not in warnings(profile)
    assert total(profile, starter, heap="mapped") == COUNT * STACK
    for innocent in ("start_and_join", "start_detached"):
        assert total(profile, innocent, "allocations", "mapped") >= 3 * COUNT
        assert profile.select(heap="mapped", focus=[innocent, "<thread stack>"]).total == 0
    # The recorder's own threads pass for the program's while they end.
    assert 1 <= threads_in(path)["count"] - running <= 3
    [finding] = [one for one in found(path) if one["kind"] == "threads"]
    assert f"{COUNT} threads" in finding["evidence"] and cure in finding["cure"]


def test_threads_that_end_and_are_joined_leave_nothing(program, tmp_path):
    path = record(tmp_path, program("threads.c"), "none", native=True).path
    assert threads_in(path)["starters"] == []
    assert found(path) == []


@pytest.mark.parametrize(("mode", "runtime"), [("default", 10), ("unwind", 8), ("sample", 6)])
def test_the_finding_names_the_starters_line(program, tmp_path, mode, runtime):
    path = record(tmp_path, program("Threads.cs", "threads.c"), runtime=runtime, **MODES[mode]).path
    findings = {one["site"]["name"]: one for one in found(path) if one["kind"] == "threads"}
    assert sorted(findings) == ["Threads.Reconnect", "Threads.Resubscribe"]
    for finding in findings.values():
        assert finding["evidence"].startswith(f"{COUNT} threads that it started are still running")
        assert COUNT * TOUCHED <= finding["bytes"] <= COUNT * (TOUCHED + 65536)
        assert finding["site"]["lines"][0]["path"].endswith("Threads.cs")


def test_after_an_attach_new_threads_have_starters_and_all_have_names(program, tmp_path):
    path = tmp_path / "attached.mxt"
    puppets.attach_between_pauses(program("Threads.cs", "threads.c").command("pause"), path, "--quiet")
    threads = threads_in(path)
    starters = {one["name"]: one["count"] for one in threads["starters"]}
    assert (starters["Threads.Reconnect"], starters["Threads.Resubscribe"]) == (COUNT, COUNT)
    assert threads["names"][0] == {"name": "Listener", "count": 450}
    assert 950 < threads["count"] < 980
    [older] = [one for one in found(path) if one["kind"] == "stacks"]
    assert "450 have the name Listener" in older["evidence"]


@pytest.mark.parametrize(
    ("case", "size", "evidence"),
    [
        ("stack", 30 * GB, "A thread with a stack of 30.0 GB could not start"),
        ("map", 30 * GB, "mmap failed: it could not get 30.0 GB"),
        ("stack", STACK, None),
        ("map", GB, None),
        ("reserve", 30 * GB, None),  # Programs probe for the largest reservation.
    ],
)
def test_what_the_address_space_has_no_room_for(program, trace, case, size, evidence):
    traced = trace(
        program("threads.c"), case, size, preexec_fn=address_space_of(20 * GB), options=["--native"]
    )
    assert traced.stdout == "failed\n" * (size > 20 * GB)
    failures = [one for one in found(traced.path) if one["kind"] == "out-of-memory"]
    assert [one["bytes"] for one in failures] == [size] * bool(evidence)
    for one in failures:
        assert one["evidence"].startswith(evidence) and "address-space limit of 20.0 GB" in one["evidence"]


@pytest.mark.parametrize("case", ["stack", "map"])
@pytest.mark.parametrize(("limit", "fails"), [(2 * GB, True), (20 * GB, False)])
def test_raising_the_address_space_helps(program, trace, case, limit, fails):
    traced = trace(program("threads.c"), case, 2 * GB, preexec_fn=address_space_of(limit))
    assert traced.stdout == "failed\n" * fails
    assert ["raise ulimit -v" in one["cure"] for one in found(traced.path)] == [True] * fails


def test_a_failure_is_written_though_the_program_crashes_at_once(program, trace):
    traced = trace(program("threads.c"), "crash", 2 * GB, preexec_fn=address_space_of(2 * GB), status=-6)
    assert [(one["kind"], one["bytes"]) for one in found(traced.path)] == [("out-of-memory", 2 * GB)]
