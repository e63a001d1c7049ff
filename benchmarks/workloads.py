"""The programs that are measured: the columns of the tables."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from devtools.dotnet import NEWEST, every_runtime
from devtools.paths import BUILD
from devtools.programs import csharp_program, native_program

PROGRAMS = Path(__file__).parent / "programs"
SCRATCH = BUILD / "benchmarks"

_GENERATED_HEADER = "using System.Linq; using System.Collections.Generic; using System.Threading.Tasks;\n"
_GENERATED_CLASS = """\
public record R#(int A, string B);
public class C#<T> {
  public async Task<int> M(List<R#> x) {
    await Task.Yield();
    var q = from r in x where r.A > # group r by r.B into g select new { g.Key, S = g.Sum(z => z.A) };
    return q.Select(y => y.S switch { < 0 => 0, > 100 => 1, _ => $"{y.Key}".Length }).Max();
  }
  public IEnumerable<T> It(T t) { for (int i = 0; i < #; i++) yield return t; }
}
"""
_GENERATED_MODULE = """\
Public Class C#
  Public Async Function M(x As List(Of Integer)) As Task(Of Integer)
    Await Task.Yield()
    Return (From n In x Where n > # Group By k = n Mod 3 Into s = Sum(n) Select s).Max()
  End Function
End Class
"""
_PROJECT = f"""\
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net{NEWEST}.0</TargetFramework></PropertyGroup>
</Project>
"""


class Workload(NamedTuple):
    command: Callable[[int], list[str]]  # Takes the major version of .NET, and builds what is needed.
    managed: bool = True


def _managed(name: str, runtime: int) -> list[str]:
    return csharp_program(PROGRAMS / "Workloads.cs").command(name, runtime=runtime)


def _compile(compiler: str, source: Path, header: str, body: str, copies: int, *options: str) -> list[str]:
    """One of the SDK's compilers at work on generated code. It runs only on the SDK's own runtime."""
    dotnet, folder = every_runtime(), source.parent
    folder.mkdir(parents=True, exist_ok=True)
    source.write_text(header + "".join(body.replace("#", str(number)) for number in range(copies)))
    references = sorted(dotnet.root.glob(f"packs/Microsoft.NETCore.App.Ref/{NEWEST}.*/ref/*/*.dll"))
    settings = folder / "references.rsp"
    settings.write_text("".join(f'-r:"{path}"\n' for path in references))
    arguments = [
        "-nologo",
        "-t:library",
        *options,
        f"@{settings}",
        str(source),
        f"-out:{folder}/Generated.dll",
    ]
    return [*dotnet.command(dotnet.compiler.with_name(compiler)), *arguments]


def compiler_command(folder: Path, classes: int = 400) -> list[str]:
    return _compile("csc.dll", folder / "Generated.cs", _GENERATED_HEADER, _GENERATED_CLASS, classes, "-o+")


def _visual_basic(_runtime: int) -> list[str]:
    imports = "Imports System.Linq, System.Collections.Generic, System.Threading.Tasks\n"
    options = ("-optimize+", "-nostdlib", "-nosdkpath", "-vbruntime*", '-define:_MYTYPE="Empty"')
    return _compile("vbc.dll", SCRATCH / "vbc/Generated.vb", imports, _GENERATED_MODULE, 400, *options)


def _msbuild(_runtime: int) -> list[str]:
    dotnet, folder = every_runtime(), SCRATCH / "msbuild"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Empty.csproj").write_text(_PROJECT)
    (folder / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    arguments = [str(folder / "Empty.csproj"), "-restore", "-t:ResolveReferences", "-m:1", "-nodeReuse:false"]
    return [*dotnet.command(dotnet.sdk / "MSBuild.dll"), *arguments]


def _threads(count: int, _runtime: int) -> list[str]:
    return native_program(PROGRAMS / "threads.c").command(count)


def many_stacks(stacks: int, rounds: int, runtime: int) -> list[str]:
    return csharp_program(PROGRAMS / "ManyStacks.cs").command(stacks, rounds, runtime=runtime)


WORKLOADS = {
    **{
        name: Workload(partial(_managed, name))
        for name in ("hello", "trees", "calls", "json", "cache", "interop", "deep", "loh", "awaits")
    },
    "csc": Workload(lambda _runtime: compiler_command(SCRATCH / "csc")),
    "vbc": Workload(_visual_basic),
    "msbuild": Workload(_msbuild),
    **{f"threads{count}": Workload(partial(_threads, count), managed=False) for count in (1, 2, 16)},
}
# These keep to a clock, so only their traces are of interest.
READ_WORKLOADS = WORKLOADS | {
    "stacks": Workload(partial(many_stacks, 20_000, 16)),
    "stacks-x10": Workload(partial(many_stacks, 200_000, 16)),
    "rounds-x10": Workload(partial(many_stacks, 20_000, 160)),
}
