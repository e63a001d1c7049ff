"""`mixedtrace completion`: a static script, so that pressing Tab starts no Python."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from mixedtrace.cli.commands import COMMANDS
from mixedtrace.cli.parser import build_parser

EXAMPLE = """
mixedtrace completion bash > ~/.local/share/bash-completion/completions/mixedtrace
mixedtrace completion zsh > "${fpath[1]}/_mixedtrace"
"""
_FILES = ("TRACE", "OLD", "NEW", "FILE", "-- COMMAND...")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from _actions(subparser)


def run(args: argparse.Namespace) -> int:
    import shtab

    parser = build_parser([command.name for command in COMMANDS])
    for action in _actions(parser):
        if action.metavar == "FOLDER":
            vars(action)["complete"] = shtab.DIRECTORY
        elif action.metavar in _FILES or action.type is Path:
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, args.shell))
    return 0
