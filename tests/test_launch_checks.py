"""What `run`, `env` and `doctor` refuse or warn of, and what they do about inherited variables."""

import json
import os
import shutil
import struct
from pathlib import Path

import pytest

import mixedtrace
from mixedtrace.launch.environment import PROFILER_ID, library_path, recording_environment
from tests.harness import MIXEDTRACE, folded

OTHER_PROFILER = {
    "CORECLR_ENABLE_PROFILING": "1",
    "CORECLR_PROFILER": "{11111111-2222-3333-4444-555555555555}",
    "CORECLR_PROFILER_PATH_64": "/opt/agent.so",
}


@pytest.fixture
def probe(program):
    return program("launch_probe.c")


@pytest.fixture
def refused(cli, tmp_path):
    """The message of a `run` that must not start its command or touch the file at its output path."""

    def refused(*arguments, status=1, env=None):
        (tmp_path / "t.mxt").write_text("earlier")
        result = cli("run", "--force", "-o", "t.mxt", *arguments, status=status, env=env, cwd=tmp_path)
        assert result.stdout == ""
        assert result.stderr.startswith("mixedtrace: ")
        assert result.stderr.count("\n") == 1
        assert (tmp_path / "t.mxt").read_text() == "earlier"
        return result.stderr

    return refused


def variables(result):
    return dict(line.split("=", 1) for line in result.stdout.splitlines())


def executable(path, content, mode=0o755):
    path.write_bytes(content)
    path.chmod(mode)
    return path


@pytest.mark.parametrize(
    ("options", "env", "message"),
    [
        (["--stacks", "hook"], {}, "--stacks must be hooks or unwind, not 'hook'"),
        (["--max-file", "lots"], {}, "--max-file must be a size"),
        (["--max-memory", "64"], {}, "--max-memory must be a size from 4M"),
        (["--sample-interval", "0"], {}, "--sample-interval must be a size"),
        (["--sample-seed", "1.5"], {}, "--sample-seed must be a whole number"),
        (["--snapshot-signal", "KILL"], {}, "--snapshot-signal must be a signal"),
        (["--sample", "--stacks", "hooks"], {}, "cannot be combined"),
        ([], {"MIXEDTRACE_NATIVE": "yes please"}, "MIXEDTRACE_NATIVE must be 0 or 1"),
        ([], {"MIXEDTRACE_NATVE": "1"}, "did you mean MIXEDTRACE_NATIVE?"),
    ],
)
def test_a_mistyped_value_is_an_error(refused, options, env, message):
    assert message in refused(*options, "--", "echo", "ran", status=2, env=env)


def test_a_mistyped_option_is_an_error(cli):
    assert "unrecognized arguments: --nativ" in cli("run", "--nativ", "--", "true", status=2).stderr


def test_commands_that_cannot_start(refused, tmp_path):
    assert "no command" in refused(status=2)
    assert "no-such-program: command not found" in refused("--", "no-such-program", status=127)
    (tmp_path / "app.dll").touch()
    assert "dotnet app.dll" in refused("--", "app.dll", status=126)
    assert "not an executable" in refused("--", "./t.mxt", status=126)
    executable(tmp_path / "windows.sh", b"#!/bin/sh\r\necho ran\r\n")
    assert "interpreter /bin/sh\\r" in refused("--", "./windows.sh", status=127)


def test_another_cpu_is_refused(refused, probe, tmp_path):
    content = bytearray(probe.path.read_bytes())
    struct.pack_into("<H", content, 18, 243)
    message = refused("--", executable(tmp_path / "riscv", content))
    assert "is for RISC-V; mixedtrace records x86-64, AArch64 and 32-bit ARM" in message


def test_a_setuid_program_is_a_problem(cli, probe, tmp_path):
    path = shutil.which("su")
    if os.getuid() == 0:  # Root gains nothing from root's programs, but can give one away.
        path = shutil.copy(probe.path, tmp_path)
        os.chown(path, 12345, 12345)
        Path(path).chmod(0o4755)
    assert "is setuid" in cli("doctor", "--", path, status=1).stdout


def test_a_static_program_runs_but_is_no_success(trace, program):
    static = program("launch_probe.c", cflags=["-static"])
    traced = trace(static, status=1)
    assert "statically linked" in traced.stderr
    assert "nothing was recorded" in traced.stderr
    assert list(traced.path.parent.iterdir()) == []
    trace(static, "exit", 7, status=7)


def test_native_aot_is_named_and_its_native_heap_traced(trace, program, tmp_path):
    (tmp_path / "aot.c").write_text('__attribute__((section("__managedcode"))) void method(void) {}\n')
    traced = trace(program("launch_probe.c", tmp_path / "aot.c"), options=["--native"])
    assert "NativeAOT" in traced.stderr
    assert traced.folded(heap="native", metric="live").total("leak_block") == 54321


def test_an_old_runtime_is_named(cli, dotnet, tmp_path):
    framework = {"name": "Microsoft.NETCore.App", "version": "3.1.0"}
    (tmp_path / "Old.App.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": framework}})
    )
    result = cli("doctor", "--", dotnet.host, tmp_path / "Old.App.dll", status=1)
    assert "asks for .NET 3.1" in result.stdout


