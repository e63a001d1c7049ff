"""Matches the patterns of `--focus`, `--ignore`, `--thread` and `--label` against names."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence

from mixedtrace.errors import UsageError


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A pattern matches as plain text or as a regular expression, so a name can be pasted as it is shown."""
    texts, expressions = list(patterns), []
    for text in texts:
        # Read as an expression, a type such as `[System.String]` would be a set that matches nearly anything.
        if text.startswith("[") and text.endswith("]") and "." in text:
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                expressions.append(re.compile(text))
        except re.error:
            continue
    return lambda name: any(text in name for text in texts) or any(e.search(name) for e in expressions)


def choose(what: str, patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    """The names that the patterns pick. A whole name picks only itself: `worker-1` is not `worker-10`."""
    known = sorted(set(names))
    chosen = set()
    for pattern in patterns:
        found = [pattern] if pattern in known else list(filter(matcher([pattern]), known))
        if not found:
            listed = ", ".join(repr(name) for name in known[:20] if name) or "none"
            raise UsageError(f"no {what} matches {pattern!r}; this trace has: {listed}")
        chosen.update(found)
    return chosen
