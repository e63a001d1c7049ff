"""However an application is started, its trace ends up at the output path."""

import shlex
import shutil

import pytest

import mixedtrace
from mixedtrace.launch.environment import recording_environment
from tests.harness import PROGRAMS, environment, folded, started, traced_command, wait_until

ARRAY_HEADER = 24
# Build servers would outlive the test.
NO_SERVERS = {
    "MSBUILDDISABLENODEREUSE": 1,
    "UseSharedCompilation": "false",
    "DOTNET_CLI_USE_MSBUILD_SERVER": 0,
}


@pytest.fixture
def app(program):
    return program("Selected.cs")


def kept(path, method="Selected.Main"):
    """The size of the array that the traced process kept."""
    stacks = folded(path, heap="managed", metric="live")
    return (
        sum(size for stack, size in stacks.items() if stack[-2:] == (method, "[System.Byte[]]"))
        - ARRAY_HEADER
    )


def only_trace(traced):
    assert list(traced.path.parent.iterdir()) == [traced.path]
    return traced.path


def write_project(folder, source, properties, items=""):
    shutil.copy(PROGRAMS / source, folder)
    (folder / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    (folder / source).with_suffix(".csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework>'
        f"{properties}</PropertyGroup><ItemGroup>{items}</ItemGroup></Project>"
    )
    return {"cwd": folder, "env": NO_SERVERS | {"DOTNET_CLI_HOME": folder / ".home"}}


def test_the_dotnet_host(trace, app, runtime):
    assert kept(only_trace(trace(app, 70_000, runtime=runtime))) == 70_000


def test_an_apphost(trace, app):
    assert kept(only_trace(trace([app.apphost, 70_000]))) == 70_000


@pytest.mark.parametrize(
    "script", ["ls /; exec {}", "ls /; {}; ls /", "env nice {} | cat", "(cd /; {}) & wait"]
)
def test_a_shell_wrapper(trace, app, script):
    traced = trace(["bash", "-c", script.format(shlex.join(app.command(70_000)))])
    assert traced.stderr == ""
    assert kept(only_trace(traced)) == 70_000


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["direct", "wrapped"])
def test_a_host_that_is_recognised_only_when_its_runtime_starts(trace, app, tmp_path, wrapper):
    folder = shutil.copytree(app.path.parent, tmp_path / "app")
    host = (folder / app.apphost.name).rename(folder / "host")
    assert kept(only_trace(trace([*wrapper, host, 70_000]))) == 70_000


def test_applications_that_start_together_get_a_file_each(trace, app):
    sizes = [70_000, 71_000, 72_000, 73_000]
    traced = trace(["sh", "-c", " & ".join([*(shlex.join(app.command(size)) for size in sizes), "wait"])])
    assert traced.path.exists()
    assert sorted(map(kept, traced.path.parent.iterdir())) == sizes


def test_a_static_wrapper(trace, program, app, tmp_path):
    (tmp_path / "init.c").write_text(
        "#include <unistd.h>\nint main(int n, char** v) { execv(v[1], v + 1); }\n"
    )
    traced = trace(program(tmp_path / "init.c", cflags=["-static"]), *app.command(70_000))
    assert kept(only_trace(traced)) == 70_000


def test_a_c_program_behind_exec(trace, program):
    traced = trace(["env", "nice", program("launch_probe.c").path], options=["--native"])
    assert folded(only_trace(traced), heap="native", metric="live").total("leak_block") == 54321


def test_the_trace_of_a_c_program_is_in_place_while_it_runs(program, tmp_path):
    output = tmp_path / "t.mxt"
    with started(traced_command(output, program("launch_probe.c"), "signals", options=["--native"])):
        wait_until(lambda: output.exists() and folded(output, heap="native").total("leak_block"))


def test_a_wrapper_that_hides_the_application_is_named(cli, app, tmp_path):
    script = f"env -i {shlex.join(app.command(70_000))}; true"
    assert "no .NET process" in cli("run", "--", "bash", "-c", script, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("DOTNET_EnableDiagnostics=0", "DOTNET_EnableDiagnostics"),
        ("CORECLR_PROFILER_PATH_64=/opt/agent.so", "CORECLR_PROFILER_PATH_64"),
        ("CORECLR_PROFILER={11111111-2222-3333-4444-555555555555}", "CORECLR_PROFILER"),
    ],
)
def test_a_wrapper_that_keeps_the_profiler_out_is_named(trace, app, setting, cause):
    traced = trace(["bash", "-c", f"env '{setting}' {shlex.join(app.command(70_000))}; true"])
    assert cause in traced.stderr
    assert any(cause in warning for warning in mixedtrace.load(traced.path).warnings())