@pytest.mark.parametrize("name", ["DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler"])
def test_disabled_diagnostics_are_named(cli, trace, program, name):
    traced = trace(program("Hello.cs"), env={name: 0})
    assert traced.stdout == "hello from 10\n"
    assert f"Unset {name}" in traced.stderr
    assert traced.folded(heap="native", metric="allocated").total() > 0
    assert f"Unset {name}" in cli("doctor", env={name: 0}, status=1).stdout
    assert f"Unset {name}" in cli("env", env={name: 0}).stderr


def test_an_inherited_profiler_path_does_not_win(trace, program):
    traced = trace(program("Hello.cs"), env={"CORECLR_PROFILER_PATH_64": "/opt/agent.so"})
    assert "CORECLR_PROFILER_PATH_64" in traced.stderr
    assert traced.folded(heap="managed", metric="allocated").total("Hello.Main") > 0


def test_another_profiler_keeps_its_slot(cli):
    result = cli("env", env=OTHER_PROFILER | {"CORECLR_NOTIFICATION_PROFILERS": "/opt/third.so={3}"})
    settings = variables(result)
    assert not settings.keys() & {*OTHER_PROFILER, "CORECLR_PROFILER_PATH"}
    assert (
        settings["CORECLR_NOTIFICATION_PROFILERS"] == f"/opt/third.so={{3}};{library_path()}={PROFILER_ID};"
    )
    assert settings["MIXEDTRACE_STACKS"] == "unwind"
    assert OTHER_PROFILER["CORECLR_PROFILER"] in result.stderr


def test_env_normalises_values_and_keeps_the_users_preloads(cli, tmp_path):
    result = cli(
        *("env", "-o", "app.mxt", "--sample-interval=1.5k", "--snapshot-signal=usr2", "--max-file=2GiB"),
        env={"LD_PRELOAD": f"libm.so.6 {library_path()}", "MIXEDTRACE_NATIVE": 1, "MIXEDTRACE_MAX_FILE": "1M",
             "MIXEDTRACE_PROCESSES": "dotnet"},
        cwd=tmp_path,
    )  # fmt: skip
    assert variables(result) == {
        "LD_PRELOAD": f"{library_path()}:libm.so.6",
        "CORECLR_ENABLE_PROFILING": "1",
        "CORECLR_PROFILER": PROFILER_ID,
        "CORECLR_PROFILER_PATH": str(library_path()),
        "MIXEDTRACE_OUTPUT": str(tmp_path / "app.mxt"),
        "MIXEDTRACE_PROCESSES": "dotnet",
        "MIXEDTRACE_NATIVE": "1",
        "MIXEDTRACE_SAMPLE": "1",
        "MIXEDTRACE_SAMPLE_INTERVAL": "1536",
        "MIXEDTRACE_SNAPSHOT_SIGNAL": "12",
        "MIXEDTRACE_MAX_FILE": str(2 << 30),
    }


def test_env_for_a_shell_quotes_its_values(cli, run, program, tmp_path):
    output = tmp_path / "it's a $(trace).mxt"
    script = cli("env", "--shell", "-o", output).stdout + '"$@"'
    run(["sh", "-c", script, "sh", *program("Hello.cs").command()])
    assert list(tmp_path.iterdir()) == [output]


def test_a_library_in_a_path_with_spaces_is_preloaded(run, program, tmp_path):
    (tmp_path / "my tools").mkdir()
    library = Path(shutil.copy(library_path(), tmp_path / "my tools"))
    env = recording_environment({}, tmp_path / "t.mxt", {}, library).variables
    assert run(program("Hello.cs"), env=env).stderr == ""
    assert folded(tmp_path / "t.mxt", heap="native", metric="allocated").total("Hello.Main") > 0


def test_an_existing_file_is_replaced_only_by_force(cli, probe, tmp_path):
    output = tmp_path / "t.mxt"
    output.write_text("earlier")
    assert "--force" in cli("run", "-o", output, "--", probe.path, status=1).stderr
    assert output.read_text() == "earlier"
    cli("run", "--force", "--quiet", "-o", output, "--", probe.path)
    assert output.read_bytes().startswith(b"\x89MXT")
    assert list(tmp_path.iterdir()) == [output]


def test_an_impossible_output_is_refused(cli, tmp_path):
    assert "no folder" in cli("run", "-o", tmp_path / "missing/t.mxt", "--", "true", status=1).stderr
    assert "not a regular file" in cli("run", "--force", "-o", tmp_path, "--", "true", status=1).stderr


def test_the_default_output_is_named_after_the_application(run, program, tmp_path):
    for _ in range(2):
        run([*MIXEDTRACE, "run", "--quiet", *program("Hello.cs").command()], cwd=tmp_path)
    assert len(list(tmp_path.glob("Hello-*.mxt"))) == 2


def test_doctor_approves_of_a_sound_setup(cli, program):
    findings = json.loads(cli("doctor", "--json", "--", *program("Hello.cs").command()).stdout)
    assert {finding["verdict"] for finding in findings} == {"ok"}
    assert "6.0." in next(finding["text"] for finding in findings if finding["subject"] == "runtimes")


def test_record_from_python(probe, tmp_path):
    recording = mixedtrace.record([probe.path, "exit", "3"], tmp_path / "t.mxt", native=True)
    assert (recording.returncode, recording.others) == (3, ())
    assert folded(os.fspath(recording), heap="native", metric="live").total("leak_block") == 54321
    with pytest.raises(mixedtrace.MixedtraceError, match="no recording option 'nativ'"):
        mixedtrace.record([probe.path], tmp_path / "u.mxt", nativ=True)
