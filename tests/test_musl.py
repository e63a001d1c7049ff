"""What is special about musl, from a glibc host. The tests marked `everywhere` cover the rest."""

import pytest

import mixedtrace
from devtools.compiling import compile_native
from devtools.other_runtimes import OTHER_RUNTIMES
from tests import harness, recordings, system
from tests.test_unwinding import VERIFY, checks

MUSL = OTHER_RUNTIMES["musl"]


@pytest.fixture(autouse=True)
def loader():
    system.path("/lib/ld-musl-x86_64.so.1")


@pytest.mark.long
def test_stacks_pass_through_the_c_library_though_it_has_no_unwind_tables(trace):
    app = compile_native("through_libc", [harness.PROGRAMS / "through_libc.c"], [], MUSL.target)
    blocks = trace([app], options=["--native"]).folded(heap="native", metric="live")
    assert blocks.total("main", "copy_text", "strdup") == 7001
    assert blocks.total("main", "format_text", "asprintf") == 7002
    assert blocks.total("main", "sort", "compare") == 7003
    assert blocks.total("on_thread", "initialize") == 7004
    assert not blocks.through("<cut>")


@pytest.mark.nuget
def test_run_picks_the_recorder_and_the_hooks_work(program, trace):
    traced = trace([MUSL.executable, program("Hooked.cs").path, "loop"], env=VERIFY)
    found = checks(traced)
    assert found["on_shadow_stack"] >= 20_000 and found["different"] == 0
    assert mixedtrace.load(traced.path).select(heap="native").total > 0


@pytest.mark.nuget
def test_a_recorder_that_is_not_preloaded_does_without_hooks(program, run, tmp_path):
    app = program("Hooked.cs")
    env = recordings.variables(tmp_path, app, VERIFY) | {"LD_PRELOAD": None}
    run(app, "loop", runtime=MUSL, env=env)
    found = checks(harness.Traced(tmp_path / "trace.mxt", 0, "", ""))
    assert found["compared"] >= 20_000
    assert (found["on_shadow_stack"], found["different"]) == (0, 0)
