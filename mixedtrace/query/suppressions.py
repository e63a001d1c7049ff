"""Reads a file of known leaks: LeakSanitizer's `leak:` lines, or plain substrings."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from mixedtrace.errors import UsageError

_COMMENT = re.compile(r"(?:^|\s)#.*")
_LEAK = re.compile(r"leak\s*:(?!:)", re.IGNORECASE)  # With two colons, it is a C++ namespace.
_QUOTES = "\"'`\u201c\u201d\u2018\u2019"


class Suppression(NamedTuple):
    place: str  # Such as "known.supp, line 3".
    text: str
    glob: str

    def matches(self, name: str) -> bool:
        return fnmatchcase(name, self.glob)

    def matches_in_any_case(self, name: str) -> bool:
        return fnmatchcase(name.lower(), self.glob.lower())


def read_suppressions(paths: Iterable[Path]) -> list[Suppression]:
    found = []
    for path in paths:
        try:
            content = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            content = "\0"
        if "\0" in content:
            raise UsageError(f"{path} is not UTF-8 text; save the suppressions as UTF-8")
        for number, line in enumerate(content.splitlines(), 1):
            if text := _COMMENT.sub("", line).strip():
                place = f"{path}, line {number}"
                found.append(Suppression(place, text, _glob(_unquoted(text), place)))
    return found


def _glob(text: str, place: str) -> str:
    """LeakSanitizer matches anywhere in a name, and knows only `*`, `^` and `$`."""
    prefix = _LEAK.match(text)
    pattern = _unquoted(text[prefix.end() :]) if prefix else text
    if not pattern:
        raise UsageError(f"{place}: `{text}` needs a pattern, as in leak:Shop.Cache")
    pattern = pattern.replace("[", "[[]").replace("?", "[?]")
    if not prefix:
        return f"*{pattern.replace('*', '[*]')}*"
    middle = pattern.removeprefix("^").removesuffix("$")
    return "*" * (not pattern.startswith("^")) + middle + "*" * (not pattern.endswith("$"))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] in _QUOTES and text[-1] in _QUOTES else text
