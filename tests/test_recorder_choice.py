"""A program or a process gets the recorder that it can load, or an error that says how to get it."""

import os
import shutil
import struct
import sys
from pathlib import Path

import pytest

from devtools.paths import BUILD
from mixedtrace.control.matching import recorder_for_process
from mixedtrace.control.process import Process
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.target import recorder_for_command
from mixedtrace.recorder import choice, cross, files
from mixedtrace.recorder.elf import elf_facts
from mixedtrace.recorder.targets import TARGETS
from tests import harness

# The ELF class, e_machine, e_flags and loader of each target's programs.
SYSTEMS = {
    "x86_64": (2, 62, 0, "/lib64/ld-linux-x86-64.so.2"),
    "x86_64-musl": (2, 62, 0, "/lib/ld-musl-x86_64.so.1"),
    "aarch64": (2, 183, 0, "/lib/ld-linux-aarch64.so.1"),
    "armel": (1, 40, 0x5000200, "/lib/ld-linux.so.3"),
    "armhf": (1, 40, 0x5000400, "/lib/ld-linux-armhf.so.3"),
}
MAPPER = """
import mmap, os, sys
maps = [mmap.mmap(os.open(name, os.O_RDONLY), 0, prot=mmap.PROT_READ) for name in sys.argv[1:]]
print(flush=True)
input()
"""


def elf(path, system, *, glibc=17, program=False):
    """Writes a file with a loader, if it is a program, and with the names of its glibc versions."""
    width, machine, flags, loader = SYSTEMS[system] if isinstance(system, str) else system
    names = b"\0" if "musl" in loader else f"\0GLIBC_2.4\0GLIBC_2.{glibc}\0GLIBC_PRIVATE\0".encode()
    word = "IQ"[width - 1]
    header = struct.pack(f"<HHI3{word}I6H", 3, machine, 1, 0, 100, 200, flags, 0, 64, program, 64, 3, 0)
    segment = struct.pack("<II8xI" if width == 1 else "<I4xQ16xQ", 3, 400, len(loader))
    sections = [(0, 0, 0, 0), (11, 0, 0, 2), (3, 500, len(names), 0)]
    table = b"".join(
        struct.pack(f"<II4{word}I", 0, kind, 0, 0, *place).ljust(64, b"\0") for kind, *place in sections
    )
    start = (b"\x7fELF" + bytes([width, 1, 1])).ljust(16, b"\0") + header
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = start, segment, table.ljust(200, b"\0"), loader.encode(), names
    path.write_bytes(b"".join(part.ljust(100, b"\0") for part in parts))
    return path


def preloaded(executable, *arguments):
    return recorder_for_command(executable, arguments, {}, Path()).resolve()


