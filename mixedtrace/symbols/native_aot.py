"""Turns the symbols of a NativeAOT program back into method names, as far as their mangling allows.

The compiler writes `Assembly_Namespace_Type__Method`, with generic arguments in angle brackets and an
underscore for every other sign. So an underscore in a type's own name cannot be told from a dot.
"""

import re

from mixedtrace.symbols.managed import method_name

SECTION = "__managedcode"
_LONGEST = 2000
_DEEPEST = 4
_INNERMOST_ARGUMENTS = re.compile(r"<[^<>]*>")
_NUMBER = re.compile(r"(_\d+)+(?=_|$)")  # A generic type's arity, or what tells overloads apart.
_CLOSURE = re.compile(r"_c(__DisplayClass\d+_\d+|__\d+)?(_\d+)?__?")
_STATE_MACHINE = re.compile(r"(.+)_d(__\d+)?(_\d+)?__[A-Za-z]\w*")
_LAMBDA = re.compile(r"(.+)_b__(\d+(?:_\d+)?)")
_LOCAL_FUNCTION = re.compile(r"(.+)_g__(.+?)(_\d+)+")
# The core library's primitive types have no assembly or namespace in their symbols.
_PRIMITIVE = re.compile(r"String|Object|Bool|Char|Single|Double|U?Int(8|16|32|64|Ptr)")
_LIBRARY = re.compile(r"(System|Microsoft|Internal|Interop)\.")


def managed_name(symbol: str, program: str) -> str:
    """`program` is the file's name, which is also that of the main assembly."""
    if len(symbol) > _LONGEST:
        return symbol
    plain, count = symbol, 1
    while count:
        plain, count = _INNERMOST_ARGUMENTS.subn("", plain)
    owner, _, member = plain.partition("__")
    if not owner or not member:
        return symbol
    owner = _without_assembly(_NUMBER.sub("", owner), re.sub(r"\W", "_", program, flags=re.ASCII))
    if closure := _CLOSURE.match(member):
        member = member[closure.end() :]
    if machine := _STATE_MACHINE.fullmatch(member):
        member = machine[1]
    return method_name(owner.replace("_", "."), "", _as_compiled(member), "")


def is_library_method(name: str) -> bool:
    """For a name from `managed_name`."""
    return _LIBRARY.match(name) is not None


def _without_assembly(owner: str, program: str) -> str:
    if _PRIMITIVE.fullmatch(owner):
        return f"System_{owner}"
    # Most namespaces start as their assembly does. S_P stands for System.Private.
    first = owner.partition("_")[0]
    is_dotnets = owner.startswith(("S_P_", "System_", "Microsoft_"))
    starts = ("System", "Microsoft", "Internal", "Interop") if is_dotnets else (first,)
    if found := re.search(rf"_({'|'.join(map(re.escape, starts))})(_|$)", owner):
        return owner[found.start() + 1 :]
    return owner.removeprefix(f"{program}_")


def _as_compiled(member: str, depth: int = 0) -> str:
    """The name that the C# compiler gave a method."""
    if depth < _DEEPEST:
        if found := _LAMBDA.fullmatch(member):
            return f"<{_as_compiled(found[1], depth + 1)}>b__{found[2]}"
        if found := _LOCAL_FUNCTION.fullmatch(member):
            return f"<{_as_compiled(found[1], depth + 1)}>g__{found[2]}|"
    name = re.sub(r"_\d+$", "", member).strip("_") or member
    return f".{name}" if name in ("ctor", "cctor") else name
