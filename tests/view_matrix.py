"""The views and their options, read from the real argument parsers, with values to try for each option."""

import argparse
import random

from mixedtrace.cli.commands import COMMANDS
from mixedtrace.cli.parser import build_parser

PARSER = build_parser([command.name for command in COMMANDS])
(COMMAND_PARSERS,) = (action.choices for action in PARSER._get_positional_actions())
TURNS = 7
_FEW = 10
_MIXTURES = 3
_NOT_VARIED = ("help", "json", "new")  # Every case has JSON, and `diff` has its second trace.

# For options that take neither a choice nor nothing: by name, or else by what the help calls the value.
# A test puts its own paths and times in place of the words in braces.
_VALUES = {
    "--thread": ["loader"],
    "--label": ["sale"],
    "--mine": ["Market"],
    "--focus": ["Shop.Checkout", "<runtime", "Nothing.Has.This.Name"],
    "--ignore": ["[System.Byte[]]"],
    "--at": ["warm", "{time}", "start", "end"],
    "--since": ["warm", "{time}"],
    "--min-percent": ["0", "100"],
    "--max-growth": ["5%"],
    "--output": ["{folder}/named"],
    "--suppressions": ["{suppressions}"],
    "FUNCTION": ["Shop.Checkout.Pay"],
    "TYPE": ["Shop.Order", "byte[]"],
    **dict.fromkeys(("N", "SIZE", "COUNT"), ("1",)),
    **dict.fromkeys(("TRACE", "OLD", "NEW"), ("{other}",)),
    "FOLDER": ["{empty}"],
}
# What a view cannot run without, after its trace.
_NEEDED = {
    "check": ["--max-allocations=0", "--baseline={trace}", "--max-growth=0"],
    "diff": ["{other}"],
    "html": ["--output={folder}/named"],
    "merge": ["--output={folder}/named", "--force"],
}
# What an option cannot be given without.
_COMPANIONS = {("check", "--suppressions"): "--no-leaks"}


def _cases(action):
    """Each is one word of a command line."""
    name = action.option_strings[-1] if action.option_strings else ""
    if action.nargs == 0:
        return [name]
    values = action.choices or _VALUES.get(name) or _VALUES.get(action.metavar)
    assert values, f"add a value for {name or action.metavar} to _VALUES"
    return [f"{name}={value}" if name else value for value in values]


class View:
    """A command. `export` gives one for each format, as would any command with a choice that is required."""

    def __init__(self, command, parser, *required):
        self.command = command
        self.name = " ".join([command, *(word.partition("=")[2] for word in required)])
        self._words = [command, "{trace}", *_NEEDED.get(command, []), *required]
        self.has_json = "--json" in parser._option_string_actions
        self._options = [
            _cases(action)
            for action in parser._actions
            if not action.required and action.help != argparse.SUPPRESS and action.dest not in _NOT_VARIED
        ]

    def command_line(self, case):
        words = [*self._words, *case, *["--json"] * self.has_json]
        words += [
            _COMPANIONS[pair]
            for word in case
            if (pair := (self.command, word.partition("=")[0])) in _COMPANIONS
        ]
        return sorted(words, key=lambda word: word.startswith("-"))

    def cases(self, turn):
        """Lists of words to add: none, each option alone, and a few options together.

        A long list of choices, such as the metrics, is dealt out over `TURNS` turns.
        """
        yield []
        for words in self._options:
            yield from ([word] for word in (words[turn % TURNS :: TURNS] if len(words) > _FEW else words))
        chance = random.Random(f"{self.name} {turn}")
        for _ in range(_MIXTURES):
            yield [chance.choice(words) for words in chance.sample(self._options, 3)]


def _views():
    for command, parser in COMMAND_PARSERS.items():
        if not any(action.metavar in ("TRACE", "OLD") for action in parser._get_positional_actions()):
            continue
        required = [action for action in parser._actions if action.required and action.choices]
        for words in [[case] for action in required for case in _cases(action)] or [[]]:
            yield View(command, parser, *words)


VIEWS = {view.name: view for view in _views()}
