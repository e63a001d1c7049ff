"""Compiles C#, C and C++ programs into build/programs/, once for each distinct input."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devtools.dotnet import ASPNET, CORE, RUNTIMES, Dotnet, every_runtime
from devtools.paths import BUILD, locked

# Where the SDK's apphost template expects the name of its assembly.
_APPHOST_PLACEHOLDER = hashlib.sha256(b"foobar").hexdigest().encode()


class CompileError(Exception):
    pass


@dataclass(frozen=True)
class Program:
    """An assembly, with its libraries and its apphost beside it, or a native executable."""

    path: Path
    dotnet: Dotnet | None = None

    @property
    def apphost(self) -> Path:
        return self.path.with_suffix("")

    def command(self, *arguments: object, runtime: int | None = None) -> list[str]:
        """The command line that runs it: on the newest runtime, unless `runtime` names a major version."""
        start = self.dotnet.command(self.path, runtime) if self.dotnet else [str(self.path)]
        return [*start, *map(str, arguments)]


def _cached(name: str, inputs: Sequence[Path], settings: object, make: Callable[[Path], None]) -> Path:
    # Paths count too, because debug information records them.
    digest = hashlib.sha256(repr((inputs, settings)).encode())
    for path in (*inputs, Path(__file__)):
        digest.update(path.read_bytes())
    folder = BUILD / "programs" / f"{name}-{digest.hexdigest()[:12]}"
    with locked(folder):
        if not (folder / ".done").exists():
            make(folder / name)
            (folder / ".done").touch()
    return folder / name


def _run_compiler(command: Sequence[object], environment: dict[str, str] | None = None) -> None:
    result = subprocess.run(
        list(map(str, command)), env=os.environ | (environment or {}), capture_output=True, text=True
    )
    if result.returncode:
        raise CompileError(result.stdout + result.stderr)


def _compile_native(name: str, sources: Sequence[Path], flags: Sequence[str]) -> Path:
    if any(source.suffix == ".cpp" for source in sources):
        compiler = [os.environ.get("CXX", "c++"), "-std=c++17"]
    else:
        compiler = [os.environ.get("CC", "cc")]
    # Without the last two, the optimiser removes planted allocations and the frames of their callers.
    compiler += ["-g", "-O1", "-Wall", "-pthread", "-fno-builtin", "-fno-inline"]
    headers = sorted({header for source in sources for header in source.parent.glob("*.h")})
    return _cached(
        name,
        [*sources, *headers],
        (compiler, list(flags)),
        lambda output: _run_compiler([*compiler, *sources, "-o", output, "-ldl", *flags]),
    )


def native_library(*sources: Path, flags: Sequence[str] = ()) -> Path:
    """`foo.c` gives `libfoo.so`."""
    return _compile_native(f"lib{sources[0].stem}.so", sources, ["-shared", "-fPIC", *flags])


def native_program(*sources: Path, flags: Sequence[str] = ()) -> Program:
    return Program(_compile_native(sources[0].stem, sources, flags))


def _write_launchers(assembly: Path, frameworks: dict[str, Path], dotnet: Dotnet) -> None:
    options = {
        "rollForward": "LatestMajor",
        "frameworks": [{"name": name, "version": folder.name} for name, folder in frameworks.items()],
        "configProperties": {"System.Globalization.Invariant": True},  # ICU may not be installed.
    }
    assembly.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    template = (dotnet.sdk / "AppHostTemplate/apphost").read_bytes()
    name = assembly.name.encode().ljust(len(_APPHOST_PLACEHOLDER), b"\0")
    apphost = Program(assembly).apphost
    apphost.write_bytes(template.replace(_APPHOST_PLACEHOLDER, name))
    apphost.chmod(0o755)


def fsharp_program(source: Path) -> Program:
    """One optimised build that runs on every runtime."""
    dotnet = every_runtime()
    tools, framework = dotnet.sdk / "FSharp", dotnet.frameworks()[RUNTIMES[0]]

    def make(assembly: Path) -> None:
        references = [f"-r:{path}" for path in (tools / "FSharp.Core.dll", *sorted(framework.glob("*.dll")))]
        flags = [
            "--optimize+",
            "--debug:portable",
            "--targetprofile:netcore",
            "--noframework",
            "--nowin32manifest",
        ]
        _run_compiler(
            [*dotnet.command(tools / "fsc.dll"), *flags, *references, source, f"-o:{assembly}"],
            dotnet.environment,
        )
        _write_launchers(assembly, {CORE: framework}, dotnet)

    return Program(_cached(f"{source.stem}.dll", [source], (framework, dotnet.sdk), make), dotnet)


def csharp_program(
    *sources: Path,
    beside: Sequence[Path] = (),
    flags: Sequence[str] = (),
    oldest_runtime: int = RUNTIMES[0],
    aspnet: bool = False,
    dotnet: Dotnet | None = None,
) -> Program:
    """One optimised build that runs on `oldest_runtime` and later, with the files of `beside` next to it."""
    installation = dotnet or every_runtime()
    names = (ASPNET, CORE) if aspnet else (CORE,)
    major = min(major for major in installation.frameworks(names[0]) if major >= oldest_runtime)
    frameworks = {name: installation.frameworks(name)[major] for name in names}

    def make(assembly: Path) -> None:
        # A runtime's own assemblies serve as references, so no targeting pack from NuGet is needed.
        references = [f"-r:{path}" for folder in frameworks.values() for path in sorted(folder.glob("*.dll"))]
        defaults = ["-nologo", "-unsafe", "-optimize+", "-debug:portable", "-deterministic"]
        _run_compiler(
            [*installation.command(installation.compiler), *defaults, *flags, *references, *sources,
             f"-out:{assembly}"],
            installation.environment,
        )  # fmt: skip
        _write_launchers(assembly, frameworks, installation)
        for path in beside:
            shutil.copy(path, assembly.parent)

    settings = (list(flags), frameworks, installation.sdk)
    return Program(_cached(f"{sources[0].stem}.dll", [*sources, *beside], settings, make), installation)


def sdk_project(project: Path, inputs: Sequence[Path]) -> Program:
    """A release build by the SDK, which leaves nothing beside the sources. `inputs` are all that it reads."""
    dotnet = every_runtime()

    def make(assembly: Path) -> None:
        places = ["--output", assembly.parent, "--artifacts-path", assembly.parent / "artifacts"]
        command = [dotnet.host, "build", project, "-c", "Release", "--disable-build-servers", *places]
        _run_compiler(command, dotnet.environment)

    return Program(_cached(f"{project.stem}.dll", inputs, dotnet.sdk, make), dotnet)


def build(
    *sources: Path,
    cflags: Sequence[str] = (),
    csflags: Sequence[str] = (),
    oldest_runtime: int = RUNTIMES[0],
    aspnet: bool = False,
    dotnet: Dotnet | None = None,
) -> Program:
    """With any C# source: an assembly, and a library from each C or C++ file. Otherwise one executable."""
    managed = [source for source in sources if source.suffix == ".cs"]
    if not managed:
        return native_program(*sources, flags=cflags)
    libraries = [native_library(source, flags=cflags) for source in sources if source not in managed]
    return csharp_program(
        *managed, beside=libraries, flags=csflags, oldest_runtime=oldest_runtime, aspnet=aspnet, dotnet=dotnet
    )
