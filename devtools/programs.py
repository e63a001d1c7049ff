"""Compiles C#, C and C++ programs into build/programs/, once for each distinct input."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devtools.compiling import cached, compile_native, native_library, run_compiler
from devtools.dotnet import ASPNET, CORE, RUNTIMES, Dotnet, every_runtime
from devtools.other_runtimes import OtherRuntime, Runtime

# Where the SDK's apphost template expects the name of its assembly.
_APPHOST_PLACEHOLDER = hashlib.sha256(b"foobar").hexdigest().encode()


@dataclass(frozen=True)
class Program:
    """An assembly, with its libraries and its apphost beside it, or a native executable."""

    path: Path
    dotnet: Dotnet | None = None
    library_sources: tuple[Path, ...] = ()
    library_flags: tuple[str, ...] = ()

    @property
    def apphost(self) -> Path:
        return self.path.with_suffix("")

    def command(self, *arguments: object, runtime: Runtime | None = None) -> list[str]:
        """The command line that runs it: on the newest runtime, unless `runtime` is given."""
        if isinstance(runtime, OtherRuntime):
            start = [str(runtime.host), str(self._assembly_for(runtime))]
        else:
            start = self.dotnet.command(self.path, runtime) if self.dotnet else [str(self.path)]
        return [*start, *map(str, arguments)]

    def _assembly_for(self, runtime: OtherRuntime) -> Path:
        """A copy of it, if it has libraries that must be compiled anew."""
        if not (runtime.target and self.library_sources):
            return self.path
        libraries = [
            native_library(source, flags=self.library_flags, target=runtime.target)
            for source in self.library_sources
        ]

        def make(assembly: Path) -> None:
            for path in (*self.path.parent.glob("[!.]*"), *libraries):
                shutil.copy(path, assembly.parent)

        return cached(self.path.name, [self.path, *libraries], None, make)


def native_program(*sources: Path, flags: Sequence[str] = ()) -> Program:
    return Program(compile_native(sources[0].stem, sources, flags))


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
        run_compiler(
            [*dotnet.command(tools / "fsc.dll"), *flags, *references, source, f"-o:{assembly}"],
            dotnet.environment,
        )
        _write_launchers(assembly, {CORE: framework}, dotnet)

    return Program(cached(f"{source.stem}.dll", [source], (framework, dotnet.sdk), make), dotnet)


def csharp_program(
    *sources: Path,
    beside: Sequence[Path] = (),
    flags: Sequence[str] = (),
    oldest_runtime: Runtime = RUNTIMES[0],
    aspnet: bool = False,
    dotnet: Dotnet | None = None,
) -> Program:
    """One optimised build that runs on `oldest_runtime` and later, with the files of `beside` next to it."""
    installation = dotnet or every_runtime()
    names = (ASPNET, CORE) if aspnet else (CORE,)
    if isinstance(oldest_runtime, OtherRuntime):
        frameworks = {CORE: oldest_runtime.framework}
    else:
        major = min(major for major in installation.frameworks(names[0]) if major >= oldest_runtime)
        frameworks = {name: installation.frameworks(name)[major] for name in names}

    def make(assembly: Path) -> None:
        # A runtime's own assemblies serve as references, so no targeting pack from NuGet is needed.
        references = [f"-r:{path}" for folder in frameworks.values() for path in sorted(folder.glob("*.dll"))]
        defaults = ["-nologo", "-unsafe", "-optimize+", "-debug:portable", "-deterministic"]
        run_compiler(
            [*installation.command(installation.compiler), *defaults, *flags, *references, *sources,
             f"-out:{assembly}"],
            installation.environment,
        )  # fmt: skip
        _write_launchers(assembly, frameworks, installation)
        for path in beside:
            shutil.copy(path, assembly.parent)

    settings = (list(flags), frameworks, installation.sdk)
    return Program(cached(f"{sources[0].stem}.dll", [*sources, *beside], settings, make), installation)


def sdk_project(project: Path, inputs: Sequence[Path]) -> Program:
    """A release build by the SDK, which leaves nothing beside the sources. `inputs` are all that it reads."""
    dotnet = every_runtime()

    def make(assembly: Path) -> None:
        places = ["--output", assembly.parent, "--artifacts-path", assembly.parent / "artifacts"]
        command = [dotnet.host, "build", project, "-c", "Release", "--disable-build-servers", *places]
        run_compiler(command, dotnet.environment)

    return Program(cached(f"{project.stem}.dll", inputs, dotnet.sdk, make), dotnet)


def build(
    *sources: Path,
    cflags: Sequence[str] = (),
    csflags: Sequence[str] = (),
    oldest_runtime: Runtime = RUNTIMES[0],
    aspnet: bool = False,
    dotnet: Dotnet | None = None,
) -> Program:
    """With any C# source: an assembly, and a library from each C or C++ file. Otherwise one executable."""
    managed = [source for source in sources if source.suffix == ".cs"]
    if not managed:
        return native_program(*sources, flags=cflags)
    native = tuple(source for source in sources if source not in managed)
    libraries = [native_library(source, flags=cflags) for source in native]
    program = csharp_program(
        *managed, beside=libraries, flags=csflags, oldest_runtime=oldest_runtime, aspnet=aspnet, dotnet=dotnet
    )
    return replace(program, library_sources=native, library_flags=tuple(cflags))
