"""Runs compilers, and keeps what they make in build/programs/, once for each distinct input."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from devtools.paths import BUILD, locked
from mixedtrace.recorder.targets import Target

# Without the last two, the optimiser removes planted allocations and the frames of their callers.
_NATIVE_FLAGS = ("-g", "-O1", "-Wall", "-pthread", "-fno-builtin", "-fno-inline")


class CompileError(Exception):
    pass


def cached(name: str, inputs: Sequence[Path], settings: object, make: Callable[[Path], None]) -> Path:
    # Paths count too, because debug information records them.
    digest = hashlib.sha256(repr((inputs, settings)).encode())
    for path in (*inputs, Path(__file__), Path(__file__).with_name("programs.py")):
        digest.update(path.read_bytes())
    folder = BUILD / "programs" / f"{name}-{digest.hexdigest()[:12]}"
    with locked(folder):
        if not (folder / ".done").exists():
            make(folder / name)
            (folder / ".done").touch()
    return folder / name


def run_compiler(command: Sequence[object], environment: dict[str, str] | None = None) -> None:
    result = subprocess.run(
        list(map(str, command)), env=os.environ | (environment or {}), capture_output=True, text=True
    )
    if result.returncode:
        raise CompileError(result.stdout + result.stderr)


def _compiler(is_cpp: bool, target: Target | None) -> list[str]:
    standard = ["-std=c++17"] if is_cpp else []
    if target is None:
        return [os.environ.get("CXX", "c++") if is_cpp else os.environ.get("CC", "cc"), *standard]
    zig = [sys.executable, "-m", "ziglang", "c++" if is_cpp else "cc", *standard]
    like_gcc = ["-dynamic", "-fasynchronous-unwind-tables", "-fno-sanitize=undefined"]
    return [*zig, f"--target={target.zig_target}", f"-mcpu={target.zig_cpu}", *like_gcc]


def compile_native(
    name: str, sources: Sequence[Path], flags: Sequence[str], target: Target | None = None
) -> Path:
    """For this machine, unless `target` is given."""
    compiler = [*_compiler(any(source.suffix == ".cpp" for source in sources), target), *_NATIVE_FLAGS]
    headers = sorted({header for source in sources for header in source.parent.glob("*.h")})
    return cached(
        name,
        [*sources, *headers],
        (compiler, list(flags)),
        lambda output: run_compiler([*compiler, *sources, "-o", output, "-ldl", *flags]),
    )


def native_library(*sources: Path, flags: Sequence[str] = (), target: Target | None = None) -> Path:
    """`foo.c` gives `libfoo.so`."""
    return compile_native(f"lib{sources[0].stem}.so", sources, ["-shared", "-fPIC", *flags], target)
