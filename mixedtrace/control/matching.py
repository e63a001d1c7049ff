"""Finds the recorder that a running process can load, which may be in a container or an emulator."""

import contextlib
from pathlib import Path

from mixedtrace.control.process import Process
from mixedtrace.recorder.choice import recorder_matching
from mixedtrace.recorder.elf import ElfFacts, elf_facts
from mixedtrace.recorder.files import library_path
from mixedtrace.rooted import has_content, path_of

_GLIBC = r"libc\.so\.6|libc-2\.\d+\.so"  # The file had the second name until 2.34.


def _mapped(process: Process, name: str) -> list[ElfFacts]:
    found = []
    # After a plain chroot, /proc gives paths from our root and not from the process's.
    root = str((process.folder / "root").readlink()).rstrip("/")
    for path in process.mapped_files(name):
        with contextlib.suppress(OSError), process.pinned(path.removeprefix(root)) as file:
            if has_content(file) and (facts := elf_facts(Path(path_of(file)))):
                found.append(facts)
    return found


def recorder_for_process(process: Process) -> Path:
    # The executable may be an emulator, so it decides only if the runtime is inside it.
    runtime = next(iter(_mapped(process, r"libcoreclr\.so")), None) or elf_facts(process.folder / "exe")
    if runtime is None:
        return library_path()
    offered = (libc.glibc for libc in _mapped(process, _GLIBC) if libc.cpu == runtime.cpu)
    return recorder_matching(runtime, str(process), next(offered, None))
