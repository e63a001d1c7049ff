"""Runs the native unit tests of the ARM targets under qemu-user, against Debian's cross C libraries."""

import subprocess
import sys
from pathlib import Path

from mixedtrace.recorder.cross import build, build_folder
from mixedtrace.recorder.targets import TARGETS

EMULATORS = {
    "aarch64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armel": ["qemu-arm", "-L", "/usr/arm-linux-gnueabi"],
    "armhf": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
}


def passes_unit_tests(name: str) -> bool:
    print(f"Building the unit tests for {name}", flush=True)
    emulator = f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(EMULATORS[name])}"
    with build_folder(TARGETS[name]) as folder:
        build(TARGETS[name], folder, "all", "-DMIXEDTRACE_TESTS=ON", emulator)
    ctest = Path(sys.executable).with_name("ctest")
    return not subprocess.run(
        [ctest, "--test-dir", folder, "--output-on-failure", "--no-tests=error"]
    ).returncode


if __name__ == "__main__":
    sys.exit(not all(passes_unit_tests(name) for name in sys.argv[1:] or EMULATORS))
