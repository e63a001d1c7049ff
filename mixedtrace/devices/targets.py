"""The systems that the recorder can be built for."""

from typing import NamedTuple


class Target(NamedTuple):
    name: str
    zig_target: str  # With the oldest C library to run on.
    zig_cpu: str  # The oldest processor that .NET runs on.


TARGETS = {
    target.name: target
    for target in (
        Target("x86_64", "x86_64-linux-gnu.2.28", "baseline"),
        Target("x86_64-musl", "x86_64-linux-musl", "baseline"),
        Target("aarch64", "aarch64-linux-gnu.2.28", "baseline"),
        Target("armel", "arm-linux-gnueabi.2.28", "generic+v7a"),
        Target("armhf", "arm-linux-gnueabihf.2.28", "generic+v7a+vfp3d16"),
    )
}
