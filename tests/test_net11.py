"""What is special about .NET 11. The tests marked `everywhere` cover the rest."""

import pytest

import mixedtrace
from devtools.other_runtimes import OTHER_RUNTIMES
from mixedtrace.devices.bundle import launcher_script
from mixedtrace.recorder.files import LIBRARY_NAME, library_path
from tests import harness, puppets

pytestmark = pytest.mark.nuget
NET11 = OTHER_RUNTIMES["net11"]
OTHER_ID = "{11111111-2222-3333-4444-555555555555}"


@pytest.fixture(params=["run", "bundle"])
def launch(request, tmp_path):
    """Traces Hello.cs with these inherited variables, and returns its output and its managed bytes."""
    path, script = tmp_path / "trace.mxt", tmp_path / "mixedtrace-run"
    script.write_text(launcher_script())
    (tmp_path / LIBRARY_NAME).symlink_to(library_path())
    launcher = ["sh", script] if request.param == "bundle" else [*harness.MIXEDTRACE, "run", "-q"]

    def launch(env):
        command = harness.program("Hello.cs").command(runtime=NET11)
        output = harness.run([*launcher, "-o", path, "--", *command], env=env).stdout
        return output, mixedtrace.load(path).select(heap="managed", metric="allocated").total

    return launch


def test_another_profiler_under_the_new_names_works_beside_this_one(launch, library):
    output, allocated = launch(
        {
            "DOTNET_ENABLE_PROFILING": 1,
            "DOTNET_PROFILER": OTHER_ID,
            "DOTNET_PROFILER_PATH": library("other_profiler.c"),
            "DOTNET_ENABLE_NOTIFICATION_PROFILERS": 0,
            "DOTNET_NOTIFICATION_PROFILERS": f"/missing.so={OTHER_ID};",
        }
    )
    assert output == "other profiler started\nhello from 11\nother profiler ended\n"
    assert allocated > 10_000


def test_variables_left_over_under_the_new_names_do_not_keep_the_profiler_out(launch):
    left_over = {
        "DOTNET_ENABLE_PROFILING": 0,
        "DOTNET_PROFILER": OTHER_ID,
        "DOTNET_PROFILER_PATH_64": "/gone.so",
    }
    output, allocated = launch(left_over)
    assert output == "hello from 11\n" and allocated > 10_000


def test_a_script_that_sets_another_profiler_is_named(program, trace):
    traced = trace(["env", f"DOTNET_PROFILER={OTHER_ID}", *program("Hello.cs").command(runtime=NET11)])
    assert "DOTNET_PROFILER does not select" in " ".join(mixedtrace.load(traced.path).warnings())


def test_the_jits_memory_is_the_runtimes_after_attach(program, tmp_path):
    """This JIT allocates with `new`. The tests' host is written in C, so that is not a global symbol."""
    app = program("Catalogue.cs", "CatalogueWays.cs")
    puppets.attach_between_pauses(app.command(1000, runtime=NET11), tmp_path / "trace.mxt")
    view = mixedtrace.load(tmp_path / "trace.mxt").select(heap="native", metric="allocated")
    assert view.select(focus="<runtime: JIT>").total > 1_000_000
    assert view.select(focus="libstdc").total < view.total / 20
