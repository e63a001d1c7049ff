"""Reads a file of known leaks: LeakSanitizer's `leak:` lines, or plain substrings."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from mixedtrace.errors import UsageError


def read_suppressions(paths: Iterable[Path]) -> Callable[[str], bool]:
    """A test for the name of a frame, type or module."""
    texts, patterns = [], []
    for path in paths:
        try:
            content = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            content = "\0"
        if "\0" in content:
            raise UsageError(f"{path} is not UTF-8 text; save the suppressions as UTF-8")
        for number, line in enumerate(map(str.strip, content.splitlines()), 1):
            kind, colon, pattern = (part.strip() for part in line.partition(":"))
            if colon and kind.lower() == "leak" and not pattern.startswith(":"):
                if not pattern:
                    raise UsageError(f"{path}, line {number}: `leak:` needs a pattern after it")
                patterns.append(_glob(pattern))
            elif line and not line.startswith("#"):
                texts.append(line)
    return lambda name: any(text in name for text in texts) or any(fnmatchcase(name, p) for p in patterns)


def _glob(pattern: str) -> str:
    """LeakSanitizer matches anywhere in a name, and knows only `*`, `^` and `$`."""
    middle = pattern.removeprefix("^").removesuffix("$").replace("[", "[[]").replace("?", "[?]")
    return "*" * (not pattern.startswith("^")) + middle + "*" * (not pattern.endswith("$"))
