"""The development tools, from a shell."""

import argparse
import shlex
from pathlib import Path

from devtools import consumers
from devtools.compiling import CompileError, native_library
from devtools.dotnet import RUNTIMES, any_sdk, every_runtime
from devtools.other_runtimes import OTHER_RUNTIMES, Runtime
from devtools.programs import build


def _runtime(name: str) -> Runtime:
    known: dict[str, Runtime] = {**{str(major): major for major in RUNTIMES}, **OTHER_RUNTIMES}
    if name not in known:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(known)}")
    return known[name]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m devtools")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("dotnet", help="fetch the SDK and every runtime, and print their folder")
    commands.add_parser("pprof", help="fetch Go's pprof, and print its path")
    commands.add_parser("gcdump", help="restore dotnet-gcdump, and print the command that runs it")
    others = commands.add_parser("runtimes", help="restore NuGet's runtimes; print hosts and recorders")
    others.add_argument("names", nargs="*", metavar="NAME", help=", ".join(OTHER_RUNTIMES))
    program = commands.add_parser("program", help="compile a program, and print the command that runs it")
    program.add_argument("sources", nargs="+", type=Path, help="C# files with C libraries, or only C or C++")
    program.add_argument("--runtime", type=_runtime, help="run on this one: 8, or a name such as armhf")
    program.add_argument("--oldest-runtime", type=_runtime, default=RUNTIMES[0], help="compile against it")
    program.add_argument("--aspnet", action="store_true", help="reference ASP.NET Core")
    program.add_argument("--any-sdk", action="store_true", help="use an installed SDK, or fetch only one")
    library = commands.add_parser("library", help="compile a C or C++ library, and print its path")
    library.add_argument("sources", nargs="+", type=Path)
    args = parser.parse_args()

    if args.command == "dotnet":
        print(every_runtime().root)
        return
    if args.command == "pprof":
        print(consumers.pprof())
        return
    if args.command == "gcdump":
        print(shlex.join(consumers.dotnet_gcdump()))
        return
    sources = [source.resolve() for source in getattr(args, "sources", ())]
    try:
        if args.command == "runtimes":
            for runtime in OTHER_RUNTIMES.values():
                if runtime.name in (args.names or OTHER_RUNTIMES):
                    print(runtime, runtime.host, runtime.recorder or "", flush=True)
        elif args.command == "library":
            print(native_library(*sources))
        else:
            dotnet = any_sdk() if args.any_sdk else None
            built = build(*sources, oldest_runtime=args.oldest_runtime, aspnet=args.aspnet, dotnet=dotnet)
            print(shlex.join(built.command(runtime=args.runtime)))
    except (CompileError, OSError) as error:
        raise SystemExit(str(error)) from None


main()
