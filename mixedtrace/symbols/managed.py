"""Turns the names that the C#, Visual Basic and F# compilers generate back into what the user wrote."""

import re

from mixedtrace.symbols import fsharp

# What a suspended runtime async method keeps: the name of its class, and what views call it after its method.
CONTINUATION = "System.Runtime.CompilerServices.Continuation"
CONTINUATION_SUFFIX = ".<continuation>"

_ACCESSOR = re.compile(r"(get|set|add|remove)_([A-Z].*)")
_CONSTRUCTORS = {".ctor": "<ctor>", ".cctor": "<static ctor>"}
_STATE_MACHINE = re.compile(r"d(__[0-9a-f]+)?")
_BASIC_STATE_MACHINE = re.compile(r"VB\$StateMachine_\d+_(.*)")
_GENERATED_START = re.compile(r"(?<![^ .<(,+])<")  # Generic arguments follow a name; this follows none.
_SUFFIX = re.compile(r"[\w$]*")
_FILE_LOCAL = re.compile(r"F[0-9A-F]+__(\w+)")
_ORDINAL = re.compile(r"[-_](\d{1,9})$")
_LONGEST = 4096  # Real names are shorter, and the work below is not linear in the length.
_DEEPEST = 8


def method_name(owner: str, generated: str, name: str, arguments: str) -> str:
    """`Namespace.Type.Method`, from the columns of a managed frame."""
    if len(owner) <= _LONGEST and (function := fsharp.function_name(owner, name)):
        return function
    if len(generated) + len(name) > _LONGEST:
        member = name
    elif machine := _state_machine(generated):
        member = machine
    elif generated and not name.startswith(("<", "_Lambda$")):
        member = f"{type_name(generated)}.{_member(name)}"
    else:
        member = _member(name)
    if not member.endswith(">") and ">#" not in member:  # A lambda has no arguments of its own.
        member += type_name(arguments)
    return f"{type_name(owner)}.{member}" if owner else member


def is_state_machine(generated: str) -> bool:
    """Whether this generated type holds the body of an async method or an iterator."""
    return len(generated) <= _LONGEST and _state_machine(generated) is not None


def type_name(name: str) -> str:
    """Rewrites the generated parts of a type's name, also inside its generic arguments."""
    if len(name) > _LONGEST:
        return name
    name, pieces, position = fsharp.type_name(name), [], 0
    while found := _GENERATED_START.search(name, position):
        inner, rest = _split(name[found.start() :])
        suffix = _SUFFIX.findall(rest)[0]
        end = len(name) - len(rest) + len(suffix)
        if end == found.start():
            break
        pieces += [
            name[position : found.start()],
            _generated_type(inner, suffix) or name[found.start() : end],
        ]
        position = end
    return "".join(pieces) + name[position:]


def field_name(name: str) -> str:
    """The property, parameter or local variable that a generated field stands for."""
    inner, rest = _split(name[:_LONGEST])
    return "this" if rest.endswith("__this") else inner or name


def _generated_type(inner: str, suffix: str) -> str | None:
    if _STATE_MACHINE.fullmatch(suffix):
        return f"{_member(inner)}.<state machine>"
    if suffix.startswith("c__DisplayClass"):
        return "<closure>"
    if suffix == "c" or suffix.startswith("c__"):
        return "<lambdas>"
    if suffix.startswith("f__AnonymousType"):
        return "<anonymous type>"
    file_local = _FILE_LOCAL.fullmatch(suffix)
    return file_local[1] if file_local else None


def _state_machine(generated: str) -> str | None:
    """The user's method."""
    if basic := _BASIC_STATE_MACHINE.fullmatch(generated):
        return _member(basic[1])
    inner, rest = _split(generated)
    return _member(inner) if inner and _STATE_MACHINE.fullmatch(rest) else None


def _member(name: str, depth: int = 0) -> str:
    if name in _CONSTRUCTORS:
        return _CONSTRUCTORS[name]
    if name.startswith("_Lambda$"):
        return _lambda(name)
    inner, rest = _split(name)
    if inner and depth < _DEEPEST:
        outer = _member(inner, depth + 1)
        if rest.startswith("b__"):
            return f"{outer}.{_lambda(rest)}"
        if rest.startswith("g__"):
            return f"{outer}.{rest[3:].partition('|')[0]}"
        if rest in ("", "$"):
            return outer
    if name.startswith("<"):
        return name
    # An explicit implementation starts with its interface; inside a type's name, dashes stand for the dots.
    name = fsharp.member_name(name)
    name = name.replace("-", ".").rpartition(".")[2] or name
    accessor = _ACCESSOR.fullmatch(name)
    return f"{accessor[2]}.{accessor[1]}" if accessor else name


def _lambda(name: str) -> str:
    """The compiler numbers the lambdas of a method, and ends their names with that."""
    ordinal = _ORDINAL.search(name)
    return fsharp.lambda_name(int(ordinal[1]) if ordinal else 0)


def _split(name: str) -> tuple[str, str]:
    """`<inner>rest` as its two parts. Any other name is all rest."""
    if name.startswith("<"):
        depth = 0
        for position, character in enumerate(name):
            depth += (character == "<") - (character == ">")
            if depth == 0:
                return name[1:position], name[position + 1 :]
    return "", name
