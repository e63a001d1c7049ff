"""At every limit the program runs on, the tracer stays within its bounds, and the loss is stated."""

import errno
import os
import resource

import pytest

from mixedtrace import load
from mixedtrace.query.resident import mappings_at
from tests.harness import TIMEOUT, run, started, wait_until
from tests.recordings import record, total, variables, warnings

MIB = 1 << 20


@pytest.fixture(scope="module")
def sprawl(program):
    return program("sprawl.c")


def tracer_bytes(profile):
    return profile.trace.gauge_series("tracer.bytes").max()


def lost(profile, name):
    return profile.trace.gauge_series(f"lost.{name}")[-1]


def count(profile, heap, metric):
    return profile.select(heap=heap, metric=metric).total


def test_the_trace_grows_with_stacks_and_not_with_allocations(sprawl, tmp_path_factory):
    sizes = []
    for pairs in (1_000_000, 20_000_000):
        path = record(tmp_path_factory.mktemp("pairs"), sprawl, pairs, 7, "free", native=True).path
        profile = load(path)
        assert total(profile, "descend", "allocations") == pairs
        sizes.append((path.stat().st_size, len(profile.moments), tracer_bytes(profile)))
    (small_file, _, small_memory), (large_file, moments, large_memory) = sizes
    assert large_file < small_file + 2000 * moments
    assert large_memory < small_memory + MIB


def test_five_million_live_objects(program, tmp_path):
    profile = load(record(tmp_path, program("Sprawl.cs"), 5_000_000, 1).path)
    assert total(profile, "[Link]", "live-count", heap="managed") == 5_000_000
    assert tracer_bytes(profile) < 5_000_000 * 17 + 16 * MIB
    assert not warnings(profile)


def test_native_stacks_past_the_cap_share_one_entry(sprawl, tmp_path):
    profile = load(record(tmp_path, sprawl, 200_000, 18, "keep", native=True, max_memory="32M").path)
    overflowed = total(profile, "<overflow>", "allocations")
    assert 0 < overflowed < 200_000 <= overflowed + total(profile, "descend", "allocations") < 200_010
    assert count(profile, "native", "live-count") < 10
    assert tracer_bytes(profile) <= 32 * MIB
    assert "memory cap" in warnings(profile)


def test_managed_stacks_past_the_cap_share_one_entry(program, tmp_path):
    profile = load(record(tmp_path, program("Sprawl.cs"), 200_000, 18, max_memory="48M").path)
    assert total(profile, "<overflow>", "allocations", heap="managed") > 0
    assert 200_000 <= count(profile, "managed", "live-count") < 205_000
    assert tracer_bytes(profile) <= 48 * MIB
    assert "memory cap" in warnings(profile)


@pytest.mark.parametrize(("cap", "bits"), [(4, 18), (4, 1), (16, 12)])
def test_blocks_past_the_cap_are_stated_and_never_look_leaked(sprawl, tmp_path, cap, bits):
    profile = load(record(tmp_path, sprawl, 1_000_000, bits, "keep", native=True, max_memory=f"{cap}M").path)
    followed = count(profile, "native", "allocations")
    assert 0 < followed < 1_000_000 <= followed + lost(profile, "blocks_past_memory_cap") < 1_000_010
    assert count(profile, "native", "live-count") < 10
    assert tracer_bytes(profile) <= (cap + 4) * MIB
    assert "blocks past memory cap" in warnings(profile)


@pytest.mark.parametrize(("cap", "bits"), [(4, 18), (24, 1), (24, 18)])
def test_objects_past_the_cap_are_stated(program, tmp_path, cap, bits):
    traced = record(tmp_path, program("Sprawl.cs"), 2_000_000, bits, max_memory=f"{cap}M")
    profile = load(traced.path)
    assert traced.stdout == "finished\n"
    assert count(profile, "managed", "live-count") + lost(profile, "objects_past_memory_cap") >= 2_000_000
    assert tracer_bytes(profile) <= (cap * 1.25 + 4) * MIB
    assert "objects past memory cap" in warnings(profile)


def test_ever_new_mapped_files_stay_under_the_cap(program, tmp_path):
    profile = load(record(tmp_path, program("endless.c"), "files", 150, max_memory="4M").path)
    assert tracer_bytes(profile) <= 4 * MIB  # Their paths alone take 3.8 MB.
    mappings = mappings_at(profile.trace, profile.select(at="snapshot:150").at)
    assert [profile.trace.strings[name] for name in mappings["name"]].count("(other files)") >= 100
    assert "names past limit" in warnings(profile)


