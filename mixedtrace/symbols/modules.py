"""Tells the user's modules from those of the runtime, its libraries and the system."""

import re
from enum import IntEnum


class Role(IntEnum):
    UNKNOWN = 0  # No module, or an assembly that exists only in memory.
    USER = 1
    PACKAGE = 2  # Only ownership.py can tell these from the user's.
    FRAMEWORK = 3  # .NET's class libraries and their native helpers.
    SYSTEM = 4  # The C and C++ libraries.
    RUNTIME = 5
    JIT = 6


_ROLES = (
    (Role.JIT, re.compile(r"libclrjit.*\.so")),
    (Role.RUNTIME, re.compile(r"dotnet|corerun|lib(coreclr|clrgc|hostfxr|hostpolicy|mixedtrace).*\.so")),
    (
        Role.SYSTEM,
        re.compile(r"(ld-.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+(abi)?)([-.].*)?)\.so[.\d]*"),
    ),
    (
        Role.FRAMEWORK,
        re.compile(
            r"(lib)?(System|Tizen|mscorlib|netstandard|FSharp\.Core"
            r"|Microsoft\.(AspNetCore|Extensions|Win32|CSharp|VisualBasic|Net\.Http))(\..*)?"
        ),
    ),
)


def module_role(path: str) -> Role:
    folder, _, name = path.rpartition("/")
    for role, pattern in _ROLES:
        if pattern.fullmatch(name[:256]):
            return role
    if "/shared/Microsoft." in folder:
        return Role.FRAMEWORK
    return Role.USER if folder or name.endswith((".dll", ".exe")) or ".so" in name else Role.UNKNOWN
