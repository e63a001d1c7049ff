"""The one rule by which a pattern matches a name. page/assets/text.js has it for the browser."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence

from mixedtrace.errors import UsageError

# A type as stacks show it, such as `[Order]` or `[System.Byte[]]`.
_TYPE = re.compile(r"\[(?:[^\[\]]|\[[,*]*\])*\]")
_ESCAPE = re.compile(r"\\.")
# Views that lack room leave out the namespaces of a type, of its generic arguments and of parameters.
_BEFORE_TYPE = re.compile(r"(?<=[\[<( ])(?=\w)")
_NAMESPACES = r"(?:[^ .,<>()\[\]]+\.)*"


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A pattern matches as plain text or as a regular expression, so a name can be pasted as it is shown.

    One with no capital letter matches either case.
    """
    expressions = [
        expression for pattern in patterns for expression in _expressions(pattern.strip() or pattern)
    ]
    return lambda name: any(expression.search(name) for expression in expressions)


def _expressions(pattern: str) -> list[re.Pattern[str]]:
    letters = _ESCAPE.sub("", pattern)  # The capital in `\W` is not a letter to find.
    flags = re.IGNORECASE if letters == letters.lower() else re.NOFLAG
    as_text = re.compile(_NAMESPACES.join(map(re.escape, _BEFORE_TYPE.split(pattern))), flags)
    # Read as an expression, a type would be a set of characters, which matches nearly any name.
    if _TYPE.fullmatch(pattern):
        return [as_text]
    try:
        with warnings.catch_warnings(action="ignore"):
            return [as_text, re.compile(pattern, flags)]
    except (re.error, OverflowError, RecursionError):
        return [as_text]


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
