"""The development tools, from a shell."""

import argparse
import shlex
from pathlib import Path

from devtools import consumers
from devtools.dotnet import RUNTIMES, any_sdk, every_runtime
from devtools.programs import CompileError, build, native_library


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m devtools")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("dotnet", help="fetch the SDK and every runtime, and print their folder")
    commands.add_parser("pprof", help="fetch Go's pprof, and print its path")
    commands.add_parser("gcdump", help="restore dotnet-gcdump, and print the command that runs it")
    program = commands.add_parser("program", help="compile a program, and print the command that runs it")
    program.add_argument("sources", nargs="+", type=Path, help="C# files with C libraries, or only C or C++")
    program.add_argument("--runtime", type=int, choices=RUNTIMES, help="run on this version of .NET")
    program.add_argument("--oldest-runtime", type=int, default=RUNTIMES[0], help="compile against this one")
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
    sources = [source.resolve() for source in args.sources]
    try:
        if args.command == "library":
            print(native_library(*sources))
        else:
            dotnet = any_sdk() if args.any_sdk else None
            built = build(*sources, oldest_runtime=args.oldest_runtime, aspnet=args.aspnet, dotnet=dotnet)
            print(shlex.join(built.command(runtime=args.runtime)))
    except (CompileError, OSError) as error:
        raise SystemExit(str(error)) from None


main()
