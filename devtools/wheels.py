"""Builds the manylinux wheels. Each carries the recorder for every target, so installing compiles nothing."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from devtools.paths import CHECKOUT
from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.cross import built_recorder
from mixedtrace.recorder.files import LIBRARY_NAME
from mixedtrace.recorder.targets import OLDEST_GLIBC, TARGETS

HOSTS = ("x86_64", "aarch64")
_TOOLS = Path(sys.executable).parent


def _lay_out_recorders(host: str, folder: Path) -> None:
    for target in TARGETS.values():
        place = folder if target.name == host else folder / target.name
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(built_recorder(target, print), place / LIBRARY_NAME)


def _audit(wheel: Path) -> None:
    report = subprocess.run([_TOOLS / "auditwheel", "show", "--json", wheel], capture_output=True, text=True)
    tag = "" if report.returncode else json.loads(report.stdout)["overall_tag"]
    glibc = re.match(r"manylinux_2_(\d+)_", tag)
    if not glibc or int(glibc[1]) > OLDEST_GLIBC:
        raise MixedtraceError(f"{wheel.name} does not pass auditwheel:\n{report.stdout}{report.stderr}")


def build_wheel(host: str, output: Path) -> Path:
    """`host` is the target on which the wheel is to be installed."""
    with tempfile.TemporaryDirectory() as scratch:
        recorders = Path(scratch, "recorders")
        _lay_out_recorders(host, recorders)
        command = [
            *(str(_TOOLS / "uv"), "build", "--quiet", "--wheel", "--python", sys.executable, "-o", scratch),
            f"-Ccmake.define.MIXEDTRACE_PREBUILT={recorders}",
            f"-Cwheel.tags=py3-none-manylinux_2_{OLDEST_GLIBC}_{host}",
        ]
        subprocess.run(command, cwd=CHECKOUT, check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        _audit(wheel)
        output.mkdir(exist_ok=True)
        return Path(shutil.move(wheel, output / wheel.name))


if __name__ == "__main__":
    try:
        for name in HOSTS:
            print(build_wheel(name, CHECKOUT / "dist"))
    except MixedtraceError as error:
        sys.exit(str(error))
