"""Turns the names that the F# compiler generates back into what the user wrote."""

import re

# A closure, a task or a sequence is a class named after its function and line, such as `load@12` or
# `load@12-1`. An inner function that needs no closure is a method with such a name.
_GENERATED = re.compile(r"@\d{1,9}T?(?:-(\d{1,9}))?")
_CLASS = re.compile(rf"{_GENERATED.pattern}(<.*>)?$")
_STARTUP = re.compile(r"<StartupCode\$[^>]{0,200}>\.\$")
_BODIES = ("MoveNext", "GenerateNext")


def function_name(owner: str, name: str) -> str | None:
    """For the body of a closure, a task or a sequence. Other methods give None."""
    found = _CLASS.search(owner)
    if not found or name not in (*_BODIES, "Invoke"):
        return None
    function = type_name(owner[: found.start()])
    return function if name in _BODIES else f"{function}.{lambda_name(int(found[1] or 0))}"


def is_body(owner: str) -> bool:
    """Whether this class holds a part of some function."""
    return "@" in owner and _CLASS.search(owner) is not None


def lambda_name(ordinal: int) -> str:
    """In any language. The number comes last, so that the pattern `Load.<lambda>` finds them all."""
    return f"<lambda>#{ordinal + 1}" if ordinal else "<lambda>"


def member_name(name: str) -> str:
    return _GENERATED.sub("", name).removesuffix("@")


def type_name(name: str) -> str:
    return _GENERATED.sub(".<closure>", _STARTUP.sub("", name))
