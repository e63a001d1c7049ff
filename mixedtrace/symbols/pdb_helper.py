"""A program that reads portable PDBs with System.Reflection.Metadata.

A process can hold only one .NET runtime, so this runs apart from the user's Python. Its argument is a .NET
installation. For each line of JSON on its input, it prints one: {"methods": ...} or {"error": ...}.
"""

import json
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_HIDDEN = 0xFEEFEE
_ROW_MASK = 0xFFFFFF


def start_runtime(root: str) -> None:
    configuration = Path(__file__).with_suffix(".runtimeconfig.json")
    import_module("pythonnet").load("coreclr", runtime_config=configuration, dotnet_root=root)
    import_module("clr").AddReference("System.Reflection.Metadata")


@cache
def open_pdb(path: str, embedded: bool) -> tuple[Any, Any]:
    """The reader, and the provider that owns its memory."""
    stream = import_module("System.IO").File.OpenRead(path)
    if embedded:
        executables = import_module("System.Reflection.PortableExecutable")
        image, kind = executables.PEReader(stream), executables.DebugDirectoryEntryType.EmbeddedPortablePdb
        entry = next(entry for entry in image.ReadDebugDirectory() if entry.Type == kind)
        provider = image.ReadEmbeddedPortablePdbDebugDirectoryData(entry)
    else:
        provider = import_module("System.Reflection.Metadata").MetadataReaderProvider.FromPortablePdbStream(
            stream
        )
    return provider.GetMetadataReader(), provider


def read_methods(path: str, embedded: bool, pdb_id: str, tokens: list[int]) -> list[Any]:
    """For each method, the IL offset, file and line of each sequence point that the user can see."""
    reader, _ = open_pdb(path, embedded)
    if bytes(list(reader.DebugMetadataHeader.Id)).hex() != pdb_id:
        raise ValueError("it belongs to another build")
    handle_of = import_module(
        "System.Reflection.Metadata.Ecma335"
    ).MetadataTokens.MethodDebugInformationHandle
    name_of = cache(lambda document: reader.GetString(reader.GetDocument(document).Name))
    count = reader.MethodDebugInformation.Count

    def points(row: int) -> list[Any]:
        if not 0 < row <= count:
            return []
        method = reader.GetMethodDebugInformation(handle_of(row))
        only_file = None if method.Document.IsNil else name_of(method.Document)
        return [
            [point.Offset, only_file or name_of(point.Document), line]
            for point in method.GetSequencePoints()
            if (line := point.StartLine) != _HIDDEN
        ]

    return [points(token & _ROW_MASK) for token in tokens]


def main() -> None:
    start_runtime(sys.argv[1])
    for request in sys.stdin:
        try:
            answer: dict[str, Any] = {"methods": read_methods(**json.loads(request))}
        except Exception as error:  # .NET's exceptions have no narrower base.
            answer = {"error": str(error).partition("\n")[0]}
        print(json.dumps(answer), flush=True)
    os._exit(0)  # Shutting pythonnet down takes longer than all the work.


if __name__ == "__main__":
    main()