def recorder_with(*mapped):
    with harness.started([sys.executable, "-c", MAPPER], *mapped) as process:
        process.stdout.readline()
        return recorder_for_process(Process(process.pid))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An installation without the `cross` extra, whose own recorder needs glibc 2.35."""
    folder = tmp_path / "lib"
    for module in (choice, files):
        monkeypatch.setattr(module, "LIBRARY_FOLDER", folder)
    monkeypatch.setattr(cross, "_IS_CHECKOUT", False)
    monkeypatch.setattr(cross, "find_spec", lambda name: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    elf(folder / "libmixedtrace.so", "x86_64", glibc=35)
    return folder


@pytest.fixture
def shipped(installed):
    return {name: elf(installed / name / "libmixedtrace.so", name, glibc=28) for name in TARGETS}


@pytest.mark.parametrize("name", TARGETS)
def test_a_command_and_its_scripts_get_their_targets_recorder(name, installed, shipped, tmp_path):
    program = elf(tmp_path / "program", name, program=True)
    (tmp_path / "script").write_text(f"#!{program} -x\n")
    expected = installed / "libmixedtrace.so" if name == "x86_64" else shipped[name]
    assert preloaded(program) == preloaded(tmp_path / "script") == expected
    program.chmod(0o755)
    assert preloaded(Path("/usr/bin/env"), "-i", "A=1", "nice", "-n5", str(program), "ls") == expected
    assert choice.recorder_for(TARGETS[name]) == shipped[name]


def test_an_older_glibc_gets_the_portable_recorder_down_to_its_limit(installed, shipped, tmp_path):
    runtime = elf_facts(elf(tmp_path / "libcoreclr.so", "x86_64"))
    assert choice.recorder_matching(runtime, "it", 35) == installed / "libmixedtrace.so"
    assert choice.recorder_matching(runtime, "it", 34) == shipped["x86_64"]
    assert choice.recorder_matching(runtime, "it", 28) == shipped["x86_64"]
    with pytest.raises(MixedtraceError, match=r"it has glibc 2\.27; the recorder needs 2\.28"):
        choice.recorder_matching(runtime, "it", 27)


@pytest.mark.parametrize("name", ["x86_64-musl", "aarch64", "armel", "armhf"])
def test_a_process_is_judged_by_its_runtime_and_not_by_its_emulator(name, shipped, tmp_path):
    mapped = elf(tmp_path / "libcoreclr.so", name), elf(tmp_path / "libc-2.31.so", name, glibc=31)
    assert recorder_with(*mapped) == shipped[name]


def test_a_process_is_judged_by_the_glibc_that_it_has_loaded(shipped, tmp_path):
    mapped = elf(tmp_path / "libcoreclr.so", "armhf"), elf(tmp_path / "libc.so.6", "armhf", glibc=24)
    with pytest.raises(MixedtraceError, match=r"process \d+ has glibc 2\.24"):
        recorder_with(*mapped)


def test_the_real_glibc_and_this_process_are_read_rightly():
    process = Process(os.getpid())
    offered = elf_facts(Path(process.mapped_file("libc.so.6"))).glibc
    # A release that adds no function adds no version either.
    assert 0 <= int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1]) - offered <= 2
    assert recorder_for_process(process) == files.library_path()


def test_a_missing_recorder_names_both_cures(installed, tmp_path):
    with pytest.raises(MixedtraceError, match=r"no recorder for x86_64-musl\. .*wheel.*`cross` extra"):
        preloaded(elf(tmp_path / "program", "x86_64-musl", program=True))
    with pytest.raises(MixedtraceError, match=r"no recorder for x86_64 with glibc 2\.28"):
        choice.recorder_for(TARGETS["x86_64"])
    alpine = elf(tmp_path / "program", (1, 40, 0x400, "/lib/ld-musl-armhf.so.1"), program=True)
    with pytest.raises(MixedtraceError, match="is for 32-bit ARM with musl"):
        preloaded(alpine)


@pytest.mark.long
def test_an_installation_builds_a_recorder_once_into_its_cache(tmp_path, monkeypatch):
    source = tmp_path / "source"
    shutil.copytree(files.source_folder() / "cmake", source / "cmake")
    (source / "shadowstack").mkdir()
    (source / "shadowstack/one.c").write_text("int one(void) { return 1; }")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(small C)\n"
        "add_library(mixedtrace SHARED shadowstack/one.c)\n"
        "set_target_properties(mixedtrace PROPERTIES LIBRARY_OUTPUT_DIRECTORY profiler_native)"
    )
    monkeypatch.setattr(cross, "source_folder", lambda: source)
    monkeypatch.setattr(cross, "_IS_CHECKOUT", False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("ZIG_GLOBAL_CACHE_DIR", str(BUILD / "cache/zig"))
    said = []
    library = choice.recorder_for(TARGETS["armhf"], said.append)
    assert library.is_relative_to(tmp_path / "cache")
    assert elf_facts(library).hard_float
    assert choice.recorder_for(TARGETS["armhf"], said.append) == library
    assert len(said) == 1

    (source / "shadowstack/one.c").write_text("int one(void) { return missing; }")
    with pytest.raises(MixedtraceError, match=r"(?s)building the recorder for armhf failed.*missing"):
        choice.recorder_for(TARGETS["armhf"], said.append)