def test_ever_new_thread_names_share_one_past_their_limit(program, tmp_path):
    profile = load(record(tmp_path, program("endless.c"), "threads", 7500, native=True, max_memory="8M").path)
    assert total(profile, "take_name", "allocations", thread="other threads") > 0
    assert lost(profile, "names_past_limit") > 0


def test_the_counters_of_old_snapshots_leave_room_for_blocks(program, tmp_path):
    profile = load(
        record(tmp_path, program("endless.c"), "snapshots", 2000, native=True, max_memory="8M").path
    )
    assert sum(moment.kind == "snapshot" for moment in profile.moments) == 2000
    assert tracer_bytes(profile) <= 8 * MIB
    assert 2000 * 17 <= count(profile, "native", "allocations") < 2000 * 17 + 10
    assert "under <overflow>" in warnings(profile)


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))


@pytest.mark.parametrize("obstacle", ["full disk", "file cap", "ulimit"])
def test_when_writing_fails_the_earlier_part_stays(sprawl, library, tmp_path, obstacle):
    path = tmp_path / "trace.mxt"
    env, limit, error, stated = {
        "full disk": (
            {"LD_PRELOAD": library("full_disk.c"), "DISK_BYTES": 65536},
            None,
            errno.ENOSPC,
            "No space",
        ),
        "file cap": ({"MIXEDTRACE_MAX_FILE": "64K"}, None, errno.EFBIG, "size cap"),
        "ulimit": ({}, limit_file_size, errno.EFBIG, "size cap"),
    }[obstacle]
    with started(
        sprawl,
        200_000,
        18,
        "free",
        "wait",
        env=variables(tmp_path, sprawl, env, native=True),
        preexec_fn=limit,
    ) as process:
        wait_until(
            lambda: (
                path.exists()
                and path.stat().st_size > 100
                and count(load(path), "native", "allocations") >= 100
            )
        )
        output, complaint = process.communicate(timeout=TIMEOUT)
    profile = load(path)
    assert (process.returncode, output) == (0, "finished\n")
    assert os.strerror(error) in complaint
    assert total(profile, "descend", "allocations") >= 100
    assert path.stat().st_size <= 65536
    assert stated in warnings(profile)


@pytest.mark.parametrize(
    "output", ["missing/trace.mxt", "/dev/null/trace.mxt", "x" * 5000], ids=["folder", "file", "long"]
)
def test_an_unwritable_path_is_named(program, tmp_path, output):
    traced = record(tmp_path, program("Sprawl.cs"), 10, 1, env={"MIXEDTRACE_OUTPUT": output})
    assert traced.stdout == "finished\n"
    assert "cannot write" in traced.stderr and traced.stderr.count("\n") == 1


def test_a_complaint_neither_kills_the_program_nor_lands_in_its_files(program, library, tmp_path):
    habits = program("habits.c", cflags=["-rdynamic"])
    env = {"LD_PRELOAD": library("full_disk.c"), "DISK_BYTES": 100}
    assert record(tmp_path, habits, "descriptors", env=env).stderr == ""
    assert (tmp_path / "own-file").read_bytes() == b""
    reading, writing = os.pipe()
    os.close(reading)
    run(habits, "handlers", env=variables(tmp_path, habits, env), stderr=writing)
    os.close(writing)


def test_a_sandbox_that_denies_the_writer_descriptors_of_its_own(program, tmp_path):
    habits = program("habits.c", cflags=["-rdynamic"])
    settings = [f"{name}={value}" for name, value in variables(tmp_path, habits, native=True).items()]
    run(program("sandbox.c"), "env", *settings, habits.path, "descriptors", cwd=tmp_path)
    assert total(load(tmp_path / "trace.mxt"), "planted") == 1000
    assert (tmp_path / "own-file").read_bytes() == b""


def test_a_trace_opens_at_any_time_while_it_is_rewritten_and_after_a_kill(sprawl, tmp_path):
    path, seen = tmp_path / "trace.mxt", set()

    def has_been_rewritten():
        if path.exists() and path.stat().st_size > 100:
            profile = load(path)
            seen.add(profile.moments[-1].time)
            assert count(profile, "native", "live-count") < 1000
        return len(seen) > 5

    # Under so small a cap, few moments are kept and each of the others overwrites the last.
    with started(sprawl, 10**15, 11, "free", env=variables(tmp_path, sprawl, native=True, max_file="100K")):
        wait_until(has_been_rewritten)
    profile = load(path)
    assert total(profile, "descend", "allocations") > 0
    assert "ended early" in warnings(profile)
