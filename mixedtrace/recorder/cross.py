"""Builds the recorder for a target with Zig, from the sources that the package carries."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

from mixedtrace.drafts import draft_path
from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.files import LIBRARY_NAME, PACKAGE, source_folder
from mixedtrace.recorder.folders import kept_folder
from mixedtrace.recorder.targets import OLDEST_GLIBC, Target

_IS_CHECKOUT = source_folder() == PACKAGE.parent and os.access(PACKAGE.parent, os.W_OK)
_SETTINGS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_CXX_FLAGS=-g0",
    "-DCMAKE_SHARED_LINKER_FLAGS=-s -Wl,--build-id",
    f"-DMIXEDTRACE_WERROR={_IS_CHECKOUT}",
)


def _fingerprint(target: Target) -> str:
    source = source_folder()
    digest = hashlib.sha256(repr((target, _SETTINGS, str(source))).encode())
    for pattern in ("CMakeLists.txt", "cmake/*", "profiler_native/**/*", "shadowstack/**/*"):
        for path in sorted(source.glob(pattern)):
            name = path.relative_to(source)
            if path.is_file() and "tests" not in name.parts:
                digest.update(bytes(name) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:32]


@contextlib.contextmanager
def build_folder(target: Target) -> Iterator[Path]:
    """Where `target` is built, incrementally. Other processes wait for it until the block ends."""
    if _IS_CHECKOUT:  # One folder follows the edits. An installation's files never change.
        folder = source_folder() / "build/cross" / target.name
        folder.mkdir(parents=True, exist_ok=True)
    else:
        folder = kept_folder(f"{target.name}-{_fingerprint(target)}")
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _tools(target: Target) -> tuple[Path, Path, Path]:
    """The executables of Zig, CMake and Ninja."""
    zig, cmake, ninja = (find_spec(name) for name in ("ziglang", "cmake", "ninja"))
    if not (zig and zig.origin and cmake and cmake.origin and ninja):
        system = target.name if target.abi.musl else f"{target.name} with glibc 2.{OLDEST_GLIBC}"
        raise MixedtraceError(
            f"this installation has no recorder for {system}. Install a manylinux wheel of mixedtrace, which "
            'carries them all, or add the `cross` extra, which builds them, as in `pip install ".[cross]"`'
        )
    from ninja import BIN_DIR

    return (
        Path(zig.origin).with_name("zig"),
        Path(cmake.origin).parent / "data/bin/cmake",
        Path(BIN_DIR, "ninja"),
    )


def build(target: Target, folder: Path, goal: str, *settings: str) -> None:
    """Builds the CMake target `goal` in a `build_folder`."""
    zig, cmake, ninja = _tools(target)
    source = source_folder()
    configure = [
        *("-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}"),
        *(f"-DCMAKE_TOOLCHAIN_FILE={source}/cmake/zig.cmake", f"-DZIG={zig}"),
        *(f"-DZIG_TARGET={target.zig_target}", f"-DZIG_CPU={target.zig_cpu}", *_SETTINGS, *settings),
    ]
    # Flags and search paths that are meant for this machine's compiler would spoil a cross build.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("FLAGS", "CPATH", "INCLUDE_PATH"))
        and not name.startswith(("CMAKE_", "LIBRARY_"))
    }
    jobs = len(os.sched_getaffinity(0))
    for step in (configure, ["--build", folder, "--target", goal, "--parallel", jobs]):
        result = subprocess.run(
            [cmake, *map(str, step)], env=environment, capture_output=True, text=True, errors="replace"
        )
        if result.returncode:
            output = "\n".join((result.stdout + result.stderr).splitlines()[-30:])
            raise MixedtraceError(f"building the recorder for {target.name} failed:\n{output}")


def built_recorder(target: Target, say: Callable[[str], None]) -> Path:
    """Builds it only if the sources have changed, and then tells `say`."""
    fingerprint = _fingerprint(target)
    with build_folder(target) as folder:
        library, stamp = folder / "lib" / LIBRARY_NAME, folder / "fingerprint"
        if not (library.is_file() and stamp.is_file() and stamp.read_text() == fingerprint):
            _tools(target)
            say(f"building the recorder for {target.name}; this takes a minute or two, once")
            build(target, folder, "mixedtrace")
            library.parent.mkdir(exist_ok=True)
            # A copy, so that a later build never changes a file that a process has loaded.
            with draft_path(library) as draft:
                shutil.copy(folder / "profiler_native" / LIBRARY_NAME, draft)
            stamp.write_text(fingerprint)
    return library
