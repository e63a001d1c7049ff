"""Bundles for every target record a C program, under qemu-user where needed, and the host reads the trace."""

import re
import shutil
import sys

import pytest
from elftools.elf.elffile import ELFFile

from devtools.cross import EMULATORS
from mixedtrace.recorder.targets import TARGETS
from tests import harness, system

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]


def bundle(target, folder):
    harness.cli("bundle", "--target", target, "-o", folder, timeout=1500)
    return folder / "mixedtrace-run"


def cross_compile(target, output, *flags):
    zig = [sys.executable, "-m", "ziglang", "cc", f"--target={TARGETS[target].zig_target}", "-dynamic"]
    plain = ["-O1", "-g", "-fno-builtin", "-fno-inline", "-fno-optimize-sibling-calls", "-funwind-tables"]
    source = harness.PROGRAMS / "device_leaks.c"
    harness.run([*zig, f"-mcpu={TARGETS[target].zig_cpu}", *plain, *flags, source, "-o", output], timeout=900)
    return output


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    return bundle("x86_64", tmp_path_factory.mktemp("bundle") / "a folder")


@pytest.mark.parametrize(
    ("target", "flags", "emulation"),
    [
        *((target, [], []) for target in TARGETS),
        ("aarch64", ["-mbranch-protection=pac-ret"], ["-cpu", "max"]),
        ("aarch64", [], ["-p", "65536"]),
        ("armel", ["-Xclang", "-target-feature", "-Xclang", "+thumb-mode"], []),
    ],
    ids=lambda value: value if isinstance(value, str) else "".join(value),
)
def test_planted_leaks_are_read_exactly(target, flags, emulation, run, tmp_path):
    if target in EMULATORS:
        emulator, _, libraries = EMULATORS[target]
        system.tool(emulator)
        system.path(f"{libraries}/lib")
    if target.endswith("musl"):
        system.path("/lib/ld-musl-x86_64.so.1")
    app = cross_compile(target, tmp_path / "leaks", *flags)
    command = [*EMULATORS.get(target, []), *emulation, app, "two words"]
    output = tmp_path / "leaks.mxt"
    result = run([bundle(target, tmp_path / "bundle"), "--native", "-o", output, *command], status=3)
    assert result.stdout == "two words\n"

    live = harness.folded(output, heap="native", metric="live")
    assert live.total("main", "leak_blocks") == 7 * 4099 + 3 * 1001
    assert live.total("main", "leak_below_alloca", "leak_blocks") == 3 * 1001
    assert live.total("main", "leak_resized") == 70003
    assert live.total("worker", "leak_blocks") == 4 * 1000 * 17
    assert live.total("churn") == 0
    assert not live.through("<cut>", "leak_blocks")
    assert harness.folded(output, heap="native", metric="allocated").total("main", "churn") == 5000 * 1000003
    assert harness.folded(output, heap="mapped", metric="live").total("main", "leak_mapping") == 3 << 16


@pytest.mark.parametrize("target", TARGETS)
def test_the_library_needs_only_an_old_c_library(target, tmp_path):
    with bundle(target, tmp_path).with_name("libmixedtrace.so").open("rb") as file:
        elf = ELFFile(file)
        needed = {tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")}
        minors = [int(n) for n in re.findall(rb"GLIBC_2\.(\d+)", elf.get_section_by_name(".dynstr").data())]
        hard_float = target.startswith("arm") and bool(elf["e_flags"] & 0x400)
    assert all(re.match(r"lib(c|dl|pthread|m|rt)\.so|libc\.musl-|ld-linux", name) for name in needed)
    assert not minors if target.endswith("musl") else max(minors) <= 28
    assert hard_float == (target == "armhf")


@pytest.mark.parametrize("wrapper", [[], ["env", "A=1"]], ids=["alone", "started by a glibc program"])
def test_run_picks_the_recorder_for_a_musl_program(wrapper, cli, tmp_path):
    system.path("/lib/ld-musl-x86_64.so.1")
    app = cross_compile("x86_64-musl", tmp_path / "leaks")
    command = [*wrapper, app, "word"]
    result = cli("run", "--native", "-q", "-o", tmp_path / "t.mxt", "--", *command, status=3, timeout=1500)
    assert "cannot be preloaded" not in result.stderr
    (trace,) = tmp_path.glob("*.mxt")
    assert harness.folded(trace, heap="native", metric="live").total("main", "leak_resized") == 70003


@pytest.fixture
def gallery(program, tmp_path):
    app = program("Gallery.cs", "device_leaks.c")
    folder = shutil.copytree(app.path.parent, tmp_path / "app")
    (folder / "status").write_text("0")
    return type(app)(folder / app.path.name, app.dotnet)


def test_one_library_serves_every_runtime(launcher, gallery, runtime, run, tmp_path):
    run([launcher, "--native", "--max-file=64M", "--", *gallery.command(runtime=runtime)], cwd=tmp_path)
    output = tmp_path / "mixedtrace.mxt"
    assert (
        harness.folded(output, heap="managed", metric="live").total("Gallery.Open", "[System.Byte[]]")
        == 100 * 50024
    )
    assert (
        harness.folded(output, heap="native", metric="live").total("Gallery.Open", "leak_blocks") == 3000070
    )


@pytest.mark.parametrize("wrapper", [["env"], ["sh", "-c", '"$@"; true', "sh"]], ids=["exec", "script"])
def test_a_wrapper_leaves_the_path_to_the_application_and_nothing_is_overwritten(
    launcher, gallery, wrapper, run, tmp_path
):
    (tmp_path / "app.mxt").write_text("earlier")
    result = run([launcher, "-o", "app.mxt", *wrapper, *gallery.command()], cwd=tmp_path)
    assert f"recording to {tmp_path}/app.1.mxt" in result.stderr
    assert sorted(path.name for path in tmp_path.glob("*.mxt")) == ["app.1.mxt", "app.mxt"]
    assert (tmp_path / "app.mxt").read_text() == "earlier"
    assert harness.folded(tmp_path / "app.1.mxt", heap="managed", metric="live").total("Gallery.Open")


def test_a_process_of_the_sdk_leaves_the_path_free(launcher, dotnet, run, tmp_path):
    run([launcher, dotnet.host, "--list-runtimes"], cwd=tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "no command to run"),
        (["--nativ", "true"], 2, "there is no option --nativ"),
        (["--native=0", "true"], 2, "--native takes no value"),
        (["--stacks", "fast", "true"], 2, "--stacks must be hooks or unwind, not 'fast'"),
        (["--max-file", "1K", "true"], 2, "--max-file must be a size from 64K"),
        (["-o"], 2, "-o needs a value"),
        (["-o", "missing/app.mxt", "true"], 1, "cannot write"),
        (["no-such-command"], 127, "no-such-command was not found"),
    ],
)
def test_the_launcher_refuses_bad_arguments(launcher, arguments, status, message, run, tmp_path):
    assert message in run([launcher, *arguments], status=status, cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())


def test_a_second_bundle_comes_from_the_cache(launcher, cli, tmp_path):
    assert "building" not in cli("bundle", "--target", "x86_64", "-o", tmp_path).stderr
    assert (tmp_path / "libmixedtrace.so").read_bytes() == launcher.with_name("libmixedtrace.so").read_bytes()
    assert "invalid choice" in cli("bundle", "--target", "x86", "-o", tmp_path, status=2).stderr
