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


class Workload(NamedTuple):
    command: Callable[[int], list[str]]  # Takes the major version of .NET, and builds what is needed.
    managed: bool = True


def _managed(name: str, runtime: int) -> list[str]:
    return csharp_program(PROGRAMS / "Workloads.cs").command(name, runtime=runtime)


def compiler_command(folder: Path, classes: int = 400) -> list[str]:
    """The SDK's C# compiler at work on generated code. It runs only on the SDK's own runtime."""
    dotnet = every_runtime()
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / "Generated.cs"
    bodies = (_GENERATED_CLASS.replace("#", str(number)) for number in range(classes))
    source.write_text(_GENERATED_HEADER + "".join(bodies))
    references = sorted(dotnet.root.glob(f"packs/Microsoft.NETCore.App.Ref/{NEWEST}.*/ref/*/*.dll"))
    settings = folder / "references.rsp"
    settings.write_text("".join(f'-r:"{path}"\n' for path in references))
    arguments = ["-nologo", "-t:library", "-o+", f"@{settings}", str(source), f"-out:{folder}/Generated.dll"]
    return [*dotnet.command(dotnet.compiler), *arguments]


def _threads(count: int, _runtime: int) -> list[str]:
    return native_program(PROGRAMS / "threads.c").command(count)


WORKLOADS = {
    **{
        name: Workload(partial(_managed, name))
        for name in ("hello", "trees", "calls", "json", "cache", "interop")
    },
    "csc": Workload(lambda _runtime: compiler_command(SCRATCH / "csc")),
    **{f"threads{count}": Workload(partial(_threads, count), managed=False) for count in (1, 2, 16)},
}
