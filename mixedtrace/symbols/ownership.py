"""Tells the application's own projects from its packages.

`--mine` decides if it is given, and otherwise the `*.deps.json` files do. An assembly that they do not list
is judged by its PDB and its strong name. The trace keeps all of these facts, so no file is needed here.
"""

import json
from collections.abc import Collection, Iterator
from enum import Enum, auto

from mixedtrace.symbols.modules import Role, module_role
from mixedtrace.symbols.search import as_built, file_name
from mixedtrace.trace import Trace

_ASSET_GROUPS = ("runtime", "native", "runtimeTargets")


class _Listed(Enum):
    """What a `*.deps.json` file says of an assembly or a native library. The first outranks the others."""

    PROJECT = auto()
    APPLICATION = auto()  # A project that nothing depends on. A library is that only in its own file.
    PACKAGE = auto()
    RUNTIME_PACK = auto()  # .NET itself, in a self-contained application.


_LIBRARY_TYPES = {"project": _Listed.PROJECT, "package": _Listed.PACKAGE, "runtimepack": _Listed.RUNTIME_PACK}


def module_roles(trace: Trace, mine: Collection[str] = ()) -> list[Role]:
    """For each row of `modules`. `mine` has the file names of the user's modules, if the user gave them."""
    modules = trace.table("modules")
    paths = [as_built(trace.strings[number]) for number in modules["path"]]
    names, roles = [file_name(path) for path in paths], [module_role(path) for path in paths]
    if "runtime_version" in trace.properties and "libcoreclr.so" not in names:
        # A self-contained single-file application has the runtime and the JIT in its executable.
        executable = trace.properties.get("executable")
        roles = [
            Role.RUNTIME if path == executable else role for path, role in zip(paths, roles, strict=True)
        ]
    listed = _listed_files(trace)
    projects = [
        n for n, name in enumerate(names) if listed.get(name) in (_Listed.APPLICATION, _Listed.PROJECT)
    ]
    projects_have_pdbs = bool(modules["pdb_id"][projects].any())
    pdbs_were_shipped = any(role == Role.USER and modules["has_pdb"][n] for n, role in enumerate(roles))
    entry = _entry_assembly(trace)

    def is_users(module: int) -> bool:
        """For one that is not .NET's own."""
        kind, pdb_path = listed.get(names[module]), trace.strings[modules["pdb_path"][module]]
        if not modules["managed"][module]:
            return kind != _Listed.PACKAGE
        if mine or kind == _Listed.PACKAGE:
            return False
        if kind == _Listed.APPLICATION or names[module] == entry:
            return True
        if (
            kind == _Listed.PROJECT
        ):  # One that alone has no symbols is borrowed code, as debuggers assume too.
            return bool(pdb_path) or not projects_have_pdbs
        if modules["has_pdb"][module]:
            return True
        # The compiler records no folder for an embedded PDB. An assembly loaded from bytes has no "beside".
        may_have_pdb = (pdb_path and pdb_path == file_name(pdb_path)) or paths[module] == names[module]
        return not modules["strong_name"][module] and bool(may_have_pdb or not pdbs_were_shipped)

    for module, (name, role) in enumerate(zip(names, roles, strict=True)):
        if role >= Role.RUNTIME:
            continue
        if name in mine:
            roles[module] = Role.USER
        elif role == Role.USER and listed.get(name) == _Listed.RUNTIME_PACK:
            roles[module] = Role.FRAMEWORK
        elif role == Role.USER or module in projects:  # A project may have a name such as Tizen.Clock.
            roles[module] = Role.USER if is_users(module) else Role.PACKAGE
    return roles


def _entry_assembly(trace: Trace) -> str:
    host = file_name(trace.properties.get("executable", ""))
    if host != "dotnet":
        return f"{host}.dll"
    return next((file_name(word) for word in trace.command if word.endswith((".dll", ".exe"))), "")


def _listed_files(trace: Trace) -> dict[str, _Listed]:
    found: dict[str, _Listed] = {}
    for text in set(trace.table("dependency_files")["text"].tolist()):
        try:
            files = list(_files_in(trace.strings.raw(text)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # The runtime would refuse it too, so it is not the file of what was running.
        for name, kind in files:
            found[name] = min(kind, found.get(name, kind), key=lambda kind: kind.value)
    return found


def _files_in(text: bytes) -> Iterator[tuple[str, _Listed]]:
    document = json.loads(text)
    target = document["targets"][document["runtimeTarget"]["name"]]
    needed = {name for library in target.values() for name in library.get("dependencies", ())}
    for key, library in target.items():
        # A plain reference to a file can be either, so it has no kind.
        kind = _LIBRARY_TYPES.get(document["libraries"][key]["type"])
        if kind == _Listed.PROJECT and key.partition("/")[0] not in needed:
            kind = _Listed.APPLICATION
        if kind:
            yield from ((file_name(path), kind) for group in _ASSET_GROUPS for path in library.get(group, ()))
