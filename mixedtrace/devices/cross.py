"""Builds the recorder for a target with Zig, from the sources that the package carries."""

import contextlib
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from mixedtrace.devices.targets import Target
from mixedtrace.errors import MixedtraceError
from mixedtrace.launch.environment import LIBRARY_NAME
from mixedtrace.launch.option_table import source_folder
from mixedtrace.symbols.cache import cache_folder, store

_SETTINGS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_CXX_FLAGS=-g0",
    "-DCMAKE_SHARED_LINKER_FLAGS=-s -Wl,--build-id",
)


def _fingerprint(target: Target) -> str:
    source = source_folder()
    digest = hashlib.sha256(repr((target, _SETTINGS)).encode())
    for pattern in ("CMakeLists.txt", "cmake/*", "profiler_native/**/*", "shadowstack/**/*"):
        for path in sorted(source.glob(pattern)):
            name = path.relative_to(source)
            if path.is_file() and "tests" not in name.parts:
                digest.update(bytes(name) + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:32]


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    if not spec or not spec.origin:
        raise MixedtraceError(
            f"building the recorder for another system needs the package {name}; "
            'install mixedtrace with its `cross` extra, as in `pip install ".[cross]"`'
        )
    return Path(spec.origin).parent


def build(target: Target, folder: Path, *settings: str) -> None:
    """Runs the project's CMake build in `folder`."""
    zig = _package_folder("ziglang") / "zig"
    cmake = _package_folder("cmake") / "data/bin/cmake"
    _package_folder("ninja")
    from ninja import BIN_DIR

    source = source_folder()
    configure = [
        *("-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={BIN_DIR}/ninja"),
        *(f"-DCMAKE_TOOLCHAIN_FILE={source}/cmake/zig.cmake", f"-DZIG={zig}"),
        *(f"-DZIG_TARGET={target.zig_target}", f"-DZIG_CPU={target.zig_cpu}", *settings),
    ]
    # Flags and search paths that are meant for this machine's compiler would spoil a cross build.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(("FLAGS", "CPATH", "INCLUDE_PATH"))
        and not name.startswith(("CMAKE_", "LIBRARY_"))
    }
    jobs = str(len(os.sched_getaffinity(0)))
    for step in (configure, ["--build", folder, "--parallel", jobs]):
        result = subprocess.run(
            [cmake, *map(str, step)], env=environment, capture_output=True, text=True, errors="replace"
        )
        if result.returncode:
            output = "\n".join((result.stdout + result.stderr).splitlines()[-30:])
            raise MixedtraceError(f"building the recorder for {target.name} failed:\n{output}")


def library_for(target: Target, say: Callable[[str], None]) -> bytes:
    """The contents of libmixedtrace.so. `say` is told if it has to be built first."""
    cache = cache_folder()
    cached = cache / f"{_fingerprint(target)}.{target.name}.so" if cache else None
    with contextlib.suppress(OSError):
        if cached:
            return cached.read_bytes()
    _package_folder("ziglang")
    say(f"building the recorder for {target.name}; this takes a minute or two, once")
    with tempfile.TemporaryDirectory(prefix="mixedtrace-") as folder:
        build(target, Path(folder), *_SETTINGS)
        library = Path(folder, "profiler_native", LIBRARY_NAME).read_bytes()
    if cached:
        store(cached, library)
    return library
