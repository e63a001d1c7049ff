"""The runtimes that come from NuGet: those for other processors, for musl, and .NET 11."""

import functools
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from devtools import cross
from devtools.compiling import cached, compile_native, native_library, run_compiler
from devtools.dotnet import CORE, NEWEST, every_runtime, fetched
from mixedtrace.recorder.choice import recorder_for
from mixedtrace.recorder.targets import TARGETS, Target

_HOSTING = Path(__file__).with_name("hosting")
_CROSSGEN_VERSION = "10.0.12"
_PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net{sdk}.0</TargetFramework>
    <NuGetAudit>false</NuGetAudit>
    <DisableImplicitFrameworkReferences>true</DisableImplicitFrameworkReferences>
  </PropertyGroup>
  <ItemGroup><PackageDownload Include="{package}" Version="[{version}]" /></ItemGroup>
</Project>"""


def _restored(package: str, version: str, scratch: Path) -> Path:
    dotnet, project = every_runtime(), scratch / "Package.csproj"
    project.write_text(_PROJECT.format(sdk=NEWEST, package=package, version=version))
    run_compiler(
        [dotnet.host, "restore", project, "--disable-build-servers", "--packages", scratch / "packages"],
        dotnet.environment,
    )
    return scratch / "packages" / package.lower() / version


def crossgen() -> Path:
    """The compiler of ReadyToRun images, for any processor."""

    def restore(scratch: Path) -> Path:
        tools = _restored(f"{CORE}.Crossgen2.linux-x64", _CROSSGEN_VERSION, scratch) / "tools"
        (tools / "crossgen2").chmod(0o755)
        return tools

    return fetched("others", f"crossgen2-{_CROSSGEN_VERSION}", restore) / "crossgen2"


@dataclass(frozen=True)
class OtherRuntime:
    name: str
    rid: str
    version: str
    target: Target | None = None  # None if it is this machine's.
    emulation_settings: tuple[str, ...] = ()  # The variables without which it fails under qemu, untraced too.

    def __str__(self) -> str:
        return self.name

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def emulator(self) -> list[str]:
        """Empty if it needs none."""
        return cross.EMULATORS.get(self.target.name, []) if self.target else []

    @functools.cached_property
    def root(self) -> Path:
        return fetched("others", f"{self.rid}-{self.version}", self._restore)

    @property
    def framework(self) -> Path:
        """The folder of its assemblies."""
        return self.root / "shared" / CORE / self.version

    @functools.cached_property
    def recorder(self) -> Path | None:
        """None if this machine's recorder serves."""
        return self.target and recorder_for(self.target)

    @functools.cached_property
    def host(self) -> Path:
        """Takes the arguments of `dotnet`. Under `mixedtrace run`, it is traced by `recorder`."""
        return self._script() if self.target else self.executable

    @functools.cached_property
    def executable(self) -> Path:
        """Its `dotnet` itself, without a script or an emulator."""
        flags = [f'-DROOT="{self.root}"']
        if "musl" in self.rid:
            flags.append(f"-Wl,-rpath,{self._cpp_library_for_musl()}")
        return compile_native("dotnet", [_HOSTING / "dotnet.c"], flags, self.target)

    def _restore(self, scratch: Path) -> Path:
        root = scratch / "root"
        framework = root / "shared" / CORE / self.version
        contents = _restored(f"{CORE}.Runtime.{self.rid}", self.version, scratch) / "runtimes" / self.rid
        for folder in (contents / "native", *contents.glob("lib/*")):
            shutil.copytree(folder, framework, dirs_exist_ok=True, copy_function=shutil.move)
        shutil.move(framework / "libhostfxr.so", root)
        return root

    def _cpp_library_for_musl(self) -> Path:
        glue = native_library(_HOSTING / "glibc_on_musl.c", target=self.target)

        def make(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            for name in ("libstdc++.so.6", "libgcc_s.so.1"):
                shutil.copy(subprocess.getoutput(f"c++ -print-file-name={name}"), folder)
            # libstdc++ depends on glibc's loader, so under that name the glue is loaded with it.
            shutil.copy(glue, folder / "ld-linux-x86-64.so.2")

        return cached("musl-c++", [glue], None, make)

    def _script(self) -> Path:
        settings = [word for setting in self.emulation_settings for word in ("-E", setting)]
        script = (
            (_HOSTING / "with_recorder.sh")
            .read_text()
            .replace("@RECORDER@", str(self.recorder))
            .replace("@PRELOAD@", "QEMU_SET_ENV=LD_PRELOAD" if self.emulator else "LD_PRELOAD")
            .replace("@COMMAND@", shlex.join([*self.emulator, *settings, str(self.executable)]))
        )

        def make(path: Path) -> None:
            path.write_text(script)
            path.chmod(0o755)

        return cached("dotnet", [], script, make)


_NO_DOUBLE_MAPPING = "DOTNET_EnableWriteXorExecute=0"
_NO_SUSPENSION_BY_SIGNAL = "DOTNET_INTERNAL_ThreadSuspendInjection=0"

# The ARM versions are those that Tizen has.
OTHER_RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        OtherRuntime(
            "armhf", "linux-arm", "8.0.6", TARGETS["armhf"], (_NO_DOUBLE_MAPPING, _NO_SUSPENSION_BY_SIGNAL)
        ),
        OtherRuntime("aarch64", "linux-arm64", "6.0.36", TARGETS["aarch64"], (_NO_DOUBLE_MAPPING,)),
        OtherRuntime("musl", "linux-musl-x64", "10.0.12", TARGETS["x86_64-musl"]),
        OtherRuntime("net11", "linux-x64", "11.0.0"),
    )
}

Runtime = int | OtherRuntime  # A number is a major version on this machine.


def is_emulated(runtime: Runtime) -> bool:
    return isinstance(runtime, OtherRuntime) and bool(runtime.emulator)


def major(runtime: Runtime) -> int:
    return runtime if isinstance(runtime, int) else runtime.major
