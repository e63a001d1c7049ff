"""The systems that the recorder is built for, and which of them a program belongs to."""

from typing import NamedTuple

from mixedtrace.errors import MixedtraceError
from mixedtrace.recorder.elf import AARCH64, ARM, X86_64, ElfFacts

OLDEST_GLIBC = 28  # 2.28


class Abi(NamedTuple):
    """What a library must have in common with the process that loads it."""

    cpu: str
    hard_float: bool = False
    musl: bool = False


class Target(NamedTuple):
    name: str
    abi: Abi
    zig_target: str  # With the oldest C library to run on.
    zig_cpu: str  # The oldest processor that .NET runs on.


TARGETS = {
    target.name: target
    for target in (
        Target("x86_64", Abi(X86_64), f"x86_64-linux-gnu.2.{OLDEST_GLIBC}", "baseline"),
        Target("x86_64-musl", Abi(X86_64, musl=True), "x86_64-linux-musl", "baseline"),
        Target("aarch64", Abi(AARCH64), f"aarch64-linux-gnu.2.{OLDEST_GLIBC}", "baseline"),
        Target("armel", Abi(ARM), f"arm-linux-gnueabi.2.{OLDEST_GLIBC}", "generic+v7a"),
        Target("armhf", Abi(ARM, True), f"arm-linux-gnueabihf.2.{OLDEST_GLIBC}", "generic+v7a+vfp3d16"),
    )
}


def abi_of(file: ElfFacts) -> Abi:
    return Abi(file.cpu, file.hard_float, file.uses_musl)


def target_for(abi: Abi, subject: str) -> Target:
    """`subject` names the program or the process, for the error."""
    for target in TARGETS.values():
        if target.abi == abi:
            return target
    if any(target.abi.cpu == abi.cpu for target in TARGETS.values()):
        raise MixedtraceError(
            f"{subject} is for {abi.cpu} with musl, and this mixedtrace has no recorder for that; "
            "install mixedtrace from source on such a system"
        )
    raise MixedtraceError(f"{subject} is for {abi.cpu}; mixedtrace records {X86_64}, {AARCH64} and {ARM}")
