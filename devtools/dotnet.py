"""Finds .NET, or fetches it from conda-forge."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devtools.paths import CHECKOUT, locked

RUNTIMES = (6, 8, 9, 10)
NEWEST = RUNTIMES[-1]
OLDEST_SDK = 8  # The samples use C# 12.
CORE = "Microsoft.NETCore.App"
ASPNET = "Microsoft.AspNetCore.App"

_SDK_PACKAGES = (("dotnet-sdk", NEWEST), ("dotnet-runtime", NEWEST))
_ALL_PACKAGES = (
    *(("dotnet-runtime", major) for major in RUNTIMES[:-1]),
    ("dotnet-aspnetcore", NEWEST),
    *_SDK_PACKAGES,
)


def _versions(folder: Path) -> list[Path]:
    """The version folders in `folder`, oldest first."""
    return sorted(folder.glob("[0-9]*"), key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])


def major_version(folder: Path) -> int:
    return int(folder.name.partition(".")[0])


@dataclass(frozen=True)
class Dotnet:
    """One installation: a folder that holds the `dotnet` host, SDKs and runtimes."""

    root: Path

    @property
    def host(self) -> Path:
        return self.root / "dotnet"

    @property
    def sdk(self) -> Path:
        return _versions(self.root / "sdk")[-1]

    @property
    def compiler(self) -> Path:
        return self.sdk / "Roslyn/bincore/csc.dll"

    @property
    def environment(self) -> dict[str, str]:
        """Lets apphosts find this installation, and keeps the SDK quiet, offline and free of ICU."""
        return {
            "DOTNET_ROOT": str(self.root),
            "DOTNET_NOLOGO": "1",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
            "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        }

    def frameworks(self, name: str = CORE) -> dict[int, Path]:
        """The newest patch of each major version."""
        return {major_version(folder): folder for folder in _versions(self.root / "shared" / name)}

    def command(self, assembly: Path, runtime: int | None = None) -> list[str]:
        version = ["--fx-version", self.frameworks()[runtime].name] if runtime else []
        return [str(self.host), *version, str(assembly)]


def own_root() -> Path:
    return Path(os.environ.get("MIXEDTRACE_DOTNET") or CHECKOUT / ".dotnet").resolve()


def fetched(kind: str, name: str, fetch: Callable[[Path], Path]) -> Path:
    """Kept beside .NET. `fetch` works in an empty folder, and returns the file or folder to keep."""
    folder = own_root() / kind
    with locked(folder):
        if not (folder / name).exists():
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                shutil.move(fetch(Path(scratch)), folder / name)
    return folder / name


async def download(name: str, version: str, folder: Path) -> None:
    """Unpacks one package of conda-forge, without its dependencies."""
    from rattler import VirtualPackage, solve
    from rattler.networking import Client
    from rattler.package_streaming import download_and_extract

    records = await solve(["conda-forge"], [f"{name} {version}"], virtual_packages=VirtualPackage.detect())
    record = next(record for record in records if record.name.normalized == name)
    print(f"Fetching {name} {record.version} into {folder.parent}", file=sys.stderr)
    await download_and_extract(Client(), record.url, folder, record.sha256)


async def _unpack(name: str, major: int, root: Path) -> None:
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        await download(name, f"{major}.*", Path(scratch))
        if major != NEWEST:
            Path(scratch, "lib/dotnet/dotnet").unlink()  # The newest host serves them all.
        # Several runtimes cannot share a conda environment, but they can share a .NET root.
        shutil.copytree(Path(scratch, "lib/dotnet"), root, dirs_exist_ok=True, copy_function=os.replace)


def _fetch(packages: Sequence[tuple[str, int]]) -> Dotnet:
    root = own_root()
    stamps = [root / f".{name}-{major}" for name, major in packages]
    if not all(stamp.exists() for stamp in stamps):
        with locked(root):
            for (name, major), stamp in zip(packages, stamps, strict=True):
                if not stamp.exists():
                    asyncio.run(_unpack(name, major, root))
                    stamp.touch()
    return Dotnet(root)


def every_runtime() -> Dotnet:
    """The SDK with all supported runtimes and ASP.NET Core, as the tests and benchmarks need."""
    return _fetch(_ALL_PACKAGES)


def any_sdk() -> Dotnet:
    """An installed SDK if there is a suitable one; otherwise a fetched one."""
    host = shutil.which("dotnet")
    for root in (os.environ.get("DOTNET_ROOT"), host and Path(host).resolve().parent):
        if root and any(major_version(sdk) >= OLDEST_SDK for sdk in _versions(Path(root, "sdk"))):
            return Dotnet(Path(root))
    return _fetch(_SDK_PACKAGES)
