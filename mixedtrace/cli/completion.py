"""`mixedtrace completion`: a static script, so that pressing Tab starts no Python."""

import argparse

from mixedtrace.cli.commands import COMMANDS
from mixedtrace.cli.parser import build_parser

EXAMPLE = "mixedtrace completion bash > ~/.local/share/bash-completion/completions/mixedtrace"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def run(args: argparse.Namespace) -> int:
    import shtab

    parser = build_parser([command.name for command in COMMANDS])
    print(shtab.complete(parser, args.shell))
    return 0
