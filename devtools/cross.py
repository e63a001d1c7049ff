"""Builds for other targets, incrementally. As a program, runs the ARM targets' unit tests under qemu-user."""

import subprocess
import sys
from pathlib import Path

from devtools.paths import BUILD, locked
from mixedtrace.devices.cross import build
from mixedtrace.devices.targets import TARGETS, Target
from mixedtrace.launch.environment import LIBRARY_NAME

EMULATORS = {
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armel": ["qemu-arm", "-L", "/usr/arm-linux-gnueabi"],
    "armhf": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
}
_SETTINGS = ("-DMIXEDTRACE_WERROR=ON", "-DCMAKE_BUILD_TYPE=Release")


def recorder(target: Target) -> Path:
    folder = BUILD / f"recorder-{target.name}"
    with locked(folder):
        build(target, folder, *_SETTINGS)
    return folder / "profiler_native" / LIBRARY_NAME


def passes_unit_tests(name: str) -> bool:
    folder = BUILD / f"native-tests-{name}"
    print(f"Building the unit tests for {name}", flush=True)
    settings = ["-DMIXEDTRACE_TESTS=ON", *_SETTINGS]
    build(TARGETS[name], folder, *settings, f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(EMULATORS[name])}")
    ctest = Path(sys.executable).with_name("ctest")
    return not subprocess.run(
        [ctest, "--test-dir", folder, "--output-on-failure", "--no-tests=error"]
    ).returncode


if __name__ == "__main__":
    sys.exit(not all(passes_unit_tests(name) for name in sys.argv[1:] or EMULATORS))
