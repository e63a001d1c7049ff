"""Builds the argument parser from the table of commands."""

import argparse
from collections.abc import Container
from importlib import import_module

from mixedtrace.cli.commands import COMMANDS


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # Slower to import than all the rest of the parser.

        print(f"mixedtrace {version('mixedtrace')}")
        parser.exit()


def build_parser(configured: Container[str]) -> argparse.ArgumentParser:
    """Lists every command, but imports and configures only those named in `configured`."""
    parser = argparse.ArgumentParser(
        prog="mixedtrace",
        description="Trace the managed and native memory of a .NET program.",
        epilog="example:\n  mixedtrace run -- dotnet app.dll\n\n"
        "`mixedtrace COMMAND --help` shows a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module_name, summary in COMMANDS:
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in configured:
            module = import_module(module_name)
            lines = module.EXAMPLE.strip().splitlines()
            subparser.epilog = "example:\n" + "\n".join(f"  {line}" for line in lines)
            subparser.set_defaults(run_command=module.run)
            module.configure(subparser)
    return parser
