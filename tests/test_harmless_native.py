"""Native programs behave as they do untraced, and their traces are right all the same."""

import pytest

from mixedtrace import load
from tests import system
from tests.recordings import MODES, plugin_builds, record, total, warnings

ALLOCATORS = ["jemalloc", "tcmalloc_minimal", "mimalloc"]
# What operators.cpp allocates in `kept` and in `released`.
OPERATORS_BYTES = 2000


@pytest.fixture(scope="module")
def habits(program):
    return program("habits.c", cflags=["-rdynamic"])


@pytest.fixture(scope="module")
def plugins():
    return plugin_builds()


@pytest.fixture
def same_as_untraced(run, tmp_path):
    def compare(target, *arguments, env=None, **options):
        plain = run(target, *arguments, env=env, status=None, cwd=tmp_path)
        assert plain.returncode >= 0, plain.stderr
        traced = record(tmp_path, target, *arguments, env=env, status=plain.returncode, **options)
        assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
        return load(traced.path)

    return compare


@pytest.mark.parametrize(
    "habit",
    [
        "small_stack",
        "handlers",
        "awaited_signal",
        "children",
        "errors",
        "cancellation",
        "main_thread_exits",
        "exits_quickly",
        "exits_at_once",
        "exits_in_handler",
        "exits_while_busy",
        "executes",
    ],
)
def test_output_status_and_totals(same_as_untraced, habits, habit):
    profile = same_as_untraced(habits, habit, native=True)
    assert total(profile, "planted") == 1000
    assert not warnings(profile)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "habit", ["small_stack", "interrupted", "children", "libraries", "main_thread_exits"]
)
def test_every_mode_survives(same_as_untraced, habits, plugins, habit, mode):
    assert same_as_untraced(habits, habit, *plugins, **MODES[mode]).trace.ended


def test_threads_by_the_thousand_and_their_destructors(same_as_untraced, habits):
    profile = same_as_untraced(habits, "threads", native=True)
    assert total(profile, "planted") == 3000 * (6 + 4)
    assert profile.trace.gauge_series("tracer.bytes").max() < 16 << 20  # Ended threads hand their state on.


@pytest.mark.parametrize(
    ("habit", "notice"),
    [("daemonises", "forked-child"), ("forks_and_leaves", "forked-child"), ("unshares", "namespace")],
)
def test_where_recording_cannot_follow_the_trace_says_so(same_as_untraced, habits, habit, notice):
    if notice == "namespace":
        system.user_namespaces()
    profile = same_as_untraced(habits, habit, native=True)
    assert total(profile, "planted") == 1000
    assert [code for code, _ in profile.trace.notices] == [notice]


def test_closed_descriptors_and_another_directory(same_as_untraced, habits, tmp_path):
    profile = same_as_untraced(habits, "descriptors", native=True, env={"MIXEDTRACE_OUTPUT": "trace.mxt"})
    assert total(profile, "planted") == 1000
    assert (tmp_path / "own-file").read_bytes() == b""


def test_unloaded_libraries_keep_their_names_at_a_reused_address(same_as_untraced, habits, plugins):
    profile = same_as_untraced(habits, "libraries", *plugins, native=True)
    assert (total(profile, "first"), total(profile, "other")) == (150 * 11, 150 * 13)
    assert total(profile, "construct", ignore="pthread_create") == 0


def test_constructors_and_destructors_of_linked_libraries_count(same_as_untraced, habits, plugins):
    profile = same_as_untraced(habits, "small_stack", native=True, env={"LD_PRELOAD": plugins[0]})
    assert total(profile, "construct", metric="allocated", ignore="pthread_create") == 5000
    assert total(profile, "construct", ignore="pthread_create") == 0


def assert_operators_counted(profile):
    assert total(profile, "kept") == OPERATORS_BYTES
    assert total(profile, "released", metric="allocated") == OPERATORS_BYTES
    assert total(profile, "released") == 0
    assert not warnings(profile)


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
def test_another_allocator_keeps_its_blocks_and_is_traced(same_as_untraced, program, run, allocator):
    app = program("operators.cpp")
    # mimalloc aborts where the others throw.
    env = {
        "LD_PRELOAD": allocator and system.library(allocator),
        "ENOUGH_MEMORY": 1 if allocator == "mimalloc" else None,
    }
    env["TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD"] = 2**63 - 1
    assert run(app, env=env).stderr == ""  # The loader would complain of a missing library.
    assert_operators_counted(same_as_untraced(app, env=env, native=True))


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared", "static"])
def test_a_cpp_library_opened_from_c(same_as_untraced, habits, library, flags):
    plugin = library("operators.cpp", flags=flags)
    assert_operators_counted(same_as_untraced(habits, "plugin", plugin, native=True))


def test_an_allocator_inside_the_program_keeps_its_blocks(same_as_untraced, program):
    profile = same_as_untraced(program("own_allocator.c"))
    assert "no-interposer" in dict(profile.trace.notices)


@pytest.mark.parametrize("command", [["true"], ["ldd", "--version"], ["sh", "-c", "ls / | sort; exit 5"]])
def test_everyday_commands(same_as_untraced, command):
    assert same_as_untraced(command, native=True).trace.ended


def test_a_trace_is_private_and_holds_only_listed_variables(habits, tmp_path):
    env = {"API_TOKEN": "a-secret", "DOTNET_Password": "a-secret", "MALLOC_ARENA_MAX": 3}
    path = record(tmp_path, habits, "handlers", env=env, umask=0).path
    trace = load(path).trace
    assert path.stat().st_mode & 0o777 == 0o600
    assert trace.properties["env.MALLOC_ARENA_MAX"] == "3"
    assert not any("a-secret" in trace.strings[number] for number in range(len(trace.strings)))


def test_fork_handlers_may_allocate_while_other_threads_do(same_as_untraced, habits, library):
    env = {"LD_PRELOAD": library("fork_handlers.c"), "MALLOC_ARENA_MAX": 1}
    assert total(same_as_untraced(habits, "children", env=env, native=True), "planted") == 1000


def test_a_program_built_with_address_sanitizer(same_as_untraced, program):
    app = program("sprawl.c", cflags=["-fsanitize=address"])
    profile = same_as_untraced(app, 10, 1, "keep", native=True)
    assert total(profile, "descend", "allocations") == 10
