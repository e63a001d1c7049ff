"""Recognises the files of other tools, to say what can be done with them."""

_ADVICE = (
    "dump of the whole process, which mixedtrace does not read; open it with `dotnet-dump analyze`, "
    "or run `mixedtrace snapshot PID` while the process is alive"
)
_ELF_CORE, _MACH_CORE = b"\x04\x00", b"\x04\x00\x00\x00"


def describe_foreign(start: bytes) -> str:
    """For a file that starts with these bytes and is no trace: the rest of a sentence about it."""
    is_elf_core = start.startswith(b"\x7fELF") and start[16:18] == _ELF_CORE
    if is_elf_core or (start.startswith(b"\xcf\xfa\xed\xfe") and start[12:16] == _MACH_CORE):
        return f"is a core {_ADVICE}"
    if start.startswith(b"MDMP"):
        return f"is a Windows {_ADVICE}"
    if start.startswith(b"Nettrace"):
        return (
            "is a .nettrace file of runtime events, which mixedtrace does not read; open it with PerfView or "
            "`dotnet-trace report`, or, if it holds a heap, make a .gcdump with `dotnet-gcdump convert`"
        )
    return "is not a mixedtrace trace"