def test_dotnet_run(trace, dotnet, tmp_path):
    project = write_project(tmp_path, "Selected.cs", "<OutputType>Exe</OutputType>")
    assert kept(only_trace(trace([dotnet.host, "run", "--", 70_000], **project))) == 70_000


def test_dotnet_run_with_the_variables_alone(run, dotnet, tmp_path):
    project = write_project(tmp_path, "Selected.cs", "<OutputType>Exe</OutputType>")
    project["env"] |= recording_environment({}, tmp_path / "t.mxt", {}).variables
    run([dotnet.host, "run", "--", 70_000], **project)
    assert {path.name: kept(path) for path in tmp_path.glob("*.mxt")} == {"t.mxt": 70_000}


def test_dotnet_test(trace, dotnet, tmp_path):
    assemblies = ("Microsoft.VisualStudio.TestPlatform.ObjectModel.dll", "testhost.dll")
    project = write_project(
        tmp_path,
        "Selected.TestAdapter.cs",
        "<IsTestProject>true</IsTestProject>"
        "<GenerateRuntimeConfigurationFiles>true</GenerateRuntimeConfigurationFiles>",
        "".join(f'<Reference Include="{dotnet.sdk / name}"/>' for name in assemblies),
    )
    traced = trace([dotnet.host, "test"], **project)
    assert "Passed!" in traced.stdout
    assert kept(only_trace(traced), "Selected.RunTests") == 70_000


def test_dotnet_fsi(trace, dotnet, tmp_path):
    (tmp_path / "keep.fsx").write_text("let kept : byte[] = Array.zeroCreate 30_000_000\n")
    options = {"cwd": tmp_path, "env": {"DOTNET_CLI_HOME": tmp_path, "DOTNET_NOLOGO": 1}}
    traced = trace([dotnet.host, "fsi", "keep.fsx"], options=["--sample"], **options)
    allocated = folded(only_trace(traced), heap="managed", metric="allocated")
    in_script = [size for stack, size in allocated.items() if any("FSI_0001" in frame for frame in stack)]
    assert max(in_script) == pytest.approx(30_000_000, rel=0.01)


def test_sdk_tools_in_a_script_are_left_alone(trace, dotnet, app):
    steps = [[dotnet.host, "--version"], [dotnet.host, dotnet.compiler, "-version"], app.command(70_000)]
    script = "; ".join(shlex.join(map(str, step)) for step in steps)
    assert kept(only_trace(trace(["sh", "-c", script]))) == 70_000


@pytest.mark.parametrize("tool", ["csc", "msbuild", "format"])
def test_an_sdk_tool_that_the_command_names_is_traced(trace, dotnet, tool):
    traced = trace(
        [
            dotnet.host,
            dotnet.compiler if tool == "csc" else tool,
            "--version" if tool == "format" else "-version",
        ],
        options=["--stacks=unwind"],
    )
    assert folded(only_trace(traced), heap="managed", metric="allocated").total() > 0


def test_further_children_get_a_file_each(trace, app):
    traced = trace(app, 70_000, 71_000, 72_000)
    others = [traced.path.with_name(name) for name in ("trace.1.mxt", "trace.2.mxt")]
    assert [kept(path) for path in (traced.path, *others)] == [70_000, 71_000, 72_000]
    assert all(str(path) in traced.stderr for path in others)


def test_an_earlier_runs_siblings_are_neither_replaced_nor_listed(app, tmp_path):
    (tmp_path / "t.1.mxt").write_text("earlier")
    recording = mixedtrace.record(app.command(70_000, 71_000), tmp_path / "t.mxt", env=environment())
    assert recording.others == (tmp_path / "t.2.mxt",)
    assert (tmp_path / "t.1.mxt").read_text() == "earlier"


def test_a_restarted_service_records_to_a_new_file(run, app, tmp_path):
    env = recording_environment({}, tmp_path / "t.mxt", {}).variables
    for size in (70_000, 71_000):
        run(["sh", "-c", f"ls /; {shlex.join(app.command(size))}; true"], env=env)
    assert {path.name: kept(path) for path in tmp_path.iterdir()} == {"t.mxt": 70_000, "t.1.mxt": 71_000}
