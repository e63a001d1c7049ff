"""Fetches the programs that the exports are tested with, beside the fetched .NET."""

import asyncio
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from devtools.dotnet import download, every_runtime, fetched

_SPEEDSCOPE = "speedscope@1.25.0"
_GCDUMP_VERSION = "10.0.750501"


def pprof() -> Path:
    """The program behind `go tool pprof`, which Go builds on first use."""

    def fetch(scratch: Path) -> Path:
        asyncio.run(download("go", "1.*", scratch))
        settings = {
            "GOROOT": scratch / "go",
            "GOCACHE": scratch / "cache",
            "CGO_ENABLED": 0,
            "GOPROXY": "off",
        }
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        go = next(path for path in (scratch / "go/bin/go", scratch / "bin/go") if path.exists())
        subprocess.run([go, "build", "-o", "pprof", "cmd/pprof"], env=environment, cwd=scratch, check=True)
        return scratch / "pprof"

    return fetched("consumers", "pprof", fetch)


def speedscope_schema() -> Path:
    def fetch(scratch: Path) -> Path:
        subprocess.run(["npm", "pack", "--silent", _SPEEDSCOPE], cwd=scratch, check=True)
        with tarfile.open(next(scratch.glob("*.tgz"))) as package:
            schema = package.extractfile("package/dist/release/file-format-schema.json")
            assert schema is not None
            (scratch / "schema").write_bytes(schema.read())
        return scratch / "schema"

    return fetched("consumers", "speedscope-schema.json", fetch)


def dotnet_gcdump() -> list[str]:
    """The command that runs it. It comes from NuGet, or from the sources that RestoreSources names."""
    dotnet = every_runtime()

    def fetch(scratch: Path) -> Path:
        sources = [f"--source={name}" for name in os.environ.get("RestoreSources", "").split(";") if name]  # noqa: SIM112
        install = ["tool", "install", "dotnet-gcdump", f"--version={_GCDUMP_VERSION}", "--tool-path=tool"]
        subprocess.run(
            [dotnet.host, *install, *sources],
            env=os.environ | dotnet.environment,
            cwd=scratch,
            stdout=sys.stderr,
            check=True,
        )
        return next(scratch.glob("tool/.store/**/dotnet-gcdump.dll")).parent

    folder = fetched("consumers", f"dotnet-gcdump-{_GCDUMP_VERSION}", fetch)
    return dotnet.command(folder / "dotnet-gcdump.dll")
